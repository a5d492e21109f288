"""A search shows the same few small arrays thousands of times. Work each out once."""

from collections.abc import Callable
from typing import Any

import numpy as np

_SMALL = 100_000
_KEPT = 100


def remembering(function: Callable[[Any], bytes]) -> Callable[[Any], bytes]:
    """`function` may depend on an array's values, type, shape, strides and flags alone."""
    kept: dict[object, tuple[bytes, bytes]] = {}

    def remembered(array: Any) -> bytes:
        if type(array) is not np.ndarray or array.nbytes > _SMALL or array.dtype.hasobject:
            return function(array)
        # To compare all the bytes is ten times quicker than to hash them.
        content, dtype = array.tobytes(), array.dtype
        slot = dtype, dtype.char, array.shape, array.strides, array.flags.num, content[6::40]
        found = kept.get(slot)
        if found is None or found[0] != content:
            if len(kept) >= _KEPT:
                kept.clear()
            found = kept[slot] = content, function(array)
        return found[1]

    return remembered
