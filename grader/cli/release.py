"""`grader release`"""

from pathlib import Path
from typing import Annotated

import typer

from grader.cli.common import Course, Data, Name, tell


def release(
    name: Name,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="By default, the course's assignments/NAME.")
    ] = None,
    course: Course = None,
    data: Data = None,
) -> None:
    """Write the folder that students get."""
    from grader.authoring import release as releasing
    from grader.authoring.public import make_public_checks, public_files
    from grader.grading.engine import open_engine
    from grader.model.assignment import find_course, load_assignment

    assignment = load_assignment(find_course(course), name, data)
    out = out or assignment.course / "assignments" / assignment.name
    with open_engine(assignment, other_code=(), tell=tell) as engine:
        public_checks = make_public_checks(engine)
    releasing.release(assignment, public_checks, out)
    unneeded = public_files(assignment.check_files).keys() - public_checks.prepared.check_files
    if unneeded:
        tell(f"Left out, as no public check needs them: {', '.join(sorted(unneeded))}")
    typer.echo(f"Released {assignment.name} to {out}")
