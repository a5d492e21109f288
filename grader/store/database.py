"""Add facts to the database, and read them back in order."""

import hashlib
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import (
    URL,
    Connection,
    Engine,
    NullPool,
    StaticPool,
    bindparam,
    create_engine,
    func,
    literal,
    select,
    union_all,
)
from sqlalchemy.exc import DBAPIError, IntegrityError, OperationalError

from grader.errors import GraderError
from grader.model.attempt import Attempt
from grader.model.facts import Fact, Run
from grader.model.produced import Produced
from grader.model.report import Report, ShownCell
from grader.store import json_files, schema, students, upgrade
from grader.store.schema import FACT_TABLES, assignments, runs

BUSY_SECONDS = 60
_MEANWHILE = "The results changed meanwhile. Nothing was saved: try again."
_KINDS = list(FACT_TABLES)


class Behind(GraderError):
    """Someone has added facts since those that a change was based on."""


class State(NamedTuple):
    """How far an assignment's facts go."""

    name: str
    token: str
    last_fact: int


class _Shown(Struct):
    cells: tuple[ShownCell, ...]
    pictures: list[list[tuple[str, ...]]]
    """By question and check."""
    produced: list[tuple[Produced, ...]]
    """By question."""


class Database:
    def __init__(self, engine: Engine, file: Path | None = None) -> None:
        self._engine, self._file = engine, file
        self._is_current = False

    @classmethod
    def in_file(cls, file: Path | None) -> "Database":
        """Use SQLite, with None in memory. The file is made when the first fact is added.

        It keeps SQLite's rollback journal, since WAL fails on network and container mounts. No
        connection stays open between calls, so the folder can be moved or copied at any time.
        """
        engine = create_engine(
            URL.create("sqlite", database=str(file) if file else None),
            poolclass=NullPool if file else StaticPool,
            connect_args={"timeout": BUSY_SECONDS, "isolation_level": None},
        )
        return cls(engine, file)

    def assignments(self) -> list[State]:
        if not self._has_schema():
            return []
        with self._reading() as connection:
            return [State(*row) for row in connection.execute(_STATES)]

    def add(self, assignment: str, facts: Iterable[Fact], after: int) -> None:
        """Store all the facts or none. Raises `Behind` unless `after` is the last that is there."""
        with self._writing() as connection:
            if not self._is_current:
                upgrade.make_current(connection)
            key, number = _hold(connection, assignment, after), after
            for number, fact in enumerate(facts, after + 1):
                row: dict[str, object] = {"assignment_id": key, "number": number}
                row["student_id"] = students.key_for(connection, key, fact)
                if isinstance(fact, Attempt):
                    row["attempt"] = fact.number
                if isinstance(fact, Run):
                    fact = _without_shown(connection, fact)
                    row |= {"attempt": fact.attempt, "scored": fact.report.score is not None}
                row["body"] = json_files.compact(fact).decode()
                connection.execute(FACT_TABLES[type(fact)].insert(), row)
            own = assignments.c.id == key
            connection.execute(assignments.update().where(own).values(last_fact=number))
        self._is_current = True

    def facts(self, assignment: str, after: int = 0) -> list[tuple[int, Fact]]:
        """Give the facts with their numbers, oldest first.

        Of a student's runs, only the latest with a score and the latest without are among them.
        """
        with self._reading() as connection:
            rows = connection.execute(_FACTS, {"name": assignment, "after": after}).all()
        return [
            (number, msgspec.json.decode(body, type=_KINDS[kind])) for number, kind, body in rows
        ]

    def whole_report(self, run: Run) -> Report:
        """Give a stored run's report with its cells and pictures."""
        with self._reading() as connection:
            query = select(schema.shown.c.content).where(schema.shown.c.digest == run.shown)
            shown = msgspec.json.decode(connection.scalars(query).one(), type=_Shown)
        return _showing(run.report, shown)

    def _has_schema(self) -> bool:
        """Tell whether there is anything to read. An older schema is migrated first."""
        if self._file and not (self._file.exists() and self._file.stat().st_size):
            self._is_current = False
        elif not self._is_current:
            with self._reading() as connection:
                revision = upgrade.revision_of(connection)
            if revision not in (None, schema.REVISION):
                with self._writing() as connection:
                    upgrade.make_current(connection)
            self._is_current = revision is not None
        return self._is_current

    @contextmanager
    def _reading(self) -> Iterator[Connection]:
        try:
            with self._engine.connect() as connection:
                yield connection
        except OperationalError as error:
            raise GraderError(
                f"Cannot use {self._engine.url.database}: {error.orig}. Nothing stored before is "
                "lost. See that the disk has space and may be written, and try again."
            ) from error
        except IntegrityError as error:  # Two writers have added the same new row at once.
            raise Behind(_MEANWHILE) from error
        except DBAPIError as error:
            repair = " Move it away, and it is rebuilt from the folder's other files."
            raise GraderError(
                f"{self._engine.url.database} is damaged ({error.orig}).{repair * bool(self._file)}"
            ) from error

    @contextmanager
    def _writing(self) -> Iterator[Connection]:
        if self._file and not self._file.exists():
            self._file.touch()  # SQLite itself would shut the owner's group out.
        with self._reading() as connection, connection.begin():
            if connection.dialect.name == "sqlite":
                # EXTRA also flushes the folder, so that a commit outlasts a power cut.
                connection.exec_driver_sql("PRAGMA synchronous = EXTRA")
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection


