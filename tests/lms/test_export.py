"""The files that go to each LMS. All names are synthetic."""

import zipfile
from datetime import UTC, datetime

import pytest
from msgspec.structs import replace
from reviewer import Reviewer
from synthetic_downloads import (
    CANVAS_HEADER,
    WORKSHEET_HEADER,
    read_table,
    worksheet_row,
    write_table,
)
from synthetic_reports import report, store, unscored

from grader.cli.export import UploadFormat, export
from grader.errors import GraderError
from grader.model.report import Lateness
from grader.model.submission import Student
from grader.render.feedback_notebook import feedback_notebook
from grader.render.pages import render_feedback
from grader.results.folder import Results


def of(own, q1=6.0, name="", base=None, **ids):
    """A report out of 10, with `q1` + 4 points."""
    return replace(base or report(q1=q1), student=Student(own, name, ids))


def run(tmp_path, to, reports, rows=None, **options):
    store(tmp_path / "out", *reports)
    roster = write_table(tmp_path / "roster.csv", rows) if rows else None
    export(tmp_path / "out", UploadFormat(to), tmp_path / "upload", roster, **options)
    return tmp_path / "upload"


GRADEBOOK = [
    [*CANVAS_HEADER, "Quiz (1)", "A Synthetic Assignment (55)", "Current Score"],
    ["", "", "", "", "", "", "Manual Posting", ""],
    ["    Points Possible", "", "", "", "", "5.00", "10.00", "(read only)"],
    *([f"Roe, N{n}", f"{n}", f"00{n}", f"u{n}", "A", "4.00", "7.00", "80"] for n in range(1, 6)),
    ["Orr, Eve", "6", "006", "u6", "A", "4.00", "EX", "80"],
    ["Student, Test", "99", "", "f00d", "A", "", "", ""],
]
CANVAS_CLASS = [
    of("a", 2.5, canvas="1"),
    of("b", base=unscored(), canvas="2"),
    of("c", base=unscored(status="missing"), canvas="3"),
    of("d", base=unscored(status="error"), canvas="4"),
    of("e", base=report(concerns=unscored().concerns), canvas="5"),
    of("f", canvas="6"),
    of("g", name="Roe, N3", canvas="7"),
]


def test_canvas_gets_one_column_and_only_final_marks(tmp_path, capsys):
    assert read_table(run(tmp_path, "canvas", CANVAS_CLASS, GRADEBOOK)) == [
        [*CANVAS_HEADER, "A Synthetic Assignment (55)"],
        ["Roe, N1", "1", "001", "u1", "A", "6.5"],
    ]
    said = capsys.readouterr().out
    for words in ("review (1): e.", "unreadable (1): b.", "excused: f.", "roster.csv: g."):
        assert words in said
    assert "a (7.00 becomes 6.5)" in said


def test_unreviewed_marks_go_only_when_asked_for(tmp_path, capsys):
    rows = read_table(run(tmp_path, "canvas", CANVAS_CLASS, GRADEBOOK, unreviewed=True))
    assert [(row[1], row[-1]) for row in rows[1:]] == [("1", "6.5"), ("5", "10")]
    assert "still waiting for review (1): e." in capsys.readouterr().out


def test_a_column_of_another_name_is_chosen_and_never_guessed(tmp_path):
    rows = [[cell.replace("A Synthetic Assignment", "Lab") for cell in row] for row in GRADEBOOK]
    with pytest.raises(GraderError, match=r'--column: "Quiz \(1\)", "Lab \(55\)"'):
        run(tmp_path, "canvas", CANVAS_CLASS, rows)
    header, row, _ = read_table(run(tmp_path, "canvas", CANVAS_CLASS, rows, column="quiz"))
    assert (header[-1], row[-1]) == ("Quiz (1)", "3.25")


