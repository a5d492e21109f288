"""A term: the results folders that share a course's slip days.

Each folder's term.json says where the course and the other folders are. A folder stores the last
count of its students' days, and the count is made afresh before any mark goes out.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from msgspec import Struct

from grader.errors import GraderError, some
from grader.log import suppress_and_log
from grader.model.assignment import Assignment, assignment_names, find_course
from grader.model.course import course_settings, deadlines_of
from grader.model.deadline import Deadline, fraction_after
from grader.model.facts import SlipCount
from grader.render.text import number
from grader.results.gradebook import Gradebook, holds_results
from grader.results.slip_days import Counts, HandIn, count_of, hand_ins, spend, uncounted
from grader.store import json_files

TERM_FORMAT = 1
HOW_TO_COUNT = "In the course, run `grader gradebook` on the results of every assignment so far."
_LISTED = 20

Books = Mapping[str, Gradebook]
"""Open results folders, by assignment."""
Deadlines = Mapping[str, Deadline]
"""By assignment, the earliest first."""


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
    in_service: Deadlines | None = field(default=None, compare=False)
    """A site's deadlines, which an edit of the course does not change until it is applied."""

    @cached_property
    def allowance(self) -> int:
        return course_settings(self.course).slip_days

    @cached_property
    def deadlines(self) -> Deadlines:
        return deadlines_of(self.course) if self.in_service is None else self.in_service

    def save(self, folders: Iterable[Path]) -> None:
        """Note in these folders that they belong to this term."""
        for folder in folders:
            others = tuple(sorted(relative(other, folder) for other in self.folders - {folder}))
            file = TermFile(TERM_FORMAT, relative(self.course, folder), self.allowance, others)
            json_files.save(folder / "term.json", json_files.encoded(file))

    def require_whole(self) -> None:
        """Raise unless each folder is still there, and still of this term."""
        for folder in sorted(self.folders):
            if term_of(folder) != self:
                raise Uncounted(
                    f"{shown(folder)} was moved or replaced since slip days were counted, or this "
                    "is a copy."
                )

    def count(self, books: Books) -> Counts:
        """Count every student's slip days from the folders as they are now."""
        classes = {name: _hand_ins(book) for name, book in books.items()}
        order = [name for name, deadline in self.deadlines.items() if deadline.takes_slip_days]
        while order and order[-1] not in books:
            order.pop()
        if self.allowance and (absent := [name for name in order if name not in books]):
            raise Uncounted(
                f"The slip days of {order[-1]} cannot be counted without the results of what comes "
                f"before it: {', '.join(absent)}."
            )
        for name, book in books.items() if self.allowance else ():
            book.require_no_strays()
            deadline = self.deadlines.get(name)
            for late in (each.late for each in classes[name] if each.late):
                if deadline is None or fraction_after(deadline, late.seconds, 0) != late.fraction:
                    raise GraderError(
                        f"{shown(book.path)} was graded under another late policy than the course "
                        f"now has for {name}, so slip days cannot be counted. Grade that class "
                        "again."
                    )
        return spend(self.allowance, self.deadlines, classes)


def join(
    course: Path, books: Books, in_service: Deadlines | None = None
) -> tuple[Books, list[str]]:
    """Make these folders one term and count its slip days. Gives its folders, and what changed.

    An assignment that is not among them keeps the folder that it had in their term. With a
    site's deadlines the count is only stored, since a site writes the files when it is quiet.
    """
    folders = {book.path for book in books.values()}
    before = list(filter(None, map(term_of, folders)))
    if not (course_settings(course).slip_days or any(each.noted_allowance for each in before)):
        return books, []
    linked = sorted({each for term in before for each in term.folders} - folders)
    kept = map(Gradebook, filter(holds_results, linked))
    whole = by_assignment([*books.values(), *(e for e in kept if e.assignment not in books)])
    if strangers := sorted(whole.keys() - set(assignment_names(course))):
        raise GraderError(
            f"{course} has no assignment {some(strangers)}, so it cannot say how slip days are "
            "spent there. Leave those results out, or name their course with --course DIR."
        )
    term = Term(course, frozenset(book.path for book in whole.values()), in_service=in_service)
    return whole, _store_count(term, whole, writes_files=in_service is None)


