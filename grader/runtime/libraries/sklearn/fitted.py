"""Telling whether a model is still as its fit left it, so that the fit's name can stand for it.

That is done only for flat models, which hold numbers, text and small arrays. To check a forest
would take as long as to predict with it.
"""

import operator
from typing import Any

import numpy as np

from grader.runtime.libraries.sklearn.descriptions import PASSING
from grader.runtime.libraries.sklearn.tables import PLAIN, Undescribable

_IMMUTABLE = PLAIN | {np.float64, np.float32, np.int64, np.int32, np.bool_, np.str_}
_MAX_ARRAY_BYTES = 2_000_000


class Snapshot:
    """Raises `Undescribable` if the model is not flat."""

    def __init__(self, model: Any) -> None:
        self._state = _state(model)
        self._mutable = [value for value in self._state.values() if type(value) not in _IMMUTABLE]
        self._contents = _contents(self._mutable)

    @property
    def arrays(self) -> list[np.ndarray]:
        return [value for value in self._mutable if type(value) is np.ndarray]

    def matches(self, model: Any) -> bool:
        state = _state(model)
        return (
            [*state] == [*self._state]
            and all(map(operator.is_, state.values(), self._state.values()))
            and _contents(self._mutable) == self._contents
        )


def _state(model: Any) -> dict[str, Any]:
    state: dict[str, Any] = vars(model).copy()
    state.pop(PASSING, None)
    return state


def _contents(values: list[Any]) -> list[Any]:
    return [
        (value.dtype, value.shape, value.tobytes())
        if type(value) is np.ndarray
        and value.nbytes < _MAX_ARRAY_BYTES
        and not value.dtype.hasobject
        else _listed(value)
        for value in values
    ]


def _listed(value: Any) -> list[Any]:
    kind = type(value)
    if kind is tuple or kind is list:
        items = [*value]
    elif kind is dict:
        items = [*value, *value.values()]
    elif kind is np.ndarray and value.nbytes < _MAX_ARRAY_BYTES:
        items = [*value.shape, *value.flat]
    else:
        raise Undescribable
    types = [*map(type, items)]
    if not _IMMUTABLE.issuperset(types):
        raise Undescribable
    return items + types
