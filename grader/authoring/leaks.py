"""Search a release for solutions, hidden checks and the hidden seed."""

import ast
import contextlib
import io
import re
import zipfile
from collections.abc import Iterator, Mapping

from grader.authoring.solution_signs import (
    SHOWN_ON_PURPOSE,
    is_source,
    signs_in_file,
    signs_in_notebook,
)
from grader.errors import GraderError, Unreadable
from grader.log import suppress_and_log
from grader.model.assignment import Assignment
from grader.model.rubric import is_hidden
from grader.notebook.file import MAX_BYTES, read_notebook
from grader.notebook.places import place_below, place_in
from grader.notebook.regions import find_regions

_TELLING = 20
"""A line with fewer characters than this, spaces aside, says too little."""
_SEED_DIGITS = 6
_ROUTINE = re.compile(
    r"(import|from|def|class)\s|[%@#]|(plt|fig|ax\w*)\.(set|.label|title|legend|fig|subplot|tight)"
)


def refuse_leaks(assignment: Assignment, results: bytes) -> None:
    """Raise `GraderError` if the starter, data, public checks or `results` hold a secret."""
    starter, where, own = assignment.starter, assignment.reference_file, assignment.settings.markers
    files = dict(_files_going_out(assignment))
    texts = {
        f"{place_below(where, starter, number)}, outside the answer regions,": cell.source.encode()
        for number, cell in enumerate(starter.cells, 1)
    }
    texts |= {name: _as_text(name, content) for name, content in files.items()}
    found = [
        *signs_in_notebook(where, starter, assignment.solution_cells, own),
        *(sign for name, content in files.items() for sign in signs_in_file(name, content, own)),
        # The copies that go out have lost their metadata, which may mark a cell as secret.
        *(
            sign
            for name, content in assignment.given.items()
            for sign in signs_in_file(assignment.path_of(name), content, own)
        ),
        *_copies(assignment, texts),
    ]
    # The results hold the files too, so a fault in those would be named twice.
    found = found or _copies(assignment, {"A result that the public checks read": results})
    if found:
        raise GraderError("\n".join(["Nothing was written.", *dict.fromkeys(found)]))


def _files_going_out(assignment: Assignment) -> Iterator[tuple[str, bytes]]:
    """Give each by the name that the instructor knows, and the source files inside zips."""
    files = {assignment.origin_of(name): bytes(text) for name, text in assignment.data.items()}
    for name, content in assignment.check_files.items():
        if not is_hidden(name):
            files[f"{assignment.checks_folder}/{name}"] = content
    for name, content in files.items():
        yield name, content
        if name.lower().endswith(".zip"):
            # What is damaged or locked cannot be read by students either.
            with suppress_and_log(f"{name} was not searched", zipfile.BadZipFile, RuntimeError):
                archive = zipfile.ZipFile(io.BytesIO(content))
                for member in archive.infolist():
                    if is_source(member.filename) and member.file_size <= MAX_BYTES:
                        yield f"{name}/{member.filename}", archive.read(member)


def _as_text(name: str, content: bytes) -> bytes:
    """Add a notebook's cells as they read, since JSON escapes their quotes."""
    if name.lower().endswith(".ipynb"):
        with contextlib.suppress(Unreadable):
            return content + "\n".join(c.source for c in read_notebook(content).cells).encode()
    return content


def _copies(assignment: Assignment, outgoing: Mapping[str, bytes]) -> list[str]:
    squeezed = {name: _squeezed(content) for name, content in outgoing.items()}
    return [
        *_solution_lines(assignment, squeezed),
        *_hidden_checks(assignment, squeezed),
        *_seed(assignment, outgoing),
    ]


def _squeezed(text: bytes) -> bytes:
    """So that indentation, spacing and the kind of quotes make no difference."""
    return text.translate(bytes.maketrans(b"'", b'"'), b" \t\r\n")


def _solution_lines(assignment: Assignment, outgoing: Mapping[str, bytes]) -> Iterator[str]:
    for region in find_regions(assignment.reference):
        for line in map(str.strip, region.body.split("\n")):
            code = line if region.written else line.partition("  #")[0]
            telling = _squeezed(code.encode())
            if len(telling) < _TELLING or _ROUTINE.match(code) or SHOWN_ON_PURPOSE in line:
                continue
            for name in (name for name, content in outgoing.items() if telling in content):
                yield (
                    f"{name} holds a line of the answer to Question {region.number}: `{code}`. "
                    f"Remove it or, if students may see it, end that line of the answer "
                    f"({place_in(assignment.reference, region.cell)}) with `{SHOWN_ON_PURPOSE}`."
                )


def _hidden_checks(assignment: Assignment, outgoing: Mapping[str, bytes]) -> Iterator[str]:
    for file, content in assignment.check_files.items():
        if is_hidden(file):
            for what, text in _secrets_of(file, content):
                for name in (name for name, other in outgoing.items() if _squeezed(text) in other):
                    where = f"{assignment.checks_folder}/{file}"
                    yield f"{name} holds a copy of {what} {where}. Remove the copy."


def _secrets_of(file: str, content: bytes) -> Iterator[tuple[str, bytes]]:
    if not file.endswith(".py") and len(_squeezed(content)) >= _TELLING:
        yield "the hidden file", content
    with contextlib.suppress(SyntaxError, ValueError):
        for node in ast.walk(ast.parse(content)) if file.endswith(".py") else ():
            if isinstance(node, ast.FunctionDef) and node.name.startswith("test"):
                lines = content.split(b"\n")[node.lineno - 1 : node.end_lineno]
                yield f"the hidden check `{node.name}` of", b"".join(lines)


def _seed(assignment: Assignment, outgoing: Mapping[str, bytes]) -> Iterator[str]:
    """A short seed is in every table of numbers, and can be guessed anyway."""
    seed = str(assignment.settings.seed).encode()
    number = re.compile(rb"(?<![\d.])" + b"_?".join(bytes([digit]) for digit in seed) + rb"(?!\d)")
    for name, content in outgoing.items() if len(seed) >= _SEED_DIGITS else ():
        if seed in content.replace(b"_", b"") and number.search(content):
            yield (
                f"{name} holds the hidden seed. Remove it, or choose another `seed` in "
                f"solutions/{assignment.name}/assignment.toml."
            )
