"""Finding what a course or another grader has marked as a solution or a hidden test."""

import contextlib
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from grader.errors import Unreadable
from grader.notebook.course_markers import OwnMarkers, holds_work, pair_markers, standard_pairs
from grader.notebook.file import Cell, Notebook, read_notebook, solution_cells
from grader.notebook.places import place_below
from grader.notebook.regions import marker

SHOWN_ON_PURPOSE = "# not secret"

_ANSWER, _TEST = "a solution", "a hidden test"
_SCHEME, _INSTRUCTION = "a mark scheme", "an instruction to nbgrader or otter"
_REPAIRS = {
    _ANSWER: "Put it between `TODO` markers in the reference, or remove it",
    _TEST: "Move it to a test_hidden.py among the checks",
    _SCHEME: "Remove it",
    _INSTRUCTION: "Remove it, with any test or answer that it marks",
}
_PYTHON = {".py", ".pyi", ".pyw", ".pyx", ".ipy"}
_MARKDOWN = {".md", ".markdown", ".rmd", ".qmd"}
_TEXT = {".txt", ".rst", ".tex", ".html", ".r", ".sql", ".sh"}


def _block(name: str) -> str:
    """Match a line that is `BEGIN name` in any case or decoration, or that ends in it."""
    return (
        rf"(?:^|#|<!--)[^\w`]*(?:(?:BEGIN|START)[ _]{name}\b|(?i:(?:begin|start)[ _]{name})\W*$)"
        rf"|\bBEGIN {name}[ #*=>-]*$"
    )


_ANYWHERE = {
    _block("HIDDEN[ _]TESTS?"): _TEST,
    _block("MARK(?:ING)?[ _]SCHEME"): _SCHEME,
    _block("SOLUTIONS?"): _ANSWER,
}
_OTTER_BLOCKS = r"(?:BEGIN (?:QUESTION|TESTS|PROMPT|TEST CONFIG|IGNORE)|ASSIGNMENT CONFIG)\s*$"
_IN_ANY_CELL = {
    r"[^\s#`]\s*#+ ?SOLUTION(?: NO PROMPT)?\s*$": _ANSWER,
    rf"#\s*{_OTTER_BLOCKS}|^BEGIN (?:QUESTION|ASSIGNMENT)\s*$": _INSTRUCTION,
}
_SIGNS = {
    "code": {
        r"""^\s*[^\s#](?:[^"'#]|"[^"]*"|'[^']*')*#+ ?SOLUTION\b""": _ANSWER,
        r"""\S\s*# ?HIDDEN\s*$|["']hidden["']: *True,\s*["']locked|@test_case\(.*hidden *= *True"""
        : _TEST,
        r"^\s*#+ *(?:HASHED )?AUTOTEST\b|# IGNORE\s*$|\S\s*# SEED\s*$|^## *(?i:ignore) *##"
        : _INSTRUCTION,
    },
    "markdown": {r"^```otter\s*$": _INSTRUCTION},
    "raw": {rf"(?i:^#\s+{_OTTER_BLOCKS})": _INSTRUCTION},
}  # fmt: skip
# A label gives nothing away by itself: it counts if work follows it, and not a region.
_TEXT_LABELS = {
    r"^[\s>#]*(?:(?i:(?:\*\*|__|<strong>|<b>)solution(?::?(?:\*\*|__|</strong>|</b>):?|:))"
    r"|[*_]*SOLUTION[*_]*(?::|\s*$))": _ANSWER,
}
_LABELS = {
    "code": {
        r"^\s*#+ *SOLUTION(?: NO PROMPT| CELL)?(?::|\W*$)|^## *(?i:solution) *##": _ANSWER,
        r"^\s*#+ *(?:HIDDEN|(?i:hidden tests?))\W*$": _TEST,
    },
    "markdown": _TEXT_LABELS,
    "raw": _TEXT_LABELS,
}
_INLINE_CODE = re.compile(r"(?<!`)`[^`]+`(?!`)")
IMPORT_ADVICE = " `grader import SOURCE` converts a whole assignment of nbgrader's or otter's."
_LONGEST_LINE = 2000


@dataclass(frozen=True)
class _Sign:
    line: int
    """Counted from 0."""
    what: str


