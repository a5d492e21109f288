"""The starter's lines are not a student's own."""

import pytest

from grader.notebook.file import Cell, Notebook
from grader.notebook.own_lines import own_lines

GIVEN = '''\
class Scaler:
    """Scale each column."""

    def fit(self, X):
        if X.ndim == 1:
            raise ValueError('Give a table')
        else:
            self.width = X.shape[1]
        # TODO (Question 1)
        pass
        # /TODO (Question 1)
        return self'''
STARTER = Notebook((Cell("code", "import numpy as np"), Cell("code", GIVEN)))
ANSWER = "        if self.width:\n            self.top = X.max(0)\n        return self"


def test_a_region_inside_a_class_gives_its_own_lines_alone():
    reformatted = GIVEN.replace("'", '"').replace(" == ", "==")
    assert own_lines(reformatted.replace("        pass", ANSWER), STARTER) == ANSWER


def test_an_edit_to_given_code_is_the_students():
    assert own_lines(GIVEN.replace("[1]", "[-1]"), STARTER).strip() == "self.width = X.shape[-1]"


@pytest.mark.parametrize("code", ["top = 1", "if top:\n    top = 2\nelse:\n    top = 3"])
def test_a_statement_of_their_own_stays_whole(code):
    assert own_lines(code, STARTER) == code
