"""An assignment of one cell, which imports the scientific stack: what any notebook costs."""

from pathlib import Path

from benchmarks.courses import notebook_of, write_assignment
from grader.model.assignment import Assignment
from grader.notebook.file import Notebook
from grader.notebook.regions import fill

REFERENCE = notebook_of("""\
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import scipy.stats
import sklearn.svm

values = np.load("values.npy")
# TODO (Question 1)
total = values.sum()
# /TODO (Question 1)""")
DONE = "40 < total < 60"

_CHECKS = """\
from grader import check, expect


@check("q1", points=1)
def test_total(student, solution):
    expect(student["total"]).close_to(solution["total"])
"""
_DRAW = """\
import numpy as np


def draw(rng, released, out):
    np.save(out / "values.npy", rng.random(100))
"""
_WAYS = ("values.sum()", "np.sum(values)", "sum(values)", "pd.Series(values).sum()")


def write(course: Path) -> Assignment:
    return write_assignment(course, "one-cell", REFERENCE, _CHECKS, _DRAW)


def students(numbers: range) -> list[Notebook]:
    return [fill(REFERENCE, {0: f"sum_{n} = {_WAYS[n % 4]}\ntotal = sum_{n}"}) for n in numbers]
