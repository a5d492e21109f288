"""`grader backup` and `grader restore`."""

from pathlib import Path
from typing import Annotated

import typer

from grader.cli.common import Course, Database, Results


def backup(
    out: Annotated[Path, typer.Option("--out", "-o", metavar="FILE", help="The zip to write.")],
    course: Course = None,
    results: Results = None,
) -> None:
    """Pack the site's people, hand-ins and marks into one file. The site may be running."""
    from grader.model.assignment import find_course
    from grader.service.backup import back_up
    from grader.service.home import Home

    back_up(Home.of(find_course(course), results), out)
    typer.echo(f"Wrote {out}. It holds everyone's link and the solutions, so keep it private.")


def restore(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="What `grader backup` wrote.")],
    course: Course = None,
    results: Results = None,
    database: Database = "",
) -> None:
    """Bring a backup back, into a course that has no results."""
    from grader.model.assignment import find_course
    from grader.service import backup
    from grader.service.home import Home

    home = Home.of(find_course(course), results)
    backup.restore(file, home, database)
    typer.echo(f"Restored {home.results}. Next: grader serve")
