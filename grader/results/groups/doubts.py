"""Find the checks that may be at fault, from how a whole class fares with them."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from grader.results.groups.sorting import Group, groups_of
from grader.results.rows import Answer, Row

LEAST_ANSWERS = 3
LARGE_SHARE = 0.05
"""Of a question's answers. A group this large, with no known mistake, is doubted."""
LEAST_Z = 2.33
"""Chance alone gets this far for one check in a hundred."""


@dataclass(frozen=True)
class Doubt:
    id: str
    question: Answer
    words: str
    size: int
    """How many marks hang on it."""
    group: str = ""
    is_opened: bool = False


def doubts_of(rows: Sequence[Row], opened: Collection[str] = ()) -> list[Doubt]:
    """List the doubts that people's decisions have not settled, those with most at stake first."""
    totals = {row.id: sum(each.computed for each in row.answers) for row in rows}
    doubts = []
    for groups in groups_of(rows).values():
        found = [*_of_groups(groups), *_of_checks(groups, totals)]
        doubts += [
            Doubt(name, groups[0].answer, words, size, group, name in opened)
            for name, words, size, group in found
        ]
    return sorted(doubts, key=lambda each: (each.is_opened, -each.size))


def unopened_notices(doubts: Sequence[Doubt]) -> list[str]:
    """Give the lines for a command that sends marks out."""
    lines = [f"  {e.question.label}: {e.words}" for e in doubts if not e.is_opened]
    lead = "A check may be at fault here, and nobody has opened this in `grader review`:"
    return [lead, *lines] if lines else []


_Found = tuple[str, str, int, str]


def _of_groups(groups: Sequence[Group]) -> Iterator[_Found]:
    answers = sum(len(each.members) for each in groups)
    for each in groups:
        if each.answer.undiagnosed and each.undecided >= max(LEAST_ANSWERS, LARGE_SHARE * answers):
            words = (
                f"{len(each.members):,} of {answers:,} answers came to the same, and lost points "
                "for no known mistake."
            )
            yield f"group {each.key}", words, each.undecided, each.key


def _of_checks(groups: Sequence[Group], totals: dict[str, float]) -> Iterator[_Found]:
    tried = [each for each in groups if not (each.answer.blank or each.answer.written)]
    # By their marks for the other questions, the best first.
    ranked = sorted(
        ((totals[row.id] - each.answer.computed, each) for each in tried for row in each.members),
        key=lambda pair: -pair[0],
    )
    # Those who tie at the edge of the best third are all among the best.
    edge = ranked[len(ranked) // 3][0] if ranked else 0.0
    best = [group for total, group in ranked if total >= edge]
    if len(best) == len(ranked):
        best = [group for total, group in ranked if total > edge]
    rest = [group for _, group in ranked[len(best) :]]
    for check, title in dict(pair for each in tried for pair in each.answer.failed.items()).items():
        failing = [each for each in tried if check in each.answer.failed]
        size, undecided = sum(len(e.members) for e in failing), sum(e.undecided for e in failing)
        if undecided < LEAST_ANSWERS or undecided < size / 2:
            continue
        high, low = (sum(check in each.answer.failed for each in part) for part in (best, rest))
        if size == len(ranked):
            words = f'Nobody passes the check "{title}", which {size:,} tried.'
            yield f"nobody {check}", words, undecided, ""
        elif best and rest and _z_score(high, len(best), low, len(rest)) > LEAST_Z:
            words = (
                f'The best students fail the check "{title}" more than the rest do: '
                f"{high / len(best):.0%} against {low / len(rest):.0%}."
            )
            yield f"best {check}", words, undecided, ""


def _z_score(first: int, of_first: int, second: int, of_second: int) -> float:
    """Give by how many standard errors one share exceeds another."""
    share = (first + second) / (of_first + of_second)
    error = math.sqrt(share * (1 - share) * (1 / of_first + 1 / of_second))
    return (first / of_first - second / of_second) / error