def _hold(connection: Connection, name: str, after: int) -> int:
    """Keep other writers off an assignment until the transaction ends, and give its key."""
    query = select(assignments.c.id, assignments.c.last_fact).where(assignments.c.name == name)
    row = connection.execute(query.with_for_update()).first()
    if (row.last_fact if row else 0) != after:
        raise Behind(_MEANWHILE)
    if row:
        return int(row.id)
    new = assignments.insert().values(name=name, token=secrets.token_hex(8), last_fact=0)
    return int(connection.scalars(new.returning(assignments.c.id)).one())


def _without_shown(connection: Connection, run: Run) -> Run:
    """Store a run's cells and pictures apart, unless they are there."""
    pictures = [[each.pictures for each in question.checks] for question in run.report.questions]
    produced = [question.produced for question in run.report.questions]
    content = json_files.compact(_Shown(run.report.cells, pictures, produced))
    digest, table = hashlib.sha256(content).hexdigest(), schema.shown
    if connection.scalar(select(table.c.digest).where(table.c.digest == digest)) is None:
        connection.execute(table.insert(), {"digest": digest, "content": content})
    nothing = _Shown((), [[() for _ in each] for each in pictures], [() for _ in produced])
    return replace(run, report=_showing(run.report, nothing), shown=digest)


def _showing(report: Report, shown: _Shown) -> Report:
    questions = []
    for question, pictures, produced in zip(
        report.questions, shown.pictures, shown.produced, strict=True
    ):
        pairs = zip(question.checks, pictures, strict=True)
        checks = tuple(replace(check, pictures=own) for check, own in pairs)
        questions.append(replace(question, checks=checks, produced=produced))
    return replace(report, cells=shown.cells, questions=tuple(questions))


_STATES = select(assignments.c.name, assignments.c.token, assignments.c.last_fact)
_KEY = select(assignments.c.id).where(assignments.c.name == bindparam("name")).scalar_subquery()
_LATEST_RUNS = (
    select(func.max(runs.c.number))
    .where(runs.c.assignment_id == _KEY, runs.c.number > bindparam("after"))
    .group_by(runs.c.student_id, runs.c.scored)
    .correlate(None)
)
# One statement, so that it sees one state of the database.
_FACTS = union_all(
    *(
        select(table.c.number, literal(kind), table.c.body).where(
            table.c.assignment_id == _KEY,
            runs.c.number.in_(_LATEST_RUNS)
            if table is runs
            else table.c.number > bindparam("after"),
        )
        for kind, table in enumerate(FACT_TABLES.values())
    )
).order_by("number")
