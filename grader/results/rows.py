"""The little that is kept in memory of each report."""

import sys
from collections.abc import Sequence

from msgspec import Struct

from grader.model.report import Question, Report, ReviewReason, Status
from grader.results.decision import work_of
from grader.results.fingerprints import Fingerprint, fingerprint
from grader.results.items import Item, Items, as_computed, mistake_of, short_digest
from grader.results.marks import concerns_on, without_marks

_MAX_REASON = 400


class Answer(Struct, frozen=True):
    id: str
    label: str
    points: float
    score: float | None
    written: bool
    waiting: bool
    """A person has yet to settle it."""
    mistakes: tuple[str, ...]
    likeness: str
    """Equal for answers that are alike, which are marked one after another. Empty if right."""
    figures: tuple[float, ...] = ()
    """What its open-ended checks have scored."""
    items: tuple[str, ...] = ()
    """The rubric items that it has, its diagnosed mistakes among them."""
    marker: str | None = None
    """Who decided on it, if anyone has."""


class Row(Struct, frozen=True):
    id: str
    name: str
    group: str
    identity: frozenset[tuple[str, str]]
    """The name and each id that a roster or an LMS gave."""
    source: str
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
    fingerprint: Fingerprint
    files_digest: str = ""
    inputs_digest: str = ""
    unplaced: tuple[str, ...] = ()
    """Marks whose question or answer is no longer there."""

    @property
    def queued(self) -> bool:
        return self.waiting or any(answer.waiting for answer in self.answers)

    def answer(self, question: str | None) -> Answer | None:
        return next((each for each in self.answers if each.id == question), None)


def row_of(report: Report, stem: str) -> Row:
    """The row for a final report."""
    computed = without_marks(report)
    answers = tuple(
        Answer(
            id=sys.intern(question.id),
            label=sys.intern(question.label),
            points=question.points,
            score=None if report.score is None else question.score,
            written=question.written,
            waiting=report.status == "needs_review" and bool(concerns_on(report, question.id)),
            mistakes=_mistakes(question),
            likeness=_likeness(computed, question),
            figures=tuple(each.figure for each in question.checks if each.figure is not None),
            items=_items(question),
            marker=question.ruling.by if question.ruling and question.is_marked else None,
        )
        for question in report.questions
    )
    if report.status == "needs_review":
        waiting = bool(concerns_on(report, None)) or not report.concerns
    else:
        waiting = report.status in ("unreadable", "error") and not report.reviewed
    known = {"name": report.student.name} | report.student.ids
    return Row(
        id=report.student.id,
        name=report.student.name,
        group=report.student.group,
        identity=frozenset((kind, value) for kind, value in known.items() if value),
        source=report.source,
        stem=stem,
        assignment=sys.intern(report.assignment),
        title=sys.intern(report.title),
        status=report.status,
        score=report.score,
        max_score=report.max_score,
        penalty=report.penalty,
        late=report.late is not None,
        answers=answers,
        concerns=tuple(
            ReviewReason(_short(each.reason), each.question) for each in report.concerns
        ),
        waiting=waiting,
        work=work_of(report),
        files_digest=report.files_digest,
        inputs_digest=report.inputs_digest,
        unplaced=report.computed.unplaced if report.computed else (),
        fingerprint=fingerprint(report.own_code),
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


def _mistakes(question: Question) -> tuple[str, ...]:
    if question.ruling and (question.ruling.items or question.ruling.waived):
        words = [each.text for each in question.ruling.items if each.points < 0]
    else:
        words = [mistake_of(check) for check in question.checks]
    return tuple(dict.fromkeys(map(_short, filter(None, words))))


def _items(question: Question) -> tuple[str, ...]:
    ruling = question.ruling
    if ruling and (ruling.items or ruling.waived):
        return tuple(sys.intern(each.id) for each in ruling.items)
    # A typed mark takes the place of the diagnosed mistakes.
    typed = ruling is not None and ruling.computed != question.score
    return () if typed else tuple(sys.intern(each.id) for each in as_computed(question))


def _likeness(computed: Report, question: Question) -> str:
    if computed.score is None:
        return ""
    if not question.written and all(check.outcome == "passed" for check in question.checks):
        return ""
    diagnosis = (
        [(check.title, check.outcome, check.reason, check.score) for check in question.checks],
        concerns_on(computed, question.id),
        question.answer.split() if question.written else None,
    )
    return sys.intern(short_digest(diagnosis))
