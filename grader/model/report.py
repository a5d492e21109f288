"""The whole outcome for one student. Every page, table and export is rendered from this."""

from datetime import datetime
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from grader.model.output import Output
from grader.model.produced import Produced
from grader.model.submission import Origin, Student
from grader.notebook.places import place

FORMAT = 1
NOT_YET_MARKED = "A person has yet to mark this."

Status = Literal["graded", "needs_review", "unreadable", "missing", "error", "excused"]
Outcome = Literal["passed", "partial", "failed", "blocked", "pending", "error"]


class ShownCell(Struct, frozen=True, omit_defaults=True):
    kind: Literal["code", "markdown", "raw"]
    source: str
    outputs: tuple[Output, ...] = ()
    images: dict[str, str] = {}
    """The images that its Markdown links to, as `data:` addresses, by name or path."""
    file: str = ""
    """Its notebook or module. Empty where the assignment is one notebook."""


class Problem(Struct, frozen=True):
    """A place where the notebook stopped. Cells count from 1, Markdown cells included."""

    cell: int
    line: int | None
    error: str
    code: str = ""
    """The line itself."""
    blocked: tuple[str, ...] = ()
    """The questions that lost marks to it."""
    file: str = ""
    """Where the assignment is a set of files, the one in which `cell` and `line` count."""

    @property
    def place(self) -> str:
        """Say where it is, to begin a sentence."""
        return place(self.file, self.cell, self.line, capital=True)


class CheckResult(Struct, frozen=True):
    title: str
    points: float
    score: float
    outcome: Outcome
    """`pending` waits for a person: a written answer, or one that the check was unsure of."""
    reason: str = ""
    """What is wrong, in words that are the same for everyone who made this mistake."""
    seen: str = ""
    """What this student's notebook produced."""
    help: str = ""
    """What to try."""
    note: str = ""
    """How it was marked, where that is not obvious: a second try, a slip charged elsewhere."""
    hidden: bool = False
    pictures: tuple[str, ...] = ()
    """The figures that were judged and did not earn all the points, as `data:` addresses."""
    figure: float | None = None
    """What the answer to an open-ended task has scored, such as its accuracy."""
    id: str = ""
    """The check's file and function, as in `test_public.py::test_mean`."""
    code: str = ""
    """Names what was found, and stays the same when `reason` is reworded."""
    note_code: str = ""
    """The same for `note`."""
    mistake: str = ""
    """The id of its diagnosed mistake, where that comes from an earlier run."""
    former_mistake: str = ""
    """The id of an edited mistake that an earlier run had in this place and that may differ."""
    diagnosed: bool = True
    """False where the check found the answer wrong, and does not know why."""


class AppliedItem(Struct, frozen=True):
    """A rubric item that an answer has."""

    id: str
    text: str
    points: float
    """Below 0 where it takes points off."""


class ManualMark(Struct, frozen=True):
    """A person's mark for one question, as it applies to a report."""

    computed: float | None
    comment: str = ""
    stale: bool = False
    """The submission has changed since the person looked."""
    items: tuple[AppliedItem, ...] = ()
    waived: tuple[AppliedItem, ...] = ()
    """The diagnosed mistakes that a person did not count."""
    adjustment: float = 0.0
    """What a person added to the items' sum."""
    by: str = ""
    by_rubric: bool = False
    """Nobody marked this one answer: it has a diagnosed mistake that a person edited."""
    overruled: tuple[int, ...] = ()
    """The positions, from 0, of the checks whose mistakes a person has taken off."""
    by_group: bool = False
    """The decision was for all the answers that came to the same."""

    @property
    def lines(self) -> list[str]:
        """Say how the items came to the mark."""
        scored = [(each.text, each.points) for each in self.items]
        scored += [("The marker's adjustment", self.adjustment)] if self.adjustment else []
        lines = [f"{text} ({points:+g})" if points else text for text, points in scored]
        return lines + [f"Not counted against you: {each.text}" for each in self.waived]

    @property
    def words(self) -> str:
        """Give all that a person said: the items, then the comment."""
        return "\n".join(filter(None, [*self.lines, self.comment]))


class Excerpt(Struct, frozen=True):
    """Lines of one of a report's cells. All three count from 1."""

    cell: int
    first: int
    last: int


class Question(Struct, frozen=True):
    id: str
    label: str
    """As students know it: "Question 1a"."""
    points: float
    score: float | None
    """None when the submission has no score."""
    checks: tuple[CheckResult, ...] = ()
    cells: tuple[int, ...] = ()
    """Which of the report's cells hold the answer, or the place for it, counted from 1."""
    answer: str = ""
    """The student's own code for it, or the text of a written answer."""
    written: bool = False
    ruling: ManualMark | None = None
    title: str = ""
    """Of its first check. It tells the question when its id has changed."""
    text_elsewhere: tuple[int, ...] = ()
    """Of a blank written answer: the cells with text of the student's own, counted from 1."""
    group: str = ""
    """Equal for answers that produced the same. Empty where that was not recorded."""
    former_group: str = ""
    """The group that it was in before a regrade, if a person had decided on that."""
    outcome: str = ""
    """Equal for answers that produced the same on the released data, whatever their code."""
    shape: tuple[str, ...] = ()
    """Of an answer that passed its checks: its loops, and what it calls."""
    produced: tuple[Produced, ...] = ()
    """For markers alone, so a final report has none."""

    excerpts: tuple[Excerpt, ...] = ()
    """Where its code is. Of a class, that is only the methods that it asks for."""

    @property
    def is_marked(self) -> bool:
        """Tell whether a person has decided on this very answer."""
        return self.ruling is not None and not self.ruling.by_rubric

    @property
    def final_checks(self) -> list[CheckResult]:
        """Give the checks as the student reads them: without a complaint that was overruled."""
        found = []
        for at, check in enumerate(self.checks):
            if self.is_marked and check.outcome == "pending":
                continue
            is_overruled = self.ruling and (self.has_full_marks or at in self.ruling.overruled)
            if is_overruled and check.outcome != "passed":
                check = CheckResult(check.title, check.points, check.points, "passed", id=check.id)
            found.append(check)
        return found

    @property
    def has_full_marks(self) -> bool:
        return self.score is not None and self.score >= self.points

    @property
    def waiting(self) -> float:
        """Give the points that a person has yet to give or withhold."""
        pending = (check.points for check in self.checks if check.outcome == "pending")
        return 0.0 if self.is_marked else min(round(sum(pending), 2), self.points)


