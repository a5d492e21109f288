"""Apply people's decisions and rubric items to one question, or to a whole submission."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from grader.model.facts import Decision, Item
from grader.model.report import AppliedItem, ManualMark, Question, Report, ReviewReason
from grader.results import answer_matching
from grader.results.answer_matching import Placed
from grader.results.groups.rulings import NO_GROUPS, GroupDecisions, with_group_decision
from grader.results.items import (
    Items,
    as_computed,
    diagnosed,
    has_borrowed_edit,
    mistakes_by_check,
    sum_of,
)

_DOUBTS = {
    "work-changed": "The submission has changed since a person marked it.",
    "work-unknown": "It is not certain that this is the submission that a person marked.",
    "points-changed": "The points for this question have changed since a person marked it.",
    "computed-changed": "The computed mark has changed since a person marked it.",
    "title-changed": "The title of this question has changed since a person marked it.",
    "answer-moved": "What counts as this answer has changed since a person marked it.",
    "twin-gone": "A person's mark may have been for another question with the same answer.",
    "mark-mixed-up": "A person's mark under this number or title was for another answer.",
    "mark-unplaced": "A person gave a mark that no longer fits any question.",
    "item-gone": "A rubric item that a person applied is no longer stored.",
    "waiver-unplaced": "A mistake that a person did not count is now diagnosed differently.",
    "edit-unplaced": "A mistake whose points a person changed is now diagnosed differently.",
}


class Ruling(NamedTuple):
    question: Question
    concerns: tuple[ReviewReason, ...]
    """The reasons that remain to look at it."""


class WholeRuling(NamedTuple):
    reviewed: bool
    comment: str
    concerns: tuple[ReviewReason, ...]


def concerns_on(report: Report, question: str | None) -> tuple[ReviewReason, ...]:
    """Give the reasons to look at one question or, with None, at the submission as a whole."""
    if question is not None:
        return tuple(each for each in report.concerns if each.question == question)
    known = {each.id for each in report.questions}
    return tuple(each for each in report.concerns if each.question not in known)


def rule_on_whole(report: Report, placed: Placed) -> WholeRuling:
    mark, concerns = placed.in_force(None), concerns_on(report, None)
    if report.score is None:  # To mark it by hand settles why it could not be run.
        concerns = tuple(each for each in concerns if each.of_handing_in)
    # The marks of a question that was withdrawn need nobody.
    if any(0 < each.questions <= len(report.questions) for each in placed.unplaced):
        concerns += _doubts(None, "mark-unplaced")
    if mark is None or not answer_matching.has_seen(mark, report):
        comment = (
            mark.comment if mark and not answer_matching.is_of_other_work(mark, report) else ""
        )
        return WholeRuling(False, comment, concerns)
    return WholeRuling(True, mark.comment, _without(concerns, _settled_by(mark)))


def rule_on_question(
    report: Report,
    question: Question,
    placed: Placed,
    items: Items,
    groups: GroupDecisions = NO_GROUPS,
) -> Ruling:
    """A decision on this very answer goes before the one on its group."""
    mark, concerns = placed.in_force(question.id), concerns_on(report, question.id)
    if mark and mark.score is not None:
        ruling = _as_marked(report, question, mark, mark.score, items)
    else:
        # To accept a computed mark says nothing of other work, or of another mark.
        stands = mark and answer_matching.has_seen(mark, report) and mark.computed == question.score
        ruling = _as_diagnosed(question, mark if stands else None, items, concerns)
        if not stands:
            ruling = Ruling(*with_group_decision(report, *ruling, groups))
    if placed.may_be_mixed_up(question):
        return Ruling(ruling.question, ruling.concerns + _doubts(question.id, "mark-mixed-up"))
    return ruling


def is_by_items(mark: Decision, question: Question) -> bool:
    """Items that were added to a computed mark come to nothing once that mark is gone."""
    return mark.follows_items and (question.score is not None or mark.computed is None)


def last_save(decisions: Sequence[Decision], questions: Sequence[Question], items: Items) -> int:
    """Give the latest save that bears on a report."""
    applied = (item.id for each in questions if each.ruling for item in each.ruling.items)
    saves = [mark.save for mark in decisions] + [items[n].save for n in applied if n in items]
    return max(saves, default=0)


def _as_marked(
    report: Report, question: Question, mark: Decision, given: float, items: Items
) -> Ruling:
    stale = answer_matching.is_of_other_work(mark, report)
    score, codes = given, []
    ruling = ManualMark(question.score, mark.comment, stale, by=mark.author)
    if is_by_items(mark, question):
        mistakes = diagnosed(question, items)
        applied = [each for each in mistakes if each.id not in mark.waived]
        applied += [items[name] for name in mark.items if name in items]
        waived = _shown(each for each in mistakes if each.id in mark.waived)
        by_items = _within(question, sum_of(question, applied) + mark.adjustment)
        if len(waived) < len(mark.waived) and by_items < given:
            codes.append("waiver-unplaced")
        elif any(name not in items for name in mark.items):
            codes.append("item-gone")
        else:
            score, shown = by_items, _shown(applied)
            ruling = replace(ruling, items=shown, waived=waived, adjustment=mark.adjustment)
            by_check = mistakes_by_check(question).items()
            overruled = tuple(at for at, each in by_check if each.id in mark.waived)
            ruling = replace(ruling, overruled=overruled)
            is_affected = bool(mark.items) or by_items != given
            if is_affected and not question.written and mark.computed != question.score:
                codes.append("computed-changed")
    ruled = replace(question, score=_within(question, score), ruling=ruling)
    if not answer_matching.has_seen(mark, report):
        changed = _doubts(question.id, "work-changed" if stale else "work-unknown")
        return Ruling(ruled, changed + concerns_on(report, question.id))
    if mark.points != question.points:
        codes = ["points-changed"]
    if doubt := answer_matching.doubt_of_place(mark, question, report):
        codes.append(doubt)
    return Ruling(ruled, _doubts(question.id, *codes))


def _as_diagnosed(
    question: Question, accepted: Decision | None, items: Items, concerns: tuple[ReviewReason, ...]
) -> Ruling:
    """Let the checks' diagnosis stand, with what people have made of its mistakes."""
    mistakes = diagnosed(question, items) if items else []
    edited = bool(mistakes) and mistakes != as_computed(question)
    if not (accepted or edited):
        return Ruling(question, concerns)
    settled = _settled_by(accepted) if accepted else set()
    score, ruling = question.score, ManualMark(question.score, by_rubric=accepted is None)
    if accepted:
        ruling = replace(ruling, comment=accepted.comment, by=accepted.author)
    if edited:
        score = _within(question, sum_of(question, mistakes) - question.waiting)
        ruling = replace(ruling, items=_shown(mistakes))
        if has_borrowed_edit(question, items):
            concerns += _doubts(question.id, "edit-unplaced")
        if not question.waiting:
            settled.update(*(each.settles for each in mistakes))
    return Ruling(replace(question, score=score, ruling=ruling), _without(concerns, settled))


def _settled_by(mark: Decision) -> set[str]:
    # Decisions of release 0.1.0 have only the words.
    return {*mark.concern_codes, *mark.concerns}


def _without(concerns: Iterable[ReviewReason], settled: set[str]) -> tuple[ReviewReason, ...]:
    return tuple(each for each in concerns if settled.isdisjoint((each.key, each.reason)))


def _doubts(question: str | None, *codes: str) -> tuple[ReviewReason, ...]:
    return tuple(ReviewReason(_DOUBTS[code], question, code=code) for code in codes)


def _within(question: Question, score: float) -> float:
    return min(max(0.0, round(score, 4)), question.points)


def _shown(items: Iterable[Item]) -> tuple[AppliedItem, ...]:
    return tuple(AppliedItem(each.id, each.text, each.points) for each in items)
