"""Rosters as people save them, and who is matched with whom. All names are synthetic."""

from datetime import UTC, datetime

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from synthetic_downloads import answer, authors, by_id, intake, put, write_table

from grader.errors import GraderError
from grader.intake.roster import read_roster
from grader.intake.times import parse_time
from grader.model.submission import Student

CLEAN = [
    ["ID", "Name", "Email"],
    ["0042", "Quill, Ada", "aq@example.edu"],
    ["0043", "Zoë O'Roe", "zr@example.edu"],
]
STUDENTS = [Student(row[0], row[1], {"id": row[0], "email": row[2]}) for row in CLEAN[1:]]


def students(path):
    return [row.student for row in read_roster(path).rows]


@pytest.mark.parametrize(
    ("rows", "options"),
    [
        (CLEAN, {}),
        (CLEAN, {"delimiter": ";"}),
        (CLEAN, {"encoding": "utf-8-sig"}),
        (CLEAN, {"encoding": "cp1252", "delimiter": ";"}),
        (CLEAN, {"encoding": "utf-16", "delimiter": "\t"}),
        (CLEAN, {"lineterminator": "\r"}),
        ([["Class list, spring"], ["Name", "Machine learning"], [], *CLEAN], {"delimiter": ";"}),
        ([CLEAN[0], [], CLEAN[1], ["", "", ""], CLEAN[0], CLEAN[2], CLEAN[2], []], {}),
        ([[" student_id ", "FULL NAME", "E-mail"], *CLEAN[1:]], {}),
        ([["", *reversed(row), ""] for row in CLEAN], {}),
        ([*CLEAN, ["Total", "", ""], ["---"]], {}),
        ([[cell.replace(" ", "\xa0") for cell in row] for row in CLEAN], {}),
        ([CLEAN[0], ["0042.0", *CLEAN[1][1:]], CLEAN[2]], {}),
    ],
)
def test_saved_forms_give_one_result(tmp_path, rows, options):
    assert students(write_table(tmp_path / "roster.csv", rows, **options)) == STUDENTS


def test_a_workbook_keeps_the_zeros_that_it_shows(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet()
    for row in (["Class list"], [], CLEAN[0], [42, *CLEAN[1][1:]], CLEAN[2]):
        sheet.append(row)
    sheet["A4"].number_format = "0000"
    book.save(tmp_path / "roster.xlsx")
    assert students(tmp_path / "roster.xlsx") == STUDENTS


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b"", "no header"),
        (b"0042,Ada\n", "no header"),
        (b"id,name\n", "lists no student"),
        (b"id,name\n1,Ada\n1,Bob\n", "lines 2 and 3"),
        (b"name\nAda\nAda\n", "lines 2 and 3"),
        (b"name,id\nQuill, Ada,1\n", "line 2: more cells"),
        (b'id,name\n1,"Ada\n2,Bob\n', "Close its quote"),
        (b"id\n1.23457E+11\n", "rounded an id"),
        (b"id,submitted at\n1,01/02/2031 10:00\n", "line 2.*01/02/2031"),
        (b"\xd0\xcf\x11\xe0", "Save it as"),
        (b"PK\x03\x04", "cannot be read as a workbook"),
    ],
)
def test_an_unclear_roster_names_the_cause(tmp_path, text, cause):
    (tmp_path / "roster.csv").write_bytes(text)
    with pytest.raises(GraderError, match=cause):
        read_roster(tmp_path / "roster.csv")


@settings(derandomize=True, deadline=None, max_examples=200)
@given(
    st.lists(
        st.sampled_from(
            [
                *("ID", "Student", "Section", "Identifier", "Last modified (grade)", "x (y)"),
                *("canvas_user_id", "user_id", "Student ID", "Participant 1", "1.00", "é", "\0"),
                *(",", ",", ",", ";", "\n", "\n", '"', "#", "OrgDefinedId", "Points Possible"),
            ]
        ),
        max_size=30,
    )
)
def test_any_text_gives_students_or_a_message(tmp_path_factory, pieces):
    path = tmp_path_factory.getbasetemp() / "any-roster.csv"
    path.write_text("".join(pieces), encoding="utf-8")
    try:
        ids = [student.id for student in students(path)]
    except GraderError as error:
        assert str(path) in str(error)
    else:
        assert all(ids)
        assert len(set(ids)) == len(ids)


@pytest.mark.parametrize(
    ("text", "time"),
    [
        ("2031-02-03 16:05", datetime(2031, 2, 3, 16, 5)),
        ("Monday, 3 February 2031, 4:05 PM", datetime(2031, 2, 3, 16, 5)),
        ("03.02.2031 16:05", datetime(2031, 2, 3, 16, 5)),
        ("03.02.31 16:05", datetime(2031, 2, 3, 16, 5)),
        ("3. 2. 2031 16:05", datetime(2031, 2, 3, 16, 5)),
        ("2031/02/03 4:05:00 PM GMT+1", datetime(2031, 2, 3, 15, 5, tzinfo=UTC)),
        ("2031-02-03 16:05 UTC-05:00", datetime(2031, 2, 3, 21, 5, tzinfo=UTC)),
        ("Mon Feb 03 2031 16:05:00 GMT+0530", datetime(2031, 2, 3, 10, 35, tzinfo=UTC)),
        ("2/13/2031 16:05", datetime(2031, 2, 13, 16, 5)),
        ("13/2/2031 16:05", datetime(2031, 2, 13, 16, 5)),
        ("3/2/2031 16:05", None),
        ("2031-02-03", None),
        ("16:05", None),
        ("3 February 16:05", None),
        ("2031-02-03 16:05 XYZ", None),
        ("3. Februar 2031, 16:05 MEZ", None),
        ("Dienstag, 3. Februar 2031, 16:05", None),
        ("Montag, 3. Februar 2031, 4:05 nachm.", None),
        ("3 listopad 2031 16:05", None),
    ],
)
def test_a_time_is_read_only_when_it_is_clear(text, time):
    assert parse_time(text) == time


