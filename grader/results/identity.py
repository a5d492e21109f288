"""One row for each student, though runs may know them under different ids."""

from collections.abc import Collection
from typing import TYPE_CHECKING

from msgspec.structs import replace

from grader.results.decision import Decision

if TYPE_CHECKING:
    from grader.results.gradebook import Gradebook
    from grader.results.rows import Row

_LMS_NUMBERS = ("canvas", "brightspace")
"""A download names a student by one of these and by a name, which may change."""


def join_renamed(book: "Gradebook", added: Collection[str]) -> dict[str, str]:
    """Give an earlier row's marks to the `added` one with its LMS number, and remove it.

    Returns the new id for each old one.
    """
    current: dict[tuple[str, str], list[Row]] = {}
    for row in book.rows():
        for number in _numbers(row) if row.id in added else ():
            current.setdefault(number, []).append(row)
    renamed = {}
    for old in book.rows():
        found = {row.id: row for number in _numbers(old) for row in current.get(number, ())}
        if old.id in added or len(found) != 1:
            continue
        (new,) = found.values()
        if new.status == "missing" and old.status != "missing":
            old, new = new, old  # `missing` never replaces work.
        else:
            renamed[old.id] = new.id
        if marks := _newer_decisions(book, old.id, new.id):
            book.record(marks)
        if book.row(old.id):
            book.drop(old)
    return renamed


def drop_found(book: "Gradebook") -> None:
    """Remove the `missing` rows of students whose work is here under another id.

    A missing student has the roster's id, and work that comes in another run has its file's.
    """
    holders: dict[tuple[str, str], list[Row]] = {}
    for row in book.rows():
        for key in row.identity if row.status != "missing" else ():
            holders.setdefault(key, []).append(row)
    for row in book.rows():
        if row.status != "missing" or book.history(row.id):
            continue
        rivals = min((holders.get(key, []) for key in row.identity), key=len, default=[])
        if any(row.identity <= other.identity for other in rivals):
            book.drop(row)


def _numbers(row: "Row") -> list[tuple[str, str]]:
    numbers = [each for each in row.identity if each[0] in _LMS_NUMBERS]
    # Moodle numbers participants and groups alike, so a part of the name must be the same too.
    moodle = (number for kind, number in row.identity if kind == "moodle")
    return numbers + [(number, word) for number in moodle for word in row.name.lower().split()]


def _newer_decisions(book: "Gradebook", old: str, new: str) -> list[Decision]:
    """Copy the decisions that came after the new id's own. A second call finds none."""
    own = {mark.question: mark.save for mark in book.history(new)}
    later = (mark for mark in book.history(old) if mark.save > own.get(mark.question, 0))
    return [replace(mark, student=new) for mark in later]
