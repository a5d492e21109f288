"""Give each try of a check its own global random generators and warning filters.

Students are marked on several threads, but a process has one set of these. Left alone, one check
would take numbers from the middle of another's sequence, and a mark would depend on who was marked
beside it. So the tries take turns: one runs while the others wait, most often for their notebooks.
"""

import contextlib
import random
import threading
import warnings
from collections.abc import Iterator
from contextvars import ContextVar

import numpy as np


class _State:
    """One user's generators and filters, which are put away while another's are in place."""

    def __init__(self) -> None:
        self.has_the_turn = False
        self._kept = contextlib.ExitStack()

    def put_away(self) -> None:
        self._kept.callback(random.setstate, random.getstate())
        self._kept.callback(np.random.set_state, np.random.get_state())
        self._kept.enter_context(warnings.catch_warnings())

    def put_in_place(self) -> None:
        self._kept.close()


class _Turn:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._in_place = self._of_the_process = _State()

    def take(self, state: _State) -> None:
        self._lock.acquire()
        state.has_the_turn = True
        self._switch_to(state)

    def give_up(self, state: _State) -> None:
        """Leave the state in place, as the same try is often the next to want it."""
        if state.has_the_turn:  # Not if Ctrl-C came while it waited.
            state.has_the_turn = False
            self._lock.release()

    def begin(self, state: _State) -> None:
        """Take the turn for a new state, which starts as a copy of the process's."""
        self._lock.acquire()
        state.has_the_turn = True
        self._switch_to(self._of_the_process)
        self._switch_to(state)

    def end(self, state: _State) -> None:
        if state.has_the_turn:
            self._of_the_process.put_in_place()
            self._in_place = self._of_the_process
        self.give_up(state)

    def _switch_to(self, state: _State) -> None:
        if state is not self._in_place:
            self._in_place.put_away()
            state.put_in_place()
            self._in_place = state


_TURN = _Turn()
_CURRENT = ContextVar[_State | None]("state", default=None)


@contextlib.contextmanager
def taken(seed: int) -> Iterator[None]:
    """Run a check's code with the generators seeded, and leave the process as it was found."""
    state = _State()
    with given_up():
        token = _CURRENT.set(state)
        try:
            _TURN.begin(state)
            random.seed(seed)
            np.random.seed(seed % 2**32)
            yield
        finally:
            _TURN.end(state)
            _CURRENT.reset(token)


@contextlib.contextmanager
def given_up() -> Iterator[None]:
    """Let other checks run. Whatever may wait for a notebook's process must be inside this."""
    if (state := _CURRENT.get()) is None or not state.has_the_turn:
        yield
        return
    _TURN.give_up(state)
    try:
        yield
    finally:
        _TURN.take(state)


@contextlib.contextmanager
def taken_back() -> Iterator[None]:
    """Run a check's code in the middle of a wait, as when the notebook calls its function."""
    if (state := _CURRENT.get()) is None or state.has_the_turn:
        yield
        return
    _TURN.take(state)
    try:
        yield
    finally:
        _TURN.give_up(state)
