"""Telling whether a model is still as its fit left it, so that the fit's name can stand for it.

Where the notebook's code may have run, that is done only for flat models, which hold numbers, text
and small arrays. To check a forest would take as long as to predict with it.
"""

import operator
from typing import Any

import numpy as np

from grader.runtime.libraries.sklearn.descriptions import PASSING
from grader.runtime.libraries.sklearn.entries import Memory
from grader.runtime.libraries.sklearn.tables import PLAIN, Undescribable

_IMMUTABLE = PLAIN | {np.float64, np.float32, np.int64, np.int32, np.bool_, np.str_}
_MAX_ARRAY_BYTES = 2_000_000
_form = operator.attrgetter("dtype", "shape")


class Snapshot:
    """Raises `Undescribable` if the model is not flat."""

    def __init__(self, model: Any, memory: Memory | None = None) -> None:
        """A hit's arrays lie in one piece of `memory`, which is compared as a whole."""
        self._state = _state(model)
        self._memory, self.arrays, self._others = memory, [], []
        whole = memory.whole if memory else self
        for value in self._state.values():
            kind = type(value)
            if kind in _IMMUTABLE:
                continue
            if kind is np.ndarray:
                self.arrays.append(value)
                if value.base is whole:
                    continue
            elif kind is tuple and _IMMUTABLE.issuperset(map(type, value)):
                continue
            self._others.append(value)
        self._contents = self._now()

    def matches(self, model: Any) -> bool:
        memory = self._memory
        return (
            _is_same(model, self._state)
            and (memory is None or memory.live == memory.original)
            and self._now() == self._contents
        )

    def _now(self) -> list[Any]:
        return [*map(_form, self.arrays), *map(_contents, self._others)]


class Glance:
    """Enough for any model while one described call lasts: only scikit-learn's code runs then."""

    def __init__(self, models: list[Any]) -> None:
        self.arrays: list[np.ndarray] = []
        self._outer = _state(models[0])
        self._inner = [(model, _state(model)) for model in models[1:]]

    def matches(self, model: Any) -> bool:
        return all(_is_same(*pair) for pair in [(model, self._outer), *self._inner])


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
            return value.tobytes()
        items = [*value.flat]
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
