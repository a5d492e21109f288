"""Read the final marks for a push, and match each to its Canvas user."""

import hashlib
import json
from dataclasses import dataclass
from datetime import datetime

from grader.errors import GraderError
from grader.lms.canvas.address import Address
from grader.lms.canvas.records import CanvasSubmission
from grader.model.report import Lateness, Report
from grader.model.submission import Origin, Student
from grader.results.folder import Results


@dataclass(frozen=True, slots=True)
class StudentMark:
    student: Student
    status: str
    score: float | None
    max_score: float
    penalty: float
    origin: Origin
    late: Lateness | None
    reasons: str
    """A digest of the marks and the words, which a run of the same work leaves as it is."""

    def is_of(self, address: Address, submission: CanvasSubmission) -> bool:
        """Tell whether this marks the latest attempt. Canvas's zip names files by their ids."""
        origin, latest = self.origin, (str(address), submission.id, submission.attempt or 0)
        in_zip = any(file.id == origin.attachment for file in submission.attachments)
        return in_zip or (origin.address, origin.submission, origin.attempt) == latest

    def knows_it_missed(self, due: datetime) -> bool:
        """Tell whether grading knew the work to be late for this due date, or an earlier one.

        The penalty cannot tell: a grace, an extension or no late policy leaves late work without.
        """
        if not self.origin.address:
            return bool(self.late) or self.origin.flagged_late
        if self.origin.missed_due:
            return self.origin.missed_due <= due
        return self.late is not None and self.late.due <= due


def mark_of(report: Report) -> StudentMark:
    said = [
        (
            question.label,
            question.score,
            question.ruling.words if question.ruling else "",
            [(each.title, each.score, each.reason, each.help) for each in question.checks],
        )
        for question in report.questions
    ]
    return StudentMark(
        report.student,
        report.status,
        report.score,
        report.max_score,
        report.penalty,
        report.origin,
        report.late,
        digest_of(said, report.comment),
    )


def digest_of(*parts: object) -> str:
    """Name plain values. Comments in Canvas hold this, so a new release must give the same."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def read_marks(results: Results, address: Address) -> list[StudentMark]:
    """Read the class's marks, unless they are another assignment's or of two rubrics."""
    marks = [mark_of(report) for report in results.reports()]
    pulled = {mark.origin.address for mark in marks if mark.origin.address}
    if pulled and str(address) not in pulled:
        raise GraderError(f"{results.path} holds work from {min(pulled)}, not from {address}.")
    totals = sorted({mark.max_score for mark in marks if mark.score is not None})
    if len(totals) > 1:
        raise GraderError(
            f"{results.path} holds marks out of {' and '.join(f'{each:g}' for each in totals)}: "
            "the rubric changed between runs. Grade the whole class again."
        )
    return marks


def by_user(
    marks: list[StudentMark], submissions: dict[int, CanvasSubmission]
) -> tuple[dict[int, list[StudentMark]], list[StudentMark]]:
    """Give the marks of each Canvas user, and those of nobody. Only Canvas's own ids count."""
    users = {("canvas", str(user)): user for user in submissions}
    users |= {("canvas_submission", str(each.id)): user for user, each in submissions.items()}
    placed: dict[int, list[StudentMark]] = {}
    strangers = []
    for mark in marks:
        user = next((users[key] for key in mark.student.ids.items() if key in users), None)
        if user is None:
            strangers.append(mark)
        else:
            placed.setdefault(user, []).append(mark)
    return placed, strangers
