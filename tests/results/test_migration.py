"""Folders of earlier releases open whole. The fixtures stand for users': never regenerate one.

`course-marks-1` and `term-marks-2` were graded, marked and pushed by the releases that wrote marks
of those formats. Their students and their work are synthetic.
"""

import json
import shutil
from pathlib import Path

import pytest
from msgspec.structs import replace
from reviewer import Reviewer, text_of
from synthetic_reports import grades, standing, store
from tiny_course import grader

from grader.errors import GraderError
from grader.lms.canvas.marks import mark_of
from grader.model.report import ReviewReason
from grader.model.submission import Origin
from grader.results.folder import Results
from grader.results.migration import _origin_in

FIXTURES = Path(__file__).parents[1] / "fixtures"
ADA, BO, CY, DI, ED = (
    f"{n}synthetic_400{at}" for at, n in enumerate(["ada", "bo", "cy", "di", "ed"], 1)
)


@pytest.fixture
def old(tmp_path):
    def copy(name):
        folder = shutil.copytree(FIXTURES / name, tmp_path / name)
        for file in folder.rglob("*.py.txt"):  # Under their own names, pytest would collect them.
            file.rename(file.with_suffix(""))
        return folder

    return copy


def is_within(before, after):
    """Tell whether JSON says all that it said before. It may have more fields."""
    if isinstance(before, dict):
        return all(key in after and is_within(each, after[key]) for key, each in before.items())
    if isinstance(before, list):
        return len(before) == len(after) and all(map(is_within, before, after))
    return before == after


@pytest.mark.parametrize(
    ("fixture", "inside"),
    [("course-marks-1", "results"), ("term-marks-2", "results/two"), ("marks-format-2", "")],
)
def test_every_file_says_what_it_said_before(old, fixture, inside):
    folder = old(fixture) / inside
    files = [*folder.glob("reports/*.json"), folder / "marks.json"]
    before = {file: json.loads(file.read_bytes()) for file in files if file.stem != ED}
    before[folder / "marks.json"]["format"] = 2
    for _ in range(2):
        assert not Reviewer(folder).site.book.recovered
        for file, said in before.items():
            assert is_within(said, json.loads(file.read_bytes())), file.name
        (folder / "results.sqlite").unlink()


def test_a_term_keeps_its_slip_days_its_history_and_what_was_pushed(old):
    course = old("term-marks-2")
    folder = course / "results/two"
    final = {each.student.id: each for each in Results(folder).reports()}
    pushed = json.loads((course / "pushed.json").read_bytes())
    assert {own: mark_of(each).reasons for own, each in final.items()} == pushed
    assert (final[ADA].score, final[ADA].late.slip_days.left) == (9, 0)
    assert (final[ADA].origin.attempt, final[ADA].origin.missed_due.day) == (1, 3)
    assert final[ED].status == "excused"

    person = Reviewer(folder, "Ben")
    person.decide(ADA, "q3", "withdraw")
    assert standing(folder, ADA) == ("graded", 8.1)
    person.decide(CY, "q2", "withdraw")  # Its mark had been cleared.
    assert standing(folder, CY) == ("graded", 5)
    person.edit("q3", "Too short", points="-2")
    assert standing(folder, BO) == ("graded", 7)
    assert "Names no outlier" in text_of(person.get("rubric", question="q3"))


@pytest.mark.slow
def test_the_first_regrade_keeps_waivers_and_edits_though_the_checks_were_reworded(old):
    course = old("term-marks-2")
    folder, checks = course / "results/two", course / "autograder_tests/two/test_public.py"
    before = grades(folder)
    before[ED]["status"] = "excused"
    checks.write_text(checks.read_text().replace("maen", "mean"))
    for _ in range(2):
        done = grader("grade", "two", "in-two", "--out", folder, "--no-sandbox", cwd=course)
        assert (done.returncode, grades(folder)) == (0, before), done.stderr
        checks.write_text(checks.read_text().replace("credit=0.5", "credit=0.25", 1))
    pages = {own: (folder / f"feedback/{own}.html").read_text("utf-8") for own in (BO, CY)}
    assert "That is the mean. (-1)" in pages[BO] and "largest value. (-2)" in pages[CY]


