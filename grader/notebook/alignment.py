"""Line a student's notebook up with the starter, to make its plan.

Statements, paragraphs and markers are matched against the starter's by content and order. What
lies between the matches is the student's own. So an answer is found with or without its markers,
however the cells were split, merged or pasted.
"""

import functools
import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from grader.notebook.course_markers import OwnMarkers, with_starters_markers
from grader.notebook.file import Notebook
from grader.notebook.own_lines import own_lines
from grader.notebook.plan import AnswerSpan, Plan, Step
from grader.notebook.prompts import Place, places_of_prompts
from grader.notebook.regions import (
    FEEDBACK_CALL,
    FEEDBACK_IMPORT,
    PLACEHOLDER,
    marker,
    marker_numbers,
    whole_question,
)
from grader.notebook.statements import statements

_MARKER_WEIGHT = 3
_DEFINITION = re.compile(r"(?m)^(?:def|async def|class) +(\w+)")
_MOST_SINGLE_STEPS = 300
_RAISING_STUBS = frozenset(
    statements(f"raise NotImplementedError{call}")[0].fingerprint for call in ("", "()")
)
_STUBS = _RAISING_STUBS | {statements(code)[0].fingerprint for code in ("pass", "...")}
_PLACEHOLDERS = PLACEHOLDER, PLACEHOLDER.replace("*", "_")
"""As the starter has it, and as Markdown's formatters write it."""


@dataclass(frozen=True)
class _Token:
    kind: Literal["code", "text", "open", "close"]
    key: str
    cell: int
    start: int
    end: int
    imports_grader: bool = False
    """It runs as given code would, whether or not the starter has it."""
    defines: str = ""
    """The name of its function or class."""


@dataclass(frozen=True)
class _Outline:
    tokens: tuple[_Token, ...]
    """The starter without what stands in its regions."""
    regions: tuple[tuple[int, int], ...]
    stubs: frozenset[str]
    nested: dict[int, str]
    """The openings of the regions that stand inside a statement, with the name that it defines."""


def align(notebook: Notebook, starter: Notebook, markers: OwnMarkers = None) -> Plan:
    """Line a notebook up with the starter. `markers` are the course's own, if it has any."""
    notebook = with_starters_markers(notebook, starter, markers)
    merged = _lettered_otherwise(notebook, starter)
    outline = _outline(starter, merged)
    tokens = list(_tokens(notebook, merged))
    matches = _match(outline.tokens, tokens)
    matched = {*matches.values(), *(at for at, token in enumerate(tokens) if token.imports_grader)}
    lines = [cell.source.split("\n") for cell in notebook.cells]
    gaps = _gaps(outline, matches, tokens, places_of_prompts(notebook, starter))
    single = _in_shared_gaps(gaps) | _stubs_left_behind(tokens)
    steps, step_of = _steps(tokens, matches, lines, single)

    def text(token: _Token) -> str:
        return "\n".join(lines[token.cell - 1][token.start : token.end])

    def span(region: int) -> AnswerSpan:
        opening, closing = outline.regions[region]
        left, right = gaps[region].start - 1, gaps[region].stop
        written = outline.tokens[opening].key.startswith("markdown")
        marked = opening in matches and closing in matches
        if written:
            # Students also answer in a cell of their own, below the marked one.
            right = min((at for n, at in matches.items() if n > closing), default=len(tokens))
        # Among several functions, a region's own is known by its name.
        name = outline.nested.get(opening)
        namesakes = [at for at in gaps[region] if name and tokens[at].defines == name]
        own = [
            at
            for at in namesakes or range(left + 1, right)
            if tokens[at].kind == ("text" if written else "code")
            and at not in matched
            and tokens[at].key not in outline.stubs
        ]
        start = max((step + 1 for at, step in step_of.items() if at < left + 1), default=0)
        end = max((step + 1 for at, step in step_of.items() if at < right), default=0)
        cells = {tokens[at].cell for at in own} or ({tokens[left].cell} if marked else set())
        return AnswerSpan(
            start,
            end,
            tuple(sorted({step_of[at] for at in own if at in step_of})),
            marked,
            tuple(sorted(cells)),
            ("\n\n" if written else "\n").join(text(tokens[at]) for at in own),
            nested=opening in outline.nested,
        )

    def end_of(cell: int) -> int:
        following = (at for given, at in matches.items() if outline.tokens[given].cell > cell)
        right = min(following, default=len(tokens))
        return max((step + 1 for at, step in step_of.items() if at < right), default=0)

    known = outline.stubs | {token.key for token in outline.tokens}
    fresh = [at for at in step_of if tokens[at].key not in known and not tokens[at].imports_grader]
    spare = {token.key for at, token in enumerate(tokens) if at not in matched}
    return Plan(
        steps,
        tuple(map(span, range(len(gaps)))),
        tuple(
            "\n".join(own_lines(text(tokens[at]), starter) for at in group)
            for _, group in itertools.groupby(fresh, step_of.get)
        ),
        recognised=bool(matches),
        reordered=any(
            opening not in matches and outline.tokens[opening].key in spare
            for opening, _ in outline.regions
        ),
        cell_ends=tuple(map(end_of, range(1, len(starter.cells) + 1))),
    )


