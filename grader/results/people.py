"""Who is who across results folders, in which one student may have different ids.

Only an id is evidence. A name never is, however alike two of them look.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from grader.model.submission import Student

Person = dict[str, Student]
"""One student, as each assignment that has a row for them knows them."""

# The ids that last a term, the surest first. Moodle's participant number is not among them,
# nor Canvas's anonymous ids: each assignment deals those out anew.
LASTING_IDS = ("canvas", "brightspace", "sis", "email", "login", "github", "nbgrader", "id")
_OF_ONE_ASSIGNMENT = ("moodle", "canvas_anonymous", "canvas_submission")
_ANY_CASE = ("email", "github")
# What a file or a folder may be named after.
_IN_FILE_NAMES = ("sis", "email", "login", "github", "nbgrader", "id")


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
    values = (student.ids.get(kind, "") for student in person.values())
    return {value.casefold() if kind in _ANY_CASE else value for value in values if value}


def _labels(person: Person) -> Iterator[str]:
    """Give the rows' own ids, and whatever a plain file of this student's may be named."""
    for student in person.values():
        if not any(kind in student.ids for kind in _OF_ONE_ASSIGNMENT):
            yield student.id
        yield from filter(None, map(student.ids.get, _IN_FILE_NAMES))
