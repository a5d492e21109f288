"""The folder that `grader pull` fills. Its list says whose each file is, so nothing is guessed."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

import msgspec
from msgspec import Struct

from grader.errors import GraderError
from grader.intake import names
from grader.intake.entries import Entry, on_disk
from grader.intake.found import Found, latest
from grader.intake.wanted import Wanted
from grader.intake.work import choose_work
from grader.model.submission import Student, Submission

FORMAT = 1
LIST_NAME = "canvas-pull.json"


class PulledFile(Struct, frozen=True):
    name: str
    """As the student called it."""
    path: str
    """Where it is kept, from the pulled folder."""


class PulledAttempt(Struct, frozen=True):
    submitted_at: datetime
    files: tuple[PulledFile, ...]
    """Empty for a link or a text entry."""


class PulledStudent(Struct, frozen=True, kw_only=True):
    student: Student
    submission_id: int
    source: str
    """Names the latest attempt, so that a push can tell whether it still is the latest."""
    due_at: datetime | None
    excused: bool
    attempts: tuple[PulledAttempt, ...]
    """Oldest first."""


class Pulled(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    address: str
    students: tuple[PulledStudent, ...] | None
    """None until the first pull has ended."""


class _Versioned(Struct):
    format: int


def read_list(folder: Path) -> Pulled:
    """Read what a pulled folder says of itself."""
    file = folder / LIST_NAME
    content = file.read_bytes()
    try:
        if msgspec.json.decode(content, type=_Versioned).format > FORMAT:
            raise GraderError(f"{file} is from a later release. Upgrade notebook-grader.")
        return msgspec.json.decode(content, type=Pulled)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise GraderError(f"{file} is damaged ({error}). Pull into a new folder.") from error


def take_pulled(paths: Sequence[Path], wanted: Wanted) -> tuple[list[Submission], list[Path]]:
    """Give the submissions of the pulled folders among `paths`, and the paths that remain.

    `FOLDER/*` stands for the folder. Only a path of the call counts, never one that a student made.
    """
    named = (path.parent if path.name == LIST_NAME else path for path in paths)
    folders = dict.fromkeys(path.resolve() for path in named if (path / LIST_NAME).is_file())
    submissions = []
    for folder in folders:
        pulled = read_list(folder)
        if pulled.students is None:
            raise GraderError(f"The pull into {folder} did not end. Run `grader pull` again.")
        entries = {"/".join(entry.parts[1:]): entry for entry in on_disk(folder)}
        submissions += [_submission(each, entries, wanted) for each in pulled.students]
    others = [
        path for path in paths if not folders.keys() & {path.resolve(), path.resolve().parent}
    ]
    return submissions, others


def _submission(pulled: PulledStudent, entries: dict[str, Entry], wanted: Wanted) -> Submission:
    if not pulled.attempts:
        excuse = ("Excused in Canvas.",) if pulled.excused else ()
        return Submission(pulled.student, None, concerns=excuse, due_at=pulled.due_at)
    attempts = [
        Found(pulled.student, _files(each, entries), pulled.source, each.submitted_at, attempt=at)
        for at, each in enumerate(pulled.attempts)
    ]
    found = latest(attempts, wanted)
    read, concerns = choose_work(found.files, wanted)
    # Without a module that the notebook needs, the mark would be low for no fault of the student's.
    files = (file for attempt in pulled.attempts for file in attempt.files)
    if absent := [file.name for file in files if file.path not in entries]:
        concerns += (f"Not fetched from Canvas: {names.some(absent, 5)}.",)
    return Submission(
        pulled.student,
        read,
        pulled.source,
        found.submitted_at,
        found.concerns + concerns,
        due_at=pulled.due_at,
    )


def _files(attempt: PulledAttempt, entries: dict[str, Entry]) -> list[Entry]:
    absent = Entry((), "refused", refusal="could not be fetched from Canvas")
    no_file = Entry(("a link or text entry",), "file", load=lambda size: b"")
    return [entries.get(file.path, absent).at(file.name) for file in attempt.files] or [no_file]
