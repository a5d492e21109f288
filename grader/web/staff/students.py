"""An assignment's students: who has handed in, and each one's attempts, extension and excuse."""

from flask import Blueprint, abort, request
from flask.typing import ResponseReturnValue

from grader.model.site import Excused, Extended, Person
from grader.store.site import hand_ins, people
from grader.web.access import allowed, desk_named, me, service
from grader.web.marking.queues import alias
from grader.web.pages import done, render, typed_time

routes = Blueprint("students", __name__, url_prefix="/staff/assignments/<name>/students")

PERSON = "<int(max=2147483647):key>"


@routes.get("")
@allowed("instructor")
def page(name: str) -> ResponseReturnValue:
    desk = desk_named(name)
    with service().store.reading() as connection:
        students = people.students(connection)
        last = hand_ins.last_of_each(connection, name)
    ids = desk.row_ids(students) if desk.has_results else {}
    rows = {row.id: row for row in desk.book.rows()} if ids else {}
    lines = [
        (each, last.get(each.key), rows.get(ids.get(each.key, "")))
        for each in sorted(students, key=lambda each: each.name.casefold())
    ]
    # Work may also have come by a download.
    absent = [line for line in lines if not (line[1] or (line[2] and line[2].has_work))]
    shown = absent if "absent" in request.args else lines
    return render("students.html", desk=desk, lines=shown, everyone=len(lines), absent=absent)


@routes.get(f"/{PERSON}")
@allowed("instructor")
def student(name: str, key: int) -> ResponseReturnValue:
    desk, person = desk_named(name), _student(key)
    with service().store.reading() as connection:
        attempts = hand_ins.of_person(connection, person, name)
        mates = people.team_of(connection, person)[1:]
    row = desk.book.row(desk.row_id(person)) if desk.has_results else None
    values = {"attempts": attempts, "mates": mates, "row": row, "alias": alias}
    return render("student.html", desk=desk, person=person, **values)


@routes.post(f"/{PERSON}/extension")
@allowed("instructor")
def extend(name: str, key: int) -> ResponseReturnValue:
    desk, person = desk_named(name), _student(key)
    if (deadline := desk.deadline) is None:
        abort(422, "This assignment has no deadline to extend.")
    until = None if "end" in request.form else typed_time("until", desk.zone)
    if until and until < deadline.moment:
        abort(422, "That is before the due time. Nothing was changed.")
    with service().store.reading() as connection:
        team = people.team_of(connection, person) if "group" in request.form else [person]
    service().change(Extended(tuple(each.key for each in team), until), me().name, name)
    message = "The extension is given." if until else "The extension is ended."
    return done(message, ".student", name=name, key=key)


@routes.post(f"/{PERSON}/excuse")
@allowed("instructor")
def excuse(name: str, key: int) -> ResponseReturnValue:
    is_excused = "end" not in request.form
    service().change(Excused(_student(key).key, is_excused), me().name, desk_named(name).name)
    return done("Excused." if is_excused else "No longer excused.", ".student", name=name, key=key)


def _student(key: int) -> Person:
    with service().store.reading() as connection:
        person = people.by_key(connection, key)
    return person if person and person.role == "student" else abort(404, "No such student.")
