"""Which answers share a group. All the answers here are synthetic."""

import io

import numpy as np
import pandas as pd
import pytest
from room import assignment_of, region

from grader.marking.grouping.code import shape_of
from grader.marking.grouping.values import Contents

CELLS = [
    "import numpy as np\nimport pandas as pd\nvalues = np.load('values.npy')",
    region(1, "centred = values - values.mean()\ntop = values.max()"),
    region(2, "def spread(numbers):\n    return np.max(numbers) - np.min(numbers)"),
    region(3, "print('Above:', np.sum(centred > 0))"),
    region(4, "def double(x):\n    return 2 * x"),
]
PUBLIC = """
@check("q1", points=2)
def test_centred(student, solution):
    expect(student["centred"]).close_to(solution["centred"])
    expect(student["top"]).close_to(solution["top"])

@check("q3", points=1)
def test_count(student, solution):
    expect(student.printed).states(int((solution["centred"] > 0).sum()))

@check("q4", points=1)
def test_double(student):
    assert student["double"](1) == 2
    assert student["double"](5) == 10
"""
HIDDEN = """
@check("q2", points=2)
def test_spread(student, solution):
    expect(student["spread"]).agrees_with(solution["spread"], [([7171, 3],), ([1, 2, 9],)])
"""
DRAW = """
import numpy as np
def draw(rng, released, out):
    np.save(out / "values.npy", rng.exponential(size=9))
"""
TOP = "\ntop = values.max()"


@pytest.fixture(scope="module")
def mark(room):
    np.save(data := io.BytesIO(), np.array([1.5, 2.25, 4, 8, 16, 3, 5, 7, 30]))
    checks = {"test_public.py": PUBLIC, "test_hidden.py": HIDDEN}
    return room.marker(
        assignment_of(CELLS, checks, {"values.npy": data.getvalue()}, DRAW), for_markers=True
    )


def kinds(mark, number, *answers):
    """Number the answers by their group: [0, 0, 1] where the first two share one."""
    groups = [mark({number: code}).questions[number - 1].group for code in answers]
    assert all(groups)
    return [list(dict.fromkeys(groups)).index(each) for each in groups]


def test_wrong_values_group_whatever_the_code_and_the_container(mark):
    assert kinds(
        mark,
        1,
        "centred = values - np.median(values)" + TOP,
        "m = np.sort(values)[4]\ncentred = [float(v - m) * (1 + 1e-11) for v in values]" + TOP,
        "centred = pd.Series(values) - pd.Series(values).median()" + TOP,
        "centred = values - values.min()" + TOP,
    ) == [0, 0, 0, 1]


def test_what_a_check_did_not_reach_and_the_hidden_data_split_a_group(mark):
    wrong = "centred = values - np.median(values)"
    assert kinds(
        mark, 1, wrong + TOP, wrong + "\ntop = values.min()", "centred = values - 5" + TOP
    ) == [0, 1, 2]


def test_a_group_owes_nothing_to_the_students_other_answers(mark):
    wrong = {1: "centred = values - np.median(values)" + TOP}
    assert mark(wrong).questions[0].group == mark(wrong | {2: "", 3: "", 4: ""}).questions[0].group


def test_functions_group_by_what_they_return(mark):
    assert kinds(
        mark,
        2,
        "def spread(x):\n    return max(x)",
        "spread = lambda numbers: float(sorted(numbers)[-1])",
        "def spread(x):\n    return x[0] if len(x) == 2 else 0",
    ) == [0, 0, 1]


def test_functions_that_a_check_gave_up_on_group_only_by_their_code(mark):
    assert kinds(
        mark,
        4,
        "def double(x):\n    return x",
        "def double(x):  # the same\n    return (x)",
        "def double(x):\n    return 2 * x if x > 1 else 1",
    ) == [0, 0, 1]


def test_errors_group_by_their_cause(mark):
    assert kinds(
        mark,
        1,
        "centred = values - values.average()",
        "\nmiddle = values.average()\ncentred = values - middle",
        "centred = values - values.middle()",
    ) == [0, 0, 1]


def test_results_under_another_name_are_not_taken_for_each_other(mark):
    assert kinds(mark, 1, "centered = values - values.mean()" + TOP, "centered = 0" + TOP) == [0, 1]


def test_a_printed_number_groups_in_any_wording(mark):
    assert kinds(
        mark,
        3,
        "print('Above:', np.sum(centred < 0))",
        "print(f'There are {len(centred[centred < 0])}.')",
        "print('Above:', len(centred))",
    ) == [0, 0, 1]


