"""Set up the engine: the cache, sandbox, checks and references that grade one assignment."""

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from grader.cache.store import Cache, open_cache
from grader.errors import GraderError
from grader.grading.parallel import IdleWork, in_parallel
from grader.grading.prepare import prepare
from grader.grading.proof import Speedups, sound_speedups
from grader.grading.reference import LiveReference, open_references
from grader.grading.starting import Confine, StartingSandbox, imported_ahead, start_sandbox
from grader.log import suppress_and_log
from grader.marking.outcome import Outcomes
from grader.marking.prepared import PreparedAssignment
from grader.model.assignment import Assignment
from grader.notebook.openings import openings_of
from grader.sandbox.given_code import GivenCode
from grader.sandbox.policy import secrets_of
from grader.sandbox.run import run_notebook
from grader.sandbox.sandbox import Job, Sandbox


@dataclass(frozen=True)
class Engine:
    """A prepared assignment, with its checks and a sandbox. Several threads may use it at once."""

    assignment: PreparedAssignment
    sandbox: Sandbox
    cache: Cache
    references: tuple[LiveReference, ...]
    """The reference on the released data, then on the hidden data if there is any."""
    given: Mapping[LiveReference, GivenCode]
    """For each data set, the given code that is run once for all. Empty if it is not."""
    idle: IdleWork
    trusted: bool
    renders: bool
    gives_fits: bool
    """What its notebooks fit may be kept for others."""
    experiments: dict[object, Outcomes] | None = None
    """The outcomes of those that have been run, in an engine for `variants` alone."""

    @property
    def released(self) -> LiveReference:
        return self.references[0]

    @property
    def hidden(self) -> LiveReference | None:
        return self.references[1] if len(self.references) > 1 else None

    def job_on(self, reference: LiveReference) -> Job:
        """Say how a student's notebook is first run on a data set."""
        shown = self.renders and reference is self.released
        return replace(reference.job, trusted=self.trusted, gives_fits=self.gives_fits, shown=shown)


@contextlib.contextmanager
def open_engine(
    assignment: Assignment | PreparedAssignment,
    *,
    confine: Confine = "where possible",
    private: Sequence[Path] = (),
    cache: Cache | None = None,
    sandbox: Sandbox | StartingSandbox | None = None,
    trusted: bool = False,
    renders: bool = True,
    strict: bool = True,
    for_a_class: bool = False,
    other_code: Iterable[str] | None = None,
    tell: Callable[[str], None] = lambda text: None,
) -> Iterator[Engine]:
    """Open the cache and a sandbox, unless they are given, and prepare the assignment.

    - `confine`: with "always", `GraderError` is raised unless confinement is seen to hold.
    - `private`: what notebooks must not read, besides the course.
    - `trusted`: the notebooks are the user's own, and add to the fit cache.
    - `renders`: someone will read the feedback, so figures are drawn for it.
    - `for_a_class`: many notebooks will be graded, so they share given code and fits.
    - `other_code`: all that will be run besides the reference, if that is known.
    - `strict`: the checks and the speed-ups are tried on the reference first.
    - `tell` hears what the instructor should know.
    """
    with contextlib.ExitStack() as stack:
        cache = cache or stack.enter_context(open_cache())
        if sandbox is None:
            if isinstance(assignment, Assignment):
                data, private = assignment.data, [*secrets_of(assignment.course), *private]
            else:
                data = assignment.reference_runs[0].files
            modules = imported_ahead(assignment.starter, data, assignment.libraries, other_code)
            starting = start_sandbox(modules, cache, confine, private)
            sandbox = stack.enter_context(starting)
        with (
            sandbox.for_own_code()
            if isinstance(sandbox, StartingSandbox)
            else contextlib.nullcontext(sandbox)
        ) as box:
            if isinstance(assignment, Assignment):
                assignment = prepare(assignment, box, cache, tell, strict)
            idle = stack.enter_context(contextlib.closing(IdleWork()))
            # Other commands run the reference itself as if it were a student's notebook.
            gives_fits = trusted or for_a_class
            bare = Engine(assignment, box, cache, (), {}, idle, trusted, renders, gives_fits)
            # The engine that is tried is the one that is used, so its given code is run once.
            engine_with = functools.cache(lambda on: stack.enter_context(_with_speedups(bare, on)))
            speedups = _wanted_speedups(cache, for_a_class)
            if strict:
                faults_with = functools.partial(_faults_of_reference, engine_with)
                speedups = sound_speedups(assignment, speedups, faults_with, cache, tell)
            engine = engine_with(speedups)
            # Their imports take about as long as the sandbox's, and so are made meanwhile.
            with suppress_and_log("The checks could not be collected ahead", GraderError):
                engine.released.suite.checks()
        for reference in engine.references:
            if for_a_class and reference.job.fits:
                stack.enter_context(reference.job.fits.keeping_offers())
        yield engine


def _wanted_speedups(cache: Cache, for_a_class: bool) -> Speedups:
    if not cache.keeps_fits:  # Whoever turns it off wants every notebook run from its first line.
        return frozenset()
    return frozenset({"fits", "forks"} if for_a_class else {"fits"})


@contextlib.contextmanager
def _with_speedups(bare: Engine, speedups: Speedups) -> Iterator[Engine]:
    """Give an engine its references, and these speed-ups."""
    fit_cache = bare.cache if "fits" in speedups else None
    with contextlib.ExitStack() as stack:
        references = stack.enter_context(open_references(bare.assignment, bare.sandbox, fit_cache))
        engine = replace(bare, references=references)
        if "forks" in speedups:
            engine = replace(engine, given=stack.enter_context(_given_code(engine)))
        yield engine


def _faults_of_reference(engine_with: Callable[[Speedups], Engine], speedups: Speedups) -> set[str]:
    """Run the reference as a student's notebook, and name the steps and checks that it fails."""
    # Its fits are not offered to others: the settings that it chose may be an answer.
    engine = replace(engine_with(speedups), trusted=False, renders=False, gives_fits=False)

    def faults_on(at: int) -> list[str]:
        reference = engine.references[at]
        job, plan = engine.job_on(reference), reference.stored.recording.plan
        with run_notebook(engine.sandbox, job, plan, given=engine.given.get(reference)) as run:
            outcomes = reference.judge_of(run).run_checks()
        failed = [f"step {n}" for n, done in enumerate(run.recording.steps) if done.failure]
        failed += [check.id for check, outcome in outcomes.items() if outcome.faulty]
        return [f"{each} on data set {at}" for each in failed]

    return set().union(*in_parallel(faults_on, range(len(engine.references)), jobs=2))


@contextlib.contextmanager
def _given_code(engine: Engine) -> Iterator[dict[LiveReference, GivenCode]]:
    openings = openings_of(engine.assignment.starter)
    with contextlib.ExitStack() as stack:
        given = {}
        for reference in engine.references:
            given[reference] = GivenCode(engine.sandbox, engine.job_on(reference), openings)
            stack.callback(given[reference].close)
        yield given
