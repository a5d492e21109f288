"""`grader review`"""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from grader.cli.common import tell


def review(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A results folder.")],
    marker: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Give this person a link of their own. Repeat for each."),
    ] = None,
    port: Annotated[
        int,
        typer.Option(min=0, max=65535, help="The port; 0 takes the last one, or any that is free."),
    ] = 0,
    hide_names: Annotated[
        bool, typer.Option("--hide-names", help="Start with students' names hidden.")
    ] = False,
    new_links: Annotated[
        bool, typer.Option("--new-links", help="Make every earlier link invalid.")
    ] = False,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Where to listen. Serving others needs --cert.")
    ] = "127.0.0.1",
    cert: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Serve HTTPS with this PEM certificate.")
    ] = None,
    key: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The certificate's private key.")
    ] = None,
    url: Annotated[
        str, typer.Option(metavar="ADDRESS", help="The https:// address that markers open.")
    ] = "",
) -> None:
    """Mark written answers and work through the review queue in a browser, alone or as a team."""
    import signal

    from grader.web.marking.server import Listening, serving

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
        with suppress(KeyboardInterrupt):
            while served.thread.is_alive():
                served.thread.join(1)  # Without a limit, Windows would not notice Ctrl-C.
