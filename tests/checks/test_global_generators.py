"""A check that draws from a global generator gives every student the same numbers."""

import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from room import assignment_of, marks, region, said

from grader.checks import generators

RIGHT = "def half(number):\n    return number / 2"
SLOW = "import time\ndef half(number):\n    time.sleep(0.002)\n    return number / 2"
WRONG = "def half(number):\n    return number / 3"
SEEDED = """
{above}
@check("q1", points=1)
def test_half(student):
    {seed}(7)
    total = sum(student["half"]({draw}()) for _ in range(20))
    assert abs(total - {right!r}) < 1e-9
"""
UNSEEDED = """
ABOVE = (np.random.rand() for _ in range(1))
@check("q1", points=1)
def test_half(student):
    number = next(ABOVE) + np.random.rand()
    assert student["half"](number) == number / 2, f"It fails for {number}."
"""


@pytest.mark.parametrize(
    ("above", "seed", "draw", "generator"),
    [
        ("", "np.random.seed", "np.random.rand", np.random.RandomState),
        ("from random import seed, random", "seed", "random", random.Random),
    ],
)
def test_students_marked_side_by_side_keep_their_marks(room, above, seed, draw, generator):
    own = generator(7)
    right = sum(own.random() / 2 for _ in range(20))
    checks = SEEDED.format(above=above, seed=seed, draw=draw, right=right)
    mark = room.marker(assignment_of(["x = 1", region(1, RIGHT)], checks))
    with ThreadPoolExecutor(2) as pool:
        found = list(pool.map(lambda answer: marks(mark({1: answer})), [SLOW, SLOW, WRONG, SLOW]))
    assert found == [[1], [1], [0], [1]]


def test_numbers_without_a_seed_are_the_same_for_everyone(room):
    mark = room.marker(assignment_of(["x = 1", region(1, RIGHT)], UNSEEDED))
    before = np.random.get_state()[1].tolist(), np.random.get_state()[2]
    first, second = (said(mark({1: WRONG}), "q1").splitlines()[0] for _ in range(2))
    assert first.startswith("It fails for")
    assert first == second
    assert (np.random.get_state()[1].tolist(), np.random.get_state()[2]) == before


@pytest.mark.parametrize(
    ("source", "is_named"),
    [
        ("numpy.random.normal(size=2)", True),
        ("import random as r", True),
        ("import numpy.random as npr", True),
        ("from numpy import random", True),
        ("from numpy.random import default_rng, shuffle", True),
        ("from numpy.random import default_rng", False),
        ("np.random.default_rng(0).random(3).sum()", False),
        ("rng.random(3).sum()", False),
        ("student.run('np.random.seed(0)')", False),
    ],
)
def test_only_checks_that_name_one_take_turns(source, is_named):
    assert generators.are_named_in({"test_a.py": source.encode()}) is is_named
