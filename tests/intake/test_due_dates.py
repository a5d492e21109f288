"""A student's own due date, from a roster to the penalty. All names are synthetic."""

from datetime import datetime

import pytest
from synthetic_downloads import answer, by_id, put, write_table
from synthetic_term import lateness_of

from grader.model.deadline import Deadline


def penalty(tmp_path, due, extensions=None):
    rows = [["ID", "Submitted at", "Due at"], ["ada", "2031-05-07T10:00:00Z", due]]
    found = by_id(
        put(tmp_path / "in", {"ada.ipynb": answer("ada")}),
        roster=write_table(tmp_path / "roster.csv", rows),
    )
    deadline = Deadline(
        datetime(2031, 5, 5, 12), "Europe/Oslo", percent_per_day=10, extensions=extensions or {}
    )
    late, doubts = lateness_of(deadline, found["ada"])
    assert not doubts
    return late.fraction if late else 0


@pytest.mark.parametrize(
    ("due", "fraction"),
    [
        ("", 0.2),
        ("2031-05-07T10:00:00Z", 0),
        ("2031-05-07T11:00:00+02:00", 0.1),
        ("2031-05-07 11:00", 0.1),
        ("2031-05-03T10:00:00Z", 0.4),
    ],
)
def test_the_rosters_due_date_wins_whether_later_or_earlier(tmp_path, due, fraction):
    assert penalty(tmp_path, due) == fraction


def test_of_an_own_due_date_and_an_extension_the_later_counts(tmp_path):
    assert penalty(tmp_path, "2031-05-05 12:00", {"ada": 1}) == 0.1
    assert penalty(tmp_path, "2031-05-08 12:00", {"ada": 1}) == 0
