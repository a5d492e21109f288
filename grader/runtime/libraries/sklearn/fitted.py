"""Tell whether a model is still as its fit left it, so that the fit's digest can stand for it."""

import operator
from typing import Any

import numpy as np

from grader.protocol.arguments import state_of
from grader.runtime.libraries.sklearn.descriptions import PASSING
from grader.runtime.libraries.sklearn.tables import PLAIN, Undescribable
from grader.runtime.libraries.sklearn.unread import attributes

_IMMUTABLE = PLAIN | {np.float64, np.float32, np.int64, np.int32, np.bool_, np.str_}
_MAX_ARRAY_BYTES = 2_000_000
_MAX_PICKLED_BYTES = 50_000_000


class Snapshot:
    """Sees an attribute being set or deleted, and no change inside one.

    That is enough while the attributes are `Unread`, or while only scikit-learn's code runs.
    """

    def __init__(self, models: list[Any]) -> None:
        """The first model holds the others, and is not kept alive."""
        self._state = _state(models[0])
        self.arrays = list[np.ndarray]()
        self._inner = [(model, _state(model)) for model in models[1:]]

    def matches(self, model: Any) -> bool:
        if self._inner and not all(_is_same(*pair) for pair in self._inner):
            return False
        return _is_same(model, self._state)


class FlatSnapshot(Snapshot):
    """Sees every change to a flat model: one that holds only numbers, text and small arrays.

    Raises `Undescribable` for another. To check a forest would take as long as to predict with it.
    """

    def __init__(self, model: Any) -> None:
        super().__init__([model])
        self._mutable = [value for value in self._state.values() if not _is_immutable(value)]
        self.arrays = [value for value in self._mutable if type(value) is np.ndarray]
        self._contents = [*map(_contents, self._mutable)]

    def matches(self, model: Any) -> bool:
        return super().matches(model) and [*map(_contents, self._mutable)] == self._contents


class PickledSnapshot(Snapshot):
    """Sees every change to any model. It is too slow for a hit, and is for making entries."""

    def __init__(self, model: Any) -> None:
        super().__init__([model])
        self._digest = state_of(self._state, _MAX_PICKLED_BYTES)

    def matches(self, model: Any) -> bool:
        is_known = self._digest is not None and super().matches(model)
        return is_known and state_of(self._state, _MAX_PICKLED_BYTES) == self._digest


def is_flat(model: Any) -> bool:
    try:
        return bool(FlatSnapshot(model))
    except Undescribable:
        return False


def _is_immutable(value: Any) -> bool:
    kind = type(value)
    return kind in _IMMUTABLE or (kind is tuple and _IMMUTABLE.issuperset(map(type, value)))


def _is_same(model: Any, earlier: dict[str, Any]) -> bool:
    state = _state(model)
    return [*state] == [*earlier] and all(map(operator.is_, state.values(), earlier.values()))


def _state(model: Any) -> dict[str, Any]:
    state = attributes(model).copy()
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
