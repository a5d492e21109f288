"""Send published marks to the LMS, in the background.

The outbox is a table with a row for each student in each column. `fill` compares it with the marks
as they stand, so no change needs to announce itself, and none is lost in a kill. `deliver` reads
the LMS's grade before it writes: that finds a teacher's own grade, and a score whose reply was
lost.
"""

import contextlib
import threading
import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from msgspec.structs import replace

from grader.lms.lti.connection import Connector, LmsError, Unreachable
from grader.lms.lti.scores import Grades
from grader.lms.sending import points_to_send, why_not_final
from grader.model.lti import Delivery, GradeColumn, LmsCourse, Seat
from grader.model.report import Report
from grader.model.site import Noted
from grader.render.text import number
from grader.service.lms import Lms
from grader.service.trouble import Trouble, words_for
from grader.store.site import lti
from grader.store.site.database import log_change

TICK_SECONDS = 1.0
TURN_SECONDS = 3.0
"""One column is sent for this long, before the marks are looked at again."""
COMPARED_EVERY_SECONDS = 300.0
"""Without any change, since the end of an extension shows a mark."""
RESTS_TIMES = 10
"""After a comparison, for this many times as long. Grading a large class needs the time more."""
READ_EVERY = timedelta(hours=1)
READ_AGAIN_AFTER = timedelta(minutes=5)
LONGEST_WAIT_SECONDS = 900
"""For one mark that the LMS turns down."""
LONGEST_OUTAGE_WAIT_SECONDS = 60

NOT_PUBLISHED = "the student cannot see a mark now"
NO_POINTS = "the assignment has no points"
CANNOT_SEND = "The LMS does not let this site send marks. Its administrator can allow that."
CANNOT_READ = (
    "The LMS does not let this site read grades, so this might replace a teacher's own. "
    "Its administrator can allow that."
)


class _Filling(NamedTuple):
    """The last time that a column's rows were compared with its marks."""

    source: object
    """Changes when the marks may have."""
    at: float
    seconds: float


