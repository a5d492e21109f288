"""What the rows of a class add up to."""

import re
import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import get_args

from grader.model.report import Status
from grader.results.rows import Answer, Row, questions_of
from grader.results.similarity import SimilarPair, matches

# One cause is one entry in the queue, wherever in their notebooks the students met it.
_PLACE = re.compile(r" \((?:(?:[^()]+\.ipynb, )?cell \d+|[^()]+\.py)(, line \d+)?\)")


@dataclass(frozen=True)
class Totals:
    statuses: dict[str, int]
    scores: list[float]
    max_score: float

    @property
    def mean(self) -> float:
        return round(statistics.fmean(self.scores), 1)

    @property
    def median(self) -> float:
        return round(statistics.median(self.scores), 2)


@dataclass(frozen=True)
class QuestionTotals:
    question: Answer
    full: int
    part: int
    none: int
    unmarked: int
    mean: float | None


@dataclass(frozen=True)
class Mistake:
    question: Answer
    reason: str
    rows: list[Row]
    lost: float
    """What these students lost on the question, on average."""


def totals(rows: Sequence[Row]) -> Totals:
    counts = Counter(row.status for row in rows)
    return Totals(
        statuses={status: counts[status] for status in get_args(Status) if counts[status]},
        scores=[row.score for row in rows if row.score is not None],
        max_score=max((row.max_score for row in rows), default=0.0),
    )


def distribution(scores: Sequence[float], max_score: float) -> list[tuple[float, int]]:
    """The lowest score of each bar, and its count. Full marks have a bar of their own."""
    width = 1.0 if 5 <= max_score <= 25 and max_score % 1 == 0 else (max_score or 1) / 20
    last = round(max_score / width)
    counts = Counter(min(max(int(score / width + 1e-9), 0), last) for score in scores)
    return [(round(bar * width, 2), counts[bar]) for bar in range(last + 1)]


def question_totals(rows: Sequence[Row]) -> list[QuestionTotals]:
    return [_question_totals(question, rows) for question in questions_of(rows)]


def mistakes(rows: Sequence[Row]) -> list[Mistake]:
    """Rank the mistakes of all questions: the commonest first, and then the dearest."""
    makers: dict[tuple[str, str], list[Row]] = {}
    lost: dict[tuple[str, str], float] = {}
    for row in rows:
        for answer in row.answers:
            if answer.score is None or answer.score >= answer.points:
                continue
            for reason in dict.fromkeys(_PLACE.sub("", each) for each in answer.mistakes):
                key = (answer.id, reason)
                makers.setdefault(key, []).append(row)
                lost[key] = lost.get(key, 0) + answer.points - answer.score
    questions = {each.id: each for each in questions_of(rows)}
    found = (
        Mistake(questions[question], reason, own, round(lost[question, reason] / len(own), 1))
        for (question, reason), own in makers.items()
    )
    return sorted(found, key=lambda each: (-len(each.rows), -each.lost))


def waiting(rows: Sequence[Row]) -> Counter[str]:
    """Count who waits for a person on each question, and under "" on a whole submission."""
    counts = Counter(answer.id for row in rows for answer in row.answers if answer.waiting)
    return counts + Counter("" for row in rows if row.waiting)


def review_queue(rows: Sequence[Row]) -> list[tuple[str, list[Row]]]:
    """Each reason to look, with those it holds for. What has no score comes first."""
    labels: dict[str | None, str] = {each.id: f"{each.label}: " for each in questions_of(rows)}
    queue: dict[str, list[Row]] = {}
    for row in rows:
        if row.queued:
            reasons = [
                labels.get(each.question, "") + _PLACE.sub("", each.reason) for each in row.concerns
            ]
            for reason in dict.fromkeys(reasons or ["A person should look at this."]):
                queue.setdefault(reason, []).append(row)
    return sorted(queue.items(), key=lambda item: (item[1][0].score is not None, -len(item[1])))


def similar_pairs(rows: Sequence[Row]) -> list[tuple[Row, Row, SimilarPair]]:
    # The members of a group hand in one piece of work, which counts once.
    works: dict[object, Row] = {}
    for row in rows:
        works.setdefault((row.group, row.fingerprint) if row.group else row.id, row)
    authors = list(works.values())
    found = matches([row.fingerprint for row in authors])
    pairs = ((authors[match.first], authors[match.second], match) for match in found)
    return [(a, b, match) for a, b, match in pairs if not (a.group and a.group == b.group)]


def _question_totals(question: Answer, rows: Sequence[Row]) -> QuestionTotals:
    scores: list[float] = []
    full = unmarked = 0
    for row in rows:
        answer = row.answer(question.id)
        if answer is None or answer.score is None:
            continue
        if answer.written and answer.waiting:
            unmarked += 1
            continue
        scores.append(answer.score)
        full += answer.score >= answer.points
    none = scores.count(0) if question.points else 0
    return QuestionTotals(
        question=question,
        full=full,
        part=len(scores) - full - none,
        none=none,
        unmarked=unmarked,
        mean=round(statistics.fmean(scores), 1) if scores else None,
    )
