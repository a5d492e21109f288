"""The marking site's routes, and its access control."""

import secrets
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext

from flask import Flask, Response, abort, g, request
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import HTTPException

from grader.errors import GraderError
from grader.web.marking import pages, sheet
from grader.web.marking.groups.audit import audit_page, take_audit
from grader.web.marking.groups.page import decide_group, groups_page
from grader.web.marking.site import Site, Visit

MAX_FORM_BYTES = 200_000
LOOPBACK_NAMES = ("127.0.0.1", "localhost")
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

    def add(path: str, page: Callable[..., ResponseReturnValue], *methods: str) -> None:
        def view(token: str, **parts: str) -> ResponseReturnValue:
            _ = request.form  # A slow sender must not hold the lock.
            # Only a page about the whole class waits until an edited item has rescored it.
            if page not in (sheet.mark, sheet.claim):
                site.book.catch_up()
                site.book.derive_rows()
            locks_for_itself = page in (pages.change_rubric, decide_group)
            with nullcontext() if locks_for_itself else site.book.locked():
                site.book.derive_rows(0)
                return page(Visit.of(site, g.marker), **parts)

        app.add_url_rule(f"/<token>/{path}", page.__name__, view, methods=methods)

    add("", pages.home, "GET")
    add("mark", sheet.mark, "GET", "POST")
    add("claim", sheet.claim, "POST")
    add("rubric", pages.rubric_page, "GET")
    add("rubric", pages.change_rubric, "POST")
    add("groups", groups_page, "GET")
    add("groups", decide_group, "POST")
    add("audit", audit_page, "GET")
    add("audit", take_audit, "POST")
    add("download", pages.download, "GET")
    add("results/<path:name>", pages.result_file, "GET")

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

    @app.after_request
    def guard(response: Response) -> Response:
        response.headers.update(
            {
                "Content-Security-Policy": (
                    f"default-src 'none'; script-src 'nonce-{site.nonce}'; img-src data:; "
                    "connect-src 'self'; style-src 'unsafe-inline'; form-action 'self'; "
                    "base-uri 'none'; frame-ancestors 'none'"
                ),
                "Referrer-Policy": "no-referrer",
                "X-Content-Type-Options": "nosniff",
                "Cache-Control": "no-store",
            }
        )
        return response

    return app
