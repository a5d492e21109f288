"""Gradescope: writing the bundle, and what its two scripts run there (`python -m` this module)."""

import contextlib
import dataclasses
import os
import stat
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec.structs import replace

from grader.authoring import packaging
from grader.authoring.release import CHECKS, refuse_leaks_in
from grader.cache.store import Cache
from grader.errors import GraderError
from grader.files import in_memory, write_atomically
from grader.grading.data_files import with_files
from grader.grading.engine import Engine, open_engine
from grader.grading.pipeline import grade_submission
from grader.intake import choose_work
from grader.intake.entries import inside, on_disk
from grader.marking.prepared import PreparedAssignment, pack, unpack_prepared
from grader.model.assignment import Assignment
from grader.model.attempt import attempt_of
from grader.model.report import Question, Report
from grader.model.submission import Student, Submission
from grader.render.ci import explained
from grader.render.public_result import render_text
from grader.render.text import visible_text
from grader.results.final import final_report
from grader.sandbox.policy import choose_confinement
from grader.sandbox.run import run_notebook
from grader.student.checking import check_work
from grader.student.own_work import wanted_by
from grader.student.public_checks import FILE, PublicChecks, pack_public_checks, read_public_checks

PREPARED, CACHE, VISIBILITY = "assignment.bin", "cache", "visibility.txt"
Visibility = Literal["after_published", "after_due_date", "visible"]
UNFINISHED = (
    "Grading did not finish. If your notebook is slow or has an endless loop, mend that and submit "
    "again. Otherwise tell your instructor."
)
_LATER = " Its marks are shown later. For feedback now, run `grader check`."
_SHARED_FOLDERS = ("/tmp", "/var/tmp", "/dev/shm", "/run/lock", "/dev/mqueue")
_SPARE_SECONDS = 30
"""Of Gradescope's timeout, for starting and for writing the results."""
OWN_MEMORY_MB = 256
"""Of the container's memory, for the grader beside the notebook."""


def write_bundle(
    assignment: Assignment,
    engine: Engine,
    public_checks: PublicChecks,
    out: Path,
    *,
    visibility: Visibility,
    minutes: int,
    memory_mb: int,
) -> None:
    """Write the zip to upload. It holds the solution."""
    prepared, cache = engine.assignment, engine.cache
    if out.suffix.lower() != ".zip":
        raise GraderError(f"Gradescope takes a zip. End the name {out} with .zip.")
    if out.resolve().is_relative_to(assignment.course / "assignments") or any(
        (folder / FILE).exists() for folder in out.resolve().parents
    ):
        raise GraderError(f"This zip holds the solution, and {out} would go to students.")
    refuse_leaks_in(assignment, public_checks)
    # A notebook is better stopped by us, with a reason, than by the container.
    limits = replace(
        prepared.limits, memory_mb=min(prepared.limits.memory_mb, memory_mb - OWN_MEMORY_MB)
    )
    fits = cache.files_of_fits(reference_run.key for reference_run in prepared.reference_runs)
    files = {
        "setup.sh": packaging.form("setup.sh"),
        "run_autograder": packaging.form("run_autograder", seconds=60 * minutes - _SPARE_SECONDS),
        "not-graded.json": msgspec.json.encode(not_graded(UNFINISHED)),
        PREPARED: pack(replace(with_files(prepared, in_memory), limits=limits)),
        VISIBILITY: visibility.encode(),
        FILE: pack_public_checks(public_checks),
        **packaging.installer(
            assignment, packaging.code_of(assignment, prepared.check_files), CHECKS
        ),
        **{f"{CACHE}/{name}": content for name, content in fits.items()},
    }
    write_atomically(out, packaging.zipped(files))


def not_graded(reason: str, status: str = "error") -> dict[str, Any]:
    """Gradescope has no way to give no score."""
    return {
        "score": 0,
        "output": visible_text(f"NOT GRADED: this 0 is not a mark.\n{reason}"),
        "output_format": "text",
        "extra_data": {"status": status},
    }


def results_of(report: Report, visibility: str) -> dict[str, Any]:
    """Written questions are left to Gradescope's manual grading."""
    if report.score is None:
        return not_graded(" ".join(each.reason for each in report.concerns), report.status)
    written = {question.id for question in report.questions if question.written}
    concerns = [each for each in report.concerns if each.question not in written]
    return {
        "score": report.score,
        "execution_time": round(report.seconds),
        "output": "Your notebook was graded." + ("" if visibility == "visible" else _LATER),
        "output_format": "text",
        "test_output_format": "text",
        "test_name_format": "text",
        "stdout_visibility": "hidden",
        "tests": [_test(report, each, visibility) for each in report.questions if not each.written],
        "extra_data": {
            "status": "needs_review" if concerns else "graded",
            "concerns": [{"question": each.question, "reason": each.reason} for each in concerns],
        },
    }


