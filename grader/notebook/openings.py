"""Find the given code with which students' notebooks begin, up to the first answer."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, field

from grader.notebook.file import Cell, Notebook
from grader.notebook.file_set import align_files, files_of, joined
from grader.notebook.places import is_module
from grader.notebook.plan import Plan, Step
from grader.notebook.regions import FEEDBACK_SETUP, fill, find_regions


@dataclass(frozen=True, eq=False)
class Opening:
    """Steps of the course's own, with which the runs of one file may begin."""

    steps: tuple[Step, ...]
    helpers: Mapping[str, bytes] = field(default_factory=dict)
    """The files that lie beside them, other than the data."""
    holds_answers: bool = False
    """It has some of the reference's code, and so serves no run that is shown."""


def openings_of(starter: Notebook) -> list[Opening]:
    """Give each notebook's as it was released, and without the cell that sets up feedback."""
    answers = dict.fromkeys(range(len(find_regions(starter))), "an_answer = None")
    answered = fill(starter, answers)
    files = files_of(answered).items()
    released = joined({n: each if is_module(n) else _with_setup(each) for n, each in files})
    plans = (align_files(notebook, starter) for notebook in (released, answered))
    return [opening for plan in plans for opening in given_openings(plan)]


def given_openings(plan: Plan, holds_answers: bool = False) -> list[Opening]:
    """Give the given steps with which each notebook begins. No module lies beside them."""
    notebooks = (plan.steps_of(file) for file in plan.files if not is_module(file))
    return [
        Opening(
            tuple(itertools.takewhile(lambda step: step.given, plan.steps[own.start : own.stop])),
            holds_answers=holds_answers,
        )
        for own in notebooks
    ]


def _with_setup(notebook: Notebook) -> Notebook:
    cells = notebook.cells
    at = next((at for at, cell in enumerate(cells) if cell.kind == "code"), len(cells))
    return Notebook((*cells[:at], Cell("code", FEEDBACK_SETUP), *cells[at:]))
