"""A search shows the same few small arrays thousands of times. Work each out once."""

from typing import Any

import numpy as np

_SMALL = 100_000
_KINDS = 50
_OF_A_KIND = 40

_kept: dict[object, tuple[list[bytes], list[dict[str, bytes]]]] = {}


def notes_on(table: Any) -> dict[str, bytes]:
    """Give the place for what depends only on an array's values, type, shape, strides and flags.

    For a large array or another kind of table it is new each time.
    """
    if type(table) is not np.ndarray or table.nbytes > _SMALL or (dtype := table.dtype).hasobject:
        return {}
    kind = dtype, dtype.char, table.shape, table.strides, table.flags.num
    if (found := _kept.get(kind)) is None:
        if len(_kept) >= _KINDS:
            _kept.clear()
        found = _kept[kind] = [], []
    contents, notes = found
    content = table.tobytes()
    try:
        return notes[contents.index(content)]  # To compare bytes is far quicker than to hash them.
    except ValueError:
        pass
    # New lists, as another thread may be reading these.
    new: dict[str, bytes] = {}
    _kept[kind] = [content, *contents[:_OF_A_KIND]], [new, *notes[:_OF_A_KIND]]
    return new
