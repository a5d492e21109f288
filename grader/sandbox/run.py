"""Running a piece of work: each of its notebooks and modules in a process of its own."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from grader.model.output import Output
from grader.notebook.places import is_module
from grader.notebook.plan import Plan
from grader.protocol.messages import Call, Done, Failure
from grader.protocol.recording import Recording
from grader.sandbox.file_run import CallBack, FileRun
from grader.sandbox.given_code import GivenCode
from grader.sandbox.sandbox import Job, Sandbox


@contextlib.contextmanager
def run_notebook(
    sandbox: Sandbox,
    job: Job,
    plan: Plan,
    fatal: Mapping[int, Failure] | None = None,
    given: GivenCode | None = None,
) -> Iterator["NotebookRun"]:
    """Run every step but the `fatal` ones, and keep the processes alive to answer calls."""
    with contextlib.closing(NotebookRun(sandbox, job, plan, fatal or {}, given)) as run:
        run.execute()
        yield run


def job_for(plan: Plan, job: Job) -> Job:
    """Add the files that lie beside a piece of work."""
    modules = tuple(filter(is_module, plan.files))
    return replace(job, helpers={**job.helpers, **plan.beside}, modules=modules)


class NotebookRun:
    """The runs of a plan's files. A file is also run when a call first needs it."""

    recording: Recording

    def __init__(
        self,
        sandbox: Sandbox,
        job: Job,
        plan: Plan,
        fatal: Mapping[int, Failure],
        given: GivenCode | None = None,
    ) -> None:
        self._plan, job = plan, job_for(plan, job)
        self._runs = {file: FileRun(sandbox, job, plan, file, fatal, given) for file in plan.files}
        self._busy = self._runs[plan.files[0]]

    @property
    def seconds(self) -> float:
        """Give the running time, had there been no fit cache. Believe it of trusted code only."""
        return sum(run.seconds for run in self._runs.values())

    @property
    def call_seconds(self) -> float:
        """Give what all the calls have taken, had there been no fit cache."""
        return sum(run.call_seconds for run in self._runs.values())

    def execute(self, until: int | None = None) -> None:
        """Run every file, or else one file up to the step `until`. The other steps stay empty."""
        steps, fatal = self._plan.steps, dict[int, Failure]()
        done, outputs = [Done()] * len(steps), [tuple[Output | None, ...]()] * len(steps)
        for file, run in self._runs.items():
            if until is None or steps[until - 1].file == file:
                self._busy, start = run, self._plan.steps_of(file).start
                part = run.execute(until)
                done[start : start + len(part.steps)] = part.steps
                outputs[start : start + len(part.outputs)] = part.outputs
                fatal |= part.fatal
        self.recording = Recording(self._plan, tuple(done), tuple(outputs), fatal)

    def call(self, call: Call, earlier: Sequence[Call], call_back: CallBack) -> Done:
        """Pass a call to the file that it is about."""
        run = self._busy = self._run_of(call)
        return run.call(call, [each for each in earlier if self._run_of(each) is run], call_back)

    def close(self) -> None:
        for run in self._runs.values():
            run.close()

    def _run_of(self, call: Call) -> FileRun:
        # What a process passes to a callback belongs to no step.
        return self._runs[self._plan.steps[call.at].file] if call.at >= 0 else self._busy
