"""The site of `grader serve`: its parts, its cookies and its error page."""

import hashlib
import importlib.util
from datetime import timedelta
from urllib.parse import urlsplit

from flask import Flask, g, request
from flask.typing import ResponseReturnValue
from flask_wtf.csrf import CSRFError
from werkzeug.exceptions import HTTPException, RequestEntityTooLarge, SecurityError, TooManyRequests

from grader.errors import GraderError
from grader.service.home import SECRET
from grader.service.service import Service
from grader.web import access
from grader.web.guards import MAX_HAND_IN_BYTES, MB, csrf, limiter
from grader.web.headers import MAX_FORM_BYTES, guarded
from grader.web.listening import LOOPBACK_NAMES
from grader.web.marking import on_site
from grader.web.pages import render
from grader.web.signin import link
from grader.web.staff import assignment, course, people, students
from grader.web.student import api, pages

SESSION_DAYS = 14
_PARTS = (link, pages, api, course, assignment, students, people, on_site)


def create_app(service: Service) -> Flask:
    """The service must know its address by now."""
    address, secret = urlsplit(service.address), service.store.value(SECRET) or ""
    site_id = hashlib.sha256(secret.encode()).hexdigest()[:8]
    app = Flask(__name__, static_folder=None)
    app.extensions["grader"] = service
    app.config.update(
        SECRET_KEY=secret,
        # Browsers do not keep the cookies of two ports apart, and each course has a port.
        SESSION_COOKIE_NAME=f"grader-{site_id}",
        SESSION_COOKIE_PATH=address.path or "/",
        SESSION_COOKIE_SAMESITE="Lax",
        SESSION_COOKIE_SECURE=address.scheme == "https",
        PERMANENT_SESSION_LIFETIME=timedelta(days=SESSION_DAYS),
        SESSION_REFRESH_EACH_REQUEST=False,
        MAX_CONTENT_LENGTH=MAX_FORM_BYTES,
        TRUSTED_HOSTS=[*LOOPBACK_NAMES, address.netloc],
        WTF_CSRF_TIME_LIMIT=None,
        WTF_CSRF_SSL_STRICT=False,  # That needs a referrer, which no page sends.
    )

    @app.before_request
    def identify() -> None:
        g.site_id = site_id
        access.identify()

    # These run in this order, so a stranger's request is counted and refused unread.
    limiter.init_app(app)
    app.before_request(access.admit)
    csrf.init_app(app)
    for part in _PARTS:
        app.register_blueprint(part.routes)
    csrf.exempt(api.routes)
    if all(map(importlib.util.find_spec, ("pylti1p3", "authlib"))):
        from grader.web.signin import extra

        extra.add_to(app, service)
    for kind in (GraderError, OSError, HTTPException):
        app.register_error_handler(kind, _explain)
    app.after_request(lambda response: guarded(response, g.get("nonce")))
    return app


def _explain(error: Exception) -> ResponseReturnValue:
    status, said = _status_and_words(error)
    if access.access_of_route().by_link:
        return {"error": said}, status
    if isinstance(error, SecurityError):  # No address can be made for a host that is not ours.
        return said, status, {"Content-Type": "text/plain"}
    return render("error.html", said=said), status


def _status_and_words(error: Exception) -> tuple[int, str]:
    match error:
        case CSRFError():
            return 400, "This form is out of date, and nothing was done. Load its page again."
        case RequestEntityTooLarge():
            return 413, (
                f"That is too large, and nothing was stored. A hand-in may have "
                f"{MAX_HAND_IN_BYTES // MB} MB: clear the outputs, and leave out the data."
            )
        case TooManyRequests():
            return 429, f"That is over the limit of {error.description}. Nothing was stored."
        case HTTPException():
            return error.code or 500, error.description or ""
    person = g.get("person")
    if person and person.role != "student":
        return 503, str(error)
    # The cause may name the server's files, or a hidden check.
    access.service().trouble.note(str(error))
    lost = " You have no receipt." * (request.endpoint == "student.hand_in")
    return 503, f"The site cannot do this just now.{lost} Try again in a minute."
