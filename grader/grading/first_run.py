"""The reference's first run on a data set, which is recorded for all later gradings."""

from msgspec.structs import replace

from grader.cache.store import Cache, digest
from grader.errors import GraderError
from grader.files import bytes_or_paths, identities, is_lfs_pointer
from grader.grading.data_files import Files
from grader.log import suppress_and_log
from grader.marking import explain
from grader.marking.prepared import (
    PreparedAssignment,
    ReferenceRun,
    pack,
    unpack_reference_run,
)
from grader.model.assignment import Assignment
from grader.notebook.file_set import align_files
from grader.notebook.places import place_below
from grader.notebook.regions import find_regions
from grader.notebook.statements import imported_modules
from grader.protocol.library_data import how_to_supply
from grader.protocol.limitations import Limitation
from grader.protocol.recording import Recording
from grader.protocol.wire import WireError
from grader.sandbox.run import run_notebook
from grader.sandbox.sandbox import Job, Sandbox

REFERENCE_SECONDS = 3600.0


def run_reference_on(
    assignment: Assignment,
    sandbox: Sandbox,
    cache: Cache,
    key: str,
    files: Files,
    has_fits: bool,
    hidden: bool,
    *,
    software: str,
    value_bytes: int | None,
) -> ReferenceRun:
    """Run the reference on one data set, or take that run from the cache."""
    limits, starter = assignment.settings.limits, assignment.starter
    before = assignment.settings.before_each_cell
    inputs = identities(files), assignment.reference, assignment.handed_in, before
    stored = digest(key, inputs, software, limits.memory_mb, value_bytes)
    with suppress_and_log("No cached run of the reference is used", WireError):
        if has_fits:
            return replace(unpack_reference_run(cache.read(stored)), files=files)
    job = Job(
        data=bytes_or_paths(files),
        limits=limits,
        seconds=max(limits.seconds or 0, REFERENCE_SECONDS),
        watched=None,
        value_bytes=value_bytes,
        shown=False,
        fits=sandbox.class_fits(cache.fits(key), limits, REFERENCE_SECONDS),
        trusted=True,
        gives_fits=True,
        answers_calls=False,
        before_each_cell=before,
    )
    plan = align_files(assignment.reference, starter, beside=assignment.handed_in)
    with run_notebook(sandbox, job, plan) as run:
        recording = run.recording
    _require_success(assignment, recording, hidden)
    reference_run = ReferenceRun(key, files, recording, run.seconds)
    cache.write(stored, pack(reference_run))
    return reference_run


def _require_success(assignment: Assignment, recording: Recording, hidden: bool) -> None:
    where = assignment.reference_file
    for done in recording.steps:
        if not (failure := done.failure):
            continue
        repair = "The reference must run from top to bottom."
        if failure.kind == "FileNotFoundError":
            repair = f"Put the file in data/{assignment.name}, and open it by its name alone."
        elif {Limitation.NETWORK, Limitation.FILE} & {*done.limitations}:
            modules = {
                name for step in recording.plan.steps for name in imported_modules(step.source)
            }
            repair = how_to_supply(modules, f"data/{assignment.name}", f"data/{assignment.name}")
        elif hidden:
            repair = f"That is on the hidden data, which data/{assignment.name}/draw.py makes."
        for name in [name for name, each in assignment.data.items() if is_lfs_pointer(each)][:1]:
            repair += f"\n{assignment.origin_of(name)} is a Git LFS pointer. Run `git lfs pull`."
        place = f"{where}/{failure.place}" if failure.file else f"{where}, {failure.place}"
        raise GraderError(f"{place}: {explain.error_of(failure)}\n{repair}")
    for region, span in zip(find_regions(assignment.reference), recording.plan.spans, strict=True):
        if not region.written and not span.steps:
            place = place_below(where, assignment.reference, region.cell, region.opening + 1)
            raise GraderError(
                f"{place}: the region of Question {region.number} is empty. "
                "Write the solution between its markers."
            )


def require_time(prepared: PreparedAssignment) -> None:
    """Refuse a time limit that a right notebook would exceed."""
    needed = max(each.seconds for each in prepared.reference_runs)
    if needed > prepared.seconds:
        raise GraderError(
            f"solutions/{prepared.name}/assignment.toml: `seconds` is {prepared.seconds:g}, and "
            f"the reference itself takes {needed:.1f}. Raise it, or delete that line for four "
            "times the reference's time."
        )
