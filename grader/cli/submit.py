"""`grader submit`"""

import sys
from pathlib import Path
from typing import Annotated

import typer

from grader.cli.common import tell
from grader.errors import GraderError


def submit(
    notebook: Annotated[
        Path | None,
        typer.Argument(
            metavar="[NOTEBOOK]", help="By default, the one in the assignment's folder."
        ),
    ] = None,
    wait: Annotated[bool, typer.Option(help="Wait for the feedback, after the receipt.")] = True,
    new_link: Annotated[
        bool, typer.Option("--new-link", help="Ask for your link, though one is known.")
    ] = False,
) -> None:
    """Hand in your work, as it is saved, to your course's site."""
    from grader.notebook.file_set import has_named_files
    from grader.student import own_work, submitting
    from grader.student.public_checks import find_folder, read_public_checks

    if notebook and not notebook.exists():
        raise GraderError(f"There is no file {notebook}.")
    named_folder = notebook if notebook and notebook.is_dir() else None
    folder = find_folder(named_folder or (notebook or Path()).parent, Path())
    public_checks = read_public_checks(folder)
    prepared = public_checks.prepared
    if has_named_files(prepared.starter):
        work, doubts = own_work.read_folder(named_folder or folder, public_checks)
        for doubt in doubts:
            tell(doubt.reason)
    else:
        if notebook is None or named_folder:
            notebook = own_work.find_notebook(named_folder or folder, public_checks)
        work = own_work.read_work(notebook, notebook.name, prepared.hand_in)

    ask = _ask_for_link if sys.stdin.isatty() else None
    client, reply = submitting.hand_in(folder, prepared.name, work, ask, new_link)
    typer.echo("\n".join(submitting.receipt_lines(client, reply)))
    if wait:
        reply = client.wait(reply, submitting.WAIT_SECONDS, lambda latest: tell(latest.progress))
        typer.echo(f"\n{reply.text or reply.progress}".rstrip())


def _ask_for_link() -> str:
    return str(typer.prompt("Paste your personal link from the course", hide_input=True))
