"""The reference on one data set: what notebooks are run like, and judged against."""

import contextlib
import itertools
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import msgspec

from grader.cache.store import Cache
from grader.checks import turns
from grader.checks.objects.conversation import UNREPEATABLE
from grader.checks.suite import Suite
from grader.checks.verdict import Undecidable
from grader.checks.view import Trace
from grader.files import bytes_or_paths, write_files
from grader.marking.hybrid import hybrid_of
from grader.marking.judge import Judge
from grader.marking.prepared import PreparedAssignment, ReferenceRun
from grader.model.rubric import checks_folder_of
from grader.notebook.openings import Opening, given_openings, openings_of
from grader.protocol.messages import MOVED_ON, NOT_SENT, Call, Callback, Done
from grader.protocol.recording import STOPPED
from grader.sandbox.given_code import GivenCode
from grader.sandbox.run import NotebookRun
from grader.sandbox.sandbox import Job, Sandbox

_MAX_REMEMBERED_BYTES = 50_000_000


@contextlib.contextmanager
def open_references(
    assignment: PreparedAssignment,
    sandbox: Sandbox | None,
    cache: Cache | None,
    suite: Suite | None = None,
) -> Iterator[tuple["LiveReference", ...]]:
    """Collect the checks, unless their `suite` is given, and give the reference on each data set.

    Without a sandbox, or without the reference's code, only stored calls are answered.
    """
    with contextlib.ExitStack() as stack:
        where = checks_folder_of(assignment.name)
        suite = suite or stack.enter_context(
            contextlib.closing(Suite(assignment.check_files, where))
        )
        references = []
        for stored in assignment.reference_runs:
            job = Job(
                data=bytes_or_paths(stored.files),
                limits=assignment.limits,
                seconds=assignment.seconds,
                watched=assignment.watched,
                shown=False,
                before_each_cell=assignment.before_each_cell,
                call_seconds=assignment.call_seconds,
            )
            if sandbox and cache:
                fits = sandbox.class_fits(cache.fits(stored.key), job.limits, job.seconds)
                job = replace(job, fits=fits)
            references.append(LiveReference(assignment, stored, suite, sandbox, job))
            stack.callback(references[-1].close)
        yield tuple(references)


class LiveReference:
    """The reference's stored results, and a process of its own for calls not seen before."""

    def __init__(
        self,
        assignment: PreparedAssignment,
        stored: ReferenceRun,
        suite: Suite,
        sandbox: Sandbox | None,
        job: Job,
    ) -> None:
        self.stored, self.suite = stored, suite
        self.job = job
        """How any notebook is run on this data set."""
        self.calls = dict(stored.calls)
        self.trace = Trace(stored.recording, self.ask, students=False)
        self._assignment, self._sandbox = assignment, sandbox
        self._run: NotebookRun | None = None
        self._folder: Path | None = None
        self._remembered = 0
        self._checkpoints: GivenCode | None = None
        self._forking = threading.Lock()
        self._lock, self._stack = threading.RLock(), contextlib.ExitStack()

    def close(self) -> None:
        self._stack.close()

    def judge_of(self, run: NotebookRun, unseen: bool = False) -> Judge:
        """Make the judge of a notebook that has run on this data set."""
        student = Trace(run.recording, run.call, students=True)
        return Judge(self._assignment, self.suite, student, self.trace, self.folder, unseen)

    def checkpoints(self, given: GivenCode) -> GivenCode:
        """Give the reference, paused before its regions, for unseen runs to be forked from.

        A run is only forked from steps that it has itself, so never past the answer that it judges.
        It goes on from the class's run of the `given` code.
        """
        with self._forking:
            if self._checkpoints is None:
                assert self._sandbox
                self._checkpoints = GivenCode(self._sandbox, self.job, self._whole_files(), given)
                self._stack.callback(self._checkpoints.close)
            return self._checkpoints

    def hybrid_openings(self) -> list[Opening]:
        """Give the reference's notebooks as an experiment has them: all as given code."""
        plan = self.stored.recording.plan
        regions = range(len(plan.spans))
        hybrid = hybrid_of(plan, plan, regions, [frozenset()] * len(regions), 0)
        return given_openings(hybrid.plan, holds_answers=True)

    def _whole_files(self) -> list[Opening]:
        """Give `hybrid_openings` after each form in which students' notebooks begin."""
        files = zip(given_openings(self.stored.recording.plan), self.hybrid_openings(), strict=True)
        found = []
        for form, (own, whole) in zip(
            openings_of(self._assignment.starter), itertools.cycle(files)
        ):
            added = len(form.steps) - len(own.steps)  # The cell that sets up feedback.
            rest = whole.steps[len(own.steps) :]
            moved = (msgspec.structs.replace(step, cell=step.cell + added) for step in rest)
            found.append(Opening((*form.steps, *moved), holds_answers=True))
        return found

    def judge_of_itself(self) -> Judge:
        """Make the judge of the reference's stored run, as if a student had handed it in."""
        return self.judge_of_trace(Trace(self.stored.recording, self.ask, students=True))

    def judge_of_trace(self, student: Trace) -> Judge:
        return Judge(self._assignment, self.suite, student, self.trace, self.folder)

    def ask(
        self, call: Call, earlier: Sequence[Call], call_back: Callable[[Callback], bytes]
    ) -> Done:
        """Answer a check's call from memory, or else from the reference's process."""
        if call.id in self.calls:
            return self.calls[call.id]
        if self._sandbox is None or not self._assignment.has_reference:
            raise Undecidable
        with self._lock:
            if self._run is None:
                # More time than students get: a check may ask more of it on their account.
                job = replace(self.job, tracks_changes=True, call_seconds=4 * self.job.call_seconds)
                job = replace(job, seconds=max(job.seconds, 4 * self.stored.seconds))
                self._run = NotebookRun(self._sandbox, job, self.stored.recording.plan, {})
                self._stack.callback(self._run.close)
            done = self._run.call(call, earlier, call_back)
            stopped = done.failure and done.failure.kind in (STOPPED, MOVED_ON, NOT_SENT)
            if not (stopped or call.id.startswith(UNREPEATABLE)):
                self._remembered += 200 + sum(value.size for value in done.values.values())
                if self._remembered < _MAX_REMEMBERED_BYTES:
                    self.calls[call.id] = done
        return done

    @property
    def call_seconds(self) -> float:
        """Give the time that its process has spent on calls, had there been no fit cache."""
        return self._run.call_seconds if self._run else 0.0

    def folder(self) -> Path:
        """Write the data as files, for checks that read it themselves."""
        with turns.given_up(), self._lock:
            if self._folder is None:
                scratch = tempfile.TemporaryDirectory(prefix="grader-data-")
                self._folder = Path(self._stack.enter_context(scratch))
                write_files(self._folder, self.stored.files)
            return self._folder
