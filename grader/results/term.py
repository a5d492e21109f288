"""A term: the results folders that share a course's slip days.

Each folder's term.json says where the course and the other folders are. The count itself is kept
in the reports, and is worked out afresh from those places before any mark goes out.
"""

import os
from collections.abc import Container, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path

import msgspec
from msgspec import Struct

from grader.errors import GraderError
from grader.model.assignment import find_course
from grader.model.course import course_settings, deadlines_of
from grader.model.deadline import Deadline, fraction_after
from grader.model.report import Report
from grader.results import names, store
from grader.results.slip_days import HandIn, Spending, spend, without_slip_days

TERM_FORMAT = 1
HOW_TO_COUNT = "In the course, run `grader gradebook` on the results of every assignment so far."


class Uncounted(GraderError):
    """Slip days cannot be counted from what is at hand."""


class TermFile(Struct, frozen=True):
    format: int
    course: str
    """Like `folders`, relative to the folder that holds the file."""
    slip_days: int
    """The allowance when this was written. It tells whether a course that is gone matters."""
    folders: tuple[str, ...] = ()
    """The term's other results folders."""


@dataclass(frozen=True)
class Term:
    course: Path
    folders: frozenset[Path]
    noted_allowance: int = field(default=0, compare=False)
    """What term.json says, as against `allowance`, which the course gives now."""

    @cached_property
    def allowance(self) -> int:
        return course_settings(self.course).slip_days

    @cached_property
    def deadlines(self) -> dict[str, Deadline]:
        return deadlines_of(self.course)

    def save(self, folders: Iterable[Path]) -> None:
        """Note in these folders that they belong to this term."""
        for folder in folders:
            others = sorted(relative(other, folder) for other in self.folders - {folder})
            file = TermFile(
                TERM_FORMAT, relative(self.course, folder), self.allowance, tuple(others)
            )
            content = msgspec.json.format(msgspec.json.encode(file), indent=1)
            store.save(folder / "term.json", content + b"\n")

    def require_whole(self) -> None:
        """Raise unless each folder is still there, and still of this term."""
        for folder in sorted(self.folders):
            if term_of(folder) != self:
                raise Uncounted(
                    f"{shown(folder)} was moved or replaced since slip days were counted, or this "
                    "is a copy."
                )

    def spending(self) -> Spending:
        """Count every student's slip days from the folders as they are now."""
        folders = by_assignment(self.folders)
        classes = {name: hand_ins(folder) for name, folder in folders.items()}
        if self.allowance:
            self._require_earlier(folders)
            for name, folder in folders.items():
                self._require_same_policy(name, folder, classes[name])
        return spend(self.allowance, self.deadlines, classes)

    def _require_earlier(self, present: Container[str]) -> None:
        """Raise if days may have been spent on an assignment whose results are not here."""
        order = [name for name, deadline in self.deadlines.items() if deadline.takes_slip_days]
        while order and order[-1] not in present:
            order.pop()
        absent = [name for name in order if name not in present]
        if absent:
            raise Uncounted(
                f"The slip days of {order[-1]} cannot be counted without the results of what comes "
                f"before it: {', '.join(absent)}."
            )

    def _require_same_policy(self, name: str, folder: Path, handed_in: list[HandIn]) -> None:
        deadline = self.deadlines.get(name)
        for late in (without_slip_days(each.late) for each in handed_in if each.late):
            if deadline is None or fraction_after(deadline, late.seconds, 0) != late.fraction:
                raise GraderError(
                    f"{shown(folder)} was graded under another late policy than the course now "
                    f"has for {name}, so slip days cannot be counted. Grade that class again."
                )


class SlipDayCheck:
    """Keeps a mark from going out under a count of slip days that no longer holds."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder.resolve()

    def require_current(self, report: Report) -> None:
        if report.late is None or not without_slip_days(report.late).fraction:
            return
        try:
            if report.assignment in self._unjoined:
                raise Uncounted(
                    f"The course gives slip days, and those of {shown(self._folder)} have never "
                    "been counted."
                )
            key = report.assignment, report.student.id
            if self._spending.get(key, without_slip_days(report.late)) != report.late:
                raise Uncounted(
                    f"The slip days of {report.student.id} in {shown(self._folder)} are not up to "
                    "date with the course and the other assignments."
                )
        except Uncounted as error:
            raise GraderError(f"{error} {HOW_TO_COUNT}") from None

    @cached_property
    def _unjoined(self) -> set[str]:
        """If the folder names no course: what takes slip days in the one around it, or us."""
        if term_of(self._folder):
            return set()
        for place in (*self._folder.parents, None):
            with suppress(GraderError):
                course = find_course(place)
                break
        else:
            return set()
        deadlines = deadlines_of(course) if course_settings(course).slip_days else {}
        return {name for name, deadline in deadlines.items() if deadline.takes_slip_days}

    @cached_property
    def _spending(self) -> Spending:
        if (term := term_of(self._folder)) is None:
            return {}
        if not (term.course / "solutions").is_dir():
            if term.noted_allowance:
                raise Uncounted(f"The course that gives slip days is no longer at {term.course}.")
            return {}
        if not term.allowance:
            return {}
        term.require_whole()
        return term.spending()


def term_of(folder: Path) -> Term | None:
    """Give the term that a folder was last said to belong to."""
    folder = folder.resolve()
    if (file := _read_term_file(folder)) is None:
        return None
    others = ((folder / other).resolve() for other in file.folders)
    return Term((folder / file.course).resolve(), frozenset([folder, *others]), file.slip_days)


def by_assignment(folders: Iterable[Path]) -> dict[str, Path]:
    """Give each folder that holds any report, under its assignment's name."""
    found: dict[str, Path] = {}
    for folder in folders:
        for name in {each.assignment for each in hand_ins(folder)}:
            if found.setdefault(name, folder) != folder:
                raise GraderError(
                    f"{shown(found[name])} and {shown(folder)} both hold results of {name}. Name "
                    "one of them. If they are two sections, grade both into one folder."
                )
    return found


def hand_ins(folder: Path, *, skip_damaged: bool = False) -> list[HandIn]:
    found = []
    for file in store.report_files(folder):
        if hand_in := _hand_in(file, store.stamp(file)):
            found.append(hand_in)
        elif not skip_damaged:
            raise GraderError(
                f"{shown(file)} is damaged, or is not a report of its folder. Grade that "
                "submission again, or remove the file."
            )
    return found


def shown(folder: Path) -> str:
    """Name a folder as someone in the working directory would."""
    here = Path.cwd()
    return str(folder.relative_to(here) if folder.is_relative_to(here) else folder)


# Each folder's check reads all the others, which would take quadratic time for a whole term.
@lru_cache(maxsize=200_000)
def _hand_in(file: Path, stamp: store.Stamp) -> HandIn | None:
    try:
        hand_in = msgspec.json.decode(file.read_bytes(), type=HandIn)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None
    return hand_in if names.belongs(file.stem, hand_in.student.id) else None


def _read_term_file(folder: Path) -> TermFile | None:
    path = folder / "term.json"
    try:
        file = msgspec.json.decode(path.read_bytes(), type=TermFile)
    except FileNotFoundError:
        return None
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise Uncounted(f"{shown(path)} is damaged. Remove it.") from None
    if file.format > TERM_FORMAT:
        raise GraderError(f"{shown(path)} is of a later release. Upgrade notebook-grader.")
    return file


def relative(path: Path, start: Path) -> str:
    # Windows has no relative path from one drive to another.
    return (Path(os.path.relpath(path, start)) if path.drive == start.drive else path).as_posix()
