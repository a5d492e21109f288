"""Find what becomes of a mutant, with no more running than it takes to tell."""

import contextlib
import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from msgspec.structs import replace

from grader.authoring.mutants import Mutant
from grader.grading.engine import Engine
from grader.grading.parallel import Lazy
from grader.grading.pipeline import run_in_part, with_retries
from grader.grading.prepare import prepare
from grader.grading.reference import open_references
from grader.marking.outcome import MarkedNotebook, Outcomes
from grader.marking.prepared import PreparedAssignment
from grader.marking.retrying import Experiment
from grader.marking.spans import span_of
from grader.model.assignment import Assignment
from grader.model.rubric import Check
from grader.notebook.file_set import align_files
from grader.notebook.places import place
from grader.notebook.plan import Plan
from grader.notebook.statements import reads_a_clock, words
from grader.protocol import wire
from grader.protocol.recording import Recording
from grader.sandbox.run import run_notebook

LEAST_MUTANT_SECONDS = 10.0
"""A mutant gets less time than a student, since many of them loop for ever."""


@dataclass(frozen=True)
class Fate:
    kind: Literal["breaks a check", "charged twice", "caught", "changes nothing", "survives"]
    detail: str = ""
    """The check's error, the questions that lose points, or the result that changes."""


class MutantRuns:
    """Runs an assignment's mutants. Any thread may use it."""

    def __init__(
        self,
        assignment: Assignment,
        variants: Lazy[Engine],
        right: Outcomes,
        below_full: set[str],
        stack: contextlib.ExitStack,
    ) -> None:
        """`right` are the reference's outcomes, which miss a threshold in `below_full`."""
        self._assignment, self._variants = assignment, variants
        self._right, self._below_full = right, below_full
        self._seeing_all = Lazy(lambda: stack.enter_context(seeing_all(assignment, variants())))
        self._steady = Lazy(lambda: _steady_results(self._seeing_all()))

    def fate_of(self, mutant: Mutant) -> Fate:
        """Most mutants are caught by the few checks that they bear on. The others run in full."""
        engine = self._variants()
        starter, reference = engine.assignment.starter, engine.released
        plan = align_files(mutant.notebook, starter, beside=self._assignment.handed_in)
        if checks := self._checks_downstream(engine.assignment, mutant.region):
            job = dataclasses.replace(reference.job, seconds=_mutant_seconds(engine.assignment))
            part = Experiment(plan, self._until(engine.assignment, plan, checks), {}, checks)
            marked = run_in_part(engine, reference, part, job, engine.given.get(reference))
            if fate := self._fate_by_marks(engine, 0, marked):
                return fate
        return self._fate_in_full(plan)

    def _checks_downstream(self, prepared: PreparedAssignment, region: int) -> tuple[Check, ...]:
        """List the checks of a region and of those that use it, and any that reads their names."""
        graph, spans = prepared.dependencies, prepared.reference_runs[0].recording.plan.spans
        changed = {at for at, span in enumerate(spans) if {*span.steps} & {*spans[region].steps}}
        changed |= {at for at, needs in enumerate(graph.needs) if needs & changed}
        names = {name for at in changed for name in (*graph.results[at], *graph.outcomes[at])}
        return tuple(
            check
            for check, outcome in self._right.items()
            if changed.intersection(check.regions)
            or (outcome.read & names and check.regions[-1] > region)
        )

    def _until(self, prepared: PreparedAssignment, plan: Plan, checks: tuple[Check, ...]) -> int:
        """Give the step up to which these checks look, or 0 if they are in several files."""
        if len({plan.spans[check.regions[0]].file for check in checks}) > 1:
            return 0
        spans = [span_of(plan, check.regions) for check in checks]
        added = len(plan.steps) - len(prepared.reference_runs[0].recording.plan.steps)
        read = [at + 1 + added for check in checks for at in self._right[check].steps_read]
        return min(max(0, *read, *(span.end for span in spans)), spans[0].within.stop)

    def _fate_in_full(self, plan: Plan) -> Fate:
        engine, changed = self._seeing_all(), list[str]()
        for at, reference in enumerate(engine.references):
            with run_notebook(engine.sandbox, reference.job, plan) as run:
                marked = MarkedNotebook(run.recording, reference.judge_of(run).run_checks())
            if fate := self._fate_by_marks(engine, at, marked):
                return fate
            if reference is engine.released:
                results = _results(run.recording, engine.assignment)
                changed = [n for n, steady in self._steady().items() if results.get(n) != steady]
                if not changed:
                    return Fate("changes nothing")
        return Fate("survives", changed[0])

    def _fate_by_marks(self, engine: Engine, data_set: int, marked: MarkedNotebook) -> Fate | None:
        """Give None if the mutant does no worse than the reference."""
        if len(_charged(marked)) > 1:
            marked = with_retries(engine, engine.references[data_set], marked)
        outcomes = marked.outcomes
        if errors := [each.verdict.error for each in outcomes.values() if each.verdict.error]:
            return Fate("breaks a check", errors[0])
        charged = _charged(marked) if engine.assignment.follow_through else []
        if len(charged) > 1 and not any(each.made_up for each in outcomes.values()):
            return Fate("charged twice", " and ".join(charged))
        for check, outcome in outcomes.items():
            if outcome.faulty if check.question in self._below_full else outcome.lost:
                return Fate("caught")
        return None


