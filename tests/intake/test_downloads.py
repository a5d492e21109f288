"""Each LMS's download, with and without a roster. All names are synthetic."""

from datetime import UTC, datetime

import pytest
from synthetic_downloads import (
    CANVAS_HEADER,
    OTHER_ASSIGNMENT,
    WORKSHEET_HEADER,
    answer,
    author,
    authors,
    by_id,
    intake,
    put,
    worksheet_row,
    write_table,
    zipped,
)

from grader.errors import GraderError, Unreadable

ADA, BOB, OLD, TEAM = map(answer, ("ada", "bob", "old", "team"))
CANVAS = {
    "quillada_LATE_4021_88107_3_lab-1.ipynb": ADA,
    "quillada_4021_9000_3_lab.ipynb": OLD,
    "quillada_LATE_4021_88108_utils-1.py": "x",
    "de_wítbob_77_5_work.zip": zipped({"a/lab.ipynb": BOB}),
    "team_1_4023_88200_lab.ipynb": TEAM,
    "roecy_4024_text.html": "<p>",
}


@pytest.mark.parametrize("form", ["zip", "folder", "wrapped", "pattern", "zip in a folder"])
def test_canvas(tmp_path, form):
    paths = {
        "zip": lambda: [put(tmp_path / "submissions.zip", CANVAS)],
        "folder": lambda: [put(tmp_path / "in", CANVAS)],
        "wrapped": lambda: [put(tmp_path / "a.zip", {f"x/{n}": CANVAS[n] for n in CANVAS})],
        "pattern": lambda: list(put(tmp_path / "in", CANVAS).iterdir()),
        "zip in a folder": lambda: [put(tmp_path / "submissions.zip", CANVAS).parent],
    }[form]()
    found = by_id(*paths)
    with pytest.raises(Unreadable, match="HTML"):
        found.pop("roecy_4024").read()
    assert {
        (own, s.student.ids["canvas"], author(s), s.marked_late, s.submitted_at, s.concerns)
        for own, s in found.items()
    } == {
        ("quillada_4021", "4021", "ada", True, None, ()),
        ("de_wítbob_77", "77", "bob", False, None, ()),
        ("team_1_4023", "4023", "team", False, None, ()),
    }
    assert found["quillada_4021"].read().helpers == {"utils.py": b"x"}


def test_of_two_canvas_downloads_the_later_attempt_counts(tmp_path):
    first = put(tmp_path / "1.zip", {"quillada_4021_100_a.ipynb": OLD, "bob_7_8_b.ipynb": BOB})
    second = put(tmp_path / "2.zip", {"quillada_4021_200_b.ipynb": ADA})
    assert authors(second, first) == {"quillada_4021": "ada", "bob_7": "bob"}


def test_a_student_whose_name_changed_is_still_one(tmp_path):
    rest = {f"s{'abcdefghij'[n]}_50{n}_60{n}_a.ipynb": BOB for n in range(10)}
    old, new = {"orreve_4021_100_a.ipynb": OLD}, {"foxeve_4021_200_a.ipynb": ADA}
    apart = put(tmp_path / "1.zip", old), put(tmp_path / "2.zip", new)
    assert authors(*apart) == {"foxeve_4021": "ada"}
    together = authors(put(tmp_path / "in", rest | old | new))
    assert (len(together), together["foxeve_4021"]) == (11, "ada")


@pytest.mark.parametrize(
    ("stems", "users"),
    [
        (["lab_team_204_7001_91000_a", "lab_team_205_7002_91001_a"], ["7001", "7002"]),
        (["team_204_7001_91000_a", "team_205_7002_91001_a"], ["7001", "7002"]),
        (["team_204_LATE_7001_91000_a", "team_2_7002_91001_a"], ["7001", "7002"]),
        (["team_2031_7001_91000_a", "orreve_7002_91001_a"], ["7001", "7002"]),
        (["foxdi_7001_91000_20310203_a", "orreve_7002_91001_a"], ["7001", "7002"]),
        (
            [f"{name}_700{at}_9100{at}_55500{at}_a" for at, name in enumerate("abcde")],
            [f"700{at}" for at in range(5)],
        ),
        (
            ["fox_di7001_question_33_91000_a", "orr-eeve7002_question_33_91001_1_2_a"],
            ["7001", "7002"],
        ),
        (["foxdi_7001_91000_lab1_question_2_3_a"], ["7001"]),
    ],
)
def test_numbers_in_a_canvas_name_are_not_taken_for_the_user(tmp_path, stems, users):
    files = {f"{stem}.ipynb": answer(user) for stem, user in zip(stems, users, strict=True)}
    found = by_id(put(tmp_path / "in.zip", files)).values()
    assert {each.student.ids["canvas"]: author(each) for each in found} == {n: n for n in users}


