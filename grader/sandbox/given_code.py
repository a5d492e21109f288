"""Run the course's code once. A notebook goes on from the last checkpoint before its first change.

Only the course's own text is ever run here, so a checkpoint holds nothing of any student's.
"""

import contextlib
import dataclasses
import itertools
import threading
from collections.abc import Collection, Sequence
from pathlib import PurePosixPath

from grader.log import log, suppress_and_log
from grader.model.output import Output
from grader.notebook.openings import Opening
from grader.notebook.plan import Step
from grader.protocol.messages import ANY_FILE, Run
from grader.runtime.clocks import reads_a_clock
from grader.sandbox.process import Process, Stopped
from grader.sandbox.sandbox import Checkpoint, Job, Sandbox, has_module_with_clock

WORTH_SECONDS = 0.05
"""Steps that took this long get a checkpoint, for notebooks that change the step after them."""
MAX_CHECKPOINTS = 12
MAX_CHAINS = 4
"""For one opening. A later file's steps are numbered on from those of the student's others."""


class GivenCode:
    """The checkpoints for one data set. Any thread may use it."""

    def __init__(
        self,
        sandbox: Sandbox,
        job: Job,
        openings: Sequence[Opening],
        base: "GivenCode | None" = None,
    ) -> None:
        """Steps for which `base` has a checkpoint are not run again."""
        self._sandbox, self._job, self._base = sandbox, job, base
        self._chains: dict[Opening, dict[object, _Chain]] = {
            dataclasses.replace(opening, steps=_untimed(opening.steps)): {}
            for opening in (openings if sandbox.can_fork_runs else ())
        }
        self._lock = threading.Lock()

    def checkpoint_for(self, job: Job, steps: Sequence[Step], start: int = 0) -> Checkpoint | None:
        """Find or make the latest checkpoint from which a run of one file's steps can go on.

        `start` is the number of the first step.
        """
        allowed = (each for each in self._chains if not (each.holds_answers and job.shown))
        lengths = {opening: _in_common(opening.steps, steps) for opening in allowed}
        if not any(lengths.values()) or has_module_with_clock(job):
            log.info("A run starts from its first line: none of it can be shared.")
            return None
        opening = max(lengths, key=lambda each: lengths[each])
        if not (chain := self._chain_of(opening, job, start)):
            return None
        names = {*opening.helpers, *job.helpers} - job.data.keys()
        differing = [name for name in names if opening.helpers.get(name) != job.helpers.get(name)]
        checkpoint = chain.up_to(lengths[opening], differing)
        if chain.needs_own_data:
            return self.checkpoint_for(dataclasses.replace(job, shares_data=False), steps, start)
        if checkpoint is None and self._base:
            return self._base.checkpoint_for(job, steps, start)
        return checkpoint

    def close(self) -> None:
        with self._lock:
            chains, self._chains = self._chains, {}
        for of_opening in chains.values():
            for chain in of_opening.values():
                chain.close()

    def _chain_of(self, opening: Opening, job: Job, start: int) -> "_Chain | None":
        key = start, job.shares_data, job.modules
        with self._lock:
            chains = self._chains.get(opening)
            if chains is not None and key not in chains and len(chains) < MAX_CHAINS:
                own = dataclasses.replace(
                    self._job,
                    shares_data=job.shares_data,
                    modules=job.modules,
                    helpers=opening.helpers,
                )
                chains[key] = _Chain(self._sandbox, own, opening.steps, start, self._base)
            return chains.get(key) if chains else None


class _Chain:
    """The checkpoints along one opening, made as far as some notebook has needed them."""

    def __init__(
        self,
        sandbox: Sandbox,
        job: Job,
        steps: tuple[Step, ...],
        start: int,
        base: GivenCode | None,
    ) -> None:
        self._sandbox, self._job, self._steps, self._start = sandbox, job, steps, start
        self._base, self._borrowed = base, 0
        self._checkpoints: list[Checkpoint] = []
        self.needs_own_data = False
        """Whether it ends at a step for which links to the data files will not do."""
        self._tried = 0
        self._lock = threading.Lock()

    def up_to(self, count: int, files: Collection[str]) -> Checkpoint | None:
        """Give the last checkpoint within so many steps that has not come across these files."""
        if count > self._tried:
            with self._lock:
                if count > self._tried:
                    self._tried = count if self._extend(count) else len(self._steps)
        within = (each for each in reversed(self._checkpoints) if len(each.steps) <= count)
        return next((c for c in within if not any(_may_have_met(c, name) for name in files)), None)

    def close(self) -> None:
        self._tried = len(self._steps)
        for checkpoint in reversed(self._checkpoints[self._borrowed :]):
            checkpoint.server.close()
            checkpoint.process.close()

    def _extend(self, count: int) -> bool:
        """Add checkpoints up to here. False if a step goes wrong: each run must see that."""
        with suppress_and_log("Given code is not shared from here on", Stopped, OSError):
            base = None if self._checkpoints else self._base
            if first := base and base.checkpoint_for(self._job, self._steps, self._start):
                self._checkpoints, self._borrowed = [first], 1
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
                request = Run(self._start + index, self._steps[index])
                reply = process.ask(request, job.seconds - process.seconds, shown)
                self.needs_own_data = reply.needs_own_data and job.shares_data
                if reply.failure or self.needs_own_data:
                    log.info("Given cell %d fails or needs its own data.", request.step.cell)
                    return False
                done, outputs = (*done, reply), (*outputs, tuple(shown))
                if self._is_due(process, began, index + 1 == count) and (
                    paused := process.pause(job.seconds)
                ):
                    server, looked_for = paused
                    steps = self._steps[: index + 1]
                    self._checkpoints.append(
                        Checkpoint(
                            process, server, within, steps, done, outputs, job.helpers, looked_for
                        )
                    )
                    stack.pop_all()
                    return True
        log.info("The process that ran the given code could not be paused, and is not shared.")
        return False

    def _is_due(self, process: Process, began: float, is_last: bool) -> bool:
        has_room = len(self._checkpoints) < MAX_CHECKPOINTS
        return is_last or (has_room and process.seconds - began >= WORTH_SECONDS)


def _may_have_met(checkpoint: Checkpoint, file: str) -> bool:
    """Tell whether a checkpoint's steps might have gone otherwise with this file in the folder."""
    path = PurePosixPath(file)
    # Python does not hear what a native library opens, but the code has to name it.
    is_named = any(path.name in step.source for step in checkpoint.steps)
    return is_named or not checkpoint.looked_for.isdisjoint({ANY_FILE, *path.parts})


def _untimed(steps: Sequence[Step]) -> tuple[Step, ...]:
    """Give the steps before the first clock reading, which would be long past in a fork."""
    return tuple(itertools.takewhile(lambda step: not reads_a_clock(step.source), steps))


def _in_common(first: Sequence[Step], second: Sequence[Step]) -> int:
    pairs = zip(map(_unnumbered, first), map(_unnumbered, second), strict=False)
    return sum(1 for _ in itertools.takewhile(lambda pair: pair[0] == pair[1], pairs))


def _unnumbered(step: Step) -> tuple[object, ...]:
    """A Markdown cell more or less changes only the numbers of cells, which given code can take."""
    cell = None if step.given else step.cell
    return step.source.rstrip(), step.offset, step.ends_cell, cell, step.file
