"""`grader bundle`"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from grader.cli.common import Course, Data, Name, tell


class Platform(StrEnum):
    gradescope = "gradescope"
    classroom50 = "classroom50"


class MarksShown(StrEnum):
    after_published = "after_published"
    after_due_date = "after_due_date"
    visible = "visible"


def bundle(
    platform: Annotated[Platform, typer.Argument(case_sensitive=False)],
    name: Name,
    out: Annotated[
        Path | None,
        typer.Option(
            "--out",
            "-o",
            metavar="PATH",
            help="By default NAME-gradescope.zip, or the folder NAME-classroom50.",
        ),
    ] = None,
    course: Course = None,
    data: Data = None,
    marks: Annotated[
        MarksShown, typer.Option(help="Gradescope: when students see their official marks.")
    ] = MarksShown.after_published,
    minutes: Annotated[
        int, typer.Option(min=1, max=40, help="Gradescope: the timeout that you set there.")
    ] = 10,
    memory: Annotated[
        int, typer.Option(min=512, metavar="MB", help="Gradescope: the memory that you set there.")
    ] = 768,
) -> None:
    """Make an autograder for Gradescope or Classroom 50."""
    from grader.authoring.public import make_public_checks
    from grader.grading.engine import open_engine
    from grader.model.assignment import find_course, load_assignment
    from grader.platforms import classroom50, gradescope

    assignment = load_assignment(find_course(course), name, data)
    with open_engine(assignment, other_code=(), tell=tell) as engine:
        public_checks = make_public_checks(engine)
        if platform == Platform.classroom50:
            out = out or Path(f"{assignment.name}-classroom50")
            classroom50.write_bundle(assignment, public_checks, out)
            then = "Copy its files to CLASSROOM/autograders/ASSIGNMENT. It has public checks only."
        else:
            out = out or Path(f"{assignment.name}-gradescope.zip")
            gradescope.write_bundle(
                assignment,
                engine,
                public_checks,
                out,
                visibility=marks.value,
                minutes=minutes,
                memory_mb=memory,
            )
            then = "Upload it as the autograder. It holds the solution: keep it from students."
    typer.echo(f"Wrote {out}\n{then}")
