"""The site's database. Each test runs on SQLite, and on GRADER_TEST_DATABASE if that is set."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest
from databases import KINDS, empty_postgresql

from grader.errors import GraderError
from grader.model.lti import Delivery, GradeColumn, LmsCourse, Platform, Seat
from grader.model.site import (
    Budget,
    Excused,
    Extended,
    HandIn,
    InService,
    Noted,
    Opening,
    Person,
    Publishing,
    RegradeRequest,
)
from grader.model.submission import Student
from grader.service.people import enrol
from grader.store.site import hand_ins, lti, people, regrade_requests, schema
from grader.store.site.copying import copy_site
from grader.store.site.database import SiteStore

AT = datetime(2031, 2, 3, 4, 5, 6, 7, tzinfo=UTC)
FORMAT_1 = Path(__file__).parents[1] / "fixtures/site-format-1.sql"


@pytest.fixture(params=KINDS)
def where(request, tmp_path):
    if request.param == "sqlite":
        yield tmp_path / "site.sqlite"
    else:
        with empty_postgresql() as address:
            yield address


@pytest.fixture
def store(where):
    with closing(SiteStore(where)) as opened:
        yield opened


def students(store, *ids, group=""):
    return enrol(store, [Person(student=Student(own, group=group)) for own in ids], "Ines")


def hand_in(store, team, receipt, assignment="lab", content=b"\0\xff"):
    sender = {"sender": team[0].key, "team": team[0].team, "at": AT, "feedback_asked_at": AT}
    new = HandIn(receipt=receipt, assignment=assignment, file_name="é.ipynb", digest="d", **sender)
    with store.writing() as connection:
        return hand_ins.add(connection, new, team, content)


def test_a_hand_in_comes_back_whole_and_only_to_those_who_share_it(store):
    ada, bo, cy = students(store, "ada", "b\0o'; --", "cy")
    stored = hand_in(store, [ada, bo], "r1")
    with store.reading() as connection:
        assert hand_ins.by_receipt(connection, "r1", bo) == stored
        assert hand_ins.by_receipt(connection, "r1", cy) is None
        assert hand_ins.by_receipt(connection, "r1\0", bo) is None
        assert hand_ins.file_of(connection, stored) == b"\0\xff"
        assert people.by_link(connection, bo.link) == bo
        assert people.by_link(connection, "") is None


def test_the_last_attempt_counts_for_each_member_apart(store):
    ada, bo = students(store, "ada", "bo", group="Red")
    shared, own = hand_in(store, [ada, bo], "r1"), hand_in(store, [ada], "r2")
    hand_in(store, [bo], "r3", "another")
    with store.reading() as connection:
        assert people.team_of(connection, bo) == [bo, ada]
        assert hand_ins.last_of_each(connection, "lab") == {ada.key: own, bo.key: shared}
        assert hand_ins.counts_for(connection, shared) == [bo]
        assert hand_ins.of_person(connection, ada, "lab") == [shared, own]


def test_a_hand_in_is_unfinished_until_it_has_feedback_and_a_mark(store):
    stored = hand_in(store, students(store, "ada"), "r1")
    with store.writing() as connection:
        hand_ins.update(connection, stored.key, graded_with="v1", status="graded", score=1.5)
        assert [each.score for each in hand_ins.unfinished(connection)] == [1.5]
        hand_ins.save_feedback(connection, stored, "1 of 2", b"{}")
        assert hand_ins.unfinished(connection) == []
        assert hand_ins.feedback_of(connection, stored) == b"{}"


def test_a_failed_write_leaves_nothing(store):
    (ada,) = students(store, "ada")
    with pytest.raises(GraderError, match="Nothing stored before is lost"):
        hand_in(store, [ada, ada], "r1")
    with store.reading() as connection:
        assert hand_ins.unfinished(connection) == []


def test_two_processes_add_a_student_once(store, where):
    with closing(SiteStore(where)) as other, ThreadPoolExecutor(4) as pool:
        added = list(pool.map(lambda each: students(each, "ada")[0], [store, other] * 6))
    assert len({each.link for each in added}) == 1


def test_a_copy_to_sqlite_and_back_is_whole_and_goes_on_counting(store, tmp_path):
    (ada,) = students(store, "ada")
    stored = hand_in(store, [ada], "r1")
    asked = RegradeRequest(assignment="lab", person=ada.key, question="q1", text="\0?", at=AT)
    with store.writing() as connection:
        regrade_requests.save(connection, asked)
    with closing(SiteStore(tmp_path / "copy.sqlite")) as copy:
        copy_site(store, copy)
        for _ in range(3):
            copy.note(Noted("Later."), "Ines")
        copy_site(copy, store)
    store.note(Noted("Last."), "Ines")
    assert [number for number, _ in store.changes()] == [1, 2, 3, 4, 5]
    with store.reading() as connection:
        assert hand_ins.file_of(connection, stored) == b"\0\xff"
        assert [each.text for each in regrade_requests.of(connection, "lab", ada)] == ["\0?"]


def test_a_site_of_format_1_opens_whole(store, tmp_path):
    """The frozen sample is opened as it is, and then restored into the store."""
    with closing(sqlite3.connect(tmp_path / "old.sqlite")) as old:
        old.executescript(FORMAT_1.read_text("utf-8"))
    with closing(SiteStore(tmp_path / "old.sqlite")) as old:
        copy_site(old, store)
    with store.reading() as connection:
        ines, ada, bo = people.everyone(connection)
        first, last = hand_ins.of_person(connection, bo, "lab")
        assert (ines.role, ada.sections, ada.student.ids["lti"]) == (
            "instructor",
            ("A",),
            "https://lms.example.edu a",
        )
        assert people.team_of(connection, people.by_link(connection, "linkofbo")) == [bo, ada]
        assert (first.at, first.graded_with, first.score) == (AT, "v1", 1.5)
        assert hand_ins.file_of(connection, first) == b"\0\xff"
        assert hand_ins.feedback_of(connection, first) == b"{}"
        assert hand_ins.unfinished(connection) == [last] and last.after_publishing
        assert [each.reply for each in regrade_requests.of(connection, "lab", ada)] == ["No."]
        kinds = (Platform, LmsCourse, Seat, GradeColumn, Delivery)
        (platform,), (course,), (seat,), (column,), (sent,) = (
            lti.find(connection, kind) for kind in kinds
        )
    assert (platform.client_id, course.is_approved, course.scopes) == ("7", True, ("score",))
    assert (seat.person, column.assignment) == (ada.key, "lab")
    assert (sent.state, sent.share, sent.last_sent, sent.unconfirmed) == ("held", 0.75, 0.5, (0.6,))
    assert [change.what for _, change in store.changes()] == [
        Noted("Added Ada."),
        Opening(AT),
        Budget(3, 60),
        InService("v1"),
        Extended((ada.key, bo.key), AT),
        Excused(bo.key, True),
        Publishing(True),
    ]
    assert store.value("address") == "https://grader.example.edu"
    with store.writing() as connection:
        assert not lti.use_once(connection, "used", 60)
    assert hand_in(store, [ada], "r3").key == last.key + 1


def test_a_later_format_is_refused(store, where):
    store.set_value("format", str(schema.FORMAT + 1))
    with pytest.raises(GraderError, match="later release"):
        SiteStore(where)
