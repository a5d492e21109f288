"""`expect` on plain values: what passes, and what each slip is called."""

import sys
import types

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse

from grader import Mistake, Wrong, expect

MATRIX = np.array([[1.5, 2.0, 7.0], [4.0, 9.5, 3.0], [8.0, 0.5, 6.0]])
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)


def verdict(method, *args, **kwargs):
    with pytest.raises(Wrong) as caught:
        method(*args, **kwargs)
    return caught.value.verdict


@pytest.mark.parametrize(
    ("value", "right"),
    [
        (MATRIX.tolist(), MATRIX),
        (pd.DataFrame(MATRIX), MATRIX),
        (MATRIX.astype("f4"), MATRIX),
        (sparse.csr_array(MATRIX), MATRIX),
        (sparse.csr_array(MATRIX), sparse.csr_array(MATRIX)),
        (np.array([[1.0], [2.0]]), np.array([1.0, 2.0])),
        (np.array([3.0]), 3),
        ([np.nan, np.inf], [np.nan, np.inf]),
        (1e-17, 0.0),
        ({"b": [1, 2], "a": "x"}, {"a": "x", "b": (1, 2)}),
        (np.array(["a", "b"], object), ["a", "b"]),
        (["b", "a"], {"a", "b"}),
        ([], []),
        (pd.DataFrame({"b": [2], "a": ["x"]}), pd.DataFrame({"a": ["x"], "b": [2]})),
        (pd.Series({"b": 2.0, "a": 1.0}), pd.Series({"a": 1.0, "b": 2.0})),
    ],
)
def test_another_form_of_the_right_value_passes(value, right):
    assert expect(value).is_close(right)


@pytest.mark.parametrize(
    ("value", "right", "words", "credit"),
    [
        (None, MATRIX, "should be an array", 0),
        ("3", 3, "should be a number", 0),
        (MATRIX.T, MATRIX, "swapped", 2 / 3),
        (MATRIX[:2].T, MATRIX[:2], "swapped", 2 / 3),
        (MATRIX * 7, MATRIX, "constant factor", 2 / 3),
        (82.0, 0.82, "percent", 2 / 3),
        (0.82, 82.0, "fraction", 2 / 3),
        (0.18, 0.82, "one minus", 1 / 2),
        (91, 90, "off by one", 1 / 2),
        ([1, 5, 9], [0, 4, 8], "off by one", 1 / 2),
        (0, 1, "not right", 0),
        (MATRIX[:2], MATRIX, "too few rows", 0),
        (MATRIX.ravel(), MATRIX, "should be a matrix", 0),
        (np.zeros((3, 3)), MATRIX, "same value everywhere", 0),
        (MATRIX[[0, 0, 0]], MATRIX, "Every row", 0),
        (MATRIX[:, [1, 1, 1]], MATRIX, "Every column", 0),
        (np.nan, 1.0, "NaN", 0),
        (np.inf, 1.0, "infinity", 0),
        (2e-12, 1e-12, "not right", 0),
        (["b", "a"], ["a", "b"], "another order", 1 / 2),
        (pd.DataFrame({"a": [1]}), pd.DataFrame({"a": [1], "b": [2]}), "lacks a column", 0),
        (pd.Series({"b": 1.5, "a": 2.7}), pd.Series({"a": 1.5, "b": 2.7}), "not right", 0),
        (sparse.csr_array(MATRIX + np.eye(3)), sparse.csr_array(MATRIX), "not right", 0),
    ],
)
def test_common_slips_are_named_without_the_instructors_help(value, right, words, credit):
    found = verdict(expect(value).close_to, right)
    assert words in found.reason
    assert found.credit == pytest.approx(credit)


def test_the_instructors_mistake_comes_before_the_common_ones():
    mistake = Mistake(MATRIX * 7, "A week, not a day.", credit=0.25, slip="week")
    found = verdict(expect(MATRIX * 7).close_to, MATRIX, mistakes=[mistake])
    assert (found.reason, found.credit, found.slips) == ("A week, not a day.", 0.25, {"week"})


def test_a_loose_tolerance_does_not_make_anything_small_a_rate():
    rates = Mistake(MATRIX / 100, "Rates.", credit=0.5)
    assert (
        verdict(expect(MATRIX[::-1] / 100).close_to, MATRIX, atol=0.2, mistakes=[rates]).credit == 0
    )


def test_tolerance_does_not_grow_with_the_students_value():
    assert not expect(1e9).is_close(1.0, rtol=1.5)


@seeded
@given(arrays(float, (3, 4), elements=st.floats(-1e6, 1e6)), st.integers(0, 11))
def test_a_value_passes_against_itself_and_not_with_one_entry_changed(right, at):
    changed = right.copy()
    changed.flat[at] += 1 + abs(right).max()
    assert expect(right.copy()).is_close(right)
    assert verdict(expect(changed).close_to, right).credit < 1


