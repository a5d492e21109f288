"""A results folder: the way in for those who read it and for the run that writes it."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from grader.errors import GraderError
from grader.model.report import Report
from grader.render.text import unicode_text
from grader.results import guide, handed_in, identity, names, store
from grader.results.decision import has_marks, is_same_work
from grader.results.items import Item, changes_to_written, left_behind, title_of
from grader.results.journal import Journal
from grader.results.marks import with_marks, without_marks
from grader.results.recovery import lost_decisions
from grader.results.term import SlipDayCheck

if TYPE_CHECKING:
    from rich.console import Console

    from grader.results.gradebook import Gradebook
    from grader.results.rows import Row

_REWRITE_SECONDS = 2.0


class Results:
    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)

    def reports(self) -> Iterator[Report]:
        """Each student's final report, one at a time. Raises if slip days are out of date."""
        self.must_exist()
        self._finish_last_save()
        slip_days = SlipDayCheck(self.path)
        journal = Journal(self.path)
        journal.catch_up()
        if missed := journal.only_in_copy():
            journal.take(missed)
        for file in store.report_files(self.path):
            report = store.read_report(file)
            if report is None or not names.belongs(file.stem, report.student.id):
                raise GraderError(
                    f"{file} is damaged, or is not a report of this folder. Grade that "
                    "submission again, or remove the file."
                )
            slip_days.require_current(report)
            if lost_decisions(report, journal):
                yield report  # It is ahead of the marks as they were read.
            else:
                history = journal.history(report.student.id)
                yield with_marks(without_marks(report), history, journal.items)

    def amend(self, student_ids: Iterable[str], change: Callable[[Report], Report]) -> None:
        """Change these students' computed reports, and bring every file up to date."""
        from grader.results.gradebook import Gradebook

        book = Gradebook(self.path)
        with book.locked():
            for computed in filter(None, map(book.computed, student_ids)):
                book.publish(change(computed))
            book.write_class()

    def feedback_path(self, student_id: str) -> Path:
        self._finish_last_save()
        student_id = unicode_text(student_id)
        stem = names.tagged(student_id)
        if names.is_ordinary(student_id) and not (self.path / f"reports/{stem}.json").exists():
            # On a disk that ignores case, the plain name may be another student's.
            holder = store.read_report(self.path / f"reports/{student_id}.json")
            if holder is None or holder.student.id == student_id:
                stem = student_id
        return self.path / f"feedback/{stem}.html"

    def must_exist(self) -> None:
        if not (self.path / "reports").is_dir():
            raise GraderError(
                f"{self.path} is not a results folder. Name the folder that was given to "
                "`grader grade` as --out."
            )

    @contextmanager
    def writing(self, assignment: str) -> Iterator["Writer"]:
        """Hold the folder for one run. The class's files are complete however the run ends."""
        from filelock import FileLock, Timeout

        from grader.results.gradebook import Gradebook

        # The operating system holds this lock, and so frees it when a run is killed.
        lock = FileLock(self.path / ".run.lock", timeout=0, thread_local=False)
        try:
            self._make()
            lock.acquire()
        except Timeout:
            raise GraderError(
                f"Another `grader grade` is writing to {self.path}. Wait for it to end, or "
                "choose another folder with --out."
            ) from None
        except OSError as error:
            raise GraderError(f"Cannot write results to {self.path}: {error.strerror}.") from error
        try:
            book = Gradebook(self.path, assignment)
            writer = Writer(book)
            try:
                yield writer
                writer.tidy()
            finally:
                with book.locked():
                    writer.open = False
                    book.write_class()
        finally:
            lock.release()

    def _finish_last_save(self) -> None:
        """Bring the pages and grades.csv up to a save that a kill interrupted."""
        unfinished = self.path / store.UNFINISHED
        if unfinished.exists():
            from filelock import FileLock

            from grader.results.gradebook import Gradebook

            with FileLock(self.path / store.LOCK):  # A save that is under way ends first.
                if not unfinished.exists():
                    return
            book = Gradebook(self.path)
            with book.locked():
                book.write_class()

    def _make(self) -> None:
        if (self.path / "reports").is_dir():
            return
        for name in ("grades.csv", "index.html"):
            if (self.path / name).exists():
                raise GraderError(
                    f"{self.path} is not a results folder, and its {name} would be overwritten. "
                    "Choose another folder with --out."
                )
        (self.path / "reports").mkdir(parents=True, exist_ok=True)


