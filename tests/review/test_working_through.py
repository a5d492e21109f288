"""What a marker meets in a day's work: colleagues, a changing rubric, and appeals."""

import pytest
from bs4 import BeautifulSoup
from markupsafe import Markup
from reviewer import Reviewer, fields_of, text_of
from synthetic_reports import SWAPPED, grades, report, standing, store

from grader.model.report import CheckResult, Problem, Question
from grader.render.feedback_notebook import feedback_notebook
from grader.results.folder import Results


def essays(folder, students):
    store(folder, *(report(own, written=f"By {own}.") for own in students))
    return Reviewer(folder)


def feedback(folder):
    page = Markup((folder / "feedback/ada.html").read_text("utf-8")).striptags()
    return page + feedback_notebook(next(Results(folder).reports())).decode()


def test_going_through_everyone_passes_over_what_a_colleague_has_just_marked(tmp_path):
    ann = essays(tmp_path, "xyz")
    ben, (first, second, third) = ann.colleague(), ann.site.queues.places("essay")
    ben.decide(second, "essay", "mark", score="1")
    ben.get(left="own")
    page = ann.get("mark", question="essay", all=1, tab="a")
    form = BeautifulSoup(page.text, "html.parser").select_one("#decision")
    sent = fields_of(form) | {"action": "mark", "score": "2"}
    assert text_of(page, "#who") == first
    after = ann.followed(ann.client.post(ann.home + form["action"], data=sent))
    assert text_of(after, "#who") == third
    looked = ann.get("mark", first, question="essay", all=1, tab="a", move="on")
    assert text_of(looked, "#who") == second and "Ben has" in text_of(looked, "#colleague")


def test_the_overview_says_why_nobody_was_handed_out(tmp_path):
    ann = essays(tmp_path, "x")
    ann.decide("x", "essay", "mark", score="1")
    page = ann.colleague().get("mark", question="essay", all=1)
    link = BeautifulSoup(page.text, "html.parser").select_one("#marked a")["href"]
    assert text_of(ann.followed(ann.colleague().client.get("/bens-token/" + link)), "#who") == "x"


def test_a_save_is_not_taken_back_once_a_colleague_has_replaced_it(tmp_path):
    ann = essays(tmp_path, "xy")
    after = ann.followed(ann.decide("x", "essay", "mark", score="1"))
    form = BeautifulSoup(after.text, "html.parser").select_one("#undo")
    ann.colleague().decide("x", "essay", "mark", score="2")
    refused = ann.client.post(ann.home + form["action"], data=fields_of(form))
    assert "Nothing was taken back" in text_of(refused, ".refusal")
    assert grades(tmp_path)["x"]["essay"] == "2"


@pytest.mark.parametrize(("change", "now"), [({"action": "from-zero"}, 0), ({"points": "-1"}, 1)])
def test_an_open_page_saves_no_other_mark_than_it_shows(tmp_path, change, now):
    ann = essays(tmp_path, ["ada"])
    ann.add_item("essay", "Vague", "-0.5")
    send = ann.open("ada", "essay")
    ann.colleague().edit("essay", "Vague", **change)
    refused = send("mark", toggle=["Vague"])
    assert f"your 1.5 now comes to {now}" in text_of(refused, ".refusal")
    assert standing(tmp_path) == ("needs_review", 10)
    form = BeautifulSoup(refused.text, "html.parser").select_one("#decision")
    ann.client.post(ann.home + form["action"], data=fields_of(form) | {"action": "mark"})
    assert standing(tmp_path) == ("graded", 10 + now)


def test_an_edited_mistake_stops_an_accept_and_new_words_stop_nothing(tmp_path):
    store(tmp_path, report(q1=4))
    ann = Reviewer(tmp_path)
    for change, status in (({"points": "-1"}, 422), ({"text": f"{SWAPPED} Look."}, 303)):
        send = ann.open("ada", "q1")
        ann.colleague().edit("q1", SWAPPED, **change)
        assert send("accept").status_code == status


def test_an_appeal_to_full_marks_leaves_no_complaint_until_it_is_taken_back(tmp_path):
    store(tmp_path, report(q1=4, written="Bias.", problems=(Problem(2, 1, "Oh", "", ("q1",)),)))
    ann, complaints = Reviewer(tmp_path), (SWAPPED, "cost marks", "Vague", "Say more")
    ann.decide("ada", "essay", "mark", new_text="Vague", new_points="-1", comment="Say more.")
    assert "Bias." in text_of(ann.get("mark", "ada"), "details.answer[open]")
    ann.decide("ada", None, "accept", score_q1="6", score_essay="2")
    assert standing(tmp_path) == ("graded", 12)
    assert [each for each in complaints if each in feedback(tmp_path)] == []
    assert SWAPPED in text_of(ann.get("mark", "ada", question="q1"), "#diagnosis")
    ann.decide("ada", None, "withdraw")
    assert all(each in feedback(tmp_path) for each in complaints)


def test_a_mistake_that_was_taken_off_loses_its_advice_and_the_other_keeps_it(tmp_path):
    checks = (
        CheckResult("Mean", 3, 0, "failed", "No mean.", help="Divide."),
        CheckResult("Plot", 3, 0, "failed", "No plot.", help="Draw."),
    )
    store(tmp_path, report(questions=(Question("q1", "Question 1", 6, 0, checks),)))
    Reviewer(tmp_path).decide("ada", "q1", "mark", toggle=["No mean"])
    assert "Draw." in feedback(tmp_path) and "Divide." not in feedback(tmp_path)


def test_the_overview_has_each_questions_title_and_progress(tmp_path):
    ann = essays(tmp_path, "xyz")
    ann.decide("x", "essay", "mark", score="1")
    assert "Why it overfits 1 of 3 marked 2 waiting" in text_of(ann.get(), ".pile:last-child")
