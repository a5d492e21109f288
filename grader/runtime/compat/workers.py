"""Let joblib and multiprocessing work inside the sandbox."""

import ctypes
import mmap
import multiprocessing.heap
import multiprocessing.managers
import multiprocessing.synchronize
import os
import sys
import types
from collections.abc import Callable
from typing import Any

import joblib.parallel

CORES = 4


def keep_joblib_in_process() -> None:
    """`n_jobs` gives the same results from one process, where fits are cached and recorded.

    The cores are already busy with other students.
    """
    for name in ("loky", "multiprocessing", "threading"):
        joblib.parallel.BACKENDS[name] = joblib.parallel.SequentialBackend


def fork_workers() -> None:
    """Python 3.14 defaults to a fork server, which cannot see a notebook's functions."""
    if sys.platform == "linux":
        default = vars(multiprocessing.context)["_default_context"]
        default._default_context = multiprocessing.get_context("fork")


def fix_core_count() -> None:
    """On a large server, a worker for each core would pass the limit on processes."""
    for name in {"cpu_count", "process_cpu_count"} & vars(os).keys():
        setattr(os, name, lambda: CORES)


def adapt_multiprocessing(signal_for_me: Callable[[int, int], None]) -> None:
    """Locks without /dev/shm, which all notebooks would share, and signals by proxy."""
    synchronize = vars(multiprocessing.synchronize)
    libc, real_lock, real_kill = ctypes.CDLL(None), synchronize["_multiprocessing"].SemLock, os.kill
    kept: list[object] = []

    def make_lock(kind: int, value: int, maximum: int, name: str, unlink: bool) -> Any:
        page = mmap.mmap(-1, mmap.PAGESIZE)
        address = ctypes.addressof(ctypes.c_char.from_buffer(page))
        libc.sem_init(ctypes.c_void_p(address), 1, value)
        lock = real_lock._rebuild(address, kind, maximum, None)
        # For ever: freeing it would close a named semaphore that was never opened.
        kept.extend((page, lock))
        return lock

    def kill(pid: int, number: int, /) -> None:
        try:
            real_kill(pid, number)
        except PermissionError:
            if pid <= 0 or os.getpgid(pid) != os.getpgid(0):
                raise
            signal_for_me(pid, number)

    def no_manager(*args: object) -> None:
        raise PermissionError("multiprocessing.Manager needs sockets, which are closed in grading")

    multiprocessing.managers.BaseManager.start = no_manager  # type: ignore[method-assign,assignment]
    synchronize["_multiprocessing"] = types.SimpleNamespace(SemLock=make_lock)
    multiprocessing.heap.Arena._dir_candidates = []  # type: ignore[attr-defined]
    os.kill = kill
