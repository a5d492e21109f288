"""Noticing when a notebook needs a copy of its own of a large data file, and not a link to it."""

import os
import sys
from typing import Any

from grader.protocol.messages import Failure

OUT_OF_SIGHT = frozenset(
    {"subprocess.Popen", "os.system", "os.posix_spawn", "os.exec", "os.fork", "sqlite3.connect"}
)
"""After these, a file may be written without Python hearing of it."""
_REFUSALS = ("permission denied", "read-only", "readonly", "errno = 13")
_stat = os.stat


class SharedData:
    def __init__(self, paths: tuple[str, ...]) -> None:
        self._files = {(status.st_dev, status.st_ino) for status in map(_stat, paths)}
        self._touched = False
        if paths:
            sys.addaudithook(self._hear)

    def is_in_the_way(self, failure: Failure | None) -> bool:
        """Tell whether anything so far might have gone otherwise with files of its own."""
        message = failure.message.lower() if failure and self._files else ""
        return self._touched or any(words in message for words in _REFUSALS)

    def start_afresh(self) -> None:
        """In the fork of a checkpoint, which had no such need: that fork was not the notebook's."""
        self._touched = False

    def _hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if writes or event in ("os.truncate", "os.link"):
            self._touched |= self._is_shared(arguments[0])
        elif event in OUT_OF_SIGHT:
            self._touched = True

    def _is_shared(self, path: Any) -> bool:
        try:
            status = _stat(path)
        except (OSError, TypeError, ValueError):
            return False
        return (status.st_dev, status.st_ino) in self._files
