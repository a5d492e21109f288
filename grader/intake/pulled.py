"""Read the folder that `grader pull` fills. Its list says whose each file is."""

import os
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import msgspec
from msgspec import Struct

from grader.errors import GraderError, some
from grader.intake.entries import Entry, on_disk
from grader.intake.found import Found, latest
from grader.intake.wanted import Wanted
from grader.model.submission import Concern, Origin, Student, Submission

FORMAT = 1
LIST_NAME, ROSTER_NAME, FILES_NAME = "canvas-pull.json", "roster.csv", "files"
_NO_FILE = Entry(("a link or text entry",), "file", load=lambda size: b"")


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
    attempt: int | None = None
    """Canvas's number for the latest, so that a push can tell whether it still is the latest."""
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
    """Give the submissions of a pulled folder and no paths, or else none and all the paths."""
    places = dict.fromkeys(Path(os.path.realpath(_whole_folder(path))) for path in paths)
    folders = [place for place in places if os.path.isfile(place / LIST_NAME)]
    if not folders:
        return [], list(paths)
    # Among others it may be a student's, with a list that claims any name and time.
    if len(places) > 1:
        raise GraderError(
            f"{folders[0]} holds a {LIST_NAME}. If `grader pull` made it, grade it by itself, "
            "and the rest into the same --out. If not, remove that file."
        )
    pulled = read_list(folders[0])
    if pulled.students is None:
        raise GraderError(f"The pull into {folders[0]} did not end. Run `grader pull` again.")
    entries = {"/".join(entry.parts[1:]): entry for entry in on_disk(folders[0])}
    return [_submission(each, pulled.address, entries, wanted) for each in pulled.students], []


def _whole_folder(path: Path) -> Path:
    """Let `FOLDER/*` stand for a pulled folder."""
    return path.parent if path.name in (LIST_NAME, ROSTER_NAME, FILES_NAME) else path


def _submission(
    pulled: PulledStudent, address: str, entries: dict[str, Entry], wanted: Wanted
) -> Submission:
    origin = _origin(pulled, address)
    if not pulled.attempts:
        return Submission(pulled.student, None, due_at=pulled.due_at, origin=origin)
    attempts = [
        Found(pulled.student, _files(each, entries), pulled.source, each.submitted_at, attempt=at)
        for at, each in enumerate(pulled.attempts)
    ]
    found = latest(attempts, wanted).submission(wanted)
    concerns = found.concerns
    # Without a module that the notebook needs, the mark would be low for no fault of the student's.
    files = (file for attempt in pulled.attempts for file in attempt.files)
    if absent := [file.name for file in files if file.path not in entries]:
        concerns += (Concern("not-fetched", f"Not fetched from Canvas: {some(absent, 5)}."),)
    handed = tuple(each for each in found.files if each.path != _NO_FILE.path)
    return replace(found, concerns=concerns, due_at=pulled.due_at, files=handed, origin=origin)


def _origin(pulled: PulledStudent, address: str) -> Origin:
    """Name the latest attempt and any due date that it missed, so that a push sees either move."""
    attempt = pulled.attempt
    if attempt is None:  # Release 0.1.0 wrote the number only at the end of `source`.
        attempt = int(pulled.source.rpartition(" ")[2])
    due, attempts = pulled.due_at, pulled.attempts
    missed = due if due and attempts and attempts[-1].submitted_at > due else None
    return Origin(address, pulled.submission_id, attempt, missed_due=missed, excused=pulled.excused)


def _files(attempt: PulledAttempt, entries: dict[str, Entry]) -> list[Entry]:
    absent = Entry((), "refused", refusal="could not be fetched from Canvas")
    return [entries.get(file.path, absent).at(file.name) for file in attempt.files] or [_NO_FILE]
