"""`grader import`"""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from grader.cli.common import Course, Jobs, NewName, course_or_new, progress

if TYPE_CHECKING:
    from grader.authoring.importing.importer import Imported

_MOST_FAULTS = 5


def import_(
    source: Annotated[
        Path,
        typer.Argument(
            metavar="SOURCE",
            help="nbgrader's source/ASSIGNMENT folder, or an otter master notebook.",
        ),
    ],
    name: NewName = None,
    course: Course = None,
    jobs: Jobs = None,
) -> None:
    """Add an assignment written for nbgrader or otter. Where there is no course, make one."""
    from grader.authoring.importing.importer import import_assignment
    from grader.grading.parallel import cores
    from grader.render.text import visible_text

    root = course_or_new(course)
    imported = import_assignment(source, root, name, jobs or cores(), progress)
    typer.echo(visible_text("\n".join(_report(imported, root))))
    if imported.faults:
        raise typer.Exit(1)


def _report(imported: "Imported", course: Path) -> Iterator[str]:
    from grader.authoring.importing.importer import points_line
    from grader.authoring.importing.layout import REMARKS

    name, tests, draft, faults = imported.name, imported.tests, imported.draft, imported.faults
    manual = sum(len(notebook.manual) for notebook in draft.notebooks)
    hidden = sum(each.hidden for each in tests)
    yield f"Wrote {name} into {course.resolve()}."
    yield (
        f"Tests: {len(tests)} ({hidden} hidden). Questions for a person: {manual}. "
        f"Data files: {len(draft.data)}."
    )
    if inside := sum(bool(each.inside_because) for each in tests):
        yield f"Tests that run in the student's process, which could forge their result: {inside}."
    if draft.remarks:
        yield f"What was left out or changed is listed in solutions/{name}/{REMARKS}."
    if any(vars(imported.allowances).values()):
        yield f"Weak spots of the tests are listed in solutions/{name}/assignment.toml."
    if faults:
        yield "\nTo mend before you use it:"
        causes = draft.errors[:1] if draft.faults else []
        yield from (f"  {line}" for line in (*causes, *faults[:_MOST_FAULTS]))
        if len(faults) > _MOST_FAULTS:
            yield f"  And {len(faults) - _MOST_FAULTS} more: see those notes and `grader verify`."
    else:
        yield f"Next: grader release {name}"
    yield f"\n{points_line(draft.points, imported.points)}"