@pytest.mark.parametrize(
    "text",
    [
        "Mittwoch, 12. November 2031, 21:30",
        "mercredi 12 novembre 2031 à 21h30",
        "miércoles, 12 de noviembre de 2031, 9:30 p. m.",
        "quarta-feira, 12 nov. 2031 às 21:30",
        "środa, 12 listopada 2031, 21:30",
        "среда, 12 ноября 2031, 21:30",
        "keskiviikko, 12. marraskuuta 2031, klo 21.30",
        "12 Kasım 2031, Çarşamba, 9:30 ÖS",
        "Τετάρτη, 12 Νοεμβρίου 2031, 9:30 μμ",
        "Thứ Tư, 12 tháng 11 2031, 9:30 PM",
        "2031年11月12日 星期三 下午9:30",
        "2031년 11월 12일, 수요일, 오후 9:30",
    ],
)
def test_a_time_in_another_language(text):
    assert parse_time(text) == datetime(2031, 11, 12, 21, 30)


@pytest.mark.parametrize(
    ("others", "month"),
    [
        (["25/04/2031 10:00", ""], 4),
        (["", "04/25/2031 10:00"], 5),
        (["25/04/2031 10:00", "04/25/2031 10:00"], None),
        (["2031-04-25 10:00", "04/04/2031 10:00"], None),
    ],
)
def test_another_row_settles_the_order_of_day_and_month(tmp_path, others, month):
    rows = [["ID", "Submitted at", "Due at"], ["a", "05/04/2031 10:00", ""], ["b", *others]]
    path = write_table(tmp_path / "r.csv", rows)
    if month:
        assert read_roster(path).rows[0].submitted_at.month == month
    else:
        with pytest.raises(GraderError, match="line 2"):
            read_roster(path)


def test_canvass_test_student_is_nobody_in_any_language(tmp_path):
    rows = [
        ["LastName", "FirstName", "ID", "SIS User ID", "SIS Login ID", "Section"],
        ["Student", "Test", "1", "s1", "real", "A"],
        ["Student", "Test", "2", "", "x", "A"],
        ["de prueba", "Estudiante", "3", "", "0f" * 20, "A"],
    ]
    assert [each.id for each in students(write_table(tmp_path / "r.csv", rows))] == [
        "studenttest_1"
    ]


def handed_in(tmp_path, *stems):
    return put(tmp_path / "in", {f"{stem}.ipynb": answer(stem) for stem in stems})


@pytest.mark.parametrize(
    "stem",
    ["0042", "AQ@example.edu", "aq", "Ada Quill", "quill_ada", "0042 (2)", "line-fit-0042"],
)
def test_a_file_finds_its_student_and_keeps_its_id(tmp_path, stem):
    found = by_id(handed_in(tmp_path, stem), roster=write_table(tmp_path / "r.csv", CLEAN))
    assert found.keys() == {stem, "0043"}
    assert found[stem].student.ids["id"] == "0042"
    assert found["0043"].read is None


@pytest.mark.parametrize("stem", ["42", "ada", "Zoe O'Roe"])
def test_a_near_miss_is_listed_and_not_matched(tmp_path, stem):
    result = intake(handed_in(tmp_path, stem), roster=write_table(tmp_path / "r.csv", CLEAN))
    assert [each.student.ids for each in result.submissions if each.read] == [{}]
    assert f"not on the roster: {tmp_path}/in/{stem}.ipynb" in result.notices[0]


def test_namesakes_are_not_guessed_between(tmp_path):
    roster = write_table(tmp_path / "r.csv", [*CLEAN, ["0044", "Ada Quill", "a2@example.edu"]])
    result = intake(handed_in(tmp_path, "Ada Quill"), roster=roster)
    (submission,) = (each for each in result.submissions if each.read)
    assert submission.student.ids == {}
    assert submission.concerns
    assert "0042, 0044" in result.notices[0]


def test_two_submissions_do_not_share_one_row(tmp_path):
    files = {f"Ada Quill_{n}_assignsubmission_file/a.ipynb": answer(f"{n}") for n in (1, 2)}
    found = by_id(put(tmp_path / "in.zip", files), roster=write_table(tmp_path / "r.csv", CLEAN))
    assert [("id" in s.student.ids, bool(s.concerns)) for s in found.values() if s.read] == [
        (False, True),
        (False, True),
    ]


def test_numbered_copies_are_joined_only_for_a_listed_student(tmp_path):
    folder = handed_in(tmp_path, "0042", "0042 (1)", "lab", "lab (1)")
    roster = write_table(tmp_path / "r.csv", CLEAN)
    assert authors(folder, roster=roster).keys() == {"0042", "0043", "lab", "lab (1)"}
    assert "More than one notebook" in by_id(folder, roster=roster)["0042"].concerns[0].reason
