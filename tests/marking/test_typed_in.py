"""Without a hidden draw, a constant in place of a computed value goes to a person."""

import pytest
from room import assignment_of, marks, region

GIVEN = """\
import numpy as np
from sklearn.datasets import load_wine
from sklearn.model_selection import KFold
heights = np.loadtxt("heights.txt")
wine = load_wine()
votes = [4, 1, 7]
limits = np.array([1.0, 2.0, 3.0])
counts = np.zeros(3)
"""
ANSWERS = [
    "tallest = heights.max()",
    "classes = len(set(wine.target))",
    "total = sum(votes)",
    "double = 2 * total",
    "for at, limit in enumerate(limits):\n    counts[at] = np.sum(heights > limit)",
    "best = limits[np.argmax(counts)]",
    "print('Rows:', len(heights))",
    "rate, start, folds = 1 / 8, np.zeros(len(heights)), KFold(len(votes))",
]
READ = ["tallest", "classes", "total", "double", "counts", "best"]
CHECKS = "".join(
    f'@check("q{n}", points=1)\ndef test_{n}(student, solution):\n'
    f'    expect(student["{name}"]).close_to(solution["{name}"])\n'
    for n, name in enumerate(READ, 1)
)
CHECKS += """
@check("q7", points=1)
def test_7(student):
    expect(student.printed).states(4)

@check("q8", points=1)
def test_8(student):
    assert (student["rate"], len(student["start"]), student["folds"].n_splits) == (0.125, 4, 3)
"""
CELLS = [GIVEN, *(region(n, code) for n, code in enumerate(ANSWERS, 1))]
DATA = {"heights.txt": b"1.5\n2.5\n3.5\n0.5\n"}


@pytest.fixture(scope="module")
def mark(room):
    return room.marker(assignment_of(CELLS, CHECKS, DATA))


def doubted(report):
    return [(each.question, each.code) for each in report.concerns]


@pytest.mark.parametrize(
    ("number", "answer"),
    [
        (1, "tallest = 3.5"),
        (1, "print(heights)\ntallest = float('3.5')"),
        (1, "tallest = heights.min()\ntallest = 7 / 2"),
        (1, "seen, tallest = heights.max(), 3.5"),
        (1, "def find():\n    return 3.5\ntallest = find()"),
        (1, "tallest = 3.5\nassert tallest == heights.max()"),
        (2, "read_off = 3\nclasses = read_off"),
        (3, "total: int = 12"),
        (5, "counts[:] = np.array([3, 2, 1])"),
        (5, "counts = []\nfor each in (3, 2, 1):\n    counts.append(each)"),
        (6, "best = limits[0]"),
        (7, "rows = len(heights)\nprint('Rows: 4')"),
        (7, "4"),
    ],
)
def test_a_constant_keeps_its_marks_and_goes_to_a_person(mark, number, answer):
    report = mark({number: answer})
    assert marks(report) == [1] * 8
    assert (report.status, doubted(report)) == ("needs_review", [(f"q{number}", "typed-in")])


@pytest.mark.parametrize(
    ("number", "answer"),
    [
        (1, ANSWERS[0]),
        (1, "tallest = 0\nfor each in heights:\n    if each > tallest:\n        tallest = each"),
        (1, "tallest = 0\ndef find():\n    global tallest\n    tallest = max(heights)\nfind()"),
        (1, "with open('heights.txt') as file:\n    tallest = max(map(float, file))"),
        (1, "tallest = 0\n%time tallest = heights.max()"),
        (2, "from sklearn import datasets\nclasses = datasets.load_wine().target.max() + 1"),
        (3, "total = 0\nfor _ in range(sum(votes)):\n    total += 1"),
        (3, "def add():\n    return sum(later)\nlater = votes\ntotal = add()"),
        (5, "counts = np.zeros(3)\nnp.copyto(counts, [(heights > n).sum() for n in (1, 2, 3)])"),
        (5, "counts = np.zeros(3)\nview = counts[:]\nview[:] = (heights > [[1], [2], [3]]).sum(1)"),
        (7, "def show():\n    print(len(heights))\nprint('Rows:')\nshow()\ndone = True"),
        (8, "rate, start, folds = 0.125, np.zeros(4), KFold(3)"),
    ],
)
def test_an_answer_that_uses_the_data_as_much_as_the_reference_is_final(mark, number, answer):
    report = mark({number: answer})
    assert (marks(report), doubted(report)) == ([1] * 8, [])


def test_a_wrong_constant_is_just_wrong(mark):
    report = mark({1: "tallest = 9"})
    assert (marks(report)[0], report.status) == (0, "graded")


def test_given_data_stays_data_when_its_line_is_edited(mark):
    def edit(cells):
        given = cells[0].source.replace("[4, 1, 7]", "np.array([4, 1, 7])")
        return [type(cells[0])("code", given), *cells[1:]]

    assert doubted(mark(edit=edit)) == []


def test_a_hidden_draw_settles_it_without_reading_the_code(room):
    draw = "def draw(rng, released, out):\n    (out / 'heights.txt').write_text('2\\n4\\n3\\n0')"
    report = room.marker(assignment_of(CELLS, CHECKS, DATA, draw))({2: "classes = 3"})
    assert (marks(report), doubted(report)) == ([1] * 8, [])
