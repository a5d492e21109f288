"""What a check does to the process's generators or warnings reaches no other student's check."""

import random
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from room import assignment_of, marks, region, said

from grader.errors import GraderError

RIGHT = "def half(number):\n    return number() / 2 if callable(number) else number / 2"
SLOW = RIGHT.replace(":\n", ":\n    __import__('time').sleep(0.002)\n", 1)
WRONG = RIGHT.replace("2", "3")
SEEDED = """
from random import random, seed
@check("q1", points=1)
def test_half(student, solution, request):
    {seed}(7)
    total = sum(student["half"]({draw}) for _ in range(20))
    solution["half"](lambda: np.float64(1))
    request.getfixturevalue("data")
    assert abs(total - {right!r}) < 1e-9
"""
UNSEEDED = """
import pandas as pd, scipy.stats
ABOVE = (scipy.stats.norm.rvs() for _ in range(1))
@check("q1", points=1)
def test_half(student):
    number = next(ABOVE) + float(pd.Series(range(10_000)).sample(1).iloc[0])
    assert student["half"](number) == number / 2, f"It fails for {number}."
"""
WARNS = """
import warnings
warnings.filterwarnings("ignore", "At the top")
@check("q1", points=1)
def test_half(student):
    for _ in range(10):
        warnings.warn("At the top of the file, this one is ignored.")
        with warnings.catch_warnings(record=True, action="always") as caught:
            assert student["half"](1) == 0.5
            warnings.warn("One")
            student["half"](2)
        assert len(caught) == 1
"""


def marks_side_by_side(room, checks):
    mark = room.marker(assignment_of(["x = 1", region(1, RIGHT)], checks))
    with ThreadPoolExecutor(3) as pool:
        return list(pool.map(lambda answer: marks(mark({1: answer})), [SLOW, SLOW, WRONG, SLOW]))


@pytest.mark.parametrize(
    ("seed", "draw", "own"),
    [
        ("np.random.seed", "np.random.randn()", np.random.RandomState(7).randn),
        ("seed", "random()", random.Random(7).random),
        ("np.random.seed", "Draws().one", np.random.RandomState(7).rand),
    ],
    ids=["NumPy's", "Python's", "in a function that the answer calls"],
)
def test_a_seeded_sequence_is_one_checks_own(room, seed, draw, own):
    checks = SEEDED.format(seed=seed, draw=draw, right=sum(own() / 2 for _ in range(20)))
    checks += "class Draws:\n    def one(self):\n        return np.random.rand()"
    assert marks_side_by_side(room, checks) == [[1], [1], [0], [1]]


def test_warning_filters_are_one_checks_own(room):
    assert marks_side_by_side(room, WARNS) == [[1], [1], [0], [1]]
    assert not any(each[1] and each[1].pattern == "At the top" for each in warnings.filters)


def test_numbers_without_a_seed_are_the_same_for_everyone(room):
    mark = room.marker(assignment_of(["x = 1", region(1, RIGHT)], UNSEEDED))
    before = np.random.get_state()
    first, second = (said(mark({1: WRONG}), "q1").splitlines()[0] for _ in range(2))
    assert first.startswith("It fails for")
    assert first == second
    np.testing.assert_equal(np.random.get_state(), before)


def test_a_check_that_calls_from_its_own_threads_is_refused_before_anyone_is_marked(room):
    checks = """
        from concurrent.futures import ThreadPoolExecutor
        @check("q1", points=1)
        def test_half(student):
            assert [*ThreadPoolExecutor(2).map(student["half"], [2, 4])] == [1, 2]
    """
    with pytest.raises(GraderError, match="from a thread that it starts"):
        marks_side_by_side(room, checks)
