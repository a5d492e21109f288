"""Store and find the people of a course."""

import secrets

import msgspec
from msgspec.structs import replace
from sqlalchemy import ColumnElement, Connection, select

from grader.model.site import Person
from grader.store import json_files
from grader.store.site.schema import people


def everyone(connection: Connection) -> list[Person]:
    return where(connection)


def students(connection: Connection) -> list[Person]:
    """Give those who have not been shut out."""
    return [each for each in everyone(connection) if each.role == "student" and each.active]


def by_key(connection: Connection, key: int) -> Person | None:
    return next(iter(where(connection, people.c.key == key)), None)


def by_link(connection: Connection, secret: str) -> Person | None:
    found = where(connection, people.c.link == secret) if secret.isalnum() else []
    return next(iter(found), None)


def team_of(connection: Connection, person: Person) -> list[Person]:
    """Give the students who share a student's attempts, that student among them."""
    mates = where(connection, people.c.team == _team_column(person)) if person.student.group else []
    return [person, *(each for each in mates if each.active and each.key != person.key)]


def where(connection: Connection, *conditions: ColumnElement[bool]) -> list[Person]:
    query = select(people.c.key, people.c.body).where(*conditions).order_by(people.c.key)
    rows = connection.execute(query)
    return [replace(msgspec.json.decode(body, type=Person), key=key) for key, body in rows]


def save(connection: Connection, person: Person) -> Person:
    """Add or update a person. One without a link gets a new one."""
    person = replace(person, link=person.link or secrets.token_hex(20))
    body = json_files.compact(person).decode()
    row = {"link": person.link, "team": _team_column(person), "body": body}
    if person.key:
        connection.execute(people.update().where(people.c.key == person.key), row)
        return person
    return replace(
        person, key=connection.scalars(people.insert().returning(people.c.key), row).one()
    )


def _team_column(person: Person) -> str:
    return ascii(person.student.group if person.role == "student" else "")
