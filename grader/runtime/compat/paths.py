"""Redirect paths from the student's own machine into the notebook's folder.

This is a courtesy, not a guard: the kernel keeps a notebook in, whatever happens here.
"""

import builtins
import contextlib
import functools
import io
import os
import re
import shutil
from collections.abc import Callable, Collection
from pathlib import PurePosixPath
from typing import Any

import numpy as np
from IPython.core import interactiveshell

from grader.protocol.library_data import LIBRARY_DATA
from grader.runtime.limitations import LIMITATIONS

_DRIVE = re.compile(r"/content(/|$)|(\./)?g?drive/")
_HOME = re.compile(r"/kaggle\b|(/home|/Users|[A-Za-z]:[\\/]+Users)[\\/]+[^\\/]+|[A-Za-z]:[\\/]")
_COPY_NUMBER = re.compile(r" ?\(\d+\)(?=\.\w+$)")
_LOOKING = ("stat", "listdir", "scandir")
_stat, _mkdir, _chdir, _open = os.stat, os.mkdir, os.chdir, io.open


def redirect_paths(
    folder: str, data_names: tuple[str, ...], respell: Callable[[str], str] = str
) -> None:
    """Any path to a data file leads to it, and a file can be saved anywhere and read back.

    Where the folder has a second path, `respell` turns that into `folder`.
    """
    paths = _Paths(folder, data_names, respell)

    @functools.wraps(_open)
    def open_file(file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
        if (text := _text(file)) is not None:
            moved = paths.to_read(text) if "r" in mode else paths.to_write(text)
            file = file if moved == text else moved
        try:
            return _open(file, mode, *args, **kwargs)
        except OSError as error:
            LIMITATIONS.missed_file(error)
            raise

    def chdir(path: Any) -> None:
        text = _text(path)
        if text is None or (paths.inside(text) and _exists(text)):
            _chdir(path)

    def copy_file(src: Any, dst: Any, *, follow_symlinks: bool = True) -> Any:
        """A data file on Drive and its copy in the folder are one file here, which is no error."""
        source, target = paths.to_read(os.fsdecode(src)), paths.to_write(os.fsdecode(dst))
        if os.path.abspath(source) != os.path.abspath(target):
            with _open(source, "rb") as original, _open(target, "wb") as copy:
                shutil.copyfileobj(original, copy)
        return dst

    builtins.open = io.open = open_file
    # These keep references of their own to `open`.
    vars(interactiveshell)["io_open"] = open_file
    vars(np.lib)["_datasource"]._file_openers._file_openers[None] = open_file
    for name in _LOOKING:
        _redirect(os, name, paths.to_read)
    for name in ("remove", "unlink", "rmdir"):
        _redirect(os, name, paths.to_remove)
    for name in ("rename", "replace"):
        _redirect(os, name, paths.to_read, paths.to_write)
    _redirect(os, "mkdir", paths.to_write)
    _redirect(shutil, "rmtree", paths.to_remove)
    shutil.copyfile = copy_file
    shutil.copymode = shutil.copystat = lambda *args, **kwargs: None
    os.chdir = chdir


class _Paths:
    def __init__(
        self, folder: str, data_names: tuple[str, ...], respell: Callable[[str], str]
    ) -> None:
        self._folder, self._respell = folder, respell
        self._data = {_parts(name): os.path.join(folder, name) for name in data_names}
        self._subfolders = {
            _parts(str(parent)): os.path.join(folder, parent)
            for name in data_names
            for parent in PurePosixPath(name).parents[:-1]
        }

    def inside(self, path: str) -> bool:
        whole = self._respell(os.path.abspath(path))
        return f"{whole}{os.sep}".startswith(f"{self._folder}{os.sep}")

    def to_read(self, path: str) -> str:
        own, there = self._own(path), _exists(path)
        # A library may learn something from a file that its cache lacks.
        if (there or f"{os.sep}{LIBRARY_DATA}{os.sep}" in path) and self.inside(path):
            return path
        if not there and _is_foreign(path) and not os.path.splitext(path)[1]:
            return _best_match(path, self._subfolders) or self._folder
        # A folder that is really there is not hidden by the one that holds files saved into it.
        if _exists(own) and not (there and _exists(os.path.join(own, "."))):
            return own
        if there and "site-packages" in path:
            return path
        names = {part for parts in self._subfolders for part in parts}
        found = (
            _best_match(each, self._data, names) for each in (path, _COPY_NUMBER.sub("", path))
        )
        return next(filter(None, found), path)

    def to_write(self, path: str) -> str:
        if path == os.devnull or path.startswith("/dev/"):
            return path
        own = self._own(path)
        self._make_folder(os.path.dirname(own))
        return path if self.inside(path) else own

    def to_remove(self, path: str) -> str:
        own = self._own(path)
        return own if _exists(own) else path

    def _own(self, path: str) -> str:
        whole = os.path.abspath(path)
        if self.inside(whole):
            return whole
        return os.path.join(self._folder, ".elsewhere", os.path.splitdrive(whole)[1].lstrip(os.sep))

    def _make_folder(self, folder: str) -> None:
        if self.inside(folder) and not _exists(folder):
            self._make_folder(os.path.dirname(folder))
            with contextlib.suppress(OSError):
                _mkdir(folder)


def _redirect(module: object, name: str, *moves: Callable[[str], str]) -> None:
    """Each of `moves` is for the argument in its place."""
    function = getattr(module, name)

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        moved = list(args)
        if all(value is None for key, value in kwargs.items() if key.endswith("dir_fd")):
            for at, (move, given) in enumerate(zip(moves, args, strict=False)):
                if (text := _text(given)) is not None:
                    moved[at] = move(text)
        try:
            return function(*moved, **kwargs)
        except (FileNotFoundError, PermissionError) as error:
            if name in _LOOKING:
                LIMITATIONS.missed_file(error)
            raise

    for supported in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks):
        if function in supported:
            supported.add(call)
    setattr(module, name, call)


def _text(path: Any) -> str | None:
    text = os.fspath(path) if isinstance(path, os.PathLike) else path
    return text if isinstance(text, str) and text else None


def _is_foreign(path: str) -> bool:
    home = _HOME.match(path)
    return not _exists(home[0]) if home else bool(_DRIVE.match(path))


def _parts(path: str) -> tuple[str, ...]:
    return tuple(
        part for part in path.replace("\\", "/").lower().split("/") if part not in ("", ".")
    )


def _best_match(
    path: str, known: dict[tuple[str, ...], str], folders: Collection[str] = ()
) -> str | None:
    """Find the one known path that shares the longest end with this one.

    A path through one of the data's `folders` never leads to a namesake in another.
    """
    asked = _parts(path)

    def shared(parts: tuple[str, ...]) -> int:
        count = max(n for n in range(1, len(parts) + 1) if asked[-n:] == parts[-n:])
        elsewhere = count < min(len(asked), len(parts)) and asked[-count - 1] in folders
        return 0 if elsewhere else count

    # Of `labels.csv` and `test/labels.csv`, the one that is named in full fits better.
    scores = {
        parts: (shared(parts), shared(parts) == len(parts))
        for parts in known
        if parts[-1:] == asked[-1:]
    }
    best = [parts for parts, score in scores.items() if score[0] and score == max(scores.values())]
    return known[best[0]] if len(best) == 1 else None


def _exists(path: str) -> bool:
    try:
        _stat(path)
    except (OSError, ValueError):
        return False
    return True
