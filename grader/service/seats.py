"""Make the members of an LMS's course people of the site, each once and by sure ids only."""

import hashlib
from collections.abc import Collection, Mapping, Sequence

from msgspec.structs import replace

from grader.errors import GraderError
from grader.intake.spelling import slug
from grader.lms.lti.members import Member
from grader.model.facts import SAVED, SETTINGS
from grader.model.lti import LmsCourse, Seat
from grader.model.people import lasting_ids, people_of
from grader.model.site import Person
from grader.model.staff_names import MAX_NAME, checked_name
from grader.model.submission import Student
from grader.service.people import enrol, set_active
from grader.store.site import lti, people
from grader.store.site.database import SiteStore

BY = "The LMS"


def already_seated(store: SiteStore, course: LmsCourse, member: Member) -> Person | None:
    """Give the person whom a launch says nothing new about. That is nearly every launch."""
    with store.reading() as connection:
        seat = lti.first(connection, Seat, course=course.key, subject=member.subject)
        person = people.by_key(connection, seat.person) if seat else None
    if person and _is_current(seat, member) and member.ids.items() <= person.student.ids.items():
        return person
    return None


def seat_all(
    store: SiteStore, course: LmsCourse, members: Sequence[Member], earlier: Collection[str]
) -> None:
    """Follow the whole list of a course's members.

    Only those who had a seat `earlier` can have left: others may be newer than the list.
    """
    seats = seats_of(store, course)
    if changed := [each for each in members if not _is_current(seats.get(each.subject), each)]:
        give_seats(store, course, changed)
    unlisted = (seats.keys() & earlier) - {each.subject for each in members}
    left = [seats[subject] for subject in sorted(unlisted) if not seats[subject].has_left]
    _shut_out(store, left)
    with store.writing() as connection:
        for seat in left:
            lti.save(connection, replace(seat, has_left=True))


def give_seats(store: SiteStore, course: LmsCourse, members: Sequence[Member]) -> dict[str, Person]:
    """Find or add the people. Gives them by subject, but no assistant with an instructor's ids."""
    seats = seats_of(store, course)
    arriving = _as_people(store, members, seats)
    found = dict(zip(arriving, enrol(store, list(arriving.values()), BY), strict=True))
    for subject in found.keys() & seats.keys():
        seat, person = seats[subject], found[subject]
        if seat.person != person.key:  # A student has joined the staff, say.
            _shut_out(store, [seat])
        if not person.active and (seat.has_left or seat.person != person.key):
            found[subject] = set_active(store, person, True, BY)
    with store.writing() as connection:
        for member in (each for each in members if each.subject in found):
            subject = member.subject
            new = Seat(
                key=seats[subject].key if subject in seats else 0,
                course=course.key,
                subject=subject,
                person=found[subject].key,
                role=member.role,
            )
            lti.save(connection, new)
    return found


def _as_people(
    store: SiteStore, members: Sequence[Member], seats: Mapping[str, Seat]
) -> dict[str, Person]:
    """Describe each member for `enrol`: under their id here, or one that nobody has."""
    with store.reading() as connection:
        everyone = {each.key: each for each in people.everyone(connection)}
        known = _known(everyone.values(), members, lti.seated(connection))
        for member in (each for each in members if each.subject in seats):
            seated, found = everyone[seats[member.subject].person], known.get(member.subject)
            # A launch may have an id that the list of members lacked, and so show them to be
            # someone who was invited. But work never changes hands.
            stays = found is None or lti.has_handed_in(connection, seated.key)
            if stays and (seated.role == "student") == (member.role == "student"):
                known[member.subject] = seated
    holders = {
        (each.role == "student", *held): each
        for each in everyone.values()
        for held in lasting_ids(each.student).items()
    }
    taken = {each.student.id for each in everyone.values()} | {SAVED, SETTINGS}

    arriving = {}
    for member in members:
        old, seat, role = known.get(member.subject), seats.get(member.subject), member.role
        is_seated = old and seat and seat.person == old.key
        if old and not is_seated and (role, old.role) == ("marker", "instructor"):
            continue
        # A role that was given here holds until the LMS changes its own.
        if old and not (is_seated and seat and seat.role != role):
            role = old.role
        # Some LMSs let people edit their own ids, so nobody is given an id that another has.
        ids = {
            kind: member.ids[kind]
            for kind, value in lasting_ids(Student("", ids=member.ids)).items()
            if kind == "lti" or holders.get((role == "student", kind, value), old) == old
        }
        own = old.student.id if old else _new_id(member, ids, taken)
        taken.add(own)
        # Marks and changes are signed with the names of staff, so those stay.
        name = member.name if role == "student" else "" if old else _staff_name(member)
        arriving[member.subject] = Person(student=Student(own, name, ids), role=role)
    return arriving


def _known(
    everyone: Collection[Person], members: Sequence[Member], seated: Collection[int]
) -> dict[str, Person]:
    """Match students with students and staff with staff. Gives the people by subject.

    Two users of a linked LMS are never one person, whatever other ids it gives them.
    """
    found = {}
    for is_student in (True, False):
        old = {e.student.id: e for e in everyone if (e.role == "student") == is_student}
        new = {e.ids["lti"]: e for e in members if (e.role == "student") == is_student}
        site = []
        for person in old.values():
            if person.student.ids.get("lti") in new:
                site.append(person.student)
            elif person.key not in seated:  # What an earlier LMS called them says nothing now.
                site.append(replace(person.student, ids=person.student.ids | {"lti": ""}))
        classes = {"site": site, "lms": [Student(own, ids=each.ids) for own, each in new.items()]}
        for pair in people_of(classes) if new else ():
            if len(pair) == 2:
                member, person = new[pair["lms"].id], old[pair["site"].id]
                if person.key not in seated or person.student.ids.get("lti") == member.ids["lti"]:
                    found[member.subject] = person
    return found


def _new_id(member: Member, ids: Mapping[str, str], taken: Collection[str]) -> str:
    """Choose the id for grades.csv."""
    free = (ids[e] for e in ("login", "sis", "email") if e in ids and ids[e] not in taken)
    digest = hashlib.sha256(member.ids["lti"].encode()).hexdigest()
    return next(free, f"{slug(member.name)[:40] or 'lti'}_{digest[:10]}")


def _staff_name(member: Member) -> str:
    try:
        return checked_name(member.name[:MAX_NAME])
    except GraderError:
        return ""  # They go by their id.


def _shut_out(store: SiteStore, leaving: Sequence[Seat]) -> None:
    """Shut out those who have no other seat. An instructor must never lose the site this way."""
    keys = {each.key for each in leaving}
    for seat in leaving:
        with store.reading() as connection:
            person = people.by_key(connection, seat.person)
            own = lti.find(connection, Seat, person=seat.person)
        has_another = any(not (each.has_left or each.key in keys) for each in own)
        if person and person.active and person.role != "instructor" and not has_another:
            set_active(store, person, False, BY)


def _is_current(seat: Seat | None, member: Member) -> bool:
    return seat is not None and not seat.has_left and seat.role == member.role


def seats_of(store: SiteStore, course: LmsCourse) -> dict[str, Seat]:
    with store.reading() as connection:
        return {each.subject: each for each in lti.find(connection, Seat, course=course.key)}
