"""A person's mark stays with its student and its answer, whatever becomes of the folder."""

import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from reviewer import Reviewer, text_of
from rich.console import Console
from synthetic_reports import add, grades, report, standing, store, unscored

from grader.model.report import CheckResult, Question, ReviewReason
from grader.model.submission import Student
from grader.results.answer_matching import answer_of, evidence, place
from grader.results.folder import Results

GOOD, BAD = ("Why scale", "It evens the features."), ("Why shuffle", "No idea.")


def parts(*asked, **fields):
    """A report with the written questions q2a, q2b..., each given as its title and its answer."""
    questions = tuple(
        Question(name, name, 5, 0, (CheckResult(title, 5, 0, "pending"),), (), answer, True)
        for name, (title, answer) in zip(("q2a", "q2b", "q2c", "q2d"), asked, strict=False)
    )
    concerns = tuple(ReviewReason("It waits.", each.id) for each in questions)
    marks = {"status": "needs_review", "score": 0, "max_score": 5 * len(asked)}
    return replace(report(**fields), questions=questions, concerns=concerns, **marks)


def summary_of(folder, *reports):
    console = Console(file=io.StringIO(), width=300)
    with Results(folder).writing("demo") as writer:
        for each in reports:
            add(writer, each)
        writer.print_summary(console)
    return console.file.getvalue()


def marked_parts(folder, first=GOOD, second=BAD):
    store(folder, parts(first, second))
    person = Reviewer(folder)
    person.decide("ada", "q2a", "mark", score="5", comment="Just so.")
    person.decide("ada", "q2b", "mark", score="0", comment="Think again.")
    return person


@pytest.mark.parametrize("title", [BAD[0], GOOD[0], "Reworded"])
def test_a_mark_follows_its_answer_to_another_id_and_one_left_over_is_named(tmp_path, title):
    person = marked_parts(tmp_path)
    said = summary_of(tmp_path, parts((title, BAD[1])))
    (question,) = next(Results(tmp_path).reports()).questions
    assert (question.score, question.ruling.comment) == (0, "Think again.")
    assert standing(tmp_path) == ("needs_review" if title == GOOD[0] else "graded", 0)
    assert "ada (Question 2a, Why scale: marked 5 by Ann)" in said
    assert "Why scale: marked 5" in text_of(person.get(), "#unplaced")

    person.decide("ada", "q2a", "withdraw")
    assert standing(tmp_path) == ("needs_review", 0)
    store(tmp_path, parts(GOOD, BAD))
    assert [
        each.score if each.ruling else None for each in next(Results(tmp_path).reports()).questions
    ] == [5, None]


def test_a_mark_never_goes_to_an_unmarked_answer_that_takes_its_id(tmp_path):
    store(tmp_path, parts(("Explain", "Good."), ("Explain", "Bad.")))
    Reviewer(tmp_path).decide("ada", "q2a", "mark", score="5")
    (final,) = store(tmp_path, parts(("Explain", "Bad.")))
    assert standing(tmp_path) == ("needs_review", 0)
    assert "for another answer" in final.concerns[-1].reason


def test_new_work_and_new_ids_at_once_go_by_the_title(tmp_path):
    marked_parts(tmp_path)
    (final,) = store(tmp_path, parts((BAD[0], "A new try."), work_digest="second"))
    assert (final.status, final.questions[0].ruling.comment) == ("needs_review", "Think again.")


@pytest.mark.parametrize("order", [1, -1])
def test_the_marks_of_a_pdf_follow_their_titles(tmp_path, order):
    def pdf(*titles):
        named = zip(("q1", "q2"), titles, strict=False)
        return replace(
            unscored(), questions=tuple(Question(n, n, 6, None, title=t) for n, t in named)
        )

    store(tmp_path, pdf(*("Withdrawn", "Kept")[::order]))
    marks = dict(zip(("score_q1", "score_q2"), ("5", "1")[::order], strict=True))
    Reviewer(tmp_path).decide("ada", None, "accept", **marks)
    store(tmp_path, pdf("Kept"))
    assert standing(tmp_path) == ("graded", 1)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    st.lists(st.sampled_from("AB"), min_size=4, max_size=4),
    st.permutations(range(4)),
    st.integers(1, 4),
    st.sets(st.integers(0, 3)),
)
def test_however_questions_are_reordered_each_answer_has_only_its_own_mark(
    titles, order, kept, marked
):
    asked = [(title, f"Answer {at}") for at, title in enumerate(titles)]
    before, after = parts(*asked), parts(*(asked[at] for at in order[:kept]))
    history = [
        replace(evidence(before, before.questions[at], ""), action="mark", score=at)
        for at in marked
    ]
    placed = place(after, history)
    for at, question in zip(order, after.questions, strict=False):
        mark = placed.in_force(question.id)
        assert (mark and (mark.score, mark.answer)) == (
            (at, answer_of(question)) if at in marked else None
        )
    assert {mark.score for mark in placed.unplaced} == marked - set(order[:kept])


