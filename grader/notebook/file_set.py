"""Join several notebooks and modules into one sequence of cells, each of which knows its file."""

import importlib.util
import io
import tokenize
from collections.abc import Mapping

from msgspec.structs import replace

from grader.errors import Unreadable
from grader.notebook.alignment import align
from grader.notebook.course_markers import OwnMarkers
from grader.notebook.file import MAX_CODE_CHARACTERS, Cell, Notebook, read_notebook, write_notebook
from grader.notebook.places import is_module
from grader.notebook.plan import AnswerSpan, Plan, Step


def read_file(name: str, content: bytes) -> Notebook:
    """Read a notebook, or a module as Python would. Raises `Unreadable`."""
    if not is_module(name):
        return read_notebook(content)
    try:
        source = importlib.util.decode_source(content)
    except (SyntaxError, ValueError, LookupError):
        raise Unreadable("The module is not text that Python can read. Save it as UTF-8.") from None
    if len(source) > MAX_CODE_CHARACTERS:
        raise Unreadable(f"The module has more than {MAX_CODE_CHARACTERS:,} characters.")
    return Notebook((Cell("code", source.encode(errors="replace").decode()),))


def write_file(name: str, notebook: Notebook) -> bytes:
    """Make the content of a notebook's or a module's file."""
    if not is_module(name):
        return write_notebook(notebook)
    source = "\n".join(cell.source for cell in notebook.cells)
    encoding = tokenize.detect_encoding(io.BytesIO(source.encode()).readline)[0]
    return source.encode(encoding, errors="replace")


def joined(files: Mapping[str, Notebook]) -> Notebook:
    """Put the cells of these files one after another."""
    cells = (replace(cell, file=name) for name, each in files.items() for cell in each.cells)
    return Notebook(tuple(cells))


def files_of(notebook: Notebook) -> dict[str, Notebook]:
    """Undo `joined`. An assignment of one notebook gives one file, without a name."""
    files: dict[str, list[Cell]] = {}
    for cell in notebook.cells:
        files.setdefault(cell.file, []).append(replace(cell, file=""))
    return {name: Notebook(tuple(cells)) for name, cells in files.items()}


def by_path(notebook: Notebook, assignment: str) -> dict[str, Notebook]:
    """Give the files by their paths in a folder. A lone notebook has the assignment's name."""
    return {name or f"{assignment}.ipynb": each for name, each in files_of(notebook).items()}


def has_named_files(notebook: Notebook) -> bool:
    """Tell a set of files from an assignment of one notebook."""
    return any(cell.file for cell in notebook.cells)


def align_files(
    notebook: Notebook,
    starter: Notebook,
    markers: OwnMarkers = None,
    beside: Mapping[str, bytes] | None = None,
) -> Plan:
    """Line each file up with its own starter, and join the plans in the starter's order.

    `beside` are the other files that came with the work.
    """
    if not has_named_files(starter):
        return replace(align(notebook, starter, markers), beside=dict(beside or {}))
    own, starters = files_of(notebook), files_of(starter)
    steps, spans, ends = list[Step](), list[AnswerSpan](), list[int]()
    plans = {
        name: align(own.get(name, Notebook(())), each, markers) for name, each in starters.items()
    }
    for name, plan in plans.items():
        # An empty first step, so that "before the first answer" lies in this file too.
        steps.append(Step(1, 0, "", ends_cell=True, given=True, file=name))
        cells = next((at for at, cell in enumerate(notebook.cells) if cell.file == name), 0)
        spans += (_moved(span, name, len(steps), cells) for span in plan.spans)
        ends += (len(steps) + end for end in plan.cell_ends)
        steps += (replace(step, file=name) for step in plan.steps)
    # The starter stands in for a module that is missing, so that the others can import it.
    modules = {n: write_file(n, each) for n, each in (starters | own).items() if is_module(n)}
    return Plan(
        tuple(steps),
        tuple(spans),
        tuple(code for plan in plans.values() for code in plan.own_code),
        # Without its markers, a module of answers alone has nothing in common with its starter.
        recognised=all(p.recognised or not p.steps or is_module(n) for n, p in plans.items()),
        reordered=any(plan.reordered for plan in plans.values()),
        cell_ends=tuple(ends),
        beside={**(beside or {}), **modules},
        missing=tuple(name for name in starters if name not in own),
    )


def _moved(span: AnswerSpan, file: str, steps: int, cells: int) -> AnswerSpan:
    return replace(
        span,
        start=steps + span.start,
        end=steps + span.end,
        steps=tuple(steps + step for step in span.steps),
        cells=tuple(cells + cell for cell in span.cells),
        file=file,
    )
