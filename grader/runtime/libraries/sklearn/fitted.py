"""Know which fit made each model, for as long as the model is as that fit left it.

Only then can the fit's digest stand for the model in the description of a prediction or score.
"""

import functools
import operator
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np
from msgspec import Struct

from grader.protocol.arguments import state_of
from grader.runtime.libraries.sklearn import unread
from grader.runtime.libraries.sklearn.descriptions import PASSING
from grader.runtime.libraries.sklearn.fitlog import CONTAINERS
from grader.runtime.libraries.sklearn.groups import Group
from grader.runtime.libraries.sklearn.tables import PLAIN, Undescribable

_IMMUTABLE = PLAIN | {np.float64, np.float32, np.int64, np.int32, np.bool_, np.str_}
_MAX_ARRAY_BYTES = 2_000_000
_MAX_PICKLED_BYTES = 50_000_000

Reader = Callable[[list[Any]], dict[str, Any]]
"""Reads a hit's fitted attributes, given the estimators inside its model."""


class Snapshot:
    """Sees an attribute being set or deleted, and no change inside one.

    That is enough while the attributes are `Unread`, or while only scikit-learn's code runs.
    """

    def __init__(self, models: list[Any]) -> None:
        """The first model holds the others, and is not kept alive."""
        self._state = _state(models[0])
        self.arrays: list[np.ndarray] = []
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


class Fit(Struct):
    """A fit that has been made, by a hit or for real."""

    digest: bytes
    setting: bytes
    group: Group
    is_hit: bool = False
    is_certain: bool = True
    """Its digest says all: the model holds nothing from an earlier fit, or from unnamed chance."""
    uses: list[bytes] | None = None
    """Where its uses are described, for a clean process to make."""
    snapshot: Snapshot | None = None


class FittedModels:
    def __init__(self) -> None:
        self.is_inside_a_call = False
        """Whether a described call is running, and so only scikit-learn's code."""
        self.makes_entries = False
        self._fits = weakref.WeakKeyDictionary[Any, Fit]()
        self._passing = weakref.WeakKeyDictionary[Any, Fit]()
        """The fits whose snapshots can be believed only until that call ends."""

    def fit_of(self, model: Any) -> Fit | None:
        """Give the fit that made a model, if the model is known to be unchanged."""
        try:
            fit = self._fits.get(model)
        except TypeError:  # A notebook's own model, which has no hash.
            return None
        return fit if fit and fit.snapshot and fit.snapshot.matches(model) else None

    def follow(self, models: list[Any], fit: Fit) -> None:
        """Remember the first model as its fit has left it. It holds the others."""
        self._fits[models[0]] = fit
        try:
            fit.snapshot, fit.group.is_flat = FlatSnapshot(models[0]), True
        except Undescribable:
            fit.snapshot, fit.group.is_flat = None, False
            if self.is_inside_a_call:
                for inner in models[1:]:  # To load one later would count as a change.
                    unread.load(inner)
                fit.snapshot, self._passing[models[0]] = Snapshot(models), fit
            elif self.makes_entries and not models[0].__module__.startswith(CONTAINERS):
                fit.snapshot = PickledSnapshot(models[0])

    def follow_unread(self, models: list[Any], fit: Fit) -> None:
        """Do the same for a model whose fitted attributes are placeholders."""
        self._fits[models[0]], fit.snapshot = fit, Snapshot(models)
        if not unread.can_wait(models[0]):
            unread.load(models[0])

    def placeholder(self, read: Reader, models: list[Any]) -> unread.Unread:
        return unread.Unread(functools.partial(self._load, read, models[1:]))

    def load_all(self) -> None:
        for model in [*self._fits]:
            unread.load(model)

    def leave_the_call(self) -> None:
        self.is_inside_a_call = False
        while self._passing:
            self._passing.popitem()[1].snapshot = None

    def _load(self, read: Reader, inner_models: list[Any], model: Any) -> None:
        fit = self.fit_of(model)
        unread.fill(model, read(inner_models))
        if fit:
            self.follow([model, *inner_models], fit)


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
    state = unread.attributes(model).copy()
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
