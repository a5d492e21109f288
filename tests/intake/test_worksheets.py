"""Moodle's worksheet in any language and with any settings. All names and words are synthetic."""

import itertools
from datetime import datetime

import pytest
from synthetic_downloads import (
    WORKSHEET_HEADER,
    answer,
    by_id,
    intake,
    put,
    read_table,
    worksheet_row,
    write_table,
)

from grader.errors import GraderError
from grader.intake.roster import read_roster

SUBMITTED, DRAFT, NOTHING = "Inlämnad", "Utkast (ej inlämnad)", "Ingen inlämning"
FRIDAY, SATURDAY = "fredag, 9 maj 2031, 10:00", "lördag, 10 maj 2031, 11:30"
PEOPLE = [
    ("Ada Quill", SUBMITTED, "Röd", FRIDAY),
    ("Bob Wit", SUBMITTED, "Röd", FRIDAY),
    ("Cy Roe", SUBMITTED, "Blå", SATURDAY),
    ("Di Fox", NOTHING, "Gul", "-"),
]
SETTINGS = ("named", "extras", "dates", "groups", "workflow")


def sheet(path, people, named=True, extras=False, dates=False, groups=False, workflow=False):
    """Write a worksheet whose headings say nothing. Give it, and the column of each field."""
    rows = []
    for number, (name, status, group, time) in enumerate(people, 1):
        row = {"moodle": f"Deltagare {number}"}
        if named:
            row |= {"name": name, "email": f"s{number}@example.edu"}
            row |= {"phone": "", "department": "Fysik"} if extras else {}
        row["status"] = status + " - Ej bedömd" * workflow
        row |= {"opens": "", "due": SATURDAY, "cut-off": ""} if dates else {}
        row |= {"group": group} if groups else {}
        row |= {"marker": ""} if workflow else {}
        row |= {"grade": "", "maximum": "25"} | ({"state": "Ej bedömd"} if workflow else {})
        row |= {"changeable": "Ja", "time": time} | ({"text": "a\nb"} if extras else {})
        rows.append(row | {"graded_at": "-", "comment": ""})
    header = [f"Rubrik {at}:" for at in range(len(rows[0]))]
    write_table(path, [header, *(row.values() for row in rows)])
    return path, {field: at for at, field in enumerate(rows[0])}


@pytest.mark.parametrize("people", [PEOPLE, PEOPLE[:3]], ids=["one missing", "all there"])
def test_the_columns_are_found_under_any_settings(tmp_path, people):
    unused = {"phone", "department", "opens", "cut-off", "marker", "state", "text", "comment"}
    for chosen in itertools.product((True, False), repeat=len(SETTINGS)):
        settings = dict(zip(SETTINGS, chosen, strict=True))
        path, columns = sheet(tmp_path / "r.csv", people, **settings)
        roster = read_roster(path)
        assert roster.kind == "moodle", settings
        assert roster.columns == {f: at for f, at in columns.items() if f not in unused}, settings


def test_a_title_above_the_header_changes_nothing(tmp_path):
    path, columns = sheet(tmp_path / "r.csv", PEOPLE)
    clean = [row.student for row in read_roster(path).rows]
    path.write_bytes(b"Spring term" + b"," * (len(columns) - 1) + b"\n" + path.read_bytes())
    assert [row.student for row in read_roster(path).rows] == clean


def test_a_row_whose_identifier_was_changed_is_not_dropped(tmp_path):
    path, _ = sheet(tmp_path / "r.csv", PEOPLE)
    path.write_text(path.read_text("utf-8").replace("Deltagare 1", "Ada"), "utf-8")
    with pytest.raises(GraderError, match='line 2: "Ada" is not'):
        read_roster(path)


@pytest.mark.parametrize(
    "change",
    [
        lambda row: [row[1], row[0], *row[2:]],
        lambda row: [row[0], row[2], row[1], *row[3:]],
        lambda row: row[:5] + row[6:],
        lambda row: row[:-2],
        lambda row: [*row[:4], "bra", *row[5:]],
    ],
    ids=["name first", "email before name", "no maximum", "cut short", "a word for a grade"],
)
def test_a_rearranged_worksheet_is_not_taken_for_a_roster_without_times(tmp_path, change):
    path, _ = sheet(tmp_path / "r.csv", PEOPLE)
    header, *rows = read_table(path)
    header[0], header[-3], header[-2] = "ID", "Ändrad (inlämning)", "Ändrad (betyg)"
    assert read_roster(write_table(path, [header, *rows])).kind == "moodle"
    with pytest.raises(GraderError, match="looks like a Moodle grading worksheet"):
        read_roster(write_table(path, map(change, [header, *rows])))


