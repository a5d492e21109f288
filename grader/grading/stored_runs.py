"""Take in a submission's files, and find whether a stored run still stands for them."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from grader.cache.store import digest
from grader.errors import Unreadable
from grader.log import suppress_and_log
from grader.model.attempt import Attempt, attempt_of
from grader.model.report import Report
from grader.model.submission import Submission
from grader.results.gradebook import Gradebook
from grader.store import submitted_files

MAX_KEPT_BYTES = 100_000_000
"""Of one student's files, for markers to download."""


class HandIn(NamedTuple):
    """A submission whose files have been read, and copied to the results folder."""

    submission: Submission
    files: dict[str, bytes]
    attempt: Attempt
    inputs_digest: str
    """Of the files and the assignment. Empty unless every byte could be read."""


def take_in(submission: Submission, book: Gradebook, rubric: str, with_roster: bool) -> HandIn:
    """`rubric` is the prepared assignment's digest."""
    files = _read_files(submission)
    files_digest = submitted_files.keep(book.path, files)
    attempt = replace(attempt_of(submission), files_digest=files_digest, with_roster=with_roster)
    is_missing = submission.read is None
    is_whole = len(files) == len(attempt.files) and (bool(files) or is_missing)
    inputs = digest(files_digest, is_missing, rubric) if is_whole else ""
    return HandIn(submission, files, attempt, inputs)


def stored_for(hand_in: HandIn, book: Gradebook) -> tuple[Report, Attempt] | None:
    """Give the student's stored run with the attempt, if it was made from these very inputs."""
    submission, _, attempt, inputs = hand_in
    stored = book.run(submission.student.id)
    if not (stored and inputs and stored.inputs_digest == inputs):
        return None
    if stored.status == "unreadable" and _can_be_read(submission):
        return None
    known = book.ledger.records[submission.student.id].attempt
    concerns = attempt.concerns + tuple(each for each in known.concerns if each.question)
    attempt = replace(attempt, concerns=concerns, contents_digest=known.contents_digest)
    return replace(stored, student=submission.student), attempt


def all_stored(
    submissions: Sequence[Submission], book: Gradebook, rubric: str, with_roster: bool
) -> list[tuple[Report, Attempt]] | None:
    """Give every submission's stored run and its attempt, or None if any must be graded."""
    found = []
    for submission in submissions:
        if not (stored := stored_for(take_in(submission, book, rubric, with_roster), book)):
            return None
        found.append(stored)
    return found


def is_settled(report: Report) -> bool:
    """Tell whether a report can stand. Trouble such as a missing package may be gone by now."""
    if report.score is None:
        return report.status in ("missing", "unreadable")
    return all(each.question for each in report.concerns)


def _can_be_read(submission: Submission) -> bool:
    """A file may have been out of reach for a moment only."""
    try:
        return bool(submission.read and submission.read().cells())
    except Unreadable:
        return False


def _read_files(submission: Submission) -> dict[str, bytes]:
    """Read what was handed in, the smallest files first, as far as there is room."""
    files, room = {}, MAX_KEPT_BYTES
    for each in sorted(submission.files, key=lambda each: each.size):
        with suppress_and_log(f"No copy is kept of a file in {submission.source}", Unreadable):
            files[each.path] = each.read(room)
            room -= each.size
    return files
