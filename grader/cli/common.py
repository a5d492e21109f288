"""Options and output that several commands share."""

import contextlib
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
