"""One notebook's process, seen from outside."""

import contextlib
import errno
import os
import shutil
import signal
import socket
import sys
import time
from collections.abc import Callable, MutableSequence
from pathlib import Path

import msgspec
import numpy as np

from grader.log import log, suppress_and_log
from grader.model.output import Output
from grader.model.settings import Limits
from grader.protocol import wire
from grader.protocol.fits import (
    MAX_GROUPS,
    MAX_MISSES,
    MAX_OFFER_BYTES,
    MAX_WAIT_SECONDS,
    CacheNotice,
    FindFits,
    Reason,
)
from grader.protocol.messages import (
    Callback,
    CallbackResult,
    Captured,
    Done,
    Pause,
    Reply,
    Request,
    Run,
    Shown,
    Signal,
)
from grader.protocol.values import TOO_LARGE
from grader.sandbox.home import Home
from grader.sandbox.launch import Child, ForkServer, SandboxError, kill_family
from grader.sandbox.watchdog import Watchdog

MAX_RECEIVED = 1_000_000_000
MAX_SHOWN = 40_000_000
MAX_MESSAGES = 200_000
CALLBACK_SHARE = 0.1
"""Of the time that the grader spends on a notebook's callbacks, this much is charged to it."""


class Stopped(Exception):
    """The process has ended. The text completes "The notebook was stopped here: ..."."""

    def __init__(self, reason: str, out_of_time: bool = False) -> None:
        super().__init__(reason)
        self.out_of_time = out_of_time


