"""Values are compared by what they mean: whatever their labels, order or container."""

import datetime

import numpy as np
import pandas as pd
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from grader import Unsure, Wrong, expect

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)


def outcome(value, right, method="close_to", **options):
    try:
        getattr(expect(value), method)(right, **options)
    except Wrong as wrong:
        assert wrong.verdict.code
        return "asks" if wrong.verdict.review else "wrong"
    except Unsure:
        return "asks"
    return "right"


DAYS = pd.date_range("2031-03-01", periods=6)
# Each kind of label, and other ways to write the same labels.
LABELS = {
    "bool": ([False, True], [0, 1]),
    "bool as text": ([False, True], ["False", "True"]),
    "class": (range(6), np.arange(6.0), list("012345"), pd.CategoricalIndex(range(6))),
    "year": (range(2030, 2036), pd.Index(range(2030, 2036), dtype="Int64")),
    "decimal": (np.arange(1, 7) / 10, np.arange(1, 7) * 0.1, np.arange(1, 7, dtype="f4") / 10),
    "text": (list("abcdef"), pd.CategoricalIndex(list("abcdef"), list("fedcba"))),
    "gap": (["a", "b", None], ["a", "b", np.nan]),
    "day": (DAYS, DAYS.date, DAYS.strftime("%Y-%m-%d"), DAYS.to_period("D"), DAYS.as_unit("s")),
    "duration": (DAYS - DAYS[0], (DAYS - DAYS[0]).to_pytimedelta()),
    "interval": (pd.interval_range(0, 6), pd.interval_range(0, 6).astype(str)),
    "pair": (
        pd.MultiIndex.from_product([[False, True], list("xyz")]),
        pd.MultiIndex.from_product([[0, 1], list("xyz")]),
    ),
}


def index_of(labels):
    index = labels if isinstance(labels, pd.Index) else pd.Index(labels)
    return index.set_names(["group", "part"][: index.nlevels])


@st.composite
def grouped(draw):
    """A result of grouping, the same under other spellings of its labels, and another order."""
    spellings = st.sampled_from(LABELS[draw(st.sampled_from(sorted(LABELS)))])
    ours, theirs = index_of(draw(spellings)), index_of(draw(spellings))
    size = len(ours)
    numbers = draw(st.lists(st.integers(1, 99), min_size=size, max_size=size, unique=True))
    order = draw(st.permutations(range(size)))
    return pd.Series(numbers, ours, name="count"), pd.Series(numbers, theirs, name="count"), order


FORMS = [
    lambda series: series,
    lambda series: series.to_frame(),
    lambda series: series.reset_index(),
    lambda series: series.to_dict(),
    lambda series: series.reset_index().to_numpy(object).tolist(),
]


@seeded
@given(grouped(), st.sampled_from(FORMS), st.sampled_from(["close_to", "equals"]))
def test_counts_are_right_in_any_order_and_never_under_exchanged_labels(tables, form, method):
    right, value, order = tables
    right = right.sort_values(ascending=False)
    assert outcome(form(value.iloc[order]), right, method) == "right"
    exchanged = value.set_axis(value.index[np.roll(range(len(value)), 1)])
    for wrong in (exchanged.iloc[order], exchanged.sort_values(ascending=False)):
        assert outcome(form(wrong), right, method) == "wrong"


@seeded
@given(grouped(), st.booleans())
def test_a_frame_is_read_by_its_labels_on_either_axis(tables, transposed):
    right, value = (pd.DataFrame({"n": each, "half": each / 2}) for each in tables[:2])
    value, changed = value.iloc[tables[2], ::-1], value.iloc[tables[2]].copy()
    changed.iloc[0, 1] += 500
    if transposed:
        right, value, changed = right.T, value.T, changed.T
    assert outcome(value, right, ordered=False) == "right"
    assert outcome(changed, right, ordered=False) == "wrong"


CLASSES = pd.Series([1, 1, 0, 1, 2, 2, 1], name="kind")
COUNTS, WORDS = CLASSES.value_counts(), CLASSES.map({0: "a", 1: "b", 2: "c"})
EXCHANGED = CLASSES.map({0: 1, 1: 0, 2: 2})
SHOPS = pd.DataFrame(
    {
        "town": list("NSENSEW"),
        "open": [True, False, True, True, False, True, True],
        "sales": [3.5, 9.0, 1.5, 7.0, 9.0, 2.0, 5.5],
    }
)
BEST = SHOPS.sort_values("sales", ascending=False)
MEANS = SHOPS.groupby("town")["sales"].mean()
BOTH = SHOPS.groupby(["town", "open"]).size()
x = sp.Symbol("x")

