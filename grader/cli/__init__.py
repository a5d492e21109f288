"""The `grader` command. Each command imports what it needs when it runs, so that help is quick."""

import gc
import os
import sys
from typing import Annotated

import typer

from grader.cli import (
    backup,
    bundle,
    canvas,
    check,
    draft,
    export,
    grade,
    gradebook,
    importing,
    release,
    review,
    save_decisions,
    scaffold,
    serve,
    submit,
    verify,
)
from grader.cli.verbose import with_verbose
from grader.errors import GraderError

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(with_verbose(grade.demo))
app.command()(with_verbose(draft.draft))
app.command()(with_verbose(scaffold.init))
app.command()(with_verbose(scaffold.new))
app.command("import")(with_verbose(importing.import_))
app.command()(with_verbose(verify.verify))
app.command()(with_verbose(release.release))
app.command()(with_verbose(check.check))
app.command()(with_verbose(submit.submit))
app.command()(with_verbose(serve.invite))
app.command()(with_verbose(serve.serve))
app.command()(with_verbose(backup.backup))
app.command()(with_verbose(backup.restore))
app.command()(with_verbose(canvas.pull))
app.command()(with_verbose(grade.grade))
app.command()(with_verbose(review.review))
app.command("save-decisions")(with_verbose(save_decisions.save_decisions))
app.command()(with_verbose(canvas.push))
app.command()(with_verbose(export.export))
app.command()(with_verbose(gradebook.gradebook))
app.command()(with_verbose(bundle.bundle))


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"notebook-grader {version('notebook-grader')}")
        raise typer.Exit


@app.callback()
def _grader(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Grade machine-learning notebooks as a careful teacher would."""
    if context.invoked_subcommand not in ("pull", "push"):
        # No process that another command starts is to inherit it: not pip, Docker or a check's.
        os.environ.pop(canvas.TOKEN_VARIABLE, None)


def main() -> None:
    # Each core has a notebook already, and a check's own threads would only wait for each other.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    # A notebook waits whenever its thread here does, so no other thread may hold on for long.
    sys.setswitchinterval(0.0005)
    gc.set_threshold(20_000)  # What a run sends is many small objects, seldom in a cycle.
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="grader")
    except (GraderError, OSError) as error:
        from grader.render.text import visible_text

        typer.echo(visible_text(str(error)), err=True)
        sys.exit(2)
    finally:
        gc.freeze()  # Or Python would take the libraries apart, object by object, as it ends.
