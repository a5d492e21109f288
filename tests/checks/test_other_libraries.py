"""Objects of other libraries, and of the student's own, through notebooks that really run."""

import textwrap

import pytest
import sympy as sp
from room import assignment_of, outcome, region, said

from grader.protocol import expressions
from grader.runtime.copying import copied, is_faithful

RIGHT, WRONG, ASKS = ([1], "graded"), ([0], "graded"), ([0], "needs_review")
TOTALS = 'totals = pd.DataFrame(rows).groupby("town")["sold"].sum()'


def one_question(given, answer, check, after=()):
    body = textwrap.indent(textwrap.dedent(check), "    ")
    checks = f'@check("q1", points=1)\ndef test_it(student, solution):\n{body}'
    return assignment_of([given, region(1, answer), *after], checks)


@pytest.fixture(scope="module")
def mark_totals(room):
    given = 'import pandas as pd\nrows = {"town": list("NSNE"), "sold": [1, 2, 4, 8]}'
    check = 'expect(student["totals"]).equals(solution["totals"])'
    return room.marker(one_question(given, TOTALS, check))


POLARS = "import polars as pl\ntotals = pl.DataFrame(rows)"


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        (f'{POLARS}.group_by("town").sum()', RIGHT),
        (f'{POLARS}.lazy().group_by("town").agg(total=pl.col("sold").sum())', RIGHT),
        (f'{POLARS}.group_by("town").max()', WRONG),
        (f"import collections\n{TOTALS}\ntotals = collections.UserDict(totals.to_dict())", RIGHT),
        (f"import types\n{TOTALS}\ntotals = types.SimpleNamespace(**totals)", ASKS),
        ('totals = pd.DataFrame(rows).groupby("town")["sold"].sum', WRONG),
        ("totals = ...", WRONG),
    ],
)
def test_the_right_contents_count_in_any_container(mark_totals, code, expected):
    assert outcome(mark_totals({1: code})) == expected


@pytest.mark.parametrize(("ending", "expected"), [("", RIGHT), ('.sort("n")', ([0.5], "graded"))])
def test_the_order_of_a_polars_reference_counts_only_if_it_is_sorted(room, ending, expected):
    given = 'import polars as pl\nrows = pl.DataFrame({"k": list("abcdea"), "n": range(6, 12)})'
    answer = 'totals = rows.group_by("k").sum()'
    check = 'expect(student["totals"]).equals(solution["totals"])'
    mark = room.marker(one_question(given, answer + ending, check))
    assert outcome(mark({1: f'{answer}.sort("k")'})) == expected


SYMBOLS = 'import sympy as sp\nt, k = sp.Symbol("t"), sp.Symbol("k", positive=True)'


@pytest.mark.parametrize(
    "check",
    [
        'assert sp.simplify(student["rate"] - solution["rate"]) == 0',
        'assert student["rate"].equals(solution["rate"])',
        'assert student["rate"].subs({"t": 0, solution["k"]: 2}) == 1',
        'assert student["rate"].expand() == solution["rate"].expand()',
        'assert sp.lambdify([solution["t"], solution["k"]], student["rate"])(0, 2) == 1',
        'expect(student["rate"]).equals(solution["rate"])',
    ],
)
def test_expressions_are_checked_as_in_a_notebook(room, check):
    answer = "rate = sp.diff(t * sp.exp(-k * t), t)"
    mark = room.marker(one_question(SYMBOLS, answer, f"import sympy as sp\n{check}"))
    assert outcome(mark({1: "rate = (1 - k * t) * sp.exp(-k * t)"})) == RIGHT
    assert outcome(mark({1: "rate = -k * sp.exp(-k * t)"})) == WRONG


def test_a_function_of_expressions_is_called_with_the_checks_own(room):
    check = """
        import sympy as sp
        expect(student["twice"]).agrees_with(solution["twice"], [sp.sympify("t**3 + sin(t)")])
    """
    mark = room.marker(one_question(SYMBOLS, "twice = lambda e: e.diff(t, 2)", check))
    assert outcome(mark({1: "twice = lambda e: e.diff(t).diff(t).factor()"})) == RIGHT
    wrong = mark({1: "twice = lambda e: e.diff(t)"})
    assert outcome(wrong) == WRONG and "for (t**3 + sin(t))" in said(wrong, "q1")


def test_a_symbol_that_is_declared_again_does_not_make_an_answer_wrong(room):
    mark = room.marker(one_question(SYMBOLS, "e = 2 * t", 'assert student["e"] == solution["e"]'))
    assert outcome(mark({1: 'e = 2 * sp.Symbol("t", real=True)'})) == ASKS