@pytest.mark.parametrize("groups", [False, True])
def test_a_due_date_is_not_lost_with_the_empty_columns_beside_it(tmp_path, groups):
    path, at = sheet(tmp_path / "r.csv", PEOPLE, dates=True, groups=groups)
    table = read_table(path)
    table[0][0] = "ID"
    for row in table:
        del row[at["cut-off"]], row[at["opens"]]
    with pytest.raises(GraderError, match="looks like a Moodle grading worksheet"):
        read_roster(write_table(path, table))


@pytest.mark.parametrize(
    ("heading", "cells"),
    [("Phone (home)", "--"), ("Enrolled (UTC)", [FRIDAY] * 2), ("Due at", ["-", FRIDAY])],
)
def test_a_plain_roster_with_some_of_a_worksheets_looks_stays_one(tmp_path, heading, cells):
    rows = [["ID", heading], *zip(["student1", "student2"], cells, strict=True)]
    assert read_roster(write_table(tmp_path / "r.csv", rows)).kind == "plain"


def handed_in(tmp_path, *folders):
    files = {f"{each}_assignsubmission_file/a.ipynb": answer(each) for each in folders}
    return put(tmp_path / "in.zip", files)


def test_blind_marking_goes_by_the_number(tmp_path):
    roster, _ = sheet(tmp_path / "r.csv", PEOPLE, named=False)
    found = by_id(handed_in(tmp_path, "Student_1", "Student_2"), roster=roster)
    assert found["Student_1"].submitted_at == datetime(2031, 5, 9, 10)
    assert {own: (bool(each.read), bool(each.concerns)) for own, each in found.items()} == {
        "Student_1": (True, False),
        "Student_2": (True, False),
        "Deltagare_3": (False, True),
        "Deltagare_4": (False, False),
    }


def test_in_blind_group_work_the_number_is_the_groups(tmp_path):
    roster, _ = sheet(tmp_path / "r.csv", PEOPLE, named=False, groups=True)
    found = by_id(handed_in(tmp_path, "Röd_4"), roster=roster)
    assert [own for own, each in found.items() if each.read] == ["Deltagare_1", "Deltagare_2"]


@pytest.mark.parametrize(
    ("statuses", "doubted"),
    [
        ([SUBMITTED, f"{SUBMITTED} - 2 dagar sent - Bedömd"], []),
        ([DRAFT, DRAFT, SUBMITTED], [1, 2]),
        (["已提交", "草稿（未提交）"], [2]),
        ([SUBMITTED, SUBMITTED, "Återöppnad"], [3]),
        ([SUBMITTED, "Återöppnad"], [1, 2]),
        (["Reopened", "Reopened", "Submitted for grading"], [1, 2]),
    ],
)
def test_a_status_that_is_not_the_usual_one_needs_review(tmp_path, statuses, doubted):
    people = [(f"N{n}", each, "", FRIDAY) for n, each in enumerate(statuses, 1)]
    roster, _ = sheet(tmp_path / "r.csv", people)
    folders = (f"N{n}_{n}" for n in range(1, len(people) + 1))
    found = by_id(handed_in(tmp_path, *folders), roster=roster)
    assert [int(own[1]) for own, each in found.items() if each.concerns] == doubted


@pytest.mark.parametrize(
    ("note", "due", "unread"),
    [
        ("", datetime(2031, 5, 10, 11, 30), False),
        (" - Förlängd till: måndag, 12 maj 2031, 08:00 - ", datetime(2031, 5, 12, 8), False),
        (" - 延期至：2031年05月12日 星期一 20:00", datetime(2031, 5, 12, 20), False),
        (" - 2031年 05月 12日 20:00 まで延長", None, True),
    ],
)
def test_an_extension_wins_over_an_override(tmp_path, note, due, unread):
    roster, _ = sheet(tmp_path / "r.csv", [("Ada", SUBMITTED + note, "", FRIDAY)], dates=True)
    found = by_id(handed_in(tmp_path, "Ada_1"), roster=roster)["Ada_1"]
    assert (found.due_at, bool(found.unread_due), found.concerns) == (due, unread, ())


