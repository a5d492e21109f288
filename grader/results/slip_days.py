"""Spending each student's slip days, and what that makes of a report."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from grader.model.deadline import Deadline, fraction_after, slip_days_to_spend
from grader.model.report import Lateness, Report, ReviewReason, SlipDays, total
from grader.model.submission import Student
from grader.results.people import Person, could_be_one, people_of

UNCOUNTED = "Slip days have yet to be counted, and may lower the late penalty."

Key = tuple[str, str]
"""An assignment, and a student's id in its results."""
Spending = dict[Key, Lateness]
"""The lateness that each late submission should have."""


class HandIn(Struct, frozen=True):
    """The part of a stored report that slip days depend on. No mark is among it."""

    assignment: str
    student: Student
    late: Lateness | None = None
    submitted_at: datetime | None = None


def spend(
    allowance: int, deadlines: Mapping[str, Deadline], classes: Mapping[str, Sequence[HandIn]]
) -> Spending:
    """Spend each student's allowance on their late work, in the order in which it was due."""
    spending = {
        (name, each.student.id): without_slip_days(each.late)
        for name, hand_ins in classes.items()
        for each in hand_ins
        if each.late
    }
    if not allowance:
        return spending
    people = people_of({name: [each.student for each in classes[name]] for name in classes})
    for person in people:
        left = allowance
        for key in _late_work(person, spending):
            deadline, late = deadlines[key[0]], spending[key]
            if not (deadline.takes_slip_days and late.fraction):
                continue
            days = slip_days_to_spend(deadline, late.seconds, left)
            left -= days
            spending[key] = replace(
                late,
                fraction=fraction_after(deadline, late.seconds, days),
                slip_days=SlipDays(allowance, days, left, late.fraction),
            )
    return spending | dict(_in_doubt(people, spending))


def without_slip_days(late: Lateness) -> Lateness:
    if late.slip_days is None:
        return late
    return replace(late, fraction=late.slip_days.fraction_without, slip_days=None)


def uncounted(late: Lateness, allowance: int) -> Lateness:
    """Give the full penalty, flagged as one that is not final."""
    late = without_slip_days(late)
    if not late.fraction:
        return late
    return replace(late, slip_days=SlipDays(allowance, 0, None, late.fraction, UNCOUNTED))


def with_lateness(report: Report, late: Lateness) -> Report:
    """Give a computed report under another count of its slip days."""
    if report.late is None or without_slip_days(report.late) != without_slip_days(late):
        return report  # It was graded again meanwhile, and that run counts for itself.
    concerns = [each for each in report.concerns if each.reason != _doubt(report.late)]
    if doubt := _doubt(late):
        concerns.append(ReviewReason(doubt, of_handing_in=True))
    report = replace(report, late=late, concerns=tuple(concerns))
    if report.score is None:
        return report
    score, penalty = total(report.questions, late)
    status = "needs_review" if concerns else "graded"
    return replace(report, status=status, score=score, penalty=penalty)


def _doubt(late: Lateness) -> str | None:
    return late.slip_days.doubt if late.slip_days and late.slip_days.doubt else None


def _late_work(person: Person, spending: Spending) -> list[Key]:
    keys = [(name, student.id) for name, student in person.items()]
    return sorted(filter(spending.__contains__, keys), key=lambda key: _order(key, spending))


def _order(key: Key, spending: Spending) -> tuple[float, str]:
    return spending[key].due.timestamp(), key[0]


def _in_doubt(people: Sequence[Person], spending: Spending) -> Iterator[tuple[Key, Lateness]]:
    """Flag days that may be a second allowance: one student's, under ids that nothing links."""
    # By the assignments that they have rows in: two who share one are two students.
    spenders: dict[frozenset[str], list[tuple[Person, list[Key]]]] = defaultdict(list)
    for person in people:
        if paid := [key for key in _late_work(person, spending) if _spent(spending[key])]:
            spenders[frozenset(person)].append((person, paid))
    for own, alike in spenders.items():
        others = [
            each for theirs in spenders if own.isdisjoint(theirs) for each in spenders[theirs]
        ]
        others.sort(key=lambda each: _order(each[1][0], spending))
        for person, paid in alike:
            first = next((keys[0] for other, keys in others if could_be_one(person, other)), None)
            for key in paid:
                if first and _order(first, spending) < _order(key, spending):
                    yield key, _doubted(spending[key], first[0])


def _doubted(late: Lateness, earlier: str) -> Lateness:
    doubt = (
        f"Nothing in the results of {earlier} is known to be this student's, so slip days that "
        "they spent there under another id would not be counted."
    )
    return replace(late, slip_days=late.slip_days and replace(late.slip_days, doubt=doubt))


def _spent(late: Lateness) -> int:
    return late.slip_days.spent if late.slip_days else 0