@contextlib.contextmanager
def seeing_all(assignment: Assignment, engine: Engine) -> Iterator[Engine]:
    """Open an engine that records all that students are told to make, not only what checks read."""
    prepared = engine.assignment
    told = {word for cell in prepared.starter.cells for word in words(cell.source)}
    whole = replace(
        prepare(assignment, engine.sandbox, engine.cache, strict=False),
        watched=tuple(sorted(told | set(prepared.watched or ()))),
        limits=replace(prepared.limits, seconds=_mutant_seconds(prepared)),
        call_seconds=prepared.call_seconds,
    )
    # What the official engine has been proved with holds for this one too.
    cache = engine.cache if engine.released.job.fits else None
    with open_references(whole, engine.sandbox, cache) as references:
        yield dataclasses.replace(
            engine, assignment=whole, references=references, given={}, experiments=None
        )


def _mutant_seconds(prepared: PreparedAssignment) -> float:
    needed = max(each.seconds for each in prepared.reference_runs)
    return min(max(LEAST_MUTANT_SECONDS, 4 * needed), prepared.seconds)


def _charged(marked: MarkedNotebook) -> list[str]:
    """List a question for each region that loses points without a person being asked."""
    by_region = {
        check.regions: check.question
        for check, outcome in marked.outcomes.items()
        if outcome.faulty and not (outcome.verdict.review or outcome.blocked)
    }
    return list(dict.fromkeys(by_region.values()))


def _steady_results(engine: Engine) -> dict[str, bytes]:
    """The reference's results, less those that differ from run to run, such as printed times."""
    released = engine.released.stored
    with run_notebook(engine.sandbox, engine.released.job, released.recording.plan) as run:
        first, second = (
            _results(each, engine.assignment) for each in (released.recording, run.recording)
        )
    # Two readings of a coarse clock may agree by chance.
    for step in released.recording.plan.steps:
        if reads_a_clock(step.source):
            first.pop(f"what {place(step.file, step.cell)} prints", None)
    return {name: result for name, result in second.items() if first.get(name) == result}


def _results(recording: Recording, prepared: PreparedAssignment) -> dict[str, bytes]:
    """By what a person would call them. Labels and colours of plots are left out."""
    values, printed, drawn = dict[str, bytes](), dict[str, bytes](), dict[str, bytes]()
    for at, (step, done) in enumerate(zip(recording.plan.steps, recording.steps, strict=True)):
        where = place(step.file, step.cell)
        for name in done.values.keys() & set(prepared.watched or ()):
            values[f"`{name}` in {where}"] = done.values[name].tobytes()
        key = f"what {where} prints"
        printed[key] = printed.get(key, b"") + recording.printed(at).encode()
        for plot in done.plots:
            parts: list[Any] = [*plot.contours, *plot.points, *plot.lines]
            lines = [part.xy for part in parts]
            bars = [bar.height for bar in plot.bars]
            shapes = [[image.values for image in plot.images], lines, bars]
            drawn[f"plot {plot.number}, in {where}"] = wire.encode(shapes)
    return values | printed | drawn
