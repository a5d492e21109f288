"""Describing the calls of a loop, which pairs a few settings with a few arrays in every way.

Where an estimator has only plain settings and is given only arrays, neither half of a description
depends on the other. So each is worked out once.
"""

from typing import Any

import numpy as np
from msgspec.structs import replace

from grader.runtime.libraries.sklearn import descriptions
from grader.runtime.libraries.sklearn.calls import Call
from grader.runtime.libraries.sklearn.descriptions import SIMPLE, Description
from grader.runtime.libraries.sklearn.tables import array_digest

_MOST_KEPT = 20_000
_ARRAYS = frozenset({np.ndarray})


class Describer:
    def __init__(self) -> None:
        self._settings: dict[object, Description] = {}
        self._data: dict[object, bytes] = {}

    def describe(self, call: Call, fitted: bytes = b"") -> Description:
        """Give what `descriptions.describe` gives."""
        model, args = call.model, call.args
        kind = descriptions.KINDS.get(type(model))
        if kind is None or call.kwargs or not _ARRAYS.issuperset(map(type, args)):
            return descriptions.describe(call, fitted)
        setting: tuple[Any, ...] = (kind,)
        if not fitted:
            values = kind.values_of(state := vars(model))
            if not SIMPLE.issuperset(map(type, values)):
                return descriptions.describe(call)
            setting = kind, call.owner, descriptions.encode_simple(values), *state
        digests = [*map(array_digest, args)]
        distinct = len({*map(id, args)})
        data = kind, call.owner, call.name, descriptions.configured_output(), distinct, *digests
        if (like := self._settings.get(setting)) and (known := self._data.get(data)):
            models = [] if fitted else [model]
            return replace(
                like,
                data=known,
                digest=descriptions.digest_of(fitted or like.setting, known),
                inputs=[*models, *args],
                models=models,
                arrays=[*args],
                tables=dict(zip(digests, args)),  # noqa: B905
            )
        described = descriptions.describe(call, fitted)
        if described.has_plain_settings and distinct == len(args):
            if len(self._settings) + len(self._data) >= _MOST_KEPT:
                self._settings, self._data = {}, {}
            self._settings[setting] = replace(described, inputs=[], models=[], arrays=[], tables={})
            self._data[data] = described.data
        return described
