"""Work out how late an attempt is, and spend each student's slip days."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from grader.model.deadline import Deadline, fraction_after, lateness, slip_days_to_spend
from grader.model.facts import SlipCount
from grader.model.people import Person, could_be_one, people_of
from grader.model.report import Lateness, ReviewReason, SlipDays
from grader.model.submission import Student
from grader.results.final import Timing
from grader.store.ledger import Ledger, Record

UNCOUNTED = "Slip days have yet to be counted, and may lower the late penalty."

Key = tuple[str, str]
"""An assignment, and a student's id in its results."""
Counts = dict[Key, SlipCount]
"""One for each late submission."""


class HandIn(NamedTuple):
    """What slip days depend on. No mark is among it."""

    student: Student
    late: Lateness | None


def timing_of(record: Record, deadline: Deadline | None) -> Timing:
    """Give a student's lateness after their extension and slip days."""
    timing, count = _before_slip_days(record, deadline), count_of(record, deadline)
    if count is None or (days := count.days) is None:
        return timing
    code = "slip-days-uncounted" if days.left is None else "slip-days-in-doubt"
    doubts = (ReviewReason(days.doubt, of_handing_in=True, code=code),) if days.doubt else ()
    return Timing(replace(count.late, fraction=count.fraction, slip_days=days), doubts)


def count_of(record: Record, deadline: Deadline | None) -> SlipCount | None:
    """Give the count that holds for late work. One that was made for another lateness does not."""
    count, late = record.slip_count, _before_slip_days(record, deadline).late
    if late is None:
        return None
    if count is None or count.days is None:
        return SlipCount(record.student.id, late, late.fraction, None)
    if count.late != late:
        return uncounted(HandIn(record.student, late), count.days.allowance)
    return replace(count, student=record.student.id)


def hand_ins(ledger: Ledger) -> list[HandIn]:
    records = ledger.present().values()
    return [HandIn(each.student, _before_slip_days(each, ledger.deadline).late) for each in records]


def uncounted(hand_in: HandIn, allowance: int) -> SlipCount:
    """Give late work its full penalty, flagged as one that is not final."""
    late = hand_in.late
    assert late
    days = SlipDays(allowance, 0, None, late.fraction, UNCOUNTED) if late.fraction else None
    return SlipCount(hand_in.student.id, late, late.fraction, days)


def spend(
    allowance: int, deadlines: Mapping[str, Deadline], classes: Mapping[str, Sequence[HandIn]]
) -> Counts:
    """Spend each student's allowance on their late work, in the order in which it was due."""
    spending = {
        (name, student.id): SlipCount(student.id, late, late.fraction, None)
        for name, handed_in in classes.items()
        for student, late in handed_in
        if late
    }
    if not allowance:
        return spending
    people = people_of({name: [each.student for each in classes[name]] for name in classes})
    for person in people:
        left = allowance
        for key in _late_work(person, spending):
            deadline, late = deadlines[key[0]], spending[key].late
            if not (deadline.takes_slip_days and late.fraction):
                continue
            days = slip_days_to_spend(deadline, late.seconds, left)
            left -= days
            spending[key] = replace(
                spending[key],
                fraction=fraction_after(deadline, late.seconds, days),
                days=SlipDays(allowance, days, left, late.fraction),
            )
    return spending | dict(_in_doubt(people, spending))


def _before_slip_days(record: Record, deadline: Deadline | None) -> Timing:
    if deadline is None:
        return Timing(record.attempt.late_as_reported)
    extension = record.extensions[-1].until if record.extensions else None
    return Timing(*lateness(deadline, record.attempt, extension))


def _late_work(person: Person, spending: Counts) -> list[Key]:
    keys = [(name, student.id) for name, student in person.items()]
    return sorted(filter(spending.__contains__, keys), key=lambda key: _order(key, spending))


def _order(key: Key, spending: Counts) -> tuple[float, str]:
    return spending[key].late.due.timestamp(), key[0]


def _in_doubt(people: Sequence[Person], spending: Counts) -> Iterator[tuple[Key, SlipCount]]:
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


def _doubted(count: SlipCount, earlier: str) -> SlipCount:
    doubt = (
        f"Nothing in the results of {earlier} is known to be this student's, so slip days that "
        "they spent there under another id would not be counted."
    )
    return replace(count, days=count.days and replace(count.days, doubt=doubt))


def _spent(count: SlipCount) -> int:
    return count.days.spent if count.days else 0
