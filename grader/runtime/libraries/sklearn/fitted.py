"""Telling whether a model is still as its fit left it, so that the fit's name can stand for it.

Where the notebook's code may have run, that is done only for flat models, which hold numbers, text
and small arrays. To check a forest would take as long as to predict with it.
"""

import operator
from typing import Any

import numpy as np
from msgspec import Struct

from grader.runtime.libraries.sklearn.descriptions import PASSING
from grader.runtime.libraries.sklearn.tables import PLAIN, Undescribable

_IMMUTABLE = PLAIN | {np.float64, np.float32, np.int64, np.int32, np.bool_, np.str_}
_MAX_ARRAY_BYTES = 2_000_000
_shape, _type = operator.attrgetter("shape"), operator.attrgetter("dtype")


class Memory(Struct):
    """The one piece of memory in which all the arrays of a hit lie, and how they were at first."""

    live: bytearray
    original: bytes
    arrays: list[np.ndarray]
    shapes: list[tuple[int, ...]]
    types: list[np.dtype]


class HitSnapshot:
    """For a model that holds nothing but plain values and the arrays of its hit."""

    def __init__(self, model: Any, memory: Memory) -> None:
        self._state, self._memory, self.arrays = _state(model), memory, memory.arrays

    def matches(self, model: Any) -> bool:
        memory = self._memory
        return (
            _is_same(model, self._state)
            and memory.live == memory.original
            and [*map(_shape, self.arrays)] == memory.shapes
            and [*map(_type, self.arrays)] == memory.types
        )


class Snapshot:
    """Raises `Undescribable` if the model is not flat."""

    def __init__(self, model: Any) -> None:
        self._state = _state(model)
        self._mutable = [value for value in self._state.values() if not _is_immutable(value)]
        self.arrays = [value for value in self._mutable if type(value) is np.ndarray]
        self._contents = [*map(_contents, self._mutable)]

    def matches(self, model: Any) -> bool:
        return _is_same(model, self._state) and [*map(_contents, self._mutable)] == self._contents


class Glance:
    """Enough for any model while one described call lasts: only scikit-learn's code runs then."""

    def __init__(self, models: list[Any]) -> None:
        self.arrays: list[np.ndarray] = []
        self._outer = _state(models[0])
        self._inner = [(model, _state(model)) for model in models[1:]]

    def matches(self, model: Any) -> bool:
        return all(_is_same(*pair) for pair in [(model, self._outer), *self._inner])


AnySnapshot = HitSnapshot | Snapshot | Glance


def _is_immutable(value: Any) -> bool:
    kind = type(value)
    return kind in _IMMUTABLE or (kind is tuple and _IMMUTABLE.issuperset(map(type, value)))


def _is_same(model: Any, earlier: dict[str, Any]) -> bool:
    state = _state(model) if PASSING in vars(model) else vars(model)
    return [*state] == [*earlier] and all(map(operator.is_, state.values(), earlier.values()))


def _state(model: Any) -> dict[str, Any]:
    state: dict[str, Any] = vars(model).copy()
    state.pop(PASSING, None)
    return state


def _contents(value: Any) -> Any:
    kind = type(value)
    if kind is np.ndarray and value.nbytes < _MAX_ARRAY_BYTES:
        if not value.dtype.hasobject:
            return value.dtype, value.shape, value.tobytes()
        items = [*value.shape, *value.flat]
    elif kind is list:
        items = [*value]
    elif kind is dict:
        items = [*value, *value.values()]
    else:
        raise Undescribable
    types = [*map(type, items)]
    if not _IMMUTABLE.issuperset(types):
        raise Undescribable
    return items + types
