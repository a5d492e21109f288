"""Write the table of marks that each LMS imports."""

import csv
import io
import re
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime

from grader.errors import GraderError, some
from grader.intake.roster import Roster
from grader.intake.worksheet import is_no
from grader.lms.columns import Column, find_column, parse_number
from grader.lms.marks import FinalMark
from grader.render.text import number, spreadsheet_text

Table = tuple[list[list[str]], list[list[str]]]
"""The heading rows, and a row for each student."""

_EXCUSED = frozenset({"ex", "n/a", "exempt", "excused"})


def table(
    to: str,
    marks: list[FinalMark],
    roster: Roster | None,
    asked: str | None,
    out_of: float | None,
    notices: list[str],
) -> tuple[bytes, int]:
    """The file, and the number of marks in it."""
    if asked and to in ("moodle", "nbgrader"):
        raise GraderError(f"A file for {to} has one place for a mark. Leave out --column.")
    if out_of and to in ("moodle", "nbgrader"):
        raise GraderError(f"A file for {to} has its own maximum. Leave out --out-of.")
    if to == "moodle":
        head, rows = _moodle(marks, roster, notices)
    elif to == "nbgrader":
        head, rows = _nbgrader(marks)
    else:
        column = find_column(to, roster, asked, marks[0])
        write = {"canvas": _canvas, "blackboard": _blackboard, "brightspace": _brightspace}[to]
        column = column or Column("", asked or marks[0].title, None, None)
        own_export = roster if roster and roster.kind == to else None
        column = _with_maximum(column, own_export, out_of, marks[0].max_score)
        head, rows = write(marks, roster, column, notices)
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_ALL if to == "blackboard" else csv.QUOTE_MINIMAL)
    # Moodle writes a lone dash for "never", and needs it back.
    writer.writerows([c if c == "-" else spreadsheet_text(c) for c in row] for row in head + rows)
    return text.getvalue().encode(), len(rows)


def _with_maximum(
    column: Column, roster: Roster | None, out_of: float | None, own: float
) -> Column:
    """Settle what the LMS marks out of. Its own export must say, or else the instructor."""
    if out_of and column.points and out_of != column.points:
        raise GraderError(
            f'The LMS has "{column.title}" out of {number(column.points)}, not {number(out_of)}. '
            "Leave out --out-of, or change the maximum in the LMS and export it again."
        )
    if roster and not (out_of or column.points):
        lacks = ' It has no "Points Possible" row.' * (
            roster.kind == "canvas" and not roster.points
        )
        raise GraderError(
            f'{roster.path} gives no maximum for "{column.title}".{lacks} Give the maximum that '
            f"the LMS has with --out-of POINTS. The marks here are out of {number(own)}."
        )
    return replace(column, points=column.points or out_of)


def _canvas(
    marks: list[FinalMark], roster: Roster | None, column: Column, notices: list[str]
) -> Table:
    head = [["Student", "ID", "SIS User ID", "SIS Login ID", "Section"]]
    head[0].append(column.heading or column.title)
    if not column.heading:
        notices.append(
            f'The column is headed "{column.title}". If Canvas has no assignment of that title, '
            "it will ask which one you mean."
        )
    rows = []
    for mark, score in _scores(_known(marks, ("canvas", "sis", "login"), notices), column, notices):
        ids = mark.student.ids
        section = roster.cell(mark.row, "section") if roster and mark.row else ""
        who = [ids.get(kind, "") for kind in ("canvas", "sis", "login")]
        rows.append([(mark.row or mark).student.name, *who, section, score])
    return head, rows


def _blackboard(
    marks: list[FinalMark], _: Roster | None, column: Column, notices: list[str]
) -> Table:
    if not column.heading:
        raise GraderError(
            "Blackboard needs the id of the assignment's column, or it makes a new column of text. "
            "Download the Grade Center (Work Offline) and give that file as --roster."
        )
    if shown := re.search(r" (Percentage|Letter|Text|Complete/Incomplete)\]", column.heading, re.I):
        raise GraderError(
            f'Blackboard shows "{column.title}" as {shown[1]}, and might not read a mark as '
            "points. Set the column's primary display to Score, and download it again."
        )
    scores = _scores(_known(marks, ("login",), notices), column, notices)
    return [["Username", column.heading]], [[m.student.ids["login"], score] for m, score in scores]


def _brightspace(
    marks: list[FinalMark], roster: Roster | None, column: Column, notices: list[str]
) -> Table:
    def spelled(mark: FinalMark, kind: str) -> str:
        """As Brightspace exported it, which is with a # in front."""
        listed = roster.cell(mark.row, kind) if roster and mark.row else ""
        return listed or mark.student.ids.get(kind, "")

    if not column.heading:
        notices.append(f'The column is for a grade item named "{column.title}".')
    known = _known(marks, ("sis", "login"), notices)
    keys = {"OrgDefinedId": "sis", "Username": "login"}
    keys = {key: kind for key, kind in keys.items() if any(kind in m.student.ids for m in known)}
    head = [*keys, column.heading or f"{column.title} Points Grade", "End-of-Line Indicator"]
    return [head], [
        [*(spelled(mark, kind) for kind in keys.values()), score, "#"]
        for mark, score in _scores(known, column, notices)
    ]


