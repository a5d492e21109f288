"""The course's people: adding staff, and replacing links."""

from flask import Blueprint, abort, request
from flask.typing import ResponseReturnValue

from grader.errors import GraderError
from grader.model.site import Person, Role
from grader.service.people import enrol, replace_link, set_active, staff_member
from grader.store.site import people
from grader.web.access import allowed, me, service, sign_in
from grader.web.address import link_of
from grader.web.pages import done, render
from grader.web.staff.students import PERSON

routes = Blueprint("people", __name__, url_prefix="/staff/people")


@routes.get("")
@allowed("instructor")
def page() -> ResponseReturnValue:
    with service().store.reading() as connection:
        everyone = people.everyone(connection)
    everyone.sort(key=lambda each: (each.role == "student", each.name.casefold()))
    return render("people.html", everyone=everyone)


@routes.post("")
@allowed("instructor")
def add_staff() -> ResponseReturnValue:
    name, sections, email = (request.form.get(each, "") for each in ("name", "sections", "email"))
    role: Role = "instructor" if request.form.get("role") == "instructor" else "marker"
    try:
        new = staff_member(name, role, sections, email)
    except GraderError as error:
        abort(422, str(error))
    if new.student.id == me().student.id and role != "instructor":
        abort(422, "That is your own name, and you would no longer be an instructor.")
    (person,) = enrol(service().store, [new], me().name, sets_sections=True)
    return done(f"Send {person.name} this link.", ".person", key=person.key)


@routes.get(f"/{PERSON}")
@allowed("instructor")
def person(key: int) -> ResponseReturnValue:
    found = _person(key)
    return render("person.html", person=found, link=link_of(found, service().address))


@routes.post(f"/{PERSON}/link")
@allowed("instructor")
def new_link(key: int) -> ResponseReturnValue:
    changed = replace_link(service().store, _person(key), me().name)
    if key == me().key:
        sign_in(changed)
    return done("The old link no longer works. This is the new one.", ".person", key=key)


@routes.post(f"/{PERSON}/access")
@allowed("instructor")
def set_access(key: int) -> ResponseReturnValue:
    if key == me().key:
        abort(422, "You cannot shut yourself out.")
    changed = set_active(service().store, _person(key), "let-in" in request.form, me().name)
    return done("Let back in." if changed.active else "Shut out.", ".person", key=key)


def _person(key: int) -> Person:
    with service().store.reading() as connection:
        return people.by_key(connection, key) or abort(404, "There is no such person.")
