"""An open results folder: its facts, the marks that follow from them, and the files that show it.

A run of `grader grade` and any number of `grader review` may have one each at the same time.
Every change is made under one short lock, after catching up with what the others have stored.
"""

import math
import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

from filelock import FileLock
from msgspec.structs import replace

from grader.errors import GraderError
from grader.model.facts import (
    Audit,
    ByPeople,
    Decision,
    Enrolment,
    Fact,
    GroupDecision,
    Item,
    LatePolicy,
    Opened,
    Rename,
    student_of,
)
from grader.model.report import Report
from grader.results.exports import Exports, class_files, current_marks
from grader.results.final import as_handed_in, final_report
from grader.results.migration import FolderImport
from grader.results.rows import Row, row_of
from grader.results.slip_days import timing_of
from grader.results.table import Table
from grader.store.database import Database, State
from grader.store.ledger import Ledger, Record
from grader.store.text_copy import TextCopy

DATABASE = "results.sqlite"
TURN_SECONDS = 0.03
"""Work on many students holds the lock this long at a time."""


def holds_results(path: Path) -> bool:
    return os.path.isdir(path / "reports") or os.path.isfile(path / DATABASE)


class Gradebook:
    def __init__(self, path: Path, assignment: str = "") -> None:
        """Open the folder. Without `assignment`, it is whichever the folder holds."""
        self.path, self.assignment = path, assignment
        self.table, self.exports = Table(), Exports(path)
        self.recovered: set[str] = set()
        """The students whose marks were nowhere but in their reports."""
        self.dropped: list[str] = []
        """Those whose report and page had been deleted."""
        self.trouble = ""
        """Why the files lack the latest save, if they do."""
        self._may_write, file = os.access(path, os.W_OK), path / DATABASE
        self._database = Database.in_file(file if self._may_write or file.exists() else None)
        self._underived: set[str] = set()
        """The students whose rows in `table` are behind the facts."""
        self._unwritten: set[str] = set()
        """Those whose files are."""
        self._written: State | None = None
        """The facts that all the files were last written for."""
        self._threads = threading.RLock()
        self._processes = FileLock(path / ".update.lock", thread_local=False)
        with self._threads, self._other_processes_out():
            self._open()

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold this for every change, and to read the latest."""
        with self._threads:
            if self._processes.is_locked:  # By this very thread, which has caught up.
                yield
                return
            with self._other_processes_out():
                state = self.stored_state()
                if state.token != self._state.token or state.last_fact < self._state.last_fact:
                    self._open()
                elif state != self._state:
                    self._catch_up()
                yield

    def catch_up(self) -> None:
        """Take in what others have stored."""
        with self.locked():
            pass

    def add(self, facts: Iterable[Fact]) -> None:
        """Store facts, all or none."""
        if facts:
            self._database.add(self.assignment, facts, self._state.last_fact)
            self._catch_up()

    def save(self, facts: Sequence[ByPeople]) -> None:
        """Store what a person has decided, and bring the files of those students up to date.

        Those who hold a changed item, or are in a group, are left to `write_students`.
        """
        self.add(replace(each, save=self.ledger.last_save + 1) for each in facts)
        try:
            self._copy.update(self.assignment, self.ledger.saves)
            for own in {each.student for each in facts if isinstance(each, Decision)}:
                self.write_student(own)
            if not self._underived:
                self.write_grades()
        except GraderError as error:  # A spreadsheet may have a file open. That undoes nothing.
            self.trouble = str(error)

    def history(self, student_id: str) -> Sequence[Decision]:
        return self.ledger.history(student_id)

    def run(self, student_id: str, whole: bool = False) -> Report | None:
        """Give what the checks found. Unless `whole`, it lacks the cells and pictures."""
        record = self.ledger.records.get(student_id)
        if not (record and (run := record.run)):
            return None
        report = self._database.whole_report(run) if whole else run.report
        return replace(report, student=record.student)

    def computed(self, student_id: str) -> Report | None:
        """Give the report without any person's marks."""
        run, record = self.run(student_id), self.ledger.records.get(student_id)
        if run is None or record is None:
            return None
        return as_handed_in(run, record.attempt, timing_of(record, self.ledger.deadline))

    def final(self, student_id: str, whole: bool = False) -> Report | None:
        run, record = self.run(student_id, whole), self.ledger.records.get(student_id)
        if run is None or record is None:
            return None
        timing = timing_of(record, self.ledger.deadline)
        groups = self.ledger.group_decisions(student_id, record.groups)
        return final_report(
            run, record.attempt, timing, record.decisions, self.ledger.items, groups
        )

    def row(self, student_id: str) -> Row | None:
        if student_id in self._underived:
            self._derive(student_id, self.final(student_id))
        return self.table.rows.get(student_id)

    def rows(self) -> list[Row]:
        self.derive_rows()
        with self._threads:
            return self.table.in_order()

    def derive_rows(self, seconds: float = math.inf) -> None:
        """Bring the table up to the facts, for at most about this long."""
        self._in_turns(self._underived, self.row, seconds)

    def write_student(self, student_id: str) -> Report | None:
        """Write a student's report and page if they are behind. Gives the final report."""
        is_behind = student_id in self._unwritten
        final = self.final(student_id, whole=is_behind)
        self._derive(student_id, final)
        if is_behind and (name := self.ledger.file_names.get(student_id)):
            self.exports.write_student(name, final)
        self._unwritten.discard(student_id)
        return final

    def write_students(self, seconds: float = math.inf) -> None:
        """Bring grades.csv up to date and, for at most about this long, reports and pages."""
        if self._unwritten:
            self.write_grades()
        self._in_turns(self._unwritten, self.write_student, seconds)

    def write_grades(self) -> None:
        self.derive_rows()
        with self.locked():
            self.derive_rows()
            self.exports.write_grades(self.table.grades_csv())
            self.trouble = ""

    @property
    def has_unwritten_students(self) -> bool:
        return bool(self._unwritten)

    @property
    def is_behind(self) -> bool:
        """Tell whether any file may lack what is stored."""
        return self._may_write and (bool(self._unwritten) or self._written != self._state)

    def write_all(self) -> None:
        """Make every file current. Markers can go on meanwhile."""
        with self.locked():
            if not self.is_behind:
                return
        self.write_students()
        with self.locked():
            self.write_students()
            self.write_grades()
            self._copy.update(self.assignment, self.ledger.saves)
            state, rows, strays = self._state, self.rows(), self.strays()
            marks = current_marks(self.ledger, self.table.rows)
            opened = set(self.ledger.groups.opened)
        files = class_files(self.assignment, rows, marks, strays, opened)
        with self.locked():
            if self.exports.written_up_to(state.token) <= state.last_fact:
                self.exports.write_class(files, state)
            self._written = state

    def strays(self) -> list[str]:
        """List the files under reports/ that are no student's own report."""
        return self.exports.strays(self.ledger.file_names.values())

    def require_no_strays(self) -> None:
        """Raise for such a file, since it may be all that is left of a student."""
        if strays := self.strays():
            raise GraderError(
                f"{self.path / strays[0]} is damaged, or is not a report of this folder. Grade "
                "that submission again, or remove the file."
            )

    def _open(self) -> None:
        """Read all the facts, and store those that only the folder's other files hold."""
        self.ledger, self._copy = Ledger(), TextCopy(self.path)
        self._state = State("", "", 0)
        self._unwritten.clear()
        stored = self.stored_state()
        written = self.exports.written_up_to(stored.token)
        self._catch_up(written)
        found = FolderImport(self.path, self.ledger, is_old_copy=written > stored.last_fact)
        for name in sorted(found.assignments):
            self._expect(name)
        if found:
            if self._may_write:
                found.keep_original()
            self.add(found.facts())
            self.recovered |= found.recovered
        present = self.ledger.present()
        names = {own: self.ledger.file_names[own] for own in present}
        if self._may_write:
            if written > stored.last_fact:
                self.exports.forget()
            self._copy.update(self.assignment, self.ledger.saves, anew=bool(found) or not written)
            self.exports.remove_drafts()
            self.dropped = self.exports.deleted(names, self._unwritten)
            self.add([Enrolment(present[own].student, removed=True) for own in self.dropped])
        self._underived |= {*self.table.rows, *present}
        self._unwritten |= self.exports.altered(names)
        is_whole = self.exports.has_class_files(self._state, bool(self.ledger.saves))
        self._written = self._state if is_whole and not self.strays() else None

    def _catch_up(self, written: int = 0) -> None:
        """Take in new facts, and note whom they affect. The files have those up to `written`."""
        state = self.stored_state()
        if state.last_fact > self._state.last_fact:
            for number, fact in self._database.facts(state.name, self._state.last_fact):
                self.ledger.take(fact)
                affected = set(self._affected_by(fact)) if number > written else set()
                self._underived |= affected
                self._unwritten |= affected
        self._state = state

    def _in_turns(self, students: set[str], work: Callable[[str], object], seconds: float) -> None:
        """Work the set off, and let those who wait for the lock have it in between."""
        end = time.monotonic() + seconds
        while students:
            with self.locked():
                turn_ends = time.monotonic() + TURN_SECONDS
                for own in list(students):
                    work(own)
                    if time.monotonic() > turn_ends:
                        break
            if not students or time.monotonic() > end:
                return
            time.sleep(0.003)

    def _affected_by(self, fact: Fact) -> Iterable[str]:
        if isinstance(fact, LatePolicy):
            return self.ledger.records
        if isinstance(fact, GroupDecision):
            return self.ledger.groups.holders[fact.group]
        if isinstance(fact, Audit | Opened):
            return ()
        if isinstance(fact, Item):
            records = self.ledger.records.items()
            return (own for own, record in records if self._may_hold(own, record, fact))
        return [fact.old, fact.new] if isinstance(fact, Rename) else [student_of(fact) or ""]

    def _may_hold(self, student_id: str, record: Record, item: Item) -> bool:
        marks = record.decisions
        if any(item.id in mark.items or (item.is_diagnosed and mark.waived) for mark in marks):
            return True
        row = None if student_id in self._underived else self.table.rows.get(student_id)
        return item.is_diagnosed and (row is None or any(item.id in a.items for a in row.answers))

    def _derive(self, student_id: str, final: Report | None) -> None:
        if final:
            self.table.put(row_of(final, self.ledger.file_names[student_id]))
        else:
            self.table.remove(student_id)
        self._underived.discard(student_id)

    def stored_state(self) -> State:
        """Give what changes whenever any process stores a fact."""
        stored = self._database.assignments()
        for each in stored:
            self._expect(each.name)
        return stored[0] if stored else State("", "", 0)

    def _expect(self, assignment: str) -> None:
        self.assignment = self.assignment or assignment
        if assignment != self.assignment:
            raise GraderError(
                f"{self.path} holds results of {assignment}, not of {self.assignment}. Give "
                "each assignment a folder of its own."
            )

    def _other_processes_out(self) -> AbstractContextManager[object]:
        return self._processes.acquire(poll_interval=0.002) if self._may_write else nullcontext()
