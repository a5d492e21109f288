"""Serve one results folder's marking pages, for `grader review`."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from grader.results.background import write_when_quiet
from grader.web.listening import LOOPBACK_NAMES, Listening, free_port, listen, public_name, tls_of
from grader.web.marking.app import create_app
from grader.web.marking.links import Links
from grader.web.marking.site import Site

ON_THIS_MACHINE = Listening()


@dataclass(frozen=True)
class Served:
    links: dict[str, str]
    """By marker, the user's own first."""
    address: tuple[str, int]
    thread: threading.Thread


@contextmanager
def serving(
    folder: Path,
    listening: Listening = ON_THIS_MACHINE,
    markers: Sequence[str] = (),
    hide_names: bool = False,
    new_links: bool = False,
) -> Iterator[Served]:
    """Serve in the background. When this is left, the class's files are complete."""
    name, tls = public_name(listening), tls_of(listening)
    site = Site.of_folder(folder, hide_names)
    # The token is in the path. A cookie would go to every other server on this machine too.
    links = Links(folder, markers, new_links)
    app = create_app(site, links.tokens, [*LOOPBACK_NAMES, name])
    ports = (
        [listening.port] if listening.port else [*filter(None, [links.last_port]), free_port(), 0]
    )
    server = listen(app, listening.host, ports, tls)
    port, over = int(server.bind_addr[1]), threading.Event()
    answering = threading.Thread(target=server.serve, daemon=True)
    writing = threading.Thread(target=write_when_quiet, args=(site.book, over), daemon=True)
    answering.start()
    writing.start()
    try:
        links.keep(port)
        base = listening.address(port)
        addresses = {marker: f"{base}/{token}/" for marker, token in links.tokens.items()}
        yield Served(addresses, (str(server.bind_addr[0]), port), answering)
    finally:
        over.set()
        server.stop()
        writing.join()
        site.book.write_all()
