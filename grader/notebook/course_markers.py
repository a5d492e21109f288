"""Replace other courses' answer markers by the standard ones."""

import ast
import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from grader.errors import GraderError
from grader.notebook.file import Cell, Notebook
from grader.notebook.places import place_below
from grader.notebook.regions import HINT, find_regions, marker, with_numbered_markers
from grader.notebook.statements import parse

OwnMarkers = tuple[str, str] | None
"""The opening and the closing text that assignment.toml names."""

_Role = Literal["opens", "may open", "closes", "standard", ""]

_WORK = r"(?:(?:your|student) )?(?:code|solution|answer|implementation)"
_KNOWN = re.compile(
    rf"(?P<opens>(?:start|begin)(?: of)? {_WORK}|{_WORK} (?:start|begin)s?)(?: here)?\b"
    rf"|(?P<closes>(?:end|stop)(?: of)? {_WORK}|{_WORK} ends?)(?: here)?\b"
    r"|(?:todo:? )?(?:(?:put|write|insert|enter|add) )?your code (?:goes )?(?:here|below)\b",
    re.IGNORECASE,
)
_DECORATION = "#*=-~+<>[]/|:.! \t"
_RULER = re.compile(r"\s*#[ #*=~-]{9,}")
_QUESTION = re.compile(r"\(Question *[\w.]+ *\)", re.IGNORECASE)
_PROMPT = re.compile(
    r"[\W_]*(?:(?:(?:write|type|put) )?your (?:answer|solution|code) here"
    r"(?:, replacing this text)?[\W_]*)?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Pairing:
    """A course's markers in one cell or file, by line, counted from 0."""

    pairs: tuple[tuple[int, int], ...]
    unclosed: tuple[int, ...]
    unopened: tuple[int, ...]


def with_standard_markers(notebook: Notebook, own: OwnMarkers, where: str) -> Notebook:
    """Put numbered `TODO` markers in place of a course's, line for line. Raises `GraderError`.

    Where the code has standard markers too, the others may be mere comments. Those that are
    unpaired or hold no work are then left as they are.
    """
    code = (cell.source for cell in notebook.cells if cell.kind == "code")
    mixed = any(marker(line) for source in code for line in source.split("\n"))
    cells = []
    for number, cell in enumerate(notebook.cells, 1):
        lines, pairing = cell.source.split("\n"), pair_markers(cell, own)
        for at in () if mixed else sorted((*pairing.unclosed, *pairing.unopened)):
            fault = (
                "is never closed. Add its closing line below the answer"
                if at in pairing.unclosed
                else "closes a region that was never opened. Add its opening line above the answer"
            )
            place = place_below(where, notebook, number, at + 1)
            raise GraderError(f"{place}: `{lines[at].strip()}` {fault}, in the same cell.")
        for opening, closing in pairing.pairs:
            body = lines[opening + 1 : closing]
            if mixed and not holds_work(Cell(cell.kind, "\n".join(body))):
                continue
            indent = _indent(lines[opening], body) if cell.kind == "code" else ""
            lines[opening] = f"{indent}# BEGIN SOLUTION {_label(lines[opening])}"
            lines[closing] = f"{indent}# END SOLUTION"
        cells.append(Cell(cell.kind, "\n".join(lines), file=cell.file))
    return with_numbered_markers(Notebook(tuple(cells)), where)


def with_starters_markers(
    notebook: Notebook, starter: Notebook, own: OwnMarkers = None
) -> Notebook:
    """Number the course's markers in a student's code as the starter's are, line for line.

    Unless there is one pair for each of the starter's regions, the notebook is left as it is.
    """
    cells = [cell.source.split("\n") for cell in notebook.cells]
    code = [at for at, cell in enumerate(notebook.cells) if cell.kind == "code"]
    if any(found.number for at in code for found in map(marker, cells[at]) if found):
        return notebook
    pairs = sorted(
        (at, *pair)
        for at in code
        for pair in (*pair_markers(notebook.cells[at], own).pairs, *standard_pairs(cells[at]))
        if pair[1] < len(cells[at])
    )
    numbers = [region.number for region in find_regions(starter) if not region.written]
    if len(pairs) != len(numbers):
        return notebook
    for (at, opening, closing), number in zip(pairs, numbers, strict=True):
        for line, slash in ((opening, ""), (closing, "/")):
            cells[at][line] = f"{_indent(cells[at][line], ())}# {slash}TODO (Question {number})"
    both = zip(notebook.cells, cells, strict=True)
    return Notebook(tuple(Cell(cell.kind, "\n".join(lines)) for cell, lines in both))


def standard_pairs(lines: Sequence[str]) -> Iterator[tuple[int, int]]:
    """Give each standard region's first and last line. One never closed runs past the end."""
    opened = None
    for at, found in enumerate(map(marker, lines)):
        if found and found.opens and opened is None:
            opened = at
        elif found and not found.opens and opened is not None:
            yield opened, at
            opened = None
    if opened is not None:
        yield opened, len(lines)


def pair_markers(cell: Cell, own: OwnMarkers) -> Pairing:
    """Pair a course's markers. Those inside or around a standard region are mere comments."""
    lines = cell.source.split("\n")
    pairs, unclosed, unopened = list[tuple[int, int]](), list[int](), list[int]()
    opened: int | None = None
    certain = in_standard = around_standard = False
    free = 0  # The first line after the last region.
    for at, line in enumerate(lines):
        role = _role(line, cell.kind == "code", own, inside=opened is not None)
        standard = marker(line) if role == "standard" else None
        if standard and not standard.opens and opened is not None:
            role, standard = "closes", None  # As with START SOLUTION and END SOLUTION.
        if standard:
            in_standard, free = standard.opens, at + 1
            around_standard, opened = around_standard or opened is not None, None
        elif in_standard or not role:
            continue
        elif role != "closes":
            is_sure = role == "opens"
            if opened is not None and is_sure and certain and _has_code(lines[opened + 1 : at]):
                unclosed.append(opened)
                opened = None
            if opened is None or (is_sure and not certain):
                opened, certain, around_standard = at, is_sure, False
        else:
            start = opened if opened is not None else _end_of_task_banner(lines, free, at)
            if start is not None:
                pairs.append((start, at))
            elif not around_standard and (not free or _has_code(lines[free:at])):
                unopened.append(at)
            opened, around_standard, free = None, False, at + 1
    if opened is not None and certain:
        unclosed.append(opened)
    return Pairing(tuple(pairs), tuple(unclosed), tuple(unopened))


def holds_work(part: Cell) -> bool:
    """Tell whether this is more than comments, signatures and stubs such as `pass`."""
    if part.kind != "code":
        return not _PROMPT.fullmatch(part.source)
    lines = [line for line in part.source.split("\n") if _has_code([line])]
    tree = parse(textwrap.dedent("\n".join(lines)))
    return tree is None or not all(map(_is_stub, tree.body))


def _is_stub(node: ast.AST | None) -> bool:
    match node:
        case None | ast.Pass() | ast.Expr(ast.Constant(str())):
            return True
        case ast.Constant(value):
            return value in (None, ...)
        case ast.Raise(ast.Name(name) | ast.Call(ast.Name(name))):
            return name == "NotImplementedError"
        case ast.Expr(part) | ast.Return(part) | ast.Assign(value=part):
            return _is_stub(part)
        case ast.Tuple(parts) | ast.FunctionDef(body=parts) | ast.ClassDef(body=parts):
            return all(map(_is_stub, parts))
    return False


def _role(line: str, is_code: bool, own: OwnMarkers, inside: bool) -> _Role:
    text = line.strip()[:300]
    if own and (not is_code or text.startswith(("#", '"', "'"))):
        opens, closes = (_begins_with(text, each) for each in own)
        if opens or closes:
            return "closes" if closes and (inside or not opens) else "opens"
    if marker(line):
        return "standard"
    # Text cells quote the well-known markers, in instructions and hints.
    if not is_code or not (known := _known(text)):
        return ""
    # `YOUR CODE HERE` often stands alone, so it opens a region only if something closes it.
    return "opens" if known["opens"] else "closes" if known["closes"] else "may open"


def _begins_with(line: str, text: str) -> bool:
    words = r"\s*".join(map(re.escape, text.split()))
    return bool(re.match(rf"[^\w`]*{words}(?!(?<=\w)\w)", line, re.IGNORECASE))


def _known(line: str) -> re.Match[str] | None:
    """Match a well-known marker, but not a sentence such as `# Start your code with imports`."""
    words = re.sub(r"[\s_]+", " ", line.lstrip(_DECORATION + "_"))
    found = _KNOWN.match(words) if line.lstrip().startswith("#") else None
    if not found:
        return None
    ends_there = not re.match(r" ?[^\W\d]", words[found.end() :])
    addressed = re.search(r"your|student|here", found[0], re.IGNORECASE)
    signs = ends_there, bool(addressed), found[0].isupper()
    return found if sum(signs) >= 2 else None


def _label(line: str) -> str:
    """Take from an opening line its question, and a hint such as `(about 2 lines)`."""
    question = _QUESTION.search(line)
    known = _known(_QUESTION.sub("", line))
    # What follows a marker of solutions was never meant for students.
    for_students = known and "code" in known[0].lower()
    hint = known.string[known.end() :].strip(_DECORATION) if known and for_students else ""
    return (question[0] if question else "") + (HINT + hint if hint else "")


def _end_of_task_banner(lines: Sequence[str], start: int, stop: int) -> int | None:
    """Find the ruler under a boxed `# TODO: ...`, which some courses use as the opening line."""
    boxed = is_task = False
    for at in range(start, stop):
        if _RULER.fullmatch(lines[at]):
            if is_task:
                return at
            boxed = True
        elif _has_code([lines[at]]):
            boxed = is_task = False
        elif boxed and re.match(r"[\s#]*TODO\b", lines[at]):
            is_task = True
    return None


def _has_code(lines: Sequence[str]) -> bool:
    return any(line.strip()[:1] not in ("", "#") for line in lines)


def _indent(opening: str, body: Sequence[str]) -> str:
    """Take the answer's indentation: banners often start at the margin, even in a function."""
    line = next((line for line in body if _has_code([line])), opening)
    return line[: len(line) - len(line.lstrip())]