ROWS, COLUMNS = [0.1, 1.5, 10.0], [20.0, 30.0, 40.0]
TIED = np.array([[5, 1, 4], [3, 6, 1], [9, 2, 7]])


@pytest.mark.parametrize("choice", [(0.1, 30), (1.5, 40), np.array([1.5001, 40])])
def test_any_tied_optimum_is_right(choice):
    expect(choice).minimises(TIED, over=(ROWS, COLUMNS))
    assert "smallest" in verdict(expect(choice).maximises, TIED, over=(ROWS, COLUMNS)).reason


@pytest.mark.parametrize(
    ("choice", "words"),
    [((10, 20), "largest"), ((1, 2), "positions"), ((30, 0.1), "swapped"), ((10, 40), "not give")],
)
def test_a_wrong_choice_is_diagnosed(choice, words):
    assert words in verdict(expect(choice).minimises, TIED, over=(ROWS, COLUMNS)).reason


def test_no_cell_of_a_constant_table_is_best():
    assert verdict(expect((0.1, 20)).minimises, np.ones((3, 3)), over=(ROWS, COLUMNS)).credit == 0


@pytest.mark.parametrize(
    "text",
    [
        "Test error: 90",
        "90 of 500 (18%)",
        "np.int64(90)",
        "errors=90.0",
        "90.00000000000003",
        "There are **90** errors.",
        "Question 3 - 90",
        "(90, 500)",
        "array([90])",
        "90/500",
        "[ 1 -1  1\n  1 -1 -1]\n90",
        "".join(f"Point {n} is wrong\n" for n in range(200, 290)) + "In all: 90",
    ],
)
def test_a_count_is_found_in_any_wording(text):
    expect(text).states(90)
    assert verdict(expect(text).states, 89).credit == 0


@pytest.mark.parametrize(
    "text",
    [
        "",
        "190 errors",
        "0.90",
        "90.5",
        "-90",
        "90%",
        "x90",
        "[88 89 90]",
        "88 89 90 91 92",
        "\n".join(map(str, range(200))),
        "Errors: " + " or ".join(map(str, range(80, 100))),
        "\n".join(f"{'guess' * n} {80 + n}" for n in range(1, 20)),
    ],
)
def test_a_near_miss_or_a_hedge_earns_nothing(text):
    assert verdict(expect(text).states, 90).credit == 0


@pytest.mark.parametrize("text", ["0.9891", "98.9%", "0.99", "accuracy 98.91 percent", "9.891e-01"])
def test_a_fraction_may_be_rounded_or_in_percent(text):
    expect(text).states(0.98912)
    assert verdict(expect(text).states, 0.97).credit == 0


@pytest.mark.parametrize("text", ["1", "0.98", "98.0%", "0.9899"])
def test_rounding_too_far_or_wrongly_is_wrong(text):
    assert verdict(expect(text).states, 0.98912).credit == 0


@seeded
@given(st.integers(0, 10**7), st.sampled_from(["{}", "{:,}", "{:.1f}", "n = {}.", "np.int64({})"]))
def test_a_printed_count_states_itself_and_not_its_neighbour(count, form):
    expect(form.format(count)).states(count)
    assert verdict(expect(form.format(count)).states, count + 1).credit == 0


@seeded
@given(st.text("0123456789.,-+eE%[] \nab−٣", max_size=60))
def test_any_text_passes_or_is_wrong(text):
    try:
        expect(text).states(0.25, 7)
    except Wrong as wrong:
        assert wrong.verdict.reason


@pytest.mark.parametrize(
    "text",
    [
        "誤差は-12.75です",
        "结果：－１２．７５",
        "평균은−12.75",
        "ค่าเฉลี่ย-๑๒.๗๕",
        "المتوسط \u200e-١٢٫٧٥",
        "औसत -१२.७५",
        "Среднее: –12.75",
        "-1.275 × 10¹",
        "-1275×10⁻²",
    ],
)
def test_a_number_is_found_in_any_script_with_its_sign(text):
    expect(text).states(-12.75)
    wrong = verdict(expect(text).states, 12.75)
    assert (wrong.credit, wrong.review) == (0, "")


@pytest.mark.parametrize(("text", "right"), [("Mittel: 4,25", 4.25), ("RMSE4.25", 4.25), ("三", 3)])
def test_a_number_that_could_be_read_as_right_goes_to_a_person(text, right):
    assert verdict(expect(text).states, right).review


