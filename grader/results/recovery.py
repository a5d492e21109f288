"""Decisions from elsewhere than the journal: a folder of format 1, and the reports themselves."""

from collections.abc import Iterable
from datetime import UTC, datetime

from msgspec.structs import replace

from grader.model.report import Question, Report
from grader.results.decision import (
    UNKNOWN_WORK,
    Decision,
    answer_of,
    is_same_work,
    twins_of,
    work_of,
)
from grader.results.items import title_of
from grader.results.journal import FORMAT, Journal, Save
from grader.results.marks import concerns_on, with_marks, without_marks

RECOVERED = "recovered from the report"


def from_format_1(old: Save, reports: Iterable[Report]) -> Save:
    """Give each decision its number, and the title and answer that the stored report has for it."""
    marks = [replace(mark, save=number) for number, mark in enumerate(old.marks, 1)]
    own: dict[str, list[int]] = {}
    for at in reversed(range(len(marks))):
        mark, then = marks[at], marks[at + 1 : at + 2]
        own.setdefault(mark.student, []).append(at)
        # The page of a whole submission wrote its marks, and then its own decision.
        if any(
            (each.student, each.at) == (mark.student, mark.at)
            and (each.with_whole or (each.question is None and each.action == "accept"))
            for each in then
        ):
            marks[at] = replace(mark, with_whole=mark.question is not None)
    for report in map(without_marks, reports):
        questions = {each.id: each for each in report.questions}
        for at in own.get(report.student.id, ()):
            if question := questions.get(marks[at].question or ""):
                marks[at] = replace(marks[at], title=title_of(question))
                if is_same_work(marks[at].work, report):
                    twins = twins_of(question, report)
                    marks[at] = replace(marks[at], answer=answer_of(question), twins=twins)
    return Save(FORMAT, old.assignment, tuple(marks))


def lost_decisions(stored: Report, journal: Journal) -> list[Decision]:
    """Give the decisions that a stored report shows and the journal has lost."""
    if stored.computed is None:
        return []
    history = journal.history(stored.student.id)
    rulings = (each.ruling for each in stored.questions if each.ruling)
    known = bool(history) or any(i.id in journal.items for each in rulings for i in each.items)
    if known and 0 < stored.computed.save <= journal.last:
        return []
    # A report of format 1 names no save. There, only a question without any decision has lost one.
    decided = set() if stored.computed.save else {mark.question for mark in history}
    computed = without_marks(stored)
    without = with_marks(computed, history, journal.items)
    lost = [
        _recovered(stored, computed, shown)
        for shown, other in zip(stored.questions, without.questions, strict=True)
        if shown.id not in decided and (shown.score, shown.ruling) != (other.score, other.ruling)
    ]
    differs = (stored.reviewed, stored.comment) != (without.reviewed, without.comment)
    if None not in decided and differs:
        lost.append(_recovered(stored, computed, None))
    return lost


def _recovered(stored: Report, computed: Report, shown: Question | None) -> Decision:
    name = shown.id if shown else None
    remaining = concerns_on(stored, name) if computed.score is not None else ()
    decision = Decision(
        student=stored.student.id,
        question=name,
        action="accept" if stored.reviewed else "withdraw",
        comment=stored.comment,
        at=datetime.now(UTC).replace(microsecond=0),
        by=RECOVERED,
        work=work_of(computed),
        computed=computed.score,
        concerns=tuple(each for each in concerns_on(computed, name) if each not in remaining),
    )
    if shown is None:
        return decision
    question = next(each for each in computed.questions if each.id == name)
    decision = replace(
        decision,
        action="withdraw",
        comment="",
        title=title_of(question),
        answer=answer_of(question),
        twins=twins_of(question, computed),
        points=question.points,
        computed=question.score,
        with_whole=computed.score is None,
    )
    if (ruling := shown.ruling) is None:
        return decision
    decision = replace(decision, comment=ruling.words, by=ruling.by or RECOVERED)
    if shown.score == question.score and not (question.waiting or ruling.stale):
        return replace(decision, action="accept")
    # A mark that was still in doubt must stay so, and one for earlier or unknown work does.
    work = "earlier" if ruling.stale else UNKNOWN_WORK if remaining else decision.work
    return replace(decision, action="mark", score=shown.score, work=work)
