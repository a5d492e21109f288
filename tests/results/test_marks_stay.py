"""A person's mark stays with its student and its answer, whatever becomes of the folder."""

import errno
import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from reviewer import Reviewer, text_of
from rich.console import Console
from synthetic_reports import grades, report, standing, store, unscored

from grader.model.report import CheckResult, Question, ReviewReason
from grader.model.submission import Student
from grader.results.decision import answer_of, place
from grader.results.folder import Results
from grader.results.journal import Journal
from grader.review.decisions import _blank

FIXTURES = Path(__file__).parents[1] / "fixtures"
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
            writer.add(each)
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
        replace(_blank(before, before.questions[at], ""), action="mark", score=at) for at in marked
    ]
    placed = place(after, history)
    for at, question in zip(order, after.questions, strict=False):
        mark = placed.in_force(question.id)
        assert (mark and (mark.score, mark.answer)) == (
            (at, answer_of(question)) if at in marked else None
        )
    assert {mark.score for mark in placed.unplaced} == marked - set(order[:kept])


def marked_class(folder):
    reports = [report("ada", q1=4, written="Bias."), report("bo", q1=4), unscored("cy")]
    store(folder, *reports)
    person = Reviewer(folder)
    person.decide("ada", "essay", "mark", new_text="Vague", new_points="-0.5", comment="Say more.")
    person.edit("q1", "swapped", points="-1")
    person.decide("cy", None, "accept", score_q1="3", score_q2="1", comment="From the PDF.")
    store(folder)
    return person, reports


@pytest.mark.parametrize("lost", [["marks.json"], ["marks.jsonl"], ["marks.json", "marks.jsonl"]])
@pytest.mark.parametrize("server_runs", [False, True])
def test_the_loss_of_either_file_of_marks_or_of_both_erases_no_mark(tmp_path, lost, server_runs):
    person, reports = marked_class(tmp_path)
    before = grades(tmp_path)
    for name in lost:
        (tmp_path / name).unlink()
    assert [each.score for each in Results(tmp_path).reports()] == [10.5, 9, 4]
    shown = text_of(person.get()) if server_runs else ""
    shown += summary_of(tmp_path, *(replace(each, seconds=1) for each in reports))
    assert grades(tmp_path) == before
    assert ("taken from the reports" in shown) == (len(lost) == 2)
    assert all(
        words in (tmp_path / "feedback/ada.html").read_text("utf-8")
        for words in ("Vague", "Say more.")
    )
    assert "From the PDF." in (tmp_path / "feedback/cy.html").read_text("utf-8")


def test_an_older_copy_of_the_marks_does_not_undo_newer_ones(tmp_path):
    person, reports = marked_class(tmp_path)
    older = {name: (tmp_path / name).read_bytes() for name in ("marks.json", "marks.jsonl")}
    person.decide("ada", "essay", "mark", score="2", toggle=["Vague"])
    for name, content in older.items():
        (tmp_path / name).write_bytes(content)
    store(tmp_path, *reports)
    assert standing(tmp_path) == ("graded", 11)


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


def test_a_save_that_was_cut_short_at_any_byte_is_whole_or_absent(tmp_path):
    store(tmp_path, unscored())
    person = Reviewer(tmp_path)
    person.decide("ada", None, "accept", comment="First")
    first = (tmp_path / "marks.jsonl").stat().st_size
    person.decide("ada", None, "accept", score_q1="3", score_q2="1", comment="Ünd")
    whole = (tmp_path / "marks.jsonl").read_bytes()
    for length in [*range(first, len(whole), 17), len(whole) - 2, len(whole) - 1]:
        (tmp_path / "marks.jsonl").write_bytes(whole[:length])
        journal = Journal(tmp_path)
        journal.catch_up()
        assert len(journal.marks) == (4 if length == len(whole) - 1 else 1)
        journal.append(journal.numbered("demo", journal.marks[:1]))
        again = Journal(tmp_path)
        again.catch_up()
        assert again.marks[:-1] == journal.marks and again.marks[-1].comment == "First"


