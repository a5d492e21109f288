"""The site of `grader review`: the marking pages, each marker's under a secret address."""

import functools
import secrets
from collections.abc import Mapping, Sequence

from flask import Flask, abort, g, request
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import HTTPException

from grader.errors import GraderError
from grader.web.headers import MAX_FORM_BYTES, guarded
from grader.web.listening import LOOPBACK_NAMES
from grader.web.marking.routes import ROUTES, Route, answer
from grader.web.marking.site import Site, Visit

NO_LINK = (
    "This is not a valid marking link. Ask whoever runs `grader review` for yours: it prints the "
    "links when it starts. Every mark that was confirmed is kept."
)


def create_app(
    site: Site, tokens: Mapping[str, str], hosts: Sequence[str] = LOOPBACK_NAMES
) -> Flask:
    """Every address is under a marker's /TOKEN/, which keeps out other people and other pages."""
    app = Flask(__name__, static_folder=None)
    app.config.update(MAX_CONTENT_LENGTH=MAX_FORM_BYTES, TRUSTED_HOSTS=list(hosts))

    @app.before_request
    def admit() -> None:
        sent = request.path.split("/")[1].encode(errors="replace")
        for marker, token in tokens.items():
            if secrets.compare_digest(sent, token.encode()):
                g.marker = marker
                return
        abort(404)

    def view(route: Route, token: str, **parts: str) -> ResponseReturnValue:
        return answer(route, Visit.of(site, g.marker), **parts)

    for route in ROUTES:
        own = functools.partial(view, route)
        app.add_url_rule(f"/<token>/{route.path}", route.page.__name__, own, methods=route.methods)

    @app.errorhandler(GraderError)
    @app.errorhandler(HTTPException)
    def explain(error: GraderError | HTTPException) -> ResponseReturnValue:
        said, status = str(error), 500
        if isinstance(error, HTTPException):
            said, status = error.description or "", error.code or 500
        said, overview = said if "marker" in g else NO_LINK, ""
        if "marker" in g:
            visit = Visit.of(site, g.marker)
            said = visit.error_text(said)
            overview = visit.link("../" * (request.path.count("/") - 2) + "./")
        page = site.templates.get_template("error.html").render(said=said, overview=overview)
        return page, status

    app.after_request(lambda response: guarded(response, site.nonce))
    return app
