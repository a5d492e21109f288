"""`grader pull` and `grader push`."""

import contextlib
import importlib.util
import os
import re
from collections.abc import Iterable, Iterator
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from grader.cli.common import progress, tell
from grader.errors import GraderError

if TYPE_CHECKING:
    from grader.lms.canvas.client import Client

TOKEN_VARIABLE = "CANVAS_TOKEN"

Url = Annotated[
    str, typer.Argument(metavar="ADDRESS", help="The assignment's address, from the browser.")
]


class Attach(StrEnum):
    BOTH = "both"
    PAGE = "page"
    NOTEBOOK = "notebook"


def pull(
    address: Url,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to fill or to update.")],
) -> None:
    """Fetch an assignment's submissions from Canvas. The token is read from CANVAS_TOKEN."""
    with _connected(address) as client:
        from grader.lms.canvas.pull import pull as pull_into

        summary = pull_into(client, out, progress)
    _say(summary.lines)
    raise typer.Exit(int(summary.failed))


def push(
    results: Annotated[Path, typer.Argument(metavar="DIR", help="The results of `grader grade`.")],
    address: Url,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Send without asking.")] = False,
    only: Annotated[
        list[str] | None, typer.Option(metavar="STUDENT", help="Send this student's alone.")
    ] = None,
    force: Annotated[
        list[str] | None,
        typer.Option(metavar="STUDENT", help="Send although Canvas has another grade or work."),
    ] = None,
    attach: Annotated[
        Attach, typer.Option(case_sensitive=False, help="The form of the feedback.")
    ] = Attach.BOTH,
) -> None:
    """Send final marks and feedback to Canvas, after showing what would change."""
    with _connected(address) as client:
        from grader.lms.canvas.preview import preview
        from grader.lms.canvas.push import Push, only_push, renderers_for
        from grader.results.folder import Results

        folder = Results(results)
        with only_push(folder):
            sending = Push(client, folder, only or (), force or ())
            _say([*preview(sending.plan), *folder.unopened_doubts()])
            count = sum(len(each.members) for each in sending.plan.changes if not each.is_made)
            if not count:
                _say(["Nothing to send."])
                return
            if not (yes or _confirmed(count)):
                _say(["Nothing was sent. To send, answer y or add --yes."])
                raise typer.Exit(1)
            summary = sending.send(renderers_for(attach.value), progress)
    _say(summary.lines)
    raise typer.Exit(int(summary.failed))


@contextlib.contextmanager
def _connected(text: str) -> Iterator["Client"]:
    from grader.lms.canvas.address import parse_address

    address = parse_address(text)
    if importlib.util.find_spec("canvasapi") is None:
        raise GraderError(
            "This needs canvasapi. Install the grader with its extra: in the grader's folder, "
            'run pip install ".[canvas]".'
        )
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    if not re.fullmatch(r"[!#-&(-~]+", token):
        raise GraderError(
            f"Put an access token, with no quotes or spaces in it, in the environment variable "
            f"{TOKEN_VARIABLE}. Canvas makes one at {address.origin}/profile/settings."
        )
    from grader.lms.canvas.client import Client

    with contextlib.closing(Client(address, token, tell)) as client:
        try:
            yield client
        except KeyboardInterrupt:
            tell("Interrupted. Run the same command again to go on.")
            raise


def _confirmed(count: int) -> bool:
    from grader.render.text import counted

    try:
        return typer.confirm(f"\nWrite this to Canvas, for {counted(count, 'student')}?")
    except typer.Abort:
        typer.echo()
        return False


def _say(lines: Iterable[str]) -> None:
    from grader.render.text import visible_text

    for line in lines:
        typer.echo(visible_text(line))
