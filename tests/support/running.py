"""Running a few cells in a sandbox, for tests of the sandbox itself."""

import contextlib
import dataclasses
import sys
import textwrap
import time

import psutil
import pytest

from grader.notebook.alignment import align
from grader.notebook.file import Cell, Notebook
from grader.notebook.openings import Opening
from grader.sandbox.given_code import GivenCode
from grader.sandbox.launch import Launcher
from grader.sandbox.run import run_notebook
from grader.sandbox.sandbox import Job, Sandbox

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="confinement needs Linux")


def new_sandbox(tmp_path_factory, confined=True, **options):
    """Tests share a cache, where matplotlib keeps its list of fonts."""
    cache = tmp_path_factory.getbasetemp() / "sandbox-cache"
    return Sandbox(Launcher(cache, **options), confined=confined)


def is_gone(process, seconds=10):
    """Whether a `psutil.Process` has ended, or does so in time."""
    deadline = time.monotonic() + seconds
    try:
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            if time.monotonic() > deadline:
                return False
            time.sleep(0.02)
    except psutil.NoSuchProcess:
        pass
    return True


def plan_of(*cells):
    """Each cell is one step."""
    notebook = Notebook(tuple(Cell("code", textwrap.dedent(cell).strip("\n")) for cell in cells))
    return align(notebook, Notebook(()))


def run_cells(sandbox, *cells, **job):
    with run_notebook(sandbox, Job(**job), plan_of(*cells)) as run:
        return run.recording


@contextlib.contextmanager
def sharing(sandbox, *given, steps=(), holds_answers=False, **job):
    """Gives a function that runs cells, and says how many of their steps came from a checkpoint."""
    job = Job(**job)
    opening = Opening(steps or plan_of(*given).steps, job.helpers, holds_answers)
    with contextlib.closing(GivenCode(sandbox, job, [opening])) as code:

        @contextlib.contextmanager
        def run(*cells, plan=None, **changes):
            plan, own = plan or plan_of(*cells), dataclasses.replace(job, **changes)
            checkpoint = code.checkpoint_for(own, plan.steps)
            with run_notebook(sandbox, own, plan, given=code) as running:
                yield running.recording, len(checkpoint.steps) if checkpoint else 0

        yield run


def failures(recording):
    return [step.failure and step.failure.kind for step in recording.steps]


def printed(sandbox, *cells, **job):
    """What the last cell printed. No cell may fail."""
    recording = run_cells(sandbox, *cells, **job)
    failed = [step.failure for step in recording.steps if step.failure]
    assert not failed, failed
    return recording.printed(len(recording.steps) - 1).strip()
