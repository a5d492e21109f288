"""Prepare an assignment for grading: collect its checks and run its reference."""

import contextlib
import functools
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from msgspec.structs import replace

from grader.cache.store import Cache
from grader.checks.suite import Suite
from grader.errors import GraderError
from grader.grading.cache_keys import CacheKeys
from grader.grading.data_files import KeptFiles, with_files
from grader.grading.first_run import REFERENCE_SECONDS, require_time, run_reference_on
from grader.grading.hidden_data import draw_hidden
from grader.grading.placing import place_checks
from grader.grading.reference import open_references
from grader.log import suppress_and_log
from grader.marking.dependencies import trace_dependencies
from grader.marking.prepared import (
    PreparedAssignment,
    Reach,
    ReferenceRun,
    pack,
    unpack_prepared,
)
from grader.marking.typed_in import computed_by
from grader.model.assignment import Assignment
from grader.model.rubric import Check
from grader.protocol.recording import Recording
from grader.protocol.values import TOO_LARGE
from grader.protocol.wire import WireError
from grader.sandbox.sandbox import Sandbox

LEAST_CALL_SECONDS = 10.0
UNASKED_VALUE_BYTES = 16_000_000
"""A larger value of the reference's, such as a loaded table, is recorded only for checks."""


def prepare(
    assignment: Assignment,
    sandbox: Sandbox,
    cache: Cache,
    tell: Callable[[str], None] = lambda text: None,
    strict: bool = True,
) -> PreparedAssignment:
    """Prepare an assignment, or take it from the cache. A fault in it raises `GraderError`.

    Without `strict`, the checks are not tried on the reference, and all its variables are kept.
    """
    settings, keys = assignment.settings, CacheKeys(assignment, cache)
    filled = [_has_fits(cache, each) for each in keys.of_data]
    kept = KeptFiles(cache)
    data = [kept.keep(assignment.data)]
    # A hidden file that is gone is drawn again.
    with suppress_and_log("The assignment is prepared afresh", WireError, GraderError):
        if strict and all(filled):
            return with_files(unpack_prepared(cache.read(keys.of_everything())), kept.keep)
    with keys.outside.watching():
        checks = _collect(assignment)
        data += [] if assignment.draw is None else [draw_hidden(assignment, data[0], kept)]
    tell(f"Running the reference of {assignment.name}")

    def run_reference(value_bytes: int | None) -> PreparedAssignment:
        run = functools.partial(
            run_reference_on,
            assignment,
            sandbox,
            cache,
            software=keys.of_software,
            value_bytes=value_bytes,
        )
        pool = ThreadPoolExecutor(len(data))
        try:
            runs = pool.map(run, keys.of_data, data, filled, (False, True))
            return _assembled(assignment, checks, tuple(runs), keys.of_course)
        finally:
            pool.shutdown(wait=False)

    def tried(prepared: PreparedAssignment) -> PreparedAssignment:
        with keys.outside.watching():
            return _tried_on_the_reference(prepared, assignment, sandbox, cache)

    prepared = run_reference(min(UNASKED_VALUE_BYTES, settings.limits.value_bytes))
    left_out = _too_large(prepared)
    if not strict:
        return run_reference(None) if left_out else prepared
    require_time(prepared)
    prepared = _unless_it_reads(left_out, prepared, tried) or tried(run_reference(None))
    prepared = replace(prepared, digest=keys.of_everything())
    cache.write(prepared.digest, pack(prepared))
    return prepared


def _assembled(
    assignment: Assignment, checks: tuple[Check, ...], runs: tuple[ReferenceRun, ...], key: str
) -> PreparedAssignment:
    settings = assignment.settings
    return PreparedAssignment(
        name=assignment.name,
        title=settings.title,
        seed=settings.seed,
        limits=settings.limits,
        starter=assignment.starter,
        check_files=assignment.check_files,
        checks=checks,
        watched=None,
        dependencies=trace_dependencies(runs[0].recording),
        reference_runs=runs,
        digest=key,
        markers=settings.markers,
        built_in_credit=settings.built_in_credit,
        follow_through=settings.follow_through,
        before_each_cell=settings.before_each_cell,
        hide_before_each_cell=settings.hide_before_each_cell,
        call_seconds=REFERENCE_SECONDS,
        computed=computed_by(runs[0].recording, runs[0].files),
        hand_in=settings.hand_in,
        libraries=assignment.libraries,
    )


def _too_large(prepared: PreparedAssignment) -> set[str]:
    """Name the reference's variables that were too large to be recorded."""
    steps = (done for each in prepared.reference_runs for done in each.recording.steps)
    return {
        name for done in steps for name, frame in done.values.items() if frame.data == TOO_LARGE
    }


def _unless_it_reads(
    left_out: set[str],
    prepared: PreparedAssignment,
    tried: Callable[[PreparedAssignment], PreparedAssignment],
) -> PreparedAssignment | None:
    """Try the checks on the reference. Give None if they may need a value that was left out."""
    try:
        prepared = tried(prepared)
    except GraderError:
        if left_out:
            return None
        raise
    return prepared if left_out.isdisjoint(prepared.watched or ()) else None


def _has_fits(cache: Cache, key: str) -> bool:
    """Tell whether a data set's fit cache needs nothing from the reference."""
    store = cache.fits(key)
    return store is None or store.is_whole()


def _collect(assignment: Assignment) -> tuple[Check, ...]:
    with contextlib.closing(Suite(assignment.check_files, assignment.checks_folder)) as suite:
        declared = suite.checks()
    if not declared:
        raise GraderError(
            f"{assignment.checks_folder} has no checks. Add a test_public.py with a test under "
            '@check("q1", points=1).'
        )
    return place_checks(declared, assignment)


def _tried_on_the_reference(
    prepared: PreparedAssignment, assignment: Assignment, sandbox: Sandbox, cache: Cache
) -> PreparedAssignment:
    """Require that the reference passes its checks, and keep only what those read and call."""
    quoted = rb"""["']([^\W\d]\w*)["']"""
    names = {n.decode() for text in prepared.check_files.values() for n in re.findall(quoted, text)}
    reach: dict[str, Reach] = {}
    with open_references(prepared, sandbox, cache) as references:
        for at, reference in enumerate(references):
            judge = reference.judge_of_itself()
            for check, outcome in judge.run_checks().items():
                if outcome.faulty:
                    said = outcome.verdict.reason or outcome.verdict.review, outcome.verdict.seen
                    raise GraderError(
                        outcome.verdict.error
                        or outcome.verdict.diagnostics
                        or f"{assignment.checks_folder}/{check.id} fails the reference itself"
                        f"{' on the hidden data' if at else ''}: "
                        f"{' '.join(filter(None, said))} Correct the check or the reference."
                    )
                reach.setdefault(
                    check.id, Reach(tuple(sorted(outcome.read)), outcome.observed.calls)
                )
            names |= {name for read in judge.read.values() for name in read if name.isidentifier()}
        reference_runs = [
            replace(
                each.stored,
                recording=_only(each.stored.recording, names),
                calls=each.calls,
            )
            for each in references
        ]
        took = max(each.call_seconds for each in references)
    return replace(
        prepared,
        watched=tuple(sorted(names)),
        reach=reach,
        reference_runs=tuple(reference_runs),
        call_seconds=prepared.limits.seconds or max(LEAST_CALL_SECONDS, 4 * took),
    )


def _only(recording: Recording, names: set[str]) -> Recording:
    steps = [
        replace(done, values={n: v for n, v in done.values.items() if n in names})
        for done in recording.steps
    ]
    return replace(recording, steps=tuple(steps))