def test_a_full_disk_refuses_the_save_and_the_next_one_works(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    store(tmp_path, report(written="Bias."))
    send = Reviewer(tmp_path).open("ada", "essay")
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        assert "No space left" in send("mark", score="1").text
    assert standing(tmp_path) == ("needs_review", 10)
    assert send("mark", score="2").status_code == 303
    assert standing(tmp_path) == ("graded", 12)


# Each child ends itself at once, as a kill would end it, at its n-th step on the disk.
KILLED = """
import itertools, os, shutil, sys
from pathlib import Path
from reviewer import Reviewer

home = Path(sys.argv[1])
Reviewer(home / "start").open("ada", "essay")
for n in range(100):
    folder = shutil.copytree(home / "start", home / f"killed-{n:02}")
    if (child := os.fork()) == 0:
        person, steps = Reviewer(folder), itertools.count()
        def counted(real):
            return lambda *given: os._exit(9) if next(steps) == n else real(*given)
        os.fsync, os.replace, os.unlink = map(counted, (os.fsync, os.replace, os.unlink))
        person.decide("bo", "essay", "mark", toggle=["Vague"])
        (folder / ".applied").touch()
        person.edit("essay", "Vague", points="-2", text="Off topic")
        (folder / ".edited").touch()
        os._exit(0)
    if os.waitpid(child, 0)[1] == 0:
        break
"""


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_kill_at_any_step_of_a_save_loses_nothing_that_was_confirmed(tmp_path):
    store(tmp_path / "start", *(report(own, written=own, cells=()) for own in ("ada", "bo")))
    Reviewer(tmp_path / "start").decide("ada", "essay", "mark", new_text="Vague", new_points="-1")
    support = Path(__file__).parents[1] / "support"
    subprocess.run([sys.executable, "-c", KILLED, tmp_path], cwd=support, check=True, timeout=200)
    *killed, finished = sorted(tmp_path.glob("killed-*"))
    # Nothing has opened the folder since the edit was confirmed.
    assert (finished / ".edited").exists() and len(killed) > 15
    assert [row["essay"] for row in grades(finished).values()] == ["0", "0"]
    assert "Off topic" in (finished / "feedback/bo.html").read_text("utf-8")

    seen = set()
    for folder in killed:
        pages = [Results(folder).feedback_path(own).read_text("utf-8") for own in ("ada", "bo")]
        state = standing(folder, "ada"), standing(folder, "bo")
        assert state[1][0] == "graded" or not (folder / ".applied").exists()
        assert ["Off topic" in page for page in pages] == [state[0][1] == 10] * 2
        seen.add(state)
    assert seen == {(("graded", score), ("graded", score)) for score in (10, 11)}


def test_a_folder_of_format_1_is_migrated_whole(tmp_path):
    folder = shutil.copytree(FIXTURES / "results-format-1", tmp_path / "old")
    old, before = (folder / "marks.json").read_bytes(), list(Results(folder).reports())
    person = Reviewer(folder)
    assert (folder / "marks-format-1.json").read_bytes() == old
    marks = json.loads((folder / "marks.json").read_bytes())
    assert marks["format"] == 2
    for was, now in zip(json.loads(old)["marks"], marks["marks"], strict=True):
        assert was.items() <= now.items()
    for was, now in zip(before, Results(folder).reports(), strict=True):
        assert replace(was, computed=None) == replace(now, computed=None)

    # Its marks now know their answers, and which of them came together.
    ada = person.site.book.computed("ada")
    essay = replace(ada.questions[2], id="q3")
    concerns = (ReviewReason(ada.concerns[1].reason, "q3"),)
    store(folder, replace(ada, questions=(*ada.questions[:2], essay), concerns=concerns))
    assert grades(folder)["ada"]["q3"] == "1.5"
    person.decide("bo", None, "withdraw")
    assert standing(folder, "bo") == ("unreadable", None)


def test_a_stored_folder_with_marks_of_format_2_opens(tmp_path):
    """The fixture stands for users' folders: add to it, and never regenerate it."""
    folder = shutil.copytree(FIXTURES / "marks-format-2", tmp_path / "old")
    person = Reviewer(folder)
    assert [each.score for each in Results(folder).reports()] == [10.5, 9, 4]
    person.edit("essay", "Vague", points="-2")
    person.edit("q1", "swapped", "retire")
    assert [row["score"] for row in grades(folder).values()] == ["8", "8", "4"]
    assert not person.site.book.recovered


def test_a_folder_of_format_1_without_its_marks_keeps_those_of_its_reports(tmp_path):
    folder = shutil.copytree(FIXTURES / "results-format-1", tmp_path / "old")
    (folder / "marks.json").unlink()
    store(folder)
    assert [standing(folder, own) for own in ("ada", "bo")] == [("graded", 8.55), ("graded", 9)]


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


def test_an_open_site_goes_on_when_its_marks_are_cut_and_a_regrade_mends_them(tmp_path):
    person = marked_parts(tmp_path)
    journal = tmp_path / "marks.jsonl"
    journal.write_bytes(journal.read_bytes()[:-200])
    store(tmp_path, parts(GOOD, BAD))
    Reviewer(tmp_path, "Ben").decide("ada", "q2a", "mark", score="4")
    person.decide("ada", "q2b", "mark", score="2")
    assert standing(tmp_path) == ("graded", 6)