class Outbox:
    def __init__(self, lms: Lms) -> None:
        self.lms, self._service, self._store = lms, lms.service, lms.store
        self.trouble = Trouble()
        self._filled: dict[int, _Filling] = {}
        self._next_due: dict[int, datetime | None] = {}
        self._connectors: dict[int, tuple[object, Connector]] = {}
        self._stuck: dict[int, int] = {}
        self.strangers: dict[int, int] = {}
        """By column: how many final marks are of students whom no linked course has."""
        self._outages: dict[int, tuple[int, datetime]] = {}
        """By course: how often in a row its LMS did not answer, and when to try again."""

    @property
    def stuck(self) -> int:
        """Count the marks that are held, have failed or have nowhere to go, for the menu."""
        return sum(count + self.strangers[key] for key, count in self._stuck.copy().items())

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        stopping = threading.Event()

        def repeat() -> None:
            while not stopping.wait(TICK_SECONDS):
                with self._reported():
                    while self.work() and not stopping.is_set():
                        pass

        thread = threading.Thread(target=repeat, daemon=True)
        thread.start()
        try:
            yield
        finally:
            stopping.set()
            thread.join(
                TURN_SECONDS + 1
            )  # Leaving in the middle of a request is no worse than a kill.

    def work(self) -> bool:
        """Take one turn with each column. Tells whether there is more to do at once."""
        with self._store.reading() as connection:
            courses = [each for each in lti.find(connection, LmsCourse) if each.is_approved]
            kept = {each.key for each in lti.find(connection, GradeColumn)}
        self._stuck = {key: count for key, count in self._stuck.items() if key in kept}
        has_more = False
        for course in courses:
            pause = READ_AGAIN_AFTER if course.trouble else READ_EVERY
            if course.read_at is None or course.read_at + pause < datetime.now(UTC):
                with self._reported():
                    self.lms.read_course(course)
            with self._store.reading() as connection:
                columns = lti.find(connection, GradeColumn, course=course.key)
            for column in (each for each in columns if each.assignment in self._service.desks):
                with self._reported():
                    has_more |= self._is_filled(column) and self._send_some(course, column)
        return has_more

    def try_again(self, column: GradeColumn) -> None:
        """Look at once at all that is held or has failed."""
        with self._store.writing() as connection:
            for each in lti.find(connection, Delivery, column=column.key):
                if each.state in ("held", "waiting"):
                    lti.save(connection, replace(each, state="waiting", retry_at=None))
        self._outages.clear()
        self.lms.news += 1

    def force(
        self, column: GradeColumn, subject: str, score: float | None, name: str, by: str
    ) -> bool:
        """Have a held mark replace the LMS's grade, if it is still the agreed `score`."""
        with self._store.writing() as connection:
            rows = lti.find(connection, Delivery, column=column.key)
            row = next((each for each in rows if each.subject == subject), None)
            if row is None or row.state != "held" or row.score != score:
                return False
            lti.save(connection, replace(row, state="waiting", is_forced=True, **_UNTRIED))
            words = f"Had the LMS's grade of {name} replaced by {number(row.score)}."
            log_change(connection, Noted(words), by, column.assignment)
        self.lms.news += 1
        return True

    def fill(self, column: GradeColumn) -> None:
        """Make a column's rows say what is published now."""
        marks = {who.key: mark for who, mark in self._service.published_marks(column.assignment)}
        with self._store.reading() as connection:
            seats = lti.find(connection, Seat, course=column.course)
            unseated = marks.keys() - lti.seated(connection)
        self.strangers[column.key] = sum(not why_not_sent(marks[key]) for key in unseated)
        wanted = {e.subject: marks.get(e.person) for e in seats if not e.has_left}
        with self._store.writing() as connection:
            rows = {e.subject: e for e in lti.find(connection, Delivery, column=column.key)}
            for subject in sorted(wanted.keys() | rows.keys()):
                row = _following(wanted.get(subject), rows.get(subject), column, subject)
                if row and row != rows.get(subject):
                    lti.save(connection, row)

    def deliver(self, grades: Grades, column: GradeColumn, row: Delivery) -> None:
        """Bring one mark to the LMS, or hold it. Raises `LmsError`."""
        if not grades.can_send:
            raise LmsError(CANNOT_SEND)
        shown = grades.shown(column.url, row) if grades.can_read else None
        # An earlier mark that is still on its way must meet a later time stamp.
        if shown and shown.has(row.share) and set(row.unconfirmed) <= {row.share}:
            self._update(row, **_arrived(row))
        elif shown is None and not row.is_forced:
            self._update(row, state="held", reason=CANNOT_READ)
        elif shown and not (row.is_forced or shown.may_be_replaced_by(row)):
            reason = f"Someone gave or changed the grade in the LMS, which has {shown}."
            self._update(row, state="held", reason=reason)
        else:
            # Moodle counts in whole seconds. The try is stored first, in case we are killed.
            now = datetime.now(UTC)
            stamp = max(now, row.stamped_at + timedelta(seconds=1)) if row.stamped_at else now
            tried = tuple(dict.fromkeys((*row.unconfirmed, row.share)))
            self._update(row, stamped_at=stamp, unconfirmed=tried)
            is_first = not row.is_forced and shown is not None and shown.points is None
            grades.send(column.url, replace(row, stamped_at=stamp), unless_graded=is_first)
            self._update(row, **_arrived(row))

    def _is_filled(self, column: GradeColumn) -> bool:
        """Fill a column's rows if its marks may have changed. Tells whether they are current."""
        desk, start = self._service.desks[column.assignment], time.monotonic()
        facts = desk.book.stored_state() if desk.is_published and desk.has_results else None
        source = (column, facts, desk.graded_at, len(self._service.history), self.lms.news)
        last = self._filled.get(column.key)
        if last and last.source == source and start < last.at + COMPARED_EVERY_SECONDS:
            return True
        if last and start < last.at + last.seconds * RESTS_TIMES:
            return False
        self.fill(column)
        self._filled[column.key] = _Filling(source, time.monotonic(), time.monotonic() - start)
        self._next_due[column.key] = datetime.now(UTC)
        return True

    def _send_some(self, course: LmsCourse, column: GradeColumn) -> bool:
        now, due = datetime.now(UTC), self._next_due[column.key]
        outages, back_at = self._outages.get(course.key, (0, now))
        if due is None or due > now:
            return False
        with self._store.reading() as connection:
            rows = lti.find(connection, Delivery, column=column.key)
        waiting = [each for each in rows if each.state == "waiting"]
        failed = sum(bool(each.failures) for each in waiting)
        self._stuck[column.key] = failed + sum(each.state == "held" for each in rows)
        times = (max(each.retry_at or now, back_at) for each in waiting)
        self._next_due[column.key] = min(times, default=None)
        if back_at > now:
            return False
        desk, end = self._service.desks[column.assignment], time.monotonic() + TURN_SECONDS
        for row in sorted(waiting, key=lambda each: each.failures):
            if row.retry_at and row.retry_at > now:
                continue
            if time.monotonic() > end or not desk.is_published:
                return desk.is_published
            try:
                self.deliver(self._grades_of(course), column, row)
            except LmsError as error:
                failures = row.failures + 1
                is_outage = isinstance(error, Unreachable)
                retry_at = None if is_outage else _after(failures, LONGEST_WAIT_SECONDS)
                self._update(row, failures=failures, retry_at=retry_at, reason=str(error))
                if is_outage:
                    back_at = _after(outages + 1, LONGEST_OUTAGE_WAIT_SECONDS)
                    self._outages[course.key] = outages + 1, back_at
                    return False
            outages = 0
            self._outages.pop(course.key, None)
        return False

    def _grades_of(self, course: LmsCourse) -> Grades:
        """Keep a course's connection and token, until the site's key changes."""
        key = self.lms.keys().current
        made_with, connector = self._connectors.get(course.key, (None, None))
        if connector is None or made_with != key:
            if connector:
                connector.close()
            connector = self.lms.connect(course)
            self._connectors[course.key] = key, connector
        return Grades(connector, course.scopes, course.columns_url)

    def _update(self, row: Delivery, **fields: object) -> None:
        with self._store.writing() as connection:
            if current := lti.first(connection, Delivery, key=row.key):
                lti.save(connection, replace(current, **fields))

    @contextlib.contextmanager
    def _reported(self) -> Iterator[None]:
        """Go on after any error. It is told once, and shown on the page LMS while it lasts."""
        try:
            yield
        except Exception as error:
            words = words_for(error)
            if self.trouble.note(words):
                self._service.workshop.tell(f"Marks wait to go to the LMS: {words}")


