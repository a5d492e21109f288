"""A written answer that stands, with no label, in the place of another. All are synthetic."""

import dataclasses

import pytest
from room import assignment_of, region

from grader.notebook.file import Cell, Notebook

pytestmark = pytest.mark.slow

CHECKS = """
    @check("q1", points=1)
    def test_scaled(student):
        assert student["scaled"] == 2

    test_scale = written("q2", "Scaling", points=1)
    test_folds = written("q3", "Folds", points=1)
"""
SCALING = "Distances would otherwise be dominated by the feature with the largest range."
FOLDS = "Averaging over several validation splits lowers the variance of the error estimate."
OWN_SCALING = "Without it, a feature in large units dominates, which distorts every distance."
OWN_FOLDS = "One split is noisy, so we average the validation errors for a steadier estimate."


def written(number, text):
    return Cell(
        "markdown", f"<!-- TODO (Question {number}) -->\n{text}\n<!-- /TODO (Question {number}) -->"
    )


@pytest.fixture(scope="module")
def mark(room):
    cells = (
        Cell("code", region(1, "scaled = 4 / 2")),
        Cell("markdown", "Why should the features be scaled before an SVM is trained?"),
        written(2, SCALING),
        Cell("markdown", "Why is cross-validation better than a single held-out set?"),
        written(3, FOLDS),
    )
    assignment = dataclasses.replace(assignment_of([], CHECKS), reference=Notebook(cells))
    return room.marker(assignment)


@pytest.mark.parametrize(
    ("answers", "waiting"),
    [
        ({2: f"{OWN_SCALING}\n\n{OWN_FOLDS}", 3: ""}, ["q2", "q3"]),
        ({2: f"{OWN_SCALING} {OWN_FOLDS}", 3: ""}, ["q2", "q3"]),
        ({2: OWN_FOLDS, 3: ""}, ["q2", "q3"]),
        ({2: "", 3: f"{OWN_SCALING} {OWN_FOLDS}"}, ["q2", "q3"]),
        ({1: f"scaled = 2\n# {OWN_FOLDS}", 2: "", 3: ""}, ["q3"]),
        ({2: OWN_SCALING, 3: ""}, ["q2"]),
        ({2: f"{OWN_SCALING}\n\nThe test error is also better then.", 3: ""}, ["q2"]),
        ({2: f"{OWN_SCALING}\n\nThe solver also converges in fewer steps.", 3: ""}, ["q2"]),
        ({2: "", 3: OWN_FOLDS}, ["q3"]),
        ({1: "scaled = 2  # Divide by the range, so that it is small", 2: "", 3: ""}, []),
    ],
)
def test_a_blank_waits_only_if_another_answer_takes_up_its_subject(mark, answers, waiting):
    assert [each.question for each in mark(answers).concerns] == waiting
