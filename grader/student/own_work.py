"""Find and read a student's work in a released folder, as official grading would take it."""

from collections.abc import Sequence
from pathlib import Path

from grader.errors import GraderError, Unreadable
from grader.intake import Wanted, choose_work, modules, wanted_for
from grader.intake.entries import inside, on_disk
from grader.model.submission import Concern, Work
from grader.notebook.file import MAX_BYTES
from grader.student.public_checks import PublicChecks
from grader.student.starter import starter_with_feedback


def wanted_by(public_checks: PublicChecks) -> Wanted:
    prepared = public_checks.prepared
    given = prepared.reference_runs[0].files
    return wanted_for(prepared.name, starter_with_feedback(prepared), given, prepared.hand_in)


def read_folder(folder: Path, public_checks: PublicChecks) -> tuple[Work, tuple[Concern, ...]]:
    """Read a set of files as official grading would, with any doubt about which are the work."""
    read, doubts = choose_work(inside(on_disk(folder.resolve())), wanted_by(public_checks))
    try:
        return read(), doubts
    except Unreadable as error:
        raise GraderError(str(error)) from None


def find_notebook(folder: Path, public_checks: PublicChecks) -> Path:
    """The one that official grading would take, if the folder's notebooks were handed in."""
    listed = {path: on_disk(path.resolve()) for path in sorted(folder.iterdir()) if path.is_file()}
    entries = {path: each for path, each in listed.items() if each and each[0].is_notebook}
    if not entries:
        raise GraderError(f"{folder} has no notebook. Name yours: grader check FILE.ipynb")
    read, _ = choose_work([e for each in entries.values() for e in each], wanted_by(public_checks))
    try:
        chosen = read().filename
    except Unreadable as error:
        raise GraderError(str(error)) from None
    return next(path for path, each in entries.items() if each[0].name == chosen)


def read_work(path: Path, shown_as: str, hand_in: Sequence[str] = ()) -> Work:
    """Read a notebook, the modules beside it that it imports, and the files to `hand_in`."""
    with path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    return work_beside(path.parent, shown_as, content, hand_in)


def work_beside(home: Path, shown_as: str, content: bytes, hand_in: Sequence[str]) -> Work:
    try:
        used = modules.imported(content, lambda n: on_disk(home / f"{n}.py") + on_disk(home / n))
        helpers = {e.path: e.read(modules.MAX_MODULE_BYTES) for e in used}
        helpers |= {n: (home / n).read_bytes() for n in hand_in if (home / n).is_file()}
        return Work(shown_as, content, helpers)
    except Unreadable as error:
        raise GraderError(str(error)) from None
