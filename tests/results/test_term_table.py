"""The term's table and page, and who is who in them."""

import csv
import random

import pytest
from msgspec.structs import replace
from synthetic_reports import add, grades, report, unscored
from typer.testing import CliRunner

from grader.cli import app
from grader.errors import GraderError
from grader.lms.upload import prepare
from grader.model.people import people_of
from grader.model.submission import Origin, Student
from grader.results.folder import Results


def who(own, name="", **ids):
    return Student(own, name, ids)


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        (who("ada"), who("ada"), True),
        (who("quillada_4", canvas="4"), who("stoneada_4", canvas="4"), True),
        (who("a", canvas="4", email="old@x"), who("b", canvas="4", email="new@x"), True),
        (who("A_1", moodle="1", email="a@x"), who("A_9", moodle="9", email="A@X"), True),
        (who("aquill"), who("quillada_4", canvas="4", login="aquill"), True),
        (who("Ada_1", "Ada", moodle="1"), who("Ada_1", "Ada", moodle="1"), False),
        (who("anon_x", canvas_anonymous="x"), who("anon_x", canvas_anonymous="x"), False),
        (who("a", "Ada Quill"), who("b", "Ada Quill"), False),
        (who("Team 1-12"), who("Team 11-2"), False),
        (who("ada"), who("Ada"), False),
        (who("42"), who("0042"), False),
        (who("4"), who("quillada_4", canvas="4"), False),
        (who("alex", email="one@x"), who("alex", email="two@x"), False),
        (who("a", sis="1", email="home@x"), who("b", sis="2", email="home@x"), False),
    ],
)
def test_only_ids_join_two_rows(first, second, same):
    assert len(people_of({"hw1": [first], "hw2": [second]})) == (1 if same else 2)


def test_an_id_that_two_classmates_share_joins_nobody():
    both = [who("a", email="none@x"), who("b", email="none@x")]
    assert len(people_of({"hw1": both, "hw2": [who("c", email="none@x")]})) == 3


@pytest.mark.parametrize("seed", range(20))
def test_no_row_is_lost_or_given_to_another_student(seed):
    draw = random.Random(seed)

    def row(name, number):
        kinds = draw.sample(["canvas", "sis", "email", "login"], draw.randint(0, 3))
        return who(f"{name}-{number}", "Same Name", **{kind: f"{kind}{number}" for kind in kinds})

    classes = {name: [row(name, n) for n in draw.sample(range(8), 6)] for name in "abcd"}
    people = [sorted(each.id for each in person.values()) for person in people_of(classes)]
    every = [each for students in classes.values() for each in students]
    assert sorted(own for person in people for own in person) == sorted(each.id for each in every)
    assert all(len({own[2:] for own in person}) == 1 for person in people)
    home = {own: at for at, person in enumerate(people) for own in person}
    for one in every:
        assert {home[each.id] for each in every if each.ids.items() & one.ids.items()} <= {
            home[one.id]
        }


def store(name, *reports):
    with Results(f"results/{name}").writing(name) as writer:
        for each in reports:
            add(writer, replace(each, assignment=name))


def gradebook(*arguments):
    return CliRunner().invoke(app, ["gradebook", *arguments], catch_exceptions=False).output


@pytest.fixture(autouse=True)
def _outside_any_course(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_only_final_marks_count_and_the_rest_is_named(tmp_path):
    store("hw2", report("ada", q1=4), unscored("bo", "missing"), unscored("cy", "error"))
    store("hw10", report("ada", written="Why."), report("bo", written="Why."), unscored("di"))
    said = gradebook("results")
    assert "hw2: 1 waiting, 2 missing" in said
    table = (tmp_path / "results/term.csv").read_text(encoding="utf-8-sig")
    assert table.splitlines() == [
        "student,name,hw2,hw10,total,max_total,missing,waiting,excused",
        "ada,,8,,8,22,,hw10,",
        "bo,,,,,22,hw2,hw10,",
        "cy,,,,,22,hw10,hw2,",
        "di,,,,,22,hw2,hw10,",
    ]
    assert 'href="hw2/feedback/ada.html"' in (tmp_path / "results/term.html").read_text()
    everything = ["results/hw2", "results/hw10", "results/term.csv", "results/term.html"]
    assert gradebook(*everything) == said


def test_the_excused_are_neither_missing_nor_counted_nor_exported(tmp_path):
    excused = Origin(excused=True)
    absent = replace(unscored("bo", "missing"), origin=excused)
    store("hw1", report("ada", origin=excused, concerns=unscored().concerns), absent, report("cy"))
    statuses = [row["status"] for row in grades(tmp_path / "results/hw1").values()]
    assert statuses == ["excused", "excused", "graded"]
    store("hw2", *map(report, ("ada", "bo", "cy")))
    assert "hw1: all final" in gradebook("results")
    assert (tmp_path / "results/term.csv").read_text(encoding="utf-8-sig").splitlines()[1:] == [
        "ada,,,10,10,10,,,hw1",
        "bo,,,10,10,10,,,hw1",
        "cy,,10,10,20,20,,,",
    ]
    for to in ("nbgrader", "feedback"):
        upload = prepare(tmp_path / "results/hw1", to, unreviewed=True)
        assert upload.count == 1 and "excused (2): ada, bo." in upload.notices[0]


def test_rows_that_anonymous_grading_keeps_apart_are_explained():
    store("hw1", replace(report(), student=who("anon_7", canvas_submission="7")))
    store("hw2", report())
    assert "hw1 is graded anonymously" in gradebook("results")


def test_a_students_text_stays_text(tmp_path):
    odd = who("=1+1", "<b>José</b>", email="@x")
    store("hw1", replace(report(), student=odd))
    gradebook("results/hw1", "--out", "elsewhere")
    with open("elsewhere/term.csv", encoding="utf-8-sig", newline="") as file:
        assert list(csv.reader(file))[1][:3] == ["'=1+1", "<b>José</b>", "'@x"]
    assert "&lt;b&gt;José" in (tmp_path / "elsewhere/term.html").read_text(encoding="utf-8")


def test_rows_that_only_look_alike_are_pointed_out():
    store("hw1", report("aq", name="Ada Quill"))
    store("hw2", report("ada", name="Ada Quill"))
    said = gradebook("results")
    assert "2 students" in said
    assert "aq in hw1 and ada in hw2" in said


def test_what_cannot_be_added_up_is_refused(tmp_path):
    store("hw1", report("ada"), report("bo", written="Why."))
    with pytest.raises(GraderError, match="out of 10, 12"):
        gradebook("results")
    with pytest.raises(GraderError, match="nowhere is not a results folder"):
        gradebook("results", "nowhere")
    assert not (tmp_path / "results/term.csv").exists()
