"""Encode the notebook's values for the grader, and keep the objects that cannot be sent."""

import contextlib
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from grader.protocol import expressions
from grader.protocol.messages import Handle
from grader.protocol.values import Describer
from grader.runtime import libraries
from grader.runtime.callbacks import Borrowed


class Description:
    """One message's worth of values."""

    def __init__(
        self,
        max_bytes: int,
        known: Sequence[object] = (),
        visit: int = -1,
        handles: Mapping[int, Handle] | None = None,
    ) -> None:
        """`handles` are those of the objects that the grader knows already, by id."""
        self.objects: list[Any] = []
        """What stays here. The grader refers to each by its position."""
        self.describer = Describer(self._of_object, max_bytes, known)
        self._visit, self._handles = visit, handles or {}
        self._positions: dict[int, int] = {}

    def of(self, value: object) -> np.ndarray:
        return self.frame(lambda: self.describer.tree(value))

    def frame(self, make_tree: Callable[[], Any]) -> np.ndarray:
        return np.frombuffer(self.describer.frame(make_tree), np.uint8)

    def _of_object(self, value: Any, describer: Describer, depth: int) -> Any:
        kind: type = type(value)
        if issubclass(kind, Borrowed) and value._visit == self._visit:
            return ["yours", value._number]
        if issubclass(kind, type) and issubclass(value, Exception):
            return ["error class", classes_of(value)]
        if expressions.is_expression(value) and (parts := expressions.parts_of(value)):
            return ["expression", describer.tree(parts, depth + 1)]
        as_plain = libraries.hook_for(kind, "as_plain")
        if as_plain and (plain := as_plain(value)) is not NotImplemented:
            return describer.tree(plain, depth + 1)
        position = self._positions.setdefault(id(value), len(self.objects))
        if position == len(self.objects):
            self.objects.append(value)
        details = libraries.hook_for(kind, "details")
        copied = describer.tree(details(value), depth + 1) if details else None
        tree = ["object", position, kind.__name__, classes_of(kind), _special_methods(kind), copied]
        return ["again", self._handles[id(value)], tree] if id(value) in self._handles else tree


def contents_of_object(value: Any) -> Any:
    """Give the data that an object offers, in a type that is copied. None if it offers none."""
    kind: type = type(value)
    if read := libraries.hook_for(kind, "contents"):
        return read(value)
    if issubclass(kind, Mapping):
        return dict(value)
    if issubclass(kind, list | set):
        return list(value) if issubclass(kind, list) else set(value)
    if issubclass(kind, np.ndarray) and value.dtype.names:
        import pandas as pd

        return pd.DataFrame(value)
    # Labels first: an array of the same object would have lost them.
    for method in ("to_pandas", "toarray", "__array__", "__float__"):
        if hasattr(kind, method):
            with contextlib.suppress(Exception):  # It is then an object that we cannot read.
                return getattr(value, method)()
    return None


def has_arbitrary_order(value: Any) -> bool:
    kind: type = type(value)
    tell = libraries.hook_for(kind, "has_arbitrary_order")
    return bool(tell and tell(value))


def classes_of(kind: type) -> tuple[str, ...]:
    """Name a class and its bases, each as "module:name". For an error, each with its own bases."""

    def names(kind: type) -> list[str]:
        return [f"{base.__module__}:{base.__qualname__}" for base in kind.__mro__[:-1]]

    if issubclass(kind, BaseException):
        return tuple(" ".join(names(base)) for base in kind.__mro__[:-1])
    return tuple(names(kind))


@functools.lru_cache(maxsize=256)
def _special_methods(kind: type) -> tuple[str, ...]:
    """Name the double-underscore methods that a class has beyond those of every object."""
    methods = {k: v for base in reversed(kind.__mro__[:-1]) for k, v in vars(base).items()}
    return tuple(sorted(k for k, v in methods.items() if k.startswith("__") and callable(v)))
