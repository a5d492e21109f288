"""Keeping every core busy: a notebook for each, and early work for one that falls idle."""

import contextlib
import functools
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from itertools import islice
from typing import Any, Generic, TypeVar

AHEAD = 2

_T = TypeVar("_T")
_R = TypeVar("_R")


def in_parallel(
    function: Callable[[_T], _R],
    items: Iterable[_T],
    jobs: int,
    idle: Callable[[], None] | None = None,
) -> Iterator[_R]:
    """Yield results as they come. Few items are taken ahead, so memory does not grow.

    A thread that finds no item left calls `idle`, which the caller must see to its end.
    """
    waiting, running = iter(items), set[Future[_R]]()
    pool = ThreadPoolExecutor(jobs)
    try:
        while True:
            room = AHEAD * jobs - len(running)
            taken = {pool.submit(function, item) for item in islice(waiting, room)}
            if idle and len(taken) < room:
                for _ in range(jobs - 1):
                    pool.submit(idle)
                idle = None
            if not (running := running | taken):
                return
            finished, running = wait(running, return_when=FIRST_COMPLETED)
            yield from (future.result() for future in finished)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


@functools.cache
def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Lazy(Generic[_T]):
    """A value that is made when it is first asked for, and once however many threads ask."""

    def __init__(self, make: Callable[[], _T]) -> None:
        self._make, self._lock = functools.cache(make), threading.Lock()

    def __call__(self) -> _T:
        with self._lock:
            return self._make()


class IdleWork:
    """Holds work that an idle thread may begin early. Otherwise it is done when it is asked for."""

    def __init__(self) -> None:
        self._offers: dict[Future[Any], Callable[[], Any]] = {}
        self._changed = threading.Condition()
        self._closed = False

    @contextlib.contextmanager
    def offer(self, work: Callable[[], _T]) -> Iterator[Callable[[], _T]]:
        """Offer work, and give the function that has its result, whoever did it."""
        future = Future[_T]()

        def withdraw() -> bool:
            with self._changed:
                return self._offers.pop(future, None) is not None

        with self._changed:
            self._offers[future] = work
            self._changed.notify()
        try:
            yield lambda: work() if withdraw() else future.result()
        finally:
            withdraw()

    def serve(self) -> None:
        """Take offers, the oldest first, until `close`."""
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._offers or self._closed)
                if self._closed:
                    return
                future = next(iter(self._offers))
                work = self._offers.pop(future)
            try:
                future.set_result(work())
            except BaseException as error:
                future.set_exception(error)

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
