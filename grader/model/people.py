"""Who is who. One student may have different ids in different runs and assignments.

Only an id joins two pieces of work. A name never does, however alike two of them look.
"""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from grader.model.submission import Student

Person = dict[str, Student]
"""One student, as each assignment that has a row for them knows them."""

# The ids that last a term, the surest first. Moodle's participant number is not among them,
# nor Canvas's anonymous ids: each assignment deals those out anew. `lti` is what an LMS calls a
# person when they open this site from it.
LASTING_IDS = ("canvas", "brightspace", "lti", "sis", "email", "login", "github", "nbgrader", "id")
_OF_ONE_ASSIGNMENT = ("moodle", "canvas_anonymous", "canvas_submission")
_LMS_NUMBERS = LASTING_IDS[:2]
_ANY_CASE = ("email", "github")
# What a file or a folder may be named after.
_IN_FILE_NAMES = ("sis", "email", "login", "github", "nbgrader", "id")


class Listed(NamedTuple):
    """A student in one run of grading."""

    student: Student
    has_work: bool


def lasting_ids(student: Student) -> dict[str, str]:
    """Give the ids that tell a student for a whole term, in the form in which they compare."""
    return {
        kind: value.casefold() if kind in _ANY_CASE else value
        for kind in LASTING_IDS
        if (value := student.ids.get(kind))
    }


def lms_number(student: Student) -> tuple[str, str] | None:
    """Give the number that stays when a student's name changes. Moodle's may be a group's."""
    return next(((kind, student.ids[kind]) for kind in _LMS_NUMBERS if kind in student.ids), None)


def known_as(student: Student) -> set[str]:
    """Give every `name_key` by which an instructor may refer to a student."""
    last, _, first = student.name.partition(",")
    names = (student.id, student.name, f"{first} {last}", student.group, *student.ids.values())
    return {name_key(name) for name in names if name.strip()}


def name_key(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).replace("’", "'").split()).casefold()


def under_new_ids(earlier: Iterable[Listed], arriving: Sequence[Listed]) -> dict[str, str]:
    """Find the students of one assignment who come again under another id. Gives new by old.

    They have the same number in the LMS. Or one of the two rows has no work, and says nothing
    that the other does not: a missing student has the roster's id, and work has its file's.
    Or their lasting ids join them, as they would across assignments.
    """
    earlier = list(earlier)
    holders: dict[tuple[str, str], list[Listed]] = defaultdict(list)
    for each in arriving:
        for key in _numbers(each.student) | _details(each.student):
            holders[key].append(each)
    current, found = {each.student.id for each in arriving}, {}
    for old in (each for each in earlier if each.student.id not in current):
        keys = _numbers(old.student) | _details(old.student)
        same = {new.student.id for key in keys for new in holders[key] if _is_same(old, new)}
        if len(same) == 1:
            found[old.student.id] = same.pop()
    taken = {each.student.id for each in earlier} | set(found.values())
    rows = {
        "old": [each.student for each in earlier if each.student.id not in found],
        "new": [each.student for each in arriving],
    }
    for before, now in ((each["old"], each["new"]) for each in people_of(rows) if len(each) == 2):
        if not (before.id in current or now.id in taken or _share_only_a_label(before, now)):
            found[before.id] = now.id
    return found


def people_of(classes: Mapping[str, Iterable[Student]]) -> list[Person]:
    """Join the rows of several assignments. Every row is in exactly one person."""
    people = [{name: student} for name, students in classes.items() for student in students]
    for rank, kind in enumerate(LASTING_IDS):
        # An email address may change while a surer id stays, but not the other way round.
        people = _joined(people, [_ids(each, kind) for each in people], LASTING_IDS[:rank])
    return _joined(people, [set(_labels(each)) for each in people], LASTING_IDS)


def could_be_one(one: Person, other: Person) -> bool:
    """Tell whether nothing shows these to be two students."""
    return one.keys().isdisjoint(other) and not _differ([one, other], LASTING_IDS)


def lookalikes(people: Iterable[Person]) -> list[list[Person]]:
    """Find those who share a name or an id, and no assignment, but could not be joined."""
    alike: dict[str, list[Person]] = defaultdict(list)
    for person in people:
        names = (student.name for student in person.values() if student.name)
        for label in {each.casefold() for each in (*names, *_labels(person))}:
            alike[label].append(person)
    found = {
        tuple(map(id, group)): group
        for _, group in sorted(alike.items())
        if len(group) > 1 and _have_no_assignment_in_common(group)
    }
    return list(found.values())


def _is_same(one: Listed, other: Listed) -> bool:
    if _numbers(one.student) & _numbers(other.student):
        return True
    absent, present = (one, other) if other.has_work else (other, one)
    details = _details(absent.student)
    return absent.has_work < present.has_work and set() < details <= _details(present.student)


def _share_only_a_label(one: Student, other: Student) -> bool:
    """Tell those whom only a roster's own id or a file's name joins, and whose names differ.

    Two sections may each number their students from 1, and a wrong join would replace work.
    """
    shared = dict(lasting_ids(one).items() & lasting_ids(other).items())
    names = [sorted(name_key(each.name.replace(",", " ")).split()) for each in (one, other)]
    return shared.keys() <= {"id"} and all(names) and names[0] != names[1]


def _numbers(student: Student) -> set[tuple[str, str]]:
    numbers = {(kind, student.ids[kind]) for kind in _LMS_NUMBERS if student.ids.get(kind)}
    # Moodle numbers participants and groups alike, so a part of the name must be the same too.
    words = student.name.lower().split() if student.ids.get("moodle") else ()
    return numbers | {(f"moodle {student.ids['moodle']}", word) for word in words}


def _details(student: Student) -> set[tuple[str, str]]:
    return {each for each in ({"name": student.name} | student.ids).items() if each[1]}


def _have_no_assignment_in_common(people: list[Person]) -> bool:
    return sum(map(len, people)) == len({name for person in people for name in person})


def _joined(people: list[Person], keys: list[set[str]], surer: tuple[str, ...]) -> list[Person]:
    """Join those who share a key, unless one class has two of them or a surer id differs."""
    holders: dict[str, list[int]] = defaultdict(list)
    for at, own in enumerate(keys):
        for key in own:
            holders[key].append(at)
    leader = list(range(len(people)))
    members = {at: [at] for at in leader}
    whole = dict(enumerate(people))
    for key in sorted(holders):
        first, *others = sorted({leader[at] for at in holders[key]})
        parts = [whole[at] for at in (first, *others)]
        if not others or not _have_no_assignment_in_common(parts) or _differ(parts, surer):
            continue
        for other in others:
            whole[first] = whole[first] | whole.pop(other)
            for at in members.pop(other):
                leader[at] = first
                members[first].append(at)
    return list(whole.values())


def _differ(people: list[Person], kinds: Iterable[str]) -> bool:
    for kind in kinds:
        known = [ids for person in people if (ids := _ids(person, kind))]
        if known and not set.intersection(*known):
            return True
    return False


def _ids(person: Person, kind: str) -> set[str]:
    return {ids[kind] for ids in map(lasting_ids, person.values()) if kind in ids}


def _labels(person: Person) -> Iterator[str]:
    """Give the rows' own ids, and whatever a plain file of this student's may be named."""
    for student in person.values():
        if not any(kind in student.ids for kind in _OF_ONE_ASSIGNMENT):
            yield student.id
        yield from filter(None, map(student.ids.get, _IN_FILE_NAMES))
