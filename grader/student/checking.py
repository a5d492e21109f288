"""Run the public checks on a student's own notebook."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from grader.grading.engine import Engine
from grader.grading.pipeline import grade_submission
from grader.marking.blank import MAY_STAND_ELSEWHERE
from grader.marking.report_builder import questions_of, unscored
from grader.marking.typed_in import TYPED_IN
from grader.model.attempt import attempt_of
from grader.model.report import Outcome, Report, ReviewReason
from grader.model.rubric import label_of
from grader.model.submission import Concern, Student, Submission, Work
from grader.render.public_result import PublicResult, Unchecked, Why
from grader.results.final import final_report
from grader.student.public_checks import PublicChecks

VERDICTS = "grader-verdicts"
"""Names the verdicts in the metadata of what `feedback` displays."""


class BriefVerdict(Struct, frozen=True):
    """A check's result without its words, for programs to compare."""

    outcome: Outcome
    score: float
    code: str
    note_code: str


def verdicts_of(report: Report) -> dict[str, BriefVerdict]:
    """Give the verdict of each check that was decided, by its id."""
    return {
        each.id: BriefVerdict(each.outcome, each.score, each.code, each.note_code)
        for question in report.questions
        for each in question.checks
        if each.outcome != "pending"
    }


def check_work(
    public_checks: PublicChecks, engine: Engine, work: Work, doubts: tuple[Concern, ...] = ()
) -> PublicResult:
    """Grade the work on the public checks, and add what the student should know beforehand."""
    submission = Submission(
        Student(work.filename), lambda: work, source=work.filename, concerns=doubts
    )
    return public_result_of(public_checks, submission, grade_submission(engine, submission))


def public_result_of(
    public_checks: PublicChecks, submission: Submission, run: Report
) -> PublicResult:
    """Say what a run of the public checks tells a student."""
    report = final_report(run, attempt_of(submission))
    public_result = decided(public_checks, replace(report, diagnostics=""))
    if report.score is None:
        return public_result
    concerns = (
        _as_warning(each, public_checks)
        for each in report.concerns
        if each.code not in ("not-yet-marked", MAY_STAND_ELSEWHERE)
    )
    return replace(public_result, warnings=(*_left_blank(public_checks, report), *concerns))


def _as_warning(concern: ReviewReason, public_checks: PublicChecks) -> ReviewReason:
    words = [f"{label_of(concern.question)}:"] if concern.question else []
    words.append(concern.reason)
    if concern.code == TYPED_IN and public_checks.second_dataset:
        words.append("If so, the second data set will show it.")
    return replace(concern, reason=" ".join(words))


def refused(public_checks: PublicChecks, filename: str, reason: str) -> PublicResult:
    report = unscored(public_checks.prepared, Student(filename), "unreadable", reason)
    return decided(public_checks, replace(report, source=filename))


def decided(public_checks: PublicChecks, report: Report) -> PublicResult:
    """Part the checks that have an outcome from the points that must wait."""
    questions, waiting = [], defaultdict[tuple[str, Why], float](float)
    for question in report.questions:
        checks, kept = questions_of(public_checks.prepared)[question.id], []
        for at, check in enumerate(checks):
            if check.written:
                waiting[question.id, "hidden" if check.hidden else "written"] += check.points
            elif question.checks and question.checks[at].outcome == "pending":
                is_undecided = question.checks[at].note_code == "undecided"
                why: Why = "undecided" if is_undecided else "unsure"
                waiting[question.id, why] += check.points
            else:
                kept.append(at)
        if kept:
            points = round(sum(checks[at].points for at in kept), 6)
            results = tuple(question.checks[at] for at in kept if question.checks)
            whole = results and all(result.outcome == "passed" for result in results)
            score = points if whole else question.score
            questions.append(replace(question, points=points, score=score, checks=results))
    report = replace(
        report, questions=tuple(questions), max_score=round(sum(q.points for q in questions), 2)
    )
    if report.score is not None:
        score = round(sum(question.score or 0.0 for question in questions), 2)
        report = replace(report, status="graded", score=score, concerns=())
    unchecked = (Unchecked(q, label_of(q), round(n, 6), why) for (q, why), n in waiting.items())
    return PublicResult(report, tuple(unchecked), second_dataset=public_checks.second_dataset)


def _left_blank(public_checks: PublicChecks, report: Report) -> Iterator[ReviewReason]:
    """No public check would say so."""
    for question, checks in zip(
        report.questions, questions_of(public_checks.prepared).values(), strict=True
    ):
        if all(check.written for check in checks) and not question.answer:
            yield ReviewReason(f"{question.label} has no answer yet.", question.id)
