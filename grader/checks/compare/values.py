"""Compare any two values: bring them to one form, then go by what kind of value they are."""

import datetime
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from grader.checks import coerce, labels
from grader.checks.compare.comparison import EXACT, Comparison, Tolerance, in_doubt, worst
from grader.checks.compare.contents import is_repackaged
from grader.checks.compare.expressions import of_expressions
from grader.checks.compare.numbers import of_complex, of_numbers
from grader.checks.compare.tables import Tables
from grader.checks.display import shown
from grader.checks.objects.proxy import Model, Remote
from grader.checks.verdict import CheckFault, Mistake, Wrong
from grader.protocol.expressions import is_expression
from grader.protocol.values import is_sparse, is_table
from grader.runtime.objects import has_arbitrary_order

_OF_FORM = {
    *("wrong-kind", "wrong-dimensions", "other-keys", "other-columns", "column-missing"),
    *(f"too-{n}-{parts}" for n in ("few", "many") for parts in ("entries", "rows", "columns")),
}
"""The codes of faults that concern the container, and not what is in it."""
_MOST_UNORDERED = 200


def compare(
    value: Any,
    right: Any,
    name: str,
    tolerance: Tolerance,
    mistakes: Sequence[Mistake] = (),
    ordered: bool | None = None,
) -> None:
    """Raise `Wrong` unless `value` is as good as `right`."""
    ordered, right = _is_ordered(right, ordered), _expected(right)
    value = coerce.as_data(value, right)  # Once, as a generator can be read only once.
    if (fault := difference(value, right, name, tolerance, ordered)) is None:
        return
    if not fault.verdict.degenerate:
        for mistake in mistakes:
            if _is_mistake(value, right, mistake.wrong_value(), tolerance, ordered):
                raise mistake.found(shown(value))
    raise fault


def difference(
    value: Any, right: Any, name: str, tolerance: Tolerance, ordered: bool | None = None
) -> Wrong | None:
    """Say how a value differs from the right one, or give None if it is as good.

    Raises `Unsure` for an object whose contents cannot be read.
    """
    return _difference(value, right, Comparison(name, tolerance, ordered))


def _is_mistake(
    value: Any, right: Any, wrong: Any, tolerance: Tolerance, ordered: bool | None
) -> bool:
    numbers, wrong_numbers = coerce.as_numbers(right), coerce.as_numbers(wrong)
    if numbers is not None and wrong_numbers is not None:
        tolerance = tolerance.scaled(numbers, wrong_numbers)
    return difference(value, wrong, "", tolerance, ordered) is None


def _is_ordered(right: Any, ordered: bool | None) -> bool | None:
    """Take the check's word on whether order counts, or else that of the reference's library."""
    is_object = issubclass(type(right), Remote) and hasattr(type(right), "__getitem__")
    if ordered is None and is_object and right._whereabouts.do(has_arbitrary_order, "", right):
        return False
    return ordered


def _expected(right: Any) -> Any:
    right = coerce.as_data(right, None)
    if not issubclass(type(right), Remote):
        return right
    if hasattr(type(right), "__iter__") and not isinstance(right, Model):
        return list(right)
    raise CheckFault(
        f"{shown(right)} is an object, not a value. Compare its attributes, or use "
        "is_like for a model and agrees_with for a function."
    )


def _difference(value: Any, right: Any, how: Comparison) -> Wrong | None:
    # Among entries, one way to write a gap is as good as another.
    if labels.is_gap(value) and labels.is_gap(right) and (how.path or value is right):
        return None
    how, right = replace(how, ordered=_is_ordered(right, how.ordered)), _expected(right)
    value = coerce.as_data(value, right)
    if issubclass(type(value), Remote):
        return how.located(coerce.wrong_kind(how.name, value, right))
    fault = _by_kind(value, right, how)
    if (
        fault
        and fault.verdict.code in _OF_FORM
        and not (fault.verdict.review or fault.verdict.credit)
        and is_repackaged(value, right, how.tolerance)
    ):
        return in_doubt(fault, "The answer seems to hold the right values in another form.")
    return fault


def _by_kind(value: Any, right: Any, how: Comparison) -> Wrong | None:
    if isinstance(right, set | frozenset):
        return _of_members(value, right, how)
    if tables := coerce.as_tables(value, right):
        if isinstance(right, dict) and how.ordered is None:
            how = replace(how, ordered=False)
        return Tables(how, _difference).difference(*tables)
    if is_expression(right) or (is_expression(value) and coerce.kind_of(right) == "a number"):
        if isinstance(value, list | tuple | np.ndarray) and coerce.shape_of(value)[:1] == (1,):
            return _difference(_as_list(value)[0], right, how)
        if coerce.kind_of(value) in ("a number", "an expression", "text"):
            return of_expressions(value, right, how)
    if how.tolerance == EXACT and type(value) is type(right) is int and abs(right) > 2**52:
        return None if value == right else how.not_right(shown(value))
    if _is_complex(right):
        return of_complex(value, right, how)
    if (numbers := coerce.as_numbers(right)) is not None and numbers.size:
        is_list = isinstance(value, list | tuple) and isinstance(right, list | tuple)
        if not is_list or coerce.as_numbers(value) is not None:
            return of_numbers(value, right, how)
    elif is_sparse(right):
        return of_numbers(value, right, how)
    value, right = _as_list(value), _as_list(right)
    if isinstance(value, set | frozenset) and not value and right in ([], ()):
        return None
    is_unlisted = isinstance(value, set | frozenset) or is_sparse(value)
    if is_unlisted or coerce.kind_of(value) != coerce.kind_of(right):
        return how.located(coerce.wrong_kind(how.name, value, right))
    if isinstance(right, dict):
        return _of_dictionaries(value, right, how)
    if isinstance(right, list | tuple):
        return _of_items(list(value), list(right), how)
    if isinstance(right, datetime.date | datetime.timedelta | np.datetime64 | np.timedelta64):
        value, right = labels.meaning(value), labels.meaning(right)
    is_equal = not (labels.is_gap(value) or labels.is_gap(right)) and value == right
    return None if is_equal else how.not_right(shown(value))


