"""Hold a class's rows and the lines of grades.csv, and update them one at a time."""

import csv
import io
from collections import defaultdict
from collections.abc import Iterable

from grader.render.text import number, spreadsheet_text
from grader.results.rows import Row, questions_of


class Table:
    def __init__(self) -> None:
        self.rows: dict[str, Row] = {}
        self.waiting: defaultdict[str | None, set[str]] = defaultdict(set)
        """Who waits for a person, by question. None stands for the submission as a whole."""
        self.shape = 0
        """Changes when anything but marks does: who is here, with what work and questions."""
        self._grades: _Grades | None = None

    def in_order(self) -> list[Row]:
        return [self.rows[student] for student in sorted(self.rows)]

    def put(self, row: Row) -> None:
        before = self.rows.get(row.id)
        self.rows[row.id] = row
        for students in self.waiting.values():
            students.discard(row.id)
        questions: list[str | None] = [each.id for each in row.answers if each.waiting]
        for question in [*questions, None] if row.waiting else questions:
            self.waiting[question].add(row.id)
        if before is None or _shape_of(before) != _shape_of(row):
            self.shape, self._grades = self.shape + 1, None
        elif self._grades:
            self._grades.put(row)

    def remove(self, student_id: str) -> None:
        if self.rows.pop(student_id, None) is None:
            return
        for students in self.waiting.values():
            students.discard(student_id)
        self.shape, self._grades = self.shape + 1, None

    def grades_csv(self) -> bytes:
        self._grades = self._grades or _Grades(self.in_order())
        return self._grades.header + b"".join(self._grades.lines.values())


class _Grades:
    """The lines of grades.csv, while its columns stay the same."""

    def __init__(self, rows: list[Row]) -> None:
        self._questions = [question.id for question in questions_of(rows)]
        self._late = any(row.late for row in rows)
        header = ["student", "status", "score", "max_score"]
        header += map(spreadsheet_text, self._questions)
        self.header = _line([*header, "raw_score", "penalty"] if self._late else header)
        self.lines: dict[str, bytes] = {}
        for row in rows:
            self.put(row)

    def put(self, row: Row) -> None:
        scores = {answer.id: answer.score for answer in row.answers}
        values = [row.score, row.max_score, *map(scores.get, self._questions)]
        if self._late:
            values += [None, None] if row.score is None else [row.score + row.penalty, row.penalty]
        self.lines[row.id] = _line([spreadsheet_text(row.id), row.status, *map(number, values)])


def _line(cells: Iterable[str]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerow(cells)
    return text.getvalue().encode()


def _shape_of(row: Row) -> object:
    answers = [(each.id, each.likeness, each.score is None) for each in row.answers]
    return row.late, row.group, row.work, answers
