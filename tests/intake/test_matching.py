"""Names that look alike, and clones that are named after a class. All names are synthetic."""

import pytest
from synthetic_downloads import (
    WORKSHEET_HEADER,
    answer,
    author,
    intake,
    put,
    worksheet_row,
    write_table,
)

from grader.intake.roster import read_roster


def receivers(tmp_path, files, rows):
    """Give whose work each listed student gets, by name."""
    download = put(tmp_path / "in.zip", {name: answer(who) for name, who in files.items()})
    found = intake(download, roster=write_table(tmp_path / "r.csv", rows)).submissions
    listed = ("email", "login", "id")
    return {s.student.name: author(s) for s in found if s.read and s.student.ids.keys() & listed}


ALIKE = [
    ("Lab 2-31", "Lab 23-1"),
    ("Lab 2.1", "Lab 21"),
    ("C++", "C"),
    ("C#", "C"),
    ("No Table", "Not Able"),
    ("🐍", "🦀"),
]


@pytest.mark.parametrize("place", ["{}_9_assignsubmission_file/a.ipynb", "{}.ipynb"])
@pytest.mark.parametrize(("ours", "theirs"), [*ALIKE, *(pair[::-1] for pair in ALIKE)])
def test_groups_that_differ_stay_apart(tmp_path, place, ours, theirs):
    ada, bob = worksheet_row(1, "Ada", group=ours), worksheet_row(2, "Bob", group=theirs)
    files = {place.format(ours): "ours", place.format("Other").replace("9", "8"): "other"}
    assert receivers(tmp_path, files, [WORKSHEET_HEADER, ada, bob]) == {"Ada": "ours"}
    assert receivers(tmp_path, files, [WORKSHEET_HEADER, bob]) == {}


@pytest.mark.parametrize(
    ("groups", "folder", "found"),
    [
        (["Lab 2/1", "Lab 3"], "Lab 21", ["Ada"]),
        (["R&D_1", "Lab 3"], "RD 1", ["Ada"]),
        (["team a", "Team A"], "Team A", ["Bob"]),
        (["Lab_1", "Lab 1"], "Lab 1", []),
    ],
)
def test_a_group_as_moodle_spells_it(tmp_path, groups, folder, found):
    rows = [worksheet_row(1, "Ada", group=groups[0]), worksheet_row(2, "Bob", group=groups[1])]
    files = {f"{folder}_9_assignsubmission_file/a.ipynb": "team"}
    assert list(receivers(tmp_path, files, [WORKSHEET_HEADER, *rows])) == found


def test_canvas_spells_two_groups_alike_but_names_a_member(tmp_path):
    rows = [
        ["name", "canvas_user_id", "login_id", "group_name"],
        *(["Ada", "101", "a", "Lab 2-31"], ["Bob", "102", "b", "Lab 2-31"]),
        ["Cy", "103", "c", "Lab 23-1"],
    ]
    assert receivers(tmp_path, {"lab231_101_500_a.ipynb": "x"}, rows) == {"Ada": "x", "Bob": "x"}


@pytest.mark.parametrize(
    ("stem", "listed", "found"),
    [
        ("Jo Anson", ["Joan Son"], []),
        ("Jo Anson", ["Joan Son", "Jo Anson"], ["Jo Anson"]),
        ("anson_jo", ["Joan Son", "Jo Anson"], ["Jo Anson"]),
        ("joanson", ["Joan Son", "Jo Anson"], []),
        ("joanson", ["Jo Anson"], ["Jo Anson"]),
        ("Lina Wu", ["Li Na Wu"], []),
        ("Wu Li", ["Wu Li", "Li Wu"], []),
        ("Zoë ORoe", ["Zoë O'Roe"], ["Zoë O'Roe"]),
    ],
)
def test_people_whose_names_differ_stay_apart(tmp_path, stem, listed, found):
    rows = [["ID", "Name"], *enumerate(listed)]
    files = {f"{stem}.ipynb": "x", "nobody.ipynb": "y"}
    assert list(receivers(tmp_path, files, rows)) == found


@pytest.mark.parametrize("start", ["stats-2-line-fit-", "stats-2-hw3-", "line-fit-"])
def test_a_clone_is_its_users(tmp_path, start):
    users = {"Lee": "lee", "Ann": "Ann-Lee", "Cy": "ann-cy", "Di": "cy"}
    rows = [["username", "first_name", "github_id"], *([u, name, "7"] for name, u in users.items())]
    files = {f"{start}{user}/line-fit.ipynb": user for user in ("ann-lee", "ann-cy", "x-lee")}
    assert receivers(tmp_path, files, rows) == {"Ann": "ann-lee", "Cy": "ann-cy"}


def test_staff_in_a_roster_are_not_students(tmp_path):
    rows = ["username,first_name,role", "lee,Lee,student", "cy,Cy,", "di,Di,teacher", "ed,Ed,hta"]
    (tmp_path / "roster.csv").write_text("\n".join(rows))
    assert [row.student.id for row in read_roster(tmp_path / "roster.csv").rows] == ["lee", "cy"]
