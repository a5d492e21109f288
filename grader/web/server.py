"""Run a course's site: the pages in front, and the graders behind."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from urllib.parse import urlsplit
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from werkzeug.middleware.proxy_fix import ProxyFix

from grader.service.service import Service
from grader.service.staffing import staffed
from grader.web.address import settle_address
from grader.web.app import create_app
from grader.web.listening import Listening, listen, tls_of


@contextmanager
def serving(service: Service, listening: Listening) -> Iterator[threading.Thread]:
    """Serve in the background, and give the thread that answers."""
    tls = tls_of(listening)
    listening, service.address = settle_address(service.store, listening, service.workshop.tell)
    site = create_app(service)
    app: WSGIApplication = site
    outbox = site.extensions.get("outbox")
    if listening.url:
        app = _under(urlsplit(service.address).path, app)
    if listening.url and not tls:  # Only a proxy on this machine can reach it.
        app = ProxyFix(app, x_for=1, x_proto=1)
    server = listen(app, listening.host, [listening.port], tls)
    answering = threading.Thread(target=server.serve, daemon=True)
    answering.start()
    with staffed(service), outbox.running() if outbox else nullcontext():
        try:
            yield answering
        finally:
            server.stop()


def _under(prefix: str, app: WSGIApplication) -> WSGIApplication:
    """Make addresses begin with the path of --url, whether or not a proxy takes that off."""

    def prefixed(environ: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
        path = environ.get("PATH_INFO", "")
        below = path.removeprefix(prefix) if f"{path}/".startswith(f"{prefix}/") else path
        return app({**environ, "SCRIPT_NAME": prefix, "PATH_INFO": below}, start)

    return prefixed
