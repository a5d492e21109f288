"""What Canvas's API says, as far as we read it. The fields have Canvas's names."""

from datetime import datetime, timedelta

from msgspec import Struct

from grader.lms.canvas.address import Address


class Record(Struct, frozen=True, kw_only=True):
    id: int


class CanvasAssignment(Record, frozen=True, kw_only=True):
    name: str
    points_possible: float | None = None
    grading_type: str = "points"
    due_at: datetime | None = None
    group_category_id: int | None = None
    grade_group_students_individually: bool | None = False
    post_manually: bool | None = False
    anonymous_grading: bool | None = False
    anonymize_students: bool | None = False
    """Grading is anonymous, and the grades are not yet posted."""
    moderated_grading: bool | None = False
    grades_published: bool | None = False


class User(Record, frozen=True, kw_only=True):
    name: str = ""
    sortable_name: str = ""
    sis_user_id: str | None = None
    login_id: str | None = None
    email: str | None = None


class CanvasGroup(Record, frozen=True, kw_only=True):
    name: str | None = None
    group_category_id: int | None = None


class LatePolicy(Struct, frozen=True):
    late_submission_deduction_enabled: bool = False
    late_submission_deduction: float = 0
    missing_submission_deduction_enabled: bool = False
    missing_submission_deduction: float = 0

    @property
    def deducts(self) -> bool:
        return self.late_submission_deduction_enabled and self.late_submission_deduction > 0

    def grade_for_missing(self, assignment: CanvasAssignment) -> float | None:
        if not self.missing_submission_deduction_enabled:
            return None
        return (assignment.points_possible or 0) * (100 - self.missing_submission_deduction) / 100


class Attachment(Record, frozen=True, kw_only=True):
    display_name: str = ""
    filename: str = ""
    size: int | None = None
    url: str | None = None


class Comment(Record, frozen=True, kw_only=True):
    author_id: int | None = None
    comment: str | None = None
    created_at: datetime
    edited_at: datetime | None = None
    attachments: tuple[Attachment, ...] = ()


class Attempt(Struct, frozen=True, kw_only=True):
    attempt: int | None = None
    submitted_at: datetime | None = None
    attachments: tuple[Attachment, ...] = ()


class CanvasSubmission(Attempt, frozen=True, kw_only=True):
    """One student's place in the assignment, with the latest attempt, if there is one."""

    id: int
    user_id: int
    entered_score: float | None = None
    """The grade as it was given, before Canvas's late deduction."""
    grader_id: int | None = None
    """Whoever last gave a grade or changed the status. Canvas's own grade has none till then."""
    graded_at: datetime | None = None
    posted_at: datetime | None = None
    excused: bool | None = False
    cached_due_date: datetime | None = None
    """This student's due date, after every override."""
    late: bool = False
    seconds_late: float = 0
    late_policy_status: str | None = None
    submission_history: tuple[Attempt, ...] = ()
    submission_comments: tuple[Comment, ...] = ()


def own_due(assignment: CanvasAssignment, submission: CanvasSubmission) -> datetime | None:
    """Give the due date that makes this work as late as Canvas holds it to be."""
    handed_in, status = submission.submitted_at, submission.late_policy_status
    if handed_in and status == "late":
        return handed_in - timedelta(seconds=submission.seconds_late)
    # An excuse, any other status, or an override without a due date makes work on time.
    has_a_say = status or submission.excused or submission.cached_due_date or assignment.due_at
    if handed_in and has_a_say and not submission.late:
        return max(handed_in, submission.cached_due_date or handed_in)
    return submission.cached_due_date


def source_of(address: Address, submission: CanvasSubmission) -> str:
    """Name the latest attempt, and not its student. A report keeps this as its source."""
    return f"{address}, submission {submission.id}, attempt {submission.attempt or 0}"
