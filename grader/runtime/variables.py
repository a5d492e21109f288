"""Report the notebook's variables after each step, and take snapshots of its objects."""

import contextlib
import hashlib
import types
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from grader.notebook.global_names import names_in_functions, needed_names, used_names
from grader.protocol.arguments import state_of
from grader.protocol.values import DELETED, MAX_BYTES, TOO_LARGE, can_change
from grader.runtime.copying import copied, is_faithful
from grader.runtime.objects import Description

MAX_COPIED_BYTES = 100_000_000
"""A larger object is not copied. If it may have changed, the notebook is run again up to there."""
LARGE_BYTES = 1_000_000

_UNCHANGING = (type(None), bool, int, float, str, bytes, type, types.ModuleType)


@dataclass(frozen=True)
class Snapshot:
    """The notebook after one step."""

    namespace: dict[str, Any]
    copies: dict[str, tuple[Any, list[Any]]]
    """For each variable that could be copied: its value, and the objects in it."""
    objects: dict[str, list[Any]]
    """The objects in each watched variable: the real ones, which later steps may have changed."""
    needed: set[str]
    """The names that the step read."""
    miscopied: set[str]
    """The variables whose copy was not like the original, and was thrown away."""


class Variables:
    def __init__(
        self,
        namespace: dict[str, Any],
        watched: tuple[str, ...] | None,
        max_bytes: int = MAX_BYTES,
        copying: bool = True,
    ) -> None:
        self.namespace, self.max_bytes = namespace, max_bytes
        self.snapshots: dict[int, Snapshot] = {}
        self.shared: set[str] = set()
        """The global names that the notebook's functions use."""
        self._watched, self._built_in = watched, set(namespace)
        self._copying = copying
        self._sent: dict[str, object] = {}
        self._states: dict[str, bytes | None] = {}
        self._copies: dict[str, tuple[Any, list[Any]]] = {}
        self._miscopied: set[str] = set()
        self._uncopied: dict[str, object] = {}
        self._large: dict[str, bytes | None] = {}

    def changes(self, step: int, source: str) -> Iterator[tuple[str, np.ndarray]]:
        """Describe each watched variable that is not as it was last sent, and take a snapshot."""
        now, objects, states = dict(self.namespace), dict[str, list[Any]](), {}
        self.shared |= names_in_functions(source)
        for name in sorted(self._sent.keys() - now.keys()):
            del self._sent[name]
            yield name, np.frombuffer(DELETED, np.uint8)
        for name in self._names(now):
            if self._is_large_and_as_sent(name, now[name]):
                objects[name] = []
                continue
            description = Description(self.max_bytes)
            frame = description.of(now[name])
            objects[name] = description.objects
            if description.objects:
                states[name] = self._state(name, now[name])
            digest: bytes | None = hashlib.sha1(frame.data, usedforsecurity=False).digest()
            if frame.data == TOO_LARGE:  # It still matters which steps change it.
                digest = state_of(now[name])
            sent = digest, states.get(name), list(map(id, objects[name]))
            # An object whose state cannot be told may have been changed by any step that names it.
            unknown = name in self._uncopied and name in used_names(source)
            if unknown or sent != self._sent.get(name):
                self._sent[name] = sent
                yield name, frame
        for name in sorted(self.shared & now.keys() - states.keys() - self._built_in):
            if not isinstance(now[name], _UNCHANGING):
                states[name] = self._state(name, now[name])
        if self._copying and states != self._states:
            self._copy(now, objects, states)
        needed = needed_names(source)
        self.snapshots[step] = Snapshot(now, self._copies, objects, needed, self._miscopied)

    def _is_large_and_as_sent(self, name: str, value: object) -> bool:
        """Tell an unchanged array by its digest, since describing it would make a copy."""
        before = self._large.pop(name, None)
        if type(value) is np.ndarray and value.nbytes > LARGE_BYTES and not value.dtype.hasobject:
            self._large[name] = state_of(value)
        return before is not None and before == self._large.get(name) and name in self._sent

    def _copy(
        self, now: dict[str, Any], objects: dict[str, list[Any]], states: dict[str, bytes | None]
    ) -> None:
        """Copy the variables together, so that an optimiser still holds its model's parameters."""
        earlier, memo = self._copies, dict[int, Any]()
        self._copies, self._miscopied = {}, set()
        for name in (name for name, state in states.items() if state):
            # Data that has not changed needs no second copy, and can be large.
            is_data = can_change(now[name]) and hasattr(now[name], "shape")
            if is_data and name in earlier and states[name] == self._states.get(name):
                memo[id(now[name])] = earlier[name][0]
            with contextlib.suppress(Exception):  # It then counts as one without a copy.
                duplicate = copied((now[name], objects.get(name, [])), memo)
                if is_data or is_faithful(now[name], duplicate[0]):
                    self._copies[name] = duplicate
                else:
                    self._miscopied.add(name)
        self._states = states

    def aliases(self) -> dict[str, str]:
        first: dict[int, str] = {}
        names = [
            name
            for name in self._names(self.namespace)
            if not isinstance(self.namespace[name], (*_UNCHANGING, np.generic, tuple))
        ]
        pairs = [(name, first.setdefault(id(self.namespace[name]), name)) for name in names]
        return {name: other for name, other in pairs if name != other}

    def _state(self, name: str, value: object) -> bytes | None:
        if name in self._uncopied and self._uncopied[name] is value:
            return None
        self._uncopied.pop(name, None)
        if (state := state_of(value, MAX_COPIED_BYTES)) is None:
            self._uncopied[name] = value
        return state

    def _names(self, namespace: dict[str, Any]) -> list[str]:
        if self._watched is not None:
            return [name for name in self._watched if name in namespace]
        return [
            name
            for name, value in namespace.items()
            if not (name in self._built_in or name[0] == "_" or isinstance(value, types.ModuleType))
        ]
