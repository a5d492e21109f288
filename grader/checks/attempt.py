"""What is noted while a check is tried once. `expect` gets values, and finds the rest here."""

import contextlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

_REMEMBERED = 1000


@dataclass
class CheckAttempt:
    built_in_credit: bool = True
    starting_values: Callable[[], Iterable[tuple[str, Any]]] = tuple
    """Gives what the answer started from, by name. To hand that back is to do nothing."""
    waived: frozenset[str] = frozenset()
    """The reasons of faults that are known already. `expect` goes on past them, to see the rest."""
    passed_over: list[object] = field(default_factory=list)
    """The values that had those faults."""
    wants_pictures: bool = False
    """What the student's functions draw is to be shown beside a lost point."""
    figure: float | None = None
    """What an open-ended task has scored."""
    tolerances: set[float] = field(default_factory=set)
    """Each `rtol` that the check has given to `expect`."""
    any_wording: bool = False
    """The check asked only that printed text states a number."""
    expecting: bool = False
    """A method of `expect` is running."""
    not_seen: str = ""
    """What the last method of `expect` could not see. A check that ends there has shown nothing."""
    names: deque[Any] = field(default_factory=lambda: deque(maxlen=_REMEMBERED))
    arguments: list[Any] = field(default_factory=list)
    """Those of the latest call of a student's function."""
    undo: contextlib.ExitStack = field(default_factory=contextlib.ExitStack)
    """Takes back what a student's code did to the check's own values, before the next student."""


_CURRENT = ContextVar[CheckAttempt | None]("attempt", default=None)


def current_attempt() -> CheckAttempt | None:
    return _CURRENT.get()


@contextlib.contextmanager
def attempting(attempt: CheckAttempt) -> Iterator[None]:
    token = _CURRENT.set(attempt)
    try:
        with attempt.undo:
            yield
    finally:
        _CURRENT.reset(token)