@pytest.mark.parametrize("starts", [["team_204"], ["red_204", "blue_305"]])
def test_a_name_that_fits_two_users_goes_to_a_person_and_to_no_upload(tmp_path, starts):
    files = {f"{start}_700{at}_9100{at}_a.ipynb": ADA for at, start in enumerate(starts)}
    found = by_id(put(tmp_path / "in.zip", files))
    assert not any(each.student.ids for each in found.values())
    assert "user 204 and user 7000 alike" in found[starts[0]].concerns[0].reason


@pytest.mark.parametrize("stem", ["team_204_7001_91000_a", "fox27001_question_33_91000_a"])
def test_the_roster_settles_which_number_is_the_user(tmp_path, stem):
    roster = write_table(tmp_path / "r.csv", [CANVAS_HEADER, ["Fox, Di", "7001", "1", "df", "A"]])
    (found,) = intake(put(tmp_path / "in.zip", {f"{stem}.ipynb": ADA}), roster=roster).submissions
    assert (found.student.name, author(found)) == ("Fox, Di", "ada")


def test_an_anonymous_download_makes_nobody_missing(tmp_path):
    roster = write_table(tmp_path / "r.csv", [CANVAS_HEADER, ["Fox, Di", "7001", "1", "df", "A"]])
    result = intake(put(tmp_path / "in.zip", {"anon_Qq1Zz_5_a.ipynb": ADA}), roster=roster)
    assert [each.student.id for each in result.submissions] == ["anon_Qq1Zz"]
    assert "anonymous" in result.notices[0]


def test_anonymous_canvas_ids_are_not_user_ids(tmp_path):
    files = {"LATE_anon_aB3x9_100_a.ipynb": ADA, "anon_12345_101_a.ipynb": BOB}
    found = by_id(put(tmp_path / "in.zip", files))
    assert {own: each.student.ids for own, each in found.items()} == {
        "anon_aB3x9": {"canvas_anonymous": "aB3x9"},
        "anon_12345": {"canvas_anonymous": "12345"},
    }


@pytest.mark.parametrize(
    "stems",
    [
        ["ada_2031_11_lab", "bob_2031_11_lab"],
        ["lab_3_1_ada", "lab_3_2_bob", "lab_3_3_cy"],
        ["lab_3_1_ada", "bob", "cy"],
    ],
)
def test_names_that_only_look_like_canvass(tmp_path, stems):
    folder = put(tmp_path / "in", {f"{stem}.ipynb": answer(stem) for stem in stems})
    assert authors(folder) == {stem: stem for stem in stems}


def test_a_canvas_group_is_shared_only_under_the_groups_name(tmp_path):
    files = {"teamred_1001_500_a.ipynb": TEAM, "quillada_1003_501_a.ipynb": ADA}
    download = put(tmp_path / "in.zip", files)
    rows = [
        ["name", "canvas_user_id", "user_id", "login_id", "sections", "group_name"],
        ["Bob Wit", "1001", "01", "bwit", "A", "Team Red"],
        ["Cy Roe", "1002", "02", "croe", "A", "Team Red"],
        ["Ada Quill", "1003", "03", "aquill", "A", "Monday"],
        ["Di Fox", "1004", "04", "dfox", "A", "Monday"],
    ]
    roster = write_table(tmp_path / "groups.csv", rows)
    assert authors(download, roster=roster) == {
        "witbob_1001": "team",
        "roecy_1002": "team",
        "quillada_1003": "ada",
        "foxdi_1004": None,
    }
    assert by_id(download, roster=roster)["roecy_1002"].student.ids["canvas"] == "1002"
    gradebook = write_table(tmp_path / "book.csv", [CANVAS_HEADER, *(r[:5] for r in rows[1:])])
    assert "perhaps a group's work: teamred_1001." in intake(download, roster=gradebook).notices[0]


