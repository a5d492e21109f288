"""Setting up what every command that runs notebooks needs."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

from grader.assignment import Assignment
from grader.grading.cache import Cache
from grader.notebook import Notebook
from grader.sandbox.sandbox import Sandbox
from grader.sandbox.selftest import self_test
from grader.statements import imported_modules

Confine = Literal["always", "where possible", "never"]


@contextlib.contextmanager
def open_sandbox(
    assignments: Sequence[Assignment], cache: Cache, confine: Confine, private: Sequence[Path] = ()
) -> Iterator[Sandbox]:
    """With "always", confinement is tried for real first, and `GraderError` says if it fails."""
    secrets = [
        each.course / folder
        for each in assignments[:1]
        for folder in ("solutions", "autograder_tests", "data", ".git")
    ]
    modules = sorted({name for each in assignments for name in modules_of(each.starter)})
    hidden = [path for path in (*secrets, *private) if path.exists()]
    with Sandbox(cache.folder, confined=confine != "never", private=hidden, modules=modules) as box:
        if confine == "always":
            self_test(box)
        elif box.confinement and box.confinement.user is not None:
            # Another user may be unable to read this Python, and the code is the course's own.
            box.confinement = None
        yield box


def modules_of(starter: Notebook) -> set[str]:
    """Imported ahead of every run. Not the reference's imports: those are part of the answer."""
    return {
        name
        for cell in starter.cells
        if cell.kind == "code"
        for name in imported_modules(cell.source)
    }
