"""Limits on the sum over all of a run's processes, which the kernel does not offer."""

import contextlib
import ctypes
import os
import stat
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import psutil

from grader.model.settings import Limits
from grader.sandbox.launch import family, kill_family

INTERVAL = 0.1
MAX_DEPTH = 40
MAX_SLOWDOWN = 20
_THREADS_PER_PROCESS = 8
_MB = 2**20


class _Timer(NamedTuple):
    allowed: float
    started: float
    waited: float
    cpu: float


class Watchdog:
    """Kills a run that passes a limit, and keeps the reason."""

    def __init__(self, pid: int, folder: Path, limits: Limits) -> None:
        self.reason = ""
        self.out_of_time = False
        self.fault: Exception | None = None
        self._pid, self._folder, self._limits = pid, folder, limits
        self._given = self._disk([])
        self._timer: _Timer | None = None
        self._cpu = self._waited = 0.0
        self._pids, self._noting = [pid], threading.Lock()
        self._waits: dict[int, float] = {}
        self._over = threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)
        self._thread.start()

    def allow(self, seconds: float) -> None:
        """Start the clock."""
        self._note_waits(self._pids)
        self._timer = _Timer(seconds, time.monotonic(), self._waited, self._cpu)

    def stop_clock(self) -> float:
        timer, self._timer = self._timer, None
        self._note_waits(self._pids)
        return self._charged(timer) if timer else 0.0

    def close(self) -> None:
        self._over.set()
        self._thread.join()

    def inspect(self) -> None:
        try:
            if not self.reason and (reason := self._excess()):
                self.reason = reason
        except Exception as error:  # A run must never go on unwatched.
            self.fault = error
        if self.reason or self.fault:
            kill_family(self._pid)

    def _watch(self) -> None:
        while not self._over.wait(INTERVAL):
            self.inspect()

    def _charged(self, timer: _Timer) -> float:
        """Time spent waiting for a core is not the notebook's, so load does not change a mark.

        It is the notebook's when its own other processes had the core.
        """
        elapsed = time.monotonic() - timer.started
        waited = max(self._waited - timer.waited, 0)
        return max(elapsed - waited, min(self._cpu - timer.cpu, elapsed), elapsed / MAX_SLOWDOWN)

    def _note_waits(self, pids: list[int]) -> None:
        """A notebook that sleeps until its threads or workers finish is held up as they are."""
        with self._noting:
            now = {
                thread: waited for pid in pids for thread, waited in _waits_for_a_core(pid).items()
            }
            since = (waited - self._waits.get(thread, 0) for thread, waited in now.items())
            self._waited += max(0, max(since, default=0))
            self._waits, self._pids = now, pids

    def _excess(self) -> str:
        limits, timer = self._limits, self._timer
        pids = family(self._pid)
        if len(pids) > limits.processes:
            return f"it started more than {limits.processes} processes"
        memory, threads, cpu = 0, 0, 0.0
        for pid in pids:
            with contextlib.suppress(psutil.Error), (process := psutil.Process(pid)).oneshot():
                if pid == self._pid and process.status() == psutil.STATUS_ZOMBIE:
                    kill_family(pid)  # Its children would keep the channel open.
                memory += process.memory_info().rss
                threads += process.num_threads()
                cpu += sum(process.cpu_times()[:4])
        self._cpu = max(self._cpu, cpu)
        self._note_waits(pids)
        if timer and self._charged(timer) > timer.allowed:
            self.out_of_time = True
            return "it ran out of time"
        if threads > limits.processes * _THREADS_PER_PROCESS:
            return f"it started more than {limits.processes * _THREADS_PER_PROCESS} threads"
        if memory > limits.memory_mb * _MB and sum(map(_own_memory, pids)) > limits.memory_mb * _MB:
            return f"it used more than {limits.memory_mb} MB of memory"
        files, size = self._disk(pids, self._given[0] + limits.files)
        if files - self._given[0] > limits.files:
            return f"it made more than {limits.files} files, or folders over {MAX_DEPTH} deep"
        if size - self._given[1] > limits.disk_mb * _MB:
            return f"it wrote more than {limits.disk_mb} MB to disk"
        return ""

    def _disk(self, pids: list[int], enough: int = sys.maxsize - 1) -> tuple[int, int]:
        files, size, waiting = 0, 0, [(str(self._folder), 0)]
        while waiting and files <= enough:
            folder, depth = waiting.pop()
            try:
                with os.scandir(folder) as entries:
                    for entry in entries:
                        files += 1 if depth < MAX_DEPTH else enough
                        if files > enough:
                            break
                        if entry.is_dir(follow_symlinks=False):
                            waiting.append((entry.path, depth + 1))
                        with contextlib.suppress(FileNotFoundError):
                            size += entry.stat(follow_symlinks=False).st_size
            except (FileNotFoundError, NotADirectoryError):
                continue
            except OSError:  # A folder that cannot be looked into could hold anything.
                files += enough + 1
        return files, size + sum({i: n for pid in pids for i, n in _unlinked(pid)}.values())


def _waits_for_a_core(pid: int) -> dict[int, float]:
    """Give the time that each thread of a process has spent ready to run, and not running."""
    waits = {}
    with contextlib.suppress(OSError):
        for thread in os.listdir(f"/proc/{pid}/task"):
            path = f"/proc/{pid}/task/{thread}/schedstat"
            with contextlib.suppress(OSError, IndexError), open(path, "rb", buffering=0) as file:
                waits[int(thread)] = int(file.read().split()[1]) / 1e9
    return waits


@contextlib.contextmanager
def _as_owner_of(pid: int) -> Iterator[None]:
    """Let this thread read the memory map and open files of a process that has a user of its own.

    Root may do so only with CAP_SYS_PTRACE, which Docker withholds. The owner always may.
    """
    owner = os.stat(f"/proc/{pid}") if sys.platform == "linux" and os.geteuid() == 0 else None
    if owner is None or owner.st_uid == 0:
        yield
        return
    libc = ctypes.CDLL(None)
    group, user = libc.setfsgid(owner.st_gid), libc.setfsuid(owner.st_uid)
    try:
        yield
    finally:
        libc.setfsuid(user)
        libc.setfsgid(group)


def _own_memory(pid: int) -> int:
    """Forks share most of their pages. This is slow, so it is only asked near the limit."""
    try:
        process = psutil.Process(pid)
        with contextlib.suppress(psutil.AccessDenied, OSError), _as_owner_of(pid):
            memory = process.memory_full_info()
            return int(getattr(memory, "pss", memory.uss))
        return process.memory_info().rss
    except psutil.Error:
        return 0


def _unlinked(pid: int) -> list[tuple[int, int]]:
    """Inode and size of the files that are open but no longer in any folder."""
    found = []
    with contextlib.suppress(OSError), _as_owner_of(pid), os.scandir(f"/proc/{pid}/fd") as entries:
        for entry in entries:
            with contextlib.suppress(OSError):
                status = entry.stat()
                if stat.S_ISREG(status.st_mode) and status.st_nlink == 0 and status.st_size:
                    found.append((status.st_ino, status.st_size))
    return found
