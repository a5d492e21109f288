"""Apply the decision on a group to one of its answers."""

from collections.abc import Mapping
from types import MappingProxyType

from msgspec.structs import replace

from grader.marking.blank import MAY_STAND_ELSEWHERE
from grader.model.facts import GroupDecision
from grader.model.report import ManualMark, Question, Report, ReviewReason
from grader.results.answer_matching import work_of
from grader.results.items import title_of
from grader.store.ledger import Ledger

GroupDecisions = Mapping[str, GroupDecision]
"""Those that hold for one student, by group."""
NO_GROUPS: GroupDecisions = MappingProxyType({})

_MOVED = "The checks or the data have changed since a person marked this answer."


def with_group_decision(
    report: Report, question: Question, concerns: tuple[ReviewReason, ...], groups: GroupDecisions
) -> tuple[Question, tuple[ReviewReason, ...]]:
    """Give an answer that has no mark of its own its group's, with the reasons left to look."""
    decision = groups.get(question.group)
    if decision is None:
        former = groups.get(question.former_group)
        if former and _score(question, former) != question.score:
            concerns += (ReviewReason(_MOVED, question.id, code="group-changed"),)
        return question, concerns
    ruling = question.ruling or ManualMark(question.score)
    if decision.share is not None:  # That takes the place of any edited mistakes.
        ruling = ManualMark(ruling.computed)
    ruling = replace(
        ruling, comment=decision.reason, by=decision.by, by_rubric=False, by_group=True
    )
    left = tuple(each for each in concerns if _remains(each, decision, report))
    return replace(question, score=_score(question, decision), ruling=ruling), left


def with_former_groups(run: Report, earlier: Report, ledger: Ledger) -> Report:
    """Note where a regrade of the same work takes an answer out of a group with a decision."""
    by_id = {each.id: each for each in earlier.questions}
    by_text = {(title_of(each), each.answer): each for each in earlier.questions}
    questions = []
    for each in run.questions:
        before = by_text.get((title_of(each), each.answer)) or by_id.get(each.id)
        keys = (before.group, before.former_group) if before else ()
        decided = next(filter(ledger.groups.in_force, keys), "")
        questions.append(replace(each, former_group="" if decided == each.group else decided))
    return replace(run, questions=tuple(questions))


def _score(question: Question, decision: GroupDecision) -> float | None:
    return question.score if decision.share is None else round(decision.share * question.points, 4)


def _remains(concern: ReviewReason, decision: GroupDecision, report: Report) -> bool:
    """Tell whether a reason to look is about something that the group does not have in common."""
    is_unread = concern.code == MAY_STAND_ELSEWHERE and work_of(report) not in decision.read
    return concern.of_handing_in or is_unread