@pytest.mark.parametrize("joint", ["_", "_/", "/", "/deep/"])
def test_moodle_of_each_age(tmp_path, joint):
    files = {
        f"Ada Quill_731_assignsubmission_file{joint}my_lab.ipynb": ADA,
        f"Ada Quill_731_assignsubmission_onlinetext{joint}onlinetext.html": "<p>",
        f"Ada Quill_732_assignsubmission_file{joint}lab.ipynb": BOB,
        f". 李_733_assignsubmission_file{joint}lab.ipynb": TEAM,
    }
    expected = {"Ada Quill_731": "ada", "Ada Quill_732": "bob", ". 李_733": "team"}
    assert authors(put(tmp_path / "in.zip", files)) == expected


def test_a_moodle_groups_number_is_not_a_participants(tmp_path):
    files = {
        "Team Red_58_assignsubmission_file/a.ipynb": TEAM,
        "Team Gone_59_assignsubmission_file/a.ipynb": OLD,
        "Team Blue-Ada Quill_3_assignsubmission_file_/a.ipynb": ADA,
    }
    rows = [
        worksheet_row(1, "Bob Wit", group="Team Red", time="Monday, 3 February 2031, 4:05 PM"),
        worksheet_row(2, "Cy Roe", group="Team Red", status="Draft (not submitted)"),
        worksheet_row(3, "Ada Quill", group="Team Blue"),
        worksheet_row(58, "Di Fox"),
        worksheet_row(59, "Eve Orr"),
    ]
    download = put(tmp_path / "in.zip", files)
    roster = write_table(tmp_path / "sheet.csv", [WORKSHEET_HEADER, *rows])
    assert authors(download, roster=roster) == {
        "Bob Wit_1": "team",
        "Cy Roe_2": "team",
        "Team Blue-Ada Quill_3": "ada",
        "Di Fox_58": None,
        "Eve Orr_59": None,
        "Team Gone_59": "old",
    }
    found = by_id(download, roster=roster)
    assert found["Bob Wit_1"].submitted_at == datetime(2031, 2, 3, 16, 5)
    assert found["Team Blue-Ada Quill_3"].student.group == "Team Blue"
    assert "draft" in found["Cy Roe_2"].concerns[0].reason
    assert "Team Gone" in intake(download, roster=roster).notices[0]


def test_a_students_file_name_does_not_change_which_lms_it_is(tmp_path):
    files = {
        "quillada_4021_100_lab_7_assignsubmission_file_a.ipynb": ADA,
        "witbob_4022_101_a.ipynb": BOB,
    }
    assert authors(put(tmp_path / "in.zip", files)) == {
        "quillada_4021": "ada",
        "witbob_4022": "bob",
    }


def test_blind_marking_in_moodle(tmp_path):
    download = put(tmp_path / "in.zip", {"Participant_7_assignsubmission_file/a.ipynb": ADA})
    rows = [WORKSHEET_HEADER, worksheet_row(7, ""), worksheet_row(8, "")]
    roster = write_table(tmp_path / "sheet.csv", rows)
    assert authors(download, roster=roster) == {"Participant_7": "ada", "Participant_8": None}


@pytest.mark.parametrize("receipts", [True, False])
def test_blackboard(tmp_path, receipts):
    attempts = {
        "Lab_3_a_quill_attempt_2031-02-01-04-05-06": ("a_quill", "lab.ipynb", OLD),
        "Lab_3_a_quill_attempt_2031-02-03-04-05-06": ("a_quill", "my_lab.ipynb", ADA),
        "Lab_3_0042_attempt_2031-02-01-00-00-00": ("0042", "lab.ipynb", BOB),
        "Lab_3_0042_attempt_2031-02-09-00-00-00": ("0042", "lab.pdf", b"%PDF"),
    }
    files = {f"{start}_{name}": data for start, (_, name, data) in attempts.items()}
    if receipts:
        files |= {f"{k}.txt": f"Name: A Name ({who})\r\n" for k, (who, _, _) in attempts.items()}
    found = by_id(put(tmp_path / "gradebook.zip", files))
    assert {own: (author(s), s.submitted_at, len(s.concerns)) for own, s in found.items()} == {
        "a_quill": ("ada", datetime(2031, 2, 3, 4, 5, 6), 0),
        "0042": ("bob", datetime(2031, 2, 1), 1),
    }


