"""Note which files given code has looked for, to tell whether a student's own would matter."""

import functools
import os
import sys
from collections.abc import Callable
from typing import Any

from grader.protocol.library_data import LIBRARY_DATA
from grader.protocol.messages import ANY_FILE
from grader.runtime.shared_data import OUT_OF_SIGHT

_LISTING = ("os.listdir", "os.scandir")
_WITH_PATHS = ("open", "os.chdir", "os.mkdir", "os.remove", "os.rename", "os.rmdir", *_LISTING)
_UNAUDITED = ("stat", "lstat", "access")


class Lookups:
    """Collects the names of files, folders and modules that are asked for, found or not."""

    def __init__(self, folder: str) -> None:
        self._names = {LIBRARY_DATA}  # Libraries are told of that one before any code runs.
        self._folder, self._is_on = folder, True
        sys.addaudithook(self._hear)
        sys.meta_path.insert(0, self)
        for name in _UNAUDITED:
            setattr(os, name, self._noting(getattr(os, name)))

    def take(self) -> tuple[str, ...]:
        """Give the names so far, and stop listening: the forking that follows is the grader's."""
        self._is_on = False
        return tuple(self._names)

    def listen_again(self) -> None:
        self._is_on = True

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if self._is_on:
            package = name.partition(".")[0]
            self._names |= {package, f"{package}.py"}

    def _hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if not self._is_on:
            return
        if event in OUT_OF_SIGHT:
            self._names.add(ANY_FILE)
        elif event in _WITH_PATHS:
            for argument in arguments[: 2 if event == "os.rename" else 1]:
                self._note(argument)
        # The import system lists the folder too, but only for the names that `find_spec` hears.
        if event in _LISTING and "importlib._bootstrap" not in sys._getframe(1).f_code.co_filename:
            listed = arguments[0] or os.curdir
            if isinstance(listed, int) or self._folder.startswith(_absolute(listed)):
                self._names.add(ANY_FILE)

    def _note(self, path: object) -> None:
        if isinstance(path, str | bytes | os.PathLike):
            whole = _absolute(path)
            if whole.startswith(self._folder + os.sep):
                self._names.add(os.path.basename(whole))

    def _noting(self, function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def call(path: Any, *args: Any, **kwargs: Any) -> Any:
            if self._is_on:
                self._note(path)
            return function(path, *args, **kwargs)

        for supported in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks):
            if function in supported:
                supported.add(call)
        return call


def _absolute(path: Any) -> str:
    return os.path.abspath(os.fsdecode(path))
