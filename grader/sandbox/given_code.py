"""Run given code once. A notebook goes on from the last checkpoint before its first change.

Only the course's own text is ever run here, so a checkpoint holds nothing of any student's.
"""

import contextlib
import dataclasses
import itertools
import threading
from collections.abc import Sequence

from grader.log import log, suppress_and_log
from grader.model.report import Output
from grader.notebook.alignment import Step
from grader.protocol.messages import Run
from grader.runtime.clocks import reads_a_clock
from grader.sandbox.process import Process, Stopped
from grader.sandbox.sandbox import Checkpoint, Job, Sandbox

WORTH_SECONDS = 0.05
"""Steps that took this long get a checkpoint, for notebooks that change the step after them."""
MAX_CHECKPOINTS = 12


class GivenCode:
    """The checkpoints for one data set. Any thread may use it."""

    def __init__(self, sandbox: Sandbox, job: Job, openings: Sequence[Sequence[Step]]) -> None:
        """`openings` are the steps with which the course's own notebooks begin."""
        self._chains = {
            shares_data: [
                _Chain(sandbox, dataclasses.replace(job, shares_data=shares_data), _untimed(steps))
                for steps in (openings if sandbox.can_fork_runs else ())
            ]
            for shares_data in (True, False)
        }

    def checkpoint_for(self, job: Job, steps: Sequence[Step]) -> Checkpoint | None:
        """Find or make the latest checkpoint from which a run of these steps can go on."""
        # Given code could come across a file of the student's, which no checkpoint has.
        if job.helpers.keys() - job.data.keys() or not (chains := self._chains[job.shares_data]):
            log.info("A run starts from its first line: it has files of its own, or cannot fork.")
            return None
        chain = max(chains, key=lambda chain: chain.in_common_with(steps))
        checkpoint = chain.up_to(chain.in_common_with(steps))
        if chain.needs_own_data:
            return self.checkpoint_for(dataclasses.replace(job, shares_data=False), steps)
        return checkpoint

    def close(self) -> None:
        for chain in itertools.chain(*self._chains.values()):
            chain.close()


class _Chain:
    """The checkpoints along one opening, made as far as some notebook has needed them."""

    def __init__(self, sandbox: Sandbox, job: Job, steps: tuple[Step, ...]) -> None:
        self._sandbox, self._job, self._steps = sandbox, job, steps
        self._checkpoints: list[Checkpoint] = []
        self.needs_own_data = False
        """Whether it ends at a step for which links to the data files will not do."""
        self._tried = 0
        self._lock = threading.Lock()

    def in_common_with(self, steps: Sequence[Step]) -> int:
        pairs = zip(map(_unnumbered, self._steps), map(_unnumbered, steps), strict=False)
        return sum(1 for _ in itertools.takewhile(lambda pair: pair[0] == pair[1], pairs))

    def up_to(self, count: int) -> Checkpoint | None:
        if count > self._tried:
            with self._lock:
                if count > self._tried:
                    self._tried = count if self._extend(count) else len(self._steps)
        return next((c for c in reversed(self._checkpoints) if len(c.steps) <= count), None)

    def close(self) -> None:
        self._tried = len(self._steps)
        for checkpoint in reversed(self._checkpoints):
            checkpoint.server.close()
            checkpoint.process.close()

    def _extend(self, count: int) -> bool:
        """Add checkpoints up to here. False if a step goes wrong: each run must see that."""
        with suppress_and_log("Given code is not shared from here on", Stopped, OSError):
            while self._depth() < count:
                if not self._add_checkpoint(count):
                    return False
            return True
        return False

    def _depth(self) -> int:
        return len(self._checkpoints[-1].steps) if self._checkpoints else 0

    def _add_checkpoint(self, count: int) -> bool:
        last, job = self._checkpoints[-1] if self._checkpoints else None, self._job
        process = self._sandbox.resume(last, job, None) if last else self._sandbox.start(job, True)
        done, outputs = (last.done, last.outputs) if last else ((), ())
        began, within = process.seconds, last.within if last else process.home.path
        with contextlib.ExitStack() as stack:
            stack.callback(process.close)
            for index in range(len(done), count):
                shown: list[Output | None] = []
                request = Run(index, self._steps[index])
                reply = process.ask(request, job.seconds - process.seconds, shown)
                self.needs_own_data = reply.needs_own_data and job.shares_data
                if reply.failure or self.needs_own_data:
                    log.info("Given cell %d fails or needs its own data.", request.step.cell)
                    return False
                done, outputs = (*done, reply), (*outputs, tuple(shown))
                if self._is_due(process, began, index + 1 == count) and (
                    server := process.pause(job.seconds)
                ):
                    steps = self._steps[: index + 1]
                    self._checkpoints.append(
                        Checkpoint(process, server, within, steps, done, outputs)
                    )
                    stack.pop_all()
                    return True
        log.info("The process that ran the given code could not be paused, and is not shared.")
        return False

    def _is_due(self, process: Process, began: float, is_last: bool) -> bool:
        has_room = len(self._checkpoints) < MAX_CHECKPOINTS
        return is_last or (has_room and process.seconds - began >= WORTH_SECONDS)


def _untimed(steps: Sequence[Step]) -> tuple[Step, ...]:
    """Give the steps before the first clock reading, which would be long past in a fork."""
    return tuple(itertools.takewhile(lambda step: not reads_a_clock(step.source), steps))


def _unnumbered(step: Step) -> tuple[object, ...]:
    """A Markdown cell more or less changes nothing but the numbers of the cells after it."""
    return step.source.rstrip(), step.offset, step.ends_cell, step.given, step.file