def _is_complex(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return any(isinstance(x, complex) for x in value) and all(map(np.isscalar, value))
    return isinstance(value, complex) or getattr(getattr(value, "dtype", None), "kind", "") == "c"


def _as_list(value: Any) -> Any:
    if not (isinstance(value, np.ndarray) or is_table(value)):
        return value
    array = np.asarray(value)
    if array.ndim == 2 and array.shape[1] == 1:  # A column is as good as a flat array.
        array = array[:, 0]
    # In nanoseconds, NumPy would give plain integers.
    return (
        array.astype(f"{array.dtype.kind}8[us]") if array.dtype.kind in "mM" else array
    ).tolist()


def _of_members(value: Any, right: set[Any] | frozenset[Any], how: Comparison) -> Wrong | None:
    items = _as_list(value)
    if not isinstance(items, list | tuple | set | frozenset):
        return how.located(coerce.wrong_kind(how.name, value, right))
    extra, missing = _unpaired(list(items), list(right), how)
    if not (extra or missing):
        return None
    if not extra:
        return how.wrong("entries-missing", "lacks some entries", shown(value), named=False)
    seen = f"it holds {shown(extra[0])}"
    fault = how.wrong("extra-entries", "holds entries that do not belong", seen, named=False)
    if not missing and set(map(coerce.spelled, extra)) <= set(map(coerce.spelled, right)):
        return in_doubt(fault, "The answer has the right entries, some of them more than once.")
    return fault


def _of_dictionaries(value: dict[Any, Any], right: dict[Any, Any], how: Comparison) -> Wrong | None:
    keys = list(value)
    if (positions := labels.match(keys, right)) is None:
        return how.wrong("other-keys", "has other keys than it should", shown(keys))
    entries = [
        (f"[{shown(keys[at])}]", value[keys[at]], wanted)
        for at, wanted in zip(positions, right.values(), strict=True)
    ]
    if fault := _of_entries(entries, how):
        return fault
    if set(map(labels.meaning, keys)) != set(map(labels.meaning, right)):
        fault = how.wrong("other-key-type", "has keys of another type", shown(keys))
        return in_doubt(fault, "The keys are of another type, which may be as good.")
    return how.out_of_order(shown(keys)) if how.ordered and positions != sorted(positions) else None


def _of_items(items: list[Any], right: list[Any], how: Comparison) -> Wrong | None:
    if len(items) != len(right):
        count = "few" if len(items) < len(right) else "many"
        fault = f"has too {count} entries"
        return how.wrong(f"too-{count}-entries", fault, shown(items), named=False)
    pairs = enumerate(zip(items, right, strict=True))
    if not (wrong := _of_entries([(f"[{at}]", *pair) for at, pair in pairs], how)):
        return None
    if how.ordered is False:
        return wrong if any(_unpaired(items, right, how)) else None
    if sorted(map(coerce.spelled, items)) == sorted(map(coerce.spelled, right)):
        return how.out_of_order(shown(items))
    return wrong if wrong.verdict.credit else _of_all_numbers(items, right, how) or wrong


def _of_all_numbers(items: list[Any], right: list[Any], how: Comparison) -> Wrong | None:
    """Find a known mistake that all the parts share, such as a loss and its gradient."""
    found, wanted = [], []
    for pair in zip(items, right, strict=True):
        own, theirs = map(coerce.as_numbers, pair)
        if own is None or theirs is None or own.shape != theirs.shape:
            return None
        found.append(own.ravel())
        wanted.append(theirs.ravel())
    fault = of_numbers(np.concatenate(found), np.concatenate(wanted), how)
    return fault if fault and fault.verdict.credit else None


def _of_entries(entries: list[tuple[str, Any, Any]], how: Comparison) -> Wrong | None:
    """Compare entries, each given as its place, its value and the right value."""
    faults = []
    for place, found, wanted in entries:
        if type(found) is type(wanted) in (str, int, float) and found == wanted:
            continue
        if fault := _difference(found, wanted, how.entry(place)):
            faults.append(fault)
            if not (fault.verdict.credit or fault.verdict.review):
                break
    return worst(faults)


def _unpaired(items: list[Any], right: list[Any], how: Comparison) -> tuple[list[Any], list[Any]]:
    """Pair equal entries off in any order, and give what is left on each side."""
    waiting: dict[str, list[Any]] = {}
    for wanted in right:
        waiting.setdefault(coerce.spelled(wanted), []).append(wanted)
    extra = []
    for item in items:
        if same := waiting.get(coerce.spelled(item)):
            same.pop()
        else:
            extra.append(item)
    missing = [wanted for same in waiting.values() for wanted in same]
    # What is spelled differently may still be equal, but each pair then has to be tried.
    for item in list(extra) if len(extra) <= _MOST_UNORDERED >= len(missing) else ():
        for at, wanted in enumerate(missing):
            if not _difference(item, wanted, how.entry("[...]")):
                del missing[at]
                extra = [other for other in extra if other is not item]
                break
    return extra, missing
