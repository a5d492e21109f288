"""Official grading, `grader check` and `feedback()` in a real kernel give the same verdicts."""

import pytest
from room import assignment_of, region

from grader.authoring import three_ways as ways
from grader.notebook.regions import fill
from grader.student.checking import BriefVerdict

pytestmark = pytest.mark.slow

CELLS = [
    "import os\nimport numpy as np\nvalues = np.array([2.0, 4.0, 9.0])",
    region(1, "mean = values.mean()"),
    region(2, "gaps = values - mean"),
    region(3, "width = np.ptp(values)"),
    region(4, "print(gaps.max() / width)"),
    "def double(x):\n    " + region(5, "return 2 * x").replace("\n", "\n    "),
    region(6, "mean = double(7)"),
    region(7, "last = gaps.min() + 1"),
]
NAMES = {1: "mean", 2: "gaps", 6: "mean", 7: "last"}
PUBLIC = "".join(
    f'@check("q{n}", points=1)\ndef test_{n}(student, solution):\n'
    f'    expect(student["{name}"]).close_to(solution["{name}"])\n'
    for n, name in NAMES.items()
)
PUBLIC += """
@check("q4", points=1)
def test_4(student):
    expect(student.printed).states(4 / 7)

@check("q5", points=1)
def test_5(student):
    expect(student["double"](3)).equals(6)
"""
HIDDEN = '@check("q3", points=1)\ndef test_3(student):\n    assert student["width"] == 7'
ASSIGNMENT = assignment_of(CELLS, {"test_public.py": PUBLIC, "test_hidden.py": HIDDEN})


@pytest.fixture(scope="module")
def compare(room):
    with room.engine(ASSIGNMENT, renders=False) as engine, ways.three_ways(engine) as compare:
        yield lambda bodies: compare(
            fill(ASSIGNMENT.reference, {at - 1: code for at, code in bodies.items()})
        )


@pytest.fixture
def compared(monkeypatch):
    """The verdicts of the two ways that were held against a retried one."""
    seen, real = [], ways._contradicts

    def contradicts(official, own, is_plain):
        seen.extend([own.note_code] * (official.note_code == "retried"))
        return real(official, own, is_plain)

    monkeypatch.setattr(ways, "_contradicts", contradicts)
    return seen


@pytest.mark.parametrize(
    ("bodies", "resting"),
    [
        ({}, 0),
        ({1: ""}, 3),
        ({1: "mean = values.sum()"}, 3),
        ({2: "gaps = values.minus(mean)"}, 2),
        ({3: ""}, 1),
        ({3: "width = 1 / 0"}, 1),
        ({5: ""}, 1),
        ({7: "last = gaps.max()"}, 0),
    ],
    ids=str,
)
def test_they_agree_and_say_what_rests_on_a_failed_answer(compare, compared, bodies, resting):
    assert compare(bodies) == []
    assert compared == ["rests-on"] * 2 * resting


def test_a_fault_that_only_a_hidden_check_sees_cannot_be_told(compare, compared):
    assert compare({3: "width = values.max()"}) == []
    assert compared == ["", ""]


def test_an_answer_that_works_otherwise_in_a_kernel_is_found(compare):
    (found,) = compare({7: "last = gaps.min() + int(os.environ['NOTEBOOK_GRADER'])"})
    assert str(found).startswith("`feedback()` gives 0 (")
    assert str(found).endswith("Question 7 (test_public.py::test_7), and official grading 1.")


def test_a_kernel_that_dies_is_replaced(compare):
    assert compare({7: "os._exit(1)"}) == []
    assert len(compare({6: "mean = 14 * int(os.environ['NOTEBOOK_GRADER'])"})) == 1


RIGHT, RETRIED = (BriefVerdict("passed", 1, "", note) for note in ("", "retried"))
WRONG, OTHER = (BriefVerdict("failed", 0, code, "") for code in ("sign", "shape"))
RESTS = BriefVerdict("blocked", 0, "rests-on", "rests-on")


@pytest.mark.parametrize(
    ("official", "own", "contradicts"),
    [
        (RIGHT, WRONG, True),
        (WRONG, RIGHT, True),
        (WRONG, OTHER, True),
        (RETRIED, WRONG, True),
        (RIGHT, RESTS, True),
        (RETRIED, RESTS, False),
        (WRONG, RESTS, False),
        (RETRIED, RIGHT, False),
    ],
)
def test_what_counts_as_a_contradiction(official, own, contradicts):
    assert ways._contradicts(official, own, fault_is_plain=True) == contradicts