def test_text_for_an_expression_is_never_run(room, tmp_path):
    mark = room.marker(one_question(SYMBOLS, "e = t", 'assert solution["e"].equals(student["e"])'))
    text = f"__import__('pathlib').Path({str(tmp_path / 'ran')!r}).touch()"
    assert outcome(mark({1: f"e = {text!r}"})) == ASKS
    assert not (tmp_path / "ran").exists()


def test_sympy_does_not_work_at_an_answer_for_ever(room, monkeypatch):
    mark = room.marker(one_question(SYMBOLS, "e = t", 'assert student["e"].expand().is_Symbol'))
    monkeypatch.setattr("grader.checks.objects.sympy_limits.MAX_CALLS", 20_000)
    assert outcome(mark({1: "e = (t + k + 1) ** 40"})) == ASKS
    assert outcome(mark()) == RIGHT


t, n = sp.Symbol("t"), sp.Symbol("n", integer=True)


@pytest.mark.parametrize(
    "expression",
    [
        sp.exp(-((t - 170) ** 2) / 200) / sp.sqrt(2 * sp.pi) + 0.25 * sp.I,
        sp.Piecewise((t, t > 0), (0, True)) + sp.Max(t, 1) + sp.Abs(t),
        sp.Eq(sp.Function("y")(t).diff(t, 2), sp.Symbol(r"\omega_{0}")),
        sp.Integral(sp.erf(t), (t, -sp.oo, 1)) + sp.Sum(1 / sp.factorial(n), (n, 0, 9)),
        sp.Matrix([[t, sp.Rational(1, 3)], [sp.binomial(n, 2), 2**70]]),
        sp.Interval.open(0, 1) | sp.FiniteSet(5),
        sp.Add(t, t, evaluate=False),
    ],
)
def test_an_expression_is_made_again_as_it_was(expression):
    made = expressions.make(expressions.parts_of(expression))
    assert sp.srepr(made, order="none") == sp.srepr(expression, order="none")


@pytest.mark.parametrize(
    "expression",
    [
        sp.Pow(9, sp.Pow(9, 9, evaluate=False), evaluate=False),
        sp.factorial(10**9, evaluate=False),
        sp.Symbol("print('text')"),
        sp.Function("exec")(t),
    ],
)
def test_an_expression_that_could_do_harm_stays_in_the_notebook(expression):
    assert expressions.parts_of(expression) is None


@pytest.mark.parametrize(
    "tree", [("sympify", (), ()), ("sin", (), ("1 + 1",)), ("Add", ("t",), ())]
)
def test_a_made_up_tree_is_refused(tree):
    with pytest.raises((KeyError, ValueError)):
        expressions.make(tree)


MISCOPIED = {
    "another class": "def __new__(cls, n=None): return object.__new__(cls if n else Other)",
    "a dropped attribute": "def __getstate__(self): return {}",
    "a reset attribute": "def __reduce__(self): return Tally, (1,)",
    "no copy at all": "def __deepcopy__(self, memo): return self",
}


@pytest.mark.parametrize("fault", MISCOPIED)
def test_each_check_sees_an_object_as_the_notebook_did_however_it_copies(room, fault):
    given = (
        "class Other: pass\n"
        "class Tally:\n"
        "    def __init__(self, n): self.n = n\n"
        "    def take(self):\n"
        "        self.n -= 1\n"
        "        return self.n\n"
        f"    {MISCOPIED[fault]}"
    )
    checks = """
        @check("q1", points=2)
        @pytest.mark.parametrize("again", [0, 1])
        def test_it(student, again):
            assert student["tally"].take() == 6
    """
    cells = [given, region(1, "tally = Tally(7)"), "tally.take()"]
    assert outcome(room.marker(assignment_of(cells, checks))()) == ([2], "graded")


def test_everyday_objects_are_copied():
    import pandas as pd
    from scipy import interpolate, optimize, stats
    from sklearn.ensemble import RandomForestRegressor
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.model_selection import GridSearchCV
    from sklearn.pipeline import make_pipeline

    forest = GridSearchCV(RandomForestRegressor(2), {"max_depth": [1]}, cv=2)
    for value in (
        make_pipeline(TfidfVectorizer(), forest).fit(["aa bb", "bb cc"] * 2, [0, 1, 2, 3]),
        stats.gamma(2, scale=3),
        interpolate.CubicSpline([0, 1, 2], [0, 1, 4]),
        optimize.minimize(lambda x: x[0] ** 2, [1.0]),
        pd.DataFrame({"a": [1, 1], "b": [2, 3]}).groupby("a"),
    ):
        assert is_faithful(value, copied((value, []), {})[0]), type(value)
