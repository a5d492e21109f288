"""The term as one table, with a student to a row."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from grader.errors import GraderError, some
from grader.intake.canvas import is_anonymous
from grader.model.deadline import Deadline
from grader.model.people import LASTING_IDS, Person, lookalikes, people_of
from grader.model.report import Lateness, Report, Status
from grader.model.submission import Student
from grader.render.text import counted
from grader.results.gradebook import Gradebook

_LISTED = 10


@dataclass(frozen=True, slots=True)
class Standing:
    """How one student stands in one assignment."""

    student: Student
    status: Status
    score: float | None
    max_score: float
    waiting: bool
    """For a person, or for grading to be run again."""
    excused: bool
    penalty: float
    late: Lateness | None
    timed: bool
    page: Path

    @property
    def final(self) -> float | None:
        return self.score if self.status == "graded" else None

    @property
    def slip_days(self) -> int:
        return self.late.slip_days.spent if self.late and self.late.slip_days else 0


@dataclass(frozen=True)
class TermColumn:
    name: str
    title: str
    folder: Path
    max_score: float
    standings: dict[str, Standing]


@dataclass(frozen=True)
class TermRow:
    id: str
    name: str
    ids: dict[str, str]
    standings: dict[str, Standing | None]
    """By assignment. None where its results have no row for this student."""

    @property
    def total(self) -> float | None:
        """Add up the final marks. None where there is not one."""
        finals = [each.final for each in self.standings.values() if each and each.final is not None]
        return round(sum(finals), 2) if finals else None

    @property
    def slip_days(self) -> int:
        return sum(each.slip_days for each in self.standings.values() if each)

    @property
    def waiting(self) -> list[str]:
        return [name for name, each in self.standings.items() if each and each.waiting]

    @property
    def excused(self) -> list[str]:
        return [name for name, each in self.standings.items() if each and each.excused]

    @property
    def missing(self) -> list[str]:
        """List the assignments for which no mark is there, and none is on its way."""
        return [
            name
            for name, each in self.standings.items()
            if each is None or (each.final is None and not (each.waiting or each.excused))
        ]


@dataclass(frozen=True)
class TermTable:
    columns: list[TermColumn]
    rows: list[TermRow]
    allowance: int
    notices: list[str]

    @property
    def max_total(self) -> float:
        return sum(column.max_score for column in self.columns)

    def max_total_of(self, row: TermRow) -> float:
        """Add up the points of what this student is not excused from."""
        return sum(column.max_score for column in self.columns if column.name not in row.excused)

    def final_in(self, column: TermColumn) -> int:
        return sum(each.final is not None for each in column.standings.values())

    def waiting_in(self, column: TermColumn) -> int:
        return sum(each.waiting for each in column.standings.values())

    def missing_in(self, column: TermColumn) -> int:
        here = column.standings.values()
        accounted_for = sum(e.final is not None or e.waiting or e.excused for e in here)
        return len(self.rows) - accounted_for


def term_table(
    folders: Mapping[str, Gradebook], deadlines: Mapping[str, Deadline], allowance: int
) -> TermTable:
    """Read the folders, by assignment. Those with a deadline come first, in its order."""
    names = [name for name in deadlines if name in folders]
    names += [name for name in folders if name not in deadlines]
    columns = [_column(name, folders[name]) for name in names]
    people = people_of(
        {each.name: [one.student for one in each.standings.values()] for each in columns}
    )
    rows = sorted((_row(person, columns) for person in people), key=lambda row: row.id)
    notices = [*_about_the_anonymous(columns), *_about_lookalikes(people)]
    notices += _about_times(columns, deadlines) if allowance else ()
    return TermTable(columns, rows, allowance, notices)


def _column(name: str, book: Gradebook) -> TermColumn:
    folder, standings, title = book.path, {}, name
    book.write_all()
    for report in filter(None, map(book.final, sorted(book.ledger.present()))):
        page = folder / f"feedback/{book.ledger.file_names[report.student.id]}.html"
        standings[report.student.id] = _standing(report, page)
        title = report.title
    scored = [each for each in standings.values() if each.score is not None]
    maxima = sorted({each.max_score for each in scored})
    if len(maxima) > 1:
        raise GraderError(
            f"{folder} holds marks out of {some(f'{each:g}' for each in maxima)}: the rubric "
            "changed between runs. Grade the whole class again."
        )
    most = max(maxima or [each.max_score for each in standings.values()])
    return TermColumn(name, title, folder, most, standings)


def _standing(report: Report, page: Path) -> Standing:
    unseen = report.status == "unreadable" and not report.reviewed
    return Standing(
        student=report.student,
        status=report.status,
        score=report.score,
        max_score=report.max_score,
        waiting=report.status in ("needs_review", "error") or unseen,
        excused=report.status == "excused",
        penalty=report.penalty,
        late=report.late,
        timed=report.submitted_at is not None,
        page=page,
    )


def _row(person: Person, columns: Sequence[TermColumn]) -> TermRow:
    students = [person[column.name] for column in columns if column.name in person]
    latest = {kind: value for each in students for kind, value in each.ids.items()}
    return TermRow(
        id=students[0].id,
        name=next((each.name for each in reversed(students) if each.name), ""),
        ids={kind: latest[kind] for kind in LASTING_IDS if kind in latest},
        standings={
            each.name: each.standings[person[each.name].id] if each.name in person else None
            for each in columns
        },
    )


def _about_the_anonymous(columns: Sequence[TermColumn]) -> Iterator[str]:
    for column in columns if len(columns) > 1 else ():
        if any(is_anonymous(each.student) for each in column.standings.values()):
            yield (
                f"{column.name} is graded anonymously, so its rows stand apart, and its students "
                "seem to miss work. Once its grades are posted, pull and grade it again."
            )


def _about_lookalikes(people: Sequence[Person]) -> Iterator[str]:
    def first_row(person: Person) -> str:
        name, student = next(iter(person.items()))
        return f"{student.id} in {name}"

    if groups := [" and ".join(map(first_row, each)) for each in lookalikes(people)]:
        yield (
            f"These look alike, but no id shows them to be one student, so each has a row: "
            f"{some(groups, _LISTED)}. To join them, grade those assignments again with a roster "
            "that has their email addresses or ids."
        )


def _about_times(columns: Sequence[TermColumn], deadlines: Mapping[str, Deadline]) -> Iterator[str]:
    for column in columns:
        if column.name in deadlines and deadlines[column.name].takes_slip_days:
            handed_in = (
                each
                for each in column.standings.values()
                if each.status not in ("missing", "excused")
            )
            if untimed := [each.student.id for each in handed_in if not each.timed]:
                yield (
                    f"{column.name}: {counted(len(untimed), 'submission')} came without a time, "
                    f"and spent no slip days: {some(untimed, _LISTED)}."
                )
