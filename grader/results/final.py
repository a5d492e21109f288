"""The final mark. Every page, file, export and push shows what `final_report` gives."""

from collections.abc import Sequence
from types import MappingProxyType
from typing import NamedTuple

from msgspec.structs import replace

from grader.model.attempt import Attempt
from grader.model.facts import Decision
from grader.model.report import Computed, Lateness, Question, Report, ReviewReason, Status, total
from grader.model.submission import Origin
from grader.results.answer_matching import place
from grader.results.groups.rulings import NO_GROUPS, GroupDecisions
from grader.results.items import Items
from grader.results.rulings import last_save, rule_on_question, rule_on_whole

_NO_ITEMS: Items = MappingProxyType({})


class Timing(NamedTuple):
    """How late an attempt is after extensions and slip days, and why that may be wrong."""

    late: Lateness | None = None
    doubts: tuple[ReviewReason, ...] = ()


ON_TIME = Timing()


def final_report(
    run: Report,
    attempt: Attempt,
    timing: Timing = ON_TIME,
    decisions: Sequence[Decision] = (),
    items: Items = _NO_ITEMS,
    groups: GroupDecisions = NO_GROUPS,
) -> Report:
    """Give the mark as it stands, from the stored facts alone."""
    run = run.without_outcomes()  # A final report goes to its student.
    report = as_handed_in(run, attempt, timing)
    placed = place(report, decisions)
    whole = rule_on_whole(report, placed)
    rulings = [rule_on_question(report, each, placed, items, groups) for each in run.questions]
    questions = tuple(each.question for each in rulings)
    concerns = whole.concerns + tuple(concern for each in rulings for concern in each.concerns)

    # Work that could not be run has a score once a person has marked every question.
    marked = [each.ruling is not None and each.score is not None for each in questions]
    is_scored = run.score is not None or (any(marked) and all(marked))
    if not is_scored:
        questions, concerns = run.questions, report.concerns
    status, score, penalty = _outcome(report, questions if is_scored else None, concerns)

    computed = None
    if placed.has_any or any(marked) or attempt.origin.excused:
        checked = None if run.score is None else run.questions
        alone = _outcome(replace(report, origin=Origin()), checked, report.concerns)
        saved = max([last_save(decisions, questions, items), *(e.save for e in groups.values())])
        computed = Computed(*alone, report.concerns, saved, placed.describe_unplaced())
    return replace(
        report,
        status=status,
        score=score,
        penalty=penalty,
        questions=questions,
        concerns=concerns,
        computed=computed,
        reviewed=whole.reviewed,
        comment=whole.comment,
    )


def _outcome(
    report: Report, questions: tuple[Question, ...] | None, concerns: Sequence[ReviewReason]
) -> tuple[Status, float | None, float]:
    """Give the status, the score and the late penalty. Without questions there is no score."""
    score, penalty = (None, 0.0) if questions is None else total(questions, report.late)
    if report.origin.excused:
        return "excused", score, penalty
    if score is None:
        return report.status, None, 0.0
    return "needs_review" if concerns else "graded", score, penalty


def as_handed_in(run: Report, attempt: Attempt, timing: Timing) -> Report:
    """Add to a run how and when the work came. This is what a marker decides on."""
    return replace(
        run,
        source=attempt.source,
        origin=attempt.origin,
        submitted_at=attempt.submitted_at,
        files=attempt.files,
        files_digest=attempt.files_digest,
        contents_digest=attempt.contents_digest,
        late=timing.late,
        concerns=run.concerns + attempt.concerns + timing.doubts,
    )


def without_late_penalty(final: Report) -> Report:
    """Give the feedback for an LMS that takes its own penalty off."""
    return replace(final, score=total(final.questions, None)[0], penalty=0.0, late=None)
