"""Decide whether the order of a table's rows is part of the answer.

`groupby`, `value_counts` and a filter each leave rows in some order that no task asked for. A
reference that is in another order, and sorted by a column, was most likely sorted on purpose.
"""

import contextlib
from typing import Any, Literal

import numpy as np

from grader.checks import labels
from grader.checks.attempt import current_attempt
from grader.checks.compare.comparison import EXACT, Comparison
from grader.checks.display import shown
from grader.checks.verdict import Wrong
from grader.protocol.values import is_table

_Matters = Literal["no", "perhaps", "yes"]
_Key = tuple[int, int]
"""The position of a column, and 1 for rising or -1 for falling."""

_BEYOND_CHANCE = 5
"""This many different values are sorted by chance once in 60 times."""


def of_order(value: Any, right: Any, how: Comparison, by_label: bool) -> Wrong | None:
    """Judge a table with the right rows in another order. `by_label` if the indexes matched."""
    if how.ordered is False:
        return None
    keys = sort_keys(right)
    matters = "yes" if how.ordered else _order_matters(value, right, keys, how, by_label)
    if matters == "no":
        return None
    if followed := keys & sort_keys(value):  # Then only rows that tie stand elsewhere.
        if followed == keys and _tie_breakers(right, keys) <= _tie_breakers(value, keys):
            return None
        matters = "perhaps"
    doubt = "The rows are right but in another order, and the question may not ask for an order."
    first = value.index[:5] if labels.has_labels(value) else value.to_numpy(object)[:3]
    seen = f"it begins with {shown(first.tolist())}"
    return how.out_of_order(seen, doubt if matters == "perhaps" else "")


def _order_matters(
    value: Any, right: Any, keys: set[_Key], how: Comparison, by_label: bool
) -> _Matters:
    if _is_unchanged_input(value):
        return "yes"
    exact, index = how.tolerance == EXACT, right.index
    labelled, last = labels.has_labels(right), len(_columns(right)) - 1
    in_index_order = by_label and index.is_monotonic_increasing
    by_first_column = last > 0 and not labelled and (0, 1) in keys
    if labels.is_counts(right) and (in_index_order or by_first_column or (last, -1) in keys):
        return "no"
    if in_index_order:
        may_be_sorted = last > 0 or (index.dtype.kind == "M" and not labels.is_counts(value))
        return "perhaps" if exact and may_be_sorted else "no"
    distinct = max((_columns(right)[at].nunique() for at, _ in keys), default=0)
    if labelled:
        if exact and distinct >= _BEYOND_CHANCE:
            return "yes"
        was_grouped = index.names[0] is not None  # So it was in the order of its labels once.
        is_reversed = len(index) > 2 and index.is_monotonic_decreasing
        is_opposite = any((at, -direction) in keys for at, direction in sort_keys(value))
        is_sorted = distinct > (2 if exact or is_opposite else 3)
        is_arranged = is_sorted or is_reversed or (was_grouped and bool(keys or exact))
        return "perhaps" if is_arranged else "no"
    if not index.is_monotonic_increasing:  # Its row numbers show that the rows were moved.
        return "yes" if distinct > 2 else "perhaps"
    return "yes" if distinct >= _BEYOND_CHANCE and not by_first_column else "perhaps"


def _is_unchanged_input(value: Any) -> bool:
    """Tell whether the answer started from this table, so that the reference only reorders it."""
    attempt = current_attempt()
    starts = attempt.starting_values() if attempt else ()
    return any(is_table(start) and start.equals(value) for _, start in starts)


def sort_keys(table: Any) -> set[_Key]:
    """List the columns by which a table is sorted."""
    return {key for key, steps in _steps(table).items() if steps.any() and (steps >= 0).all()}


def _tie_breakers(table: Any, keys: set[_Key]) -> set[_Key]:
    """List the columns that are sorted among rows that tie. One such pair of rows shows nothing."""
    steps = _steps(table)
    tied = np.all([steps[key] == 0 for key in keys], axis=0)
    return {key for key, each in steps.items() if (each[tied] >= 0).all() and each[tied].sum() > 1}


def _steps(table: Any) -> dict[_Key, np.ndarray]:
    """Give 1, 0 or -1 from each row to the next, as it follows a key, ties or goes against it."""
    steps = {}
    for at, column in enumerate(_columns(table)):
        with contextlib.suppress(TypeError):  # Entries of several types have no order.
            for direction in (1, -1):
                ranks = column.rank(method="dense", ascending=direction == 1, na_option="bottom")
                steps[at, direction] = np.sign(np.diff(ranks.to_numpy(float)))
    return steps


def _columns(table: Any) -> list[Any]:
    return [table] if table.ndim == 1 else [column for _, column in table.items()]
