"""Fingerprints of a table's rows: enough to tell which rows a model saw, and no more."""

import numpy as np

from grader.describe import is_a

_ODD = np.uint64(0x9E3779B97F4A7C15)
_MAX_CELLS = 20_000_000


def fingerprints(table: object) -> np.ndarray:
    """One number for each row, equal for rows of equal value. Empty if `table` is not numeric."""
    try:
        if np.prod(getattr(table, "shape", ())) > _MAX_CELLS:
            return np.empty(0, np.uint64)
        if is_a(table, "scipy.sparse", "sparray", "spmatrix"):
            table = table.toarray()  # type: ignore[attr-defined]
        values = np.array(table, dtype=np.float64, order="C")
        bits = values.reshape(len(values), -1).view(np.uint64)
    except (TypeError, ValueError):
        return np.empty(0, np.uint64)
    bits ^= bits >> np.uint64(32)
    bits *= _ODD
    bits ^= bits >> np.uint64(29)
    weights = (2 * np.arange(bits.shape[1], dtype=np.uint64) + np.uint64(1)) ** np.uint64(7)
    result: np.ndarray = bits @ weights
    return result
