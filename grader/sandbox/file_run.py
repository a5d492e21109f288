"""Running one notebook or module to its end, whatever its steps do to the process."""

import dataclasses
import itertools
import pickle
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from grader.log import log, suppress_and_log
from grader.model.output import Output
from grader.notebook.plan import Plan
from grader.protocol.fits import Reason
from grader.protocol.messages import (
    CALL_TIMEOUT,
    MOVED_ON,
    Call,
    Callback,
    Done,
    Failure,
    Forget,
    Run,
)
from grader.protocol.recording import NOT_RUN, STOPPED, Recording
from grader.sandbox.failures import with_checked_failure
from grader.sandbox.given_code import GivenCode
from grader.sandbox.launch import SandboxError
from grader.sandbox.process import Process, Stopped, require_room
from grader.sandbox.sandbox import Checkpoint, Job, Sandbox

MAX_STOPS = 3
MAX_TIMEOUTS = 2
MAX_STOPPED_CALLS = 2
_KEPT_VISITS = 4

CallBack = Callable[[Callback], bytes]


@dataclass
class _Visit:
    """What one try of a check has asked of the process so far."""

    call_back: CallBack
    cache_notices: set[Reason]
    """Those of its process, as they come in."""
    asked: set[bytes] = field(default_factory=set)
    seconds: float = 0.0
    saved_seconds: float = 0.0
    received: int = 0


