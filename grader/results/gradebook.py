"""Keeps the files of a results folder in step with its reports and marks.

A run of `grader grade` and any number of `grader review` may have one each at the same time.
Every change is made under one short lock, after catching up with what the others have written.
"""

import hashlib
import os
import secrets
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from filelock import FileLock
from msgspec.structs import replace

from grader.errors import GraderError
from grader.model.report import Report
from grader.render.pages import render_feedback
from grader.results import names, recovery, row_cache, store
from grader.results.decision import Decision
from grader.results.items import Item
from grader.results.journal import Journal
from grader.results.marks import with_marks, without_marks
from grader.results.rows import Row, row_of
from grader.results.summary import render_index
from grader.results.table import Table


class Gradebook:
    def __init__(self, path: Path, assignment: str = "") -> None:
        """Open the folder. Without `assignment`, it is whichever the folder holds."""
        self.path = path
        self.assignment = assignment
        self.table = Table()
        self.journal = Journal(path)
        self.recovered: set[str] = set()
        """The students whose marks were lost from the journal, and taken from their reports."""
        self.grades_trouble = ""
        """Why grades.csv lacks the latest save, if it does."""
        self._threads = threading.RLock()
        self._processes = FileLock(path / store.LOCK, thread_local=False)
        self._stamps: dict[str, store.Stamp] = {}
        self._pages: dict[str, store.Stamp] = {}
        self._taken: dict[str, str] = {}
        self._outdated: set[str] = set()
        self._turn = b""
        with self._threads, self._processes.acquire(poll_interval=0.002):
            self._open()
            for place in (path, path / "reports", path / "feedback"):
                for draft in place.glob(f".{'[0-9a-f]' * 16}.part"):
                    draft.unlink()

    def __len__(self) -> int:
        return len(self.table.rows)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold this for every change."""
        with self._threads, self._processes.acquire(poll_interval=0.002):
            if self.journal.was_replaced():
                self._open()
            self._catch_up()
            yield

    def rows(self) -> list[Row]:
        with self._threads:
            return self.table.in_order()

    def row(self, student_id: str) -> Row | None:
        return self.table.rows.get(student_id)

    def history(self, student_id: str) -> Sequence[Decision]:
        return self.journal.history(student_id)

    def damaged(self) -> list[str]:
        """The files under reports/ that have no row."""
        with self._threads:
            strays = self._stamps.keys() - {row.stem for row in self.table.rows.values()}
        return [f"reports/{stem}.json" for stem in sorted(strays)]

    def computed(self, student_id: str) -> Report | None:
        row = self.row(student_id)
        report = store.read_report(self.path / f"reports/{row.stem}.json") if row else None
        return without_marks(report) if report else None

    def final(self, computed: Report) -> Report:
        return with_marks(computed, self.history(computed.student.id), self.journal.items)

    def rescan(self) -> None:
        """Take in the reports that others have written, and mend any that a kill left behind."""
        self._turn = store.content_of(self.path / ".turn")
        stamps = {file.stem: store.stamp(file) for file in store.report_files(self.path)}
        fresh = [stem for stem, stamp in stamps.items() if self._stamps.get(stem) != stamp]
        gone = {row.stem: row.id for row in self.table.rows.values() if row.stem not in stamps}
        holders = {row.stem: row.id for row in self.table.rows.values()} if fresh else {}
        lost: list[Decision] = []
        latest = 0
        for stem in fresh:
            self._taken[names.folded(stem)] = stem
            if (stored := self._load(stem)) is None:
                gone |= {stem: holders[stem]} if stem in holders else {}
            elif stored.computed:
                lost += recovery.lost_decisions(stored, self.journal)
                latest = max(latest, stored.computed.save)
        for stem, student_id in gone.items():
            if self.table.rows[student_id].stem == stem:
                self.table.remove(student_id)
        if lost:
            self.journal.append(self.journal.numbered(self.assignment, lost, after=latest))
            self.recovered |= {mark.student for mark in lost}
        self._stamps = stamps
        self._follow_journal()
        self._refresh()

    def publish(self, computed: Report) -> Report:
        """Write a student's report and page, where they differ. Returns the final report."""
        # As it will be read back, so that an unchanged report gives the same bytes next time.
        computed = msgspec.json.decode(store.compact(computed), type=Report)
        final = self.final(computed)
        stem = self._stem(computed.student.id)
        file = self.path / f"reports/{stem}.json"
        content = store.encoded(final)
        if store.content_of(file) != content:
            self._tell_others()
            store.save(file, content)
        self.table.put(row_of(final, stem))
        self._stamps[stem] = store.stamp(file)
        if not self._has_page(stem, content):
            page = render_feedback(final).encode() + _seal(content)
            store.save(self.path / f"feedback/{stem}.html", page)
            self._pages[stem] = store.stamp(self.path / f"feedback/{stem}.html")
        return final

    def record(self, marks: Sequence[Decision] = (), items: Sequence[Item] = ()) -> None:
        """Store a save, all or none, and bring the reports, pages and grades.csv up to date."""
        self._flag(store.UNFINISHED, b"")
        self.journal.append(self.journal.numbered(self.assignment, marks, items))
        self._catch_up()
        try:
            self.write_grades()
        except GraderError as error:  # A spreadsheet may have it open. That undoes no decision.
            self.grades_trouble = str(error)
        (self.path / store.UNFINISHED).unlink(missing_ok=True)

    def write_class(self) -> None:
        """Make grades.csv, index.html and marks.json complete."""
        self.rescan()
        self.journal.write_copy(self._rescored())
        self.write_grades()
        rows = self.rows()
        page = render_index(self.assignment, rows, self.damaged())
        store.save(self.path / "index.html", page.encode())
        (self.path / store.UNFINISHED).unlink(missing_ok=True)
        known = [row_cache.Known(r, self._stamps[r.stem], self._pages.get(r.stem)) for r in rows]
        row_cache.write_rows(self.path, store.stamp(self.journal.file), known)

    def write_grades(self) -> None:
        store.save(self.path / "grades.csv", self.table.grades_csv())
        self.grades_trouble = ""

    def drop(self, row: Row) -> None:
        self._tell_others()
        for name in (f"feedback/{row.stem}.html", f"reports/{row.stem}.json"):
            (self.path / name).unlink(missing_ok=True)
        self.table.remove(row.id)
        del self._stamps[row.stem]

    def _rescored(self) -> list[Decision]:
        """Give all decisions, each of those in force with what its items now come to."""
        marks = list(self.journal.marks)
        for at in {(mark.student, mark.question): at for at, mark in enumerate(marks)}.values():
            mark, row = marks[at], self.row(marks[at].student)
            answer = row.answer(mark.question) if row and mark.follows_items else None
            if answer and answer.marker == mark.by and set(mark.items) <= set(answer.items):
                marks[at] = replace(mark, score=answer.score)
        return marks

    def _open(self) -> None:
        journal = Journal(self.path)
        journal.catch_up()
        if missed := journal.only_in_copy():
            self._expect(missed.assignment)
            if missed.format == 1:
                stored = map(store.read_report, store.report_files(self.path))
                missed = recovery.from_format_1(missed, filter(None, stored))
                store.save(self.path / "marks-format-1.json", journal.copy.read_bytes())
            journal.append(missed)
            journal.catch_up()
            # From here on, a release that knows only format 1 refuses the folder.
            journal.write_copy(journal.marks)
        if journal.assignment:
            self._expect(journal.assignment)
        self.journal, self._stamps = journal, {}
        for known in row_cache.read_rows(self.path, store.stamp(journal.file)):
            stem = known.row.stem
            self._expect(known.row.assignment)
            self.table.put(known.row)
            self._stamps[stem], self._pages[stem] = known.report, known.page
            self._taken[names.folded(stem)] = stem
        self.rescan()

    def _load(self, stem: str) -> Report | None:
        """Make a stored report's row, and note whether its files lag. None if it is no report."""
        file = self.path / f"reports/{stem}.json"
        content = store.content_of(file)
        stored = store.report_from(content, file)
        if stored is None or not names.belongs(stem, stored.student.id):
            return None
        self._expect(stored.assignment)
        self.table.put(row_of(stored, stem))
        if self.final(without_marks(stored)) != stored or not self._has_page(stem, content):
            self._outdated.add(stored.student.id)
        return stored

    def _catch_up(self) -> None:
        self._follow_journal()
        if store.content_of(self.path / ".turn") != self._turn:
            self.rescan()
        self._refresh()

    def _follow_journal(self) -> None:
        """Note the students whose marks the new saves may change."""
        for save in self.journal.catch_up():
            self._outdated |= {mark.student for mark in save.marks}
            if edited := {item.id for item in save.items}:
                self._outdated |= {
                    row.id
                    for row in self.table.rows.values()
                    if any(not edited.isdisjoint(each.items) for each in row.answers)
                    or any(not edited.isdisjoint(each.waived) for each in self.history(row.id))
                }

    def _refresh(self) -> None:
        for student_id in sorted(self._outdated):
            if computed := self.computed(student_id):
                self.publish(computed)
            self._outdated.discard(student_id)

    def _has_page(self, stem: str, report: bytes) -> bool:
        """A page names the report it came from, so a kill between the two writes is noticed."""
        seal = _seal(report)
        file = self.path / f"feedback/{stem}.html"
        self._pages[stem] = store.stamp(file)
        with suppress(OSError), file.open("rb") as page:
            page.seek(-len(seal), os.SEEK_END)
            return page.read() == seal
        return False

    def _tell_others(self) -> None:
        """Say that a report is about to change, so that nobody need look at each file to know."""
        self._turn = secrets.token_hex(8).encode()
        self._flag(".turn", self._turn)

    def _flag(self, name: str, content: bytes) -> None:
        try:
            # Overwritten in place: some file systems flush a file that is emptied and filled.
            with open(os.open(self.path / name, os.O_WRONLY | os.O_CREAT, 0o666), "wb") as file:
                file.write(content)
        except OSError as error:
            raise store.cannot_write(self.path / name, error) from error

    def _expect(self, assignment: str) -> None:
        self.assignment = self.assignment or assignment
        if assignment != self.assignment:
            raise GraderError(
                f"{self.path} holds results of {assignment}, not of {self.assignment}. Give "
                "each assignment a folder of its own."
            )

    def _stem(self, student_id: str) -> str:
        if row := self.row(student_id):
            return row.stem
        tagged = names.tagged(student_id)
        if names.is_ordinary(student_id) and tagged not in self._stamps:
            holder = self._taken.setdefault(names.folded(student_id), student_id)
            if holder == student_id:
                return student_id
        return tagged


def _seal(report: bytes) -> bytes:
    return f"<!-- {hashlib.sha256(report).hexdigest()[:32]} -->\n".encode()
