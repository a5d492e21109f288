"""`grader check`"""

import os
import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from grader.cli.common import tell
from grader.errors import GraderError

if TYPE_CHECKING:
    from grader.model.submission import Concern, Work
    from grader.render.public_result import PublicResult
    from grader.student.public_checks import PublicChecks


class OutputFormat(StrEnum):
    text = "text"
    json = "json"
    junit = "junit"
    github = "github"


def check(
    notebook: Annotated[
        Path | None,
        typer.Argument(
            metavar="[NOTEBOOK]", help="By default, the one in the assignment's folder."
        ),
    ] = None,
    form: Annotated[
        OutputFormat, typer.Option("--format", case_sensitive=False, help="What to print.")
    ] = OutputFormat.text,
    junit: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write JUnit XML to this file.")
    ] = None,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the feedback page to this file.")
    ] = None,
) -> None:
    """Run the public checks on your work, as it is saved."""
    for target in filter(None, (junit, html)):
        if target.suffix.lower() == ".ipynb":
            raise GraderError(f"{target} would be overwritten. Give the report a name of its own.")
        if target.is_dir():
            example = target / ("feedback.html" if target is html else "junit.xml")
            raise GraderError(f"{target} is a folder. Name a file, such as {example}.")
    if notebook and not notebook.exists():
        raise GraderError(f"There is no file {notebook}.")
    work, paths, public_result = _run(notebook)

    from rich.console import Console

    from grader.render import ci
    from grader.render import public_result as pages
    from grader.render.text import unicode_text

    if form == OutputFormat.text:
        sys.stdout.write(pages.render_text(public_result, Console()))
    elif form == OutputFormat.github:
        files = work.files or {"": work.notebook}
        sys.stdout.buffer.write(ci.render_github(public_result, files, paths).encode())
        if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
            with open(summary, "ab") as file:
                file.write(f"{pages.render_card(public_result)}\n\n".encode())
    else:
        sys.stdout.write(
            (ci.render_json if form == OutputFormat.json else ci.render_junit)(public_result)
        )
    # In the other formats, a program reads the standard output.
    say = print if form == OutputFormat.text else tell
    if junit:
        _write(junit, ci.render_junit(public_result))
        say(f"The JUnit report is in {unicode_text(str(junit.absolute()))}")
    if html:
        _write(html, pages.render_page(public_result))
        say(f"The feedback page is in {unicode_text(str(html.absolute()))}")
    elif any(each.pictures for q in public_result.report.questions for each in q.checks):
        say("To see the figures that were judged, run: grader check --html feedback.html")
    raise typer.Exit({"passed": 0, "error": 2}.get(public_result.status, 1))


def _run(notebook: Path | None) -> tuple["Work", dict[str, str], "PublicResult"]:
    """Find the work and check it. Also gives the paths by which CI knows a set's files."""
    from grader.cache.store import open_cache
    from grader.grading.starting import imported_ahead, start_sandbox
    from grader.student.public_checks import find_folder, read_public_checks

    start = notebook if notebook and notebook.is_dir() else (notebook or Path()).parent
    folder = find_folder(start, Path())
    public_checks = read_public_checks(folder)
    prepared = public_checks.prepared
    work, doubts, paths = _read(notebook, folder, public_checks)
    data = prepared.reference_runs[0].files
    modules = imported_ahead(prepared.starter, data, prepared.libraries, work.code())
    with open_cache() as cache, start_sandbox(modules, cache, for_many=False) as sandbox:
        # Only now, so that the sandbox makes its own imports meanwhile.
        from grader.grading.engine import open_engine
        from grader.student import checking

        if sys.stderr.isatty():
            again = "Fits are kept, so a second check is quicker."
            tell(f"Running {work.filename} from the top. {again}")
        # Trusted: it fills a fit cache of the student's own, which official grading never reads.
        with open_engine(prepared, cache=cache, sandbox=sandbox, trusted=True) as engine:
            return work, paths, checking.check_work(public_checks, engine, work, doubts)


def _read(
    notebook: Path | None, folder: Path, public_checks: "PublicChecks"
) -> tuple["Work", tuple["Concern", ...], dict[str, str]]:
    from grader.notebook.file_set import has_named_files
    from grader.student import own_work

    if has_named_files(public_checks.prepared.starter):
        folder = notebook if notebook and notebook.is_dir() else folder
        work, doubts = own_work.read_folder(folder, public_checks)
        return work, doubts, {name: _as_named_in_ci(folder / name) for name in work.files}
    if notebook is None or notebook.is_dir():
        notebook = own_work.find_notebook(notebook or folder, public_checks)
    hand_in = public_checks.prepared.hand_in
    return own_work.read_work(notebook, _as_named_in_ci(notebook), hand_in), (), {}


def _write(path: Path, text: str) -> None:
    from grader.files import write_atomically

    try:
        write_atomically(path, text.encode())
    except OSError as error:
        raise GraderError(f"{path} cannot be written: {error.strerror}.") from None


def _as_named_in_ci(notebook: Path) -> str:
    """Annotations need the path from the repository's root."""
    from grader.render.text import unicode_text

    root, path = Path(os.environ.get("GITHUB_WORKSPACE") or ".").resolve(), notebook.resolve()
    inside = path.is_relative_to(root)
    return unicode_text(path.relative_to(root).as_posix() if inside else notebook.name)
