"""Reduce a value to its labels and numbers, so that it can be compared and hashed."""

import math
import numbers
from collections import deque
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np

from grader.cache.store import digest
from grader.checks.objects.proxy import Model, Remote, plain
from grader.protocol.tensors import as_array, is_tensor
from grader.protocol.values import is_a, is_sparse, is_table

MAX_PARTS = 20_000
ROUNDING_ERROR = 1e-13
"""As a share of an array's largest entry. Differences below it count for nothing."""

_SMALL_NUMBERS = {bool, float, np.bool_, np.float32, np.float64, np.int32}
_EXACT_UP_TO = 2**53


class TooManyParts(Exception):
    """The value would take too long to go through."""


@dataclass(frozen=True)
class _Numbers:
    """Stands in an outline for an array of numbers."""

    shape: tuple[int, ...]


class Contents:
    """What a value holds. A list, an array and a plain Series of the same numbers are alike."""

    def __init__(self, value: Any) -> None:
        """Nothing is asked of the notebook's process. Raises `TooManyParts`."""
        self.has_objects = False
        """Some part is known only by its class, or its settings."""
        self._arrays: list[np.ndarray] = []
        self._room = MAX_PARTS
        self._outline = repr(self._outline_of(value))
        self.is_one_object = issubclass(type(value), Remote) and not isinstance(value, Model)

    def is_close_to(self, right: "Contents", rtol: float) -> bool:
        if self._outline != right._outline:
            return False
        pairs = zip(self._arrays, right._arrays, strict=True)
        return all(are_close(own, other, rtol).all() for own, other in pairs)

    def digest(self, rtol: float) -> str:
        """Give a hash that is equal only for values within `rtol` of each other."""
        cells = [_on_grid(each, rtol).astype("<f8").tobytes() for each in self._arrays]
        return digest(self._outline.encode(errors="replace"), cells)

    def _outline_of(self, value: Any) -> Any:
        self._room -= 1
        if self._room < 0:
            raise TooManyParts
        if issubclass(type(value), Remote):
            return self._of_object(value)
        value = as_array(value) if is_tensor(value) else plain(value)
        if value is None or isinstance(value, str | bytes):
            return str(value) if isinstance(value, np.str_) else value
        if isinstance(value, numbers.Integral) and abs(int(value)) > _EXACT_UP_TO:
            return hex(int(value))
        if isinstance(value, numbers.Real | Decimal | np.bool_):
            return self._of_numbers(float(value))
        if isinstance(value, np.ndarray | complex):
            return self._of_array(np.ma.asanyarray(value))
        if isinstance(value, list | tuple | deque | range):
            return self._of_sequence(value)
        if isinstance(value, dict):
            # The order stays, since it may be what the question is about.
            return "labelled", self._of_sequence(value), self._of_sequence(value.values())
        if isinstance(value, set | frozenset):
            return "set", self._of_sequence(sorted(value, key=self._order_of))
        if is_table(value):
            return self._of_table(value)
        if is_a(value, "pandas", "Index", "Categorical"):
            return self._of_array(np.asarray(value))
        if is_sparse(value):
            cells = value.tocsr().sorted_indices()
            parts = (cells.indptr, cells.indices, cells.data)
            return "sparse", cells.shape, [self._of_array(part) for part in parts]
        if callable(value):
            return self._of_object(value)
        return type(value).__name__, str(value)

    def _order_of(self, member: Any) -> str:
        if isinstance(member, numbers.Real):
            return repr(float(member))
        return str(member) if isinstance(member, str) else Contents(member).digest(ROUNDING_ERROR)

    def _of_object(self, value: object) -> Any:
        if isinstance(value, Model):
            self.has_objects |= _hides_its_fit(value)
            attributes = self._outline_of(dict(sorted(value.attributes.items())))
            return "model", type(value).__name__, attributes
        self.has_objects = True
        return "object", type(value).__name__

    def _of_numbers(self, values: Any) -> _Numbers:
        self._arrays.append(array := np.asarray(values, float))
        return _Numbers(array.shape)

    def _of_array(self, array: np.ndarray) -> Any:
        if np.ma.is_masked(array):
            return self._outline_of(array.tolist())
        array = np.asarray(array)
        if array.dtype.kind == "c":
            return "complex", self._of_numbers(array.real), self._of_numbers(array.imag)
        if array.dtype.kind in "mM":
            return array.dtype.name, array.shape, digest(array.astype("<i8").tobytes())
        is_huge = array.dtype.kind in "iu" and np.abs(array).max(initial=0) > _EXACT_UP_TO
        if array.dtype.kind in "biuf" and not is_huge:
            return self._of_numbers(array)
        return self._outline_of(array.tolist())

    def _of_sequence(self, items: Any) -> Any:
        if len(items) > 50 * MAX_PARTS:
            raise TooManyParts
        items = list(items)
        kinds = set(map(type, items))
        if kinds <= _SMALL_NUMBERS or (kinds == {int} and max(map(abs, items)) <= _EXACT_UP_TO):
            return self._of_numbers(items)
        if kinds == {str}:
            return items
        parts = [self._outline_of(item) for item in items]
        if isinstance(parts[0], _Numbers) and all(part == parts[0] for part in parts):
            self._arrays, rows = self._arrays[: -len(parts)], self._arrays[-len(parts) :]
            return self._of_numbers(rows)
        return parts

    def _of_table(self, table: Any) -> Any:
        counts_rows = table.index.equals(table.reset_index(drop=True).index)
        rows = None if counts_rows else self._outline_of(table.index)
        if table.ndim == 1:
            cells = self._of_array(table.to_numpy())
            return cells if counts_rows else ("labelled", rows, cells)
        columns = [self._of_array(column.to_numpy()) for _, column in table.items()]
        return "table", rows, self._outline_of(table.columns), columns


def _hides_its_fit(model: Model) -> bool:
    """Tell a model such as a forest, whose attributes hold no numbers that it has learnt."""
    fitted = [v for k, v in model.attributes.items() if k.endswith("_") and k != "classes_"]
    arrays = (each for each in fitted if isinstance(each, np.ndarray))
    return bool(fitted) and not any(each.dtype.kind == "f" and each.size for each in arrays)


def are_close(own: np.ndarray, right: np.ndarray, rtol: float) -> np.ndarray:
    """Compare entry by entry. Whole numbers, such as counts, must be equal."""
    if _is_whole(own) and _is_whole(right):
        rtol = 0.0
    return np.asarray(np.isclose(own, right, rtol, ROUNDING_ERROR * _largest(right), True))


def _on_grid(array: np.ndarray, rtol: float) -> np.ndarray:
    """Number each entry's cell on a grid whose cells are `rtol` of the entry wide, or narrower."""
    largest = _largest(array)
    if not largest or (largest * rtol > 0.5 and _is_whole(array)):
        cells, power = array, 0
    else:
        # The odd offset keeps round numbers away from the edges between powers of two.
        power = math.floor(math.log2(largest) + 0.37)
        cells = np.round(np.arcsinh(np.ldexp(array, -power) * (rtol / ROUNDING_ERROR)) / rtol)
    return np.append(np.where(np.isnan(cells), np.nan, cells + 0.0), power)


def _largest(array: np.ndarray) -> float:
    return float(np.abs(array[np.isfinite(array)]).max(initial=0.0))


def _is_whole(array: np.ndarray) -> bool:
    return np.array_equal(array, np.round(array), equal_nan=True)
