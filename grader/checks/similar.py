"""`similar`: more inputs for a function, of the same kind as some examples."""

import contextlib
import copy
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from grader.checks import coerce
from grader.protocol.tensors import as_array, is_tensor
from grader.protocol.values import is_table

ROUNDS, BOLD_ROUNDS = 4, 16


def similar(
    rng: np.random.Generator,
    examples: Sequence[tuple[Any, ...]],
    reference: Callable[..., Any],
    *,
    bold: bool = False,
) -> list[tuple[Any, ...]]:
    """Give the examples, and tuples of arguments like them that the reference accepts.

    Shapes, types, signs, labels, order, symmetry and sums of 1 are kept, as a task may rely on
    them. `bold` gives up signs and zeros.
    """
    found = list(examples)
    for example in [*examples] * max(1, (BOLD_ROUNDS if bold else ROUNDS) // len(examples)):
        arguments = _Variation(rng, {*_sizes(example)}, bold).of(example)
        if len(example) == 1 and isinstance(example[0], str) and arguments == example:
            # Beside other arguments, a single word more likely names an option.
            arguments = ("".join(rng.permutation(list(example[0]))),)
        if len(example) == 1 and type(example[0]) is int and example[0] in (0, 1) and not bold:
            arguments = (int(rng.integers(2, 6)),)  # Alone, it names no axis.
        with contextlib.suppress(Exception):  # The reference refuses these.
            if _is_finite(reference(*copy.deepcopy(arguments))):
                found.append(arguments)
    return found


def _is_finite(result: Any) -> bool:
    if isinstance(result, tuple | dict):
        return all(map(_is_finite, result.values() if isinstance(result, dict) else result))
    numbers = coerce.as_numbers(result)
    return numbers is None or bool(np.isfinite(numbers).all())


def _sizes(value: Any) -> Iterator[int]:
    """Give the lengths and numbers of classes in a value, which another argument may repeat."""
    yield from getattr(value, "shape", ())
    if isinstance(value, list | tuple | str):
        yield len(value)
    if getattr(value, "ndim", 0) and (numbers := coerce.as_numbers(value)) is not None:
        yield len(np.unique(numbers))
        yield int(np.nan_to_num(numbers, posinf=0).max(initial=0)) + 1
    for part in value[:20] if isinstance(value, list | tuple) else ():
        yield from _sizes(part)


class _Variation:
    """Makes one new tuple of arguments."""

    def __init__(self, rng: np.random.Generator, sizes: set[int], bold: bool) -> None:
        self._rng, self._sizes, self._bold = rng, sizes, bold

    def of(self, value: Any) -> Any:
        rng = self._rng
        if isinstance(value, bool | np.bool_):
            return value
        if isinstance(value, int | np.integer):
            if self._bold:
                return type(value)(rng.integers(-2, abs(int(value)) + 4))
            # An even number of neighbours would bring ties, and 0 or 1 may name an axis.
            is_fixed = value < 2 or (value in self._sizes and len(self._sizes) > 1)
            return value if is_fixed else value + 2 * int(rng.integers(-int(value > 3), 3))
        if isinstance(value, float | np.floating):
            return type(value)(self._floats(np.array(value), alone=True))
        if isinstance(value, str):
            words = value.split(" ")
            return " ".join(rng.permutation(words)) if len(words) > 2 else value
        if is_tensor(value):
            varied = sys.modules["torch"].tensor(self._array(as_array(value)), dtype=value.dtype)
            return varied.requires_grad_(value.requires_grad)
        if is_table(value):
            return self._table(value)
        if type(value) is np.ndarray:
            return self._array(value)
        if type(value) is list and value and not any(hasattr(each, "shape") for each in value):
            if coerce.as_numbers(value) is not None:
                return self._array(np.array(value)).tolist()
            if all(isinstance(each, str) for each in value):
                return [value[at] for at in rng.permutation(len(value))][len(value) > 3 :]
        if type(value) is dict:
            return {key: self.of(each) for key, each in value.items()}
        return type(value)(map(self.of, value)) if type(value) in (list, tuple) else value

    def _table(self, table: Any) -> Any:
        if table.ndim == 1:
            is_plain = isinstance(table.dtype, np.dtype) and table.dtype.kind == "f"
            return table * 0 + self._floats(table.to_numpy()) if is_plain else table
        varied = table.copy()
        for at in range(table.shape[1]):
            varied.isetitem(at, self._table(table.iloc[:, at]))
        return varied

    def _array(self, array: np.ndarray) -> np.ndarray:
        if array.dtype.kind not in "biuf" or array.size < 2:
            return self._floats(array) if array.dtype.kind == "f" and array.size else array
        values = np.unique(array)
        is_whole = bool(np.all(array == np.round(array.astype(float))))
        if is_whole and (len(values) <= 2 or set(values) <= set(range(len(values) + 1))):
            varied = self._rng.permutation(array)  # Labels or positions: each must still occur.
        elif array.dtype.kind == "f":
            varied = self._floats(array)
        elif self._bold and array.dtype.kind == "i":
            varied = array * self._rng.choice([-1, 0, 1, 1], array.shape)
        elif len(values) == array.size <= int(values[-1]) - int(values[0]) < 10**6:
            varied = self._rng.choice(range(values[0], values[-1] + 1), array.shape, replace=False)
        else:
            varied = self._rng.permutation(array)
        if array.ndim == 1 and len(array) > 2 and np.all(array[1:] >= array[:-1]):
            if is_whole and len(values) < len(array):
                varied = self._rng.choice(array, len(array)) if len(values) > 3 else varied
            elif is_whole and array[0] > 0:
                varied = array + self._rng.integers(3, size=len(array)).cumsum()
            varied = np.sort(varied) if len(values) > 3 or len(values) == len(array) else varied
        if array.ndim == 2 and np.array_equal(array, array.T):
            scales = self._rng.uniform(0.7, 1.3, len(array))
            varied = array * np.outer(scales, scales) if array.dtype.kind == "f" else array
        return np.asarray(varied, array.dtype)

    def _floats(self, array: np.ndarray, alone: bool = False) -> np.ndarray:
        rng = self._rng
        if self._bold:
            size = np.nanmean(np.abs(array)) or 1.0
            return np.asarray(rng.normal(0, 2 * size, array.shape), array.dtype)
        is_share = np.all((array >= 0) & (array <= 1))
        varied = array * rng.uniform(0.6, 1 if is_share else 1.4, array.shape)
        if not alone and array.ndim:
            # Such as a column of ones, or one of labels.
            is_fixed = np.all(np.isin(array, (-1, 0, 1)), axis=0)
            varied = np.where(is_fixed, array, varied)
            for axis in (None, -1, 0):
                if is_share and np.allclose(array.sum(axis), 1):
                    return np.asarray(varied / varied.sum(axis, keepdims=True), array.dtype)
        return np.asarray(varied, array.dtype)
