"""Late penalties, slip days and due dates that move, in a push to the stand-in."""

from datetime import timedelta

import pytest
from pushed import texts
from stand_in_canvas import DUE

from grader.model.report import Lateness, SlipDays
from grader.model.submission import Origin
from grader.results import folder

pytestmark = pytest.mark.slow

ADA = "quillada_4001"
DAY = timedelta(days=1)
LATE = {"late": Lateness(DUE.replace(second=0), 3600, 0.3)}


@pytest.mark.parametrize(("policy", "entered", "score"), [(None, 7, 7), (0, 7, 7), (10, 10, 9)])
def test_lateness_costs_once(canvas, instructor, ada, policy, entered, score):
    canvas.percent_per_day, ada.due = policy, DUE - timedelta(hours=2)
    instructor.grade(LATE)
    instructor.push()
    assert (ada.entered, canvas.score(ada)) == (entered, score)
    assert ("is taken off" in canvas.attached(ada)) == (not policy)
    assert ("late policy" in texts(ada)[0]) == bool(policy)
    assert "Nothing to send" in instructor.push()


def test_our_penalty_stands_under_the_due_date_that_it_was_counted_from(canvas, instructor, ada):
    canvas.hand_in(ada, {"tiny.ipynb": b"late"}, at=DUE + timedelta(hours=1))
    instructor.grade(LATE)
    instructor.push()
    assert ada.entered == 7


@pytest.fixture
def any_slip_days(monkeypatch):
    """These counts come from no term, which reading the results would refuse."""
    monkeypatch.setattr(folder, "require_current_count", lambda *_: None)


def paid_with_slip_days(left):
    return {"late": Lateness(DUE, 3600, 0, SlipDays(3, 1, left, 0.3))}


@pytest.mark.usefixtures("any_slip_days")
def test_days_that_slip_days_paid_for_are_not_left_to_canvas(canvas, instructor, ada):
    canvas.percent_per_day = 10
    canvas.hand_in(ada, {"tiny.ipynb": b"late"}, at=DUE + timedelta(hours=1))
    instructor.grade(paid_with_slip_days(2))
    assert "slip days paid for" in instructor.push()
    assert ada.entered is None
    canvas.percent_per_day = 0
    instructor.push()
    assert canvas.score(ada) == 10 and "leaves 2 of 3" in canvas.attached(ada)


@pytest.mark.usefixtures("any_slip_days")
def test_a_new_count_of_slip_days_is_sent_though_the_mark_stays(canvas, instructor, ada):
    for left in (2, 0):
        instructor.grade(paid_with_slip_days(left))
        instructor.push()
        assert len(ada.comments) == 1 and f"leaves {left} of 3" in canvas.attached(ada)


@pytest.mark.parametrize("change", [{"due": DUE + DAY}, {"due": None}, {"status": "extended"}])
def test_more_time_given_after_the_pull_stops_a_penalty(canvas, instructor, ada, change):
    canvas.hand_in(ada, {"tiny.ipynb": b"late"}, at=DUE + timedelta(hours=1))
    instructor.grade(LATE)
    vars(ada).update(change)
    assert "more time" in instructor.push()
    assert ada.entered is None


@pytest.mark.parametrize(
    ("due", "graded", "change"),
    [
        (DUE + DAY, {}, {"due": DUE}),
        (None, {}, {"due": DUE}),
        (DUE + DAY, {}, {"status": "late", "seconds_late_override": 7200}),
        (DUE, LATE, {"due": DUE - DAY}),
        (DUE, {}, {"due": DUE - DAY}),
    ],
    ids=["on time", "no due date", "set to late", "late already", "within the grace"],
)
def test_less_time_since_the_pull_stops_the_mark(canvas, instructor, ada, ben, due, graded, change):
    canvas.hand_in(ada, {"tiny.ipynb": b"second"}, at=DUE + timedelta(hours=1))
    ada.due = due
    instructor.grade(graded)
    vars(ada).update(change)
    assert f"earlier due date than these results record; pull and grade again (1): {ADA}" in (
        instructor.push()
    )
    assert (ada.entered, ben.entered) == (None, 10)
    # An extension in assignment.toml, or no late policy at all, may leave late work unpenalised.
    instructor.grade()
    instructor.push()
    assert ada.entered == 10


def test_an_earlier_due_date_that_the_work_still_meets_stops_nothing(instructor, ada):
    ada.due = DUE + DAY
    instructor.grade()
    ada.due = DUE
    instructor.push()
    assert ada.entered == 10


@pytest.mark.parametrize(("flag", "entered"), [(False, None), (True, 10)])
def test_work_that_became_late_since_canvass_zip_is_stopped(instructor, ada, flag, entered):
    ada.due = DUE - 30 * DAY
    attachment = ada.attempts[0]["attachments"][0]["id"]
    instructor.grade({"origin": Origin(attachment=attachment, flagged_late=flag)})
    instructor.push()
    assert ada.entered == entered


@pytest.mark.parametrize("left", [(2, 2, 2), (2, 0, 2)])
@pytest.mark.usefixtures("any_slip_days")
def test_a_groups_page_counts_slip_days_only_if_true_for_all(canvas, instructor, team, left):
    instructor.grade(*map(paid_with_slip_days, left))
    instructor.push()
    assert team[1].entered == 10
    assert ("leaves 2 of 3" in canvas.attached(team[1])) == (left[1] == 2)
