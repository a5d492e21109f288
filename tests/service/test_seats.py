"""The site's people follow the members of the LMS's course."""

from loopback import reply_with
from lti_platform import ASSISTANT, INSTRUCTOR, LEARNER, ROLE, User
from msgspec.structs import replace

from grader.lms.lti.members import Member
from grader.model.lti import LmsCourse, Seat
from grader.model.site import Person
from grader.model.submission import Student
from grader.service.people import enrol, set_active, staff_member
from grader.service.seats import give_seats


def read(linked):
    linked.link.read_course(linked.course)
    return {own: each.role for own, each in linked.people().items() if each.active}


def launch(linked, subject, role="student", **ids):
    member = Member(subject, role, "Same Name", {"lti": f"{linked.lms.origin} {subject}", **ids})
    return give_seats(linked.store, linked.course, [member]).get(subject)


def invite(linked, own, **ids):
    return enrol(linked.store, [Person(student=Student(own, "Same Name", ids))], "Ines")[0]


def test_every_page_of_members_comes_with_their_roles(linked):
    linked.lms.users |= {
        "t": User("Tess", INSTRUCTOR, "tess@example.edu"),
        "m": User("Max", ASSISTANT, "max@example.edu"),
        "o": User("Observer", [f"{ROLE}membership#Mentor"]),
    }
    staff = {"tess@example.edu": "instructor", "max@example.edu": "marker"}
    assert read(linked) == dict.fromkeys(("ada", "bo", "cy"), "student") | staff
    changes = linked.store.changes()
    read(linked)
    assert linked.store.changes() == changes


def test_who_leaves_is_shut_out_until_they_come_back_but_no_instructor_is(linked):
    linked.lms.users["t"] = User("Tess", INSTRUCTOR, sis="tess")
    read(linked)
    set_active(linked.store, linked.people()["cy"], False, "Ines")
    linked.lms.unlisted = {"bo", "t"}
    assert read(linked).keys() == {"ada", "tess"}
    linked.lms.unlisted = set()
    assert read(linked).keys() == {"ada", "bo", "tess"}


def test_a_list_that_is_empty_or_cut_short_shuts_nobody_out(linked):
    everyone = read(linked)
    for fault, skip, words in ((503, 1, "503"), (200, 0, "empty")):
        linked.lms.fault("GET", "/members", reply_with(fault, '{"members": []}'), skip)
        assert read(linked) == everyone
        assert words in linked.stored(LmsCourse)[0].trouble


def test_a_role_given_here_holds_until_the_lms_changes_its_own(linked):
    enrol(linked.store, [staff_member("Max", "marker", email="max@example.edu")], "Ines")
    linked.lms.users |= {
        "m": User("Maximilian", INSTRUCTOR, "max@example.edu"),
        "t": User("Tess", INSTRUCTOR, sis="tess"),
    }
    assert (read(linked)["Max"], linked.people()["Max"].name) == ("marker", "Max")
    linked.lms.users["t"].roles = ASSISTANT
    assert read(linked)["tess"] == "marker"
    linked.lms.users["t"].roles = LEARNER
    assert sorted(read(linked).values()) == ["marker"] + ["student"] * 4


def test_a_name_joins_nobody_and_nor_does_an_address_that_another_member_has(linked):
    ada = invite(linked, "ada", email="ada@example.edu")
    assert launch(linked, "1").key != ada.key
    assert launch(linked, "2", email="ada@example.edu").key == ada.key
    for subject in ("1", "3"):
        other = launch(linked, subject, email="ada@example.edu", login="ada")
        assert other.key != ada.key
        assert "email" not in other.student.ids


def test_an_instructor_s_address_gives_nobody_else_their_rights(linked):
    (ines,) = enrol(linked.store, [staff_member("Ines", "instructor", email="i@example.edu")], "I")
    assert launch(linked, "1", "student", email="i@example.edu").role == "student"
    assert launch(linked, "2", "marker", email="i@example.edu") is None
    assert launch(linked, "3", "instructor", email="i@example.edu").key == ines.key


def test_a_launch_shows_a_listed_member_to_be_one_who_was_invited(linked):
    invited = invite(linked, "byron_9", canvas="9")
    read(linked)
    assert launch(linked, "ada", sis="ada", canvas="9").key == invited.key
    assert read(linked).keys() == {"byron_9", "bo", "cy"}
    assert [each.person for each in linked.stored(Seat) if each.subject == "ada"] == [invited.key]


def test_two_users_of_the_lms_stay_two_even_with_one_number(linked):
    keys = [launch(linked, subject, canvas="9").key for subject in ("1", "2", "1", "2")]
    assert keys[:2] == keys[2:] and keys[0] != keys[1]


def test_people_stay_themselves_when_the_course_moves_to_another_lms(linked):
    before = launch(linked, "on the test site", sis="ada")
    linked.link.remove(linked.course, "Ines")
    linked.course = linked.save(replace(linked.course, key=0))
    assert read(linked).keys() == {"ada", "bo", "cy"}
    assert launch(linked, "ada").key == before.key
