"""Rewrite otter's first format, with settings in Markdown and `# TEST` cells, as today's."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from grader.authoring.importing.otter_tests import read_config
from grader.authoring.importing.source import SourceCell
from grader.errors import GraderError

IGNORED_CELL = re.compile(r"##\s*ignore\s*##|#\s*ignore", re.IGNORECASE)

_SETTINGS = re.compile(
    r"^```[^\n]*\n *BEGIN (?P<kind>QUESTION|ASSIGNMENT) *\n(?P<yaml>.*?)^ *``` *$",
    re.DOTALL | re.MULTILINE,
)
_TEST_HEADER = re.compile(r"##? *(?:hidden *)?test[^\n]*\n?", re.IGNORECASE)
_TEST_CONFIG = re.compile(r'"""\s*#\s*BEGIN\s*TEST\s*CONFIG', re.IGNORECASE)
_WRITTEN_SOLUTION = re.compile(
    r"^(?:<strong>|\*\*)solution:?(?:</strong>|\*\*)", re.IGNORECASE | re.MULTILINE
)


def is_in_first_format(cells: Sequence[SourceCell]) -> bool:
    found = (_SETTINGS.search(cell.source) for cell in cells if cell.kind == "markdown")
    return any(each and each["kind"] == "QUESTION" for each in found)


def in_present_format(cells: Sequence[SourceCell], where: str) -> Iterator[SourceCell]:
    """Put boundary cells around each question: its text, one answer, and the tests below that."""
    question: SourceCell | None = None
    is_answered = is_manual = False
    for cell in cells:
        place = f"{where}, cell {cell.number}"
        if IGNORED_CELL.match(cell.source):
            yield cell
            continue
        settings = _SETTINGS.search(cell.source) if cell.kind == "markdown" else None
        is_solution = cell.kind == "markdown" and bool(_WRITTEN_SOLUTION.search(cell.source))
        test = _as_test(cell)
        if question and not test and (is_answered or settings):
            yield _raw(question, "# END QUESTION")
            question = None
        if settings and settings["kind"] == "ASSIGNMENT":
            yield _raw(cell, f"# ASSIGNMENT CONFIG\n{settings['yaml']}")
        elif settings:
            question, is_answered = cell, False
            is_manual = bool(read_config(settings["yaml"], place).get("manual"))
            yield _raw(cell, f"# BEGIN QUESTION\n{settings['yaml']}")
            if text := _SETTINGS.sub("", cell.source).strip():
                yield replace(cell, source=text)
        elif test and not question:
            raise GraderError(f"{place} is a test of no question. Move it below its answer.")
        elif test:
            is_answered = True
            yield from _block("TESTS", test)
        elif question and (cell.kind == "code" or (is_solution and is_manual)):
            is_answered = True
            yield from _block("SOLUTION", cell)
        else:
            yield replace(cell, source=f"# IGNORE\n{cell.source}") if is_solution else cell
    if question:
        yield _raw(question, "# END QUESTION")


def _as_test(cell: SourceCell) -> SourceCell | None:
    if cell.kind == "code" and (header := _TEST_HEADER.match(cell.source)):
        hidden = "# HIDDEN\n" if "hidden" in header[0].lower() else ""
        return replace(cell, source=hidden + cell.source[header.end() :])
    return cell if cell.kind == "code" and _TEST_CONFIG.match(cell.source) else None


def _block(name: str, cell: SourceCell) -> list[SourceCell]:
    return [_raw(cell, f"# BEGIN {name}"), cell, _raw(cell, f"# END {name}")]


def _raw(cell: SourceCell, source: str) -> SourceCell:
    return replace(cell, kind="raw", source=source, attachments=())
