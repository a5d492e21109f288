"""Run variants of the reference quickly: the mutants, rewrites and cases that test a rubric.

A variant is forked from the reference as it stood before the first change. Variants that are wrong
in the same answer lead to the same experiments, which are run once.
"""

import contextlib
import dataclasses
from collections.abc import Iterator, Sequence

from grader.grading.engine import Engine
from grader.grading.parallel import in_parallel
from grader.grading.reference import LiveReference
from grader.log import log
from grader.marking.hybrid import hybrid_of
from grader.notebook.openings import Opening
from grader.notebook.plan import Plan
from grader.sandbox.given_code import GivenCode
from grader.sandbox.run import run_notebook


@contextlib.contextmanager
def for_variants(engine: Engine, plans: Sequence[Plan] = ()) -> Iterator[Engine]:
    """Give an engine for the course's own variants of the reference. It draws no pictures.

    Its checkpoints hold the solution, so it must never be given a student's work. `plans` are other
    forms of the reference, such as the one with feedback cells.
    """
    quick = dataclasses.replace(engine, renders=False, experiments={})
    if not engine.given:
        yield quick
        return
    right = engine.released.stored.recording.plan
    in_experiments = hybrid_of(right, right, (), [frozenset()] * len(right.spans), 0).plan
    openings = [each for plan in (right, *plans, in_experiments) for each in _whole_files(plan)]
    openings += engine.released.hybrid_openings()
    with contextlib.ExitStack() as stack:
        given = {}
        for reference in engine.references:
            given[reference] = GivenCode(engine.sandbox, quick.job_on(reference), openings)
            stack.callback(given[reference].close)
        forked = dataclasses.replace(quick, given=given)
        if all(in_parallel(lambda each: _still_passes(forked, each), engine.references, jobs=2)):
            yield forked
            return
    log.info("The reference does not pass when it is forked, so variants run from their start.")
    yield dataclasses.replace(quick, given={})


def _whole_files(plan: Plan) -> Iterator[Opening]:
    for own in map(plan.steps_of, plan.files):
        yield Opening(plan.steps[own.start : own.stop], plan.beside, holds_answers=True)


def _still_passes(engine: Engine, reference: LiveReference) -> bool:
    """Make the reference's checkpoints, and try its checks on a fork of the last."""
    job, plan = engine.job_on(reference), reference.stored.recording.plan
    with run_notebook(engine.sandbox, job, plan, given=engine.given[reference]) as run:
        outcomes = reference.judge_of(run).run_checks()
    failed = any(done.failure for done in run.recording.steps)
    return not (failed or any(outcome.faulty for outcome in outcomes.values()))