def test_full_marks_group_by_the_shape_of_their_code(mark):
    assert kinds(
        mark,
        2,
        "def spread(x):\n    return np.max(x) - np.min(x)",
        "def spread(v):\n    low = min(v)  # first\n    print(low)\n    return max(v) - low",
        "def spread(x):\n    return np.ptp(x)",
    ) == [0, 0, 1]


def test_the_differing_cells_stand_beside_the_references(mark):
    report = mark({1: "centred = values - values.mean()\ncentred[7] = 0" + TOP})
    shown = report.questions[0].produced[0]
    assert (shown.label, shown.differs, shown.own.differing) == ("`centred`", True, 1)
    ((row, _),) = shown.own.marked
    assert (shown.own.rows[row], shown.right.rows[row]) == (("7", "0"), ("7", "-1.527778"))


def test_keys_stay_the_same_since_courses_store_them(mark):
    report = mark({1: "centred = values - np.median(values)" + TOP, 2: "spread = max", 4: ""})
    keys = [
        "fdae649df1fd55308c60",
        "e4b31eba7733f54ff913",
        "ec3b8cb2434896fe1998",
        "8d1a4a9ce2925864cfd9",
    ]
    assert [each.group for each in report.questions] == keys


def test_plots_group_by_what_was_drawn(room):
    cells = [
        "import numpy as np\nimport matplotlib.pyplot as plt\nx = np.linspace(0, 2, 30)",
        region(1, "plt.plot(x, x**2)"),
    ]
    checks = """
    @check("q1", points=1)
    def test_curve(student, solution):
        expect(student.plots).shows_curve(lambda x: x**2, "the square", over=solution["x"])
    """
    assert kinds(
        room.marker(assignment_of(cells, checks)),
        1,
        "plt.plot(x, x**3)",
        "fig, ax = plt.subplots()\nax.plot(list(x), [v * v * v for v in x], color='red')",
        "plt.plot(x, x**4)",
    ) == [0, 0, 1]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (1_000_001, 1_000_002),
        (2**60, 2**60 + 1),
        ([1e9, 0.5], [1e9, 0.4]),
        (1e-30, 2e-30),
        ([1, 2], [2, 1]),
        ([[1, 2]], [[1], [2]]),
        ("1", 1),
        (None, float("nan")),
        (pd.Series([1, 2], ["a", "b"]), pd.Series([1, 2], ["b", "a"])),
        (pd.DataFrame({"a": [1]}), pd.DataFrame({"b": [1]})),
        (pd.DataFrame({"a": ["x", None]}), pd.DataFrame({"a": ["x", "y"]})),
        (np.ma.array([1, 2], mask=[0, 1]), np.array([1, 2])),
    ],
)
def test_different_values_never_share_a_digest(one, other):
    assert Contents(one).digest(1e-5) != Contents(other).digest(1e-5)
    assert not Contents(one).is_close_to(Contents(other), 1e-5)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (3, np.float32(3)),
        (0.0, -0.0),
        (0.1 + 0.2, 0.3),
        ([(1, 2), np.array([3, 4])], np.array([[1.0, 2], [3, 4]])),
        ({"a": 1, "b": 2}, pd.Series([1, 2], ["a", "b"])),
        ({3, 1, 2}, frozenset([1.0, 2.0, 3.0])),
        (["a", "b"], np.array(["a", "b"])),
    ],
)
def test_equal_values_share_one(one, other):
    assert Contents(one).digest(1e-5) == Contents(other).digest(1e-5)


def test_values_that_share_a_digest_are_within_the_tolerance():
    rng, shared = np.random.default_rng(0), 0
    for _ in range(500):
        rtol, one = 10.0 ** rng.integers(-9, -1), rng.normal(size=2) * 10.0 ** rng.integers(-9, 9)
        other = one * (1 + rtol * rng.uniform(-2, 2, size=2))
        if Contents(one).digest(rtol) == Contents(other).digest(rtol):
            shared += 1
            assert np.allclose(one, other, 1.01 * rtol, 0)
    assert shared > 10


def test_a_shape_leaves_out_the_methods_that_answer_other_questions():
    code = (
        "class Model:\n"
        "    def fit(self, x):\n        return self._solve(np.asarray(x))\n"
        "    def _solve(self, x):\n        return np.linalg.lstsq(x)\n"
        "    def predict(self, x):\n        return [np.sign(v) for v in x]"
    )
    assert shape_of([code], {"Model", "fit"}) == ("lstsq",)
    assert shape_of([code]) == ("1 loop", "lstsq", "sign")


def test_a_shape_counts_loops_in_an_indented_region():
    code = "    for i in rows:\n# note\n        out[i] = [abs(a - b) for a in x]"
    assert shape_of([code]) == ("2 loops", "abs")
