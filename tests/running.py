"""Running a few cells in a sandbox, for tests of the sandbox itself."""

import textwrap

from grader.notebook import Cell, Notebook
from grader.plan import plan_notebook
from grader.sandbox.run import NotebookRun
from grader.sandbox.sandbox import Job


def plan_of(*cells):
    """Each cell is one step."""
    notebook = Notebook(tuple(Cell("code", textwrap.dedent(cell).strip("\n")) for cell in cells))
    return plan_notebook(notebook, Notebook(()))


def run_cells(sandbox, *cells, **job):
    with NotebookRun(sandbox, Job(**job), plan_of(*cells)) as run:
        return run.recording


def failures(recording):
    return [step.failure and step.failure.kind for step in recording.steps]


def printed(sandbox, *cells, **job):
    """What the last cell printed. No cell may fail."""
    recording = run_cells(sandbox, *cells, **job)
    assert [step.failure for step in recording.steps if step.failure] == []
    return recording.printed(len(recording.steps) - 1).strip()
