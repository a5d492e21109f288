"""An assignment that loads one array, which may be large."""

from pathlib import Path

from benchmarks.courses import notebook_of, write_assignment
from grader.model.assignment import Assignment
from grader.notebook.file import Notebook
from grader.notebook.regions import fill

REFERENCE = notebook_of(
    """\
import time

import numpy as np

table = np.load("table.npy")""",
    """\
# TODO (Question 1)
means = table.mean(axis=0)
# /TODO (Question 1)""",
)

_CHECKS = """\
from grader import check, expect


@check("q1", points=1)
def test_means(student, solution):
    expect(student["means"]).close_to(solution["means"])
"""
_DRAW = """\
import numpy as np


def draw(rng, released, out):
    np.save(out / "table.npy", rng.random(({rows}, 100)))
"""
_WAYS = (
    "means = table.mean(axis=0)",
    "def mean_of(column):\n    return table[:, column].mean()\n\n"
    "means = [mean_of(column) for column in range(100)]",
    "means = np.sum(table, axis=0) / len(table)",
)


def write(course: Path, megabytes: float) -> Assignment:
    draw = _DRAW.format(rows=round(megabytes * 1e6 / 800))
    return write_assignment(course, "large-file", REFERENCE, _CHECKS, draw)


def students(numbers: range) -> list[Notebook]:
    """Each one pauses, so that notebooks overlap and the peak lasts long enough to be seen."""
    return [fill(REFERENCE, {0: f"{_WAYS[n % 3]}\ntime.sleep(0.3)\nme = {n}"}) for n in numbers]
