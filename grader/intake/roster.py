"""Read the class list from an LMS's gradebook export or a plain table."""

import re
import unicodedata
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Literal

from grader.errors import GraderError
from grader.intake import worksheet
from grader.intake.spelling import in_moodle, slug
from grader.intake.table import candidate_tables
from grader.intake.times import is_day_first, parse_time
from grader.model.submission import Student

MAX_TITLE_ROWS = 30

# The kinds of id, in the order in which they are preferred as a student's own.
ID_KINDS = ("id", "login", "sis", "github", "email", "canvas", "moodle")
_HEADINGS = {
    "id": "id, student id, user id, uid, netid, sid, number",
    "login": "username, user name, user, login, login id, sis login id, lms user id",
    "sis": "sis user id, sis id, orgdefinedid, id number, student number, student no, "
    "matriculation number, matrikelnummer",
    "github": "github, github username, github handle, github login, github user",
    "email": "email, email address, mail, student email, e-mail-adresse, adresse de courriel",
    "canvas": "canvas user id, canvas id",
    "moodle": "identifier",
    "name": "name, full name, student name, student, nombre",
    "first": "first name, given name, first, forename, vorname, prénom",
    "last": "last name, surname, family name, last, nachname, nom",
    "group": "group, group name, team, team name, gruppe, groupe, grupo",
    "section": "section, sections",
    "status": "status",
    "role": "role",
    "time": "submitted at, submission time, last modified (submission)",
    "due": "due at, due date",
    "grade": "grade",
    "maximum": "maximum grade",
    "changeable": "grade can be changed",
    "graded_at": "last modified (grade)",
}
_FIELDS = {slug(each): field for field, text in _HEADINGS.items() for each in text.split(",")}
_STAFF = ("teacher", "instructor", "hta", "ta")
_NOBODY = ("", "total", "average")

Kind = Literal["canvas", "moodle", "blackboard", "brightspace", "plain"]


@dataclass(frozen=True, slots=True)
class RosterRow:
    line: int
    student: Student
    spellings: frozenset[str]
    """The name, family name first and last."""
    cells: list[str]
    submitted_at: datetime | None
    unread_time: str
    status: str
    due_at: datetime | None
    unread_due: str


@dataclass(frozen=True)
class Roster:
    path: Path
    kind: Kind
    header: list[str]
    columns: dict[str, int]
    """The column of each field that was recognised."""
    rows: list[RosterRow]
    points: list[str]
    """Canvas's row of points possible, if there is one."""
    doubt: str = ""
    """For the instructor: why its times were not used."""

    def cell(self, row: RosterRow, field: str) -> str:
        return row.cells[self.columns[field]] if field in self.columns else ""


def read_roster(path: Path) -> Roster:
    header, lines = _table(path)
    table = [cells for _, cells in lines]
    kind, columns = _columns(header, table)
    dated = [columns[field] for field in ("time", "due") if field in columns]
    if kind == "plain" and not dated and worksheet.is_rearranged(header, table):
        raise GraderError(
            f"{path} looks like a Moodle grading worksheet whose columns were moved, removed or "
            "typed in, so its times cannot be told apart. Download it again, and give it unchanged."
        )
    day_first = is_day_first(cells[at] for cells in table for at in dated)
    rows, points = list[RosterRow](), list[str]()
    for line, cells in lines:
        if any(cells[len(header) :]) and kind == "plain":
            raise GraderError(
                f"{path}, line {line}: more cells than the header has. "
                "Put quotes around a name that holds the separator."
            )
        if any("\n" in cells[index] for index in columns.values()):
            raise GraderError(
                f"{path}, line {line}: a cell runs over several lines. "
                "Close its quote, or take the line break out."
            )
        label = slug(cells[columns.get("name", columns.get("last", 0))])
        # In any language, Canvas's is the row of numbers above the students that has no id.
        is_nobodys = kind == "canvas" and not rows and not cells[columns["canvas"]]
        if label == "pointspossible" or (is_nobodys and any(cell[:1].isdigit() for cell in cells)):
            points = cells
        elif cells != header and (
            row := _row(f"{path}, line {line}", line, kind, cells, columns, day_first)
        ):
            rows.append(row)
    if not rows:
        raise GraderError(f"{path} has a header but lists no student.")
    doubt = ""
    if kind == "moodle":
        if worksheet.may_have_swapped_times(header, table, columns):
            rows = [_with_either_time(row, columns) for row in rows]
            doubt = (
                f'{path}: the columns "{header[columns["time"]]}" and '
                f'"{header[columns["graded_at"]]}" may have traded places, so no time of '
                "submission was taken from them. Download the worksheet again, or grade with a "
                f'copy in which you add "({header[columns["grade"]]})" to the heading of the '
                "time of grading. Export with the file as it came."
            )
        rows = _with_empty_due_dates_doubted(rows, columns)
    return Roster(path, kind, header, columns, _distinct(path, rows), points, doubt)


