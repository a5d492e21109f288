"""`grader review`"""

from pathlib import Path
from typing import Annotated

import typer

from grader.cli.common import Certificate, Host, Key, Markers, Port, Url, tell, until_stopped


def review(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A results folder.")],
    marker: Markers = None,
    port: Port = 0,
    hide_names: Annotated[
        bool, typer.Option("--hide-names", help="Start with students' names hidden.")
    ] = False,
    new_links: Annotated[
        bool, typer.Option("--new-links", help="Make every earlier link invalid.")
    ] = False,
    host: Host = "127.0.0.1",
    cert: Certificate = None,
    key: Key = None,
    url: Url = "",
) -> None:
    """Mark written answers and work through the review queue in a browser, alone or as a team."""
    import signal

    from grader.web.listening import Listening
    from grader.web.marking.server import serving

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    listening = Listening(host, port, cert, key, url)
    with serving(folder, listening, marker or (), hide_names, new_links) as served:
        own, *others = served.links
        tell("Open this address. Marks are saved as you give them; Ctrl-C ends.")
        typer.echo(served.links[own])
        if others:
            tell(
                "Send each marker their own link. Whoever has one can see all work and give marks."
            )
        for name in others:
            typer.echo(f"{served.links[name]}  {name}")
        until_stopped(served.thread)
