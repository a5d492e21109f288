"""The tables for the link to an LMS. Each row is one record of `grader.model.lti`, as JSON."""

import time
from typing import TypeVar

import msgspec
from msgspec.structs import replace
from sqlalchemy import (
    Column,
    Connection,
    Float,
    ForeignKey,
    Integer,
    Table,
    Text,
    UniqueConstraint,
    select,
)
from sqlalchemy.schema import SchemaItem

from grader.model.lti import Delivery, GradeColumn, LmsCourse, Platform, Seat
from grader.store import json_files
from grader.store.site.schema import members, metadata, people

Record = TypeVar("Record", Platform, LmsCourse, Seat, GradeColumn, Delivery)


def _table(name: str, *searched_by: SchemaItem) -> Table:
    """Make a table whose further columns copy the fields of the same names."""
    key, body = Column("key", Integer, primary_key=True), Column("body", Text, nullable=False)
    return Table(name, metadata, key, body, *searched_by, sqlite_autoincrement=True)


_platforms = _table("lti_platforms")
_courses = _table(
    "lti_courses",
    Column("platform", ForeignKey(_platforms.c.key), nullable=False),
    Column("deployment", Text, nullable=False),
    Column("context", Text, nullable=False),
    UniqueConstraint("platform", "deployment", "context"),
)
_seats = _table(
    "lti_seats",
    Column("course", ForeignKey(_courses.c.key), nullable=False),
    Column("subject", Text, nullable=False),
    Column("person", ForeignKey(people.c.key), nullable=False, index=True),
    UniqueConstraint("course", "subject"),
)
_columns = _table("lti_columns", Column("course", ForeignKey(_courses.c.key), nullable=False))
_outbox = _table(
    "lti_outbox",
    Column("column", ForeignKey(_columns.c.key), nullable=False),
    Column("subject", Text, nullable=False),
    UniqueConstraint("column", "subject"),
)
_nonces = Table(
    "lti_nonces",
    metadata,
    Column("nonce", Text, primary_key=True),
    Column("until", Float, nullable=False, index=True),
)

_TABLES: dict[type, Table] = {
    Platform: _platforms,
    LmsCourse: _courses,
    Seat: _seats,
    GradeColumn: _columns,
    Delivery: _outbox,
}


def find(connection: Connection, kind: type[Record], **equal: int | str) -> list[Record]:
    """Give the records of a kind whose columns have these values, oldest first."""
    rows = connection.execute(_TABLES[kind].select().filter_by(**equal).order_by("key"))
    return [replace(msgspec.json.decode(row.body, type=kind), key=row.key) for row in rows]


def first(connection: Connection, kind: type[Record], **equal: int | str) -> Record | None:
    return next(iter(find(connection, kind, **equal)), None)


def save(connection: Connection, record: Record) -> Record:
    """Add a record, or update the one with its key."""
    table = _TABLES[type(record)]
    copied = set(table.columns.keys()) - {"key", "body"}
    row = {name: getattr(record, name) for name in copied}
    row["body"] = json_files.compact(record).decode()
    if record.key:
        connection.execute(table.update().filter_by(key=record.key), row)
        return record
    return replace(record, key=connection.scalars(table.insert().returning(table.c.key), row).one())


def remove(connection: Connection, record: Platform | LmsCourse | GradeColumn) -> None:
    """Delete a record with all that belongs to it."""
    match record:
        case Platform():
            for course in find(connection, LmsCourse, platform=record.key):
                remove(connection, course)
        case LmsCourse():
            connection.execute(_seats.delete().filter_by(course=record.key))
            for column in find(connection, GradeColumn, course=record.key):
                remove(connection, column)
        case GradeColumn():
            connection.execute(_outbox.delete().filter_by(column=record.key))
    connection.execute(_TABLES[type(record)].delete().filter_by(key=record.key))


def seated(connection: Connection) -> set[int]:
    """Give the keys of the people who have a seat in any course, or had one until they left."""
    return set(connection.scalars(select(_seats.c.person)))


def has_handed_in(connection: Connection, person: int) -> bool:
    return (
        connection.execute(members.select().filter_by(person=person).limit(1)).first() is not None
    )


def use_once(connection: Connection, nonce: str, seconds: float) -> bool:
    """Tell whether a nonce is new, and remember it for this long."""
    connection.execute(_nonces.delete().where(_nonces.c.until < time.time()))
    if connection.execute(_nonces.select().filter_by(nonce=nonce)).first():
        return False
    connection.execute(_nonces.insert(), {"nonce": nonce, "until": time.time() + seconds})
    return True
