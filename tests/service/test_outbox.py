"""Marks on their way to a synthetic LMS. Each `run` is a new outbox, as after a restart."""

import random
from datetime import UTC, datetime

import pytest
from loopback import cut_short, drop_after, drop_before, reply_with
from msgspec.structs import replace
from synthetic_reports import report, unscored

from grader.lms.lti.scores import SEND_SCORES
from grader.model.lti import Delivery, GradeColumn
from grader.model.report import Lateness
from grader.model.site import Person
from grader.model.submission import Student
from grader.service import outbox
from grader.service.outbox import Outbox
from grader.service.people import enrol

CANVAS = "https://canvas.instructure.com/lti/submission"


@pytest.fixture(autouse=True)
def without_waits(monkeypatch):
    for name in ("LONGEST_WAIT_SECONDS", "LONGEST_OUTAGE_WAIT_SECONDS", "RESTS_TIMES"):
        monkeypatch.setattr(outbox, name, 0)


def run(linked, times=1, **scores):
    """Publish these marks, out of 10. The LMS's column is out of 30."""
    linked.marks |= {own: report(own, q1=score - 4) for own, score in scores.items()}
    for _ in range(times):
        Outbox(linked.link).work()
    return {each.subject: each for each in linked.stored(Delivery)}


def test_each_mark_goes_once_and_again_when_it_changes(linked):
    run(linked, 2, ada=10, bo=7.25)
    rows = run(linked, 2, bo=8)
    assert (linked.lms.received("ada"), linked.lms.received("bo")) == ([10], [7.25, 8])
    assert linked.lms.grades == {(0, "ada"): 30, (0, "bo"): 24}
    assert {each.state for each in rows.values()} == {"sent"}
    # Canvas would keep even our own earlier grade if it were asked to keep a teacher's.
    keeps = [each[CANVAS]["prioritize_non_tool_grade"] for each in linked.lms.scores]
    assert keeps == [True, True, False]


def test_only_a_final_mark_goes_but_a_real_zero_does(linked):
    linked.marks = {
        "ada": unscored("ada", "missing"),
        "bo": report("bo", written="To be read."),
        "cy": report("cy", score=0.0),
    }
    assert run(linked).keys() == {"cy"}
    assert linked.lms.grades == {(0, "cy"): 0}


def test_a_late_mark_has_our_penalty_and_gives_canvas_no_cause_for_another(linked):
    at = datetime(2031, 2, 3, tzinfo=UTC)
    linked.marks["ada"] = report("ada", late=Lateness(at, 60, 0.2), submitted_at=at)
    run(linked)
    (score,) = linked.lms.scores
    assert (score["scoreGiven"], score[CANVAS]["new_submission"]) == (8, False)
    assert datetime.fromisoformat(score["submission"]["submittedAt"]) == at


@pytest.mark.parametrize("teachers", ["before", "changed", "cleared"])
def test_a_teacher_s_grade_stays_until_the_instructor_replaces_it(linked, teachers):
    if teachers != "before":
        run(linked, ada=9)
    linked.lms.grades[0, "ada"] = own = None if teachers == "cleared" else 12.5
    held = run(linked, 2, ada=10)["ada"]
    assert (held.state, linked.lms.grades[0, "ada"]) == ("held", own)
    assert held.reason.endswith("has none." if own is None else "has 12.5 of 30.")

    box, (column,) = Outbox(linked.link), linked.stored(GradeColumn)
    box.work()
    assert box.stuck == 1
    assert not box.force(column, "ada", 9, "Ada", "Ines")
    assert box.force(column, "ada", 10, "Ada", "Ines")
    box.work()
    box.work()
    assert (linked.lms.grades[0, "ada"], box.stuck) == (30, 0)
    linked.lms.grades[0, "ada"] = 1
    assert run(linked, ada=8)["ada"].state == "held"


def test_a_mark_with_nowhere_to_go_is_counted_as_stuck(linked):
    enrol(linked.store, [Person(student=Student("di", "Ada"))], "Ines")
    linked.marks["di"] = report("di")
    box = Outbox(linked.link)
    box.work()
    assert (box.stuck, linked.lms.scores) == (1, [])


def test_an_lms_that_hides_its_grades_gets_none_unasked(linked):
    run(linked)
    linked.save(replace(linked.stored(type(linked.course))[0], scopes=(SEND_SCORES,)))
    assert run(linked, ada=10)["ada"].reason == outbox.CANNOT_READ
    assert linked.lms.scores == []


@pytest.mark.parametrize(
    "fault",
    [drop_before, drop_after, reply_with(429), reply_with(302, headers={"Location": "/sign-in"})],
)
def test_a_mark_arrives_once_whatever_became_of_the_first_try(linked, fault):
    linked.lms.fault("POST", "/scores", fault)
    failed = run(linked, ada=10)["ada"]
    assert (failed.state, failed.failures, "localhost" in failed.reason) == ("waiting", 1, True)
    assert run(linked, 2)["ada"].state == "sent"
    assert linked.lms.received("ada") == [10]


def test_one_refusal_holds_up_nobody_else_and_is_not_repeated_at_once(linked, monkeypatch):
    monkeypatch.setattr(outbox, "LONGEST_WAIT_SECONDS", 900)
    linked.lms.fault("POST", "/scores", reply_with(422, "The assignment is not published."))
    rows = run(linked, ada=10, bo=9)
    assert rows["ada"].reason == "localhost answered 422: The assignment is not published."
    assert rows["ada"].retry_at > rows["ada"].stamped_at
    linked.save(replace(rows["ada"], retry_at=datetime(2199, 1, 1, tzinfo=UTC)))
    assert [each.state for each in run(linked).values()] == ["waiting", "sent"]
    Outbox(linked.link).try_again(linked.stored(GradeColumn)[0])
    assert run(linked)["ada"].state == "sent"


@pytest.mark.parametrize("newer", [9, 7])
def test_an_older_mark_that_arrives_late_is_turned_away(linked, newer):
    delayed = []

    def delay(request, answer):
        delayed.append(answer)
        drop_before(request, answer)

    run(linked, ada=7)
    linked.lms.fault("POST", "/scores", delay)
    run(linked, ada=8)
    run(linked, ada=newer)
    assert delayed[0]().status_code == 409
    assert linked.lms.grades[0, "ada"] == newer * 3


def test_a_mark_that_is_withdrawn_before_it_went_never_goes(linked):
    linked.lms.fault("POST", "/scores", drop_before)
    run(linked, ada=10)
    linked.marks.clear()
    assert run(linked)["ada"].state == "withdrawn"
    assert linked.lms.scores == []


@pytest.mark.parametrize("seed", range(3))
def test_the_lms_ends_with_the_last_marks_through_any_faults(linked, seed):
    rng, last = random.Random(seed), {}
    for _ in range(12):
        where = rng.choice([("POST", "/scores")] * 3 + [("GET", "/results"), ("POST", "/token")])
        linked.lms.fault(*where, rng.choice([drop_before, drop_after, cut_short, reply_with(500)]))
        last[rng.choice(["ada", "bo"])] = rng.choice([7, 8, 9])
        run(linked, **last)
    linked.lms.faults.clear()
    linked.link.read_course(linked.course)
    assert {each.state for each in run(linked, 2).values()} == {"sent"}
    assert linked.lms.grades == {(0, own): score * 3 for own, score in last.items()}
