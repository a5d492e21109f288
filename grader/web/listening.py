"""Listen on this machine or, when that is asked for, for other machines over HTTPS."""

import ipaddress
import socket
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit
from wsgiref.types import WSGIApplication

from cheroot.ssl.builtin import BuiltinSSLAdapter
from cheroot.wsgi import Server

from grader.errors import GraderError

LOOPBACK = "127.0.0.1"
LOOPBACK_NAMES = (LOOPBACK, "localhost")
THREADS = 32
MAX_HEADER_BYTES = 65_536
MAX_BODY_BYTES = 100_000_000
"""A larger request is not read at all. Pages refuse much less, in words of their own."""


@dataclass(frozen=True)
class Listening:
    host: str = LOOPBACK
    port: int = 0
    """With 0, the port of the last time if it is free, or else any."""
    certificate: Path | None = None
    key: Path | None = None
    url: str = ""
    """Where people reach the site, if that is not `host` and `port`."""

    def address(self, port: int) -> str:
        """Give what links begin with, once the port is known."""
        scheme = "https" if self.certificate else "http"
        return self.url.rstrip("/") or f"{scheme}://{public_name(self)}:{port}"


def public_name(listening: Listening) -> str:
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


def tls_of(listening: Listening) -> BuiltinSSLAdapter | None:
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


def free_port() -> int:
    """Find one ahead: a port that cheroot picks itself stays blocked across a restart."""
    with socket.create_server((LOOPBACK, 0)) as probe:
        return int(probe.getsockname()[1])


def listen(
    app: WSGIApplication, host: str, ports: Sequence[int], tls: BuiltinSSLAdapter | None
) -> Server:
    """Take the first of these ports that is free. Addresses hold tokens, and none is logged."""
    for port in ports:
        server = Server((host, port), app, numthreads=THREADS, request_queue_size=1024)
        server.ssl_adapter = tls
        server.max_request_header_size = MAX_HEADER_BYTES
        server.max_request_body_size = MAX_BODY_BYTES
        try:
            server.prepare()
        except OSError as error:
            cause = error
        else:
            return server
    raise GraderError(f"Cannot listen on {host}, port {port}: {cause}. Give another with --port.")
