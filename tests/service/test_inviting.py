import csv

import pytest
from tiny_course import make_course

from grader.cli.serve import invite
from grader.errors import GraderError
from grader.service.home import Home
from grader.service.service import open_service
from grader.store.site import people


@pytest.fixture
def invited(tmp_path):
    course, out = make_course(tmp_path / "course"), tmp_path / "links.csv"

    def run(roster=None, **options):
        if roster:
            (tmp_path / "roster.csv").write_text(roster, encoding="utf-8")
        invite(out, roster and tmp_path / "roster.csv", course=course, **options)
        with out.open(encoding="utf-8-sig") as file:
            return {row["student"]: row for row in csv.DictReader(file)}

    run.home = Home.of(course)
    return run


def test_links_stay_until_they_are_replaced(invited, capsys):
    first = invited("id,name,email\nada,Ada,a@example.edu\nbo,=1+1,b@example.edu\n")
    assert first["ada"]["link"] != first["bo"]["link"]
    assert first["bo"]["name"] == "'=1+1"
    second = invited("ID;Name;E-mail\n\nada;Ada Q;new@example.edu\ncy;Cy;\n")
    assert second["ada"] == first["ada"] | {"name": "Ada Q", "email": "new@example.edu"}
    assert "still let in: =1+1" in capsys.readouterr().err
    third = invited(replace=["B@example.edu"])
    assert [third[own]["link"] == first[own]["link"] for own in first] == [True, False]


def test_a_sure_id_finds_a_student_and_a_name_does_not(invited):
    first = invited("id,name,email\nada,Ada Quill,a@example.edu\nbo,Bo Li,\n")
    second = invited("login,name,email\naquill,A. Quill,A@example.edu\nbli,Bo Li,\n")
    assert list(second) == ["ada", "bli"]
    assert second["ada"]["link"] == first["ada"]["link"]
    with pytest.raises(GraderError, match="could be any of bo, bli"):
        invited(replace=["Bo Li"])


def test_only_a_roster_with_that_column_changes_groups_and_sections(invited):
    def stored():
        with invited.home.open_store() as store, store.reading() as connection:
            return [(each.student.group, each.sections) for each in people.everyone(connection)]

    invited('id,group,section\nada,Red,"A, B, and C"\n')
    invited("id,name\nada,Ada\n")
    assert stored() == [("Red", ("A", "B", "C"))]
    invited("id,group\nada,\n")
    assert stored() == [("", ("A", "B", "C"))]


def test_a_placeholder_is_no_group_and_a_spelling_splits_none(invited, capsys):
    cells = ["Red", "red. ", "-", "-", "N/A", "N/A", "Default group", "Default group"]
    invited("id,group\n" + "".join(f"s{at},{cell}\n" for at, cell in enumerate(cells)))
    assert "share their attempts: Red (2)." in capsys.readouterr().err


@pytest.mark.parametrize(
    ("sections", "words"), [("A" * 7, "has 7 students"), ("AAB", "of different sections")]
)
def test_a_group_that_may_be_no_team_shares_work_only_if_told(invited, capsys, sections, words):
    roster = "id,section,group\n" + "".join(f"s{at},{e},One\n" for at, e in enumerate(sections))
    with pytest.raises(GraderError, match=words):
        invited(roster)
    invited(roster, groups=True)
    assert f"One ({len(sections)})" in capsys.readouterr().err
    invited(roster, groups=False)
    assert "share" not in capsys.readouterr().err


def test_two_students_cannot_have_one_address(invited):
    with pytest.raises(GraderError, match=r'lines 2 and 3: two students have "a@example\.edu"'):
        invited("id,email\nada,a@example.edu\nbo,A@example.edu\n")


def test_the_roster_is_not_overwritten(invited, tmp_path):
    invited("id\nada\n")
    with pytest.raises(GraderError, match="would be overwritten"):
        invite(tmp_path / "roster.csv", tmp_path / "roster.csv", course=invited.home.course)


def test_without_confinement_the_site_does_not_start(invited, monkeypatch):
    monkeypatch.setattr("grader.sandbox.policy.choose_confinement", lambda private: None)
    with (
        pytest.raises(GraderError, match="so it does not start") as error,
        open_service(invited.home),
    ):
        pass
    assert "--no-sandbox" not in str(error.value)
