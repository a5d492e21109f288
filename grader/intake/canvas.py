"""Parse the file names in a Canvas download, of an assignment or of a quiz."""

import math
import re
import statistics
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

from grader.intake import file_names
from grader.intake.entries import Items
from grader.intake.found import Found, could_be_graded, is_returned
from grader.intake.spelling import slug
from grader.model.submission import Concern, Origin, Student

_END = r"_(?:(?P<attachment>{0})_(?P<file>.+)|(?P<entry>(?:text|link)\.html))"
_ANONYMOUS = re.compile(
    r"(?P<late>LATE_)?(?P<name>anon)_(?P<id>[A-Za-z0-9]{5})" + _END.format(r"\d+")
)
_QUIZ = re.compile(
    r"(?P<name>[-a-z0-9_]*?)(?P<id>\d{1,19})_question_\d+_(?P<attachment>\d{1,19})_(?P<file>.+)"
)
_NAMED = tuple(
    re.compile(
        rf"(?P<name>[^ A-Z.]*?)(?P<late>_LATE|_late)?_(?P<id>{number})" + _END.format(number)
    )
    # Long numbers first, for a group named like team_1.
    for number in (r"[1-9]\d{2,18}", r"[1-9]\d{0,18}")
)
NAMES = (_ANONYMOUS, _QUIZ, *_NAMED)
_A_CLASS = 5
"""This many different names that each have a number of their own are people's, not groups'."""


@dataclass(frozen=True)
class _Upload:
    """One way to read a file's name."""

    listed: str
    """The whole name in the download."""
    name: str
    user: str
    attachment: int
    """0 for a text or a link."""
    file: str
    late: bool
    anonymous: bool
    rival: str = ""
    """Another user whose file it could as well be."""


def is_anonymous(student: Student) -> bool:
    """Tell whether Canvas hid who this is, in its zip or from a pull."""
    return "canvas_anonymous" in student.ids or "canvas_submission" in student.ids


def read_canvas(items: Items, place: str, users: Collection[str]) -> Iterable[Found]:
    """Remove Canvas's files from `items`, and give their hand-ins. `users` holds known ids."""
    files = (name for name, entries in items.items() if len(entries[0].parts) == 1)
    uploads = _chosen([each for name in files if (each := _readings(name, users))], users)
    if not _is_canvas(uploads, items):
        return
    students: dict[str, list[_Upload]] = {}
    for upload in uploads:
        students.setdefault(upload.user, []).append(upload)
    for number, own in students.items():
        taken = {each: [e.at(each.file) for e in items.pop(each.listed)] for each in own}
        uploaded = [each for each in own if len(own) == 1 or not is_returned(taken[each][0])]
        current = _current(uploaded or own)
        last = next((e for e in reversed(current) if taken[e][0].is_notebook), current[-1])
        student = Student(f"{last.name}_{number}", last.name, {"canvas": number})
        if last.anonymous:
            student = Student(f"anon_{number}", ids={"canvas_anonymous": number})
        doubts: tuple[Concern, ...] = ()
        if all(each.rival for each in own):
            # Without an id, no upload can take it to the wrong one.
            student = Student(student.id, last.name)
            reason = (
                f"The file's name fits Canvas's user {number} and user {last.rival} alike. "
                "Grade again with the gradebook as --roster."
            )
            doubts = (Concern("uncertain-student", reason),)
        yield Found(
            student,
            [entry for each in current for entry in taken[each]],
            place + last.listed,
            marked_late=any(each.late for each in current),
            concerns=doubts,
            attempt=current[-1].attachment,
            origin=Origin(attachment=last.attachment, flagged_late=last.late),
        )


def _readings(listed: str, users: Collection[str]) -> list[_Upload]:
    """Read a name in each way that Canvas could have meant, the plainest first."""
    matches = [match for pattern in NAMES if (match := pattern.fullmatch(listed))]
    if not matches:
        return []
    # What the student called the file comes last, and may look like any of the patterns.
    match = matches[0] if matches[0].re is not _QUIZ else min(matches, key=lambda m: m.start("id"))
    said = match.groupdict()
    upload = _Upload(
        listed,
        said["name"],
        said["id"],
        int(said["attachment"] or 0),
        said["file"] or said["entry"],
        bool(said.get("late")),
        match.re is _ANONYMOUS,
    )
    if match.re is _QUIZ:
        # Nothing stands between the name, which may end in a digit, and the id.
        digits = upload.user
        cut = next((at for at in range(len(digits)) if digits[at:] in users), 0)
        return [replace(upload, name=slug(upload.name + digits[:cut]), user=digits[cut:])]
    # In team_101_4021_88107_lab.ipynb, either the name ends in a number or the file starts so.
    shifted = re.fullmatch(r"(?:(\d{1,19})_(.+)|(?:text|link)\.html)", said["file"] or "")
    if not shifted or upload.late or upload.anonymous:
        return [upload]
    name, user = f"{upload.name}_{upload.user}", str(upload.attachment)
    attachment, file = int(shifted[1] or 0), shifted[2] or upload.file
    return [upload, replace(upload, name=name, user=user, attachment=attachment, file=file)]


def _chosen(readings: list[list[_Upload]], users: Collection[str]) -> list[_Upload]:
    """Settle each name by the roster, or else by what the other names look like."""
    clear = [each[0].attachment for each in readings if len(each) == 1 and each[0].attachment]
    usual = statistics.median(clear) if clear else None
    holders = Counter(name for name, _ in {(each[0].name, each[0].user) for each in readings})

    def choice(plain: _Upload, shifted: _Upload) -> _Upload:
        if (plain.user in users) != (shifted.user in users):
            return plain if plain.user in users else shifted
        if usual and shifted.attachment:
            # Canvas numbers attachments in turn, so those of one assignment lie close together.
            return min(plain, shifted, key=lambda each: abs(math.log(each.attachment / usual)))
        is_series = holders[plain.name] > 1 or "_" in plain.name
        is_later = not shifted.attachment or shifted.attachment > plain.attachment
        if is_later and is_series:
            return shifted
        is_open = is_later and shifted.attachment and len(holders) < _A_CLASS
        return replace(plain, rival=shifted.user) if is_open else plain

    return [each[0] if len(each) == 1 else choice(*each) for each in readings]


def _is_canvas(uploads: list[_Upload], items: Items) -> bool:
    """People name files like ada_2031_11_lab.ipynb too, but Canvas gives an id to one person."""
    people = {(each.name, each.user) for each in uploads}
    ids = {each.user for each in uploads}
    others = sum(map(could_be_graded, items.values())) - sum(
        could_be_graded(items[each.listed]) for each in uploads
    )
    notebooks = {
        file_names.original(file_names.stem(e.file))
        for e in uploads
        if file_names.is_notebook(e.file)
    }
    one_prefix = len(people) == 1 and len(notebooks) > 2
    # A few may have changed their name between two downloads that were unpacked together.
    renamed = len(people) - len(ids)
    return renamed <= len(ids) // 10 and others <= len(uploads) and not one_prefix


def _current(uploads: list[_Upload]) -> list[_Upload]:
    """Oldest first, without those that were uploaded again: lab.ipynb, then lab-1.ipynb."""
    files = {each.file for each in uploads}
    current = {}
    for upload in sorted(uploads, key=lambda each: each.attachment):
        stem = file_names.stem(upload.file)
        first = file_names.original(stem) + upload.file[len(stem) :]
        current[first if first in files else upload.file] = upload
    return sorted(current.values(), key=lambda each: each.attachment)