def _test(report: Report, question: Question, visibility: str) -> dict[str, Any]:
    causes = [
        f"{each.place}: {each.error}" for each in report.problems if question.id in each.blocked
    ]
    concerns = [
        f"For a person to look at: {each.reason}"
        for each in report.concerns
        if each.question == question.id
        or (each.question is None and question.score != question.points)
    ]
    return {
        "name": question.label,
        "score": question.score,
        "max_score": question.points,
        "status": "passed" if question.score == question.points else "failed",
        "output": visible_text("\n\n".join([*causes, *map(explained, question.checks), *concerns])),
        "visibility": visibility,
    }


def rehearse(root: Path) -> None:
    """Run the reference in the new image. That also makes any fit that differs on this machine."""
    prepared, cache = _load(root)
    with open_engine(prepared, confine="never", cache=cache) as engine:
        for reference in engine.references:
            job = dataclasses.replace(reference.job, trusted=True, gives_fits=True)
            with run_notebook(engine.sandbox, job, reference.stored.recording.plan) as run:
                outcomes = reference.judge_of(run).run_checks()
            for check, outcome in outcomes.items():
                if outcome.faulty:
                    verdict = outcome.verdict
                    raise GraderError(
                        f"The reference fails {check.id} in this image, and so would students: "
                        f"{verdict.error or verdict.reason} {verdict.seen}\nBundle on Linux, "
                        "loosen the check's tolerance, or give the autograder more memory."
                    )
    print("The reference passes its checks here.")


def grade(root: Path) -> None:
    """The official marks are written first. What students see at once is then added to them."""
    (prepared, cache), public_checks = _load(root), read_public_checks(root / "source")
    visibility = (root / "source" / VISIBILITY).read_text("ascii")
    read, doubts = choose_work(inside(on_disk(root / "submission")), wanted_by(public_checks))
    submission = Submission(Student("submission"), read, concerns=doubts)
    private = [path for path in root.iterdir() if path.name != "runtime"]
    with (
        _closed_to_others(private),
        open_engine(
            prepared, confine="always", private=private, cache=cache, renders=False
        ) as official,
    ):
        report = final_report(grade_submission(official, submission), attempt_of(submission))
        results = results_of(report, visibility)
        _write(root, results)
        for concern in report.concerns:  # Standard output is for staff.
            print(ascii(f"{concern.question or 'Notebook'}: {concern.reason}")[1:-1])
        print(report.diagnostics.encode("ascii", "backslashreplace").decode(), flush=True)
        if report.score is None or visibility == "visible":
            return
        # A run of its own: the official one would tell of the hidden checks and data.
        reference_run = replace(
            public_checks.prepared.reference_runs[0], key=prepared.reference_runs[0].key
        )
        limits = replace(prepared.limits, seconds=prepared.seconds)
        public = replace(public_checks.prepared, reference_runs=(reference_run,), limits=limits)
        with open_engine(public, cache=cache, sandbox=official.sandbox) as engine:
            public_result = check_work(public_checks, engine, read())
        _write(root, results | {"output": render_text(public_result)})


def _load(root: Path) -> tuple[PreparedAssignment, Cache]:
    return unpack_prepared((root / "source" / PREPARED).read_bytes()), Cache(
        root / "source" / CACHE
    )


def _write(root: Path, results: dict[str, Any]) -> None:
    write_atomically(root / "results" / "results.json", msgspec.json.encode(results))


@contextlib.contextmanager
def _closed_to_others(private: list[Path]) -> Iterator[None]:
    """A container without Landlock leaves only another user and file permissions."""
    with contextlib.ExitStack() as stack:
        confinement = choose_confinement(private)
        if confinement and confinement.user is not None and not confinement.own_root:
            closed = dict.fromkeys([*private, Path.home()], stat.S_IRWXO)
            for path, rights in (closed | dict.fromkeys(_SHARED_FOLDERS, stat.S_IWOTH)).items():
                with contextlib.suppress(OSError):  # The self-test says if it matters.
                    mode = os.stat(path).st_mode
                    os.chmod(path, mode & ~rights)
                    stack.callback(os.chmod, path, mode)
        yield


if __name__ == "__main__":
    try:
        {"rehearse": rehearse, "grade": grade}[sys.argv[1]](Path(sys.argv[2]))
    except GraderError as error:
        sys.exit(str(error))
