"""Add people to a site, each once, and change them."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from grader.errors import GraderError, some
from grader.model.people import known_as, name_key, people_of
from grader.model.site import Noted, Person, Role
from grader.model.staff_names import checked_name, login_name
from grader.model.submission import Student
from grader.store.site import people
from grader.store.site.database import SiteStore, log_change


def sections_in(text: str) -> tuple[str, ...]:
    """Split a list as Canvas or a person writes it: "A", "A and B", "A, B, and C"."""
    parts = text.replace(";", ",").replace(" and ", ",").split(",")
    return tuple(filter(None, (" ".join(each.split()) for each in parts)))


def staff_member(name: str, role: Role, sections: str = "", email: str = "") -> Person:
    name = checked_name(name)
    ids = {"email": email.strip()} if email.strip() else {}
    return Person(student=Student(name, name, ids), role=role, sections=sections_in(sections))


def staff_at_start(store: SiteStore, markers: Sequence[str]) -> list[Person]:
    """Make whoever starts the site an instructor, and add the markers who are new."""
    own = login_name()
    (instructor,) = enrol(store, [staff_member(own, "instructor")], own)
    if not instructor.active:
        instructor = set_active(store, instructor, True, own)
    with store.reading() as connection:
        roles = {e.student.id: e.role for e in people.everyone(connection) if e.role != "student"}
    names = dict.fromkeys(map(checked_name, markers))
    arriving = [staff_member(name, roles.get(name, "marker")) for name in names if name != own]
    return [instructor, *enrol(store, arriving, own)]


def enrol(
    store: SiteStore,
    arriving: Sequence[Person],
    by: str,
    sets_groups: bool = False,
    sets_sections: bool = False,
) -> list[Person]:
    """Give each person as stored. One who is known by a sure id keeps their key and link.

    What is known of them stays unless they come with something else. With `sets_groups` or
    `sets_sections`, coming with none ends what they had. A student is never matched with staff.
    """
    with store.writing() as connection:
        known = _known(people.everyone(connection), arriving)
        stored, added, changed = list[Person](), list[str](), list[str]()
        for at, new in enumerate(arriving):
            person = _updated(known[at], new, sets_groups, sets_sections) if at in known else new
            if person != known.get(at):
                person = people.save(connection, person)
                (changed if at in known else added).append(person.name)
            stored.append(person)
        for verb, names in (("Added", added), ("Updated", changed)):
            if names:
                log_change(connection, Noted(f"{verb} {some(names)}."), by)
    return stored


def replace_link(store: SiteStore, person: Person, by: str) -> Person:
    """Give a new link. The old one stops working, and so do the sessions that it began."""
    return _change(store, person, by, f"Replaced the link of {person.name}.", link="")


def set_active(store: SiteStore, person: Person, active: bool, by: str) -> Person:
    """Shut a person out, or let them back in. Their work and marks stay."""
    words = f"Let {person.name} back in." if active else f"Shut {person.name} out."
    return _change(store, person, by, words, active=active)


def named(candidates: Iterable[Person], who: str) -> Person:
    """Find the one person whom an id, an email address or a name stands for."""
    key = name_key(who)
    found = [each for each in candidates if key in known_as(replace(each.student, group=""))]
    found = [each for each in found if each.student.id == who] or found
    if len(found) == 1:
        return found[0]
    if found:
        ids = some(each.student.id for each in found)
        raise GraderError(f'"{who}" could be any of {ids}. Give one of those ids.')
    raise GraderError(f'Nobody here is called "{who}". Give an id, an email address or a name.')


def _change(store: SiteStore, person: Person, by: str, words: str, **fields: object) -> Person:
    with store.writing() as connection:
        log_change(connection, Noted(words), by)
        current = people.by_key(connection, person.key) or person
        return people.save(connection, replace(current, **fields))


def _known(stored: Sequence[Person], arriving: Sequence[Person]) -> dict[int, Person]:
    """Match by the id that marks are kept under, then by lasting ids. Gives them by position."""
    found = {}
    for is_student in (True, False):
        old = {e.student.id: e for e in stored if (e.role == "student") == is_student}
        new = {
            e.student.id: at for at, e in enumerate(arriving) if (e.role == "student") == is_student
        }
        for own in old.keys() & new.keys():
            found[new.pop(own)] = old.pop(own)
        classes = {
            "old": [each.student for each in old.values()],
            "new": [arriving[at].student for at in new.values()],
        }
        for pair in people_of(classes) if new else ():
            if len(pair) == 2:
                found[new[pair["new"].id]] = old[pair["old"].id]
    return found


def _updated(old: Person, new: Person, sets_groups: bool, sets_sections: bool) -> Person:
    student = Student(
        old.student.id,
        new.student.name or old.student.name,
        old.student.ids | new.student.ids,
        new.student.group if sets_groups else new.student.group or old.student.group,
    )
    sections = new.sections if sets_sections else new.sections or old.sections
    return replace(old, student=student, role=new.role, sections=sections)
