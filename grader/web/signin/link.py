"""Sign in by a personal link, see that link again, and sign out."""

from flask import Blueprint, abort, g, redirect, request, session, url_for
from flask.typing import ResponseReturnValue

from grader.service.people import replace_link
from grader.store.site import people
from grader.web.access import EVERY_ROLE, allowed, anyone, me, service, sign_in
from grader.web.address import link_of
from grader.web.pages import done, render

routes = Blueprint("link", __name__)


@routes.route("/link/<secret>", methods=["GET", "POST"])
@anyone
def enter(secret: str) -> ResponseReturnValue:
    with service().store.reading() as connection:
        person = people.by_link(connection, secret)
    if not (person and person.active):
        abort(404, "This link does not work, or no longer. Ask your instructor for a new one.")
    # Otherwise a classmate's link, sent under any pretext, would collect the next hand-in.
    if g.person and g.person.key != person.key and request.method != "POST":
        return render("switch.html", other=person)
    if not (g.person and g.person.key == person.key):
        sign_in(person)
    return redirect(url_for("link.front"), 303)


@routes.get("/")
@allowed(*EVERY_ROLE)
def front() -> ResponseReturnValue:
    return redirect(url_for("student.home" if me().role == "student" else "course.home"))


@routes.get("/me")
@allowed(*EVERY_ROLE)
def own_link() -> ResponseReturnValue:
    return render("me.html", link=link_of(me(), service().address))


@routes.post("/me/link")
@allowed(*EVERY_ROLE)
def replace_own_link() -> ResponseReturnValue:
    sign_in(replace_link(service().store, me(), me().name))
    return done("You have a new link. The old one no longer works.", "link.own_link")


@routes.post("/sign-out")
@allowed(*EVERY_ROLE)
def sign_out() -> ResponseReturnValue:
    session.clear()
    g.person = None
    return render("error.html", heading="Signed out", said="Open your link to come back.")
