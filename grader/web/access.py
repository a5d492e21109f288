"""Who is asking, and whether they may. A route that does not say who may use it is closed."""

import hashlib
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from flask import abort, current_app, g, request, session

from grader.model.site import Person, Role
from grader.service.desk import Desk
from grader.service.service import Service
from grader.store.site import people

STAFF: tuple[Role, ...] = ("marker", "instructor")
EVERY_ROLE: tuple[Role, ...] = ("student", *STAFF)
NOT_SIGNED_IN = (
    "You are not signed in. Open your personal link, or come here from your course's page in the "
    "LMS. If the link no longer works, ask your instructor for a new one."
)

_View = TypeVar("_View", bound=Callable[..., object])


class Access(NamedTuple):
    roles: tuple[Role, ...] | None
    """None lets anyone in."""
    by_link: bool = False
    """For programs: a link's secret comes in the Authorization header, and no cookie counts."""
    max_bytes: int | None = None
    """Of a request, where that may be more than a form."""


def allowed(
    *roles: Role, by_link: bool = False, max_bytes: int | None = None
) -> Callable[[_View], _View]:
    def declare(view: _View) -> _View:
        view.access = Access(roles, by_link, max_bytes)  # type: ignore[attr-defined]
        return view

    return declare


def anyone(view: _View) -> _View:
    view.access = Access(None)  # type: ignore[attr-defined]
    return view


def service() -> Service:
    found: Service = current_app.extensions["grader"]
    return found


def me() -> Person:
    """Give the person who is asking, on a route that has roles."""
    person: Person = g.person
    return person


def desk_named(name: str) -> Desk:
    """Find an assignment. For a student, one that has not opened does not exist."""
    desk = service().desks.get(name)
    if desk is None or (me().role == "student" and not desk.is_open):
        abort(404, "This course has no such assignment, or it is not open yet.")
    return desk


def sign_in(person: Person) -> None:
    session.clear()
    session.permanent = True
    session.update(person=person.key, link=_mark_of_link(person))


def identify() -> None:
    """Find who is asking. People are read afresh, so a replaced link ends its sessions at once."""
    g.person = person = None
    with service().store.reading() as connection:
        if access_of_route().by_link:
            token = request.authorization.token if request.authorization else None
            person = people.by_link(connection, token or "")
        elif isinstance(key := session.get("person"), int):
            person = people.by_key(connection, key)
            person = person if person and session.get("link") == _mark_of_link(person) else None
    g.person = person if person and person.active else None


def admit() -> None:
    """Refuse a request before any of its body is read."""
    if request.routing_exception:
        raise request.routing_exception
    access = access_of_route()
    if access.roles is not None:
        if g.person is None:
            abort(401, NOT_SIGNED_IN)
        if me().role not in access.roles:
            abort(403, f"You are signed in as {me().name} ({me().role}), who cannot do this.")
    request.max_content_length = access.max_bytes


def access_of_route() -> Access:
    view = current_app.view_functions.get(request.endpoint or "")
    return getattr(view, "access", Access(()))


def _mark_of_link(person: Person) -> str:
    return hashlib.sha256(person.link.encode()).hexdigest()[:16]