def test_marks_are_scaled_wherever_the_maximum_stands_or_it_is_asked_for(tmp_path, capsys):
    rows = [[cell.replace("10.00", "50.00") for cell in reversed(row)] for row in GRADEBOOK]
    assert read_table(run(tmp_path, "canvas", CANVAS_CLASS, rows))[1][-1] == "32.5"
    assert "Check that" not in capsys.readouterr().out
    del rows[2]
    with pytest.raises(GraderError, match=r'no "Points Possible" row.*--out-of'):
        run(tmp_path, "canvas", CANVAS_CLASS, rows)
    assert read_table(run(tmp_path, "canvas", CANVAS_CLASS, rows, out_of=20))[1][-1] == "13"


@pytest.mark.parametrize(("out_of", "cause"), [(20, "out of 10, not 20"), (0, "above 0")])
def test_a_maximum_that_cannot_be_right_is_refused(tmp_path, out_of, cause):
    with pytest.raises(GraderError, match=cause):
        run(tmp_path, "canvas", CANVAS_CLASS, GRADEBOOK, out_of=out_of)


def test_a_column_with_other_numbers_is_another_assignments(tmp_path):
    rows = [[cell.replace("Quiz", "Lab 11") for cell in row] for row in GRADEBOOK]
    with pytest.raises(GraderError, match="no column named"):
        run(tmp_path, "canvas", CANVAS_CLASS, rows, column="Lab 1.1")


@pytest.mark.parametrize("rows", [None, GRADEBOOK])
@pytest.mark.parametrize("kind", ["canvas_anonymous", "canvas_submission"])
def test_anonymous_marks_cannot_be_imported_into_canvas(tmp_path, rows, kind):
    with pytest.raises(GraderError, match="until they are posted"):
        run(tmp_path, "canvas", [of("anon_Qq1Zz", **{kind: "Qq1Zz"})], rows)


def test_canvas_without_a_roster_keeps_students_text_as_text(tmp_path, capsys):
    reports = [of("a", name="=1+1", canvas="1"), of("b\x1b[2J")]
    assert read_table(run(tmp_path, "canvas", reports))[1:] == [["'=1+1", "1", "", "", "", "10"]]
    assert "\x1b" not in capsys.readouterr().out


def test_a_row_that_two_reports_fit_gets_neither(tmp_path, capsys):
    reports = [of("u1"), of("001", base=unscored()), of("u2", 1)]
    assert [row[1] for row in read_table(run(tmp_path, "canvas", reports, GRADEBOOK))] == [
        "ID",
        "2",
    ]
    assert "Left out: u1: another submission fits" in capsys.readouterr().out


SHEET = [
    WORKSHEET_HEADER,
    worksheet_row(1, "Ada Quill"),
    worksheet_row(2, "Bob Wit", group="Team Red"),
    worksheet_row(3, "Cy Roe", group="Team Red"),
    worksheet_row(4, "Di Fox", changeable="No"),
    worksheet_row(58, "Eve Orr", grade="70.00"),
]
MOODLE_CLASS = [
    of(f"{name}_{n}", q1, name, moodle=f"{n}", moodle_folder=f"{name}_{n}")
    for name, n, q1 in (("Ada Quill", 1, 1), ("Team Red", 58, 2), ("Di Fox", 4, 3))
]


def test_moodle_is_scaled_and_leaves_comments_alone(tmp_path, capsys):
    assert read_table(run(tmp_path, "moodle", MOODLE_CLASS, SHEET)) == [
        ["Identifier", "Full name", "Grade", "Last modified (grade)"],
        ["Participant 1", "Ada Quill", "50", "-"],
        ["Participant 2", "Bob Wit", "60", "-"],
        ["Participant 3", "Cy Roe", "60", "-"],
    ]
    said = capsys.readouterr().out
    assert "scaled to the 100 points" in said
    assert "locked the grade: Di Fox_4" in said