CASES = {
    "counts by position": (np.bincount(CLASSES), COUNTS, "right"),
    "counts for an array": (COUNTS, np.bincount(CLASSES), "right"),
    "exchanged, for an array": (EXCHANGED.value_counts(), np.bincount(CLASSES), "wrong"),
    "right by position alone": (np.array([4, 2, 1]), COUNTS, "asks"),
    "labels against an array's positions": (COUNTS, np.array([4, 2, 1]), "asks"),
    "counts as NumPy gives them": (np.unique_counts(WORDS).counts, WORDS.value_counts(), "right"),
    "unnamed classes": (pd.Series({0: 4, 1: 1}), pd.Series({1: 4, 0: 1}), "asks"),
    "unnamed classes, right": (pd.Series({0: 1, 1: 4}), pd.Series({1: 4, 0: 1}), "right"),
    "counts for groups": (COUNTS, CLASSES.groupby(CLASSES).size(), "right"),
    "groups for counts": (CLASSES.groupby(CLASSES).size(), COUNTS, "right"),
    "counts as frames": (COUNTS.sort_index().reset_index(), COUNTS.reset_index(), "right"),
    "a dictionary for a frame": (COUNTS.to_dict(), COUNTS.reset_index(), "right"),
    "an empty group": (COUNTS.reindex(range(4), fill_value=0), COUNTS, "asks"),
    "a missing group": (COUNTS[:2], COUNTS, "wrong"),
    "levels swapped": (BOTH.swaplevel().sort_index(), BOTH, "right"),
    "unstacked": (BOTH.unstack(), BOTH, "asks"),
    "words for classes": (WORDS.value_counts().sort_index(), COUNTS, "asks"),
    "unsorted": (SHOPS, BEST, "wrong"),
    "sorted the other way": (SHOPS.sort_values("sales"), BEST, "wrong"),
    "sorted by another column": (SHOPS.sort_values("town"), BEST, "wrong"),
    "unsorted, renumbered": (SHOPS, BEST.reset_index(drop=True), "wrong"),
    "an unsorted column": (SHOPS["sales"], BEST["sales"], "wrong"),
    "sorted, renumbered": (BEST.reset_index(drop=True), BEST, "right"),
    "sorted, not renumbered": (BEST, BEST.reset_index(drop=True), "right"),
    "ties the other way": (BEST.iloc[[1, 0, 2, 3, 4, 5, 6]], BEST, "right"),
    "a second key left out": (
        SHOPS.sort_values("open", kind="stable"),
        SHOPS.sort_values(["open", "sales"]),
        "asks",
    ),
    "means that may be sorted for show": (MEANS, MEANS.sort_values(), "asks"),
    "three labels sorted the other way": (
        pd.Series({"b": 1.5, "a": 2.5, "c": 9.0}),
        pd.Series({"c": 9.0, "a": 2.5, "b": 1.5}),
        "asks",
    ),
    "means sorted for show": (MEANS.sort_values(), MEANS, "right"),
    "other predictions": (pd.Series([0, 1, 0, 1]), pd.Series([0, 0, 1, 1]), "wrong"),
    "another name for a column": (SHOPS.rename(columns={"sales": "sum"}), SHOPS, "asks"),
    "one column too many": (SHOPS.assign(more=1), SHOPS, "wrong"),
    "a Series for a dictionary": (MEANS, {"W": 5.5, "S": 9.0, "N": 5.25, "E": 1.75}, "right"),
    "records": (SHOPS.to_dict("records"), SHOPS, "right"),
    "columns": (SHOPS.to_dict("list"), SHOPS, "right"),
    "rows": (SHOPS.to_dict("index"), SHOPS, "right"),
    "a frame for records": (SHOPS, SHOPS.to_dict("records"), "right"),
    "an index for a list": (SHOPS.columns, ["town", "open", "sales"], "right"),
    "a list for an index": (["town", "open", "sales"], SHOPS.columns, "right"),
    "pairs for a dictionary": ([("a", 1.5), ("b", 2)], {"a": 1.5, "b": 2}, "asks"),
    "other pairs": ([("a", 1.5), ("b", 3)], {"a": 1.5, "b": 2}, "wrong"),
    "a dictionary for a pair": ({"mean": 1.5, "sd": 0.25}, (1.5, 0.25), "asks"),
    "a dictionary for a number": ({"accuracy": 0.75}, 0.75, "asks"),
    "another number in one": ({"accuracy": 0.5}, 0.75, "wrong"),
    "a number as text": ("0.75", 0.75, "asks"),
    "keys as text": ({"1": 5}, {1: 5}, "asks"),
    "a set for a list": ({"b", "a"}, ["a", "b"], "asks"),
    "a set of numbers": ({3, 1}, np.array([1, 3]), "asks"),
    "another set": ({3, 2}, [1, 3], "wrong"),
    "an array for a set": (np.array([0.1 + 0.2, 1]), {1, 0.3}, "right"),
    "repeats for a set": (["a", "a", "b"], {"a", "b"}, "asks"),
    "sparse for a frame": (sparse.csr_array(np.eye(2)), pd.DataFrame(np.eye(2)), "right"),
    "a masked entry": (np.ma.array([1, 7], mask=[0, 1]), pd.Series([1, 7]), "wrong"),
    "ragged rows": ([[1], [2, 3]], pd.Series([1, 7]), "wrong"),
    "a gap for a list": (pd.NA, ["a"], "wrong"),
    "values without their keys": (pd.Series([2, 1]), {"a": 1, "b": 2}, "asks"),
    "a day": (datetime.date(2031, 3, 1), DAYS[0], "right"),
    "another day": (np.datetime64("2031-03-02"), DAYS[0], "wrong"),
    "an exact root": (sp.sqrt(2) / 2, 0.5**0.5, "right"),
    "a float for a fraction": (0.25, sp.Rational(1, 4), "right"),
    "a SymPy matrix": (sp.Matrix([[1, sp.pi], [0, 2]]), np.array([[1, np.pi], [0, 2]]), "right"),
    "SymPy's roots": (sp.solve(x**2 + 2), [-(2**0.5) * 1j, 2**0.5 * 1j], "right"),
    "SymPy's set": (sp.solveset(x**2 - 4), {2, -2}, "right"),
    "multiplied out": (x**2 + 2 * x + 1, (x + 1) ** 2, "right"),
    "another expression": (x**2 + 1, (x + 1) ** 2, "wrong"),
    "a number for an expression": (1, x, "wrong"),
    "an identity for a number": (sp.sin(x) ** 2 + sp.cos(x) ** 2, 1, "right"),
    "a symbol declared again": (2 * sp.Symbol("x", real=True), 2 * x, "right"),
    "another symbol": (2 * sp.Symbol("t"), 2 * x, "asks"),
    "equal for positive numbers": (sp.sqrt(x**2), x, "asks"),
    "a gradient": ([2 * x + 2, 1], sp.Matrix([2 * (x + 1), sp.S.One]), "right"),
    "an equation turned round": (sp.Eq(2, x), sp.Eq(x - 2, 0), "right"),
}


@pytest.mark.parametrize("case", CASES)
def test_an_answer_is_right_or_wrong_by_what_it_holds(case):
    value, right, expected = CASES[case]
    assert [outcome(value, right, method) for method in ("close_to", "equals")] == [expected] * 2


@pytest.mark.parametrize(
    ("value", "right"),
    [
        (SHOPS, BEST),
        (COUNTS.sort_index(), COUNTS),
        ([3.5, 1.0], [1.0, 3.5]),
        ([("b", 2.0), ("a", 1.0)], [("a", 1), ("b", 2)]),
        ({"b": 1, "a": 2}, {"a": 2, "b": 1}),
    ],
)
def test_a_check_may_say_whether_order_counts(value, right):
    assert outcome(value, right, ordered=False) == "right"
    assert outcome(value, right, ordered=True) == "wrong"


def test_a_doubt_is_not_passed_on_as_false():
    assert outcome({"accuracy": 0.75}, 0.75, "is_close") == "asks"
    assert outcome({"b", "a"}, [["c"], ["a", "b"]], "one_of") == "asks"
