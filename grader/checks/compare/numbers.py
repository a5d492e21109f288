"""Compare arrays of numbers, and name the common mistakes."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from grader.checks import coerce
from grader.checks.compare.comparison import EXACT, Comparison, Tolerance
from grader.checks.display import shown
from grader.checks.naming import sentence
from grader.checks.verdict import Mistake, Wrong
from grader.protocol.values import is_sparse, is_table

NEAR = 0.01
"""A value that misses by no more than this share goes to a person."""
_SINGLE_PRECISION = 2e-6
"""What rounding leaves in a sum of 32-bit numbers, as a share of the largest."""
_LAST_DIGITS = Tolerance(1e-13)
"""Decimals that were summed in another order are still exactly the same."""

Place = Callable[[tuple[int, ...]], str]
"""Says where an entry is, from its position."""


def position(at: tuple[int, ...]) -> str:
    return str(list(at))


def of_numbers(value: Any, right: Any, how: Comparison, place: Place = position) -> Wrong | None:
    """Compare a value with one that is made of real numbers."""
    if is_sparse(right) and is_sparse(value) and value.shape == right.shape:
        return _of_sparse(value, right, how)
    found, wanted = coerce.as_numbers(value), coerce.as_numbers(right)
    if found is None or wanted is None:
        return how.located(coerce.wrong_kind(how.name, value, right))
    counts = all(kind.kind in "iub" for kind in _number_types(right))
    tolerance = how.tolerance
    if tolerance == EXACT:
        tolerance = EXACT if counts else _LAST_DIGITS
    elif any(kind == np.float32 for each in (value, right) for kind in _number_types(each)):
        largest = np.abs(wanted[np.isfinite(wanted)]).max(initial=0.0)
        tolerance = replace(tolerance, atol=max(tolerance.atol, _SINGLE_PRECISION * largest))
    if how.ordered is False and np.squeeze(found).ndim == np.squeeze(wanted).ndim == 1:
        found, wanted, place = np.sort(found, None), np.sort(wanted, None), _in_sorted_order
    if tolerance.same(found, wanted):
        return None

    seen = shown(value)
    if found.size > 3 and np.ptp(found) == 0 and wanted.size > 3 and np.ptp(wanted) > 0:
        hint = "Each entry needs its own result. Check the indices that you store under."
        fault = "has the same value everywhere"
        return how.wrong("constant", fault, seen, help=hint, degenerate=True)
    has_the_shape = np.squeeze(found).shape == np.squeeze(wanted).shape
    if has_the_shape and found.size > 1:
        differs = ~tolerance.close(found, wanted.reshape(found.shape))
        seen = _first_difference(found, differs, place)
    if not counts and how.tolerance != EXACT and _is_near(found, wanted):
        return _near_miss(how, seen)
    for mistake in _common_mistakes(found, wanted, how.name, counts):
        if tolerance.scaled(wanted, mistake.value).same(found, mistake.value):
            return how.located(mistake.found(shown(value)))
    if not has_the_shape:
        return how.located(coerce.wrong_shape(how.name, found.shape, wanted.shape))
    return _of_entries(found, wanted, how, seen)


def of_complex(value: Any, right: Any, how: Comparison) -> Wrong | None:
    try:
        found, wanted = np.asarray(value, complex), np.asarray(right, complex)
    except (TypeError, ValueError, OverflowError):
        return how.located(coerce.wrong_kind(how.name, value, right))
    if how.ordered is False and found.ndim == wanted.ndim == 1:
        found, wanted = (each[np.argsort(each.round(9))] for each in (found, wanted))
    if (_LAST_DIGITS if how.tolerance == EXACT else how.tolerance).same(found, wanted):
        return None
    if np.squeeze(found).shape != np.squeeze(wanted).shape:
        return how.located(coerce.wrong_shape(how.name, found.shape, wanted.shape))
    return how.not_right(shown(value))


def _of_sparse(value: Any, right: Any, how: Comparison) -> Wrong | None:
    """Compare only the entries that either has: the dense form may not fit in memory."""
    rows, columns = (abs(value) + abs(right)).nonzero()
    if not rows.size:
        return None
    found, wanted = (np.ravel(part.tocsr()[rows, columns]) for part in (value, right))
    return of_numbers(
        found,
        wanted,
        replace(how, ordered=True),
        lambda at: position((int(rows[at[0]]), int(columns[at[0]]))),
    )


def _number_types(value: Any) -> list[Any]:
    if is_table(value):
        return coerce.column_types(value)
    return [value.dtype if hasattr(value, "dtype") else np.asarray(value).dtype]


def _in_sorted_order(at: tuple[int, ...]) -> str:
    return f"{position(at)}, once sorted,"


def _first_difference(found: np.ndarray, differs: np.ndarray, place: Place) -> str:
    """Point at an entry that is wrong, and do not say what it should be."""
    at = tuple(map(int, np.unravel_index(np.argmax(differs), differs.shape)))
    count = int(differs.sum())
    extent = f"{count} of {found.size} entries {'differs' if count == 1 else 'differ'}"
    return f"entry {place(at)} is {found[at]:.8g} ({extent})"


def _of_entries(found: np.ndarray, right: np.ndarray, how: Comparison, seen: str) -> Wrong:
    """Describe wrong entries in an array of the right shape."""
    for axis, part in enumerate(("row", "column") if found.ndim == right.ndim == 2 else ()):
        is_repeated = found.shape[axis] > 1 and not np.ptp(found, axis=axis).any()
        if is_repeated and np.ptp(right, axis=axis).any():
            hint = f"What should change from {part} to {part} does not reach the computation."
            reason = sentence(f"every {part} of {how.name} is the same.")
            return how.located(Wrong(reason, seen=seen, help=hint, code=f"same-{part}s"))
    if (~np.isfinite(found.ravel()) & np.isfinite(right.ravel())).any():
        hint = "Look for a division by zero, the logarithm of zero, or the mean of nothing."
        return how.wrong("not-finite", "holds NaN or infinity", seen, help=hint)
    return how.not_right(seen)


def _is_near(found: np.ndarray, right: np.ndarray) -> bool:
    """Tell whether values are within `NEAR` of the right ones, or are those rounded."""
    found, right = np.squeeze(found), np.squeeze(right)
    finite = np.isfinite(right)
    if found.shape != right.shape or not np.isfinite(found[finite]).all():
        return False
    found, right = found[finite], right[finite]
    # Years that are all off by one are close beside 2000, but not beside each other.
    spread = right - right.mean() if right.size > 2 and np.ptp(right) else right
    if np.linalg.norm(found - right) <= NEAR * np.linalg.norm(spread):
        return True
    rounded = any(np.array_equal(found, np.round(right, digits)) for digits in range(1, 7))
    return rounded and bool(np.linalg.norm(found - right) <= 5 * NEAR * np.linalg.norm(right))


def _near_miss(how: Comparison, seen: str) -> Wrong:
    wrong = how.wrong(
        "near-miss",
        "is close to the right value, but not within the check's tolerance",
        seen,
        help="Look for rounding, a small constant that was added, or a loop that stops early.",
        review="The answer is a near miss, and may be right by another method.",
    )
    wrong.verdict = replace(wrong.verdict, near=True)
    return wrong


def _common_mistakes(
    found: np.ndarray, right: np.ndarray, name: str, counts: bool
) -> Iterator[Mistake]:
    def mistake(code: str, value: np.ndarray, fault: str, credit: float, **more: Any) -> Mistake:
        return Mistake(value, sentence(f"{name} {fault}."), credit, code=code, **more)

    if np.squeeze(right).ndim == 2:
        fault = "has the right numbers with rows and columns swapped"
        hint = "Check which index comes first."
        yield mistake("transposed", np.squeeze(right).T, fault, 2 / 3, help=hint)
    if found.size != right.size or not np.isfinite([found.ravel(), right.ravel()]).all():
        return
    if right.min() >= 0 and right.max() <= 1 and not counts:
        fault = "is in percent, not a fraction"
        yield mistake("in-percent", right * 100, fault, 2 / 3, slip="percent")
        fault = "is one minus what was asked for"
        yield mistake("complement", 1 - right, fault, 1 / 2, slip="complement")
    elif right.min() >= 0 and 1 < right.max() <= 100 and not counts:
        fault = "is a fraction, not in percent"
        yield mistake("not-in-percent", right / 100, fault, 2 / 3, slip="percent")
    # Among small counts, a neighbour is more likely a wrong method than a slip.
    if counts and (np.ptp(right) > 1 or abs(right).min() >= 10):
        hint = "Python counts from 0, and a range stops before its end."
        for shift in (1, -1):
            yield mistake("off-by-one", right + shift, "is off by one", 1 / 2, help=hint)
    if right.any() and not counts:
        yield mistake("wrong-sign", -right, "has the wrong sign", 1 / 2, slip="sign")
    if len(np.unique(right[right != 0])) >= 3:
        factor = float(found.ravel() @ right.ravel() / (right.ravel() @ right.ravel()))
        if factor > 1e-9:
            hint = "Look for a sum where a mean belongs, or a division too many or too few."
            fault = "is off by a constant factor"
            yield mistake("constant-factor", right * factor, fault, 2 / 3, help=hint)
