"""Taking back undoes one decision, and can itself be undone. Clearing is another action."""

import json

import pytest
from reviewer import Reviewer, text_of
from synthetic_reports import grades, report, standing, store, unscored

from grader.results.folder import Results


def ruling(folder, at=2):
    question = next(Results(folder).reports()).questions[at]
    return question.ruling and (question.score, question.ruling.comment, question.ruling.by)


def test_each_step_moves_one_decision_and_the_mark_keeps_its_author(tmp_path):
    store(tmp_path, report(written="Bias."))
    ann = Reviewer(tmp_path)
    ben, thin, upheld = ann.colleague(), (1, "Thin.", "Ann"), (2, "Upheld.", "Ben")
    ann.decide("ada", "essay", "mark", score="1", comment="Thin.")
    ben.decide("ada", "essay", "mark", score="2", comment="Upheld.")
    page = ben.followed(ben.decide("ada", "essay", "withdraw"))
    assert ruling(tmp_path) == thin
    latest = text_of(page, "#history p:first-of-type")
    assert latest.startswith("taken back Ben") and "marked 1 by Ann" in latest
    steps = [("withdraw", None), ("restore", thin), ("restore", upheld)]
    for action, expected in [*steps, ("clear", None), ("withdraw", upheld)]:
        ann.decide("ada", "essay", action)
        assert ruling(tmp_path) == expected
    marks = json.loads((tmp_path / "marks.json").read_bytes())["marks"]
    assert [each["score"] for each in marks] == [1, 2, 1, None, 1, 2, None, 2]


def test_a_new_decision_leaves_nothing_to_bring_back(tmp_path):
    store(tmp_path, report(written="Bias."))
    ann = Reviewer(tmp_path)
    assert ann.open("ada", "essay")("withdraw").status_code == 422
    for action, score in (("mark", "1"), ("withdraw", ""), ("mark", "2")):
        ann.decide("ada", "essay", action, score=score)
    assert "Undo the taking back" not in text_of(ann.get("mark", "ada", question="essay"))
    assert ann.open("ada", "essay")("restore").status_code == 422


def test_a_double_click_takes_back_one_decision(tmp_path):
    store(tmp_path, report(written="Bias."))
    ann = Reviewer(tmp_path)
    for score in "12":
        ann.decide("ada", "essay", "mark", score=score)
    send = ann.open("ada", "essay")
    assert [send("withdraw").status_code for _ in range(2)] == [303, 303]
    assert standing(tmp_path) == ("graded", 11)


@pytest.mark.parametrize("page", [None, "q1"])
def test_an_appeal_on_a_pdf_is_taken_back_and_its_other_marks_stay(tmp_path, page):
    store(tmp_path, unscored())
    ann = Reviewer(tmp_path)
    ann.decide("ada", None, "accept", score_q1="1", score_q2="4", comment="From the PDF.")
    ann.colleague().decide("ada", None, "accept", score_q1="3", comment="On appeal.")
    assert (ruling(tmp_path, 0), ruling(tmp_path, 1)) == ((3, "", "Ben"), (4, "", "Ann"))
    ann.decide("ada", page, "withdraw")
    final = next(Results(tmp_path).reports())
    assert (final.status, final.score, final.comment) == ("graded", 5, "From the PDF.")
    ann.decide("ada", page, "restore")
    assert standing(tmp_path) == ("graded", 7)


def test_a_pdfs_one_mark_is_brought_back_from_its_own_page(tmp_path):
    store(tmp_path, unscored())
    ann = Reviewer(tmp_path)
    ann.decide("ada", None, "accept", score_q1="1", score_q2="4")
    ann.decide("ada", "q1", "withdraw")
    assert standing(tmp_path) == ("unreadable", None)
    ann.decide("ada", None, "restore")
    assert standing(tmp_path) == ("graded", 5)


def test_a_mark_that_comes_back_for_earlier_work_still_waits(tmp_path):
    store(tmp_path, report(written="Bias."))
    ann = Reviewer(tmp_path)
    ann.decide("ada", "essay", "mark", score="1")
    store(tmp_path, report(written="Variance.", work_digest="second"))
    ann.decide("ada", "essay", "mark", score="2")
    ann.decide("ada", "essay", "withdraw")
    assert standing(tmp_path) == ("needs_review", 11)


def test_a_groups_decision_is_taken_back_only_for_those_who_have_it(tmp_path):
    store(tmp_path, *(report(own, written="Bias.", group="Red") for own in ("ada", "bo", "cy")))
    ann = Reviewer(tmp_path)
    for score in "12":
        ann.decide("ada", "essay", "mark", score=score)
    ann.decide("cy", "essay", "mark", score="0.5", group=None)
    ann.decide("ada", "essay", "withdraw", group="1")
    assert [row["essay"] for row in grades(tmp_path).values()] == ["1", "1", "0.5"]
