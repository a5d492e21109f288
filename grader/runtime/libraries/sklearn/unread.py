"""Load a cached model's fitted attributes only when something looks at one.

Most models of a search are only asked to predict, and the cache answers that too. So a hit sets
each attribute to a placeholder. The model's class gets a `__getattribute__` that puts the values in
before it would give out a placeholder, or the dictionary that holds them.
"""

import sys
from collections.abc import Callable
from typing import Any

from msgspec import Struct

from grader.runtime.libraries.sklearn.tracebacks import hide_the_cache

_READ_EVERYTHING = frozenset(
    {"__dict__", "__getstate__", "__reduce__", "__reduce_ex__", "__slots__"}
)
"""`vars`, `pickle` and `copy` ask for one of these, and then read the attributes directly."""
_get = object.__getattribute__


class Unread(Struct):
    """The placeholder for all the attributes of one hit."""

    load: Callable[[Any], None]
    """Is given the model, and calls `fill`."""


def fill(model: Any, values: dict[str, Any]) -> None:
    """Put the values in, but not where the notebook has since set or deleted an attribute."""
    state = attributes(model)
    state.update({name: v for name, v in values.items() if type(state.get(name)) is Unread})


def attributes(model: Any) -> dict[str, Any]:
    """Give `vars(model)` without loading anything."""
    state: dict[str, Any] = _get(model, "__dict__")
    return state


def can_wait(model: Any) -> bool:
    """Tell whether all looks at a model will be seen. None is, through a kept `vars(model)`."""
    cls: Any = type(model)
    if cls.__getattribute__ is _get:
        _notice_looks(cls)
    return is_hook(cls.__getattribute__) and _holders(model) == _MODEL_ALONE


def is_hook(method: Any) -> bool:
    return getattr(method, "__globals__", None) is globals()


def _holders(model: Any) -> int:
    return sys.getrefcount(attributes(model))


_MODEL_ALONE = _holders(type("Model", (), {})())


def _notice_looks(cls: Any) -> None:
    def __getattribute__(model: Any, name: str) -> Any:
        try:
            if name in _READ_EVERYTHING:
                load(model)
            value = super(cls, model).__getattribute__(name)
            if type(value) is Unread:
                value.load(model)
                return _get(model, name)
            return value
        except BaseException as error:
            hide_the_cache(error)
            raise

    cls.__getattribute__ = __getattribute__


def load(model: Any) -> None:
    """Load a model's attributes, if any are unread."""
    if unread := [value for value in attributes(model).values() if type(value) is Unread]:
        unread[0].load(model)
