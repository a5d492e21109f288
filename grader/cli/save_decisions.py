"""`grader save-decisions`"""

from pathlib import Path
from typing import Annotated

import typer

from grader.cli.common import Course


def save_decisions(
    results: Annotated[Path, typer.Argument(metavar="DIR", help="The results of `grader grade`.")],
    course: Course = None,
    with_answers: Annotated[
        bool, typer.Option("--with-answers", help="Keep one student's answer with each decision.")
    ] = False,
) -> None:
    """Keep the decisions on groups of answers in the course, for later classes and `verify`."""
    from grader.model.assignment import find_course, load_assignment
    from grader.model.saved_decisions import path_of
    from grader.render.text import counted, visible_text
    from grader.results.folder import Results
    from grader.web.marking.groups import saving

    book = Results(results).book
    assignment = load_assignment(find_course(course), book.assignment)
    done = saving.save_decisions(book, assignment, with_answers)
    typer.echo(visible_text(f"Saved {counted(done.saved, 'decision')} in {path_of(assignment)}."))
    for line in done.left:
        typer.echo(visible_text(f"Not saved: {line}"))
