"""What a pull brings from the stand-in, as `grader grade` then reads it."""

from datetime import timedelta

import pytest
import tiny_course
from loopback import reply_with
from stand_in_canvas import DUE

from grader.errors import GraderError, Unreadable
from grader.intake import gather, wanted_for
from grader.notebook.regions import starter_of

pytestmark = pytest.mark.slow

DAY = timedelta(days=1)
FIRST, SECOND = tiny_course.answer(), tiny_course.answer(before=["import loss"])


def submissions(*paths, **options):
    wanted = wanted_for("tiny", starter_of(tiny_course.reference()), {}, ())
    return {each.student.id: each for each in gather(paths, wanted, **options).submissions}


def test_it_brings_the_roster_groups_files_and_times(canvas, instructor):
    canvas.most_per_page, canvas.assignment["group_category_id"] = 2, 5
    ada = canvas.enrol("Ada Quill", group=1)
    canvas.enrol("Ada Quill", group=1, due=DUE + DAY)
    canvas.enrol("José Núñez", group=2)
    canvas.enrol("Synthetic Ill", excused=True)
    canvas.hand_in(ada, {"tiny.ipynb": FIRST}, at=DUE - DAY)
    canvas.hand_in(canvas.enrol("Test Student", listed=False), {"tiny.ipynb": FIRST})
    said = instructor.pull()
    assert "Nothing handed in (1): núñezjosé_4003" in said
    assert "1 submission of test or former students" in said
    assert len(canvas.store.requests) == 1

    folder = instructor.folder
    for found in (
        submissions(folder),
        submissions(*folder.iterdir()),
        submissions(folder, roster=folder / "roster.csv"),
    ):
        ill, absent, one, other = found.values()
        assert (one.student.id, one.student.name) == ("quillada_4001", "Ada Quill")
        assert one.student.ids["sis"] == "S4501" and other.student.ids["canvas"] == "4002"
        assert one.student.group == other.student.group == "Team 1"
        assert one.read().notebook == other.read().notebook == FIRST
        assert (one.submitted_at, one.due_at, other.due_at) == (DUE - DAY, DUE, DUE + DAY)
        assert not one.concerns
        assert absent.read is None and ill.origin.excused


@pytest.mark.parametrize(
    ("fields", "days_late"),
    [
        ({}, 3),
        ({"due": DUE + DAY}, 2),
        ({"due": None}, 0),
        ({"status": "none"}, 0),
        ({"status": "extended"}, 0),
        ({"custom_status": True}, 0),
        ({"excused": True}, 0),
        ({"status": "late", "seconds_late_override": 86400}, 1),
    ],
)
def test_work_is_as_late_as_canvas_holds_it_to_be(canvas, instructor, fields, days_late):
    ada = canvas.enrol("Ada Quill")
    canvas.hand_in(ada, {"tiny.ipynb": FIRST}, at=DUE + 3 * DAY)
    vars(ada).update(fields)
    instructor.pull()
    (found,) = submissions(instructor.folder).values()
    assert found.submitted_at - found.due_at == days_late * DAY


def test_what_was_handed_in_is_kept_for_a_person_to_open(canvas, instructor, ada, ben):
    canvas.hand_in(ada, {"Essay 1.pdf": b"%PDF", "tiny.ipynb": FIRST})
    ben.attempts[0]["attachments"] = []
    instructor.pull()
    adas, bens = submissions(instructor.folder).values()
    handed = {each.path: each.read(each.size) for each in adas.files}
    assert (handed, bens.files) == ({"Essay 1.pdf": b"%PDF", "tiny.ipynb": FIRST}, ())


def test_a_roster_makes_nobody_missing_from_an_anonymous_pull(canvas, instructor, ada, tmp_path):
    canvas.assignment["anonymous_grading"] = True
    instructor.pull()
    (tmp_path / "class.csv").write_text("Name,Canvas ID\nAda Quill,4001\n")
    assert list(submissions(instructor.folder, roster=tmp_path / "class.csv")) == ["anon_700007"]


def test_an_excuse_comes_along_with_or_without_work(canvas, instructor):
    with_work, _ = (canvas.enrol(f"Synthetic {name}", excused=True) for name in "AB")
    canvas.hand_in(with_work, {"tiny.ipynb": FIRST})
    instructor.pull()
    assert [each.origin.excused for each in submissions(instructor.folder).values()] == [True] * 2


def test_a_second_pull_fetches_what_is_new_and_keeps_ids(canvas, instructor, ada, ben):
    canvas.hand_in(ada, {"tiny.ipynb": FIRST, "loss.py": b"x = 1"})
    assert "3 new files" in instructor.pull()
    canvas.hand_in(ada, {"tiny.ipynb": SECOND, "loss.py": b"x = 2"}, at=DUE + DAY)
    ada.name, ben.due = "Ada Vale", DUE + DAY
    said = instructor.pull()
    assert "2 new files" in said and len(canvas.store.requests) == 5
    assert "since the last pull (1): quillada_4001" in said
    assert "at the last pull (1): reedben_4002" in said
    found = submissions(instructor.folder)["quillada_4001"]
    assert (found.student.name, found.submitted_at, found.concerns) == ("Ada Vale", DUE + DAY, ())
    assert (found.read().notebook, found.read().helpers) == (SECOND, {"loss.py": b"x = 2"})


