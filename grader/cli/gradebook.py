"""`grader gradebook`: the term's table and page."""

from pathlib import Path
from typing import Annotated

import typer

from grader.cli.common import Course


def gradebook(
    results: Annotated[
        list[Path],
        typer.Argument(metavar="DIR...", help="Results folders, or a folder that holds them."),
    ],
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="Where to write term.csv and term.html.")
    ] = Path("results"),
    course: Course = None,
) -> None:
    """Make one table and one page for the term, and spend slip days."""
    from grader.render.text import counted, visible_text
    from grader.results.term_files import PAGE, TABLE, write_term

    table, changes = write_term(results, out, course)
    lines = [f"{counted(len(table.rows), 'student')}, {counted(len(table.columns), 'assignment')}"]
    for column in table.columns:
        counts = {"waiting": table.waiting_in(column), "missing": table.missing_in(column)}
        open_ends = ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)
        lines.append(f"  {column.name}: {open_ends or 'all final'}")
    lines += [f"\n{each}" for each in (*changes, *table.notices)]
    lines += ["", f"Page   {out / PAGE}", f"Table  {out / TABLE}"]
    typer.echo(visible_text("\n".join(lines)))
