"""One assignment on the site: when it is open, the version in service, and its results folder."""

import threading
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, tzinfo

from msgspec.structs import replace

from grader.errors import GraderError
from grader.model.assignment import read_toml
from grader.model.deadline import Deadline, extension_of
from grader.model.facts import SETTINGS, Extension, Fact
from grader.model.people import people_of
from grader.model.report import Report
from grader.model.settings import Settings
from grader.model.site import HandIn, Person
from grader.results.folder import Results
from grader.results.gradebook import Gradebook, holds_results
from grader.service.arrangements import Arrangements
from grader.service.home import Home
from grader.service.trouble import Trouble
from grader.service.version import Version
from grader.student.public_checks import FILE


class Desk:
    def __init__(self, home: Home, name: str) -> None:
        self.name, self.home = name, home
        self.arrangements = Arrangements()
        self.version: Version | None = None
        """The one in service. None until the assignment is first needed."""
        self.trouble = Trouble()
        self.is_wanted = False
        """A student has looked at it, so a hand-in may be near."""
        self.lateness_changes, self.lateness_counted = 1, 0
        """Slip days are counted again while these differ. The first rises under the book's lock."""
        self.graded_at = 0.0
        """When a hand-in was last noted as graded, by the monotonic clock."""
        self._book: Gradebook | None = None
        self._opening_book = threading.Lock()

    @property
    def settings(self) -> Settings | None:
        if self.version:
            return self.version.assignment.settings
        with suppress(GraderError):  # The staff's page says what is wrong with the file.
            return read_toml(self.home.course, f"solutions/{self.name}/assignment.toml", Settings)
        return None

    @property
    def title(self) -> str:
        return settings.title if (settings := self.settings) else self.name

    @property
    def deadline(self) -> Deadline | None:
        return settings.deadline if (settings := self.settings) else None

    @property
    def zone(self) -> tzinfo | None:
        """Give the zone that its times are shown and typed in. None stands for this machine's."""
        return deadline.moment.tzinfo if (deadline := self.deadline) else None

    @property
    def is_open(self) -> bool:
        if opens_at := self.arrangements.opens_at:
            return opens_at <= datetime.now(UTC)
        return (self.home.course / "assignments" / self.name / FILE).exists()

    @property
    def is_published(self) -> bool:
        return self.arrangements.published_at is not None

    @property
    def has_results(self) -> bool:
        return self._book is not None or holds_results(self.home.results / self.name)

    @property
    def opened_book(self) -> Gradebook | None:
        return self._book

    @property
    def book(self) -> Gradebook:
        """Give the results folder. It is made if it is not there."""
        with self._opening_book:
            if self._book is None:
                results = Results(self.home.results / self.name)
                results.make()
                self._book = Gradebook(results.path, self.name)
            return self._book

    def due_of(self, person: Person) -> datetime | None:
        """Give a student's own due time, before slip days."""
        if (deadline := self.deadline) is None:
            return None
        given = self.arrangements.extensions.get(person.key)
        until = (given and given.until) or extension_of(deadline, person.student)
        return max(deadline.moment, until or deadline.moment)

    def shows_marks_to(self, person: Person) -> bool:
        """Published marks wait for the end of an extension, since they show the hidden checks."""
        return self.is_published and not self._is_extended(person)

    def has_shown_a_mark_to(self, person: Person, attempts: Sequence[HandIn]) -> bool:
        """Tell whether a student can have read the hidden checks' feedback on their own work.

        An extension that is still running invites a new attempt all the same.
        """
        withdrawn_at = self.arrangements.withdrawn_at
        if not (self.is_published or withdrawn_at) or self._is_extended(person):
            return False
        if attempts:
            return self.is_published or bool(withdrawn_at and attempts[0].at < withdrawn_at)
        record = self.book.ledger.records.get(self.row_id(person)) if self.has_results else None
        return bool(record and record.has_work)  # From a download.

    def _is_extended(self, person: Person) -> bool:
        due, deadline = self.due_of(person), self.deadline
        return bool(due and deadline and due > max(deadline.moment, datetime.now(UTC)))

    def is_being_graded(self, hand_in: HandIn) -> bool:
        return hand_in.graded_with is None or hand_in.graded_with != self.arrangements.version

    def came_since_publishing(self, hand_in: HandIn) -> bool:
        """Tell a new try after a mark was seen. Its own mark waits for the next publishing."""
        published_at = self.arrangements.published_at
        return bool(published_at and hand_in.after_publishing and hand_in.at > published_at)

    def published_mark(
        self, person: Person, last: HandIn | None, whole: bool = False
    ) -> Report | None:
        """Give the mark that a student may see, whose last attempt is `last`."""
        if not (self.shows_marks_to(person) and self.has_results):
            return None
        if last and (self.is_being_graded(last) or self.came_since_publishing(last)):
            return None
        with self.book.locked():
            final = self.book.final(self.row_id(person), whole)
        if final is None or (last and final.status == "missing"):
            return None
        return None if self._awaits_slip_days(final) else final

    def _awaits_slip_days(self, final: Report) -> bool:
        late, deadline = final.late, self.book.ledger.deadline
        is_uncounted = late and late.fraction and late.slip_days is None
        may_spend = deadline and deadline.takes_slip_days
        return bool(is_uncounted and may_spend) and self.home.slip_days != 0

    def row_id(self, person: Person) -> str:
        return self.row_ids([person])[person.key]

    def row_ids(self, people: Iterable[Person]) -> dict[int, str]:
        """Give each student's id in the results. A download may have given them another."""
        found, records = {}, self.book.ledger.records
        with self.book.locked():
            unknown = {}
            for person in people:
                found[person.key] = own = person.student.id
                if own not in records or not records[own].run:
                    unknown[own] = person
            if unknown:
                taken = set(found.values())
                rows = (e.student for own, e in records.items() if e.run and own not in taken)
                classes = {"site": [each.student for each in unknown.values()], "rows": list(rows)}
                for pair in people_of(classes):
                    if len(pair) == 2:
                        found[unknown[pair["site"].id].key] = pair["rows"].id
        return found

    def store_arrangements_of(self, students: Sequence[Person]) -> None:
        ids = self.row_ids(students)
        for person in students:
            self.store_arrangements(person, ids[person.key])

    def store_arrangements(self, person: Person, row_id: str) -> None:
        """Give a student's row the extension and the excuse that the site has for them."""
        with self.book.locked():
            record = self.book.ledger.records.get(row_id)
            if not (record and record.run):
                return
            facts: list[Fact] = []
            if given := self.arrangements.extensions.get(person.key):
                deadline = self.deadline
                until = given.until or (
                    extension_of(deadline, person.student) if deadline else None
                )
                stored = [each.until for each in record.extensions[-1:] if each.by != SETTINGS]
                if stored != [until]:
                    facts.append(Extension(row_id, until, given.by, given.at))
            origin = record.attempt.origin
            is_excused = self.arrangements.excused.get(person.key, origin.excused)
            if is_excused != origin.excused:
                facts.append(replace(record.attempt, origin=replace(origin, excused=is_excused)))
            if facts:
                self.book.add(facts)
                self.book.write_student(row_id)
                self.lateness_changes += 1
