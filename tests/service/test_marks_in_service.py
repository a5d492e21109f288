"""What students see of marks while the course is edited, and what counts as a second try.

The results are synthetic, and no notebook is run.
"""

import threading
from contextlib import closing
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
from msgspec.structs import replace
from synthetic_term import DAILY, SyntheticTerm, late

from grader.errors import GraderError
from grader.model.site import Extended, Person, Publishing
from grader.model.submission import Student
from grader.results.preview import Edit
from grader.service import backup, slip_days, staffing
from grader.service.edits import Trial
from grader.service.home import Home
from grader.service.people import enrol
from grader.service.service import Service
from grader.service.trouble import Trouble
from grader.service.version import Workshop
from grader.store.site import hand_ins
from grader.store.site.database import SiteStore


@pytest.fixture
def site(tmp_path):
    """Ada has two slip days, and is two days late twice. Cy and Di are a group."""
    term = SyntheticTerm(tmp_path, 2, first=DAILY, second=DAILY)
    for name in ("first", "second"):
        term.grade_and_be_killed(name, late("ada", days=2))
    home = Home.of(term.course, term.results)
    with home.open_store() as store:
        service = Service(store, Workshop(home, None, None, pytest.fail, threading.Event()), 1)
        students = [Student("ada"), *(Student(own, group="Red") for own in ("cy", "di"))]
        ada, cy, di = enrol(store, [Person(student=each) for each in students], "Ines")
        count = staffing._Staff(service)._count_slip_days
        yield SimpleNamespace(term=term, service=service, count=count, ada=ada, cy=cy, di=di)


def publish(site, is_published=True):
    for name in site.service.desks:
        site.service.change(Publishing(is_published), "Ines", name)


def marks_of_ada(site):
    marks = (desk.published_mark(site.ada, None) for desk in site.service.desks.values())
    return [each and each.score for each in marks]


def is_a_second_try(site, sender, content):
    desk = site.service.desks["first"]
    return site.service.receive(desk, sender, "first.ipynb", content).after_publishing


def test_a_late_mark_waits_for_its_count_and_follows_the_allowance(site):
    publish(site)
    assert marks_of_ada(site) == [None, None]
    for allowance, marks in ((2, [10, 8]), (3, [10, 9]), (0, [8, 8])):
        site.term.allow(allowance)
        site.count()
        assert marks_of_ada(site) == marks


@pytest.mark.parametrize("edit", ["broken = =", "percent_per_day = 50", "max_slip_days = 0"])
def test_an_edit_that_is_not_in_service_moves_and_hides_no_mark(site, edit):
    publish(site)
    site.term.set_policy("first", edit)
    site.count()
    assert marks_of_ada(site) == [10, 8]
    assert [mark.score for _, mark in site.service.published_marks("second")] == [8]


def test_a_broken_course_file_is_told_to_the_staff_and_hides_no_mark(site):
    publish(site)
    site.count()
    site.term.allow("= 2")
    with pytest.raises(GraderError, match=r"course\.toml"):
        site.count()
    assert marks_of_ada(site) == [10, 8]


def test_an_earlier_assignment_without_results_is_named_with_the_repair(site):
    site.term.dues["unused"] = datetime(2030, 1, 1)
    site.term.set_policy("unused", DAILY)
    site.service.catch_up()
    with pytest.raises(GraderError, match=r"before it: unused\..*max_slip_days = 0"):
        site.count()


@pytest.mark.parametrize(
    ("changed", "scores", "knock_ons"),
    [
        ({"percent_per_day": 25}, [], []),
        ({"max_slip_days": 1}, [(10, 9)], [(0.2, 0.1)]),
        ({"due": datetime(2031, 2, 6)}, [], [(0.2, 0)]),
    ],
)
def test_an_edited_deadline_is_shown_after_slip_days(site, changed, scores, knock_ons):
    desks, trial = site.service.desks, Trial.__new__(Trial)
    slip_days.count(site.service.home, desks)
    trial._edit = Edit({}, replace(desks["first"].deadline, **changed), [], {})
    preview = trial.preview(desks["first"], desks)
    assert [(each.before.score, each.after.score) for each in preview.moved] == scores
    assert [(each.before, each.after) for each in preview.knock_ons] == knock_ons


def test_a_try_after_a_mate_could_see_the_mark_goes_to_a_person(site):
    def extend(person):
        site.service.change(Extended((person.key,), datetime(2199, 1, 1, tzinfo=UTC)), "I", "first")

    assert not is_a_second_try(site, site.cy, b"1")
    extend(site.cy)
    publish(site)
    assert is_a_second_try(site, site.cy, b"2")
    extend(site.di)
    assert not is_a_second_try(site, site.cy, b"3")


def test_so_does_one_after_a_download_or_after_marks_were_withdrawn(site):
    publish(site)
    assert is_a_second_try(site, site.ada, b"1")
    publish(site, False)
    assert is_a_second_try(site, site.ada, b"2")
    assert not any(is_a_second_try(site, site.cy, content) for content in (b"3", b"4"))


def test_what_is_regraded_during_a_backup_is_regraded_after_the_restore(
    site, monkeypatch, tmp_path
):
    service, copy = site.service, backup._add_results
    key = service.receive(service.desks["first"], site.ada, "first.ipynb", b"1").key

    def note(version):
        with service.store.writing() as connection:
            hand_ins.update(connection, key, graded_with=version)

    note("old")
    monkeypatch.setattr(backup, "_add_results", lambda *given: (copy(*given), note("new")))
    backup.back_up(service.home, tmp_path / "backup.zip")
    backup.restore(tmp_path / "backup.zip", Home.of(site.term.course, tmp_path / "restored"))
    restored = SiteStore(tmp_path / "restored/.site/site.sqlite")
    with closing(restored), restored.reading() as connection:
        assert hand_ins.versions(connection) == {key: "old"}


def test_errors_that_take_turns_are_each_told_once():
    trouble = Trouble()
    assert [trouble.note(words) for words in "abab"] == [True, True, False, False]
    assert trouble.words == "b"
