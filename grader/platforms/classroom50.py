"""Classroom 50: writing the bundle, and what it runs in a checkout (`python -m` this module)."""

import hashlib
import math
import os
import sys
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from grader.authoring import packaging
from grader.authoring.release import public_core
from grader.errors import GraderError, Unreadable
from grader.files import FileOnDisk, in_memory, write_atomically
from grader.grading.data_files import Files, with_files
from grader.grading.engine import open_engine
from grader.intake import choose_work
from grader.intake.entries import inside, on_disk
from grader.model.assignment import Assignment
from grader.model.report import Question
from grader.render.ci import explained
from grader.render.public_result import PublicResult, render_card, render_text
from grader.student import checking, own_work
from grader.student.public_checks import FILE, PublicChecks, pack_public_checks, read_public_checks

MAX_BYTES = 10 * 2**20 - 2**16
"""What Classroom 50 fetches of a bundle, less room for its archive's headers."""


def write_bundle(assignment: Assignment, public_checks: PublicChecks, out: Path) -> None:
    """Anyone can read these bundles, so it holds no more than a released folder does."""
    files = {
        "autograder.py": packaging.form("autograder.py"),
        **public_core(assignment, public_checks),
    }
    if sum(map(len, files.values())) > MAX_BYTES:
        files[FILE] = pack_public_checks(_with_files(public_checks, _by_digest))
    if (size := sum(map(len, files.values()))) > MAX_BYTES:
        raise GraderError(
            f"Even without its data this bundle has {size / 2**20:.1f} MiB, and Classroom 50 "
            "fetches at most 10. Have the public checks read smaller results and files."
        )
    ours = {name.split("/")[0] for name in files}
    there = {path.name for path in out.glob("[!.]*")}
    if there and not (there == ours and (out / FILE).exists()):
        raise GraderError(
            f"{out} holds other files, and all of it would be public. Choose another."
        )
    for name, content in files.items():
        write_atomically(out / name, content)


def _with_files(public_checks: PublicChecks, moved: Callable[[Files], Files]) -> PublicChecks:
    return replace(public_checks, prepared=with_files(public_checks.prepared, moved))


def _by_digest(files: Files) -> Files:
    """Refer to the data in the student's checkout. Its README is not released as it is."""
    return {
        name: FileOnDisk(name, len(content), hashlib.sha256(bytes(content)).hexdigest())
        if name.casefold() != "readme.md"
        else content
        for name, content in files.items()
    }


def result_of(public_result: PublicResult, environment: Mapping[str, str]) -> dict[str, Any]:
    tests = [_test(question) for question in public_result.report.questions]
    return {
        "schema": "classroom50/result/v1",
        "classroom": environment["CLASSROOM"],
        "assignment": environment["ASSIGNMENT"],
        "submission": environment["SUBMISSION_TAG"],
        "commit": environment["COMMIT_URL"],
        "release": environment["RELEASE_URL"],
        "review": environment.get("REVIEW_URL") or environment["COMMIT_URL"],
        "datetime": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        "score": sum(test["score"] for test in tests),
        "max-score": sum(test["max-score"] for test in tests),
        "tests": tests,
    }


def _test(question: Question) -> dict[str, Any]:
    """Only whole numbers are allowed. Rounding never turns a slip into full marks."""
    score, most = question.score or 0.0, math.ceil(question.points)
    passed = score == question.points
    return {
        "test-name": question.label,
        "passed": passed,
        "score": most if passed else min(math.floor(score + 0.5), most - 1),
        "max-score": most,
        "exact-score": question.score,
        "message": "\n\n".join(map(explained, question.checks)),
    }


def main(bundle: Path) -> None:
    """The checks and data are the bundle's, whatever the student did to those in the checkout."""
    try:
        public_checks = _with_files(read_public_checks(bundle), in_memory)
    except OSError as error:
        raise GraderError(
            f"{error.filename} is missing or was changed. Restore it from the template, and push."
        ) from None
    files = inside(on_disk(Path.cwd(), ignore={str(bundle)}))
    try:
        work = choose_work(files, own_work.wanted_by(public_checks))[0]()
    except Unreadable as error:
        public_result = checking.refused(
            public_checks, f"{public_checks.prepared.name}.ipynb", str(error)
        )
    else:
        with open_engine(public_checks.prepared, trusted=True) as engine:
            public_result = checking.check_work(public_checks, engine, work)
    sys.stdout.buffer.write(render_text(public_result).encode())
    if public_result.status == "error":
        raise GraderError("A check failed, so no score is given.")
    write_atomically(Path("release-body.md"), f"{render_card(public_result)}\n".encode())
    write_atomically(Path("result.json"), msgspec.json.encode(result_of(public_result, os.environ)))


if __name__ == "__main__":
    try:
        main(Path(sys.argv[1]))
    except GraderError as error:
        sys.exit(str(error))
