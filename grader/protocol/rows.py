"""Fingerprints of a table's rows: enough to tell which rows a model saw, and no more."""

import numbers
import sys
import zlib
from typing import Any

import numpy as np

from grader.protocol.values import is_a

_ODD = np.uint64(0x9E3779B97F4A7C15)
_MAX_CELLS = 50_000_000

OF_A_FIT = ("fitted_rows", "target_fingerprints", "weight_fingerprints")
"""The fingerprints that a model's description holds, each with one number for a row."""


def fingerprints(table: object) -> np.ndarray:
    """One number for each row, equal for rows of equal value. Empty if `table` is too large."""
    try:
        if np.prod(getattr(table, "shape", ())) > _MAX_CELLS:
            return np.empty(0, np.uint64)
        if is_a(table, "scipy.sparse", "sparray", "spmatrix"):
            table = table.toarray()  # type: ignore[attr-defined]
        # In single precision, so that a change of type or of rounding makes no other rows.
        with np.errstate(over="ignore"):
            values = _as_floats(table).astype(np.float32).astype(np.float64) + 0.0
        values[np.isnan(values)] = np.nan
        bits = values.reshape(len(values), -1).view(np.uint64)
    except (TypeError, ValueError):
        return np.empty(0, np.uint64)
    bits ^= bits >> np.uint64(32)
    bits *= _ODD
    bits ^= bits >> np.uint64(29)
    weights = (2 * np.arange(bits.shape[1], dtype=np.uint64) + np.uint64(1)) ** np.uint64(7)
    result: np.ndarray = bits @ weights
    return result


def are_the_same(rows: np.ndarray | None, others: np.ndarray) -> bool:
    """Compare two tables' fingerprints, in any order."""
    return rows is not None and np.array_equal(np.sort(rows), np.sort(others))


def _as_floats(table: Any) -> np.ndarray:
    # Column by column, so that the numbers need not each become an object. The public way to the
    # columns takes longer than all the rest.
    is_frame = is_a(table, "pandas", "DataFrame")
    columns = [*map(np.asarray, table._iter_column_arrays())] if is_frame else []
    if any(column.dtype.hasobject for column in columns):
        try:
            return np.stack([column.astype(np.float64) for column in columns], axis=1)
        except (TypeError, ValueError):
            return np.stack([*map(_mixed_as_floats, columns)], axis=1)
    try:
        return np.array(table, dtype=np.float64, order="C")
    except (TypeError, ValueError):
        return _mixed_as_floats(np.array(table, dtype=object))


def _mixed_as_floats(cells: np.ndarray) -> np.ndarray:
    if cells.dtype.kind in "biuf":
        return cells.astype(np.float64)
    if cells.dtype.kind in "Mm":  # As a table of mixed types holds them.
        cells = sys.modules["pandas"].Series(cells).to_numpy(object)
    flat = cells.ravel().tolist()
    try:
        floats = map({cell: _as_float(cell) for cell in set(flat)}.__getitem__, flat)
    except TypeError:  # Such as lists.
        floats = map(_as_float, flat)
    return np.fromiter(floats, np.float64, len(flat)).reshape(cells.shape)


def _as_float(cell: object) -> float:
    if isinstance(cell, numbers.Real):
        return float(cell)
    return zlib.crc32(str(cell).encode(errors="replace"))
