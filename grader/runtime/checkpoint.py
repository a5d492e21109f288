"""Move a checkpoint's fork to a folder of its own, and tell what keeps a process from forking."""

import io
import os
import posixpath
import stat
import subprocess
import sys
from collections.abc import Callable
from typing import Any

import psutil

from grader.runtime.forking import open_files

FOLDER_DESCRIPTOR = 250
FOLDER_LINK = f"/proc/self/fd/{FOLDER_DESCRIPTOR}"

_chdir, _getcwd, _listdir, _open, _readlink = os.chdir, os.getcwd, os.listdir, open, os.readlink


class MovingFolder:
    """A folder whose name stays while each fork gets a copy of it.

    Given code may keep a path, as in `DATA = Path.cwd() / "data"`. So the name that it is told is
    a link to a descriptor, which leads every process to its own folder, from native code too.
    """

    def __init__(self, name: str, folder: str) -> None:
        self._name, self._folder = name, folder
        self._open()
        # `posix` is where the import system asks.
        for module in (os, sys.modules["posix"]):
            vars(module)["getcwd"] = self._renaming(_getcwd)
        vars(posixpath)["realpath"] = self._renaming(posixpath.realpath)
        start = subprocess.Popen.__init__

        def start_with_it(process: Any, *args: Any, **options: Any) -> None:
            if options.get("close_fds", True):
                options["pass_fds"] = (*options.get("pass_fds", ()), FOLDER_DESCRIPTOR)
            start(process, *args, **options)

        subprocess.Popen.__init__ = start_with_it  # type: ignore[method-assign,assignment]

    def move_to(self, folder: str) -> None:
        within = os.path.relpath(_getcwd(), self._folder)
        self._reopen_files_in(folder)
        self._folder = folder
        self._open()
        _chdir(os.path.join(folder, within))

    def by_name(self, path: Any) -> Any:
        """Spell a real path as the notebook knows it."""
        if isinstance(path, str) and f"{path}/".startswith(f"{self._folder}/"):
            return self._name + path.removeprefix(self._folder)
        return path

    def _reopen_files_in(self, folder: str) -> None:
        """Point each file that is being read at the fork's own copy, which it may yet change."""
        for number, status in open_files().items():
            if not (stat.S_ISREG(status.st_mode) and status.st_nlink):
                continue
            path = _readlink(f"/proc/self/fd/{number}")
            if path.startswith(f"{self._folder}/"):
                with io.FileIO(folder + path.removeprefix(self._folder)) as own:
                    own.seek(os.lseek(number, 0, os.SEEK_CUR))
                    os.dup2(own.fileno(), number, inheritable=False)

    def _open(self) -> None:
        descriptor = os.open(self._folder, os.O_RDONLY | os.O_DIRECTORY)
        os.dup2(descriptor, FOLDER_DESCRIPTOR)
        os.close(descriptor)

    def _renaming(self, function: Callable[..., Any]) -> Callable[..., Any]:
        return lambda *args, **kwargs: self.by_name(function(*args, **kwargs))


def descriptors() -> set[tuple[int, int]]:
    """Give the number and inode of each open file."""
    return {(number, status.st_ino) for number, status in open_files().items()}


def obstacle(ours: set[tuple[int, int]]) -> str:
    """Name what a fork would lose, or share with other forks. `ours` are renewed in each."""
    if sys.platform != "linux":
        return "a system that cannot fork"
    import fcntl

    if len(_listdir("/proc/self/task")) > 1:
        return "a thread"
    if psutil.Process().children():
        return "a process"
    for number, status in open_files().items():
        if (number, status.st_ino) in ours or stat.S_ISCHR(status.st_mode):
            continue
        is_read = fcntl.fcntl(number, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY
        if not (is_read and stat.S_ISREG(status.st_mode) and status.st_nlink):
            return "a pipe, or a file that is being written"
    folder = os.fsencode(f"{_readlink(FOLDER_LINK)}/")
    with _open("/proc/self/maps", "rb") as mappings:
        for line in mappings:
            if line.split(maxsplit=2)[1] in (b"rw-s", b"rwxs"):
                return "shared memory"
            if folder in line:
                return "a file of the folder that is mapped into memory"
    return ""
