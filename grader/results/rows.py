"""One row for each student: what the class's tables and queues need of a final report."""

import sys
from collections.abc import Sequence

from msgspec import Struct

from grader.model.facts import Item
from grader.model.report import AppliedItem, Question, Report, ReviewReason, Status
from grader.results.answer_matching import work_of
from grader.results.items import Items, as_computed, mistakes_by_check, short_digest, title_of
from grader.results.rulings import concerns_on

_MAX_REASON = 400
_BLANK = ("unanswered", "empty-function", "not-implemented")


class Answer(Struct, frozen=True):
    id: str
    label: str
    title: str
    points: float
    score: float | None
    written: bool
    waiting: bool
    """A person has yet to settle it."""
    mistakes: dict[str, str]
    """The words of what cost it points, by the item's id."""
    losses: dict[str, float]
    """What each of those cost it. Together they are no more than it lost."""
    likeness: str
    """Equal for answers that are alike, which are marked one after another. Empty if right."""
    figures: tuple[float, ...] = ()
    """What its open-ended checks have scored."""
    items: tuple[str, ...] = ()
    """The rubric items that it has, its diagnosed mistakes among them."""
    marker: str | None = None
    """Who decided on it, if anyone has."""
    by_group: bool = False
    """That decision was for its whole group."""
    group: str = ""
    computed: float = 0.0
    """What the checks alone gave it."""
    failed: dict[str, str] = {}
    """The titles of the checks that it did not pass, by their ids."""
    undiagnosed: bool = False
    """It lost points, and some check does not know why."""
    blank: bool = False


class Row(Struct, frozen=True):
    id: str
    name: str
    group: str
    stem: str
    """The name of this student's files."""
    assignment: str
    title: str
    status: Status
    score: float | None
    max_score: float
    penalty: float
    late: bool
    answers: tuple[Answer, ...]
    concerns: tuple[ReviewReason, ...]
    waiting: bool
    """A person has yet to settle the submission as a whole."""
    work: str
    has_work: bool
    own_code: tuple[str, ...]
    answer_code: tuple[str, ...]
    files_digest: str = ""
    unplaced: tuple[str, ...] = ()
    """Marks whose question or answer is no longer there."""

    @property
    def queued(self) -> bool:
        return self.waiting or any(answer.waiting for answer in self.answers)

    def answer(self, question: str | None) -> Answer | None:
        return next((each for each in self.answers if each.id == question), None)


def row_of(report: Report, stem: str) -> Row:
    """Make the row for a final report."""
    answers = tuple(
        Answer(
            id=sys.intern(question.id),
            label=sys.intern(question.label),
            title=sys.intern(title_of(question)),
            points=question.points,
            score=None if report.score is None else question.score,
            written=question.written,
            waiting=report.status == "needs_review" and bool(concerns_on(report, question.id)),
            mistakes={each.id: _short(each.text) for each in _mistakes(question)},
            losses=_losses(question),
            likeness=_likeness(report, question),
            figures=tuple(each.figure for each in question.checks if each.figure is not None),
            items=_items(question),
            marker=question.ruling.by if question.ruling and question.is_marked else None,
            by_group=bool(question.ruling and question.ruling.by_group),
            group=sys.intern(question.group),
            computed=(question.ruling.computed if question.ruling else question.score) or 0.0,
            failed={each.id: each.title for each in question.checks if each.outcome != "passed"},
            undiagnosed=not all(each.diagnosed for each in question.checks),
            blank=not question.answer or any(each.code in _BLANK for each in question.checks),
        )
        for question in report.questions
    )
    if report.status == "needs_review":
        waiting = bool(concerns_on(report, None))
    else:
        waiting = report.status in ("unreadable", "error") and not report.reviewed
    return Row(
        id=report.student.id,
        name=report.student.name,
        group=report.student.group,
        stem=stem,
        assignment=sys.intern(report.assignment),
        title=sys.intern(report.title),
        status=report.status,
        score=report.score,
        max_score=report.max_score,
        penalty=report.penalty,
        late=report.late is not None,
        answers=answers,
        concerns=report.concerns,
        waiting=waiting,
        work=work_of(report),
        files_digest=report.files_digest,
        unplaced=report.computed.unplaced if report.computed else (),
        has_work=(report.computed or report).status != "missing",
        own_code=report.own_code,
        answer_code=report.own_code if report.answer_code is None else report.answer_code,
    )


def questions_of(rows: Sequence[Row]) -> list[Answer]:
    """One answer to each question. Reports of an earlier rubric may have other questions."""
    return list({answer.id: answer for row in rows for answer in row.answers}.values())


def lapsed(items: Items, rows: Sequence[Row]) -> list[Item]:
    """List the diagnosed mistakes that a person has edited, and that no answer has."""
    held = {name for row in rows for answer in row.answers for name in answer.items}
    return [e for e in items.values() if e.is_diagnosed and not e.retired and e.id not in held]


def _short(reason: str) -> str:
    return sys.intern(reason if len(reason) <= _MAX_REASON else reason[:_MAX_REASON] + "…")


def _mistakes(question: Question) -> Sequence[AppliedItem | Item]:
    if question.ruling and (question.ruling.items or question.ruling.waived):
        return [each for each in question.ruling.items if each.points < 0]
    return as_computed(question)


def _losses(question: Question) -> dict[str, float]:
    charged = {each.id: -each.points for each in _mistakes(question)}
    lost, total = question.points - (question.score or 0), sum(charged.values())
    share = lost / total if total > lost else 1
    return {name: points * share for name, points in charged.items()}


def _items(question: Question) -> tuple[str, ...]:
    ruling = question.ruling
    if ruling and (ruling.items or ruling.waived):
        return tuple(sys.intern(each.id) for each in ruling.items)
    # A typed mark takes the place of the diagnosed mistakes.
    typed = ruling is not None and ruling.computed != question.score
    return () if typed else tuple(sys.intern(each.id) for each in as_computed(question))


def _likeness(report: Report, question: Question) -> str:
    computed = report.computed or report
    if computed.score is None:
        return ""
    if not question.written and all(check.outcome == "passed" for check in question.checks):
        return ""
    diagnosis = (
        [(at, each.id) for at, each in mistakes_by_check(question).items()],
        [each.key for each in computed.concerns if each.question == question.id],
        question.answer.split() if question.written else None,
    )
    return sys.intern(short_digest(diagnosis))
