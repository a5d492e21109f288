"""The facts that are stored about an assignment. They are only ever added to.

A fact names a student by the id that they had at the time. No fact holds a final mark:
`grader.results.final` derives that.
"""

from datetime import UTC, datetime
from typing import Literal

from msgspec import Struct

from grader.model.attempt import Attempt
from grader.model.deadline import Deadline
from grader.model.report import Lateness, Report, SlipDays
from grader.model.submission import Student

Action = Literal["mark", "accept", "withdraw"]
SETTINGS = "assignment.toml"
"""The author of the items and extensions that are written there."""
SAVED = "decisions.toml"
"""The author of the decisions on groups that the course holds."""
DIAGNOSED = "diagnosed-"


class Enrolment(Struct, frozen=True):
    """Who a student is, from now on."""

    student: Student
    removed: bool = False
    """They have no row any more. Their decisions come back if they do."""
    file_name: str = ""
    """Of their report and page, where those are there already."""


class Rename(Struct, frozen=True):
    """All that is known under one id belongs to another."""

    old: str
    new: str
    save: int = 0
    """Set where decisions go along, since their plain-text copy must then have it too."""


class Run(Struct, frozen=True):
    """What the checks made of an attempt."""

    attempt: int
    report: Report
    shown: str = ""
    """Once stored, the report lacks its cells and pictures, and this digest finds them."""


class LatePolicy(Struct, frozen=True):
    deadline: Deadline | None
    """Without its extensions, which are facts of their own."""


class Extension(Struct, frozen=True):
    student: str
    until: datetime | None
    """None ends an earlier one."""
    by: str
    at: datetime


class SlipCount(Struct, frozen=True):
    """What the term's other assignments left a student for this one, when last counted."""

    student: str
    late: Lateness
    """Before slip days. The count holds only while the work is just this late."""
    fraction: float
    """The share that is taken off after them."""
    days: SlipDays | None


class Decision(Struct, frozen=True, kw_only=True):
    """One decision of a person's. The latest for a student and an answer is the one in force."""

    student: str
    question: str | None
    """Its id at the time. None for the submission as a whole."""
    action: Action
    """Give a mark, let the computed mark stand, or leave the answer without a decision."""
    score: float | None = None
    """With `items` or `waived`, only what they came to at the time."""
    items: tuple[str, ...] = ()
    """The rubric items that were applied."""
    waived: tuple[str, ...] = ()
    """The diagnosed mistakes that were taken off."""
    adjustment: float = 0.0
    """What was added to the items' sum."""
    comment: str = ""
    at: datetime
    by: str = ""
    shared: bool = False
    """Given to several students at once."""
    with_whole: bool = False
    """Given together with a decision on the whole submission."""
    save: int = 0
    """Counts the saves of an assignment."""
    step: Literal["back", "forward"] | None = None
    """Set where it takes a decision back, or undoes that. It then repeats what holds again."""
    first_by: str | None = None
    """With `step`, whose decision it repeats."""

    # What the person had before them, so that a later change is noticed.
    work: str
    files: str | None = None
    """The report's `contents_digest`."""
    title: str = ""
    answer: str = ""
    """A digest of its text. Empty where the submission could not be read."""
    twins: tuple[str, ...] = ()
    """The titles of the other questions that had the same answer."""
    questions: int = 0
    """How many the assignment had, or 0 where that is not known."""
    points: float | None = None
    computed: float | None = None
    concerns: tuple[str, ...] = ()
    concern_codes: tuple[str, ...] = ()

    @property
    def author(self) -> str:
        """Name the person whose judgement this is."""
        return self.by if self.first_by is None else self.first_by

    @property
    def follows_items(self) -> bool:
        return bool(self.items or self.waived)


class Item(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One version of a rubric item. The latest with its id is the one in force."""

    id: str
    question: str
    """Empty once the question has been withdrawn."""
    title: str = ""
    """The question's, by which the item follows it to another id."""
    name: str = ""
    """Its key in assignment.toml, if it is from there."""
    text: str
    points: float
    """Below 0 where it takes points off."""
    from_zero: bool = False
    """An answer that has it starts from 0, and not from full marks."""
    retired: bool = False
    """It is no longer offered, and those who have it keep it. A diagnosis is as computed again."""
    checks_words: bool = False
    """Of a diagnosed mistake: nobody has reworded it, so students read what the check says."""
    settles: tuple[str, ...] = ()
    """Of a diagnosed mistake: the reasons for review that no longer hold for those who made it."""
    at: datetime | None = None
    by: str = ""
    save: int = 0

    @property
    def is_diagnosed(self) -> bool:
        return self.id.startswith(DIAGNOSED)


class GroupDecision(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One decision for all the answers of a group, also those that come later."""

    group: str
    question: str
    """Its id at the time."""
    share: float | None = None
    """Of the question's points. None lets the computed mark stand."""
    reason: str = ""
    read: tuple[str, ...] = ()
    """Of blank answers: the works whose text elsewhere the marker was shown."""
    takes_back: bool = False
    """It only ends the decision in force, so that the one before holds again."""
    at: datetime | None = None
    by: str = ""
    save: int = 0

    @property
    def says(self) -> tuple[float | None, str]:
        return self.share, self.reason


class Exclusion(Struct, frozen=True, kw_only=True):
    """A marker takes a student out of a group, or puts them back."""

    student: str
    group: str
    is_out: bool
    at: datetime
    by: str
    save: int = 0


class Audit(Struct, frozen=True, kw_only=True):
    """What a person made of one final mark that was drawn at random."""

    student: str
    question: str
    is_full: bool
    agreed: bool | None
    """None takes the last one on this mark back."""
    at: datetime
    by: str
    save: int = 0


class Opened(Struct, frozen=True):
    """A marker has been shown a doubt about a check."""

    doubt: str
    by: str


ByPeople = Decision | Item | Rename | GroupDecision | Exclusion | Audit
"""What grading cannot make again."""
Fact = Enrolment | Attempt | Run | LatePolicy | Extension | SlipCount | Opened | ByPeople


def now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)


def student_of(fact: Fact) -> str | None:
    """Give the id of the student whom a fact is about. None if it is about the whole class."""
    match fact:
        case Enrolment():
            return fact.student.id
        case Run():
            return fact.report.student.id
        case Rename():
            return fact.new
        case LatePolicy() | Item() | GroupDecision() | Opened():
            return None
    return fact.student