def test_a_worksheet_in_another_language(tmp_path):
    header = "ID,Vollständiger Name,E-Mail-Adresse,Status,Bewertung,Bestwertung,Änderbar"
    header += ",Zuletzt geändert (Abgabe),Zuletzt geändert (Bewertung)"
    row = ["Teilnehmer/in1", "Ada Quill", "a@example.edu", "", "", "20,000", "Ja", "Montag", "-"]
    assert read_table(run(tmp_path, "moodle", MOODLE_CLASS, [header.split(","), row])) == [
        ["ID", "Vollständiger Name", "Bewertung", "Zuletzt geändert (Bewertung)"],
        ["Teilnehmer/in1", "Ada Quill", "10", "-"],
    ]


@pytest.mark.parametrize(
    ("yes", "no", "sent", "words"),
    [
        ("Oui", "Non", 1, "locked the grade: Di Fox_4."),
        ("Sim", "Não", 1, "locked the grade: Di Fox_4."),
        ("Ναι", "Όχι", 2, '"Όχι" for Di Fox_4,'),
    ],
)
def test_a_locked_grade_is_named_in_any_language(tmp_path, capsys, yes, no, sent, words):
    rows = [
        [f"Nr {n}", name, "Da", "", "10", answer, "-", "-"]
        for n, name, answer in ((1, "Ada Quill", yes), (2, "Bob Wit", yes), (4, "Di Fox", no))
    ]
    upload = read_table(run(tmp_path, "moodle", MOODLE_CLASS, [list("abcdefgh"), *rows]))
    assert [row[0] for row in upload[1:]] == ["Nr 1", "Nr 4"][:sent]
    assert words in capsys.readouterr().out


@pytest.mark.parametrize("graded_with_worksheet", [True, False])
def test_a_page_never_goes_under_a_number_that_moodle_takes_for_a_groups(
    tmp_path, capsys, graded_with_worksheet
):
    student = Student("Sin grupo", "Sin grupo")
    if graded_with_worksheet:
        student = Student("Eve Orr_58", "Eve Orr", {"moodle": "58"}, "Sin grupo")
    rows = [*SHEET[:-1], worksheet_row(58, "Eve Orr", group="Sin grupo")]
    reports = [MOODLE_CLASS[1], replace(report(), student=student)]
    upload = run(tmp_path, "moodle-feedback", reports, None if graded_with_worksheet else rows)
    with zipfile.ZipFile(upload) as archive:
        assert archive.namelist() == both_files("Team Red_58")
    assert "another group's: Eve Orr_58." in capsys.readouterr().out


def test_the_feedback_zip_uses_the_downloads_numbers(tmp_path):
    reports = [
        MOODLE_CLASS[0],
        of("bob", name="Bob Wit", moodle="2", moodle_folder="Team Red_58"),
        of("cy", name="Cy Roe", moodle="3", moodle_folder="Team Red_58"),
        of("odd", name=".a_b/../c", moodle="9", base=unscored()),
        of("waits", moodle_folder="Waits_10", base=report(concerns=unscored().concerns)),
        of("x", 1, moodle_folder="Split_11"),
        of("y", 2, moodle_folder="Split_11"),
    ]
    with zipfile.ZipFile(run(tmp_path, "moodle-feedback", reports)) as archive:
        pages = {name: archive.read(name) for name in archive.namelist()}
    reports = {each.student.id: each for each in Results(tmp_path / "out").reports()}
    assert pages == {
        name: content
        for folder, own in {
            "Ada Quill_1": "Ada Quill_1",
            "Team Red_58": "bob",
            "a b .. c_9": "odd",
        }.items()
        for name, content in zip(
            both_files(folder),
            [render_feedback(reports[own]).encode(), feedback_notebook(reports[own])],
            strict=True,
        )
    }


def both_files(folder):
    return [f"{folder}_assignsubmission_file_/feedback.{kind}" for kind in ("html", "ipynb")]