def signs_in_notebook(
    where: str, notebook: Notebook, labelled: Collection[int], own: OwnMarkers
) -> Iterator[str]:
    """Say where a notebook holds marked secrets. `labelled` is as `solution_cells` gives it."""
    for number, cell in enumerate(notebook.cells, 1):
        place = place_below(where, notebook, number)
        yield from _messages(place, cell, _signs(cell, notebook.cells[number : number + 1], own))
        is_open = SHOWN_ON_PURPOSE in cell.source or _has_region(cell, own)
        if number in labelled and not is_open and holds_work(cell):
            yield (
                f"{place}: its metadata or tags mark it as a solution or a hidden test. Put the "
                "answer between `TODO` markers in the reference, or remove the cell."
                + IMPORT_ADVICE
            )


def signs_in_file(where: str, content: bytes, own: OwnMarkers) -> Iterator[str]:
    """Say where a notebook, module or document holds marked secrets. Other files are passed."""
    suffixes = set(PurePosixPath(where.lower()).suffixes)
    if ".ipynb" in suffixes:
        with contextlib.suppress(Unreadable):
            yield from signs_in_notebook(
                where, read_notebook(content), solution_cells(content), own
            )
    elif is_source(where):
        text = "\n".join(content.decode("utf-8-sig", "replace").splitlines())
        cell = Cell("code" if suffixes & _PYTHON else "markdown", text)
        # Plain text may be a corpus, in which "SOLUTION:" is only a word.
        signs = _signs(cell, (), own, only_blocks=not suffixes & (_PYTHON | _MARKDOWN))
        yield from _messages(where, cell, signs)


def is_source(name: str) -> bool:
    """Tell a notebook, module or document from data, also under a name like `a.py.bak`."""
    suffixes = set(PurePosixPath(name.lower()).suffixes)
    return bool(suffixes & {".ipynb", *_PYTHON, *_MARKDOWN, *_TEXT})


def _messages(place: str, cell: Cell, signs: Iterator[_Sign]) -> Iterator[str]:
    lines = cell.source.split("\n")
    allowance = SHOWN_ON_PURPOSE if cell.kind == "code" else f"<!-- {SHOWN_ON_PURPOSE} -->"
    for at, what in sorted({sign.line: sign.what for sign in signs}.items()):
        if SHOWN_ON_PURPOSE not in lines[at]:
            yield (
                f"{place}, line {at + 1}: `{lines[at].strip()[:80]}` marks {what}. "
                f"{_REPAIRS[what]}. If students may see it, end that line with `{allowance}`."
                + IMPORT_ADVICE
            )


def _signs(
    cell: Cell, next_cells: Sequence[Cell], own: OwnMarkers, only_blocks: bool = False
) -> Iterator[_Sign]:
    lines = cell.source.split("\n")
    signs = _ANYWHERE if only_blocks else _ANYWHERE | _IN_ANY_CELL | _SIGNS[cell.kind]
    pairing = pair_markers(cell, own)
    regions = [*pairing.pairs, *standard_pairs(lines)]
    for opening, closing in regions:
        if holds_work(Cell(cell.kind, "\n".join(lines[opening + 1 : closing]))):
            yield _Sign(opening, _ANSWER)
    yield from (_Sign(at, _ANSWER) for at in (*pairing.unclosed, *pairing.unopened))
    openings = {opening for opening, _ in regions}
    for at, whole in enumerate(lines):
        if at in openings:
            continue
        line = whole if len(whole) < _LONGEST_LINE else f"{whole[:200]} {whole[-200:]}"
        unquoted = _INLINE_CODE.sub("quoted", line)
        yield from (_Sign(at, what) for sign, what in signs.items() if re.search(sign, unquoted))
        for label, what in () if only_blocks else _LABELS[cell.kind].items():
            if found := re.match(label, line):
                stop = min((each for each in openings if each > at), default=None)
                rest = Cell(cell.kind, "\n".join([line[found.end() :], *lines[at + 1 : stop]]))
                heads_next = stop is None and cell.kind != "code" and not rest.source.strip()
                below = [c for c in next_cells if heads_next and not _has_region(c, own)]
                if any(map(holds_work, [rest, *below])):
                    yield _Sign(at, what)


def _has_region(cell: Cell, own: OwnMarkers) -> bool:
    return any(map(marker, cell.source.split("\n"))) or bool(pair_markers(cell, own).pairs)
