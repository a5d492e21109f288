"""What people's decisions and rubric items make of a computed report."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from grader.model.report import (
    AppliedItem,
    Computed,
    ManualMark,
    Question,
    Report,
    ReviewReason,
    total,
)
from grader.model.rubric import label_of
from grader.results.decision import (
    UNKNOWN_WORK,
    Decision,
    has_lost_its_double,
    is_known_by_id_alone,
    is_same_work,
    place,
)
from grader.results.items import Item, Items, as_computed, diagnosed, sum_of

_CHANGED = "The submission has changed since a person marked it."
_MAY_HAVE_CHANGED = "It is not certain that this is the submission that a person marked."


def concerns_on(report: Report, question: str | None) -> tuple[str, ...]:
    """The reasons to look at one question, or with None, at the submission as a whole."""
    known = {each.id for each in report.questions}
    return tuple(
        concern.reason
        for concern in report.concerns
        if (concern.question if concern.question in known else None) == question
    )


def with_marks(report: Report, history: Sequence[Decision], items: Items) -> Report:
    """The final report, from a computed one, this student's decisions, and the rubric."""
    if not history and not items:
        return report
    placed = place(report, history)
    questions = []
    concerns: list[ReviewReason] = []
    for question in report.questions:
        mark = placed.in_force(question.id)
        ruled, still_open = _ruled(report, question, mark, items)
        if placed.may_be_mixed_up(question):
            still_open += ("A person's mark under this number or title was for another answer.",)
        questions.append(ruled)
        concerns += (ReviewReason(reason, question.id) for reason in still_open)
    decided = any(map(placed.in_force, placed.histories)) or any(q.ruling for q in questions)
    if not (decided or placed.unplaced):
        return report

    whole = placed.in_force(None)
    comment = whole.comment if whole and not _is_of_other_work(whole, report) else ""
    if whole and not is_same_work(whole.work, report):
        whole = None
    applied = (item.id for each in questions if each.ruling for item in each.ruling.items)
    saves = [mark.save for mark in history] + [items[n].save for n in applied if n in items]
    computed = Computed(
        report.status,
        report.score,
        report.penalty,
        report.concerns,
        max(saves, default=0),
        tuple(map(_described, placed.unplaced)),
    )
    kept = replace(report, computed=computed, reviewed=bool(whole), comment=comment)
    if report.score is None:
        # Marks for some questions are no score: the rest would count as zeros.
        if not all(each.ruling and each.score is not None for each in questions):
            return kept
    else:
        settled = whole.concerns if whole else ()
        concerns[:0] = (
            ReviewReason(each) for each in concerns_on(report, None) if each not in settled
        )

    unexplained = report.status == "needs_review" and not report.concerns and not whole
    score, penalty = total(tuple(questions), report.late)
    return replace(
        kept,
        status="needs_review" if concerns or unexplained else "graded",
        score=score,
        penalty=penalty,
        questions=tuple(questions),
        concerns=tuple(concerns),
    )


def without_marks(report: Report) -> Report:
    """The computed report that a final one was made from."""
    if report.computed is None:
        return report
    return replace(
        report,
        status=report.computed.status,
        score=report.computed.score,
        penalty=report.computed.penalty,
        concerns=report.computed.concerns,
        computed=None,
        reviewed=False,
        comment="",
        questions=tuple(
            replace(each, score=each.ruling.computed, ruling=None) if each.ruling else each
            for each in report.questions
        ),
    )


def _ruled(
    report: Report, question: Question, mark: Decision | None, items: Items
) -> tuple[Question, tuple[str, ...]]:
    """The question under this mark, and the reasons that remain to look at it."""
    reasons = concerns_on(report, question.id)
    changed = mark is not None and not is_same_work(mark.work, report)
    if mark is None or mark.score is None:
        # To accept a computed mark says nothing of other work, or of another mark.
        stands = mark is not None and not changed and mark.computed == question.score
        return _as_diagnosed(question, mark if stands else None, items, reasons)

    stale = _is_of_other_work(mark, report)
    score, ruling = mark.score, ManualMark(question.score, mark.comment, stale, by=mark.by)
    doubts = []
    if mark.is_by_items_on(question):
        mistakes = diagnosed(question, items)
        applied = [each for each in mistakes if each.id not in mark.waived]
        applied += [items[name] for name in mark.items if name in items]
        waived = _shown(each for each in mistakes if each.id in mark.waived)
        score = sum_of(question, applied) + mark.adjustment
        ruling = replace(ruling, items=_shown(applied), waived=waived, adjustment=mark.adjustment)
        if not question.written and mark.computed != question.score:
            doubts.append("The computed mark has changed since a person marked it.")
        if any(name not in items for name in mark.items):
            doubts.append("A rubric item that a person applied is no longer stored.")
    ruled = replace(question, score=_within(question, score), ruling=ruling)
    if changed:
        return ruled, (_CHANGED if stale else _MAY_HAVE_CHANGED, *reasons)
    if mark.points != question.points:
        doubts = ["The points for this question have changed since a person marked it."]
    if is_known_by_id_alone(mark, question):
        doubts.append("The title of this question has changed since a person marked it.")
    elif has_lost_its_double(mark, question, report):
        doubts.append("A person's mark may have been for another question with the same answer.")
    return ruled, tuple(doubts)


def _as_diagnosed(
    question: Question, accepted: Decision | None, items: Items, reasons: tuple[str, ...]
) -> tuple[Question, tuple[str, ...]]:
    """Let the checks' diagnosis stand, with what people have made of its mistakes."""
    mistakes = diagnosed(question, items) if items else []
    edited = bool(mistakes) and mistakes != as_computed(question)
    if not (accepted or edited):
        return question, reasons
    settled = set(accepted.concerns if accepted else ())
    score, ruling = question.score, ManualMark(question.score, by_rubric=accepted is None)
    if accepted:
        ruling = replace(ruling, comment=accepted.comment, by=accepted.by)
    if edited:
        score = _within(question, sum_of(question, mistakes) - question.waiting)
        ruling = replace(ruling, items=_shown(mistakes))
        if not question.waiting:
            settled.update(*(each.settles for each in mistakes))
    remaining = tuple(reason for reason in reasons if reason not in settled)
    return replace(question, score=score, ruling=ruling), remaining


def _is_of_other_work(mark: Decision, report: Report) -> bool:
    """Tell whether that is certain. Work without a digest may have been this same work."""
    return not (mark.work.startswith(UNKNOWN_WORK) or is_same_work(mark.work, report))


def _within(question: Question, score: float) -> float:
    return min(max(0.0, round(score, 4)), question.points)


def _shown(items: Iterable[Item]) -> tuple[AppliedItem, ...]:
    return tuple(AppliedItem(each.id, each.text, each.points) for each in items)


def _described(mark: Decision) -> str:
    what = label_of(mark.question or "") + (f", {mark.title}" if mark.title else "")
    given = "a comment" if mark.score is None else f"marked {mark.score:g}"
    return f"{what}: {given}" + (f" by {mark.by}" if mark.by else "")
