"""A setting that scikit-learn has renamed gets the same mark under either name."""

import math

import pytest
from room import assignment_of, outcome, region, said
from sklearn.linear_model import LogisticRegression

from grader.runtime.libraries.sklearn.renamed import under_all_names

DEFAULTS = {
    "1.7": {"penalty": "l2", "C": 1.0, "l1_ratio": None},
    "1.8": {"penalty": "deprecated", "C": 1.0, "l1_ratio": 0.0},
    "1.10": {"alpha": 1.0, "C": "deprecated", "l1_ratio": 0.0},
}
INSTALLED = LogisticRegression().get_params()
GIVEN = """
import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC
rows = np.random.default_rng(1).normal(size=(60, 2))
y = rows @ [2, 3] + rows[::-1, 0] > 0
"""


@pytest.mark.parametrize(
    ("meant", "spellings"),
    [
        ((1, "l2", 0), [("1.7", {}), ("1.8", {}), ("1.10", {}), ("1.8", {"penalty": "l2"})]),
        ((10, "l2", 0), [("1.7", {"C": 10}), ("1.10", {"C": 10}), ("1.10", {"alpha": 0.1})]),
        ((1, "l1", 1), [("1.8", {"penalty": "l1"}), ("1.8", {"l1_ratio": 1})]),
        (
            (1, "elasticnet", 0.5),
            [("1.7", {"penalty": "elasticnet", "l1_ratio": 0.5}), ("1.10", {"l1_ratio": 0.5})],
        ),
        (
            (math.inf, None, 0),
            [("1.8", {"penalty": None}), ("1.8", {"C": math.inf}), ("1.10", {"alpha": 0})],
        ),
    ],
)
def test_each_release_and_spelling_reads_the_same(meant, spellings):
    for release, written in spellings:
        found = under_all_names("LogisticRegression", DEFAULTS[release] | written | {"solver": ""})
        assert (found["C"], found["penalty"], found["l1_ratio"]) == meant
        assert found.get("alpha") == (1 / meant[0] if release == "1.10" else None)


@pytest.mark.parametrize(
    "settings",
    [{"alpha": 0.01, "epochs": 5}, {"C": "ten", "l1_ratio": 0.0, "solver": ""}],
    ids=["a class of the student's", "a value that no fit takes"],
)
def test_other_settings_are_left_as_they_are(settings):
    assert under_all_names("LogisticRegression", dict(settings)) == settings


def fit(settings):
    return f"model = LogisticRegression({settings}, solver='liblinear').fit(rows, y)"


@pytest.mark.slow
def test_the_installed_releases_spellings_get_the_same_mark(room):
    checks = """
        @check("q1", points=1)
        def test_settings(student):
            expect(student["model"]).is_model("LogisticRegression", C=10, penalty="l1")

        @check("q1", points=1)
        def test_like(student, solution):
            expect(student["model"]).is_like(solution["model"])

        @check("q1", points=1)
        def test_record(student, solution):
            assert {event.params["C"] for event in student.fits.events(solution["rows"])} == {10}
    """
    costs = ["C=10", *["alpha=0.1"] * ("alpha" in INSTALLED)]
    penalties = ["penalty='l1'"] * ("penalty" in INSTALLED)
    penalties += ["l1_ratio=1"] * (INSTALLED["l1_ratio"] is not None)
    right = [f"{cost}, {penalty}" for cost in costs for penalty in penalties]
    mark = room.marker(assignment_of([GIVEN, region(1, fit(right[0]))], checks))
    for settings in right:
        assert outcome(mark({1: fit(settings)})) == ([3], "graded")
    assert "another `C`" in said(wrong := mark({1: fit(penalties[0])}), "q1")
    assert outcome(wrong) == ([0], "graded")


@pytest.mark.slow
def test_a_setting_that_is_left_deprecated_is_for_a_person(room):
    checks = """
        @check("q1", points=1)
        def test_settings(student):
            expect(student["model"]).is_model("SVC", degree=3)
    """
    answer = "model = SVC().fit(rows, y)"
    mark = room.marker(assignment_of([GIVEN, region(1, answer)], checks))
    assert outcome(mark({1: f"{answer}\nmodel.degree = 'deprecated'"})) == ([0], "needs_review")
