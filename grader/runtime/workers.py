"""Letting joblib and multiprocessing work inside the sandbox."""

import ctypes
import mmap
import multiprocessing
import os
import types
from collections.abc import Callable
from typing import Any

import joblib.parallel


def keep_joblib_in_process() -> None:
    """`n_jobs` gives the same results from one process, where fits are cached and recorded.

    The cores are already busy with other students.
    """
    for name in ("loky", "multiprocessing", "threading"):
        joblib.parallel.BACKENDS[name] = joblib.parallel.SequentialBackend


def adapt_multiprocessing(signal_for_me: Callable[[int, int], None]) -> None:
    """Locks without /dev/shm, which all notebooks would share, and signals by proxy."""
    import _multiprocessing
    import multiprocessing.heap
    import multiprocessing.synchronize

    libc, pages, real_kill = ctypes.CDLL(None), [], os.kill

    def make_lock(kind: int, value: int, maximum: int, name: str, unlink: bool) -> Any:
        pages.append(page := mmap.mmap(-1, mmap.PAGESIZE))
        address = ctypes.addressof(ctypes.c_char.from_buffer(page))
        libc.sem_init(ctypes.c_void_p(address), 1, value)
        # Kept for ever: freeing it would close a named semaphore that was never opened.
        lock = _multiprocessing.SemLock._rebuild(address, kind, maximum, None)
        pages.append(lock)  # type: ignore[arg-type]
        return lock

    def kill(pid: int, number: int, /) -> None:
        try:
            real_kill(pid, number)
        except PermissionError:
            if pid <= 0 or os.getpgid(pid) != os.getpgid(0):
                raise
            signal_for_me(pid, number)

    vars(multiprocessing.synchronize)["_multiprocessing"] = types.SimpleNamespace(SemLock=make_lock)
    multiprocessing.heap.Arena._dir_candidates = []  # type: ignore[attr-defined]
    # Python 3.14 defaults to a fork server, which cannot see a notebook's functions.
    multiprocessing.context._default_context._default_context = multiprocessing.get_context("fork")  # type: ignore[attr-defined]
    os.kill = kill
