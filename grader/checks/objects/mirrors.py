"""Keep a check's copies in step with their originals in a notebook's process.

They are an object's lists, arrays and tables, and a module's parameters. So `layer.W[0] += 1`
changes the layer, and an array that a check holds shows what a later call does to it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from grader.checks.objects.proxy import Remote
from grader.protocol.arguments import contents_of, set_contents, state_of


@dataclass
class _Mirror:
    copy: Any
    original: Remote
    state: bytes | None


class Mirrors:
    """The mirrored copies of one conversation."""

    def __init__(self) -> None:
        self._mirrors: dict[int, _Mirror] = {}
        self._busy = False

    def add(self, copy: Any, original: Remote) -> None:
        if not self._busy:
            self._mirrors[id(copy)] = _Mirror(copy, original, state_of(copy))

    def original_of(self, value: Any) -> Remote | None:
        return self._mirrors[id(value)].original if id(value) in self._mirrors else None

    def push(self) -> None:
        """Give the originals whatever the check has done to its copies."""
        for mirror in [] if self._busy else list(self._mirrors.values()):
            if (state := state_of(mirror.copy)) != mirror.state:
                mirror.state = state
                self._ask(set_contents, mirror.original, *contents_of(mirror.copy))

    def pull(self) -> None:
        """Give the copies whatever a call has done to the originals."""
        if self._busy or not (mirrors := list(self._mirrors.values())):
            return
        found = self._ask(contents_of, *(mirror.original for mirror in mirrors))
        for mirror, contents in zip(mirrors, found, strict=True):
            if state_of(contents) != state_of(contents_of(mirror.copy)[0]):
                set_contents(mirror.copy, contents)
                mirror.state = state_of(mirror.copy)

    def _ask(self, function: Callable[..., Any], first: Remote, *others: Any) -> Any:
        where, self._busy = first._whereabouts, True
        try:
            return where.conversation.do(where, "", function, (first, *others), {})
        finally:
            self._busy = False
