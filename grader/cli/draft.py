"""`grader draft`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from grader.cli.common import Course, Jobs, NewName, course_or_new, progress, tell

if TYPE_CHECKING:
    from grader.authoring.drafting.claims import DraftedQuestion
    from grader.authoring.drafting.drafter import Draft


def draft(
    source: Annotated[
        Path,
        typer.Argument(
            metavar="SOURCE", help="A solved notebook or folder, or an assignment's name."
        ),
    ],
    name: NewName = None,
    markers: Annotated[
        tuple[str, str] | None,
        typer.Option(metavar="OPEN CLOSE", help="Your own lines around each answer."),
    ] = None,
    course: Course = None,
    jobs: Jobs = None,
) -> None:
    """Make an assignment with checks from a solved notebook. Where there is no course, make one."""
    from grader.authoring.drafting.drafter import draft_assignment
    from grader.grading.parallel import cores

    root = course_or_new(course)
    drafted = draft_assignment(source, root, name, markers, jobs or cores(), progress, tell)
    _report(drafted, root)
    if drafted.faults:
        raise typer.Exit(1)


def _report(drafted: "Draft", course: Path) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    from grader.render.text import visible_text

    lines = [f"Wrote {drafted.name} into {course.resolve()}:"]
    lines += [f"  {path}" for path in drafted.written]
    typer.echo(visible_text("\n".join([*lines, *drafted.notes])))
    table = Table("Question", "Checked", "Could not tell", box=box.SIMPLE_HEAD, leading=1)
    for each in drafted.questions:
        table.add_row(*map(visible_text, _row(each)))
    Console(markup=False, highlight=False, emoji=False).print(table)
    if drafted.faults:
        typer.echo(visible_text("\n".join(["To mend before you use it:", *drafted.faults, ""])))
    command = "verify" if drafted.faults else "release"
    typer.echo(f"Next: read the checks and set their points, then grader {command} {drafted.name}")


def _row(drafted: "DraftedQuestion") -> tuple[str, str, str]:
    claims = [claim for check in drafted.checks for claim in check.claims]
    doubts = dict.fromkeys(filter(None, (claim.doubt or claim.asks for claim in claims)))
    asked = [f"A person is asked where it differs. {' '.join(doubts)}"] if doubts else []
    return (
        f"{drafted.question.id} {drafted.question.title}",
        "; ".join(claim.what for claim in claims) or "A person marks it.",
        " ".join([*asked, *drafted.notes]),
    )
