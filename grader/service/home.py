"""Where a site keeps its own files: the folder `.site`, beside the results that it writes."""

import secrets
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from grader.errors import GraderError
from grader.files import write_atomically
from grader.model.course import course_settings
from grader.store import json_files
from grader.store.site import people
from grader.store.site.database import SiteStore

SECRET = "secret"
"""Names the stored value that cookies are signed with."""


@dataclass(frozen=True)
class Home:
    course: Path
    results: Path
    """It holds a results folder for each assignment."""

    @classmethod
    def of(cls, course: Path, results: Path | None = None) -> "Home":
        return cls(course.resolve(), (results or course / "results").resolve())

    @property
    def folder(self) -> Path:
        return self.results / ".site"

    @property
    def versions(self) -> Path:
        return self.folder / "versions"

    @property
    def slip_days(self) -> int | None:
        """Give each student's allowance, or None while course.toml is broken."""
        with suppress(GraderError):  # The staff's first page says what is wrong with the file.
            return course_settings(self.course).slip_days
        return None

    @property
    def has_site(self) -> bool:
        return self._sqlite.exists() or self._address.exists()

    @contextmanager
    def open_store(self, database: str = "") -> Iterator[SiteStore]:
        """Open the site's database. An address is remembered, so that no command misses it."""
        self._make()
        known = json_files.content_of(self._address).decode()
        if database and not known and self._sqlite.exists():
            raise GraderError(
                f"This site's database is {self._sqlite}. To move it, run `grader backup`, move "
                f"{self.results} away, and run `grader restore` with --database."
            )
        with closing(SiteStore(database or known or self._sqlite)) as store:
            if database and database != known:
                with store.reading() as connection:
                    if known and not people.everyone(connection):
                        raise GraderError(
                            "That database is empty, and this site has another. Leave out "
                            "--database, or move it with `grader backup` and `grader restore`."
                        )
                write_atomically(self._address, database.encode())
            if store.value(SECRET) is None:
                store.set_value(SECRET, secrets.token_hex(32))
            yield store

    @contextmanager
    def held(self) -> Iterator[None]:
        """Keep any other server off. The operating system frees the lock after a kill."""
        self._make()
        lock = FileLock(self.folder / "serve.lock", timeout=0, thread_local=False)
        try:
            lock.acquire()
        except Timeout:
            raise GraderError(f"`grader serve` is already running on {self.results}.") from None
        try:
            yield
        finally:
            lock.release()

    @property
    def _sqlite(self) -> Path:
        return self.folder / "site.sqlite"

    @property
    def _address(self) -> Path:
        return self.folder / "database-address"

    def _make(self) -> None:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        json_files.save(self.folder / ".gitignore", b"*\n")