def test_feedback_for_any_lms_is_a_page_and_a_notebook_with_the_latest_marks(tmp_path):
    reports = [report(own, written="Because.") for own in ("ada", "waits")]
    store(tmp_path / "out", *reports)
    Reviewer(tmp_path / "out").decide("ada", "essay", "mark", score="2", comment="Well put.")
    with zipfile.ZipFile(run(tmp_path, "feedback", reports)) as archive:
        assert archive.namelist() == ["ada.html", "ada.ipynb"]
        assert all(b"Well put." in archive.read(name) for name in archive.namelist())


def test_a_comment_to_one_member_does_not_go_to_the_group(tmp_path, capsys):
    team = [of(own, moodle_folder="Team Red_58") for own in ("bob", "cy")]
    store(tmp_path / "out", *team)
    Reviewer(tmp_path / "out").decide("bob", None, "accept", comment="About your absence")
    with zipfile.ZipFile(run(tmp_path, "moodle-feedback", [MOODLE_CLASS[0], *team])) as archive:
        assert archive.namelist() == both_files("Ada Quill_1")
    assert "Left out: Team Red_58" in capsys.readouterr().out


def test_blackboard(tmp_path):
    column = "demo [Total Pts: 1,000 Score] |40417"
    header = ["Last Name", "First Name", "Username", "Student ID", "Q [Total Pts: 1 Score] |1"]
    rows = [[*header, column], ["Quill", "Ada", "0042", "7", "1", "Needs Grading"]]
    upload = run(tmp_path, "blackboard", [of("0042", 1, login="0042")], rows)
    assert upload.read_bytes() == f'"Username","{column}"\r\n"0042","500"\r\n'.encode()


@pytest.mark.parametrize("case", [str, str.upper])
def test_brightspace(tmp_path, case):
    column = case("demo Points Grade <Numeric MaxPoints:20 Weight:5>")
    rows = [
        ["OrgDefinedId", "Username", "Last Name", "First Name", column, "End-of-Line Indicator"],
        ["#0042", "#aquill", "Quill", "Ada", "", "#"],
        ["#0043", "#bwit", "Wit", "Bob", "3", "#"],
    ]
    reports = [of("Ada Quill_1234", 1, "Ada Quill", brightspace="1234")]
    assert read_table(run(tmp_path, "brightspace", reports, rows)) == [
        ["OrgDefinedId", "Username", column, "End-of-Line Indicator"],
        ["#0042", "#aquill", "10", "#"],
    ]


def test_nbgrader_shows_the_raw_mark_and_the_penalty_apart(tmp_path):
    due, time = datetime(2031, 2, 3, tzinfo=UTC), datetime(2031, 2, 3, 1, tzinfo=UTC)
    late = report("ada", name="Ada Quill", late=Lateness(due, 3600, 0.1), submitted_at=time)
    header, row = read_table(run(tmp_path, "nbgrader", [late, unscored("bob")]))
    assert dict(zip(header, row, strict=True)) == {
        "assignment": "demo",
        "student_id": "ada",
        "last_name": "Quill",
        "first_name": "Ada",
        "duedate": "2031-02-03 00:00:00",
        "timestamp": "2031-02-03 01:00:00",
        "email": "",
        "raw_score": "10",
        "late_submission_penalty": "1",
        "score": "9",
        "max_score": "10",
    }


@pytest.mark.parametrize(
    ("to", "cause"),
    [("moodle", "grading worksheet"), ("blackboard", "Grade Center"), ("canvas", "nothing to")],
)
def test_an_export_that_cannot_work_writes_nothing(tmp_path, to, cause):
    with pytest.raises(GraderError, match=cause):
        run(tmp_path, to, [of("ada")])
    assert not (tmp_path / "upload").exists()


@pytest.mark.parametrize("target", ["roster.csv", "out/grades.csv", "out/reports/a.json"])
def test_the_roster_and_the_results_are_not_overwritten(tmp_path, target):
    run(tmp_path, "canvas", CANVAS_CLASS[:1], GRADEBOOK)
    with pytest.raises(GraderError, match="Choose another file"):
        export(tmp_path / "out", UploadFormat.CANVAS, tmp_path / target, tmp_path / "roster.csv")
