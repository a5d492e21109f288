"""Statistics of a class: scores, mistakes and the review queue."""

import statistics
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import get_args

from grader.model.report import Status
from grader.results.rows import Answer, Row, questions_of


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
class CommonMistake:
    question: Answer
    reason: str
    rows: list[Row]
    lost: float
    """What it cost these students, on average."""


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


def mistakes(rows: Sequence[Row]) -> list[CommonMistake]:
    """Rank the mistakes of all questions: the commonest first, and then the dearest."""
    makers: dict[tuple[str, str], list[tuple[Row, Answer]]] = {}
    for row in rows:
        for answer in row.answers:
            if answer.score is not None and answer.score < answer.points:
                for item in answer.mistakes:
                    makers.setdefault((answer.id, item), []).append((row, answer))
    questions = {each.id: each for each in questions_of(rows)}
    found = (
        CommonMistake(
            questions[question],
            _usual_words(answer.mistakes[item] for _, answer in own),
            [row for row, _ in own],
            round(statistics.fmean(answer.losses[item] for _, answer in own), 2),
        )
        for (question, item), own in makers.items()
    )
    return sorted(found, key=lambda each: (-len(each.rows), -each.lost))


def waiting(rows: Sequence[Row]) -> Counter[str]:
    """Count who waits for a person on each question, and under "" on a whole submission."""
    counts = Counter(answer.id for row in rows for answer in row.answers if answer.waiting)
    return counts + Counter("" for row in rows if row.waiting)


def review_queue(rows: Sequence[Row]) -> list[tuple[str, list[Row]]]:
    """Each reason to look, with those it holds for. What has no score comes first."""
    labels: dict[str | None, str] = {each.id: f"{each.label}: " for each in questions_of(rows)}
    kinds: dict[tuple[str, str], list[tuple[Row, str]]] = {}
    for row in rows:
        for concern in row.concerns if row.queued else ():
            kind = labels.get(concern.question, ""), concern.key
            kinds.setdefault(kind, []).append((row, concern.reason))
    queue = [
        (label + _usual_words(words for _, words in own), list({r.id: r for r, _ in own}.values()))
        for (label, _), own in kinds.items()
    ]
    return sorted(queue, key=lambda item: (item[1][0].score is not None, -len(item[1])))


def _usual_words(wordings: Iterable[str]) -> str:
    """Give the commonest wording of one kind of mistake or reason, which may name a cell."""
    (usual, _), *others = Counter(wordings).most_common()
    return f"Such as: {usual}" if others else usual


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