def _lettered_otherwise(notebook: Notebook, starter: Notebook) -> frozenset[str]:
    """Name the questions whose markers say "1a" on one side where the other says "1"."""
    theirs, ours = (
        {number for cell in each.cells for number in marker_numbers(cell.source)}
        for each in (notebook, starter)
    )
    return frozenset(
        whole
        for whole in {whole_question(number) for number in theirs - ours}
        if whole in theirs | ours
    )


def _tokens(notebook: Notebook, merged: frozenset[str]) -> Iterator[_Token]:
    """Cut a notebook up. The parts of the `merged` questions are not told apart by letter."""
    code = "\n".join(cell.source for cell in notebook.cells if cell.kind == "code")
    own_grader = bool(re.search(r"(?m)^grader *=", code))
    for number, cell in enumerate(notebook.cells, 1):
        lines = cell.source.split("\n")
        markers = [
            _Token(
                "open" if m.opens else "close", f"{cell.kind} {m.opens} {name}", number, at, at + 1
            )
            for at, m in enumerate(map(marker, lines))
            if m
            for name in [
                whole_question(m.number) if whole_question(m.number) in merged else m.number
            ]
        ]
        if cell.kind == "code":
            body = list(_statements(cell.source, number, own_grader))
        else:
            body = list(_paragraphs(lines, number))
        # A region inside a function or loop takes in that whole statement.
        holder = {line: token for token in body for line in range(token.start, token.end)}

        def order(token: _Token, holder: dict[int, _Token] = holder) -> tuple[int, int]:
            rank = {"open": 0, "close": 2}.get(token.kind, 1)
            return holder.get(token.start, token).start, rank

        yield from sorted(body + markers, key=order)


def _statements(source: str, cell: int, own_grader: bool) -> Iterator[_Token]:
    """Give a cell's statements, less its calls for feedback, which do nothing in grading."""
    lines = source.split("\n")
    for each in statements(source):
        text = "\n".join(lines[each.start : each.end]).strip()
        call = FEEDBACK_CALL.fullmatch(text)
        imports = bool(FEEDBACK_IMPORT.fullmatch(text) or (call and text.startswith("import")))
        if imports or not call or (own_grader and call["name"] == "grader"):
            defines = found[1] if (found := _DEFINITION.search(text)) else ""
            yield _Token("code", each.fingerprint, cell, each.start, each.end, imports, defines)


def _paragraphs(lines: list[str], cell: int) -> Iterator[_Token]:
    def is_text(at: int) -> bool:
        return bool(lines[at].strip()) and not marker(lines[at])

    for text, group in itertools.groupby(range(len(lines)), is_text):
        if text:
            span = list(group)
            key = re.sub(r"\s+", " ", " ".join(lines[at] for at in span)).strip()
            yield _Token("text", key, cell, span[0], span[-1] + 1)


@functools.lru_cache(maxsize=16)
def _outline(starter: Notebook, merged: frozenset[str]) -> _Outline:
    kept: list[_Token] = []
    opened: list[int] = []
    regions, nested, stubs = [], dict[int, str](), {*_PLACEHOLDERS, *_STUBS}
    for token in _tokens(starter, merged):
        if token.kind == "open":
            opened.append(len(kept))
        elif token.kind == "close":
            regions.append((opened.pop(0), len(kept)))
        elif opened:
            stubs.add(token.key)
            if token.kind == "code" and token.start < kept[opened[0]].start:
                nested |= dict.fromkeys(opened, token.defines)
            continue
        if not token.imports_grader:
            kept.append(token)
    return _Outline(tuple(kept), tuple(regions), frozenset(stubs), nested)