@pytest.mark.slow
def test_the_first_regrade_of_the_first_release_keeps_marks_and_times(old):
    course = old("course-marks-1")
    before = grades(course / "results")
    before["cy"]["status"] = "needs_review"  # That release did not record which PDF was marked.
    done = grader("grade", "one", "in", "--out", "results", "--no-sandbox", cwd=course)
    assert (done.returncode, grades(course / "results")) == (0, before), done.stderr


def test_marks_of_format_1_know_their_answers_and_which_came_together(old):
    folder = old("results-format-1")
    original = (folder / "marks.json").read_bytes()
    ada, bo, cy = Results(folder).reports()
    assert (folder / "marks-format-1.json").read_bytes() == original
    assert (ada.status, ada.score, ada.penalty, ada.computed.score) == ("graded", 8.55, 0.95, 7.2)
    assert ada.questions[2].ruling.comment == "Clear, but name the variance."
    assert ada.cells[1].outputs[0].text == "90\n"
    assert (bo.status, bo.score, bo.computed.status) == ("graded", 9, "unreadable")
    assert (cy.student.id, cy.status, cy.score) == ("c/y", "missing", None)
    assert len(json.loads((folder / "marks.json").read_bytes())["marks"]) == 7

    person = Reviewer(folder)
    ada = person.site.book.computed("ada")
    essay = replace(ada.questions[2], id="q3")
    concerns = (ReviewReason(ada.concerns[1].reason, "q3"),)
    store(folder, replace(ada, questions=(*ada.questions[:2], essay), concerns=concerns))
    assert grades(folder)["ada"]["q3"] == "1.5"
    person.decide("bo", None, "withdraw")
    assert standing(folder, "bo") == ("unreadable", None)


def test_items_of_format_2_can_be_edited(old):
    folder = old("marks-format-2")
    person = Reviewer(folder)
    person.edit("essay", "Vague", points="-2")
    person.edit("q1", "swapped", "retire")
    assert [row["score"] for row in grades(folder).values()] == ["8", "8", "4"]


def test_a_folder_of_format_1_without_its_marks_keeps_those_of_its_reports(old):
    folder = old("results-format-1")
    (folder / "marks.json").unlink()
    store(folder)
    assert [standing(folder, own) for own in ("ada", "bo")] == [("graded", 8.55), ("graded", 9)]


def test_a_damaged_report_stops_an_export_and_its_students_marks_wait_for_the_regrade(old):
    folder = old("marks-format-2")
    ada = Results(shutil.copytree(folder, folder.with_name("whole"))).book.computed("ada")
    whole = (folder / "reports/ada.json").read_bytes()
    (folder / "reports/ada.json").write_bytes(whole[:100])
    with pytest.raises(GraderError, match=r"ada\.json is damaged"):
        list(Results(folder).reports())
    store(folder)
    assert "reports/ada.json" in (folder / "index.html").read_text("utf-8")
    (final,) = store(folder, ada)
    assert final.questions[2].ruling.comment == "Say more."


@pytest.mark.parametrize("damage", ["another assignment", "a later format"])
def test_a_folder_that_is_refused_is_left_untouched(old, damage):
    folder = old("marks-format-2")
    if damage == "a later format":
        (folder / "reports/zed.json").write_text('{"format": 2}')
    before = sorted(folder.rglob("[!.]*"))
    with (
        pytest.raises(GraderError, match=r"not of other|format 2"),
        Results(folder).writing("other"),
    ):
        pass
    assert sorted(folder.rglob("[!.]*")) == before


@pytest.mark.parametrize(
    ("source", "origin"),
    [
        ("in.zip/quill_LATE_4021_88107_a.ipynb", Origin(attachment=88107, flagged_late=True)),
        ("in.zip/quill_4021_88107_my_LATE_work.ipynb", Origin(attachment=88107)),
        ("https://x.invalid/1, submission 5, attempt 2", Origin("https://x.invalid/1", 5, 2)),
        ("in/ada.ipynb", Origin()),
    ],
)
def test_an_old_source_gives_its_fields(source, origin):
    assert _origin_in(source) == origin
