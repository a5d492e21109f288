"""What the way and the time of handing in do to a report."""

from msgspec.structs import replace

from grader.model.deadline import Deadline, lateness
from grader.model.report import Report, ReviewReason, total
from grader.model.submission import Submission


def with_late_penalty(report: Report, submission: Submission, deadline: Deadline | None) -> Report:
    """Apply the deadline, and add any doubt about where the work came from.

    These may change while the work does not, so a stored report can be given again.
    """
    report = replace(
        report,
        source=submission.source,
        origin=submission.origin,
        submitted_at=submission.submitted_at,
    )
    late, doubts = lateness(deadline, submission) if deadline else (None, ())
    if report.score is None:  # A person may yet mark it, and the penalty then applies.
        noted = (
            *report.concerns,
            *(ReviewReason(c.reason, code=c.code) for c in submission.concerns),
        )
        return replace(report, concerns=noted, late=late)
    concerns = [concern for concern in report.concerns if not concern.of_handing_in]
    concerns += [ReviewReason(c.reason, None, True, c.code) for c in submission.concerns]
    concerns += [ReviewReason(reason, of_handing_in=True) for reason in doubts]
    score, penalty = total(report.questions, late)
    status = "needs_review" if concerns else "graded"
    return replace(
        report, status=status, score=score, penalty=penalty, late=late, concerns=tuple(concerns)
    )
