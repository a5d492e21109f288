"""One hand-in as it is stored: when and how it came, and with which files."""

from datetime import datetime

from msgspec import Struct

from grader.model.report import Lateness, ReviewReason
from grader.model.submission import Origin, Submission


class Attempt(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The fields that `Submission` has too mean the same here."""

    student: str
    number: int = 1
    """Goes up with other files. The same number again corrects what is known of that attempt."""
    handed_in: bool = True
    source: str = ""
    origin: Origin = Origin()
    concerns: tuple[ReviewReason, ...] = ()
    with_roster: bool = False
    """A roster had a part in what is known of it."""

    submitted_at: datetime | None = None
    unread_time: str = ""
    marked_late: bool = False
    due_at: datetime | None = None
    unread_due: str = ""
    replaces_timed_work: bool = False
    """It has no time, and an earlier attempt had one."""
    late_as_reported: Lateness | None = None
    """Of an attempt that was read from a report. It holds until a deadline is stored."""

    files: tuple[str, ...] = ()
    files_digest: str = ""
    contents_digest: str | None = None


def attempt_of(submission: Submission) -> Attempt:
    """Give what intake knows of a submission. No file is read."""
    return Attempt(
        student=submission.student.id,
        handed_in=submission.read is not None,
        source=submission.source,
        origin=submission.origin,
        concerns=tuple(
            ReviewReason(each.reason, of_handing_in=True, code=each.code)
            for each in submission.concerns
        ),
        submitted_at=submission.submitted_at,
        unread_time=submission.unread_time,
        marked_late=submission.marked_late,
        due_at=submission.due_at,
        unread_due=submission.unread_due,
        files=tuple(each.path for each in submission.files),
    )
