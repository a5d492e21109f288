"""Due dates, late policies and extensions."""

import tomllib
from datetime import UTC, datetime, timedelta

import msgspec
import pytest
from synthetic_term import lateness_of

from grader.model.attempt import attempt_of
from grader.model.deadline import Deadline, unknown_extensions, untimed_notice
from grader.model.submission import Student, Submission, Work

DUE = datetime(2031, 3, 29, 23, 59)
BERLIN = 'due = 2031-03-29T23:59:00\ntimezone = "Europe/Berlin"\n'
DAILY = BERLIN + "percent_per_day = 10\n"
ADA = Student("ada", "Ada Quill", {"sis": "0042", "email": "aq@example.edu"}, "Team Red")


def deadline(text):
    return msgspec.convert(tomllib.loads(text), Deadline)


def work(time=None, student=ADA, **fields):
    return Submission(student, lambda: Work("a.ipynb", b""), submitted_at=time, **fields)


@pytest.mark.parametrize(
    ("policy", "minutes", "fraction"),
    [
        ("percent_per_day = 10", -1, None),
        ("percent_per_day = 10", 0.9, None),
        ("percent_per_day = 10", 1, 0.1),
        ("percent_per_day = 10", 24 * 60, 0.1),
        ("percent_per_day = 10", 24 * 60 + 1, 0.2),
        ("percent_per_day = 10", 99_999, 1),
        ("percent_per_day = 10\ngrace_minutes = 5", 5, None),
        ("percent_per_day = 10\ngrace_minutes = 5", 6, 0.1),
        ("percent_per_hour = 2\nmax_percent = 5", 61, 0.04),
        ("percent_per_hour = 2\nmax_percent = 5", 600, 0.05),
        ("zero_after_days = 1\nmax_percent = 5", 24 * 60, 0),
        ("zero_after_days = 1\nmax_percent = 5", 24 * 60 + 1, 1),
        ("", 600, 0),
    ],
)
def test_policies(policy, minutes, fraction):
    time = datetime(2031, 3, 29, 22, 59, tzinfo=UTC) + timedelta(minutes=minutes)
    late, reasons = lateness_of(deadline(BERLIN + policy), work(time))
    assert (late.fraction if late else None, reasons) == (fraction, ())


def test_a_time_without_a_zone_is_local_and_clocks_may_change():
    late, _ = lateness_of(deadline(DAILY), work(DUE + timedelta(days=1)))
    assert late.seconds == 23 * 3600


@pytest.mark.parametrize("who", ["ada", "0042", "AQ@example.edu", "Ada Quill", "team red"])
@pytest.mark.parametrize("until", ["2", "2031-03-31T23:59:00", "2031-03-31T21:59:00Z"])
def test_extensions(who, until):
    rule = deadline(DAILY + f'[extensions]\n"{who}" = {until}')
    time = DUE + timedelta(days=2)
    assert lateness_of(rule, work(time)) == (None, ())
    assert lateness_of(rule, work(time + timedelta(minutes=1)))[0].fraction == 0.1
    assert lateness_of(rule, work(time, Student("bob")))[0].fraction == 0.2
    assert unknown_extensions(rule, [ADA]) == ()


@pytest.mark.parametrize("who", ["Zoë O'Roe", "O'Roe, Zoë", "zoë  o’roe"])
def test_an_extension_finds_a_name_as_a_gradebook_writes_it(who):
    rule = deadline(DAILY + f'[extensions]\n"{who}" = 2')
    assert lateness_of(rule, work(DUE + timedelta(days=2), Student("z", "O’Roe, Zoë"))) == (
        None,
        (),
    )


def test_what_the_instructor_is_told():
    rule = deadline(DAILY + '[extensions]\n"42" = 1\n"Ada Quill" = 1')
    everyone = [work(), work(DUE, Student("b", ADA.name))]
    nobody, two = unknown_extensions(rule, [each.student for each in everyone])
    (untimed,) = untimed_notice(rule, map(attempt_of, everyone))
    assert '"42"' in nobody
    assert "ada, b" in two
    assert "1 submission" in untimed


def test_doubts_go_to_a_person_and_cost_nothing():
    for submission in (work(marked_late=True), work(unread_time="lundi")):
        late, reasons = lateness_of(deadline(DAILY), submission)
        assert (late, len(reasons)) == (None, 1)
        assert lateness_of(deadline(BERLIN), submission) == (None, ())


@pytest.mark.parametrize(
    ("text", "repair"),
    [
        ("due = 2031-03-29T23:59:00", "Add a line like timezone"),
        ('due = 2031-03-29T23:59:00\ntimezone = "Berlin"', "not a time zone"),
        (BERLIN + "percent_per_day = 110", "from 0 to 100"),
        (BERLIN + "percent_per_day = nan", "from 0 to 100"),
        (DAILY + "percent_per_hour = 1", "Keep one"),
        (BERLIN + "grace_minutes = -1", "0 or more"),
        (BERLIN + "[extensions]\nada = 2030-04-01T00:00:00", "ends before"),
        (BERLIN + "[extensions]\nada = inf", "1000 days"),
        (BERLIN + "[extensions]\nada = 1\nAda = 2", "two extensions"),
    ],
)
def test_a_wrong_table_names_the_repair(text, repair):
    with pytest.raises(msgspec.ValidationError, match=repair):
        deadline(text)
