"""`grader grade` and `grader demo`."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from grader.cli.common import Course, Data, Jobs, Name, NoCache, Scheduler, progress, tell
from grader.cli.serve import serve_demo
from grader.cli.verbose import is_verbose
from grader.errors import GraderError

if TYPE_CHECKING:
    from grader.grading.batch import Batch
    from grader.model.assignment import Assignment


def grade(
    name: Name,
    submissions: Annotated[
        list[Path],
        typer.Argument(metavar="SUBMISSION...", help="Notebooks, folders, or an LMS's zip."),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The results folder.")],
    roster: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A gradebook export, CSV or xlsx.")
    ] = None,
    course: Course = None,
    data: Data = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    no_cache: NoCache = False,
    no_sandbox: Annotated[
        bool,
        typer.Option("--no-sandbox", help="Run notebooks unconfined, with all your own rights."),
    ] = False,
    container: Annotated[
        bool,
        typer.Option("--container", help="Use Podman or Docker even where this machine confines."),
    ] = False,
) -> None:
    """Grade a class. A second run executes only what has changed."""
    from grader.model.assignment import find_course, load_assignment

    assignment = load_assignment(find_course(course), name, data)
    if program := _container_program(container, elsewhere=no_sandbox or scheduler is not None):
        from grader.container.run import grade_in_container

        options = [f"--jobs={jobs}"] * bool(jobs) + ["--no-cache"] * no_cache
        options += ["--verbose"] * is_verbose()
        with _counting_slip_days(assignment, out, tell):
            status = grade_in_container(
                program, assignment, submissions, out, roster, options, tell
            )
        raise typer.Exit(status)

    from grader.grading.batch import open_batch

    batch = open_batch(
        assignment,
        submissions,
        out,
        confine="never" if no_sandbox else "always",
        roster=roster,
        jobs=jobs,
        scheduler=scheduler,
        cached=not no_cache,
        tell=tell,
    )
    about_slip_days: list[str] = []
    try:
        counting = _counting_slip_days(assignment, out, about_slip_days.append)
        _follow(assignment.name, batch, counting)
    finally:
        for text in about_slip_days:
            tell(text)


def demo(
    name: Annotated[str, typer.Argument(metavar="[NAME]", help="The assignment.")] = "",
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to put it all.")] = Path("demo"),
    course: Course = None,
    data: Data = None,
    jobs: Jobs = None,
    serve: Annotated[
        bool, typer.Option("--serve", help="Go on to a running site, to which the class hands in.")
    ] = False,
) -> None:
    """Make a synthetic class from an assignment's rubric cases, and grade it."""
    from grader.authoring.demo import best_for_demo, write_class
    from grader.grading.batch import open_batch
    from grader.model.assignment import find_course, load_assignment

    root = find_course(course)
    assignment = load_assignment(root, name or best_for_demo(root), data)
    folder = out / assignment.name
    notebooks = write_class(assignment, folder / "synthetic-submissions")
    batch = open_batch(
        assignment,
        notebooks,
        folder / "results",
        confine="where possible",
        jobs=jobs,
        trusted=True,
        tell=tell,
    )
    _follow(assignment.name, batch)
    typer.echo(f"\nOpen {(folder / 'results' / 'index.html').resolve().as_uri()}")
    if serve:
        serve_demo(assignment, notebooks, folder / "site", jobs)
    else:
        typer.echo("Add --serve to go on to the site on which students hand in.")


@contextmanager
def _counting_slip_days(
    assignment: "Assignment", out: Path, say: Callable[[str], None]
) -> Iterator[None]:
    """Put off the import of the database's library, so that a sandbox can start before it."""
    from grader.results.term import slip_days_kept_current

    with slip_days_kept_current(assignment, out, say):
        yield


def _container_program(asked: bool, elsewhere: bool) -> str | None:
    """Choose Podman or Docker, or None to grade without. `elsewhere`: an option says where."""
    from grader.container.program import can_confine, find_program

    if asked and elsewhere:
        raise GraderError("--container cannot go with --no-sandbox or --scheduler. Drop one.")
    if not asked and (elsewhere or can_confine()):
        return None
    program = find_program(tell)
    if asked and not program:
        raise GraderError("--container needs Podman or Docker. Install one, and start it.")
    return program


def _follow(
    name: str,
    opening: "AbstractContextManager[Batch]",
    counting: AbstractContextManager[None] | None = None,
) -> None:
    """Show a batch's progress, and then its summary. `counting` settles slip days in between."""
    faults = []
    with opening as batch, counting or nullcontext():
        try:
            with progress(f"Grading {name}", batch.size) as advance:
                for report in batch.reports:
                    if report.status == "error":
                        faults.append(f"{report.student.id}: {report.diagnostics}")
                    advance()
        except KeyboardInterrupt:
            tell("Interrupted. What was graded is stored: run the same command again to go on.")
            raise
        batch.writer.tidy()  # So that no student is counted under an old id too.
    from rich.console import Console

    batch.writer.print_summary(Console())
    for text in (*batch.notices, *batch.deadline_notices(), *faults[:3]):
        tell(f"\n{text}")
    if faults:
        raise typer.Exit(1)
