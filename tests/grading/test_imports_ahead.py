"""A sandbox loads only what the assignment uses, and that changes no mark."""

import dataclasses

import pytest
from msgspec.structs import replace
from room import Room, assignment_of, outcome, region

from grader.grading.starting import imported_ahead
from grader.model.settings import Limits
from grader.model.submission import Work
from grader.notebook.file import pack_cells

CHECK = """
    @check("q1", points=1)
    def test_mean(student, solution):
        expect(student["mean"]).close_to(solution["mean"])
        expect(student.fits).never_fitted_on(solution["rows"][3:])
"""
GIVEN = "import numpy as np\nrows = np.arange(10.0).reshape(5, 2) ** 2"
BY_HAND = """
    class Centre:
        def fit(self, X):
            self.mean_ = X.mean(axis=0)
            return self
        def transform(self, X):
            return X - self.mean_
    mean = Centre().fit(rows[:3]).mean_
"""
SCALER = "from sklearn.preprocessing import StandardScaler\n"
RIGHT = f"{SCALER}mean = StandardScaler().fit(rows[:3]).mean_"
LEAKY = f"{RIGHT}\nStandardScaler().fit(rows)"


def modules_of(assignment, other_code=()):
    return imported_ahead(assignment.starter, assignment.data, assignment.libraries, other_code)


@pytest.mark.parametrize(
    ("answer", "data", "expected"),
    [
        (BY_HAND, {}, ["numpy"]),
        (RIGHT, {}, ["numpy", "sklearn"]),
        ("import pandas as pd, xgboost", {}, ["numpy", "pandas"]),
        ("import tools", {"tools.py": b"import torch.nn"}, ["numpy", "torch"]),
        ("import seaborn", {"seaborn.py": b"size = 3"}, ["numpy"]),
    ],
)
def test_of_the_answers_imports_only_common_libraries_are_loaded_ahead(answer, data, expected):
    assert modules_of(assignment_of([GIVEN, region(1, answer)], CHECK, data)) == expected


def test_sklearn_is_loaded_for_a_student_who_may_need_it():
    assignment = assignment_of([GIVEN, region(1, BY_HAND)], CHECK)
    work = Work("a.ipynb", pack_cells(assignment.reference))
    assert "sklearn" not in modules_of(assignment, work.code())
    assert "sklearn" in modules_of(
        assignment, replace(work, helpers={"a.py": b"import sklearn"}).code()
    )
    assert "sklearn" in modules_of(assignment, other_code=None)
    assert Work("damaged.ipynb", b'{"cells": [').code() == []
    in_a_hurry = replace(assignment.settings, limits=Limits(seconds=1))
    assert "sklearn" in modules_of(dataclasses.replace(assignment, settings=in_a_hurry))


@pytest.mark.slow
def test_a_student_may_use_sklearn_where_the_course_does_not(room):
    assignment = assignment_of([GIVEN, region(1, BY_HAND)], CHECK)
    mark = Room(room.stack, room.cache.folder, modules_of(assignment)).marker(assignment)
    unloaded = f"{BY_HAND}\n    import sys\n    assert 'sklearn' not in sys.modules"
    assert outcome(mark({1: unloaded})) == ([1], "graded")
    assert outcome(mark({1: RIGHT})) == ([1], "graded")
    with_the_cache = room.marker(assignment)({1: LEAKY})
    assert with_the_cache.score < 1
    assert mark({1: LEAKY}).questions == with_the_cache.questions
