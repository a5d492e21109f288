"""Store one step's fits within bounds, with each setting and array only once."""

from collections.abc import Collection
from typing import Any

import numpy as np

from grader.protocol.messages import FitLog, Use
from grader.runtime.libraries.sklearn.renamed import under_all_names

SIMPLE = {bool: bool, int: int, float: float, str: str, np.float64: float, np.int64: int}
"""The types of parameters that are recorded, and what they are recorded as."""
_STEP_BYTES = 120_000_000
_STEP_EVENTS = 200_000
_STEP_SETTINGS = 5_000
_CELL_BYTES = 8
_ARRAY_OVERHEAD = 300

Setting = tuple[str, tuple[str, ...], tuple[Any, ...]]
"""An estimator's class, and the names and values of its parameters."""
Event = tuple[Setting, bytes, bytes | None, bytes | None]
"""A setting, the rows that it was fitted on and applied to, and its predictions."""


class _Settings(dict[Setting, int]):
    """Numbers each as it is first looked up. Raises `OverflowError` when it is full."""

    def __missing__(self, setting: Setting) -> int:
        if len(self) >= _STEP_SETTINGS:
            raise OverflowError
        return self.setdefault(setting, len(self))


class _Arrays(dict[bytes | None, int]):
    """The same for arrays. None is -1."""

    def __init__(self) -> None:
        self[None], self._bytes = -1, 0

    def __missing__(self, content: bytes) -> int:
        if (size := self._bytes + len(content) + _ARRAY_OVERHEAD) > _STEP_BYTES:
            raise OverflowError
        self._bytes = size
        return self.setdefault(content, len(self) - 1)


class StepLog:
    def __init__(self) -> None:
        self.is_complete = True
        self._settings, self._arrays = _Settings(), _Arrays()
        self._events: list[int] = []
        """Four numbers for each."""

    def add(self, event: Event) -> None:
        setting, trained, rows, predicted = event
        if not (trained if rows is None else rows):  # Too large, or no table.
            self.is_complete = False
        try:
            if len(self._events) >= 4 * _STEP_EVENTS:
                raise OverflowError
            arrays = self._arrays
            numbers = self._settings[setting], arrays[trained], arrays[rows], arrays[predicted]
            self._events += numbers
        except OverflowError:
            self.is_complete = False

    def finished(self, predictors: Collection[str]) -> tuple[FitLog, ...]:
        """Give the record, unless it is known that nothing happened."""
        if self.is_complete and not self._events:
            return ()
        arrays = [content for content in self._arrays if content is not None]
        log = FitLog(
            tuple(Use(each[0], _recorded(each), each[0] in predictors) for each in self._settings),
            np.frombuffer(b"".join(arrays), np.uint64),
            np.cumsum([0, *map(len, arrays)], dtype=np.int64) // _CELL_BYTES,
            np.array(self._events, np.int32).reshape(-1, 4),
            self.is_complete,
        )
        return (log,)


def parameters_of(setting: Setting) -> dict[str, Any]:
    kind, names, values = setting
    return under_all_names(kind, dict(zip(names, values, strict=True)))


def _recorded(setting: Setting) -> dict[str, Any]:
    return {
        name: SIMPLE[type(value)](value)
        for name, value in parameters_of(setting).items()
        if value is not None and not _is_long(value)
    }


def _is_long(value: Any) -> bool:
    kind = type(value)
    return bool((kind is int and abs(value) >= 10**18) or (kind is str and len(value) > 37))
