"""Keep what a notebook replied to a check's calls, so that equal answers can be grouped."""

import hashlib
from dataclasses import dataclass
from typing import Any

from grader.protocol.messages import Failure

MAX_REPLIES = 300
MAX_BYTES = 4_000_000


@dataclass(frozen=True)
class Reply:
    label: str
    arguments: tuple[Any, ...] | None
    """Of a call of one of the notebook's functions. None for an attribute, an item or the like."""
    result: Any
    changed: list[Any]
    """What the arguments that it changed hold afterwards."""
    failure: Failure | None
    frame: Any
    """The bytes that it came as."""


class Transcript:
    def __init__(self) -> None:
        self.replies: list[Reply] = []
        self.calls = 0
        """How many of the notebook's functions, or pieces of a check's code, ran to an end."""
        self.ran_code = False
        """The check ran code of its own in the notebook, whose calls are not among the replies."""
        self.rest = hashlib.sha256()
        """Of the replies that there was no room for, byte for byte."""
        self._room = MAX_BYTES

    def add(self, reply: Reply) -> None:
        self._room -= len(reply.frame)
        if self._room >= 0 and len(self.replies) < MAX_REPLIES:
            self.replies.append(reply)
            return
        self.rest.update(reply.frame)
        if reply.failure:
            self.rest.update(ascii((reply.failure.kind, reply.failure.message)).encode())