def why_not_sent(mark: Report | None) -> str:
    """Give the reason why a published mark, or the lack of one, puts nothing in the outbox."""
    if mark is None:
        return NOT_PUBLISHED
    return why_not_final(mark.status, mark.score) or ("" if mark.max_score > 0 else NO_POINTS)


def _following(
    mark: Report | None, row: Delivery | None, column: GradeColumn, subject: str
) -> Delivery | None:
    """Give a student's row as it should be for their mark."""
    if (reason := why_not_sent(mark)) or mark is None:
        return row and replace(row, state="withdrawn", reason=reason, is_forced=False)
    score = points_to_send(mark.score or 0.0, mark.penalty, lms_deducts=False)
    if row is None:
        row = Delivery(column=column.key, subject=subject, score=score, out_of=mark.max_score)
    elif row.state == "withdrawn" or (row.score, row.out_of) != (score, mark.max_score):
        row = replace(row, score=score, out_of=mark.max_score, is_forced=False)
        is_there = row.last_sent == row.share and not row.unconfirmed
        row = replace(row, state="sent" if is_there else "waiting", **_UNTRIED)
    return replace(row, handed_in_at=mark.submitted_at)


_UNTRIED = {"failures": 0, "retry_at": None, "reason": ""}


def _arrived(row: Delivery) -> dict[str, object]:
    return {
        "state": "sent",
        "last_sent": row.share,
        "unconfirmed": (),
        "is_forced": False,
        **_UNTRIED,
    }


def _after(failures: int, longest: int) -> datetime:
    seconds = min(2 ** min(failures - 1, 20), longest)
    return datetime.now(UTC) + timedelta(seconds=seconds)