@pytest.mark.parametrize("later", [{"report.pdf": b"%PDF"}, {}])
def test_a_last_attempt_without_a_notebook_goes_to_a_person(canvas, instructor, later):
    ada, ben = canvas.enrol("Ada Quill"), canvas.enrol("Ben Reed")
    canvas.hand_in(ada, {"tiny.ipynb": FIRST}, at=DUE - DAY)
    for person in (ada, ben):
        canvas.hand_in(person, later, at=DUE + DAY)
    instructor.pull()
    found, nothing = submissions(instructor.folder).values()
    assert (found.read().notebook, found.submitted_at) == (FIRST, DUE - DAY)
    assert "A later attempt has no notebook" in found.concerns[0].reason
    with pytest.raises(Unreadable, match="No notebook was handed in"):
        nothing.read()


@pytest.mark.parametrize("fault", [reply_with(404), reply_with(200, "<html>Sign in</html>")])
def test_a_file_that_does_not_come_is_no_silent_loss(canvas, instructor, fault):
    canvas.hand_in(canvas.enrol("Ada Quill"), {"tiny.ipynb": SECOND, "loss.py": b"x = 1"})
    canvas.store.fault("GET", "", fault, skip=1)
    assert "Not fetched: loss.py of quillada_4001" in instructor.pull(status=1)
    (concern,) = submissions(instructor.folder)["quillada_4001"].concerns
    assert concern.reason == "Not fetched from Canvas: loss.py."
    assert "1 new file" in instructor.pull()
    assert not submissions(instructor.folder)["quillada_4001"].concerns


def test_a_file_over_the_limit_is_not_fetched(canvas, instructor, ada):
    ada.attempts[0]["attachments"][0]["size"] = 501_000_000
    assert "larger than the limit of 500 MB" in instructor.pull(status=1)
    assert not canvas.store.requests


@pytest.mark.parametrize(
    "name", ["../../up.ipynb", "a\\b:c?.ipynb", "é" * 300 + ".ipynb", "._.ipynb"]
)
def test_odd_names_stay_text_and_in_the_folder(canvas, instructor, tmp_path, name):
    canvas.hand_in(canvas.enrol("=1+1 ../\x1b[2J"), {name: FIRST})
    instructor.pull()
    (file,) = tmp_path.rglob("*.ipynb")
    assert file.parent.parent == instructor.folder / "files"
    (found,) = submissions(instructor.folder).values()
    assert found.read().notebook == FIRST
    assert "\n'=1+1" in (instructor.folder / "roster.csv").read_text("utf-8")


def test_a_first_pull_that_stopped_is_not_graded_and_goes_on(canvas, instructor, ada, ben):
    canvas.store.fault("GET", "", reply_with(429), skip=1, times=12)
    with pytest.raises(GraderError, match="slow down"):
        instructor.pull()
    with pytest.raises(GraderError, match="did not end"):
        submissions(instructor.folder)
    assert "1 new file" in instructor.pull()


def test_a_folder_of_something_else_is_left_alone(instructor, ada):
    instructor.folder.mkdir()
    (instructor.folder / "roster.csv").write_text("mine")
    with pytest.raises(GraderError, match="holds other files"):
        instructor.pull()
    (instructor.folder / "roster.csv").unlink()
    instructor.pull()
    file = instructor.folder / "canvas-pull.json"
    text = file.read_text("utf-8")
    for changed, cause in (
        (text.replace("assignments/345", "assignments/344"), "a folder of its own"),
        (text.replace('"format": 1', '"format": 2'), "later release"),
        (text[:50], "damaged"),
    ):
        file.write_text(changed, "utf-8")
        with pytest.raises(GraderError, match=cause):
            instructor.pull()


def test_a_list_among_students_folders_is_not_believed(instructor, ada, tmp_path):
    instructor.pull()
    (tmp_path / "ben.ipynb").write_bytes(FIRST)
    with pytest.raises(GraderError, match="grade it by itself"):
        submissions(instructor.folder, tmp_path / "ben.ipynb")


def test_a_folder_of_format_1_opens(tmp_path):
    (tmp_path / "files").mkdir()
    (tmp_path / "files/9_lab.ipynb").write_bytes(FIRST)
    (tmp_path / "canvas-pull.json").write_text("""{
      "format": 1, "address": "https://canvas.example.edu/courses/1/assignments/2",
      "students": [{
        "student": {"id": "ada_3", "name": "Ada", "ids": {"canvas": "3"}, "group": ""},
        "submission_id": 4, "source": "attempt 1", "excused": false,
        "due_at": "2031-02-03T23:59:59Z",
        "attempts": [{"submitted_at": "2031-02-02T23:59:59Z",
                      "files": [{"name": "lab.ipynb", "path": "files/9_lab.ipynb"}]}]}]}""")
    found = submissions(tmp_path)["ada_3"]
    assert (found.read().notebook, found.submitted_at, found.due_at) == (FIRST, DUE - DAY, DUE)
