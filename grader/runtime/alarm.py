"""Interrupting a call that takes too long, without ending its process."""

import contextlib
import signal
import sys
import threading
from collections.abc import Iterator


class CallTimeout(BaseException):
    """Not an `Exception`, so that few functions catch it."""


@contextlib.contextmanager
def alarm(seconds: float) -> Iterator[None]:
    """Interrupt the block after this much processor time, so that load does not change a mark.

    0 is no alarm. One that was already set is held until the block ends.
    """

    def ring(*args: object) -> None:
        raise CallTimeout("it ran out of time")

    if sys.platform == "win32" or threading.current_thread() is not threading.main_thread():
        yield
        return
    signal.signal(signal.SIGPROF, ring)
    held = signal.setitimer(signal.ITIMER_PROF, seconds)[0]
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, held)
