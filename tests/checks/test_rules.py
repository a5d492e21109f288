"""Rules about code, exact forms, `or_ask`, `similar` and `prints_like`."""

import numpy as np
import pandas as pd
import pytest
from room import assignment_of, outcome, region, said

from grader import Unsure, Wrong, expect, similar
from grader.checks.code import Code
from grader.checks.printed_like import beside_tables
from grader.notebook.alignment import align
from grader.notebook.file import Cell, Notebook

GIVEN = "import numpy as np\ndef load(n):\n    return [k for k in range(n)]\nX = [k for k in 'ab']"
PASS, FAIL, ASK = "pass", "fail", "ask"


def verdict(judge):
    try:
        judge()
    except Wrong:
        return FAIL
    except Unsure:
        return ASK
    return PASS


def code_of(answer, name="f", beside=None):
    given, starter = Cell("code", GIVEN), Cell("code", region(1, ""))
    plan = align(Notebook((given, Cell("code", region(1, answer)))), Notebook((given, starter)))
    plan.beside.update(beside or {})
    return Code(plan, plan.spans[0].steps, len(plan.steps) - 1, name)


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("def f(x):\n    return x.sum()  # for", PASS),
        ("def f(x):\n    return load(3) + X", PASS),
        ("def slow(x):\n    while x: pass\ndef f(slow):\n    return slow", PASS),
        ("rows = [k for k in X]\ndef f(x):\n    return rows", PASS),
        ("def f(x):\n    for k in x: pass", FAIL),
        ("f = lambda x: [k for k in x]", FAIL),
        ("def g(x):\n    while x: pass\nh = g\ndef f(x):\n    return h(x)", FAIL),
        ("def f(x):\n    return g(x)\ndef g(x):\n    return sum(k for k in x)", FAIL),
        ("def f(x):\n    return list(map(abs, x))", ASK),
        ("g = np.vectorize(abs)\ndef f(x):\n    return g(x)", ASK),
        ("def f(x):\n    return x and f(x[1:])", ASK),
        ("def f(x):\n    return eval('1')", ASK),
        ("class A:\n    def b(self):\n        while 1: pass\ndef f(x):\n    return A()", ASK),
    ],
)
def test_no_loops(answer, expected):
    assert verdict(expect(code_of(answer)).has_no_loops) == expected


@pytest.mark.parametrize(
    ("answer", "name", "forbidden", "required"),
    [
        ("y = np.linalg.norm(X)", "np.linalg.norm", FAIL, PASS),
        ("from numpy.linalg import norm as n\ny = n(X)", "np.linalg.norm", FAIL, PASS),
        ("la = np.linalg\nn = la.norm\ny = n(X)", "numpy.linalg.norm", FAIL, PASS),
        ("y = list(map(np.linalg.norm, X))", "np.linalg.norm", FAIL, PASS),
        ("y = np.sqrt(X)  # np.linalg.norm", "np.linalg.norm", PASS, FAIL),
        ("y = X.norm()", "np.linalg.norm", ASK, ASK),
        ("y = getattr(np.linalg, 'no' + 'rm')", "np.linalg.norm", ASK, ASK),
        ("from sklearn.svm import SVC\ny = SVC()", "sklearn", FAIL, PASS),
        ("X.sort()", "sort", FAIL, PASS),
        ("y = sorted(X)", "sorted", FAIL, PASS),
        ("def norm(x):\n    return x\ny = norm(X)", "norm", PASS, PASS),
    ],
)
def test_forbidden_and_required_calls(answer, name, forbidden, required):
    code = expect(code_of(answer, ""))
    assert verdict(lambda: code.never_calls(name)) == forbidden
    assert verdict(lambda: code.calls(name)) == required


def test_a_module_that_was_handed_in_beside_goes_to_a_person():
    code = code_of("from mine import g\ndef f(x):\n    return g(x)", beside={"mine.py": b""})
    assert verdict(expect(code).has_no_loops) == ASK