def test_an_override_and_an_extension_in_english(tmp_path):
    extended = "Submitted for grading - Extension granted until: Monday, 12 May 2031, 8:00 PM"
    rows = [
        [*WORKSHEET_HEADER, "Due date"],
        [*worksheet_row(1, "Ada"), "Friday, 9 May 2031, 12:00 AM"],
        [*worksheet_row(2, "Bob", status=extended), "Friday, 9 May 2031, 12:00 AM"],
    ]
    roster = read_roster(write_table(tmp_path / "r.csv", rows))
    assert [row.due_at for row in roster.rows] == [datetime(2031, 5, 9), datetime(2031, 5, 12, 20)]


def test_late_work_under_an_override_without_a_due_date_goes_to_a_person(tmp_path):
    rows = [
        [*WORKSHEET_HEADER, "Due date"],
        [*worksheet_row(1, "Ada", time="2031-05-12 10:00"), "2031-05-09 12:00"],
        [*worksheet_row(2, "Bob", time="2031-05-12 10:00"), ""],
        [*worksheet_row(3, "Cy", time="2031-05-08 10:00"), ""],
    ]
    roster = read_roster(write_table(tmp_path / "r.csv", rows))
    assert [bool(row.unread_due) for row in roster.rows] == [False, True, False]


MONDAY = "måndag, 12 maj 2031, 09:00"
GRADINGS = {
    "none yet": [("", "-")] * 4,
    "typed into the file": [("20", "-")] * 4,
    "one": [("20", MONDAY), *[("", "-")] * 3],
    "one, before handing in again": [("20", "torsdag, 8 maj 2031, 09:00"), *[("", "-")] * 3],
    "those with work": [*[("20", MONDAY)] * 3, ("", "-")],
    "all": [("20", MONDAY)] * 4,
    "opened, but not graded": [("", MONDAY)] * 4,
}


def graded_sheet(path, people, gradings, headings, swapped):
    _, at = sheet(path, people, groups=True)
    header, *rows = read_table(path)
    header[at["grade"]], header[at["time"]], header[at["graded_at"]] = headings
    for row, grading in zip(rows, gradings, strict=False):
        row[at["grade"]], row[at["graded_at"]] = grading
    for row in (header, *rows) if swapped else ():
        row[at["time"]], row[at["graded_at"]] = row[at["graded_at"]], row[at["time"]]
    return write_table(path, [header, *rows])


@pytest.mark.parametrize("swapped", [False, True])
@pytest.mark.parametrize("people", [PEOPLE, PEOPLE[:3]], ids=["one missing", "all there"])
@pytest.mark.parametrize("grading", GRADINGS)
@pytest.mark.parametrize("word", ["betyg", "bedömning"])
def test_the_time_of_grading_is_never_taken_for_that_of_the_work(
    tmp_path, word, grading, people, swapped
):
    headings = "Betyg", "Ändrad (inlämning)", f"Ändrad ({word})"
    roster = graded_sheet(tmp_path / "r.csv", people, GRADINGS[grading], headings, swapped)
    found = intake(handed_in(tmp_path, "Ada Quill_1"), roster=roster)
    (ada,) = (each for each in found.submissions if each.read)
    is_told = any("may have traded places" in each for each in found.notices)
    if swapped and word != "betyg":
        assert is_told and ada.submitted_at is None and FRIDAY in ada.unread_time
    else:
        assert not is_told and (ada.submitted_at, ada.concerns) == (datetime(2031, 5, 9, 10), ())
        read = read_roster(roster)
        assert read.header[read.columns["graded_at"]] == headings[2]


def test_a_heading_settles_what_the_times_leave_open(tmp_path):
    regraded = [("20", "torsdag, 8 maj 2031, 09:00")] * 3
    for added, time in (("", None), (" (Betyg)", datetime(2031, 5, 9, 10))):
        headings = "Betyg", "Ändrad (inlämning)", f"Ändrad (bedömning){added}"
        roster = read_roster(
            graded_sheet(tmp_path / "r.csv", PEOPLE[:3], regraded, headings, False)
        )
        assert roster.rows[0].submitted_at == time
        assert ('add "(Betyg)"' in roster.doubt) == (time is None)