@contextmanager
def slip_days_kept_current(
    assignment: Assignment, out: Path, tell: Callable[[str], None]
) -> Iterator[None]:
    """Around a run of grading: count the term's slip days again once the run has ended."""
    course, out = assignment.course.resolve(), out.resolve()
    before = term_of(out)
    term = Term(course, before.folders if before else frozenset([out]))
    had_allowance = bool(before and before.noted_allowance)
    # A container is given a bare copy of the course, and the command outside it does the count.
    is_copy = had_allowance and not term.allowance and term != before
    if is_copy or not (before or assignment.settings.deadline):
        yield
        return
    if term.allowance and not before:
        term.save([out])  # First, so that what a killed run leaves cannot be exported uncounted.
    try:
        yield
    finally:
        if holds_results(out) and (book := Gradebook(out)).assignment == assignment.name:
            term.save([out])
            for line in _count_after_grading(term, book) if term.allowance or had_allowance else ():
                tell(f"\n{line}")


def require_current_count(book: Gradebook, in_service: Deadlines | None = None) -> None:
    """Keep marks from going out under a count of slip days that no longer holds."""
    late = [each for each in _hand_ins(book) if each.late and each.late.fraction]
    try:
        counts = _fresh_count(book, in_service) if late else {}
        for own in (each.student.id for each in late):
            stored = count_of(book.ledger.records[own], book.ledger.deadline)
            fresh = counts.get((book.assignment, own))
            if (stored and stored.days) != (fresh and fresh.days):
                raise Uncounted(
                    f"The slip days of {own} in {shown(book.path.resolve())} are not up to date "
                    "with the course and the other assignments."
                )
    except Uncounted as error:
        raise GraderError(f"{error} {HOW_TO_COUNT}") from None


def term_of(folder: Path) -> Term | None:
    """Give the term that a folder was last said to belong to."""
    folder = folder.resolve()
    path = folder / "term.json"
    try:
        file = json_files.decoded(path.read_bytes(), path, TermFile, TERM_FORMAT)
    except FileNotFoundError:
        return None
    except json_files.DAMAGE:
        raise Uncounted(f"{shown(path)} is damaged. Remove it.") from None
    others = ((folder / other).resolve() for other in file.folders)
    return Term((folder / file.course).resolve(), frozenset([folder, *others]), file.slip_days)


def by_assignment(books: Iterable[Gradebook]) -> dict[str, Gradebook]:
    """Give each folder that holds any results, under its assignment's name."""
    found: dict[str, Gradebook] = {}
    for book in books:
        if book.assignment and (first := found.setdefault(book.assignment, book)) is not book:
            raise GraderError(
                f"{shown(first.path)} and {shown(book.path)} both hold results of "
                f"{book.assignment}. Name one of them. If they are two sections, grade both into "
                "one folder."
            )
    return found


def shown(folder: Path) -> str:
    """Name a folder as someone in the working directory would."""
    here = Path.cwd()
    return str(folder.relative_to(here) if folder.is_relative_to(here) else folder)


def relative(path: Path, start: Path) -> str:
    # Windows has no relative path from one drive to another.
    return (Path(os.path.relpath(path, start)) if path.drive == start.drive else path).as_posix()


def _hand_ins(book: Gradebook) -> list[HandIn]:
    with book.locked():
        return hand_ins(book.ledger)


