"""The `[deadline]` table of assignment.toml, and what it costs to miss it."""

import math
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from msgspec import Struct
from msgspec.structs import force_setattr

from grader.model.attempt import Attempt
from grader.model.people import known_as, name_key
from grader.model.report import Lateness, ReviewReason
from grader.model.submission import Student

MAX_EXTENSION_DAYS = 1000


class Deadline(Struct, frozen=True, forbid_unknown_fields=True):
    due: datetime
    timezone: str = ""
    """Also the zone of the times that an LMS writes without one."""
    grace_minutes: int = 0
    percent_per_day: float = 0.0
    percent_per_hour: float = 0.0
    max_percent: float = 100.0
    zero_after_days: float | None = None
    max_slip_days: int | None = None
    """The most of the course's slip days that a student may spend on this assignment."""
    extensions: dict[str, datetime | float] = {}
    """A new due time, or a number of days, by a student's id, email, name or group."""

    def __post_init__(self) -> None:
        if self.timezone:
            try:
                ZoneInfo(self.timezone)
            except (ZoneInfoNotFoundError, ValueError, OSError):
                raise ValueError(
                    f'"{self.timezone}" is not a time zone. Write one like "Europe/Berlin"'
                ) from None
        elif self.due.tzinfo is None:
            raise ValueError('`due` has no time zone. Add a line like timezone = "Europe/Berlin"')
        for name in ("percent_per_day", "percent_per_hour", "max_percent"):
            if not 0 <= getattr(self, name) <= 100:
                raise ValueError(f"`{name}` must be from 0 to 100. Write 10 for a tenth")
        if self.percent_per_day and self.percent_per_hour:
            raise ValueError("Keep one of `percent_per_day` and `percent_per_hour`")
        for name in ("grace_minutes", "zero_after_days", "max_slip_days"):
            if not (getattr(self, name) or 0) >= 0:
                raise ValueError(f"`{name}` must be 0 or more")
        for who, extension in self.extensions.items():
            if not isinstance(extension, datetime) and not 0 <= extension <= MAX_EXTENSION_DAYS:
                raise ValueError(
                    f'The extension of "{who}" must be a date and time, '
                    f"or from 0 to {MAX_EXTENSION_DAYS} days"
                )
            if _extended(self, extension) < _local(self, self.due):
                raise ValueError(f'The extension of "{who}" ends before `due`. Check its date')
        # Looked up once per student, so a long table must not be searched each time.
        keyed: dict[str, datetime | float] = {}
        for who, extension in self.extensions.items():
            if keyed.setdefault(name_key(who), extension) != extension:
                raise ValueError(f'"{who}" has two extensions. Keep one')
        force_setattr(self, "extensions", keyed)

    @property
    def moment(self) -> datetime:
        """Give `due` in its time zone."""
        return _local(self, self.due)

    @property
    def takes_slip_days(self) -> bool:
        return _penalises(self) and self.max_slip_days != 0


def lateness(
    deadline: Deadline, attempt: Attempt, extended_to: datetime | None = None
) -> tuple[Lateness | None, tuple[ReviewReason, ...]]:
    """Give how late the work is (None when it is not, or nobody can tell), and any doubt of that.

    A student's due time is the LMS's, or else `due`, unless an extension ends later.
    """
    if not attempt.handed_in:
        return None, ()
    doubts = tuple(_doubts_of_time(attempt)) if _penalises(deadline) else ()
    if doubts or attempt.submitted_at is None:
        return None, doubts[:1]
    own = attempt.due_at or deadline.due
    due = max(_local(deadline, each) for each in (own, extended_to) if each)
    handed_in = _local(deadline, attempt.submitted_at)
    # In UTC, since Python subtracts two times of one zone by the clock on the wall.
    seconds = (handed_in.astimezone(UTC) - due.astimezone(UTC)).total_seconds()
    # Whole minutes: work due at 23:59 is on time at 23:59:40.
    minutes = seconds // 60
    if minutes <= deadline.grace_minutes:
        return None, ()
    return Lateness(_with_offset(due), seconds, _fraction(deadline, minutes)), ()


