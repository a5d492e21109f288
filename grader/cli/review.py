"""`grader review`"""

from pathlib import Path
from typing import Annotated

import typer


def review(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A results folder.")],
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="The port on this machine; 0 takes a free one.")
    ] = 0,
    hide_names: Annotated[
        bool, typer.Option("--hide-names", help="Start with students' names hidden.")
    ] = False,
) -> None:
    """Mark written answers and work through the review queue, in a local web page."""
    from grader.review.server import serving

    with serving(folder, port, hide_names) as (server, address):
        typer.echo("Open this address. Marks are saved as you give them; Ctrl-C ends.", err=True)
        typer.echo(address)
        server.serve_forever()
