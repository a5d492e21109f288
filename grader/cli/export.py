"""`grader export`: the file to upload to an LMS."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from grader.errors import GraderError


class UploadFormat(StrEnum):
    CANVAS = "canvas"
    MOODLE = "moodle"
    MOODLE_FEEDBACK = "moodle-feedback"
    BLACKBOARD = "blackboard"
    BRIGHTSPACE = "brightspace"
    NBGRADER = "nbgrader"
    FEEDBACK = "feedback"


def export(
    results: Annotated[Path, typer.Argument(metavar="DIR", help="The results of `grader grade`.")],
    to: Annotated[UploadFormat, typer.Option(case_sensitive=False, help="What to write.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="Where to write.")],
    roster: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The LMS's gradebook export or grading worksheet."),
    ] = None,
    column: Annotated[
        str | None,
        typer.Option(help="The assignment's column in the gradebook, if its name is another."),
    ] = None,
    unreviewed: Annotated[
        bool, typer.Option("--unreviewed", help="Include marks that still wait for review.")
    ] = False,
    out_of: Annotated[
        float | None,
        typer.Option(metavar="POINTS", help="The LMS's maximum, if the roster does not give it."),
    ] = None,
) -> None:
    """Write grades or feedback as a file to upload to an LMS."""
    from grader.files import write_atomically
    from grader.lms.upload import prepare
    from grader.render.text import counted, visible_text

    if out_of is not None and not 0 < out_of < float("inf"):
        raise GraderError("--out-of must be a number of points above 0.")
    _refuse_to_overwrite(output, results, roster)
    upload = prepare(
        results, to.value, roster=roster, column=column, unreviewed=unreviewed, out_of=out_of
    )
    try:
        write_atomically(output, upload.content)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", "it is not a file's name")
        raise GraderError(f"Cannot write {output}: {cause}.") from error
    what = counted(upload.count, "feedback page" if to.endswith("feedback") else "mark")
    for line in (f"Wrote {what} to {output}.", *upload.notices):
        typer.echo(visible_text(line))


def _refuse_to_overwrite(output: Path, results: Path, roster: Path | None) -> None:
    if not output.exists():
        return
    if roster and roster.exists() and output.samefile(roster):
        raise GraderError(f"{output} is the roster. Choose another file with -o.")
    inside = output.resolve().is_relative_to(results.resolve())
    if inside and (output.name.lower() == "grades.csv" or output.suffix not in (".csv", ".zip")):
        raise GraderError(f"{output} is part of the results. Choose another file with -o.")
