"""Hold one hand-in as a download describes it, and pick a student's latest attempt."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from grader.errors import Unreadable, some
from grader.intake import file_names, modules
from grader.intake.entries import Entry
from grader.intake.wanted import Wanted
from grader.intake.work import choose_work
from grader.model.submission import Concern, HandedFile, Origin, Student, Submission
from grader.notebook.file import MAX_BYTES, read_notebook
from grader.notebook.returned import ReturnedFeedback


@dataclass(frozen=True, slots=True)
class Found:
    student: Student
    files: Sequence[Entry]
    """Empty when the student has a place in the download and handed in nothing."""
    source: str
    submitted_at: datetime | None = None
    unread_time: str = ""
    marked_late: bool = False
    concerns: tuple[Concern, ...] = ()
    attempt: float | None = None
    """Larger for a later attempt. None where the source does not order them."""
    origin: Origin = field(default_factory=Origin)

    def submission(self, wanted: Wanted) -> Submission:
        read, concerns = choose_work(self.files, wanted, self.source) if self.files else (None, ())
        return Submission(
            student=self.student,
            read=read,
            source=self.source,
            submitted_at=self.submitted_at,
            concerns=self.concerns + concerns,
            marked_late=self.marked_late,
            unread_time=self.unread_time,
            files=tuple(HandedFile(e.path, e.size, e.read) for e in self.files if e.kind == "file"),
            origin=self.origin,
        )


def could_be_graded(files: Sequence[Entry]) -> bool:
    return any(each.is_notebook or each.is_zip for each in files)


def is_returned(entry: Entry) -> bool:
    """Tell whether this is a feedback notebook, which takes the place of no earlier upload."""
    try:
        if entry.is_notebook:
            read_notebook(entry.read(MAX_BYTES))
    except Unreadable as error:
        return isinstance(error, ReturnedFeedback)
    return False


def latest(attempts: Sequence[Found], wanted: Wanted) -> Found:
    """One student's last attempt that holds a notebook, with modules from the others.

    A set of files may be handed in one at a time, so there each file's last copy counts.
    """

    def is_work(entry: Entry) -> bool:
        is_asked_for = any(file_names.is_copy_of(entry.name, name) for name in wanted.hand_in)
        is_code = modules.is_module(entry) or (wanted.is_set and could_be_graded([entry]))
        return is_asked_for or is_code

    def counts(found: Found) -> bool:
        own = [entry for entry in found.files if len(attempts) == 1 or not is_returned(entry)]
        return any(map(is_work, own)) if wanted.is_set else could_be_graded(own)

    ordered = sorted(attempts, key=lambda each: each.attempt or 0)
    last = next((each for each in reversed(ordered) if counts(each)), ordered[-1])
    if any(each.attempt is None for each in ordered):
        together, earlier = ordered, []
    else:
        together = [each for each in ordered if each.attempt == last.attempt]
        earlier = [each for each in ordered if (each.attempt or 0) < (last.attempt or 0)]
    files = [entry for each in together for entry in each.files]
    kept = {e.parts: e for each in earlier for e in each.files if is_work(e)}
    for entry in files:
        kept.pop(entry.parts, None)
    concerns = last.concerns
    if later := [e.path for each in ordered[len(earlier) + len(together) :] for e in each.files]:
        reason = (
            f"A later attempt has no notebook to grade, only {some(later, 5)}. "
            "The attempt before it was graded."
        )
        concerns += (Concern("later-attempt-without-work", reason),)
    return replace(last, files=[*files, *kept.values()], concerns=concerns)
