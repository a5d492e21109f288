"""Open a results folder, to read its reports or to grade into it."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from filelock import FileLock, Timeout

from grader.errors import GraderError
from grader.model.report import Report
from grader.render.text import unicode_text
from grader.results.gradebook import Gradebook, holds_results
from grader.results.groups.doubts import doubts_of, unopened_notices
from grader.results.term import require_current_count
from grader.results.writer import Writer


class Results:
    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)

    @cached_property
    def book(self) -> Gradebook:
        self.must_exist()
        return Gradebook(self.path)

    def reports(self) -> Iterator[Report]:
        """Give each student's final report, one at a time. Raises if slip days are out of date."""
        self.book.require_no_strays()
        require_current_count(self.book)
        self.book.write_all()
        for row in self.book.rows():
            with self.book.locked():
                report = self.book.final(row.id, whole=True)
            yield from filter(None, [report])

    def unopened_doubts(self) -> list[str]:
        """Name the doubts about checks that nobody has looked at, before marks go out."""
        return unopened_notices(doubts_of(self.book.rows(), self.book.ledger.groups.opened))

    def feedback_path(self, student_id: str) -> Path:
        self.book.write_all()
        return self.path / f"feedback/{self.book.ledger.file_names[unicode_text(student_id)]}.html"

    def must_exist(self) -> None:
        if not holds_results(self.path):
            raise GraderError(
                f"{self.path} is not a results folder. Name the folder that was given to "
                "`grader grade` as --out."
            )

    @contextmanager
    def writing(self, assignment: str) -> Iterator[Writer]:
        """Hold the folder for one run. The class's files are complete however the run ends."""
        # The operating system holds this lock, and so frees it when a run is killed.
        lock = FileLock(self.path / ".run.lock", timeout=0, thread_local=False)
        try:
            self.make()
            lock.acquire()
        except Timeout:
            raise GraderError(
                f"Another `grader grade` is writing to {self.path}. Wait for it to end, or "
                "choose another folder with --out."
            ) from None
        except OSError as error:
            raise GraderError(f"Cannot write results to {self.path}: {error.strerror}.") from error
        try:
            writer = Writer(Gradebook(self.path, assignment))
            try:
                yield writer
                writer.tidy()
            finally:
                with writer.book.locked():
                    writer.open = False
                writer.book.write_all()
        finally:
            lock.release()

    def make(self) -> None:
        """Make the folder, unless that would overwrite someone's files."""
        for name in () if holds_results(self.path) else ("grades.csv", "index.html"):
            if (self.path / name).exists():
                raise GraderError(
                    f"{self.path} is not a results folder, and its {name} would be overwritten. "
                    "Choose another folder with --out."
                )
        (self.path / "reports").mkdir(parents=True, exist_ok=True)
