"""Forking a process for each run, on request.

The server is told nothing but "fork" and "end", so a fork inherits no solution, secret or other
student's work. A fork learns its job through a socket of its own, which the server never reads.
"""

import contextlib
import gc
import io
import os
import signal
import socket
import stat
import struct

import psutil

NUMBER = struct.Struct("q")
FORK = 0
"""Any other number is the id of a process to end."""

# As they are before a notebook's paths are redirected.
_listdir, _fstat = os.listdir, os.fstat


def fork_on_request(control: socket.socket) -> int | None:
    """Return in each fork, with its socket. In the server, return None once the grader is gone."""
    children = set[int]()
    gc.freeze()  # A collection would make each fork copy the pages that it shares.
    with control, contextlib.suppress(ConnectionError):
        while True:
            request, channel, _, _ = socket.recv_fds(control, NUMBER.size, 1)
            if not request:
                break
            (pid,) = NUMBER.unpack(request)
            if pid == FORK:
                answer = os.fork()
                if answer == 0:
                    os.setsid()
                    os.set_inheritable(channel[0], False)
                    _reopen_files()
                    return channel[0]
                os.close(channel[0])
                children.add(answer)
            else:
                children.discard(pid)
                answer = _end(pid)
            control.send(NUMBER.pack(answer))
    for pid in children:
        _end(pid)
    _end_strays()
    return None


def open_files() -> dict[int, os.stat_result]:
    """List this process's descriptors."""
    found = {}
    for descriptor in map(int, _listdir("/proc/self/fd")):
        with contextlib.suppress(OSError):  # That of the listing itself.
            found[descriptor] = _fstat(descriptor)
    return found


def _reopen_files() -> None:
    """Forks share their place in an open file, and matplotlib keeps fonts open."""
    for descriptor, status in open_files().items():
        if descriptor > 2 and stat.S_ISREG(status.st_mode) and status.st_nlink:
            with io.FileIO(f"/proc/self/fd/{descriptor}") as own:
                own.seek(os.lseek(descriptor, 0, os.SEEK_CUR))
                os.dup2(own.fileno(), descriptor, inheritable=False)


def _end_strays() -> None:
    """An unconfined notebook's processes can leave their group. As orphans they come to us."""
    while strays := psutil.Process().children():
        for stray in strays:
            try:
                stray.kill()
            except psutil.Error:
                return
            stray.wait()


def _end(pid: int) -> int:
    """Kill a child with all that it started, wait until they are gone, and give its exit code."""
    for kill in (os.kill, os.killpg):
        with contextlib.suppress(ProcessLookupError):
            kill(pid, signal.SIGKILL)
    code = -signal.SIGKILL.value
    with contextlib.suppress(ChildProcessError):
        code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        while True:
            os.waitpid(-pid, 0)
    return code
