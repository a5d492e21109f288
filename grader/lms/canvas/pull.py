"""`grader pull`: an assignment's students and files, into a folder that `grader grade` reads."""

import csv
import io
import re
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote_plus

import msgspec

from grader.errors import GraderError
from grader.files import write_atomically
from grader.intake import file_names
from grader.intake.entries import MB
from grader.intake.pulled import (
    FILES_NAME,
    LIST_NAME,
    ROSTER_NAME,
    Pulled,
    PulledAttempt,
    PulledFile,
    PulledStudent,
    read_list,
)
from grader.intake.spelling import slug
from grader.lms.canvas.client import Client
from grader.lms.canvas.connection import Refused, ReplyLost
from grader.lms.canvas.records import (
    Attachment,
    Attempt,
    CanvasAssignment,
    CanvasGroup,
    CanvasSubmission,
    User,
    own_due,
    source_of,
)
from grader.lms.canvas.summary import MAX_FAILURES_IN_A_ROW, Progress, Summary, listed
from grader.model.submission import Student
from grader.render.text import counted, spreadsheet_text

MAX_FILE_BYTES = 500 * MB


def pull(client: Client, folder: Path, progress: Progress) -> Summary:
    """Bring the folder up to date. A file that is there already is not fetched again."""
    assignment = client.assignment()
    before = _claim(folder, str(client.address))
    users, groups = client.students(), client.groups(assignment)
    submissions = client.submissions("submission_history")
    students = []
    wanted: dict[str, tuple[str, Attachment]] = {}
    for submission in (each for each in submissions.values() if each.user_id in users):
        user = users[submission.user_id]
        # A person's marks are tied to the id, so it outlasts a change of name.
        known = before.get(submission.id)
        own = known.student.id if known else _new_id(assignment, user, submission)
        attempts = []
        for attempt in _attempts_that_count(submission):
            files = _files(own, attempt.attachments)
            wanted |= {file.path: (own, attachment) for file, attachment in files}
            assert attempt.submitted_at
            attempts.append(PulledAttempt(attempt.submitted_at, tuple(file for file, _ in files)))
        students.append(
            PulledStudent(
                student=_student(own, assignment, user, submission, groups.get(user.id)),
                submission_id=submission.id,
                source=source_of(client.address, submission),
                attempt=submission.attempt or 0,
                due_at=own_due(assignment, submission),
                excused=bool(submission.excused),
                attempts=tuple(attempts),
            )
        )
    if not students:
        raise GraderError(f'No student has "{assignment.name}" in Canvas. Is it published?')

    absent = {path: whose for path, whose in wanted.items() if not (folder / path).is_file()}
    failures = _fetch(client, folder, absent, progress)
    write_atomically(folder / ROSTER_NAME, _roster(students))
    _write_list(folder, Pulled(address=str(client.address), students=tuple(students)))

    with_work, fetched = sum(bool(each.attempts) for each in students), len(absent) - len(failures)
    lines = [
        f'Pulled "{assignment.name}" into {folder}: {counted(len(students), "student")}, '
        f"{with_work} with work, {counted(fetched, 'new file')}.",
        *_about(students, before),
    ]
    if others := sum(bool(s.submitted_at) for s in submissions.values() if s.user_id not in users):
        lines.append(f"Left out: {counted(others, 'submission')} of test or former students.")
    if assignment.anonymize_students:
        lines.append("Grading is anonymous, so no student's name or id was stored.")
    return Summary((*lines, *failures), failed=bool(failures))


def _claim(folder: Path, address: str) -> dict[int, PulledStudent]:
    """Make sure that the folder is this assignment's, and give what the last pull found."""
    if not (folder / LIST_NAME).exists():
        if folder.is_file() or any(folder.glob("[!.]*")):
            raise GraderError(f"{folder} holds other files. Choose a new folder with --out.")
        _write_list(folder, Pulled(address=address, students=None))
    pulled = read_list(folder)
    if pulled.address != address:
        raise GraderError(
            f"{folder} was pulled from {pulled.address}. Give each assignment a folder of its own."
        )
    return {each.submission_id: each for each in pulled.students or ()}


def _write_list(folder: Path, pulled: Pulled) -> None:
    write_atomically(folder / LIST_NAME, msgspec.json.format(msgspec.json.encode(pulled)) + b"\n")


def _new_id(assignment: CanvasAssignment, user: User, submission: CanvasSubmission) -> str:
    if assignment.anonymous_grading:
        return f"anon_{submission.id}"
    # As in Canvas's own download, so that results from either go together.
    return f"{slug(user.sortable_name or user.name)}_{user.id}"