def known_as(own, name, base=None, **ids):
    return replace(base or report(written="Bias."), student=Student(own, name, ids))


@pytest.mark.parametrize("kind", ["canvas", "brightspace", "moodle"])
def test_a_student_under_a_new_name_has_one_row_and_keeps_their_marks(tmp_path, kind):
    store(tmp_path, known_as("quillada_4021", "Ada Quill", **{kind: "4021"}))
    Reviewer(tmp_path).decide("quillada_4021", "essay", "mark", score="2")
    again = report(q1=0, written="Variance.", work_digest="second")
    said = ""
    for _ in range(2):
        said += summary_of(tmp_path, known_as("wrenada_4021", "Ada Wren", again, **{kind: "4021"}))
        assert list(grades(tmp_path)) == ["wrenada_4021"]
        assert standing(tmp_path, "wrenada_4021") == ("needs_review", 6)
    assert len(Reviewer(tmp_path).site.book.history("wrenada_4021")) == 1
    assert not list(tmp_path.rglob("quillada*"))
    assert said.count("quillada_4021 is now wrenada_4021") == 1


def test_a_new_name_on_the_roster_does_not_make_work_missing(tmp_path):
    store(tmp_path, known_as("quillada_4021", "Ada Quill", canvas="4021"))
    store(tmp_path, known_as("aw7", "Ada Wren", unscored(status="missing"), canvas="4021"))
    assert list(grades(tmp_path)) == ["quillada_4021"]


def test_moodles_number_alone_does_not_join_a_student_and_a_group(tmp_path):
    store(tmp_path, known_as("Ada Quill_5", "Ada Quill", moodle="5"))
    store(tmp_path, known_as("Team Red_5", "Team Red", moodle="5"))
    assert len(grades(tmp_path)) == 2


@pytest.mark.parametrize("marked", [("q2a",), ("q2a", "q2b"), ("q2b", "q2a")])
@pytest.mark.parametrize("titles", [("Convex?", "Linear?"), ("Explain", "Explain")])
def test_the_same_answer_under_two_questions_does_not_carry_a_mark_across(tmp_path, titles, marked):
    store(tmp_path, parts(*((title, "Yes.") for title in titles)))
    person = Reviewer(tmp_path)
    for question in marked:
        person.decide("ada", question, "mark", score={"q2a": "5", "q2b": "1"}[question])
    (final,) = store(tmp_path, parts((titles[1], "Yes.")))
    if titles[0] == titles[1]:
        assert final.status == "needs_review"
    else:
        assert standing(tmp_path) == (("graded", 1) if "q2b" in marked else ("needs_review", 0))
        assert final.computed.unplaced == ("Question 2a, Convex?: marked 5 by Ann",)
    person.decide("ada", "q2a", "mark", score="2")
    assert standing(tmp_path) == ("graded", 2)


def test_a_pdf_that_was_marked_without_a_digest_is_not_said_to_have_changed(tmp_path):
    store(tmp_path, unscored())
    Reviewer(tmp_path).decide("ada", None, "accept", score_q1="6", score_q2="1", comment="Neat.")
    (final,) = store(tmp_path, replace(unscored(), work_digest="known now"))
    assert (final.status, final.score, final.comment) == ("needs_review", 7, "Neat.")
    assert "earlier version" not in (tmp_path / "feedback/ada.html").read_text("utf-8")
    assert "It is not certain" in text_of(Reviewer(tmp_path).get("mark", "ada"))
