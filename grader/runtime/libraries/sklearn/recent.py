"""Memoise digests of the small arrays that a search passes thousands of times."""

import operator
from typing import Any

import numpy as np

_SMALL = 100_000
_KINDS = 50
_OF_A_KIND = 40

_kind_of = operator.attrgetter("dtype", "dtype.char", "shape", "strides", "flags.num")
_kept: dict[object, tuple[list[bytes], list[dict[str, bytes]]]] = {}


def notes_on(table: Any) -> dict[str, bytes]:
    """Give the place for what depends only on an array's values, type, shape, strides and flags.

    For a large array or another kind of table it is new each time.
    """
    if type(table) is not np.ndarray:
        return {}
    try:
        contents, notes = _kept[_kind_of(table)]
        return notes[contents.index(table.tobytes())]  # Far quicker than to hash the bytes.
    except (KeyError, ValueError):
        return _new_notes(table)


def _new_notes(array: np.ndarray) -> dict[str, bytes]:
    new: dict[str, bytes] = {}
    if array.nbytes <= _SMALL and not array.dtype.hasobject:
        if (kind := _kind_of(array)) not in _kept and len(_kept) >= _KINDS:
            _kept.clear()
        contents, notes = _kept.get(kind, ([], []))
        # New lists, as another thread may be reading these.
        _kept[kind] = [array.tobytes(), *contents[:_OF_A_KIND]], [new, *notes[:_OF_A_KIND]]
    return new
