"""Rubric items, through the site's forms."""

import json
import re

import pytest
from msgspec.structs import replace
from reviewer import Reviewer, text_of
from synthetic_reports import SWAPPED, grades, report, standing, store, unscored

from grader.lms.marks import read_marks
from grader.model.report import CheckResult, ReviewReason
from grader.results.folder import Results
from grader.results.items import Item, changes_to_written

TYPED = ReviewReason("It did not follow the data.", "q1")


def column(folder, question):
    return [row[question] for row in grades(folder).values()]


def essays(folder, *students):
    store(folder, *(report(own, written=f"By {own}.") for own in students))
    return Reviewer(folder)


def test_an_edit_rescores_everyone_who_has_the_item_and_nobody_else(tmp_path):
    person = essays(tmp_path, "ada", "bo", "cy", "di")
    person.decide("ada", "essay", "mark", new_text="No <b>example</b>", new_points="−0,5")
    person.decide("bo", "essay", "mark", toggle=["example"], new_text="Vague", new_points="-1")
    person.decide("cy", "essay", "mark", score="1.5")
    person.decide("di", "essay", "mark", toggle=["example"], score="1.75")
    assert column(tmp_path, "essay") == ["1.5", "0.5", "1.5", "1.75"]
    person.edit("essay", "example", text="Give an example", points="-1.5")
    assert column(tmp_path, "essay") == ["0.5", "0", "1.5", "0.75"]
    assert "Give an example (-1.5)" in (tmp_path / "feedback/bo.html").read_text("utf-8")
    exported = read_marks(Results(tmp_path))[1]
    assert (exported.score, exported.comments[-1]) == (10, "Give an example (-1.5)\nVague (-1)")
    store(tmp_path)
    copy = json.loads((tmp_path / "marks.json").read_bytes())
    assert [each["points"] for each in copy["items"]] == [-0.5, -1, -1.5]


def test_a_rubric_that_gives_points_counts_up_from_0_until_that_is_changed(tmp_path):
    person = essays(tmp_path, "ada", "bo")
    person.decide("ada", "essay", "mark", new_text="Names variance", new_points="+1.5")
    person.decide("bo", "essay", "mark", new_text="Off topic", new_points="0")
    assert column(tmp_path, "essay") == ["1.5", "0"]
    person.edit("essay", "variance", points="0")
    assert column(tmp_path, "essay") == ["0", "0"]
    send = person.open_item("essay", "variance")
    asked = send("from-full")
    assert text_of(asked, "#confirm li") == "From 0 to 2: 2 students"
    assert column(tmp_path, "essay") == ["0", "0"]
    assert send("from-full", confirmed="of other marks").status_code == 200
    send("from-full", confirmed=re.search(r'"confirmed" value="(\w+)"', asked.text)[1])
    assert column(tmp_path, "essay") == ["2", "2"]


@pytest.mark.parametrize("points", ["1", "", "-3", "nan", "-inf", "half"])
def test_points_that_could_mean_anything_are_refused_and_the_words_kept(tmp_path, points):
    person = essays(tmp_path, "ada")
    response = person.open("ada", "essay")("add", new_text="Long words", new_points=points)
    assert "with a sign" in text_of(response, ".refusal") and "Long words" in response.text
    assert "Long words" in text_of(person.add_item("essay", "Long words", points), "#new")
    assert not (tmp_path / "marks.jsonl").exists()


def test_an_item_that_is_no_longer_offered_stays_with_those_who_have_it(tmp_path):
    person = essays(tmp_path, "ada", "bo")
    person.decide("ada", "essay", "mark", new_text="Vague", new_points="-1")
    person.edit("essay", "Vague", "retire")
    assert standing(tmp_path) == ("graded", 11)
    offered = [text_of(person.get("mark", s, question="essay"), ".item") for s in ("ada", "bo")]
    assert offered == ["-1 Vague q", ""]