class ReviewReason(Struct, frozen=True):
    """Why a report needs review, or why it has no score. Students may read it."""

    reason: str
    question: str | None = None
    of_handing_in: bool = False
    """About how or when the work came, not about the work itself."""
    code: str = ""
    """Names the kind of reason, and stays the same when `reason` is reworded."""

    @property
    def key(self) -> str:
        """Give what it is known by. Release 0.1.0 stored no codes."""
        return self.code or self.reason


class SlipDays(Struct, frozen=True):
    """What a course's allowance of slip days did for one late submission."""

    allowance: int
    spent: int
    left: int | None
    """After this assignment. None until the earlier ones have been counted."""
    fraction_without: float
    """The share that would be taken off without slip days."""
    doubt: str = ""
    """Why the count may be wrong. It is among the report's concerns too."""


class Lateness(Struct, frozen=True):
    due: datetime
    """This student's deadline, with any extension."""
    seconds: float
    fraction: float
    """The share of the raw score that is taken off, from 0 to 1, after any slip days."""
    slip_days: SlipDays | None = None


class Computed(Struct, frozen=True):
    """What the checks alone came to, kept in a report that a person's marks have changed."""

    status: Status
    score: float | None
    penalty: float
    concerns: tuple[ReviewReason, ...]
    save: int = 0
    """The last save of the marks that the report follows, so that their loss is noticed."""
    unplaced: tuple[str, ...] = ()
    """For the instructor: marks whose question or answer is no longer there."""


class Report(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    assignment: str
    title: str
    student: Student
    status: Status
    score: float | None
    """The questions' sum less `penalty`. None for `unreadable`, `missing` and `error`."""
    max_score: float
    penalty: float = 0.0
    questions: tuple[Question, ...]
    """Always every question of the assignment, in order."""
    concerns: tuple[ReviewReason, ...] = ()
    computed: Computed | None = None
    reviewed: bool = False
    """A person has looked at this submission as a whole."""
    comment: str = ""
    """A person's words on the submission as a whole."""
    problems: tuple[Problem, ...] = ()
    source: str = ""
    origin: Origin = Origin()
    submitted_at: datetime | None = None
    late: Lateness | None = None
    work_digest: str = ""
    """Changes when the submission's cells or helper modules do."""
    rubric_digest: str = ""
    """Changes when anything else that decides the computed marks does."""
    files: tuple[str, ...] = ()
    """The paths of all that was handed in."""
    files_digest: str = ""
    """Changes when any byte of those does, and names the results folder's copy of them."""
    contents_digest: str | None = None
    """Changes when what a marker can see in those files does. None where that is not known."""
    inputs_digest: str = ""
    """While this stays the same, a regrade runs nothing. Empty if it always does."""
    own_code: tuple[str, ...] = ()
    """The pieces of code that are not the starter's."""
    answer_code: tuple[str, ...] | None = None
    """Those of their lines that stand in the places for answers. None where that is not known."""
    diagnostics: str = ""
    """For the instructor alone: the traceback of a check that failed or could not judge."""
    seconds: float = 0.0
    cells: tuple[ShownCell, ...] = ()
    """The notebook as it ran on the released data, or all the work's files in turn."""

    def without_outcomes(self) -> "Report":
        """Leave out what is for markers alone."""
        bare = (replace(each, produced=()) if each.produced else each for each in self.questions)
        return replace(self, questions=tuple(bare))

    def place_of(self, position: int) -> tuple[str, int]:
        """Give the file of one of `cells`, counted from 1, and its number within that file."""
        if position > len(self.cells):
            return "", position
        file = self.cells[position - 1].file
        return file, sum(cell.file == file for cell in self.cells[:position])

    def lost_to(self, problem: Problem) -> list[str]:
        """Give the labels of the questions that still lack points because of a problem."""
        blocked = (each for each in self.questions if each.id in problem.blocked)
        return [each.label for each in blocked if not (each.ruling and each.has_full_marks)]

    def position_of(self, problem: Problem) -> int:
        """Give which of `cells` a problem is in, counted from 1."""
        before = next((at for at, cell in enumerate(self.cells) if cell.file == problem.file), 0)
        return before + problem.cell


def total(questions: tuple[Question, ...], late: Lateness | None) -> tuple[float, float]:
    """The score and the penalty that these marks come to."""
    raw = sum(question.score or 0.0 for question in questions)
    penalty = round(raw * late.fraction, 2) if late else 0.0
    return round(raw - penalty, 2), penalty
