"""Getting a fresh process for a run: forked from a warm parent, or spawned."""

import contextlib
import json
import os
import signal
import socket
import struct
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import psutil

from grader.runtime.folder import remove_tree
from grader.runtime.forking import FORK, NUMBER
from grader.sandbox.policy import PACKAGE, import_path

_BOOTSTRAP = """
import gc, json, sys
gc.disable()  # Imports leave little to collect.
gc.set_threshold(2000)  # As from Python 3.13.
root, path, function, arguments = json.loads(sys.argv[1])
sys.path.insert(0, root)
import grader
sys.path[:] = path
from grader.runtime import parent
getattr(parent, function)(*arguments)
"""
_INHERITED = ("SYSTEMROOT", "COMSPEC", "PATHEXT", "WINDIR", "LD_LIBRARY_PATH")


class SandboxError(Exception):
    """The grader could not start a process. It is never a student's fault."""


@dataclass(frozen=True)
class Child:
    pid: int
    requests: IO[bytes]
    replies: IO[bytes]
    end: Callable[[], int]
    """Kills it and all that it started, and gives its exit code. Call it once."""


def family(pid: int) -> list[int]:
    """A run's processes."""
    if sys.platform == "win32":
        with contextlib.suppress(psutil.Error):
            return [pid, *(child.pid for child in psutil.Process(pid).children(recursive=True))]
        return []
    found = []
    for other in psutil.pids():
        with contextlib.suppress(OSError):
            if os.getpgid(other) == pid:
                found.append(other)
    return found


def kill_family(pid: int) -> None:
    if sys.platform == "win32":
        for member in family(pid):
            with contextlib.suppress(psutil.Error):
                psutil.Process(member).kill()
    else:
        with contextlib.suppress(OSError):
            os.killpg(pid, signal.SIGKILL)


class ForkServer:
    """A process that forks on request: the warm parent, or a checkpoint."""

    def __init__(self, control: socket.socket) -> None:
        self._control, self._lock = control, threading.Lock()

    def fork(self) -> Child:
        """Raises `ConnectionError` if the server is gone."""
        ours, theirs = socket.socketpair()
        with ours, theirs:
            pid = self._ask(FORK, [theirs.fileno()])

            def end() -> int:
                kill_family(pid)
                with contextlib.suppress(ConnectionError):
                    return self._ask(pid, [])
                return -signal.SIGKILL

            return Child(pid, ours.makefile("wb"), ours.makefile("rb"), end)

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._control.shutdown(socket.SHUT_RDWR)
        self._control.close()

    def _ask(self, number: int, fds: list[int]) -> int:
        try:
            with self._lock:
                socket.send_fds(self._control, [NUMBER.pack(number)], fds)
                return int(NUMBER.unpack(self._control.recv(NUMBER.size))[0])
        except (OSError, struct.error):
            raise ConnectionError from None


class Launcher:
    def __init__(
        self,
        cache: Path,
        private: Sequence[Path] = (),
        modules: Sequence[str] = ("sklearn",),
        for_many: bool = True,
    ) -> None:
        """Make a scratch folder, and start the warm parent where there can be one.

        `private` stays unreadable even if it lies inside Python's folders. `modules` are imported
        ahead of every run. One that is `for_many` runs loads fonts and the like ahead too, and lets
        them share given code. Both would only delay a single run.
        """
        cache.mkdir(0o700, parents=True, exist_ok=True)
        self.scratch = Path(tempfile.mkdtemp(prefix="grader-")).resolve()
        self.private = tuple(path.resolve() for path in (*private, cache))
        self._cache, self._path = cache.resolve(), import_path((*self.private, self.scratch))
        self._modules, self.for_many = list(modules), for_many
        self._lock, self._was_asked = threading.Lock(), False
        self.forks = sys.platform == "linux" and os.environ.get("GRADER_START") != "spawn"
        if self.forks:
            self._start_parent()

    def launch(self) -> Child:
        return self._fork() if self.forks else self._spawn()

    def close(self) -> None:
        if self.forks:
            self._server.close()
            if not self._was_asked:  # It may still be importing, for nobody.
                self._parent.send_signal(signal.SIGINT)
            self._parent.wait()
        remove_tree(self.scratch)

    def complaints(self) -> str:
        """What the processes wrote before any notebook ran in them."""
        with contextlib.suppress(OSError):
            return (self.scratch / "log").read_text(errors="replace")[-2000:].strip()
        return ""

    def _start_parent(self) -> None:
        ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._server = ForkServer(ours)
        with theirs:
            arguments = [theirs.fileno(), str(self.scratch), self._modules, self.for_many]
            quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
            self._parent = self._python("serve_forks", arguments, pass_fds=arguments[:1], **quiet)

    def _fork(self) -> Child:
        try:
            with self._lock:
                self._was_asked = True
                if self._parent.poll() == -signal.SIGKILL:
                    self._server.close()
                    self._start_parent()
            return self._server.fork()
        except OSError:
            raise SandboxError(f"Python could not be started. {self.complaints()}") from None

    def _spawn(self) -> Child:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        process = self._python("serve_one", [self._modules, os.getpid()], **pipes)
        assert process.stdin and process.stdout

        def end() -> int:
            kill_family(process.pid)
            return process.wait()

        return Child(process.pid, process.stdin, process.stdout, end)

    def _python(self, function: str, arguments: list[Any], **more: Any) -> subprocess.Popen[bytes]:
        job = json.dumps([str(PACKAGE.parent), self._path, function, arguments])
        with (self.scratch / "log").open("ab") as log:
            return subprocess.Popen(
                [sys.executable, "-P", "-s", "-X", "utf8", "-c", _BOOTSTRAP, job],
                cwd=self.scratch,
                env=self._environment(),
                stderr=log,
                start_new_session=True,
                **more,
            )

    def _environment(self) -> dict[str, str]:
        """Built from nothing: the grader's own may hold tokens."""
        scratch = str(self.scratch)
        system = os.environ.get("PATH", "") if sys.platform == "win32" else os.defpath
        return {
            **{k: v for k, v in os.environ.items() if k in _INHERITED or k.startswith("OPENBLAS_")},
            **{f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL", "NUMEXPR")},
            **dict.fromkeys(("HOME", "USERPROFILE", "TMPDIR", "TEMP", "TMP"), scratch),
            "PATH": os.pathsep.join([os.path.dirname(sys.executable), system]),
            **dict.fromkeys(("USER", "USERNAME"), "student"),
            "LANG": "C.UTF-8",
            "PYTHONHASHSEED": "0",
            "PIP_NO_INDEX": "1",
            "HF_HUB_OFFLINE": "1",  # Or Hugging Face asks its server even for a model that it has.
            "MALLOC_ARENA_MAX": "2",
            "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",  # Large pages: a sixth fewer faults a run.
            "MPLCONFIGDIR": str(self._cache / "matplotlib"),
            "NOTEBOOK_GRADER": "1",
        }
