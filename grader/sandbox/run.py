"""Running a notebook to its end, whatever its steps do to the process."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Self

import filelock
import msgspec
from msgspec.structs import replace

from grader import fitpack
from grader.messages import Call, Done, Failure, Run, SaveFits
from grader.plan import Plan
from grader.recording import NOT_RUN, STOPPED, Recording
from grader.report import Output
from grader.sandbox.launch import SandboxError
from grader.sandbox.process import Process, Stopped, require_room
from grader.sandbox.sandbox import Job, Sandbox

MAX_STOPS = 3
MAX_TIMEOUTS = 2
_CALL_SECONDS = 15

Lender = Callable[[int, list[Done]], Mapping[int, Mapping[str, bytes]]]
"""Given the next step and those done, the reference's values to put in now, by region."""


class NotebookRun:
    """A step that ends the process is recorded, and the notebook is run again without it.

    The process then stays alive to answer calls.
    """

    def __init__(
        self,
        sandbox: Sandbox,
        job: Job,
        plan: Plan,
        fatal: Mapping[int, Failure] | None = None,
        lender: Lender = lambda step, done: {},
    ) -> None:
        self._sandbox, self._job, self._plan, self._lender = sandbox, job, plan, lender
        self.fatal = dict(fatal or {})
        """The steps to leave out. Pass it on to later runs, to pay for an endless loop once."""
        self.seconds = 0.0
        """The running time, had there been no fit cache. Believe it of trusted code only."""
        self._process: Process | None = None
        self._last_words: dict[int, list[Output | None]] = {}
        self._stops = self._timeouts = self._failed_calls = 0
        try:
            self.recording = self._run_to_the_end()
            if job.collect_fits:
                self._save_fits()
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        if self._process:
            self._process.close()
        self._process = None

    def call(self, call: Call) -> Done:
        if self._failed_calls >= MAX_STOPS:
            return Done(Failure(STOPPED, "earlier calls had stopped Python too often", 0))
        if self._process is None:
            self._run_to_the_end()
        assert self._process
        try:
            return self._placed(self._process.ask(call, _CALL_SECONDS), 0)
        except Stopped as stop:
            self._lose_process()
            self._failed_calls += 1
            return Done(Failure(STOPPED, str(stop), 0))

    def _run_to_the_end(self) -> Recording:
        while (recording := self._attempt()) is None:
            pass
        return recording

    def _attempt(self) -> Recording | None:
        process = self._process = self._sandbox.start(self._job)
        done: list[Done] = []
        outputs: list[list[Output | None]] = []
        lent: dict[int, int] = {}
        for index, step in enumerate(self._plan.steps):
            loans = {r: v for r, v in self._lender(index, done).items() if r not in lent}
            lent.update(dict.fromkeys(loans, index))
            values = {name: value for loan in loans.values() for name, value in loan.items()}
            outputs.append(list(self._last_words.get(index, ())))
            request = Run(index, step, skip=index in self.fatal, lent=values)
            try:
                reply = process.ask(request, self._job.seconds - process.seconds, outputs[-1])
                if not step.given:
                    process.check_limits()
            except Stopped as stop:
                self._lose_process()
                self._give_up_on(index, stop)
                self._last_words[index] = outputs[-1]
                return None
            if reply.failure:
                require_room(process.folder)
            reply = self._placed(reply, step.cell)
            done.append(replace(reply, failure=self.fatal.get(index, reply.failure)))
        self.seconds = process.seconds + sum(step.saved_seconds for step in done)
        return Recording(self._plan, tuple(done), tuple(map(tuple, outputs)), lent)

    def _placed(self, reply: Done, cell: int) -> Done:
        """The notebook says where it failed, and may name a place that it does not have."""
        failure = reply.failure
        if failure is None:
            return reply
        steps = (step for step in self._plan.steps if step.cell == failure.cell)
        lines = max((step.offset + step.source.count("\n") + 1 for step in steps), default=0)
        if lines and 0 < (failure.line or 0) <= lines:
            return reply
        return replace(
            reply, failure=replace(failure, cell=failure.cell if lines else cell, line=None)
        )

    def _lose_process(self) -> None:
        self._process = None
        if self._sandbox.closed:
            raise SandboxError("Grading was interrupted.")

    def _give_up_on(self, index: int, stop: Stopped) -> None:
        """Leave out the last step that ran, and more and more if the trouble goes on."""
        steps, reason = self._plan.steps, str(stop)
        ran = [at for at in range(index + 1) if at not in self.fatal]
        if not ran:
            raise SandboxError(f"A process ended before any of the notebook ran: {reason}.")
        if stop.out_of_time:
            reason += f" (the whole notebook may take {self._job.seconds:.0f} seconds)"
        self._stops += 1
        self._timeouts += stop.out_of_time
        self.fatal[ran[-1]] = Failure(STOPPED, reason, steps[ran[-1]].cell)
        if self._stops > MAX_STOPS or self._timeouts >= MAX_TIMEOUTS:
            # When even steps that had passed keep stopping, none of them can be relied on.
            first = ran[-1] if self._stops <= 2 * MAX_STOPS else 0
            for at in range(first, len(steps)):
                self.fatal.setdefault(at, Failure(NOT_RUN, "", steps[at].cell))

    def _save_fits(self) -> None:
        path = self._job.fit_cache
        if path is None or self._process is None:
            return
        try:
            self._process.ask(SaveFits(".fits"), self._job.seconds)
            saved = self._process.folder / ".fits"
            fresh = msgspec.msgpack.decode(saved.read_bytes(), type=dict[bytes, bytes])
            saved.unlink()
        except (Stopped, OSError):
            self.close()
            return
        if fresh:
            self.close()  # Windows cannot replace a file that a process has mapped.
        path.parent.mkdir(parents=True, exist_ok=True)
        if fresh or not path.exists():
            with filelock.FileLock(path.with_suffix(".lock")):
                fitpack.extend(path, fresh)
        self._job = dataclasses.replace(self._job, collect_fits=False)