def _student(
    own: str,
    assignment: CanvasAssignment,
    user: User,
    submission: CanvasSubmission,
    group: CanvasGroup | None,
) -> Student:
    if assignment.anonymize_students:
        ids = {"canvas_submission": str(submission.id)}
        return Student(own, ids=ids, group=f"Group {group.id}" if group else "")
    known = {
        "canvas": user.id,
        "sis": user.sis_user_id,
        "login": user.login_id,
        "email": user.email,
    }
    ids = {kind: str(value) for kind, value in known.items() if value}
    return Student(own, user.name, ids, (group and group.name) or "")


def _attempts_that_count(submission: CanvasSubmission) -> list[Attempt]:
    """Give the latest attempt, after each earlier one with a file that was not handed in again."""
    if not submission.submitted_at:
        return []
    history = {each.attempt or 0: each for each in submission.submission_history}
    kept: list[Attempt] = [submission]
    for number in sorted(history, reverse=True):
        later = [_name_of(file) for each in kept for file in each.attachments]
        own = (_name_of(file) for file in history[number].attachments)
        if number < (submission.attempt or 0) and not all(
            any(file_names.is_copy_of(other, name) for other in later) for name in own
        ):
            kept.insert(0, history[number])
    return [each for each in kept if each.submitted_at]


def _name_of(file: Attachment) -> str:
    """Give the name that the student chose. Canvas shows a second `loss.py` as `loss-1.py`."""
    shown, sent = file.display_name or file.filename, unquote_plus(file.filename)
    renamed = file_names.original(file_names.stem(shown)) == file_names.stem(sent)
    return re.sub(r"[/\\]", "_", sent if renamed else shown)


def _files(own: str, attachments: Sequence[Attachment]) -> list[tuple[PulledFile, Attachment]]:
    chosen = [_name_of(each) for each in attachments]
    files = []
    for name, attachment in zip(chosen, attachments, strict=True):
        if chosen.count(name) > 1:
            name = re.sub(r"[/\\]", "_", attachment.display_name)
        path = f"{FILES_NAME}/{_safe(own)}/{attachment.id}_{_safe(name)}"
        files.append((PulledFile(name, path), attachment))
    return files


def _safe(name: str) -> str:
    """Give a file name that any disk stores as it is. The end is kept, for its id or suffix."""
    return re.sub(r"[^A-Za-z0-9_.-]|^\.|\.$", "_", name[-60:])


def _fetch(
    client: Client, folder: Path, files: dict[str, tuple[str, Attachment]], progress: Progress
) -> list[str]:
    """Download the files, and give a line for each that could not be."""
    failures, in_a_row = [], 0
    fetched: dict[int, Path] = {}
    with progress("Fetching files", len(files)) as advance:
        for path, (own, attachment) in files.items():
            try:
                # The members of a group have the same attachments.
                copy = fetched.get(attachment.id)
                content = copy.read_bytes() if copy else _download(client, attachment)
                write_atomically(folder / path, content)
                fetched[attachment.id], in_a_row = folder / path, 0
            except (Refused, ReplyLost) as error:
                in_a_row += isinstance(error, ReplyLost)
                if in_a_row == MAX_FAILURES_IN_A_ROW:
                    raise GraderError(f"{error} Pull again to go on.") from None
                failures.append(f"Not fetched: {attachment.display_name} of {own}. {error}")
            advance()
    return failures


def _download(client: Client, attachment: Attachment) -> bytes:
    if not attachment.url or attachment.size is None:
        raise Refused("Canvas does not offer it.")
    if attachment.size > MAX_FILE_BYTES:
        raise Refused(f"It is larger than the limit of {MAX_FILE_BYTES // MB} MB.")
    return client.connection.download(attachment.url, attachment.size)


def _roster(students: Sequence[PulledStudent]) -> bytes:
    """Write the class as a table, for people and for any command that takes a roster."""
    kinds = {"Canvas ID": "canvas", "SIS User ID": "sis", "Login": "login", "Email": "email"}
    text = io.StringIO()
    table = csv.writer(text)
    table.writerow(["Name", *kinds, "Group", "Submitted at", "Due at"])
    for each in students:
        student = each.student
        ids = [student.ids.get(kind, "") for kind in kinds.values()]
        times = (each.attempts[-1].submitted_at if each.attempts else None, each.due_at)
        table.writerow(
            [
                *map(spreadsheet_text, [student.name or student.id, *ids, student.group]),
                *(time.isoformat() if time else "" for time in times),
            ]
        )
    return text.getvalue().encode("utf-8-sig")


def _about(students: Sequence[PulledStudent], before: dict[int, PulledStudent]) -> list[str]:
    pairs = [
        (each, before[each.submission_id]) for each in students if each.submission_id in before
    ]
    return listed(
        {
            "Handed in since the last pull": [
                now.student.id for now, then in pairs if now.source != then.source
            ],
            "Another due date than at the last pull": [
                now.student.id for now, then in pairs if now.due_at != then.due_at
            ],
            "Nothing handed in": [s.student.id for s in students if not (s.attempts or s.excused)],
            "Excused": [each.student.id for each in students if each.excused],
        }
    )
