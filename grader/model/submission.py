"""Who handed in what, and when."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime

from msgspec import Struct

from grader.errors import Unreadable
from grader.notebook.file import Notebook, pack_cells, read_notebook
from grader.notebook.file_set import files_of, has_named_files, joined, read_file, write_file
from grader.notebook.places import is_module


class Student(Struct, frozen=True):
    id: str
    """The `student` column of grades.csv. Any text: it is not safe as a file name."""
    name: str = ""
    ids: dict[str, str] = {}
    """What other systems call this student, such as `canvas`, `moodle` or `email`."""
    group: str = ""


class Origin(Struct, frozen=True, omit_defaults=True):
    """What an LMS says of a hand-in. Code goes by these fields: `source` is only for reading."""

    address: str = ""
    """The assignment that it was pulled from."""
    submission: int | None = None
    attempt: int | None = None
    """With `submission`, the LMS's numbers for the latest attempt at the pull."""
    attachment: int | None = None
    """The id of its file in Canvas's zip."""
    missed_due: datetime | None = None
    """The LMS's due time at the pull, if the latest attempt came after it."""
    flagged_late: bool = False
    """Canvas's zip, which has no dates, calls it late."""
    excused: bool = False


class Concern(Struct, frozen=True):
    """A reason for a person to look at how the work came, such as two candidate notebooks."""

    code: str
    """Names the kind of reason, and stays the same when `reason` is reworded."""
    reason: str


class Work(Struct, frozen=True):
    """The files of one submission that take part in grading."""

    filename: str
    notebook: bytes
    """Empty where the assignment is a set of files."""
    helpers: dict[str, bytes] = {}
    """Other modules, and files that the task asks for, by relative POSIX path."""
    files: dict[str, bytes] = {}
    """Of a set of files: the student's copy of each, by the assignment's name for it."""

    def cells(self) -> Notebook:
        """Read the notebook, or all the files in turn. Raises `Unreadable`."""
        if not self.files:
            return read_notebook(self.notebook)
        return joined({name: read_file(name, content) for name, content in self.files.items()})

    def code(self) -> list[str]:
        """Give the text of its cells and modules, or none if it cannot be read, and so not run."""
        modules = (content for name, content in self.helpers.items() if is_module(name))
        try:
            cells = [cell.source for cell in self.cells().cells]
        except Unreadable:
            return []
        return [*cells, *(each.decode(errors="replace") for each in modules)]


def work_from(name: str, notebook: Notebook, helpers: Mapping[str, bytes] | None = None) -> Work:
    """Pack cells that are in memory. No saved output is among them."""
    if not has_named_files(notebook):
        return Work(name, pack_cells(notebook), dict(helpers or {}))
    files = {
        file: write_file(file, each) if is_module(file) else pack_cells(each)
        for file, each in files_of(notebook).items()
    }
    return Work(name, b"", dict(helpers or {}), files)


@dataclass(frozen=True)
class HandedFile:
    path: str
    size: int
    read: Callable[[int], bytes]
    """Takes a limit in bytes. Raises `Unreadable`."""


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
    """Without a time zone where the source gives none: the deadline's zone then applies."""
    concerns: tuple[Concern, ...] = ()
    marked_late: bool = False
    """The LMS calls it late, whether or not it gives a time."""
    unread_time: str = ""
    """The time as the source spells it, where that could not be understood."""
    due_at: datetime | None = None
    """This student's own due time in the LMS, which wins over the assignment's `due`."""
    unread_due: str = ""
    """That due time as the source spells it, where it could not be understood."""
    files: tuple[HandedFile, ...] = ()
    """All that was handed in, as it came, for a person to open."""
    origin: Origin = field(default_factory=Origin)


def submission_of(
    name: str, notebook: Notebook, helpers: Mapping[str, bytes] | None = None
) -> Submission:
    """A notebook that is in memory, as if a student of this name had handed it in."""
    return Submission(Student(name), lambda: work_from(f"{name}.ipynb", notebook, helpers))