def extension_of(deadline: Deadline, student: Student) -> datetime | None:
    """Give the end of the longest extension that assignment.toml has for this student."""
    listed = known_as(student) & deadline.extensions.keys()
    ends = (_with_offset(_extended(deadline, deadline.extensions[who])) for who in listed)
    return max(ends, default=None)


def fraction_after(deadline: Deadline, seconds: float, slip_days: int) -> float:
    """Give the share taken off work this late, if each slip day moves its due time by 24 hours."""
    minutes = seconds // 60 - slip_days * 24 * 60
    return _fraction(deadline, minutes) if minutes > deadline.grace_minutes else 0.0


def slip_days_to_spend(deadline: Deadline, seconds: float, left: int) -> int:
    """Give the fewest slip days that make the penalty as small as those left can."""
    most = left if deadline.max_slip_days is None else min(left, deadline.max_slip_days)
    return min(range(most + 1), key=lambda days: fraction_after(deadline, seconds, days))


def unknown_extensions(deadline: Deadline, everyone: Iterable[Student]) -> tuple[str, ...]:
    """Give a notice for each extension that names nobody, or several students by mistake."""
    holders: dict[str, list[Student]] = {who: [] for who in deadline.extensions}
    for student in everyone:
        for who in known_as(student) & holders.keys():
            holders[who].append(student)
    notices = []
    for who, students in holders.items():
        if not students:
            notices.append(
                f'The extension for "{who}" in assignment.toml names nobody in this class. '
                "Use the `student` column of grades.csv, or an id from the roster."
            )
        elif len(students) > 1 and any(name_key(student.group) != who for student in students):
            notices.append(
                f'The extension for "{who}" in assignment.toml went to {len(students)} students: '
                f"{', '.join(student.id for student in students)}. Use one of these ids for one."
            )
    return tuple(notices)


def untimed_notice(deadline: Deadline, attempts: Iterable[Attempt]) -> tuple[str, ...]:
    """Say how much work escapes the late penalty for lack of a time."""
    untimed = sum(each.handed_in and each.submitted_at is None for each in attempts)
    if not (untimed and _penalises(deadline)):
        return ()
    return (
        f"No late penalty was worked out for {untimed} submission(s) that came without a time. "
        'To apply one, give a roster with a "Submitted at" column.',
    )


def _doubts_of_time(attempt: Attempt) -> Iterator[ReviewReason]:
    def doubt(code: str, cause: str) -> ReviewReason:
        reason = f"{cause}, so no late penalty was worked out."
        return ReviewReason(reason, of_handing_in=True, code=code)

    if attempt.submitted_at:
        if due := attempt.unread_due:
            yield doubt("unread-due", f'The due date in the LMS, "{due}", could not be read')
    elif time := attempt.unread_time:
        yield doubt("unread-time", f'The time of submission, "{time}", could not be read')
    elif attempt.marked_late:
        yield doubt("late-without-time", "The LMS marks this as late but gives no time")
    elif attempt.replaces_timed_work:
        yield doubt("time-unknown", "This came without a time, unlike the work that it replaces")


def _penalises(deadline: Deadline) -> bool:
    by_time = deadline.percent_per_day or deadline.percent_per_hour
    return bool(by_time) or deadline.zero_after_days is not None


def _fraction(deadline: Deadline, minutes: float) -> float:
    days = minutes / (24 * 60)
    if deadline.zero_after_days is not None and days > deadline.zero_after_days:
        return 1.0
    percent = deadline.percent_per_day * math.ceil(days)
    percent += deadline.percent_per_hour * math.ceil(minutes / 60)
    return min(percent, deadline.max_percent) / 100


def _local(deadline: Deadline, moment: datetime) -> datetime:
    zone = ZoneInfo(deadline.timezone) if deadline.timezone else deadline.due.tzinfo
    return moment.astimezone(zone) if moment.tzinfo else moment.replace(tzinfo=zone)


def _extended(deadline: Deadline, extension: datetime | float) -> datetime:
    if isinstance(extension, datetime):
        return _local(deadline, extension)
    return _local(deadline, deadline.due) + timedelta(days=extension)


def _with_offset(moment: datetime) -> datetime:
    """Give a time as it is read back from the store, so that the two compare as equal."""
    return datetime.fromisoformat(moment.isoformat())
