"""A second run that could not mend an earlier slip is no evidence against a later answer."""

import pytest
from room import assignment_of, marks, region

pytestmark = pytest.mark.slow

GIVEN = """
import threading
import numpy as np
rows = (n for n in range(9))
store = {"lock": threading.Lock(), "values": [1, 2, 3]}
"""
CELLS = [
    GIVEN,
    region(1, "low = 1"),
    region(2, "total = np.sum(store['values']) + low"),
    region(3, "first = next(rows) + low"),
]
CHECKS = "\n".join(
    f'@check("q{number}", points=1)\ndef test_{name}(student, solution):\n'
    f'    expect(student["{name}"]).close_to(solution["{name}"])'
    for number, name in enumerate(["low", "total", "first"], 1)
)


@pytest.fixture(scope="module")
def mark(room):
    return room.marker(assignment_of(CELLS, CHECKS))


@pytest.mark.parametrize(
    ("answers", "scores", "waiting"),
    [
        ({1: "low = store['values'].pop()"}, [0, 0, 1], ["q2"]),
        ({1: "low = max(rows)"}, [0, 1, 0], ["q3"]),
        ({1: "low = np = 5"}, [0, 1, 1], []),
        ({1: "low = max(store['values'])"}, [0, 1, 1], []),
        ({1: "store['values'].append(5)\nlow = 2"}, [0, 0, 1], ["q2"]),
        ({1: "low = np.abs(5)", 2: "total = np.abs(low)"}, [0, 0, 1], []),
        ({1: "low = max(rows)", 2: "total = low", 3: "first = -low"}, [0, 0, 0], []),
    ],
)
def test_a_change_that_cannot_be_undone_is_not_charged_again(mark, answers, scores, waiting):
    report = mark(answers)
    assert (marks(report), [each.question for each in report.concerns]) == (scores, waiting)


@pytest.mark.parametrize(("between", "waiting"), [("", ["q2"]), ("ax = fig.add_subplot(122)", [])])
def test_only_axes_that_a_faulty_answer_drew_on_are_in_doubt(room, between, waiting):
    cells = [
        "import matplotlib.pyplot as plt\nfig = plt.figure()\nax = fig.add_subplot(121)",
        region(1, "low = 1"),
        f"{between}\n" + region(2, "ax.plot([0, 1], [low, low])"),
    ]
    checks = CHECKS.split('@check("q2"')[0] + (
        '@check("q2", points=1)\ndef test_line(student):\n'
        "    expect(student.plots).shows_curve(np.ones_like, over=[0, 1])"
    )
    answers = {1: "low = 2\nfig.suptitle('Low')\nax.set_ylim(5, 6)"}
    answers |= {2: "ax.plot([0, 1], [low, 9])"} if between else {}
    report = room.marker(assignment_of(cells, checks))(answers)
    assert (marks(report), [each.question for each in report.concerns]) == ([0, 0], waiting)
