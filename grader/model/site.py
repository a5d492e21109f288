"""What a course's site stores: its people, their hand-ins, and what the staff have changed."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from grader.model.report import Status
from grader.model.submission import Student

Role = Literal["student", "marker", "instructor"]


class Person(Struct, frozen=True, kw_only=True):
    key: int = 0
    """Given by the store."""
    student: Student
    """Their name and ids. Staff have these too."""
    role: Role = "student"
    sections: tuple[str, ...] = ()
    """Those that a student is in, or that a marker is kept to."""
    link: str = ""
    """The secret at the end of their personal link."""
    active: bool = True

    @property
    def name(self) -> str:
        return self.student.name or self.student.id

    @property
    def team(self) -> str:
        """Give what is equal for those who share their attempts."""
        return f"group {self.student.group}" if self.student.group else f"person {self.key}"


class HandIn(Struct, frozen=True, kw_only=True):
    """One file that was handed in, and how far its grading has come."""

    key: int = 0
    receipt: str
    """Random. It names the hand-in in addresses."""
    assignment: str
    sender: int
    team: str
    at: datetime
    file_name: str
    digest: str
    """The SHA-256 of the file."""
    after_publishing: bool = False
    """One of those who share it could already see their mark for earlier work."""

    feedback_asked_at: datetime | None = None
    """None while the budget has given it no feedback."""
    headline: str | None = None
    """Of its feedback, once that is there."""
    graded_with: str | None = None
    """The version of the assignment that gave its mark."""
    status: Status | None = None
    score: float | None = None
    """What the checks gave it, before lateness and any person's marks."""

    @property
    def awaits_feedback(self) -> bool:
        return self.feedback_asked_at is not None and self.headline is None


class RegradeRequest(Struct, frozen=True, kw_only=True):
    key: int = 0
    assignment: str
    person: int
    question: str
    text: str
    at: datetime
    reply: str = ""
    replied_by: str = ""
    replied_at: datetime | None = None


class Opening(Struct, frozen=True, tag="opening"):
    at: datetime | None
    """With None, the assignment opens once it is released."""


class Budget(Struct, frozen=True, tag="budget"):
    size: int
    """How many hand-ins in a row get feedback. With 0, all do."""
    refill_minutes: int


class Publishing(Struct, frozen=True, tag="publishing"):
    is_published: bool


class Extended(Struct, frozen=True, tag="extended"):
    people: tuple[int, ...]
    until: datetime | None
    """None ends an earlier extension."""


class Excused(Struct, frozen=True, tag="excused"):
    person: int
    is_excused: bool


class InService(Struct, frozen=True, tag="in-service"):
    version: str


class Noted(Struct, frozen=True, tag="noted"):
    """A change that is stored elsewhere, such as a new link, in words for the history."""

    text: str


What = Opening | Budget | Publishing | Extended | Excused | InService | Noted


class Change(Struct, frozen=True, kw_only=True):
    what: What
    assignment: str = ""
    """Empty for a change to the course as a whole."""
    by: str
    at: datetime