@pytest.mark.parametrize(
    ("answer", "name", "expected"),
    [
        ("def f(n):\n    return n and f(n - 1)", "f", PASS),
        ("def f(n):\n    def go(k):\n        return k and go(k - 1)\n    return go(n)", "f", PASS),
        ("def g(n):\n    return f(n)\ndef f(n):\n    return n and g(n - 1)", "f", PASS),
        ("class A:\n    def f(self, n):\n        return self.f(n - 1)", "A.f", PASS),
        ("def f(n):\n    return np.f(n)", "f", FAIL),
    ],
)
def test_recursion(answer, name, expected):
    assert verdict(expect(code_of(answer, name)).is_recursive) == expected


def test_exact_shape_and_type():
    column = expect(np.ones((3, 1), np.float32))
    column.has_shape((3, 1))
    column.has_dtype(float)
    column.has_dtype("float32")
    assert verdict(lambda: column.has_shape((3,))) == FAIL
    assert verdict(lambda: column.has_dtype(int)) == FAIL
    assert verdict(lambda: column.has_dtype(np.float64)) == FAIL
    assert verdict(lambda: expect(None).has_shape((3,))) == FAIL


def test_rules_in_a_notebook_name_the_line_and_spare_a_given_loop(room):
    body = "        # TODO (Question 1)\n        x = x * 2\n        # /TODO (Question 1)"
    cells = [f"def f(x):\n    for _ in range(2):\n{body}\n    return x"]
    checks = """
        @check("q1", points=1)
        def test_loops(student):
            expect(student.code("f")).has_no_loops()

        @check("q1", points=2)
        def test_input(student):
            expect(student["f"]).leaves_unchanged([np.ones(2)])

        @check("q1", points=4)
        def test_value(student):
            with or_ask("Any factor will do.", errors=True):
                expect(student["f"](np.ones(2))).close_to([4, 4])
    """
    mark = room.marker(assignment_of(cells, checks))
    assert outcome(mark()) == ([7], "graded")
    looping = mark({1: "x = [2 * k for k in x]"})
    assert outcome(looping) == ([6], "graded")
    assert "cell 1, line 4" in said(looping, "q1")
    assert outcome(mark({1: "x *= 2"})) == ([5], "graded")
    assert mark({1: "x = x * 3"}).status == "needs_review"
    assert mark({1: "x = x * 2 + x[2]"}).status == "needs_review"


@pytest.mark.parametrize("seed", range(10))
def test_similar_inputs_keep_what_a_task_may_rely_on(seed):
    shares, labels = np.array([[0.2, 0.8], [0.5, 0.5], [0.9, 0.1]]), np.array([0, 2, 1])
    example = (shares, labels, np.array([[2.0, 1], [1, 3]]), [1, 4, 9], 3, 7, 0.5)
    found = similar(np.random.default_rng(seed), [example], lambda *arguments: 1)
    assert len(found) == 5
    for rows, classes, symmetric, rising, length, odd, share in found[1:]:
        assert not np.allclose(rows, shares) and np.allclose(rows.sum(1), 1)
        assert sorted(classes) == [0, 1, 2] and np.allclose(symmetric, symmetric.T)
        assert rising == sorted(rising) and length == 3 and odd % 2 and 0 < share <= 1


def test_a_lone_1_is_varied():
    assert len({*similar(np.random.default_rng(0), [(1,)], float)}) > 1


def test_similar_inputs_are_only_those_that_the_reference_accepts():
    found = similar(np.random.default_rng(0), [(2.0,)], lambda x: {2.0: 1}[x], bold=True)
    assert found == [(2.0,)]


PRICES = pd.DataFrame(
    {"low": [3.14, 7.25, 5.51], "high": [12.34, 18.06, 15.77]}, index=["oak", "red elm", "yew"]
)


