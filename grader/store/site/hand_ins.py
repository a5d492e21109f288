"""Store and find hand-ins, with their files and their feedback."""

import zlib
from collections.abc import Iterable

import msgspec
from msgspec.structs import replace
from sqlalchemy import ColumnElement, Connection, RowMapping, exists, func, select

from grader.model.site import HandIn, Person
from grader.store.site import people, schema
from grader.store.site.schema import feedback, files, hand_ins, members


def add(connection: Connection, hand_in: HandIn, team: Iterable[Person], content: bytes) -> HandIn:
    row = msgspec.to_builtins(hand_in)
    del row["key"]
    key = connection.scalars(hand_ins.insert().returning(hand_ins.c.key), row).one()
    connection.execute(members.insert(), [{"hand_in": key, "person": each.key} for each in team])
    connection.execute(files.insert(), {"hand_in": key, "content": content})
    return replace(hand_in, key=key)


def update(connection: Connection, key: int, **progress: object) -> None:
    """Note how far a hand-in's grading has come."""
    own = hand_ins.c.key == key
    connection.execute(hand_ins.update().where(own), msgspec.to_builtins(progress))


def by_key(connection: Connection, key: int) -> HandIn:
    return _where(connection, hand_ins.c.key == key)[0]


def by_receipt(connection: Connection, receipt: str, sharer: Person | None) -> HandIn | None:
    """Find a hand-in. With `sharer`, only one that this person shares."""
    own = [_is_shared_by(sharer)] if sharer else []
    found = _where(connection, hand_ins.c.receipt == receipt, *own) if receipt.isalnum() else []
    return next(iter(found), None)


def of_person(connection: Connection, person: Person, assignment: str) -> list[HandIn]:
    """Give a student's attempts, oldest first."""
    return _where(connection, _is_shared_by(person), hand_ins.c.assignment == assignment)


def last_of_each(connection: Connection, assignment: str) -> dict[int, HandIn]:
    """Give the attempt that counts, by the key of each student who has one."""
    last = (
        select(members.c.person, func.max(members.c.hand_in).label("hand_in"))
        .join(hand_ins)
        .where(hand_ins.c.assignment == assignment)
        .group_by(members.c.person)
        .subquery()
    )
    query = select(last.c.person, hand_ins).join(hand_ins, hand_ins.c.key == last.c.hand_in)
    rows = connection.execute(query).mappings()
    return {row["person"]: _hand_in(row) for row in rows}


def counts_for(connection: Connection, hand_in: HandIn) -> list[Person]:
    """Give the students whose last attempt this is."""
    other = members.alias()
    has_later = exists().where(
        other.c.person == members.c.person,
        other.c.hand_in > hand_in.key,
        other.c.hand_in == hand_ins.c.key,
        hand_ins.c.assignment == hand_in.assignment,
    )
    keys = select(members.c.person).where(members.c.hand_in == hand_in.key, ~has_later)
    return people.where(connection, schema.people.c.key.in_(keys))


def unfinished(connection: Connection) -> list[HandIn]:
    """Give those that lack their feedback or their mark, oldest first."""
    lacks_feedback = hand_ins.c.feedback_asked_at.is_not(None) & hand_ins.c.headline.is_(None)
    return _where(connection, lacks_feedback | hand_ins.c.graded_with.is_(None))


def versions(connection: Connection) -> dict[int, str | None]:
    """Give the version that each hand-in was graded with, by its key."""
    rows = connection.execute(select(hand_ins.c.key, hand_ins.c.graded_with))
    return {row.key: row.graded_with for row in rows}


def file_of(connection: Connection, hand_in: HandIn) -> bytes:
    query = select(files.c.content).where(files.c.hand_in == hand_in.key)
    return bytes(connection.scalars(query).one())


def save_feedback(connection: Connection, hand_in: HandIn, headline: str, content: bytes) -> None:
    connection.execute(feedback.delete().where(feedback.c.hand_in == hand_in.key))
    packed = zlib.compress(content, 1)
    connection.execute(feedback.insert(), {"hand_in": hand_in.key, "content": packed})
    update(connection, hand_in.key, headline=headline)


def feedback_of(connection: Connection, hand_in: HandIn) -> bytes:
    query = select(feedback.c.content).where(feedback.c.hand_in == hand_in.key)
    return zlib.decompress(connection.scalars(query).one())


def _is_shared_by(person: Person) -> ColumnElement[bool]:
    return hand_ins.c.key.in_(select(members.c.hand_in).where(members.c.person == person.key))


def _where(connection: Connection, *conditions: ColumnElement[bool]) -> list[HandIn]:
    rows = connection.execute(hand_ins.select().where(*conditions).order_by(hand_ins.c.key))
    return [_hand_in(row) for row in rows.mappings()]


def _hand_in(row: RowMapping) -> HandIn:
    return msgspec.convert({name: row[name] for name in HandIn.__struct_fields__}, HandIn)