def _moodle(marks: list[FinalMark], roster: Roster | None, notices: list[str]) -> Table:
    if not roster or roster.kind != "moodle" or "grade" not in roster.columns:
        raise GraderError(
            "Moodle takes marks only in the assignment's own grading worksheet. Choose "
            '"Download grading worksheet" and give that file as --roster.'
        )
    maximum = parse_number(roster.cell(roster.rows[0], "maximum"))
    if maximum is None:
        raise GraderError(
            f"{roster.path} gives no maximum grade. Set the assignment's grade type in Moodle "
            "to Point, and download the worksheet again."
        )
    locked = _locked(marks, roster, notices)
    fields = [each for each in ("moodle", "name", "grade", "graded_at") if each in roster.columns]
    column = Column("", "", maximum, roster.columns["grade"])
    unlocked = [mark for mark in marks if mark.student.id not in locked]
    rows = [
        [score if field == "grade" else roster.cell(mark.row, field) for field in fields]
        for mark, score in _scores(unlocked, column, notices)
        if mark.row
    ]
    return [[roster.header[roster.columns[field]] for field in fields]], rows


def _locked(marks: list[FinalMark], roster: Roster, notices: list[str]) -> set[str]:
    """Name those whose grade Moodle will not change."""
    answers = {m.student.id: roster.cell(m.row, "changeable") for m in marks if m.row}
    locked = {student for student, answer in answers.items() if is_no(answer)}
    if locked:
        notices.append(f"Left out, since Moodle has locked the grade: {some(sorted(locked), 200)}.")
    counts = Counter(filter(None, (roster.cell(row, "changeable") for row in roster.rows)))
    if len(counts) > 1 and not any(map(is_no, counts)):
        # Moodle passes over a locked row, so it is safe to send both kinds.
        rare = counts.most_common()[-1][0]
        few = [student for student, answer in answers.items() if answer == rare]
        notices.append(
            f'Moodle has locked some grades, and will pass over those. Under "'
            f'{roster.header[roster.columns["changeable"]]}" the worksheet says "{rare}" for '
            f"{some(few, 200) or 'nobody in this upload'}, and otherwise for the rest."
        )
    return locked


def _nbgrader(marks: list[FinalMark]) -> Table:
    head = "assignment duedate timestamp student_id last_name first_name email"
    head += " raw_score late_submission_penalty score max_score"
    rows = []
    for mark in marks:
        student = mark.student
        last, comma, first = student.name.partition(",")
        if not comma:
            first, _, last = student.name.rpartition(" ")
        who = [student.id, last.strip(), first.strip(), student.ids.get("email", "")]
        scores = (mark.score + mark.penalty, mark.penalty, mark.score, mark.max_score)
        times = (mark.due, mark.submitted_at)
        rows.append([mark.assignment, *map(_utc, times), *who, *map(number, scores)])
    return [head.split()], rows


def _utc(moment: datetime | None) -> str:
    if moment and moment.tzinfo:
        moment = moment.astimezone(UTC).replace(tzinfo=None)
    return str(moment or "")


def _known(marks: list[FinalMark], kinds: tuple[str, ...], notices: list[str]) -> list[FinalMark]:
    """The marks of those whom the LMS can identify by an id that no other mark has."""
    keys = [next(((k, m.student.ids[k]) for k in kinds if k in m.student.ids), None) for m in marks]
    counts = Counter(keys)
    clear = [key is not None and counts[key] == 1 for key in keys]
    if unknown := [mark.student.id for mark, ok in zip(marks, clear, strict=True) if not ok]:
        notices.append(
            f"Left out, for want of an id of their own that the LMS knows: {some(unknown, 200)}. "
            "Give its gradebook export as --roster."
        )
    return [mark for mark, ok in zip(marks, clear, strict=True) if ok]


def _scores(
    marks: list[FinalMark], column: Column, notices: list[str]
) -> list[tuple[FinalMark, str]]:
    """Each mark on the LMS's scale, but for students whom it has excused."""
    scale = 1.0
    if marks and not column.points:
        notices.append(
            f"The marks are out of {number(marks[0].max_score)}. Check that the LMS has the same "
            "maximum, or give its maximum with --out-of to have them scaled."
        )
    elif marks and column.points and marks[0].max_score not in (0, column.points):
        scale = column.points / marks[0].max_score
        notices.append(
            f"Marks out of {number(marks[0].max_score)} were scaled to the "
            f"{number(column.points)} points that the LMS has for this assignment."
        )
    scores, excused, replaced = [], [], []
    for mark in marks:
        before = mark.row.cells[column.index] if mark.row and column.index is not None else ""
        score = round(mark.score * scale, 2)
        if before.casefold() in _EXCUSED:
            excused.append(mark.student.id)
            continue
        if parse_number(before) not in (None, score):
            replaced.append(f"{mark.student.id} ({before} becomes {number(score)})")
        scores.append((mark, number(score)))
    if excused:
        notices.append(f"Left out, since the LMS has them as excused: {some(excused, 200)}.")
    if replaced:
        notices.append(f"The upload replaces an earlier grade for: {some(replaced, 200)}.")
    return scores
