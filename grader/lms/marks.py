"""Read the final marks for an upload, and match each to its roster row."""

from dataclasses import dataclass, replace
from datetime import datetime

from msgspec.structs import replace as altered

from grader.errors import GraderError, some
from grader.intake.matching import match_all
from grader.intake.roster import Roster, RosterRow
from grader.model.submission import Student
from grader.results.folder import Results


@dataclass(frozen=True, slots=True)
class FinalMark:
    report_id: str
    assignment: str
    title: str
    student: Student
    status: str
    score: float
    """Counts only under a status that has a score."""
    max_score: float
    penalty: float
    submitted_at: datetime | None
    due: datetime | None
    comments: tuple[str, ...]
    row: RosterRow | None = None


def read_marks(results: Results) -> list[FinalMark]:
    marks = [
        FinalMark(
            report.student.id,
            report.assignment,
            report.title,
            report.student,
            report.status,
            report.score or 0.0,
            report.max_score,
            report.penalty,
            report.submitted_at,
            report.late.due if report.late else None,
            (report.comment, *(q.ruling.words if q.ruling else "" for q in report.questions)),
        )
        for report in results.reports()
    ]
    totals = sorted({mark.max_score for mark in marks if mark.status in ("graded", "needs_review")})
    if len(totals) > 1:
        raise GraderError(
            f"{results.path} holds marks out of {some(f'{total:g}' for total in totals)}: the "
            "rubric changed between runs. Grade the whole class again."
        )
    return sorted(marks, key=lambda mark: mark.student.id)


def with_rows(marks: list[FinalMark], roster: Roster, notices: list[str]) -> list[FinalMark]:
    """A mark for each row that one belongs to. A group's mark goes to each member."""
    matches = match_all(
        [mark.student for mark in marks], roster, marks[0].assignment if marks else ""
    )
    placed, strangers = [], []
    for mark, match in zip(marks, matches, strict=True):
        if match.doubt:
            notices.append(f"{'Left out: ' * (not match.rows)}{mark.student.id}: {match.doubt}.")
        elif not match.rows:
            strangers.append(mark.student.id)
        for row in (roster.rows[position] for position in match.rows):
            ids = row.student.ids if match.as_group else mark.student.ids | row.student.ids
            student = altered(row.student if match.as_group else mark.student, ids=ids)
            placed.append(replace(mark, student=student, row=row))
    if strangers:
        notices.append(f"Left out, not found in {roster.path}: {some(strangers, 200)}.")
    return placed
