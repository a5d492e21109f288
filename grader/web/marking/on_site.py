"""The marking pages as a part of `grader serve`, where a cookie says who is marking."""

import dataclasses
import functools

from flask import Blueprint, abort, current_app, g, url_for
from flask.typing import ResponseReturnValue
from flask_wtf.csrf import generate_csrf

from grader.errors import GraderError
from grader.model.people import name_key
from grader.service.desk import Desk
from grader.store.site import people
from grader.web.access import STAFF, allowed, desk_named, me, service
from grader.web.marking.routes import ROUTES, Route, answer
from grader.web.marking.site import Site, Visit

routes = Blueprint("marking", __name__, url_prefix="/marking/<name>")


def _view(route: Route, name: str, **parts: str) -> ResponseReturnValue:
    desk = desk_named(name)
    if not desk.has_results:
        abort(404, "Nothing has been graded yet.")
    sites: dict[str, Site] = current_app.extensions.setdefault("marking", {})
    site = sites.get(name) or sites.setdefault(name, Site(desk.book))
    g.nonce = site.nonce
    visit = dataclasses.replace(
        Visit.of(site, me().name),
        students=students_of_marker(desk),
        csrf_token=generate_csrf(),
        course_page=url_for("course.home"),
    )
    try:
        return answer(route, visit, **parts)
    except GraderError as error:
        abort(503, visit.error_text(str(error)))


def students_of_marker(desk: Desk) -> frozenset[str] | None:
    """Give the rows that a marker with sections is kept to. None stands for the whole class."""
    if me().role == "instructor" or not me().sections:
        return None
    sections = set(map(name_key, me().sections))
    with service().store.reading() as connection:
        students = (each for each in people.everyone(connection) if each.role == "student")
        own = [each for each in students if sections & set(map(name_key, each.sections))]
    return frozenset(desk.row_ids(own).values())


for _route in ROUTES:
    _own = allowed(*STAFF)(functools.partial(_view, _route))
    functools.update_wrapper(_own, _route.page)
    routes.add_url_rule(f"/{_route.path}", _route.page.__name__, _own, methods=_route.methods)
