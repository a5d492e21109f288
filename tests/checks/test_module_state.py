"""No try of a check sees what another did to the variables of its file."""

import pytest
from room import assignment_of, marks, region

from grader.checks.collected import CollectedChecks

RIGHT = "def double(numbers):\n    return [2 * each for each in numbers]"
WRONG = "def double(numbers):\n    return [7 * each for each in numbers]"
EMPTYING = "def double(numbers):\n    numbers.clear()\n    return []"
CHECK = """
{above}
@check("q1", points=1)
def test_double(student{parameters}):
    for numbers in {cases}:
        right = [2 * each for each in numbers]
        assert student["double"](numbers) == right
"""
CACHED = "import functools\n@functools.cache\ndef cases():\n    return "
KINDS = {
    "an iterator": ("CASES = map(list, zip([1, 2], [3, 4]))", "", "CASES"),
    "a generator": ("CASES = ([n] for n in range(1, 3))", "", "CASES"),
    "a list that is used up": ("CASES = [[1]]", "", "[CASES.pop() for _ in CASES]"),
    "a list that an answer changes": ("CASE = [1, 2]", "", "[CASE]"),
    "a class's attribute": ("class Given:\n    case = [1, 2]", "", "[Given.case]"),
    "a default": ("def cases(left=iter([[1]])):\n    return left", "", "cases()"),
    "a cached list": (f"{CACHED}[[1, 2]]", "", "cases()"),
    "a cached iterator": (f"{CACHED}map(list, zip([1, 2], [3, 4]))", "", "cases()"),
    "a cached list that is used up": (f"{CACHED}[[1]]", "", "[cases().pop() for _ in cases()]"),
    "a class's cache": (
        "import functools\nclass Given:\n    @staticmethod\n    @functools.cache\n"
        "    def cases():\n        return iter([[1]])",
        "",
        "Given.cases()",
    ),
    "a parameter": ('@pytest.mark.parametrize("case", [[1, 2]])', ", case", "[case]"),
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_mark_does_not_depend_on_who_came_before(room, kind):
    above, parameters, cases = KINDS[kind]
    checks = CHECK.format(above=above, parameters=parameters, cases=cases)
    mark = room.marker(assignment_of(["x = 1", region(1, RIGHT)], checks))
    answers = RIGHT, WRONG, EMPTYING, WRONG, RIGHT
    assert [marks(mark({1: each})) for each in answers] == [[1], [0], [0], [0], [1]]


def test_checks_that_change_nothing_are_collected_once(room, monkeypatch):
    above = """
import dataclasses, functools, re, typing
from scipy.special import expit
TABLE, WORD = np.eye(3), re.compile("a")
SLIPS = [Mistake(lambda x: -x, "The sign is wrong.")]
@dataclasses.dataclass
class Case:
    size: int = 2
    @property
    def numbers(self):
        return [*range(1, self.size)]
class Pair(typing.NamedTuple):
    first: int
@functools.cache
def cases():
    return (1, 2)
@pytest.fixture
def case():
    return Case(max(cases()))
"""
    checks = CHECK.format(above=above, parameters=", case", cases="[case.numbers]")
    mark = room.marker(assignment_of(["x = 1", region(1, RIGHT)], checks))
    monkeypatch.setattr(CollectedChecks, "_collect", lambda self: pytest.fail("collected again"))
    assert [marks(mark({1: each})) for each in (RIGHT, WRONG)] == [[1], [0]]