class FileRun:
    """One file's steps and process. A step that ends the process is left out of a new try."""

    def __init__(
        self,
        sandbox: Sandbox,
        job: Job,
        plan: Plan,
        file: str,
        fatal: Mapping[int, Failure],
        given: GivenCode | None,
    ) -> None:
        self._sandbox, self._job, self._plan, self._given = sandbox, job, plan, given
        self._steps = plan.steps_of(file)
        self._visits: dict[int, _Visit] = {}
        self._steps_run = self._steps.start
        self.call_seconds = 0.0
        """What all the calls have taken, had there been no fit cache."""
        self._fatal = {at: failure for at, failure in fatal.items() if at in self._steps}
        self.seconds = 0.0
        """The running time, had there been no fit cache. Believe it of trusted code only."""
        self._process: Process | None = None
        self._has_new_fits = False
        self._last_words: dict[int, list[Output | None]] = {}
        self._stops = self._timeouts = 0
        self._stopped_calls: defaultdict[str, list[Failure]] = defaultdict(list)

    def execute(self, until: int | None = None) -> Recording:
        """Run the file, or its steps before `until`. The recording has those alone."""
        recording = self._run_steps(until or self._steps.stop)
        # Given code might read a file of the solution's, or call a module of it.
        self._give_fits(given_steps=0 if self._job.helpers else len(self._plan.opening))
        return recording

    def close(self) -> None:
        if self._has_new_fits:
            self._give_fits(given_steps=0)
        if self._process:
            self._process.close()
        self._process = None

    def call(self, call: Call, earlier: Sequence[Call], call_back: CallBack) -> Done:
        """Make a call, after those `earlier` in its visit that this process has not seen.

        A function that keeps hanging or crashing is given up, at no cost to the others.
        """
        stopped = self._stopped_calls[call.name]
        if len(stopped) >= MAX_STOPPED_CALLS:
            return Done(stopped[-1])
        if self._process is None or call.at >= self._steps_run:
            self._run_steps(self._steps.stop)
        reply = self._visit(call, earlier, call_back)
        while self._changes_job_for(call, reply):
            self._run_steps(self._steps.stop)
            reply = self._visit(call, earlier, call_back)
        if reply.failure and reply.failure.kind == MOVED_ON:
            # The object has no copy, so only a run that ends at that step has it as it was.
            self._run_steps(call.at + 1)
            reply = self._visit(call, earlier, call_back)
        if reply.failure and reply.failure.kind == CALL_TIMEOUT:
            reply = Done(replace(reply.failure, kind=STOPPED))
        if reply.failure and reply.failure.kind == STOPPED:
            stopped.append(reply.failure)
        return reply

    def _visit(self, call: Call, earlier: Sequence[Call], call_back: CallBack) -> Done:
        if (process := self._process) is None:
            return Done(Failure(STOPPED, "it had been stopped", 0))
        new = _Visit(call_back, process.cache_notices)
        visit = self._visits[call.visit] = self._visits.pop(call.visit, new)
        try:
            for old in list(self._visits)[:-_KEPT_VISITS]:
                del self._visits[old]
                process.ask(Forget(old), self._job.seconds)
            missed = itertools.takewhile(lambda each: each.id not in visit.asked, reversed(earlier))
            for each in (*reversed(list(missed)), call):
                reply = self._ask(process, visit, each)
        except Stopped as stop:
            self._lose_process()
            return Done(Failure(STOPPED, str(stop), 0))
        return reply

    def _ask(self, process: Process, visit: _Visit, call: Call) -> Done:
        left = self._job.call_seconds - visit.seconds
        if left <= 0:
            return Done(Failure(STOPPED, "it ran out of time", 0))
        if visit.received > 2 * self._job.limits.memory_mb * 2**20:
            return Done(Failure(STOPPED, "it sent the grader too much data", 0))
        began = process.seconds
        # The process interrupts a slow call itself, if it can, which saves running it again.
        reply = process.ask(replace(call, seconds=left), 1.5 * left, None, self._call_back)
        visit.asked.add(call.id)
        self._has_new_fits |= bool(reply.fits)
        self.call_seconds += process.seconds - began + reply.saved_seconds
        visit.seconds += process.seconds - began
        visit.saved_seconds += reply.saved_seconds
        visit.received += sum(value.size for value in reply.values.values())
        return with_checked_failure(self._plan, reply, "", 0)

    def _call_back(self, callback: Callback) -> bytes:
        """Pass a callback to whoever gave the notebook that function."""
        if visit := self._visits.get(callback.visit):
            return visit.call_back(callback)
        return pickle.dumps((None, RuntimeError("the check that gave this function is over"), []))

    def _run_steps(self, count: int) -> Recording:
        self.close()
        while (recording := self._attempt(count)) is None:
            pass
        return recording

    def _start(self, count: int) -> tuple[Process, Checkpoint | None]:
        """Start a process, after as many of the steps as have been run for everyone."""
        if self._given:
            steps = self._plan.steps[self._steps.start : min([count, *self._fatal])]
            checkpoint = self._given.checkpoint_for(self._job, steps, self._steps.start)
            if checkpoint:
                pairs = zip(checkpoint.steps, steps, strict=False)
                cells = {theirs.cell: own.cell for theirs, own in pairs}
                with suppress_and_log("A fork failed, so the run starts afresh", OSError):
                    return self._sandbox.resume(checkpoint, self._job, cells), checkpoint
        return self._sandbox.start(self._job), None

    def _attempt(self, count: int) -> Recording | None:
        process, checkpoint = self._start(count)
        self._process, first = process, self._steps.start
        # Filled up, so that a step's number is its place in the list.
        done = [Done()] * first + [*(checkpoint.done if checkpoint else ())]
        outputs = [list(shown) for shown in checkpoint.outputs] if checkpoint else []
        saved = sum(step.saved_seconds for step in done)
        self._visits, self._steps_run = {}, count
        for index, step in enumerate(self._plan.steps[len(done) : count], len(done)):
            outputs.append(list(self._last_words.get(index, ())))
            request = Run(index, step, skip=index in self._fatal)
            try:
                reply = process.ask(
                    request, self._job.seconds - process.seconds, outputs[-1], self._call_back
                )
                if not step.given:
                    process.check_limits()
            except Stopped as stop:
                self._lose_process()
                if self._gives_up_the_cache(Reason.SLOWER in process.cache_notices):
                    return None
                self._blame(index, stop)
                self._last_words[index] = outputs[-1]
                return None
            saved += reply.saved_seconds
            needs_hits = saved > 0 and process.seconds + saved > self._job.seconds
            if self._takes_own_data(reply) or self._gives_up_the_cache(needs_hits):
                self.close()
                return None
            if reply.failure:
                require_room(process.home.folder)
            reply = with_checked_failure(self._plan, reply, step.file, step.cell)
            done.append(replace(reply, failure=self._fatal.get(index, reply.failure)))
        self.seconds = process.seconds + saved
        return Recording(
            self._plan,
            tuple(done[first:]),
            tuple(map(tuple, outputs)),
            dict(self._fatal),
        )

    def _takes_own_data(self, reply: Done) -> bool:
        """Give later attempts their own copies of all data, if this reply shows the need."""
        changes = reply.needs_own_data and self._job.shares_data
        if changes:
            self._job = dataclasses.replace(self._job, shares_data=False)
        return changes

    def _gives_up_the_cache(self, may_have_decided: bool) -> bool:
        """Have later attempts make every fit, if the cache may have decided about a limit.

        Hits can bring a run within its time, and the cost of misses can put it over. What is in
        the cache depends on who was graded before, and no mark may depend on that.
        """
        changes = self._job.fits is not None and may_have_decided
        if changes:
            log.info("A run is near a limit, and so starts again without the fit cache.")
            self._job, self._given = dataclasses.replace(self._job, fits=None), None
        return changes

    def _changes_job_for(self, call: Call, reply: Done) -> bool:
        """Change how later attempts are run, if the reply to a call shows the need."""
        if self._takes_own_data(reply):
            return True
        if (visit := self._visits.get(call.visit)) is None:
            return False
        saved, allowed = visit.saved_seconds, self._job.call_seconds
        is_stopped = reply.failure is not None and reply.failure.kind in (CALL_TIMEOUT, STOPPED)
        return self._gives_up_the_cache(
            (saved > 0 and visit.seconds + saved > allowed)
            or (is_stopped and Reason.SLOWER in visit.cache_notices)
        )

    def _lose_process(self) -> None:
        self._process = None
        if self._sandbox.closed:
            raise SandboxError("Grading was interrupted.")

    def _blame(self, index: int, stop: Stopped) -> None:
        """Leave the last step that ran out of the next attempt."""
        so_far = range(self._steps.start, index + 1)
        culprit = next((at for at in reversed(so_far) if at not in self._fatal), None)
        if culprit is None:
            raise SandboxError(f"A process ended before any of the notebook ran: {stop}.")
        allowed = f" (the whole notebook may take {self._job.seconds:.0f} seconds)"
        self._leave_out([culprit], STOPPED, f"{stop}{allowed if stop.out_of_time else ''}")
        self._stops += 1
        self._timeouts += stop.out_of_time
        # Attempts must end. First the steps after the trouble go, and then those that had passed.
        if self._stops > MAX_STOPS or self._timeouts >= MAX_TIMEOUTS:
            self._leave_out(range(culprit, self._steps.stop), NOT_RUN)
        if self._stops > 2 * MAX_STOPS:
            self._leave_out(range(self._steps.start, culprit), NOT_RUN)

    def _leave_out(self, steps: Iterable[int], kind: str, reason: str = "") -> None:
        for at in steps:
            step = self._plan.steps[at]
            self._fatal.setdefault(at, Failure(kind, reason, step.cell, file=step.file))

    def _give_fits(self, given_steps: int) -> None:
        """Let later runs gain by the fits that the process has made."""
        fits, self._has_new_fits = self._job.fits, False
        if fits and self._process and self._job.gives_fits:
            try:
                if self._job.trusted:
                    fits.take_results(self._process, given_steps)
                else:
                    fits.take_offers(self._process)
            except Stopped:
                self._process = None
