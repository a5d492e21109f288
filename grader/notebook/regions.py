"""Find the answer regions of a reference, and fill them with other text."""

import functools
import re
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from grader.errors import GraderError
from grader.notebook.file import Notebook
from grader.notebook.places import place_below

PLACEHOLDER = "*Write your answer here.*"
HINT = " | "
"""What follows this on an opening marker's line stays in the starter."""

_MARKER = re.compile(
    r"(?:<!--[ #]*|#+ *)"
    r"(?:(?P<slash>/ *)?TODO *(?=\(Question)|(?P<word>BEGIN|END) SOLUTION *)"
    r"(?:\(Question *(?P<number>[\w.]+) *\))?",
    re.IGNORECASE,
)

FEEDBACK_NAME = "notebook_grader"
"""What a released notebook calls this package, so that `grader` is free to be a variable."""
FEEDBACK_SETUP = f"""\
# You can check your answers: run the `feedback` cell below each one. README.md has the setup.
# {FEEDBACK_NAME}.feedback() checks them all. These cells never change your mark.
import grader
import grader as {FEEDBACK_NAME}  # Still works if you name a variable `grader`."""
FEEDBACK_CALL = re.compile(
    rf"""(?:import grader *; *)?(?P<name>grader|{FEEDBACK_NAME})\.(?:feedback|check|submit)"""
    r"""\( *(?:question *= *)?(?:"[^"\n]*"|'[^'\n]*'|\d+)? *\)[ ;]*(?:#.*)?"""
)
FEEDBACK_IMPORT = re.compile(rf"import grader(?: as {FEEDBACK_NAME})?[ ;]*(?:#.*)?")


@dataclass(frozen=True)
class Marker:
    opens: bool
    number: str
    """The "1" of "Question 1". Empty for a bare BEGIN SOLUTION or END SOLUTION."""


@dataclass(frozen=True)
class Region:
    number: str
    cell: int
    """Counted from 1, over all the files."""
    opening: int
    closing: int
    """The two markers' lines, counted from 0."""
    indent: str
    written: bool
    body: str
    hint: str = ""


def marker(line: str) -> Marker | None:
    found = _MARKER.match(line.strip()[:200])
    if not found:
        return None
    closes = found["slash"] or (found["word"] or "").upper() == "END"
    return Marker(not closes, (found["number"] or "").lower())


def marker_numbers(source: str) -> set[str]:
    """Give the question numbers of the markers in a cell."""
    return {found.number for found in map(marker, source.split("\n")) if found}


def whole_question(number: str) -> str:
    """Give the question that a part belongs to: "1" for "1a", and for "1"."""
    return re.sub(r"(?<=\d)[a-z]$", "", number)


def is_feedback_line(line: str) -> bool:
    """Tell whether a line of code only imports the grader, or calls `feedback` or `submit`."""
    line = line.strip()
    return line in FEEDBACK_SETUP.split("\n") or any(
        pattern.fullmatch(line) for pattern in (FEEDBACK_CALL, FEEDBACK_IMPORT)
    )


def without_feedback(notebook: Notebook) -> Notebook:
    """Take out what `release` adds to a starter, so that the two compare as equal."""

    def plain(line: str) -> str:
        found = marker(line)
        return _renumbered(line, whole_question(found.number)) if found else line

    cells = []
    for cell in notebook.cells:
        if lines := [plain(line) for line in cell.source.split("\n") if not is_feedback_line(line)]:
            cells.append(replace(cell, source="\n".join(lines)))
    return Notebook(tuple(cells))


def with_numbers(notebook: Notebook, numbers: Mapping[int, str]) -> Notebook:
    """Give new numbers to the markers of the regions at these positions, counted from 0."""
    cells, regions = [cell.source.split("\n") for cell in notebook.cells], find_regions(notebook)
    for position, number in numbers.items():
        region = regions[position]
        for at in (region.opening, region.closing):
            cells[region.cell - 1][at] = _renumbered(cells[region.cell - 1][at], number)
    pairs = zip(notebook.cells, cells, strict=True)
    return Notebook(tuple(replace(cell, source="\n".join(lines)) for cell, lines in pairs))


def _renumbered(line: str, number: str) -> str:
    return re.sub(r"\(Question *[\w.]+ *\)", f"(Question {number})", line, count=1)


