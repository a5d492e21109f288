"""The addresses that an LMS uses: sign-in by LTI 1.3, choosing an assignment, and registration.

A launch signs a browser in only if that browser began it, which a cookie shows. Browsers block
such cookies in a frame, so a framed launch moves to a new tab first. Choosing an assignment has to
stay in the LMS's frame, and so signs nobody in and needs no cookie.
"""

import secrets
from contextlib import closing
from urllib.parse import urlencode

from flask import Blueprint, Response, abort, current_app, g, redirect, request, url_for
from flask.typing import ResponseReturnValue
from itsdangerous import BadData, URLSafeTimedSerializer
from werkzeug.wrappers import Response as BaseResponse

from grader.checks.suite import Suite
from grader.errors import GraderError
from grader.lms.lti.connection import LmsError, checked_url
from grader.lms.lti.deep_linking import signed_choice
from grader.lms.lti.launch import LASTS, Launch, Refused, login_address, read_launch
from grader.lms.lti.registration import CHOOSING
from grader.model.assignment import load_assignment
from grader.model.lti import Platform
from grader.service.lms import Lms, NotApproved
from grader.web.access import anyone, service, sign_in
from grader.web.pages import render

routes = Blueprint("lti", __name__, url_prefix="/lti")

_START_AGAIN = "Go back to the LMS, and open the link again."


def lms() -> Lms:
    found: Lms = current_app.extensions["outbox"].lms
    return found


@routes.route("/login", methods=["GET", "POST"])
@anyone
def login() -> ResponseReturnValue:
    asked = request.values.to_dict()
    platform = _platform_asking(asked.get("iss", ""), asked.get("client_id", ""))
    if not asked.get("login_hint"):
        raise Refused(f"The LMS did not say who you are. {_START_AGAIN}")
    is_framed = request.headers.get("Sec-Fetch-Dest") in ("iframe", "frame")
    if is_framed and not asked.get("target_link_uri", "").endswith(CHOOSING):
        return render("lti_new_tab.html", address=f"{lms().addresses.login}?{urlencode(asked)}")
    # Nothing is stored yet, so a stranger's requests fill no table.
    nonce = secrets.token_hex(16)
    state = _states().dumps([platform.key, nonce])
    reply = redirect(login_address(platform, asked, lms().addresses.launch, state, nonce), 303)
    _set_cookie(reply, nonce, int(LASTS.total_seconds()))
    return reply


@routes.post("/launch")
@anyone
def launch() -> ResponseReturnValue:
    try:
        key, nonce = _states().loads(request.form.get("state", ""), int(LASTS.total_seconds()))
    except BadData:
        raise Refused(f"This sign-in has expired, or did not begin here. {_START_AGAIN}") from None
    if error := request.form.get("error"):
        raise Refused(f"The LMS did not sign you in ({error[:60]}). {_START_AGAIN}")
    platform = next((each for each in lms().platforms() if each.key == key), None)
    if platform is None:
        raise Refused("That LMS is no longer registered here.")
    said = read_launch(request.form.get("id_token", ""), platform, nonce, lms().platform_keys)
    if not (said.choosing or _cookie_name(nonce) in request.cookies):
        raise Refused(
            "This sign-in did not begin in this browser, or it has been used, or its cookie was "
            "blocked. Go back to the LMS, and open the link in a new tab."
        )
    person = lms().admit(said, nonce)
    if said.choosing:
        if person.role != "instructor":
            raise Refused("Only an instructor of the site can link an assignment.")
        return _choices(said)
    sign_in(person)
    desk = service().desks.get(said.assignment)
    if desk and person.role == "student":
        page = url_for("student.assignment", name=desk.name)
    elif desk and person.role == "instructor":
        page = url_for("assignment.page", name=desk.name)
    else:
        page = url_for("link.front")
    reply = redirect(page, 303)
    _set_cookie(reply, nonce, 0)
    return reply


@routes.get("/jwks")
@anyone
def keys() -> ResponseReturnValue:
    return lms().keys().published()


@routes.get("/register/<secret>")
@anyone
def register(secret: str) -> ResponseReturnValue:
    if not lms().is_invitation(secret):
        raise Refused(
            "This address has been used, or is mistyped. Ask the instructor for it again."
        )
    if not (configuration := request.args.get("openid_configuration")):
        abort(422, "Paste this address into the LMS, where it asks for a tool's registration URL.")
    lms().register(secret, configuration, request.args.get("registration_token", ""))
    g.nonce = secrets.token_urlsafe(16)
    return render("lti_registered.html", nonce=g.nonce)


@routes.before_request
def _as_a_stranger() -> None:
    """Any site may frame these pages, so they show nothing of a session."""
    g.person = None


@routes.after_request
def _allow_frames(reply: Response) -> Response:
    scripts = f"'nonce-{g.nonce}'" if "nonce" in g else "'none'"
    policy = f"default-src 'none'; script-src {scripts}; style-src 'unsafe-inline'; base-uri 'none'"
    reply.headers["Content-Security-Policy"] = policy
    return reply


@routes.errorhandler(Refused)
@routes.errorhandler(LmsError)
def _explain(error: GraderError) -> ResponseReturnValue:
    status = 403 if isinstance(error, Refused) else 502
    heading = "Not linked yet" if isinstance(error, NotApproved) else "That did not work"
    return render("error.html", heading=heading, said=str(error), is_framed=True), status


def _platform_asking(issuer: str, client_id: str) -> Platform:
    found = [e for e in lms().platforms() if e.issuer == issuer and client_id in ("", e.client_id)]
    if len(found) != 1:
        raise Refused(
            "This site is not registered with the LMS that you came from, or cannot tell which "
            "registration is meant. Its instructor can mend that on the page LMS."
        )
    return found[0]


def _choices(said: Launch) -> str:
    """Show a form for each assignment, which takes its signed choice straight to the LMS."""
    assert said.choosing
    ours, key = lms().addresses, lms().keys().current
    back = checked_url(str(said.choosing.get("deep_link_return_url", "")), ours.site)
    choices = []
    for name, desk in service().desks.items():
        points = _points_of(name)
        message = points is not None and signed_choice(
            said, key, ours.launch, name, desk.title, points
        )
        choices.append((desk.title, points, message))
    return render("lti_choose.html", back=back, choices=choices)


def _points_of(name: str) -> float | None:
    """Add up an assignment's points without running it. None if it cannot be read."""
    try:
        assignment = load_assignment(service().home.course, name)
        with closing(Suite(assignment.check_files, assignment.checks_folder)) as suite:
            return round(sum(each.points for each in suite.checks()), 6)
    except GraderError:
        return None


def _states() -> URLSafeTimedSerializer:
    return URLSafeTimedSerializer(current_app.config["SECRET_KEY"], salt="lti state")


def _is_secure() -> bool:
    return service().address.startswith("https://")


def _cookie_name(nonce: str) -> str:
    """Name one launch's cookie. With the prefix, no neighbouring host can set it."""
    return f"{'__Host-' * _is_secure()}lti-{nonce}"


def _set_cookie(reply: BaseResponse, nonce: str, seconds: int) -> None:
    # It must come back with a form that the LMS posts. Only a secure cookie may ask for that.
    same_site = "None" if _is_secure() else None
    reply.set_cookie(
        _cookie_name(nonce), "1", seconds, secure=_is_secure(), httponly=True, samesite=same_site
    )