def _table(path: Path) -> tuple[list[str], list[tuple[int, list[str]]]]:
    """The header, and the numbered rows below it, of the reading with the clearest header."""
    best = None
    for table in candidate_tables(path):
        lines = ((number, cells) for number, cells in enumerate(table, 1) if any(cells))
        top = list(islice(lines, MAX_TITLE_ROWS))
        for index, (_, cells) in enumerate(top):
            score = _clarity(cells, [row for _, row in top[index + 1 : index + 4]])
            if score and (best is None or score > best[0]):
                best = (score, cells, top[index + 1 :], lines)
    if best is None:
        raise GraderError(
            f"{path} has no header that says who the students are. Give it a column headed "
            "ID, Username, Email or Name, or use the LMS's own export with its columns unchanged."
        )
    _, header, top, rest = best
    return header, [(n, cells + [""] * (len(header) - len(cells))) for n, cells in (*top, *rest)]


def _clarity(cells: list[str], below: list[list[str]]) -> int:
    fields = {_FIELDS.get(slug(cell)) for cell in cells} - {None}
    if not worksheet.PARTICIPANT.fullmatch(cells[0]) and worksheet.find_columns(cells, below):
        return sum(map(bool, cells))
    return len(fields) if fields & {*ID_KINDS, "name", "last"} else 0


def _columns(header: list[str], rows: list[list[str]]) -> tuple[Kind, dict[str, int]]:
    slugs = [slug(cell) for cell in header]
    columns: dict[str, int] = {}
    for index, heading in enumerate(slugs):
        if field := _FIELDS.get(heading):
            # "ID" beside "Student ID": both are ids, and neither may be lost.
            columns.setdefault("sis" if field == "id" and "id" in columns else field, index)
    if "graded_at" in columns and "moodle" in columns:
        return "moodle", columns
    if translated := worksheet.find_columns(header, rows, columns.get("group")):
        taken = translated.values()
        ids = {field: at for field, at in columns.items() if field in ID_KINDS and at not in taken}
        return "moodle", ids | translated
    if "id" in slugs and ("sisloginid" in slugs or {"student", "section"} <= set(slugs)):
        columns.pop("id")
        return "canvas", columns | {"canvas": slugs.index("id")}
    if "canvas" in columns:
        if "userid" in slugs:
            columns["sis"] = columns.pop("id")
        return "canvas", columns
    if "moodle" in columns and not all(
        re.fullmatch(r"Participant \d+", cells[columns["moodle"]]) for cells in rows
    ):
        columns.setdefault("id", columns.pop("moodle"))
    if "orgdefinedid" in slugs or "endoflineindicator" in slugs:
        return "brightspace", columns
    if "login" in columns and any("[total pts" in cell.lower() for cell in header):
        return "blackboard", columns
    if "name" in columns and "first" in columns and "last" not in columns:
        columns["last"] = columns.pop("name")
    return "plain", columns


