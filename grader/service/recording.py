"""Grade hand-ins into an assignment's results folder, with one version of the assignment."""

from collections.abc import Sequence

from msgspec.structs import replace

from grader.grading.attempt_runs import AttemptRuns
from grader.grading.for_markers import guide_of, written_items
from grader.intake.entries import in_memory
from grader.intake.found import Found
from grader.model.attempt import Attempt
from grader.model.people import Listed
from grader.model.report import Report
from grader.model.saved_decisions import as_decisions, read_saved
from grader.model.site import HandIn, Person
from grader.model.submission import Concern, Origin, Student, Submission
from grader.results.guide import read_guide
from grader.results.writer import Writer
from grader.service.desk import Desk
from grader.service.version import Engines, Version
from grader.store import submitted_files
from grader.store.ledger import Record

AFTER_PUBLISHING = Concern(
    "after-publishing", "This came after the mark of an earlier attempt had been published."
)


def submission_of_hand_in(
    desk: Desk, version: Version, hand_in: HandIn, content: bytes, student: Student
) -> Submission:
    """Give what `grader grade` would make of this file, with the time of its receipt."""
    found = Found(
        student,
        [in_memory(hand_in.file_name, content)],
        source=f"{hand_in.file_name}, receipt {hand_in.receipt}",
        submitted_at=hand_in.at.astimezone(desk.zone),
        concerns=(AFTER_PUBLISHING,) if hand_in.after_publishing else (),
    )
    return found.submission(version.wanted)


def holds(record: Record | None, hand_in: HandIn) -> bool:
    """Tell whether a row of the results is of this hand-in."""
    return bool(record and record.has_work and record.attempt.submitted_at == hand_in.at)


def takes(record: Record | None, hand_in: HandIn) -> bool:
    """Tell whether a student's last hand-in belongs in their row.

    It does unless `grader grade` has put later work there. Work without a time is taken to be
    later than a hand-in that had been graded by then.
    """
    if not (record and record.has_work):
        return True
    if (other := record.attempt.submitted_at) is None:
        return hand_in.graded_with is None
    return other.astimezone() <= hand_in.at


class Recorder:
    def __init__(self, desk: Desk, version: Version, engines: Engines) -> None:
        """Bring the folder's deadline, rubric items and model answers to this version's."""
        assignment, book = version.assignment, desk.book
        self.engines, self._desk = engines, desk
        guide = guide_of(engines.official, assignment, read_guide(book.path))
        with book.locked():
            self._writer = Writer(book)
            self._runs = AttemptRuns(engines.official, book, engines.mark, with_roster=True)
            items = written_items(assignment, engines.official.assignment)
            self._writer.prepare_marking(guide, items)
            self._writer.take_saved(as_decisions(read_saved(assignment)))
            self._writer.set_deadline(assignment.settings.deadline)
            desk.lateness_changes += 1

    def run(self, submission: Submission) -> tuple[Report, Attempt]:
        return self._runs.of(submission)

    def store(self, person: Person, run: Report, attempt: Attempt) -> None:
        book, own = self._desk.book, run.student.id
        with book.locked():
            before = book.ledger.records.get(own)
            was_excused = bool(before and before.attempt.origin.excused)
            is_excused = self._desk.arrangements.excused.get(person.key, was_excused)
            replaced = before.attempt.files_digest if before else ""
            final = self._writer.add(run, replace(attempt, origin=Origin(excused=is_excused)))
            self._runs.note(final)
            self._writer.share_mistake_ids()
            self._desk.store_arrangements(person, own)
            if replaced and replaced != attempt.files_digest:  # The site's store keeps that one.
                kept = (each.attempt.files_digest for each in book.ledger.records.values())
                if replaced not in kept:
                    submitted_files.discard(book.path, replaced)
            if final.late or (before and before.slip_count):
                self._desk.lateness_changes += 1

    def absent(self, students: Sequence[Person]) -> list[tuple[Person, Submission]]:
        """List those without work whose `missing` row is not there, or is out of date."""
        book, ids, found = self._desk.book, self._desk.row_ids(students), []
        with book.locked():
            for person in students:
                student = replace(person.student, id=ids[person.key])
                record = book.ledger.records.get(student.id)
                if not (record and record.has_work):
                    found.append((person, Submission(student, None)))
            self._writer.expect([Listed(each.student, False) for _, each in found])
        return found