@pytest.mark.parametrize(
    ("text", "right", "expected"),
    [
        ("Accuracy is 95.3%", "0.9533333", PASS),
        ("0.9533", "Accuracy: 0.95", PASS),
        ("[1.0, 2.5, 3.0]", "array([1. , 2.5, 3. ])", PASS),
        ("Mean: 7.1", "5.25", FAIL),
        ("17", "13 rows", FAIL),
        ("95.3", "0.9533", ASK),
        ("[1, 3, 2]", "[1, 2, 3]", ASK),
        ("train 0.81, test 0.93", "train 0.93, test 0.81", ASK),
        ("setosa", "virginica", ASK),
        ("", "5.25", ASK),
        ("Error: 12%", "36", ASK),
        ("36 wrong", "0.12", ASK),
        ("Late boats: ['k7']", "['k7']", PASS),
        ("['k7', 'm2']", "['k7']", ASK),
        ("['k7'] and ['m2']", "['k7']", ASK),
        ("[0 1 2 3]", "array([[0, 1],\n [2, 3]])", ASK),
        ("[[0. 1.]\n [2. 3.]]", "array([[0, 1],\n [2, 3]])", PASS),
        ("[0 1 2 3]\n[[0 1]\n [2 3]]", "array([[0, 1],\n [2, 3]])", PASS),
        ("[[0 1]\n [2 3]]\n[0 1 2 3]", "array([[0, 1],\n [2, 3]])", ASK),
        ("[[0 1]\n [2 3]\n [4 5]]", "array([[0, 1],\n [2, 3]])", ASK),
        ("array([2, 7])\narray([2, 7])", "array([[2],\n [7]])", PASS),
        ("[1, 2]\n[2, 7]", "[2, 7]", ASK),
        ("np.float64(3.14)", str(PRICES.low[:1]), PASS),
        ("7.25", str(PRICES.low[:1]), FAIL),
        ("3.14", str(PRICES.low[:2]), ASK),
        (f"{PRICES}\nThere are 41.", "41", PASS),
        (f"{PRICES}\nThere are 40.", "41", ASK),
        (str(PRICES), "7.25", ASK),
        (PRICES.round(1).add_prefix("my ").to_string(), f"{PRICES}\n{PRICES}", PASS),
        (f"{PRICES[['low']]}\n\n{PRICES[['high']]}", str(PRICES), PASS),
        (str(PRICES[["low"]]), str(PRICES), ASK),
        (str(PRICES), str(PRICES[["low"]]), ASK),
        (f"{PRICES}\n\n{PRICES.low}", str(PRICES[["low"]]), PASS),
        (str(PRICES[["high", "low"]]), str(PRICES), ASK),
        (str(PRICES[::-1]), str(PRICES), ASK),
        (str(PRICES), str(PRICES[:2]), ASK),
        (str(PRICES.set_axis(PRICES.index[::-1])), str(PRICES), ASK),
        (str(PRICES), f"{PRICES}\n41", ASK),
        ("41", f"{PRICES}\n41", ASK),
    ],
)
def test_printing_like_the_reference(text, right, expected):
    assert verdict(lambda: expect(text).prints_like(right)) == expected


def test_the_references_tables_can_be_left_out():
    right = f"{PRICES}\n\n[3 rows x 2 columns]\n41"
    assert verdict(lambda: expect("41 trees").prints_like(right, tables=False)) == PASS
    assert verdict(lambda: expect(str(PRICES)).prints_like(right, tables=False)) == ASK


def test_what_pandas_prints_around_one_cell_is_no_result():
    cell = str(PRICES.rename_axis("tree").low[:1])
    assert beside_tables(cell).split() == ["oak", "3.14"]
    assert verdict(lambda: expect("3.14").prints_like(cell, words=True)) == ASK


def test_computed_words_count_too():
    assert verdict(lambda: expect("Top 2: a, c").prints_like("Top 2: a, b", words=True)) == ASK


