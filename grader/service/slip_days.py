"""Count slip days over a site's assignments, by the deadlines that are in service."""

from collections.abc import Mapping
from typing import NamedTuple

from grader.errors import GraderError
from grader.model.deadline import Deadline
from grader.model.facts import SlipCount
from grader.results import term
from grader.results.preview import Edit, lateness_after
from grader.results.slip_days import HandIn, hand_ins, spend
from grader.service.desk import Desk
from grader.service.home import Home

Desks = Mapping[str, Desk]


class KnockOn(NamedTuple):
    """A late penalty that changes because another assignment takes more or fewer slip days."""

    assignment: str
    student: str
    before: float
    after: float


def deadlines_in_service(desks: Desks) -> dict[str, Deadline]:
    """Give those that the results were worked out with, the earliest first."""
    own = {
        name: (desk.has_results and desk.book.ledger.deadline) or desk.deadline
        for name, desk in desks.items()
    }
    found = [(name, deadline) for name, deadline in own.items() if deadline]
    return dict(sorted(found, key=lambda each: each[1].moment.timestamp()))


def count(home: Home, desks: Desks) -> None:
    books = {name: desk.book for name, desk in desks.items() if desk.has_results}
    try:
        term.join(home.course, books, deadlines_in_service(desks))
    except term.Uncounted as error:
        raise GraderError(
            f"{error} Late marks wait for the count. Give an assignment that is not in use "
            "`max_slip_days = 0`, and grade any other into the site's results."
        ) from None


def counted_after(
    edit: Edit, name: str, allowance: int, desks: Desks
) -> tuple[dict[str, SlipCount], list[KnockOn]]:
    """Give the counts that an edit of one assignment would leave it, and what it does to others."""
    deadlines, classes = deadlines_in_service(desks), dict[str, list[HandIn]]()
    for own in (each for each in deadlines if desks[each].has_results):
        with desks[own].book.locked():
            classes[own] = hand_ins(desks[own].book.ledger)
    before = spend(allowance, deadlines, classes)
    classes.pop(name, None)
    if edit.deadline:
        deadlines[name], classes[name] = edit.deadline, lateness_after(edit, desks[name].book)
    after = spend(allowance, deadlines, classes)
    names = {(own, e.student.id): e.student.name for own, rows in classes.items() for e in rows}
    knock_ons = [
        KnockOn(desks[key[0]].title, names[key] or key[1], before[key].fraction, new.fraction)
        for key, new in after.items()
        if key[0] != name and new.fraction != before[key].fraction
    ]
    return {key[1]: new for key, new in after.items() if key[0] == name}, knock_ons
