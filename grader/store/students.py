"""Keep the tables that say which student a fact belongs to, across assignments."""

from sqlalchemy import Connection, select, tuple_

from grader.model.facts import Enrolment, Fact, Rename, student_of
from grader.model.people import lasting_ids, people_of
from grader.model.submission import Student
from grader.store.schema import labels, student_ids, students


def key_for(connection: Connection, assignment: int, fact: Fact) -> int | None:
    """Give the key of the student whom a fact is about, who may be new."""
    if (label := student_of(fact)) is None:
        return None
    key = known = _key_of(connection, assignment, label)
    if isinstance(fact, Rename):
        key = key or _key_of(connection, assignment, fact.old)
        old = (labels.c.assignment_id == assignment, labels.c.label == _plain(fact.old))
        connection.execute(labels.delete().where(*old))
    enrolled = fact.student if isinstance(fact, Enrolment) else Student(label)
    ids = {kind: _plain(value) for kind, value in lasting_ids(enrolled).items()}
    key = key or _from_elsewhere(connection, assignment, ids)
    key = key or int(connection.scalars(students.insert().returning(students.c.id)).one())
    if known is None:
        row = {"assignment_id": assignment, "label": _plain(label), "student_id": key}
        connection.execute(labels.insert(), row)
    for kind, value in ids.items() - _ids_of(connection, key) if ids else ():
        connection.execute(student_ids.insert(), {"kind": kind, "value": value, "student_id": key})
    return key


def _key_of(connection: Connection, assignment: int, label: str) -> int | None:
    own = (labels.c.assignment_id == assignment, labels.c.label == _plain(label))
    return connection.scalars(select(labels.c.student_id).where(*own)).first()


def _ids_of(connection: Connection, key: int) -> set[tuple[str, str]]:
    query = select(student_ids.c.kind, student_ids.c.value).where(student_ids.c.student_id == key)
    return {(kind, value) for kind, value in connection.execute(query)}


def _from_elsewhere(connection: Connection, assignment: int, ids: dict[str, str]) -> int | None:
    """Find the student of another assignment who has these ids."""
    if not ids:
        return None
    here = select(labels).where(
        labels.c.assignment_id == assignment, labels.c.student_id == student_ids.c.student_id
    )
    shared = tuple_(student_ids.c.kind, student_ids.c.value).in_(ids.items())
    query = select(student_ids.c.student_id).where(shared, ~here.exists()).distinct()
    known = {
        f"key {key}": (key, dict(sorted(_ids_of(connection, key))))
        for key in connection.scalars(query).all()
    }
    others = [Student(name, ids=theirs) for name, (_, theirs) in known.items()]
    for person in people_of({"here": [Student("", ids=ids)], "elsewhere": others}):
        if len(person) == 2:
            return int(known[person["elsewhere"].id][0])
    return None


def _plain(text: str) -> str:
    """Spell out what a column cannot hold: NUL, and the lone surrogates of file names."""
    return text.encode(errors="replace").decode().replace("\0", "\\x00")
