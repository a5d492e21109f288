"""Open the site's database, and keep its single values and its log of changes."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import msgspec
from sqlalchemy import URL, Connection, create_engine, make_url, select
from sqlalchemy.exc import ArgumentError, DBAPIError

from grader.errors import GraderError
from grader.model.site import Change, What
from grader.store import json_files
from grader.store.site import lti, schema  # noqa: F401  (`lti` adds its tables to the schema.)

BUSY_SECONDS = 30
_FORMAT = select(schema.values.c.value).where(schema.values.c.name == "format")


class StoreUnavailable(GraderError):
    """The database cannot be used just now. What was being written is not stored."""


class SiteStore:
    """Any thread may use it, and so may several processes at once."""

    def __init__(self, where: Path | str) -> None:
        """Open a SQLite file, or the PostgreSQL database at an address. Either may be empty."""
        self._writers = threading.Lock()
        self._is_sqlite = isinstance(where, Path)
        if isinstance(where, Path):
            url = URL.create("sqlite", database=str(where))
            options = {"timeout": BUSY_SECONDS, "isolation_level": None}
        else:
            url, options = _postgresql(where), {}
        try:
            self._engine = create_engine(
                url, connect_args=options, max_overflow=40, pool_pre_ping=not self._is_sqlite
            )
        except ImportError:
            raise GraderError(
                "--database needs a driver. In the grader's folder, run "
                'pip install ".[postgresql]".'
            ) from None
        self._make_tables()

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        try:
            with self._engine.connect() as connection:
                yield connection
        except DBAPIError as error:
            raise StoreUnavailable(
                f"Cannot use the site's database: {str(error.orig).strip()}. Nothing stored before "
                "is lost."
            ) from error

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """Give a transaction that no other writer overlaps. It is on the disk once this is left."""
        with self._writers, self.reading() as connection, connection.begin():
            if self._is_sqlite:
                connection.exec_driver_sql("PRAGMA synchronous = FULL")
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                connection.exec_driver_sql("SELECT pg_advisory_xact_lock(1)")
            yield connection

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        """Read one state of all the tables, while others go on writing."""
        with self.reading() as connection:
            if self._is_sqlite:
                connection.exec_driver_sql("BEGIN")
            else:
                connection.execution_options(isolation_level="REPEATABLE READ")
            yield connection

    def value(self, name: str) -> str | None:
        with self.reading() as connection:
            query = select(schema.values.c.value).where(schema.values.c.name == name)
            return connection.scalars(query).first()

    def set_value(self, name: str, value: str) -> None:
        with self.writing() as connection:
            connection.execute(schema.values.delete().where(schema.values.c.name == name))
            connection.execute(schema.values.insert(), {"name": name, "value": value})

    def note(self, what: What, by: str, assignment: str = "") -> None:
        """Log a change, with a name and the time."""
        with self.writing() as connection:
            log_change(connection, what, by, assignment)

    def changes(self, after: int = 0) -> list[tuple[int, Change]]:
        """Give the logged changes with their numbers, oldest first."""
        table = schema.changes
        with self.reading() as connection:
            rows = connection.execute(table.select().where(table.c.key > after).order_by("key"))
            return [(key, msgspec.json.decode(body, type=Change)) for key, body in rows]

    def _make_tables(self) -> None:
        if self._is_sqlite:
            with self.reading() as connection:  # So that no reader holds up a receipt.
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")
        with self.writing() as connection:
            schema.values.create(connection, checkfirst=True)
            stored = connection.scalars(_FORMAT).first()
            if stored is None:
                first = {"name": "format", "value": str(schema.FORMAT)}
                connection.execute(schema.values.insert(), first)
            elif int(stored) > schema.FORMAT:
                raise GraderError(
                    "The site's database is of a later release. Upgrade notebook-grader."
                )
            schema.metadata.create_all(connection)


def log_change(connection: Connection, what: What, by: str, assignment: str = "") -> None:
    change = Change(what=what, assignment=assignment, by=by, at=datetime.now(UTC))
    connection.execute(schema.changes.insert(), {"body": json_files.compact(change).decode()})


def _postgresql(address: str) -> URL:
    try:
        url = make_url(address)
    except (ArgumentError, ValueError):
        url = None
    if url is None or url.get_backend_name() not in ("postgresql", "postgres"):
        raise GraderError("--database must be an address like postgresql://USER@HOST/NAME.")
    return url.set(drivername="postgresql+psycopg")
