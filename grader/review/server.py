"""Serving the review page to this machine alone."""

import secrets
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from werkzeug.serving import BaseWSGIServer, WSGIRequestHandler, make_server

from grader.errors import GraderError
from grader.review.app import create_app

HOST = "127.0.0.1"


class _Quiet(WSGIRequestHandler):
    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        """Every address holds the token, so none is logged."""


@contextmanager
def serving(
    folder: Path, port: int = 0, hide_names: bool = False
) -> Iterator[tuple[BaseWSGIServer, str]]:
    """A server that is ready for `serve_forever`, and the address to open."""
    # The token is in the path. A cookie would go to every other server on this machine too.
    token = secrets.token_urlsafe(24)
    app = create_app(folder, token, hide_names)
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        raise GraderError(
            f"Cannot listen on port {port}: {error.strerror}. Leave out --port to take a free one."
        ) from error
    with (
        listener,
        make_server(HOST, port, app, True, request_handler=_Quiet, fd=listener.fileno()) as server,
    ):
        yield server, f"http://{HOST}:{listener.getsockname()[1]}/{token}/"