class Process:
    def __init__(self, child: Child, home: Home, limits: Limits) -> None:
        self.home = home
        self.find_fits: Callable[[FindFits], Path | None] = lambda request: None
        self.may_offer_fits = False
        self.cache_notices: set[Reason] = set()
        self._missed_keys, self._requests_for_fits = set[bytes](), 0
        self._waited = 0.0
        self.seconds = 0.0
        self._child = child
        self._watchdog = Watchdog(child.pid, home.folder, limits)
        self._limits, self._kept = limits, 0
        self._received = self._shown = self._messages = 0
        self._exit_code: int | None = None

    def ask(
        self,
        request: Request,
        seconds: float,
        outputs: MutableSequence[Output | None] | None = None,
        call_back: Callable[[Callback], bytes] | None = None,
    ) -> Done:
        """Send a request and wait for its reply, adding what is shown to `outputs`."""
        if self._exit_code is not None:  # It was stopped in a call that a callback made.
            raise Stopped("it had been stopped")
        deadline, is_step = self.seconds + seconds, isinstance(request, Run)
        values: dict[str, np.ndarray] = {}
        reply = self._exchange(request, seconds, is_step, values, outputs)
        while not isinstance(reply, Done):
            if isinstance(reply, FindFits):
                result = CallbackResult(self._fits_for(reply, deadline - self.seconds))
            elif call_back is None:
                raise self._stopped(wire.WireError())
            else:
                began = time.monotonic()
                result = CallbackResult(call_back(reply))
                self.seconds += CALLBACK_SHARE * (time.monotonic() - began)
            if self._exit_code is not None or self.seconds > deadline:
                self.close()
                raise Stopped("it ran out of time", out_of_time=True)
            reply = self._exchange(result, deadline - self.seconds, is_step, values, outputs)
        return msgspec.structs.replace(reply, values=values)

    def _fits_for(self, request: FindFits, seconds_left: float) -> bytes:
        """Give the path of a group of fits. A run that keeps guessing learns nothing more."""
        self._requests_for_fits += 1
        if len(self._missed_keys) >= MAX_MISSES or self._requests_for_fits > 3 * MAX_GROUPS:
            return b""
        offer, began = request.offer, time.monotonic()
        # What is made for it takes none of its time, and so has a limit of its own.
        is_welcome = self.may_offer_fits and self._waited <= min(MAX_WAIT_SECONDS, seconds_left)
        if offer and not (is_welcome and len(offer.calls) <= MAX_OFFER_BYTES):
            request = msgspec.structs.replace(request, offer=None)
        with suppress_and_log("Cached fits were not lent", OSError):  # As after a trim.
            pack = self.find_fits(request)
            self._waited += time.monotonic() - began
            if pack:
                return os.fsencode(self.home.lend(pack))
        self._missed_keys.add(request.key)
        return b""

    def _exchange(
        self,
        request: Request,
        seconds: float,
        is_step: bool,
        values: dict[str, np.ndarray],
        outputs: MutableSequence[Output | None] | None,
    ) -> Done | Callback | FindFits:
        """Send a request, and take in messages until it is the grader's turn again."""
        self._watchdog.allow(seconds)
        try:
            wire.send(self._child.requests, wire.encode(request))
            while not isinstance(reply := self._receive(is_step), Done | Callback | FindFits):
                if isinstance(reply, Signal):
                    self._signal(reply)
                elif isinstance(reply, CacheNotice):
                    self._log(reply)
                elif isinstance(reply, Captured):
                    self._keep(reply, is_step, values)
                elif outputs is not None:
                    outputs.append(reply.output)
            return reply
        except (wire.WireError, EOFError, OSError) as error:
            raise self._stopped(error) from None
        finally:
            self.seconds += self._watchdog.stop_clock()

    def _log(self, notice: CacheNotice) -> None:
        if notice.reason not in self.cache_notices:
            self.cache_notices.add(notice.reason)
            example = f" ({notice.example[:80]!a})" if notice.example else ""
            log.info("The fit cache does not help a run where %s%s.", notice.reason, example)

    def _keep(self, value: Captured, is_step: bool, kept: dict[str, np.ndarray]) -> None:
        """Keep a value, unless the run's values would then outgrow its own limit on memory."""
        if (
            value.content.dtype != np.uint8
            or value.content.ndim != 1
            or (value.name and not is_step)
        ):
            raise wire.WireError
        size = value.content.size if is_step else 0
        if self._kept + size <= self._limits.memory_mb * 2**20 or size < 1000:
            self._kept += size
            kept[value.name[:1000]] = value.content
        else:
            kept[value.name[:1000]] = np.frombuffer(TOO_LARGE, np.uint8)

    def pause(self, seconds: float) -> tuple[ForkServer, frozenset[str]] | None:
        """Make it a checkpoint, if it can be one, and say which files it has looked for.

        It takes no more requests. Raises `Stopped`.
        """
        used = self.seconds
        reply = self.ask(Pause(), seconds)
        self.seconds = used
        if reply.failure:
            return None
        self._watchdog.close()
        server = ForkServer(socket.socket(fileno=os.dup(self._child.requests.fileno())))
        return server, frozenset(reply.looked_for)

    def count_from(self, earlier: "Process") -> None:
        """Have what a checkpoint used count towards the limits of its fork."""
        self.seconds, self._kept = earlier.seconds, earlier._kept
        self._received, self._shown = earlier._received, earlier._shown
        self._messages, self.cache_notices = earlier._messages, {*earlier.cache_notices}

    def check_limits(self) -> None:
        """Look now, so that an excess is put down to the step that caused it."""
        self._watchdog.inspect()
        if self._watchdog.reason or self._watchdog.fault:
            raise self._stopped(EOFError())

    def kill(self) -> None:
        """From any thread."""
        if self._exit_code is None:
            kill_family(self._child.pid)

    def close(self) -> int:
        if self._exit_code is None:
            self._watchdog.close()
            self._exit_code = self._child.end()
            for stream in (self._child.requests, self._child.replies):
                with contextlib.suppress(OSError):
                    stream.close()
            self.home.remove()
        return self._exit_code

    def _receive(self, is_step: bool) -> Reply:
        limit = max(wire.MAX_FRAME, self._limits.value_bytes + 2 * wire.MAX_HEAD)
        frame = wire.receive(self._child.replies, limit)
        reply: Reply = wire.decode(frame, Reply)
        # What a call brings is not kept, and is bounded by its time.
        if is_step and not isinstance(reply, Callback):
            self._messages += 1
            self._received += 0 if isinstance(reply, Captured) else len(frame)
            self._shown += len(frame) if isinstance(reply, Shown) else 0
        if (
            self._received > MAX_RECEIVED
            or self._shown > MAX_SHOWN
            or self._messages > MAX_MESSAGES
        ):
            raise wire.WireError
        return reply

    def _signal(self, request: Signal) -> None:
        with contextlib.suppress(OSError, OverflowError):
            if sys.platform == "linux" and os.getpgid(max(request.pid, 1)) == self._child.pid:
                os.kill(request.pid, request.number)

    def _stopped(self, error: Exception) -> Stopped:
        code = self.close()
        if fault := self._watchdog.fault:
            raise SandboxError(f"A notebook's use of the machine could not be measured: {fault!r}")
        if self._watchdog.reason:
            return Stopped(self._watchdog.reason, self._watchdog.out_of_time)
        if isinstance(error, wire.WireError):
            return Stopped("it sent the grader too much data, or data that made no sense")
        if code >= 0:
            return Stopped(f"it ended Python, with exit code {code}")
        with contextlib.suppress(ValueError):
            return Stopped(f"Python crashed or was killed ({signal.Signals(-code).name})")
        return Stopped(f"Python was killed by signal {-code}")


def require_room(folder: Path) -> None:
    """A notebook that fails because our disk is full must not lose marks for it."""
    if shutil.disk_usage(folder).free < 2**20:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(folder))