class Writer:
    """Takes the reports of one run, from any thread."""

    def __init__(self, book: "Gradebook") -> None:
        self.open = True
        self._book = book
        self._added: set[str] = set()
        self._replaced: set[str] = set()
        self._absent: dict[str, Report] = {}
        self._outdated: dict[str, bool] = {}
        self._renamed: dict[str, str] = {}
        self._unwritten = 0
        self._written_at = time.monotonic()

    def stored(self, student_id: str) -> Report | None:
        """The computed report of an earlier run. None if it is absent or damaged."""
        return self._book.computed(unicode_text(student_id))

    def keep_files(self, files: Mapping[str, bytes]) -> str:
        """Store what a student handed in. Returns the `files_digest` for their report."""
        return handed_in.keep(self._book.path, files)

    def prepare_marking(self, for_markers: guide.Guide, items: Sequence[Item]) -> None:
        """Store the model answers, and whatever has changed in assignment.toml's rubric items."""
        with self._book.locked():
            store.save(self._book.path / guide.NAME, store.encoded(for_markers))
            if changed := changes_to_written(items, self._book.journal.versions):
                self._book.record(items=changed)

    def add(self, report: Report) -> Report:
        """Store a computed report and its feedback page. Returns the final report."""
        student_id = unicode_text(report.student.id)
        with self._book.locked():
            if not self.open:
                raise GraderError(f"The run that wrote to {self._book.path} has ended.")
            earlier = self.stored(student_id) if report.status == "missing" else None
            if earlier and earlier.status != "missing":
                self._absent[student_id], report = report, earlier
            else:
                self._added.add(student_id)
            before = self._book.row(student_id)
            self._set_aside_items(student_id, report)
            final = self._book.publish(without_marks(report))
            # Two sections may each have an alex.ipynb, and only the instructor can tell.
            if before and before.score is not None and not is_same_work(before.work, report):
                self._replaced.add(student_id)
            self._unwritten += self._book.row(student_id) != before
            self._keep_grades_current()
        return final

    def _set_aside_items(self, student_id: str, report: Report) -> None:
        """Keep a withdrawn question's rubric items from the question that takes its id."""
        items, titles = self._book.journal.items, set(map(title_of, report.questions))
        # Reading the earlier report is the cost, and is seldom needed.
        tied = (each for each in items.values() if each.question and not each.is_diagnosed)
        earlier = self.stored(student_id) if any(e.title not in titles for e in tied) else None
        if earlier and (changed := left_behind(earlier, report, items)):
            self._book.record(items=changed)

    def keep(self, student_id: str) -> Report:
        """Count a stored report as this run's, and write nothing. Returns the final report."""
        if (computed := self.stored(student_id)) is None:
            raise GraderError(f"The report of {student_id} changed while grading. Grade again.")
        self._added.add(student_id)
        return self._book.final(computed)

    def tidy(self) -> None:
        """Once all are added: remove earlier rows for work that now has other students' ids.

        That happens when a roster shares a group's work among its members, or corrects them,
        and when a student's name changes in the LMS.
        """
        with self._book.locked():
            self._renamed |= identity.join_renamed(self._book, self._added)
            rows = self._book.rows()
            sources = {row.source for row in rows if row.id in self._added and row.source}
            for row in rows:
                if row.id in self._added or row.source not in sources:
                    continue
                self._outdated[row.id] = marked = has_marks(self._book.history(row.id))
                if not marked:
                    self._book.drop(row)
                    if absent := self._absent.pop(row.id, None):
                        self.add(absent)
            identity.drop_found(self._book)
            handed_in.keep_only(self._book.path, {row.files_digest for row in self.rows()})

    def rows(self) -> list["Row"]:
        """Every student in the folder, those of earlier runs included."""
        return self._book.rows()

    def print_summary(self, console: "Console") -> None:
        """Once all are added."""
        from grader.results.rows import lapsed
        from grader.results.summary import print_summary

        if self.open:
            self.tidy()
        rows, outdated = self.rows(), self._outdated.items()
        earlier = {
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
            "Marks that marks.jsonl had lost were taken from the reports of": sorted(
                self._book.recovered
            ),
            "Marks whose question or answer is gone, and which no longer count": [
                f"{row.id} ({mark})" for row in rows for mark in row.unplaced
            ],
            "Edited mistakes that nobody's diagnosis has any more": [
                f'"{item.text}"' for item in lapsed(self._book.journal.items, rows)
            ],
        }
        print_summary(rows, console, self._book.path, earlier, self._book.damaged())

    def _keep_grades_current(self) -> None:
        # To rewrite the table for every student of a large class would take quadratic time.
        overdue = time.monotonic() - self._written_at > _REWRITE_SECONDS
        if self._unwritten > len(self._book) // 50 or (self._unwritten and overdue):
            # A spreadsheet may have the file open. That stops no run: it is written at the end.
            with suppress(GraderError):
                self._book.write_grades()
            self._unwritten, self._written_at = 0, time.monotonic()