PANELS = "_, (a, b) = plt.subplots(1, 2)\na.set_title('Rise')\nb.set_title('Fall')\n"
LINES = "plt.plot([1, 2], 'r', label='up')\nplt.plot([2, 1], 'b', label='down')\nplt.legend()"
DOTS = "plt.scatter([1, 2, 3], [5, 9, 7])\nplt.gca().set(xlabel='age', ylabel='size')"
PLOTS = [
    # The reference, another right plot, a wrong one, and one that a person must judge.
    (
        "plt.bar(['a', 'b', 'c'], [3, 1, 2])",
        "plt.barh(['c', 'a', 'b'], [2, 3, 1], height=0.4)",
        "plt.bar(['b', 'a', 'c'], [3, 1, 2])",
        "plt.bar(['a', 'b', 'c'], [4, 1, 2])",
    ),
    (
        LINES,
        LINES.replace("'b'", "'k--'"),
        f"{LINES}\nplt.legend(['down', 'up'])",
        LINES.replace("'b'", "'r'"),
    ),
    (
        f"{PANELS}a.plot([1, 4, 9])\nb.plot([8, 3, 2])",
        f"{PANELS}b.plot([8, 3, 2], 'o-')\na.plot([1, 4, 9], 'k')",
        f"{PANELS}b.plot([1, 4, 9])\nb.plot([8, 3, 2])",
        f"{PANELS}b.plot([8, 3, 2])",
    ),
    (
        DOTS,
        DOTS.replace("7])", "7], c='k')"),
        DOTS.replace("[1, 2, 3], [5, 9, 7]", "[5, 9, 7], [1, 2, 3]"),
        "plt.scatter([5, 9, 7], [1, 2, 3])\nplt.gca().set(xlabel='size', ylabel='age')",
    ),
]


def test_plots_like_the_reference(room):
    right, other, wrong, doubtful = (
        {n: f"{code}\nplt.show()" for n, code in enumerate(codes, 1)}
        for codes in zip(*PLOTS, strict=True)
    )
    cells = ["import matplotlib.pyplot as plt", *(region(n, code) for n, code in right.items())]
    checks = "\n".join(
        f'@check("q{n}", points=2)\ndef test_{n}(student, solution):\n'
        "    expect(student.plots).shows_like(solution.plots, ordered=False)"
        for n in right
    )
    mark = room.marker(assignment_of(cells, checks))
    assert outcome(mark(other)) == ([2, 2, 2, 2], "graded")
    assert outcome(mark(wrong)) == ([1, 1, 0, 1], "graded")
    assert {concern.question for concern in mark(doubtful).concerns} == {"q1", "q2", "q3", "q4"}
    in_order = room.marker(assignment_of(cells, checks.replace(", ordered=False", "")))
    report = in_order({1: "plt.bar(['c', 'a', 'b'], [2, 3, 1])\nplt.show()"})
    assert {concern.question for concern in report.concerns} == {"q1"}


def test_a_choice_waits_if_it_has_another_name_or_its_table_is_undecided(room):
    cells = [
        "import numpy as np",
        region(1, "for size in (1, 2):\n    errors = np.array([[5, 1], [4, 3]])"),
        region(2, "size = int(errors.min(axis=1).argmin())"),
    ]
    checks = """
        @check("q1", points=1)
        def test_errors(student, solution):
            with or_ask("Other folds will do."):
                expect(student["errors"]).equals(solution["errors"])

        @check("q2", points=1)
        def test_size(student, own):
            expect(student["size"]).equals(int(own["errors"].min(axis=1).argmin()))
    """
    mark = room.marker(assignment_of(cells, checks))

    def waiting(answers):
        return {concern.question for concern in mark(answers).concerns}

    by_column = "size = int(errors.min(axis=0).argmin())"
    assert outcome(mark({2: by_column})) == ([1, 0], "graded")
    assert waiting({1: "errors = np.array([[6, 2], [4, 3]])", 2: by_column}) == {"q1", "q2"}
    assert waiting({2: "best = int(errors.min(axis=1).argmin())"}) == {"q2"}
