"""Notice edits to an assignment in the course, and try them before they go into service."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from grader.errors import GraderError
from grader.grading.for_markers import written_items
from grader.model.report import Report
from grader.model.saved_decisions import as_decisions, read_saved
from grader.results.preview import Edit, Moved, moved_by
from grader.service.desk import Desk
from grader.service.slip_days import Desks, KnockOn, counted_after
from grader.service.version import Version, source_files
from grader.store import json_files


class Preview(NamedTuple):
    moved: list[Moved]
    knock_ons: list[KnockOn]


class Trial:
    """An edited assignment, and what it makes of the work that has been handed in."""

    def __init__(self, version: Version) -> None:
        """Raises `GraderError` if the edit has broken the assignment."""
        self.version, assignment = version, version.assignment
        self.runs: dict[str, Report] = {}
        self.untried: set[int] = set()
        """The keys of the hand-ins that have yet to be run."""
        self.is_held = False
        """It changes marks, so it waits for the instructor."""
        saved = as_decisions(read_saved(assignment))
        try:
            with version.engines() as engines:
                items = written_items(assignment, engines.official.assignment)
        except GraderError:
            version.cool()
            raise
        self._edit = Edit(self.runs, assignment.settings.deadline, items, saved)

    def preview(self, desk: Desk, desks: Desks) -> Preview:
        edit, allowance = self._edit, desk.home.slip_days
        if not allowance or edit.deadline == desk.deadline:
            return Preview(moved_by(edit, desk.book, {}), [])
        counts, knock_ons = counted_after(edit, desk.name, allowance, desks)
        return Preview(moved_by(edit, desk.book, counts), knock_ons)


@dataclass
class Edits:
    """How one assignment's files in the course stand to the version in service."""

    trial: Trial | None = None
    fault: str = ""
    """What is wrong with the latest edit."""
    is_being_read: bool = False
    _seen: object = field(default=None, repr=False)
    _handled: object = field(default=None, repr=False)

    def is_new(self, course: Path, name: str) -> bool:
        """Tell whether the files have changed, and have then held still since the last look."""
        files = source_files(course, name)
        before, self._seen = self._seen, {own: json_files.stamp(f) for own, f in files.items()}
        return self._seen == before and self._seen != self._handled

    def note_handled(self) -> None:
        self._handled = self._seen
