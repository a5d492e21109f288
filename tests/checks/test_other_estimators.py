"""Estimators that are not scikit-learn's own are recorded, and a fit that is not is asked about."""

import pytest
from room import assignment_of, marks, outcome, region, said

pytestmark = pytest.mark.slow

GIVEN = """
import copy, dataclasses
import numpy as np
from sklearn.base import BaseEstimator
from sklearn.linear_model import Ridge
from sklearn.preprocessing import StandardScaler
rows = np.random.default_rng(1).random((40, 2))
y = rows @ [2, 3]
train, test = rows[:30], rows[30:]
"""
METHODS = """
    def fit(self, table, target):
        self.level = np.mean(target)
        return self
    def predict(self, table):
        return np.full(len(table), self.level)
"""
CLASSES = {
    "subclass": f"class Mean(BaseEstimator):{METHODS}",
    "no base": f"class Mean:{METHODS}",
    "inherited": f"class Base:{METHODS}class Mean(Base): pass\n",
    "no hash": f"@dataclasses.dataclass\nclass Mean:{METHODS}",
}
HONEST = """
    @check("q1", points=1)
    def test_honest(student, solution):
        expect(student.fits).never_fitted_on(solution["test"])
"""
LIKE = """
    @check("q1", points=1)
    def test_like(student, solution):
        expect(student["model"]).is_like(solution["model"])
"""


@pytest.fixture(scope="module")
def mark(room):
    return room.marker(assignment_of([GIVEN, region(1, "Ridge().fit(train, y[:30])")], HONEST))


@pytest.mark.parametrize("kind", CLASSES)
def test_a_class_of_the_students_is_recorded(mark, kind):
    right, leak = (mark({1: f"{CLASSES[kind]}Mean().fit({a})"}) for a in ("train, y", "rows, y"))
    assert (outcome(right), outcome(leak)) == (([1], "graded"), ([0], "graded"))


@pytest.mark.parametrize(
    "answer",
    [
        "StandardScaler().fit(train)\nnp.linalg.lstsq(rows, y)",
        "class Late:\n    def fit(self): pass\n    def predict(self): pass\nLate().fit()",
    ],
)
def test_a_fit_that_may_have_happened_unseen_is_for_a_person(mark, answer):
    assert outcome(mark({1: answer})) == ([0], "needs_review")


def test_a_class_without_a_base_has_settings_and_rows(room):
    given = f"{GIVEN}class Mean:\n    def __init__(self, trim=0): self.trim = trim{METHODS}"
    mark = room.marker(assignment_of([given, region(1, "model = Mean(2).fit(train, y)")], LIKE))
    assert outcome(mark()) == ([1], "graded")
    assert "another `trim`" in said(mark({1: "model = Mean(3).fit(train, y)"}), "q1")
    assert "more rows" in said(mark({1: "model = Mean(2).fit(rows, y)"}), "q1")


def test_xgboost_is_judged_as_scikit_learn_is(room):
    pytest.importorskip("xgboost")
    fit = "model = xgboost.XGBRegressor(n_estimators=2, n_jobs=1).fit(train, y[:30])"
    mark = room.marker(assignment_of([f"{GIVEN}import xgboost", region(1, fit)], HONEST + LIKE))
    assert outcome(mark()) == ([2], "graded")
    assert outcome(mark({1: fit.replace("train, y[:30]", "rows, y")})) == ([0], "graded")
    assert outcome(mark({1: fit.replace("=2", "=3")})) == ([1], "graded")
    copied = mark({1: f"{fit}\nmodel = copy.deepcopy(model)"})
    assert outcome(copied) == ([1], "needs_review")
    native = "StandardScaler().fit(train)\nmodel = xgboost.train({}, xgboost.DMatrix(rows, y), 1)"
    assert outcome(mark({1: native})) == ([0], "needs_review")


def test_another_library_is_doubted_even_where_the_reference_fits_nothing(room):
    mark = room.marker(assignment_of([GIVEN, region(1, "level = y.mean()")], HONEST))
    assert marks(mark()) == [1]
    assert mark({1: "import yaml\nyaml.dump(test.tolist())"}).status == "needs_review"
