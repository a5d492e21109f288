"""Store one run of grading in a results folder, and say what it did to the earlier results."""

import time
from collections.abc import Mapping, Sequence

from msgspec.structs import replace
from rich.console import Console

from grader.errors import GraderError
from grader.log import suppress_and_log
from grader.model.attempt import Attempt
from grader.model.deadline import Deadline, extension_of
from grader.model.facts import (
    SAVED,
    SETTINGS,
    Enrolment,
    Extension,
    Fact,
    GroupDecision,
    Item,
    LatePolicy,
    Rename,
    Run,
    now,
)
from grader.model.people import Listed, under_new_ids
from grader.model.report import Report
from grader.model.submission import Student
from grader.results import guide
from grader.results.answer_matching import has_marks, is_same_work, work_of
from grader.results.carry_over import MistakeIds, known_attempt, known_student
from grader.results.gradebook import Gradebook
from grader.results.groups.rulings import with_former_groups
from grader.results.items import changes_to_written, left_behind
from grader.results.rows import lapsed
from grader.results.summary import print_summary
from grader.store import json_files, submitted_files
from grader.store.ledger import Ledger

_REWRITE_SECONDS = 2.0


class Writer:
    """Takes the runs of one `grader grade`, from any thread."""

    def __init__(self, book: Gradebook) -> None:
        self.open, self.book = True, book
        self._mistakes = MistakeIds(book.ledger)
        self._deadline: Deadline | None = None
        self._expected: dict[str, str] = {}
        """The id under which each student of this run has a row."""
        self._added: set[str] = set()
        self._new_work: set[str] = set()
        self._absent: dict[str, tuple[Report, Attempt]] = {}
        self._replaced: set[str] = set()
        self._renamed: dict[str, str] = {}
        self._outdated: dict[str, bool] = {}
        self._unwritten, self._written_at = 0, time.monotonic()

    def prepare_marking(self, for_markers: guide.Guide, items: Sequence[Item]) -> None:
        """Store the model answers, and whatever has changed in assignment.toml's rubric items."""
        with self.book.locked():
            json_files.save(self.book.path / guide.NAME, json_files.encoded(for_markers))
            if changed := changes_to_written(items, self.book.ledger.versions):
                self.book.save(changed)

    def take_saved(self, saved: Mapping[str, GroupDecision]) -> None:
        """Store whatever has changed among the course's decisions on groups."""
        with self.book.locked():
            known = self.book.ledger.groups.from_course
            changed = [
                e for e in saved.values() if e.group not in known or known[e.group].says != e.says
            ]
            changed += (replace(e, takes_back=True) for e in known.values() if e.group not in saved)
            if changed:
                self.book.save([replace(each, at=now()) for each in changed])

    def set_deadline(self, deadline: Deadline | None) -> None:
        """Store the late policy and the extensions. They hold for everyone in the folder."""
        with self.book.locked():
            self._deadline, policy = deadline, deadline and replace(deadline, extensions={})
            facts: list[Fact] = [LatePolicy(policy)] if policy != self.book.ledger.deadline else []
            for record in self.book.ledger.present().values():
                facts += written_extension(self.book.ledger, deadline, record.student)
            self.book.add(facts)

    def expect(self, arriving: Sequence[Listed]) -> None:
        """Give the rows and marks of students who come under a new id to that id."""
        arriving = [Listed(json_files.as_stored(each.student), each.has_work) for each in arriving]
        has_work = {each.student.id: each.has_work for each in arriving}
        with self.book.locked():
            present = self.book.ledger.present()
            earlier = (
                Listed(record.student, record.has_work)
                for own, record in present.items()
                if own not in self._expected
            )
            moved = under_new_ids(earlier, arriving)
            self._expected |= {own: own for own in has_work}
            for old, new in moved.items():
                if present[old].has_work and not has_work[new]:
                    self._expected[new] = old  # `missing` never replaces work.
                    continue
                if present[old].has_work:
                    self._renamed[old] = new
                is_marked = present[old].decisions or present[old].left_out or present[old].audits
                store = self.book.save if is_marked else self.book.add
                store([Rename(old, new)])

    def add(self, run: Report, attempt: Attempt) -> Report:
        """Store an attempt with its run, where they are new. Gives the final report."""
        student = json_files.as_stored(run.student)
        if student.id not in self._expected:
            self.expect([Listed(student, attempt.handed_in)])
        with self.book.locked():
            if not self.open:
                raise GraderError(f"The run that wrote to {self.book.path} has ended.")
            own = self._expected[student.id]
            record = self.book.ledger.records.get(own)
            if record and record.has_work and not attempt.handed_in:
                self._absent[student.id] = run, attempt
            else:
                self._added.add(own)
                if facts := self._news(replace(run, student=student), attempt):
                    self.book.add(facts)
                    self._unwritten += 1
            final = self.book.write_student(own)
            self._keep_grades_current()
        assert final
        return final

    def tidy(self) -> None:
        """Once all are added: remove earlier rows for work that now has other students' ids.

        That happens when a roster shares a group's work among its members, or corrects them.
        """
        with self.book.locked():
            self.share_mistake_ids()
            present = self.book.ledger.present()
            sources = {present[own].attempt.source for own in self._added & present.keys()} - {""}
            for own, record in present.items():
                if own in self._added or record.attempt.source not in sources:
                    continue
                self._outdated[own] = has_marks(record.decisions)
                if not self._outdated[own]:
                    self.book.add([Enrolment(record.student, removed=True)])
                    if absent := self._absent.pop(own, None):
                        self.add(*absent)
            kept = {each.attempt.files_digest for each in self.book.ledger.present().values()}
            submitted_files.keep_only(self.book.path, kept)

    def share_mistake_ids(self) -> None:
        """New work may have been stored before the work that shows what became of an id."""
        with self.book.locked():
            for own in sorted(self._new_work):
                run = self.book.run(own)
                is_behind = run and self._mistakes.for_new_work(run) != run
                if is_behind and (whole := self.book.run(own, True)):
                    number = self.book.ledger.records[own].attempt.number
                    self.book.add([Run(number, self._mistakes.for_new_work(whole))])
            self._new_work.clear()

    def print_summary(self, console: Console) -> None:
        """Once all are added."""
        if self.open:
            self.tidy()
        rows, outdated = self.book.rows(), self._outdated.items()
        groups = {answer.group for row in rows for answer in row.answers}
        earlier: Mapping[str, Sequence[str]] = {
            "Kept from earlier runs": [row.id for row in rows if row.id not in self._added],
            "Other work than in the run before": sorted(self._replaced),
            "The same student under a new name": [
                f"{old} is now {new}" for old, new in self._renamed.items()
            ],
            "Removed, since the work is now under other ids": [
                own for own, marked in outdated if not marked
            ],
            "Kept for a person's marks, though the work is now under other ids": [
                own for own, marked in outdated if marked
            ],
            "Dropped, since their report and page were deleted": self.book.dropped,
            "Marks that were stored nowhere else were taken from the reports of": sorted(
                self.book.recovered
            ),
            "Marks whose question or answer is gone, and which no longer count": [
                f"{row.id} ({mark})" for row in rows for mark in row.unplaced
            ],
            "Edited mistakes that nobody's diagnosis has any more": [
                f'"{item.text}"' for item in lapsed(self.book.ledger.items, rows)
            ],
            "Decisions on groups that no answer is in any more": [
                f'{each.question} "{each.reason}"' if each.reason else each.question
                for each in self.book.ledger.groups.all_in_force()
                if each.by != SAVED and each.group not in groups
            ],
        }
        print_summary(
            rows,
            console,
            self.book.path,
            earlier,
            self.book.strays(),
            self.book.ledger.groups.opened,
        )

    def _news(self, run: Report, attempt: Attempt) -> list[Fact]:
        """List the facts of one student that are not yet stored."""
        student, own = run.student, run.student.id
        attempt = json_files.as_stored(replace(attempt, student=own))
        record, stored = self.book.ledger.records.get(own), self.book.run(own)
        if record and stored:
            student = known_student(student, record.student, attempt.with_roster)
            same_work = is_same_work(work_of(stored), run)
            attempt = known_attempt(attempt, record.attempt, same_work)
            # Two sections may each have an alex.ipynb, and only the instructor can tell.
            if stored.score is not None and not same_work:
                self._replaced.add(own)
        facts: list[Fact] = [*written_extension(self.book.ledger, self._deadline, student)]
        if not (record and stored and record.student == student):
            facts.insert(0, Enrolment(student))
        if not (record and record.attempt == attempt):
            facts.append(attempt)
        # A run that was not made again comes as it is stored, without its cells.
        if stored and stored == replace(run, student=stored.student) and not run.cells:
            return facts
        earlier = record.scored_run.report if record and record.scored_run else None
        run = self._after(earlier, replace(run, student=student))
        if stored and self.book.run(own, whole=True) == replace(run, seconds=stored.seconds):
            return facts
        return [*facts, Run(attempt.number, run)]

    def _after(self, earlier: Report | None, run: Report) -> Report:
        """Keep rubric items and mistakes' ids in step with a run that replaces another."""
        if earlier and (changed := left_behind(earlier, run, self.book.ledger.items)):
            self.book.save(changed)
        if earlier and is_same_work(work_of(earlier), run):
            return with_former_groups(
                self._mistakes.for_same_work(run, earlier), earlier, self.book.ledger
            )
        self._new_work.add(run.student.id)
        return self._mistakes.for_new_work(run)

    def _keep_grades_current(self) -> None:
        # To rewrite the table for every student of a large class would take quadratic time.
        overdue = time.monotonic() - self._written_at > _REWRITE_SECONDS
        if self._unwritten > len(self.book.ledger.records) // 50 or (self._unwritten and overdue):
            # A spreadsheet may have the file open. That stops no run: it is written at the end.
            with suppress_and_log("grades.csv is written later", GraderError):
                self.book.write_grades()
            self._unwritten, self._written_at = 0, time.monotonic()


def written_extension(
    ledger: Ledger, deadline: Deadline | None, student: Student
) -> list[Extension]:
    """Give a student's extension from assignment.toml, if it is not the one last read there."""
    record = ledger.records.get(student.id)
    written = [each.until for each in record.extensions if each.by == SETTINGS] if record else []
    until = extension_of(deadline, student) if deadline else None
    is_known = until == (written[-1] if written else None)
    return [] if is_known else [Extension(student.id, until, SETTINGS, now())]
