"""The instructor's pages for the LMS: setting it up, linking courses, and the marks sent."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from flask import Blueprint, abort, current_app, request
from flask.typing import ResponseReturnValue

from grader.lms.lti.connection import LmsError
from grader.lms.lti.registration import CUSTOM, NAME
from grader.model.lti import Delivery, GradeColumn, LmsCourse, Platform, Seat
from grader.service.outbox import Outbox, why_not_sent
from grader.store.site import lti, people
from grader.web.access import allowed, me, service
from grader.web.pages import done, render, typed_text
from grader.web.signin.lti import lms
from grader.web.signin.oidc import Provider, single_sign_on

routes = Blueprint("lms", __name__, url_prefix="/staff/lms")

_KEY = "<int(max=2147483647):key>"
_STRANGER = "not in the LMS"
_NO_SHARED_ID = "no member of the course has any of their ids"
_ORDER = ("held", "failed", _STRANGER, "out of date", "not sent", "waiting", "sent")


class Line(NamedTuple):
    """What has become of one student's mark."""

    name: str
    state: str
    reason: str
    delivery: Delivery | None


@routes.get("")
@allowed("instructor")
def page() -> ResponseReturnValue:
    with service().store.reading() as connection:
        courses, columns = lti.find(connection, LmsCourse), lti.find(connection, GradeColumn)
        counts: dict[int, Counter[str]] = {each.key: Counter() for each in columns}
        for delivery in lti.find(connection, Delivery):
            counts.get(delivery.column, Counter())[_state_of(delivery)] += 1
    for key, own in counts.items():
        own[_STRANGER] = _outbox().strangers.get(key, 0)
    return render(
        "lms.html",
        platforms={each.key: each for each in lms().platforms()},
        courses=courses,
        columns=columns,
        counts=counts,
        order=_ORDER,
        desks=service().desks,
        ours=lms().addresses,
        tool_name=NAME,
        custom=CUSTOM,
        invitation=lms().invitation(),
        keys_since=lms().keys().since,
    )


@routes.post("/platforms")
@allowed("instructor")
def add_platform() -> ResponseReturnValue:
    fields = ("issuer", "client_id", "login_url", "token_url", "keys_url")
    issuer, client_id, login_url, token_url, keys_url = map(typed_text, fields)
    platform = Platform(
        issuer=issuer,
        client_id=client_id,
        login_url=login_url,
        token_url=token_url,
        keys_url=keys_url,
        audience=request.form.get("audience", "").strip(),
    )
    with _as_bad_input():
        lms().add_platform(platform, me().name)
    return done("Registered. Now open the tool from your course in the LMS.", ".page")


@routes.post(f"/platforms/{_KEY}/removal")
@allowed("instructor")
def remove_platform(key: int) -> ResponseReturnValue:
    lms().remove(_stored(Platform, key), me().name)
    return done("Removed. Nobody gets in from that LMS any more.", ".page")


@routes.post(f"/courses/{_KEY}")
@allowed("instructor")
def link_course(key: int) -> ResponseReturnValue:
    lms().approve(_stored(LmsCourse, key), me().name)
    return done("Linked. Go back to the LMS, and open the tool again.", ".page")


@routes.post(f"/courses/{_KEY}/members")
@allowed("instructor")
def read_course(key: int) -> ResponseReturnValue:
    if not (course := _stored(LmsCourse, key)).is_approved:
        abort(409, "Link the course first.")
    lms().read_course(course)
    return done(_stored(LmsCourse, key).trouble or "The members are up to date.", ".page")


@routes.post(f"/courses/{_KEY}/removal")
@allowed("instructor")
def remove_course(key: int) -> ResponseReturnValue:
    lms().remove(_stored(LmsCourse, key), me().name)
    return done("Removed. Nobody gets in from that course, and no marks go to it.", ".page")


@routes.get(f"/columns/{_KEY}")
@allowed("instructor")
def column(key: int) -> ResponseReturnValue:
    own = _stored(GradeColumn, key)
    desk = service().desks.get(own.assignment) or abort(404, "That assignment is gone.")
    lines = sorted(_lines_of(own), key=lambda e: (_ORDER.index(e.state), e.name.casefold()))
    course = _stored(LmsCourse, own.course)
    return render("lms_column.html", column=own, course=course, desk=desk, lines=lines)


@routes.post(f"/columns/{_KEY}")
@allowed("instructor")
def try_again(key: int) -> ResponseReturnValue:
    own = _stored(GradeColumn, key)
    if subject := request.form.get("replace"):
        mark, name = request.form.get("score", type=float), request.form.get("name", subject)
        if not _outbox().force(own, subject, mark, name[:200], me().name):
            abort(409, "That mark has changed, or is no longer held. Nothing was replaced.")
    else:
        _outbox().try_again(own)
    return done("On its way. Load this page again in a moment.", ".column", key=key)


@routes.post(f"/columns/{_KEY}/removal")
@allowed("instructor")
def remove_column(key: int) -> ResponseReturnValue:
    lms().remove(_stored(GradeColumn, key), me().name)
    return done("Forgotten. It comes back if it is still in the LMS.", ".page")


@routes.post("/keys")
@allowed("instructor")
def rotate_keys() -> ResponseReturnValue:
    lms().rotate_keys(me().name)
    return done("The site now signs with its next key.", ".page")


@routes.post("/single-sign-on")
@allowed("instructor")
def set_provider() -> ResponseReturnValue:
    if "end" in request.form:
        single_sign_on().use(None, me().name)
        return done("Single sign-on has ended.", ".page")
    with _as_bad_input():
        provider = Provider(*map(typed_text, ("issuer", "client_id", "secret")))
        single_sign_on().use(provider, me().name)
    return done("The sign-in page now has a button for it.", ".page")


def _lines_of(own: GradeColumn) -> Iterator[Line]:
    marks = {person.key: mark for person, mark in service().published_marks(own.assignment)}
    with service().store.reading() as connection:
        seats = lti.find(connection, Seat)
        rows = {each.subject: each for each in lti.find(connection, Delivery, column=own.key)}
        students = [each for each in people.everyone(connection) if each.role == "student"]
    subjects = {each.person: each.subject for each in seats if each.course == own.course}
    elsewhere = {each.person for each in seats} - subjects.keys()
    for person in students:
        row, mark = rows.get(subjects.get(person.key, "")), marks.get(person.key)
        if row:
            yield Line(person.name, _state_of(row), row.reason, row)
        elif person.active and person.key not in elsewhere:
            if reason := why_not_sent(mark):
                yield Line(person.name, "not sent", reason, None)
            elif person.key in subjects:
                yield Line(person.name, "waiting", "", None)
            else:
                yield Line(person.name, _STRANGER, _NO_SHARED_ID, None)


def _state_of(delivery: Delivery) -> str:
    if delivery.state == "withdrawn":
        return "not sent" if delivery.last_sent is None else "out of date"
    return "failed" if delivery.state == "waiting" and delivery.failures else delivery.state


def _stored(kind: type[lti.Record], key: int) -> lti.Record:
    with service().store.reading() as connection:
        return lti.first(connection, kind, key=key) or abort(404, "That has been removed.")


def _outbox() -> Outbox:
    found: Outbox = current_app.extensions["outbox"]
    return found


@contextmanager
def _as_bad_input() -> Iterator[None]:
    try:
        yield
    except LmsError as error:
        abort(422, f"{error} Nothing was changed.")