def _match(given: Sequence[_Token], tokens: Sequence[_Token]) -> dict[int, int]:
    """The heaviest common subsequence, earliest matches first: starter's index to student's."""
    # Where a given cell is there whole, a copy of one of its statements is the student's own.
    ours, theirs = _keys_by_cell(given), _keys_by_cell(tokens)
    with_regions = {ours[token.cell] for token in given if token.kind in ("open", "close")}
    changed = Counter(ours.values()) - Counter(theirs.values())
    whole = set(ours.values()) - with_regions - changed.keys()
    keys = {token.key for token in given if ours[token.cell] not in whole}
    shared = [at for at, t in enumerate(tokens) if t.key in keys or theirs[t.cell] in whole]
    del shared[10 * len(given) :]
    best = [[0] * (len(shared) + 1) for _ in range(len(given) + 1)]
    weights = [_MARKER_WEIGHT if token.kind in ("open", "close") else 1 for token in given]
    for i in reversed(range(len(given))):
        row, below, key = best[i], best[i + 1], given[i].key
        for j in reversed(range(len(shared))):
            if tokens[shared[j]].key == key:
                row[j] = below[j + 1] + weights[i]
            else:
                row[j] = max(below[j], row[j + 1])
    matches, i, j = {}, 0, 0
    while i < len(given) and j < len(shared):
        if tokens[shared[j]].key == given[i].key:
            matches[i] = shared[j]
            i, j = i + 1, j + 1
        elif best[i + 1][j] > best[i][j + 1]:
            i += 1
        else:
            j += 1
    return matches


def _keys_by_cell(tokens: Sequence[_Token]) -> dict[int, tuple[str, ...]]:
    cells = itertools.groupby(tokens, lambda token: token.cell)
    return {cell: tuple(token.key for token in group) for cell, group in cells}


def _stubs_left_behind(tokens: Sequence[_Token]) -> set[int]:
    """Find a starter's `raise` at the end of a cell. It is no fault of the answer above it."""
    last = {token.cell: at for at, token in enumerate(tokens) if token.kind == "code"}
    return {at for at in last.values() if tokens[at].key in _RAISING_STUBS}


def _gaps(
    outline: _Outline,
    matches: dict[int, int],
    tokens: Sequence[_Token],
    prompts: dict[int, list[Place]],
) -> list[range]:
    """Give the tokens that may answer each region: those between the starter's on either side.

    Where that leaves several regions in one gap, the comments that ask for each divide it.
    """
    gaps = [
        range(
            max((at + 1 for given, at in matches.items() if given <= opening), default=0),
            min((at for given, at in matches.items() if given >= closing), default=len(tokens)),
        )
        for opening, closing in outline.regions
    ]
    places, divided = [(token.cell, token.start) for token in tokens], []
    for gap, sharing in itertools.groupby(range(len(gaps)), gaps.__getitem__):
        regions, starts = list(sharing), dict[int, int]()
        for region in regions[1:]:
            found = (sum(each < place for each in places) for place in prompts.get(region, ()))
            earliest = max([gap.start, *starts.values()])
            if (
                start := next((at for at in found if earliest <= at <= gap.stop), None)
            ) is not None:
                starts[region] = start
        divided += [
            range(
                max([gap.start, *(at for other, at in starts.items() if other <= region)]),
                min([gap.stop, *(at for other, at in starts.items() if other > region)]),
            )
            for region in regions
        ]
    return divided


def _in_shared_gaps(gaps: Sequence[range]) -> set[int]:
    """Give the statements that begin a step, as they may begin another region's answer.

    So an error in one answer does not take the next with it.
    """
    shared = sorted(
        {at for first, second in itertools.pairwise(gaps) if first == second for at in first}
    )
    return {*shared[:_MOST_SINGLE_STEPS], *(gap.start for gap in gaps)}


def _steps(
    tokens: Sequence[_Token], matches: dict[int, int], lines: list[list[str]], single: set[int]
) -> tuple[tuple[Step, ...], dict[int, int]]:
    """The steps, and for each statement the step that runs it."""
    position = {at: given for given, at in matches.items()}
    groups: list[list[int]] = []
    for at, token in enumerate(tokens):
        if token.kind != "code":
            continue
        joins = bool(groups) and groups[-1][-1] == at - 1 and tokens[at - 1].cell == token.cell
        if joins and (token.imports_grader or tokens[at - 1].imports_grader):
            joins = token.imports_grader and tokens[at - 1].imports_grader
        elif joins and at in position:
            joins = position.get(at - 1) == position[at] - 1
        elif joins:
            joins = at - 1 not in position and at not in single
        if joins:
            groups[-1].append(at)
        else:
            groups.append([at])
    steps, step_of = [], {}
    for index, group in enumerate(groups):
        cell = tokens[group[0]].cell
        first = index == 0 or tokens[groups[index - 1][0]].cell != cell
        last = index == len(groups) - 1 or tokens[groups[index + 1][0]].cell != cell
        start = 0 if first else tokens[group[0]].start
        source = "\n".join(lines[cell - 1][start : None if last else tokens[group[-1]].end])
        given = group[0] in position or tokens[group[0]].imports_grader
        steps.append(Step(cell, start, source, last, given))
        step_of.update(dict.fromkeys(group, index))
    return tuple(steps), step_of