def _row(
    place: str,
    line: int,
    kind: Kind,
    cells: list[str],
    columns: dict[str, int],
    day_first: bool | None,
) -> RosterRow | None:
    said = {
        field: " ".join(unicodedata.normalize("NFC", cells[at]).split())
        for field, at in columns.items()
    }
    if said.get("role", "").lower() in _STAFF:
        return None
    # pandas writes the id 4021 as 4021.0 if its column has a gap.
    ids = {each: re.sub(r"^(\d+)\.0$", r"\1", said[each]) for each in ID_KINDS if said.get(each)}
    if kind == "brightspace":
        ids = {each: value.removeprefix("#") for each, value in ids.items() if value != "#"}
    if participant := worksheet.PARTICIPANT.fullmatch(ids.get("moodle", "")):
        ids["moodle"] = unicodedata.normalize("NFKC", participant[2])
    for value in ids.values():
        if re.fullmatch(r"\d[.,]\d+E\+\d+", value):
            raise GraderError(
                f"{place}: a spreadsheet has rounded an id to {value}. "
                "Export the roster again, or format that column as text."
            )
    first, last = said.get("first", ""), said.get("last", "")
    name = said.get("name") or f"{first} {last}".strip()
    if not (first or last):
        last, comma, first = (part.strip() for part in name.partition(","))
        if not comma:
            first, _, last = name.rpartition(" ")
    spellings = frozenset(map(str.strip, (name, f"{first} {last}", f"{last} {first}"))) - {""}
    if kind in ("canvas", "moodle"):
        if not ids.get(kind, "").isdecimal() and kind == "moodle" and said.get("graded_at"):
            raise GraderError(
                f'{place}: "{said["moodle"]}" is not a participant\'s identifier. '
                "Download the worksheet again."
            )
        if not ids.get(kind, "").isdecimal() or (kind == "canvas" and _is_test(spellings, ids)):
            return None
        # As the download spells it, so that an id stays the same when a missing student hands in.
        anonymous = in_moodle(participant[1]) if participant else "Participant"
        label = slug(last + first) if kind == "canvas" else name or anonymous
        own = f"{label}_{ids[kind]}"
    elif slug(own := next(iter(ids.values()), name)) in _NOBODY and name in ("", own):
        return None
    status = said.get("status", "") if kind == "moodle" else ""
    time, unread_time = _time(place, kind, said.get("time", ""), day_first)
    spelled_due = worksheet.extension_of(status) or said.get("due", "")
    due, unread_due = _time(place, kind, spelled_due, day_first)
    student = Student(own, name, ids, said.get("group", ""))
    return RosterRow(line, student, spellings, cells, time, unread_time, status, due, unread_due)


def _is_test(spellings: frozenset[str], ids: dict[str, str]) -> bool:
    """Tell Canvas's test student, whose name is translated but whose login is always a hash."""
    is_hash = re.fullmatch(r"[0-9a-f]{40}", ids.get("login", ""))
    return "sis" not in ids and bool(is_hash or "Test Student" in spellings)


def _time(place: str, kind: Kind, cell: str, day_first: bool | None) -> tuple[datetime | None, str]:
    spelled = cell.strip("-")
    time = parse_time(spelled, day_first=day_first) if spelled else None
    if spelled and not time and kind != "moodle":
        raise GraderError(
            f'{place}: "{spelled}" is not clearly one day and time. Write it like 2031-02-03 16:05.'
        )
    return time, "" if time else spelled


def _with_either_time(row: RosterRow, columns: dict[str, int]) -> RosterRow:
    either = " or ".join(row.cells[columns[field]] for field in ("time", "graded_at"))
    return replace(row, submitted_at=None, unread_time=either)


def _with_empty_due_dates_doubted(
    rows: list[RosterRow], columns: dict[str, int]
) -> list[RosterRow]:
    """Moodle leaves the cell empty both where an override keeps the due date and removes it."""
    dues = [row.due_at.timestamp() for row in rows if row.due_at]
    if "due" not in columns or not dues:
        return rows
    first = min(dues)

    def is_open(row: RosterRow) -> bool:
        may_be_late = row.submitted_at is not None and row.submitted_at.timestamp() > first
        return may_be_late and not (row.due_at or row.unread_due)

    return [replace(row, unread_due="empty") if is_open(row) else row for row in rows]


def _facts(row: RosterRow) -> tuple[object, ...]:
    return row.student, row.submitted_at, row.due_at


def _distinct(path: Path, rows: list[RosterRow]) -> list[RosterRow]:
    """A student who is listed twice, as for two sections, counts once."""
    kept: dict[str, RosterRow] = {}
    for row in rows:
        earlier = kept.setdefault(row.student.id, row)
        same = _facts(earlier) == _facts(row)
        if earlier is not row and not (same and row.student.ids):
            raise GraderError(
                f'{path}, lines {earlier.line} and {row.line}: both are "{row.student.id}". '
                "Give each student one row, with an id of their own."
            )
    return list(kept.values())