def test_a_diagnosed_mistake_is_changed_and_taken_back_for_all_who_made_it(tmp_path):
    store(tmp_path, *(report(own, q1=4) for own in ("ada", "bo", "cy", "di")), report("ed", q1=2))
    person = Reviewer(tmp_path)
    person.decide("bo", "q1", "accept")
    person.decide("cy", "q1", "mark", score="1")
    person.decide("di", "q1", "mark", toggle=[SWAPPED])
    assert column(tmp_path, "q1") == ["4", "4", "1", "6", "2"]
    for points, mark in (("-1", "5"), ("-0.5", "5.5")):
        person.edit("q1", SWAPPED, points=points)
        assert column(tmp_path, "q1") == [mark, mark, "1", "6", "2"]
    store(tmp_path, report("late", q1=4))
    assert column(tmp_path, "q1")[-1] == "5.5"
    person.edit("q1", SWAPPED, action="retire")
    assert column(tmp_path, "q1") == ["4", "4", "1", "6", "2", "4"]
    assert next(Results(tmp_path).reports()) == report("ada", q1=4)


def test_editing_a_mistake_settles_only_the_ticked_doubts_and_never_an_unsure_check(tmp_path):
    unsure = report("cy", q1=4, concerns=(TYPED,))
    first, second = unsure.questions
    checks = (*first.checks, CheckResult("Plot", 2, 0, "pending"))
    unsure = replace(unsure, questions=(replace(first, points=8, checks=checks), second))
    other = ReviewReason("A near miss.", "q1")
    store(tmp_path, report(q1=4, concerns=(TYPED,)), report("bo", q1=4, concerns=(other,)), unsure)
    person = Reviewer(tmp_path)
    person.edit("q1", SWAPPED, points="-1", settles=TYPED.reason)
    assert column(tmp_path, "status") == ["graded", "needs_review", "needs_review"]
    assert column(tmp_path, "q1") == ["5", "5", "5"]
    assert "2 to be marked" in (tmp_path / "feedback/cy.html").read_text("utf-8")
    assert person.open("cy", "q1")("mark").status_code == 422


def test_items_on_a_computed_mark_ask_again_when_that_changes(tmp_path):
    store(tmp_path, report(q1=4))
    Reviewer(tmp_path).decide("ada", "q1", "mark", new_text="A good try", new_points="+1")
    assert standing(tmp_path) == ("graded", 9)
    store(tmp_path, report(q1=2))
    assert standing(tmp_path) == ("needs_review", 7)


def test_an_edit_over_a_newer_one_is_stopped(tmp_path):
    ann = essays(tmp_path, "ada")
    ann.decide("ada", "essay", "mark", new_text="Vague", new_points="-1")
    send = ann.open_item("essay", "Vague")
    ann.colleague().edit("essay", "Vague", points="-0.5")
    assert 'Ben has changed this item since your page was shown, to "Vague" (-0.5)' in text_of(
        send(points="-2"), "[role=alert]"
    )
    assert column(tmp_path, "essay") == ["1.5"]


def test_an_edit_on_the_site_stands_until_the_items_own_line_changes():
    written = Item(id="q4/vague", question="q4", name="vague", text="Vague", points=-1)
    versions = changes_to_written([written], [])
    versions.append(replace(versions[0], points=-2, by="Ann"))
    assert changes_to_written([written], versions) == []
    assert [e.points for e in changes_to_written([replace(written, points=-3)], versions)] == [-3]
    (gone,) = changes_to_written([], versions)
    assert (gone.points, gone.retired) == (-2, True)
    assert changes_to_written([], [*versions, gone]) == []


def test_written_items_stay_with_their_questions_when_those_change_ids():
    def written(*asked):
        return [
            Item(id=f"{own}/vague", name="vague", question=own, title=title, text=title, points=-1)
            for own, title in zip(("q1", "q2"), asked, strict=True)
        ]

    versions = changes_to_written(written("Scale", "Shuffle"), [])
    scale, shuffle = (each.id for each in versions)
    versions.append(replace(versions[0], points=-2, by="Ann"))
    versions += changes_to_written(written("Shuffle", "Scale"), versions)
    now = {each.id: (each.question, each.text, each.points) for each in versions}
    assert now == {scale: ("q2", "Scale", -2), shuffle: ("q1", "Shuffle", -1)}
    assert changes_to_written(written("Shuffle", "Scale"), versions) == []