@pytest.mark.parametrize(
    ("value", "right", "seen"),
    [
        (MATRIX + np.diag([0, 40, 0]), MATRIX, "entry [1, 1] is 49.5 (1 of 9 entries"),
        ({"b": [1, 20], "a": [3, 4]}, {"a": [3, 4], "b": [1, 77]}, "at ['b']: entry [1] is 20"),
        (["x", ["y", "no"]], ["x", ["y", "77"]], "at [1][1]: 'no'"),
        (pd.Series({"q": 2.0, "p": 5.0}), pd.Series({"p": 77.0, "q": 2.0}), "entry ['p'] is 5"),
        (sparse.csr_array([[0, 0], [5, 1]]), sparse.csr_array([[0, 0], [77, 1]]), "[1, 0] is 5"),
    ],
)
def test_a_student_is_told_which_entry_differs_and_not_what_it_should_be(value, right, seen):
    found = verdict(expect(value).close_to, right)
    assert seen in found.seen and "77" not in found.seen + found.reason


@pytest.mark.parametrize(
    ("arguments", "written"),
    [
        (({"z": 1, "y": 2, "x": 3, "w": 4, "v": 5},), "({'z': 1, 'y': 2, 'x': 3, 'w': 4, 'v': 5})"),
        (((1, 2), 3), "((1, 2), 3)"),
        ((1.0000001, "1"), "(1.0000001, '1')"),
        ((np.array([True, False]), np.array([3, 1])), "([True, False], [3, 1])"),
        ((np.array([2.0, 0.5]),), "([2.0, 0.5])"),
        ((pd.Series({"b": 1, "a": 2}),), "({'b': 1, 'a': 2})"),
        ((np.eye(2),), "([[1.0, 0.0], [0.0, 1.0]])"),
        ((np.arange(24).reshape(6, 4),), "(shape (6, 4): [[0, ..., 3], ..., [20, ..., 23]])"),
    ],
)
def test_a_failing_input_is_shown_as_it_was_passed(arguments, written):
    found = verdict(expect(lambda *args: 5).agrees_with, lambda *args: 8, [arguments])
    assert found.seen == f"5 for {written}"


def test_random_results_are_judged_by_their_distribution():
    rng = np.random.default_rng(0)
    sample = rng.normal(size=(2000, 2))
    expect(rng.normal(size=(2000, 2))).distributed_like(sample)
    assert "distribution" in verdict(expect(rng.random((2000, 2))).distributed_like, sample).reason
    expect(0.5).between(0.4, 0.6)
    assert "outside" in verdict(expect(np.nan).between, 0.4, 0.6).reason


def test_a_library_that_another_thread_is_still_importing_does_no_harm(monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", types.ModuleType("pandas"))
    assert expect([1.0, 2.0]).is_close([1.0, 2.0])


def test_the_sign_of_each_column_may_differ_but_not_that_of_one_entry():
    expect(MATRIX * [1, -1, -1]).close_up_to_sign(MATRIX)
    assert verdict(expect(MATRIX * np.where(np.eye(3), -1, 1)).close_up_to_sign, MATRIX).credit == 0


@pytest.mark.parametrize("wrong", [[0, 1, 1, 2], [0, 0, 0, 1], [0, 1, 2, 3], [0, 0, 1]])
def test_groups_may_have_any_names_but_not_other_members(wrong):
    expect(["b", "b", "c", "a"]).groups_like([0, 0, 1, 2])
    assert verdict(expect(wrong).groups_like, [0, 0, 1, 2]).credit == 0


def test_a_wrong_table_is_told_which_column():
    right = pd.DataFrame({"town": ["N", "S"], "mean": [1.5, 7.25], "size": [3, 4]})
    found = verdict(expect(right.assign(mean=[1.5, 3.1])).close_to, right)
    assert "[1, 'mean'] is 3.1" in found.seen and "mean" not in found.reason


def test_a_credit_worked_out_with_numpy_is_a_plain_number():
    assert type(Wrong("Half right.", credit=np.mean([0, 1])).verdict.credit) is float


@pytest.mark.parametrize(("figure", "credit"), [(0.5, 0), (np.float32(0.7), 0.25), (0.89, 0.25)])
def test_a_figure_earns_the_credit_of_the_best_threshold_that_it_reaches(figure, credit):
    credits = {0.7: 0.25, 0.9: 1}
    assert verdict(expect(figure).reaches, credits).credit == credit
    errors = {1 - threshold: share for threshold, share in credits.items()}
    assert verdict(expect(1 - figure).reaches, errors, lower_is_better=True).credit == credit
    expect(np.float32(0.9)).reaches(credits)


def test_what_may_be_right_in_a_form_that_was_not_understood_goes_to_a_person():
    summary = "\n".join(f"{'stat' * n}: 0.{100 + 7 * n}" for n in range(1, 40))
    assert verdict(expect(summary).states, 0.2401).review
    assert not verdict(expect(summary).states, 0.9).review
    right = pd.Series([1.5, 7.0], pd.period_range("2031-01", periods=2, freq="M"))
    assert verdict(expect(right.to_timestamp()).close_to, right).review