def _fresh_count(book: Gradebook, in_service: Deadlines | None) -> Counts:
    if (term := term_of(book.path)) is None:
        for place in (*book.path.resolve().parents, None):
            with suppress(GraderError):
                term = Term(find_course(place), frozenset(), in_service=in_service)
                break
        deadline = term.deadlines.get(book.assignment) if term and term.allowance else None
        if deadline and deadline.takes_slip_days:
            where = shown(book.path.resolve())
            raise Uncounted(
                f"The course gives slip days, and those of {where} have never been counted."
            )
        return {}
    if not (term.course / "solutions").is_dir() and term.noted_allowance:
        raise Uncounted(f"The course that gives slip days is no longer at {term.course}.")
    if not term.allowance:
        return {}
    term.require_whole()
    return replace(term, in_service=in_service).count(_open(term.folders, book))


def _open(folders: Iterable[Path], known: Gradebook) -> Books:
    others = sorted(set(folders) - {known.path.resolve()})
    return by_assignment([known, *map(Gradebook, filter(holds_results, others))])


def _count_after_grading(term: Term, book: Gradebook) -> list[str]:
    try:
        term.require_whole()
        with suppress_and_log("The folders beside this one were not joined", GraderError):
            if len(term.folders) == 1:
                joined = Term(term.course, frozenset([book.path, *_beside(book, term.course)]))
                return _store_count(joined, _open(joined.folders, book), just_graded=book.path)
        return _store_count(term, _open(term.folders, book), just_graded=book.path)
    except GraderError as error:
        counts = [uncounted(each, term.allowance) for each in hand_ins(book.ledger) if each.late]
        _store(book, counts)
        book.write_all()
        if not (waiting := [each.student for each in counts if each.days]):
            return [f"{error} {HOW_TO_COUNT}"]
        return [
            f"Late work waits for slip days to be counted: {some(waiting, _LISTED)}. "
            f"{HOW_TO_COUNT}\n{error}"
        ]


def _beside(book: Gradebook, course: Path) -> set[Path]:
    """Find the course's other results beside a new folder, and those that they are joined with.

    If any holds the same assignment, this may be a trial, and only `grader gradebook` joins it.
    """
    siblings = filter(holds_results, book.path.parent.iterdir())
    terms = (term for term in map(term_of, siblings) if term and term.course == course)
    return {folder for term in terms for folder in term.folders if holds_results(folder)}


def _store_count(
    term: Term, books: Books, just_graded: Path | None = None, writes_files: bool = True
) -> list[str]:
    """Store every folder's count, and say which penalties that changed."""
    counts = term.count(books)
    term.save(term.folders)
    lines = []
    for name, book in sorted(books.items()):
        changed = _store(book, [count for key, count in counts.items() if key[0] == name])
        if writes_files:
            book.write_all()
        who = [
            f"{new.student} ({number(100 * old.fraction)}% to {number(100 * new.fraction)}%)"
            for old, new in changed
        ]
        text = f"Slip days changed the late penalty in {shown(book.path)} for {some(who, _LISTED)}."
        # What waited for its first count could not be exported.
        waited = all(old.days and old.days.left is None for old, _ in changed)
        if book.path != just_graded and not waited:
            text += " If those marks have gone out, export or push them again."
        lines += [text] if changed else []
    return lines


def _store(book: Gradebook, counts: Sequence[SlipCount]) -> list[tuple[SlipCount, SlipCount]]:
    """Store the counts that are new. Gives the old and the new where the penalty differs."""
    with book.locked():
        ledger = book.ledger
        pairs = [(count_of(ledger.records[new.student], ledger.deadline), new) for new in counts]
        counted = {each.student for each in counts}
        others = ((own, record.slip_count) for own, record in ledger.present().items())
        on_time = [
            SlipCount(own, old.late, old.late.fraction, None)
            for own, old in others
            if old and old.days and own not in counted
        ]
        book.add([*(new for old, new in pairs if old != new), *on_time])
    return [(old, new) for old, new in pairs if old and old.fraction != new.fraction]