def test_brightspace(tmp_path):
    files = {
        "index.html": "<table>",
        "1234-5678 - Ada Quill-Roe - Feb 3, 2031 1105 AM/lab.ipynb": OLD,
        "1234-5678 - Ada Quill-Roe - Feb 3, 2031 1105 AM/utils.py": "x",
        "1234-5678 - Ada Quill-Roe - Feb 3, 2031 405 PM/lab.ipynb": ADA,
        "1235-5678 - Bob Wit- Feb 4, 2031 1205 AM - my - lab.ipynb": BOB,
        "1236-5678 - Cy Roe - 4 févr. 2031 1205/lab.ipynb": OLD,
        "1237-5678 - Di Fox - 4 Qzx 2031 1205/lab.ipynb": OLD,
    }
    found = by_id(put(tmp_path / "in.zip", files))
    assert {own: (author(each), each.submitted_at) for own, each in found.items()} == {
        "Ada Quill-Roe_1234": ("ada", datetime(2031, 2, 3, 16, 5)),
        "Bob Wit_1235": ("bob", datetime(2031, 2, 4, 0, 5)),
        "Cy Roe_1236": ("old", datetime(2031, 2, 4, 12, 5)),
        "Di Fox_1237": ("old", None),
    }
    assert found["Ada Quill-Roe_1234"].read().helpers == {"utils.py": b"x"}
    assert found["Di Fox_1237"].unread_time == "4 Qzx 2031 1205"


GRADESCOPE = """---
submission_11:
  :submitters:
  - :name: Ada Quill
    :sid: 0042
    :email: ada@example.edu
  - :name: Zoë Roe
    :sid:
    :email: zoe@example.edu
  :created_at: 2031-02-03 04:05:06.000000000 Z
  :results:
    output: |+
      a student's output

...
submission_12:
  :history:
  - :created_at: 2030-01-01 00:00:00.000000000 Z
  :submitters:
  - :name: Bob Wit
    :email: bob@example.edu
  :created_at: 2031-02-03 04:05:06.000000000 -08:00
"""


def test_gradescope(tmp_path):
    files = {
        "assignment_9_export/submission_metadata.yml": GRADESCOPE,
        "assignment_9_export/submission_11/a.ipynb": TEAM,
        "assignment_9_export/submission_12/a.ipynb": BOB,
        "assignment_9_export/submission_13/a.ipynb": OLD,
    }
    found = by_id(put(tmp_path / "in.zip", files))
    assert {own: (author(each), each.submitted_at) for own, each in found.items()} == {
        "ada@example.edu": ("team", datetime(2031, 2, 3, 4, 5, 6, tzinfo=UTC)),
        "zoe@example.edu": ("team", datetime(2031, 2, 3, 4, 5, 6, tzinfo=UTC)),
        "bob@example.edu": ("bob", datetime(2031, 2, 3, 12, 5, 6, tzinfo=UTC)),
        "submission_13": ("old", None),
    }
    assert found["ada@example.edu"].student.ids["sis"] == "0042"
    files["assignment_9_export/submission_metadata.yml"] = "[a, b]"
    with pytest.raises(GraderError, match="not as Gradescope writes it"):
        intake(put(tmp_path / "in.zip", files))


@pytest.mark.parametrize("folder", ["line-fit", "ps1"])
@pytest.mark.parametrize("given", ["", "submitted"])
def test_nbgrader(tmp_path, folder, given):
    files = {
        "nbgrader_config.py": "",
        f"source/{folder}/a.ipynb": OLD,
        f"submitted/ada/{folder}/a.ipynb": ADA,
        f"submitted/ada/{folder}/timestamp.txt": "2031-02-02 14:58:23.000000 America/Los_Angeles",
        "submitted/ada/ps0/a.ipynb": OTHER_ASSIGNMENT,
        f"submitted/bob/{folder}/a.ipynb": BOB,
        f"submitted/bob/{folder}/timestamp.txt": "2031-02-02 14:58:23.000000 UTC\n",
        "submitted/cy/ps0/a.ipynb": OTHER_ASSIGNMENT,
    }
    found = by_id(put(tmp_path / "course", files) / given)
    assert {own: (s.read and author(s), s.submitted_at) for own, s in found.items()} == {
        "ada": ("ada", datetime(2031, 2, 2, 22, 58, 23, tzinfo=UTC)),
        "bob": ("bob", datetime(2031, 2, 2, 14, 58, 23, tzinfo=UTC)),
        "cy": (None, None),
    }
