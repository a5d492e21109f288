"""What a download says about one hand-in, before any roster is consulted."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from grader.errors import some
from grader.intake import file_names, modules
from grader.intake.entries import Entry
from grader.intake.wanted import Wanted
from grader.model.submission import Concern, HandedFile, Origin, Student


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

    @property
    def handed_files(self) -> tuple[HandedFile, ...]:
        return tuple(HandedFile(e.path, e.size, e.read) for e in self.files if e.kind == "file")


def could_be_graded(files: Sequence[Entry]) -> bool:
    return any(
        file_names.is_notebook(each.name) or file_names.suffix(each.name) == ".zip"
        for each in files
    )


def latest(attempts: Sequence[Found], wanted: Wanted) -> Found:
    """One student's last attempt that holds a notebook, with modules from the others.

    A set of files may be handed in one at a time, so there each file's last copy counts.
    """

    def is_work(entry: Entry) -> bool:
        is_asked_for = any(file_names.is_copy_of(entry.name, name) for name in wanted.hand_in)
        return (
            is_asked_for
            or modules.is_module(entry)
            or (bool(wanted.files) and could_be_graded([entry]))
        )

    def counts(found: Found) -> bool:
        return any(map(is_work, found.files)) if wanted.files else could_be_graded(found.files)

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
            f"A later attempt has no notebook, only {some(later, 5)}. "
            "The attempt before it was graded."
        )
        concerns += (Concern("later-attempt-without-work", reason),)
    return replace(last, files=[*files, *kept.values()], concerns=concerns)