def test_earlier_comments_are_offered_the_latest_first(tmp_path):
    person = essays(tmp_path, "ada", "bo", "cy", "di")
    for student, comment in (("ada", "One."), ("bo", "Two."), ("cy", "One.")):
        person.decide(student, "essay", "mark", score="1", comment=comment)
    page = person.colleague().get("mark", "di", question="essay")
    assert text_of(page, "#earlier option:not(:first-child)") == "One. Two."


def test_a_script_that_takes_the_last_mark_from_marks_json_has_the_edited_score(tmp_path):
    person = essays(tmp_path, "ada")
    person.decide("ada", "essay", "mark", score="2")
    person.decide("ada", "essay", "mark", score="", new_text="Vague", new_points="-0.5")
    person.edit("essay", "Vague", points="-1.5")
    store(tmp_path)
    marks = json.loads((tmp_path / "marks.json").read_bytes())["marks"]
    assert [each["score"] for each in marks] == [2, 0.5]


@pytest.mark.parametrize("in_use", [False, True])
def test_all_items_count_from_the_start_that_the_rubric_page_states(tmp_path, in_use):
    person = essays(tmp_path, "ada", "bo")
    person.add_item("essay", "Off the point", "0")
    if in_use:
        person.decide("bo", "essay", "mark", toggle=["Off the point"])
    person.add_item("essay", "Names the cause", "+1")
    person.decide("ada", "essay", "mark", toggle=["Off the point"])
    start = "2" if in_use else "0"
    assert f"Marks start from {start}," in text_of(person.get("rubric", question="essay"))
    assert column(tmp_path, "essay") == [start, start]


def test_a_pdf_follows_its_items_and_keeps_its_other_marks_when_one_is_taken_back(tmp_path):
    store(tmp_path, unscored())
    person = Reviewer(tmp_path)
    person.decide("ada", None, "accept", score_q1="6", score_q2="4")
    person.decide("ada", "q1", "mark", score="", new_text="No plot", new_points="-1")
    person.decide("ada", None, "accept", comment="Hand in a notebook.")
    person.edit("q1", "No plot", points="-2")
    assert standing(tmp_path) == ("graded", 8)
    assert "No plot (-2)" in (tmp_path / "feedback/ada.html").read_text("utf-8")
    page = person.followed(person.decide("ada", "q2", "withdraw"))
    assert text_of(page, "#saved").startswith("Taken back") and not text_of(page, "[role=alert]")
    person.decide("ada", None, "accept", score_q2="3")
    assert standing(tmp_path) == ("graded", 7)


def asking(*parts):
    """A report of written questions q2a, q2b and so on, each from a title and an answer."""
    essay = report(written="").questions[-1]
    questions = tuple(
        replace(essay, id=f"q2{letter}", title=title, answer=answer)
        for letter, (title, answer) in zip("abc", parts, strict=False)
    )
    return report(questions=questions, score=0, max_score=2 * len(parts))


SCALE, SHUFFLE = ("Why scale?", "Units differ."), ("Why shuffle?", "It is sorted.")


@pytest.mark.parametrize("applied", [False, True])
@pytest.mark.parametrize(
    ("regrades", "offered"),
    [
        ([[SHUFFLE]], ["No order"]),
        ([[("Why split?", "To test."), SHUFFLE]], []),
        ([[SHUFFLE, SCALE], [SHUFFLE], [("Why split?", "To test."), SHUFFLE]], []),
        ([[SHUFFLE], [SCALE, SHUFFLE]], ["No units"]),
        ([[("Why do we scale?", SCALE[1]), SHUFFLE]], ["No units"]),
    ],
    ids=["withdrawn", "replaced", "moved and withdrawn", "brought back", "reworded"],
)
def test_a_question_is_offered_only_its_own_items(tmp_path, regrades, offered, applied):
    store(tmp_path, asking(SCALE, SHUFFLE))
    person = Reviewer(tmp_path)
    for question, text in (("q2a", "No units"), ("q2b", "No order")):
        person.add_item(question, text, "-1")
        if applied:
            person.decide("ada", question, "mark", toggle=[text])
    for parts in regrades:
        store(tmp_path, asking(*parts))
    person = Reviewer(tmp_path)
    for page, place in (("mark", ".item"), ("rubric", ".editor")):
        shown = text_of(person.get(page, "ada", question="q2a"), place)
        assert [text for text in ("No units", "No order") if text in shown] == offered
