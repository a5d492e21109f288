"""Who handed in what, and when."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from msgspec import Struct


class Student(Struct, frozen=True):
    id: str
    """The `student` column of grades.csv. Any text: it is not safe as a file name."""
    name: str = ""
    ids: dict[str, str] = {}
    """What other systems call this student, such as `canvas`, `moodle` or `email`."""
    group: str = ""


class Work(Struct, frozen=True):
    """The files of one submission that take part in grading."""

    filename: str
    notebook: bytes
    helpers: dict[str, bytes] = {}
    """Python modules beside the notebook, by relative POSIX path."""


@dataclass(frozen=True)
class Submission:
    student: Student
    read: Callable[[], Work] | None
    """Loads the files, or raises `Unreadable`. None when nothing was handed in.

    A class is never in memory at once, so this is called late, and from any thread.
    """
    source: str = ""
    """Where it was found, as the instructor would name the place."""
    submitted_at: datetime | None = None
    concerns: tuple[str, ...] = ()
    """Reasons for a person to look, such as two candidate notebooks."""
