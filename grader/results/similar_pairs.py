"""The similar pairs of a class, each with the passages that match."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from textwrap import dedent
from typing import NamedTuple

from grader.results.fingerprints import RUN, fingerprint, lines_of_tokens, numbers
from grader.results.rows import Row
from grader.results.similarity import SimilarPair, matches

FEWEST_OF_AN_EDITION = 3
MAX_PASSAGES = 6
MAX_PASSAGE_LINES = 40

Code = tuple[str, ...]

# The marking site makes the class page again at every pause.
_fingerprint = lru_cache(maxsize=20_000)(fingerprint)


class Pair(NamedTuple):
    first: Row
    second: Row
    match: SimilarPair
    passages: list[tuple[str, str]]


class _Tile(NamedTuple):
    """Tokens that match: where they begin and end in one student's code, and in the other's."""

    start: int
    end: int
    their_start: int
    their_end: int


def similar_pairs(rows: Sequence[Row]) -> list[Pair]:
    # The members of a group hand in one piece of work, which counts once.
    works: dict[object, Row] = {}
    for row in rows:
        works.setdefault((row.group, row.own_code) if row.group else row.id, row)
    authors = list(works.values())
    code = _without_other_editions(authors)
    return [
        Pair(first, second, match, passages(code[match.first], code[match.second]))
        for match in matches([_fingerprint(each) for each in code])
        for first, second in [(authors[match.first], authors[match.second])]
        if not (first.group and first.group == second.group)
    ]


def _without_other_editions(rows: Sequence[Row]) -> list[Code]:
    """Give each student's answers, less the lines that another edition of the starter had there.

    Students who have one foreign line outside their answers had one edition. What all of them
    have letter for letter was given to them, unless others have it too, or it is all their work.
    """
    answers = [_lines(row.answer_code) for row in rows]
    outside: dict[str, list[int]] = defaultdict(list)
    holders: dict[str, int] = defaultdict(int)
    for at, row in enumerate(rows):
        for line in answers[at]:
            holders[line] += 1
        for line in _lines(row.own_code) - answers[at]:
            outside[line].append(at)
    given: list[set[str]] = [set() for _ in rows]
    for edition in {tuple(e) for e in outside.values() if len(e) >= FEWEST_OF_AN_EDITION}:
        shared = set.intersection(*(answers[at] for at in edition))
        rare = {line for line in shared if holders[line] < 2 * len(edition)}
        for at in edition if any(len(answers[at] - shared) > 1 for at in edition) else ():
            given[at] |= rare
    return [_without(row.answer_code, own) for row, own in zip(rows, given, strict=True)]


def _lines(code: Code) -> set[str]:
    return {line.strip() for piece in code for line in piece.split("\n")} - {""}


def _without(code: Code, lines: set[str]) -> Code:
    if not lines:
        return code
    return tuple(
        "\n".join(e for e in piece.split("\n") if e.strip() not in lines) for piece in code
    )


@lru_cache(maxsize=2_000)
def passages(first: Code, second: Code) -> list[tuple[str, str]]:
    """Give the longest passages that match after renaming, as each student wrote them."""
    ours, theirs = (numbers(_fingerprint(each).renamed).tolist() for each in (first, second))
    longest = sorted(_tiles(ours, theirs), key=lambda tile: tile.start - tile.end)[:MAX_PASSAGES]
    tiles = sorted(longest)
    left = _quoted(first, [(each.start, each.end) for each in tiles])
    right = _quoted(second, [(each.their_start, each.their_end) for each in tiles])
    return list(zip(left, right, strict=True))


def _tiles(ours: Sequence[int], theirs: Sequence[int]) -> list[_Tile]:
    """Cover our runs with their longest matches. One goes on over a small edit."""
    places = defaultdict(list)
    for at, run in enumerate(theirs):
        places[run].append(at)

    def length(here: int, there: int) -> int:
        most = min(len(ours) - here, len(theirs) - there)
        return next((n for n in range(most) if ours[here + n] != theirs[there + n]), most)

    tiles: list[_Tile] = []
    at = 0
    while at < len(ours):
        found = ((length(at, there), there) for there in places.get(ours[at], [])[:20])
        runs, there = max(found, key=lambda each: each[0], default=(0, 0))
        if runs:
            tile = _Tile(at, at + runs + RUN - 1, there, there + runs + RUN - 1)
            last = tiles[-1] if tiles else None
            if last and max(at - last.end, abs(there - last.their_end)) <= 2 * RUN:
                tiles.pop()
                start, end = min(last.their_start, there), max(last.their_end, tile.their_end)
                tile = _Tile(last.start, tile.end, start, end)
            tiles.append(tile)
        at += runs or 1
    return tiles


def _quoted(code: Code, spans: Sequence[tuple[int, int]]) -> list[str]:
    lines, line_of = "\n".join(code).split("\n"), lines_of_tokens(code)
    quoted = []
    for start, end in spans:
        own = [line[:200] for line in lines[line_of[start] : line_of[end - 1] + 1]]
        more = ["…"] if len(own) > MAX_PASSAGE_LINES else []
        quoted.append("\n".join([dedent("\n".join(own[:MAX_PASSAGE_LINES])), *more]))
    return quoted
