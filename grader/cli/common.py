"""Options and output that several commands share."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated

import typer

Name = Annotated[str, typer.Argument(metavar="NAME", help="The assignment.")]
NewName = Annotated[
    str | None, typer.Option("--name", metavar="NAME", help="By default, that of SOURCE.")
]
Course = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="The course. By default, the one in or above this folder."),
]
Data = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Your own data files, in place of the released ones."),
]
Jobs = Annotated[
    int | None,
    typer.Option("--jobs", "-j", min=1, max=1024, help="Notebooks at once. By default, all cores."),
]
Results = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Where the site keeps all. By default, the course's results."),
]
Database = Annotated[
    str,
    typer.Option(
        metavar="ADDRESS",
        help="Use PostgreSQL, as in postgresql://USER@HOST/NAME. It is remembered.",
    ),
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Grade on this Dask cluster.")
]
Markers = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME", help="Give this person a link of their own. Repeat for each."),
]
Port = Annotated[
    int, typer.Option(min=0, max=65535, help="The port; 0 takes the last one, or at first any.")
]
Host = Annotated[
    str, typer.Option(metavar="ADDRESS", help="Where to listen. Serving others needs --cert.")
]
Certificate = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Serve HTTPS with this PEM certificate.")
]
Key = Annotated[Path | None, typer.Option(metavar="FILE", help="The certificate's private key.")]
Url = Annotated[str, typer.Option(metavar="ADDRESS", help="The https:// address that others open.")]
NoCache = Annotated[
    bool, typer.Option("--no-cache", help="Run the reference again, and every fit for real.")
]


def course_or_new(course: Path | None) -> Path:
    """Find the course or, where there is none, the folder that is to become one."""
    from grader.errors import GraderError
    from grader.model.assignment import find_course

    try:
        return find_course(course)
    except GraderError:
        return course or Path.cwd()


def tell(text: str) -> None:
    """Progress goes to standard error."""
    from grader.render.text import visible_text

    typer.echo(visible_text(text), err=True)


def until_stopped(thread: threading.Thread) -> None:
    """Wait while a server's thread lives, or until Ctrl-C."""
    with contextlib.suppress(KeyboardInterrupt):
        while thread.is_alive():
            thread.join(1)  # Without a limit, Windows would not notice Ctrl-C.


@contextlib.contextmanager
def progress(title: str, total: int) -> Iterator[Callable[[], None]]:
    """Gives the function to call after each item."""
    from rich import progress as bars
    from rich.console import Console

    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeElapsedColumn(),
        bars.TimeRemainingColumn(),
    )
    console = Console(stderr=True)
    with bars.Progress(
        *columns, console=console, refresh_per_second=2, redirect_stdout=False
    ) as bar:
        task = bar.add_task(title, total=total)
        yield lambda: bar.advance(task)