def find_regions(notebook: Notebook, where: str = "the notebook") -> tuple[Region, ...]:
    """The regions of a reference or starter, in order. Faulty markers raise `GraderError`."""
    regions: list[Region] = []
    for cell_number, cell in enumerate(notebook.cells, 1):
        lines = cell.source.split("\n")
        place = functools.partial(place_below, where, notebook, cell_number)
        opened: tuple[int, str] | None = None
        for at, line in enumerate(lines):
            if not (found := marker(line)):
                if re.match(r"\s*#+\s*/\s*TODO\b", line, re.IGNORECASE):
                    raise GraderError(
                        f"{place(at + 1)}: `{line.strip()}` is not a marker. "
                        "Write markers as `# TODO (Question 1)` and `# /TODO (Question 1)`."
                    )
                continue
            if found.opens and opened:
                break
            if found.opens:
                opened = at, found.number or _next_number(regions)
            elif opened is None:
                raise GraderError(
                    f"{place(at + 1)}: `{line.strip()}` closes a region that was never opened. "
                    f"Add `# TODO (Question {found.number or 1})` above it, in the same cell."
                )
            elif found.number not in ("", opened[1]):
                break
            else:
                start, number = opened
                body = textwrap.dedent("\n".join(lines[start + 1 : at]))
                written = cell.kind != "code"
                # Markers may stand at the margin, around an answer inside a loop or function.
                indent = _margin(lines[start : start + 1]) or (
                    "" if written else _margin(lines[start + 1 : at])
                )
                hint = "" if written else _hint(lines[start])
                regions.append(Region(number, cell_number, start, at, indent, written, body, hint))
                opened = None
        if opened:
            closing = _markers(opened[1], cell.kind != "code")[1]
            otter = " For an otter notebook, run `grader import SOURCE`." * (len(lines) == 1)
            raise GraderError(
                f"{place(opened[0] + 1)}: `{lines[opened[0]].strip()}` is never closed. "
                f"Add `{closing}`.{otter}"
            )
    return tuple(regions)


def fill(notebook: Notebook, bodies: Mapping[int, str]) -> Notebook:
    """The notebook with new text in the regions at these positions, counted from 0."""
    cells = list(notebook.cells)
    for position, region in reversed(list(enumerate(find_regions(notebook)))):
        body = bodies.get(position, region.body).strip("\n")
        if region.written:
            body = f"\n{body or PLACEHOLDER}\n"
        elif region.indent:
            body = body or "pass"
        opening, closing = _markers(region.number, region.written, region.hint)
        cell = cells[region.cell - 1]
        lines = cell.source.split("\n")
        lines[region.opening : region.closing + 1] = [
            textwrap.indent(f"{opening}\n{body}\n{closing}", region.indent)
        ]
        cells[region.cell - 1] = replace(cell, source="\n".join(lines))
    return Notebook(tuple(cells))


def with_numbered_markers(notebook: Notebook, where: str) -> Notebook:
    """Write each marker that names no question as the starter has it, so that the two match."""
    cells = [cell.source.split("\n") for cell in notebook.cells]
    for region in find_regions(notebook, where):
        lines = cells[region.cell - 1]
        standard = _markers(region.number, region.written, region.hint)
        for at, text in zip((region.opening, region.closing), standard, strict=True):
            if (found := marker(lines[at])) and not found.number:
                lines[at] = region.indent + text
    pairs = zip(notebook.cells, cells, strict=True)
    return Notebook(tuple(replace(cell, source="\n".join(lines)) for cell, lines in pairs))


def starter_of(reference: Notebook) -> Notebook:
    return fill(reference, dict.fromkeys(range(len(find_regions(reference))), ""))


def regions_of(question: str, regions: Sequence[Region]) -> tuple[int, ...]:
    """The positions of the regions that answer a question id.

    `q2` is every region of Question 2. `q1b` is Question 1b, or else Question 1's second region.
    """
    number = question.lower().removeprefix("q")
    if exact := tuple(at for at, region in enumerate(regions) if region.number == number):
        return exact
    if part := re.fullmatch(r"(.*\d)([a-z])", number):
        parts = regions_of(part[1], regions)
        nth = ord(part[2]) - ord("a")
        return parts if len(parts) == 1 else parts[nth : nth + 1]
    return ()


def _margin(lines: Sequence[str]) -> str:
    """Give the indentation that all these lines have."""
    indents = (line.removesuffix(line.lstrip()) for line in lines if line.strip())
    return min(indents, key=len, default="")


def _next_number(regions: Sequence[Region]) -> str:
    leading = [re.match(r"\d{1,6}", region.number) for region in regions]
    return str(1 + max((int(found[0]) for found in leading if found), default=0))


def _hint(line: str) -> str:
    before, _, hint = line.strip().partition(HINT)
    return hint.strip() if _MARKER.fullmatch(before) else ""


def _markers(number: str, written: bool, hint: str = "") -> tuple[str, str]:
    form = "<!-- {}TODO (Question {}) -->" if written else "# {}TODO (Question {})"
    return form.format("", number) + (HINT + hint if hint else ""), form.format("/", number)
