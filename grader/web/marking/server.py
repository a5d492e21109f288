"""Serving the marking site: to this machine or, when that is asked for, to others over HTTPS."""

import ipaddress
import socket
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from cheroot.ssl.builtin import BuiltinSSLAdapter
from cheroot.wsgi import Server
from flask import Flask

from grader.errors import GraderError
from grader.results.gradebook import Gradebook
from grader.web.marking.app import LOOPBACK_NAMES, create_app
from grader.web.marking.links import Links
from grader.web.marking.site import Site

LOOPBACK = "127.0.0.1"
THREADS = 16
MAX_HEADER_BYTES = 65_536
QUIET_SECONDS = 2.0
REST_FACTOR = 20
"""Rewriting the class's files is followed by a rest this many times as long."""


@dataclass(frozen=True)
class Listening:
    host: str = LOOPBACK
    port: int = 0
    """With 0, the port of the last time if it is free, or else any."""
    certificate: Path | None = None
    key: Path | None = None
    url: str = ""
    """Where markers reach the site, if that is not `host` and `port`."""


@dataclass(frozen=True)
class Served:
    links: dict[str, str]
    """By marker, the user's own first."""
    address: tuple[str, int]
    thread: threading.Thread


@contextmanager
def serving(
    folder: Path,
    listening: Listening = Listening(),
    markers: Sequence[str] = (),
    hide_names: bool = False,
    new_links: bool = False,
) -> Iterator[Served]:
    """Serve in the background. When this is left, the class's files are complete."""
    name, tls = _public_name(listening), _tls(listening)
    site = Site(folder, hide_names)
    # The token is in the path. A cookie would go to every other server on this machine too.
    links = Links(folder, markers, new_links)
    app = create_app(site, links.tokens, [*LOOPBACK_NAMES, name])
    ports = (
        [listening.port] if listening.port else [*filter(None, [links.last_port]), _free_port(), 0]
    )
    server = _listen(app, listening.host, ports, tls)
    port, over = int(server.bind_addr[1]), threading.Event()
    answering = threading.Thread(target=server.serve, daemon=True)
    writing = threading.Thread(target=_write_when_quiet, args=(site.book, over), daemon=True)
    answering.start()
    writing.start()
    try:
        links.keep(port)
        base = listening.url.rstrip("/") or f"{'https' if tls else 'http'}://{name}:{port}"
        addresses = {marker: f"{base}/{token}/" for marker, token in links.tokens.items()}
        yield Served(addresses, (str(server.bind_addr[0]), port), answering)
    finally:
        over.set()
        server.stop()
        writing.join()
        site.book.write_all()


def _public_name(listening: Listening) -> str:
    """Give the host name of the links. Refuses to send marks over a network in the clear."""
    host, own, everywhere = listening.host, listening.host == "localhost", not listening.host
    with suppress(ValueError):
        number = ipaddress.ip_address(host)
        own, everywhere = number.is_loopback, number.is_unspecified
        host = f"[{host}]" if number.version == 6 else host
    if not own and not listening.certificate:
        raise GraderError(
            f"--host {listening.host} would serve students' work to other machines without HTTPS. "
            "Add --cert and --key, or leave out --host and put a proxy on this machine in front, "
            "with --port and --url."
        )
    if not listening.url:
        return socket.getfqdn() if everywhere else host
    if not (listening.certificate or listening.port):
        raise GraderError("--url needs --port, the port that the proxy passes requests on to.")
    with suppress(ValueError):
        url = urlsplit(listening.url)
        if url.scheme == "https" and url.hostname and not (url.query or url.fragment):
            return f"[{url.hostname}]" if ":" in url.hostname else url.hostname
    raise GraderError(f"--url {listening.url} must be an address like https://marks.example.edu.")


def _tls(listening: Listening) -> BuiltinSSLAdapter | None:
    certificate, key = listening.certificate, listening.key
    if certificate is None:
        if key:
            raise GraderError("--key needs --cert, the certificate that goes with it.")
        return None
    try:
        return BuiltinSSLAdapter(str(certificate), str(key or certificate))
    except OSError as error:
        raise GraderError(
            f"{certificate} and {key or 'the key in it'} cannot be used for HTTPS: "
            f"{error.strerror}. Give --cert and --key a certificate and its key, in PEM files."
        ) from error


def _free_port() -> int:
    """Find one ahead: a port that cheroot picks itself stays blocked across a restart."""
    with socket.create_server((LOOPBACK, 0)) as probe:
        return int(probe.getsockname()[1])


def _listen(app: Flask, host: str, ports: Sequence[int], tls: BuiltinSSLAdapter | None) -> Server:
    """Take the first of these ports that is free. Addresses hold tokens, and none is logged."""
    for port in ports:
        server = Server((host, port), app, numthreads=THREADS, request_queue_size=128)
        server.ssl_adapter = tls
        server.max_request_header_size = MAX_HEADER_BYTES
        try:
            server.prepare()
        except OSError as error:
            cause = error
        else:
            return server
    raise GraderError(
        f"Cannot listen on {host}, port {port}: {cause}. Leave out --port to take a free one."
    )


def _write_when_quiet(book: Gradebook, over: threading.Event) -> None:
    """Keep the files current. index.html and marks.json grow with the class, and await a pause."""
    before, rested_at = book.ledger.last_save, 0.0
    while not over.wait(QUIET_SECONDS):
        last = book.ledger.last_save
        try:
            while book.has_unwritten_students and not over.is_set():
                book.write_students(QUIET_SECONDS)
            if last == before and book.is_behind and (started := time.monotonic()) > rested_at:
                book.write_all()
                rested_at = started + REST_FACTOR * (time.monotonic() - started)
        except GraderError as error:
            book.trouble = str(error)
        before = last
