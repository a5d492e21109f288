"""What a regrade must not change: waivers, edits, times, and marks of renumbered questions."""

import io
import zipfile
from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import replace
from reviewer import Reviewer, text_of
from synthetic_reports import grades, report, standing, store, unscored
from tiny_course import answer

from grader.model.attempt import Attempt
from grader.model.deadline import Deadline
from grader.model.report import CheckResult, Question, ReviewReason
from grader.model.submission import Student
from grader.results.contents import contents_digest
from grader.results.folder import Results

DUE = datetime(2031, 2, 3, 12, tzinfo=UTC)
LATE = DUE + timedelta(days=2)


def slipped(own="ada", words="That is teh sum.", code="sum", score=2, check="test_mean", **fields):
    found = CheckResult("The mean", 6, score, "partial", words, id=code and check, code=code)
    name, text = fields.pop("question", "q1"), fields.pop("answer", f"m = {own}")
    question = Question(name, name, 6, score, (found,), answer=text, title="The mean")
    return report(own, questions=(question,), score=score, max_score=6, **fields)


def waived_and_edited(folder, **fields):
    store(folder, *(slipped(own, **fields) for own in ("ada", "bo", "cy")))
    person = Reviewer(folder)
    person.decide("ada", "q1", "mark", toggle=["sum"], comment="Appeal upheld.")
    person.edit("q1", "sum", points="-1")
    person.decide("cy", "q1", "accept")
    return person


def marks(folder):
    return [(row["status"], float(row["score"])) for row in grades(folder).values()]


@pytest.mark.parametrize(
    ("before", "change"),
    [
        ({}, {"words": "That is the sum."}),
        ({}, {"score": 3}),
        ({}, {"question": "q4", "check": "test_4", "words": "The sum."}),
        ({}, {"code": "total"}),
        ({"code": ""}, {}),
        ({"code": ""}, {"words": "That is the sum."}),
        ({"code": ""}, {"score": 3, "question": "q4"}),
    ],
)
def test_a_waiver_and_an_edit_stay_with_their_mistake(tmp_path, before, change):
    person = waived_and_edited(tmp_path, **before)
    # The newcomer is graded before any work that shows what has become of the mistake.
    store(tmp_path, *(slipped(own, **change) for own in ("di", "ada", "bo", "cy")))
    store(tmp_path, slipped("ed", **change))
    assert marks(tmp_path) == [("graded", 6), *[("graded", 5)] * 4]
    words = change.get("words", "That is teh sum.")
    assert f"{words} (-1)" in (tmp_path / "feedback/bo.html").read_text("utf-8")
    person.edit(change.get("question", "q1"), "sum", points="-2")
    assert marks(tmp_path) == [("graded", 6), *[("graded", 4)] * 4]


def test_an_edit_from_before_codes_reaches_a_later_hand_in_that_is_graded_alone(tmp_path):
    waived_and_edited(tmp_path, code="")
    store(tmp_path, slipped("di"), slipped("ed", "Another slip.", "other"))
    assert marks(tmp_path)[3:] == [("graded", 5), ("graded", 2)]


def test_a_waiver_or_an_edit_that_cannot_be_placed_keeps_its_points_and_asks(tmp_path):
    person = waived_and_edited(tmp_path)
    for words in ("Not a mean at all.", "No mean."):
        store(tmp_path, *(slipped(own, words, "other", 0) for own in ("ada", "bo", "cy")))
        assert marks(tmp_path) == [("needs_review", 6), *[("needs_review", 5)] * 2]
    assert "diagnosed differently" in text_of(person.get("mark", "ada", question="q1"), "#concerns")
    person.decide("bo", "q1", "accept")
    assert standing(tmp_path, "bo") == ("graded", 5)
    person.edit("q1", "No mean", "retire")
    assert standing(tmp_path, "cy") == ("graded", 0)


def test_an_edit_does_not_spread_when_two_mistakes_become_one(tmp_path):
    store(tmp_path, slipped("ada", code=""), slipped("bo", "That is the top.", ""))
    Reviewer(tmp_path).edit("q1", "sum", points="-1")
    store(tmp_path, *(slipped(own, "Wrong.", "wrong") for own in ("ada", "bo")))
    assert marks(tmp_path) == [("graded", 5), ("graded", 2)]


def test_an_edit_outlasts_a_regrade_that_failed(tmp_path):
    waived_and_edited(tmp_path, code="")
    store(tmp_path, replace(unscored("bo", "error"), work_digest="first"))
    store(tmp_path, slipped("bo", "That is the sum."))
    assert standing(tmp_path, "bo") == ("graded", 5)


def test_a_settled_reason_stays_settled_when_it_is_reworded(tmp_path):
    def doubted(own, words):
        return slipped(own, concerns=(ReviewReason(words, "q1", code="near-miss"),))

    store(tmp_path, doubted("ada", "A near mis."))
    Reviewer(tmp_path).decide("ada", "q1", "accept")
    store(tmp_path, doubted("ada", "A near miss."), doubted("bo", "A near miss."))
    assert marks(tmp_path) == [("graded", 2), ("needs_review", 2)]
    Reviewer(tmp_path).edit("q1", "sum", settles="near-miss")
    store(tmp_path, doubted("bo", "Nearly right."))
    assert standing(tmp_path, "bo") == ("graded", 2)


@pytest.mark.parametrize(("score", "status"), [(2, "graded"), (0, "needs_review")])
def test_a_typed_mark_follows_a_renumbering_that_moves_the_answers_edges(tmp_path, score, status):
    store(tmp_path, slipped())
    Reviewer(tmp_path).decide("ada", "q1", "mark", score="4")
    store(tmp_path, slipped(question="q4", answer="m = ada\nt = max(x)", score=score))
    assert standing(tmp_path) == (status, 4)


def test_a_mark_that_fits_no_question_though_none_has_gone_asks_a_person(tmp_path):
    first = report(written="Bias.")
    store(tmp_path, first)
    person = Reviewer(tmp_path)
    person.decide("ada", "essay", "mark", score="2")
    other = Question("q9", "Question 9", 2, 0, answer="Noise.", written=True, title="Another")
    store(tmp_path, replace(report(), questions=(*first.questions[:2], other)))
    assert standing(tmp_path) == ("needs_review", 10)
    person.decide("ada", None, "accept")
    assert standing(tmp_path) == ("graded", 10)


def grade(folder, run=None, student=None, **attempt):
    with Results(folder).writing("demo") as writer:
        writer.set_deadline(Deadline(DUE, percent_per_day=10))
        run = replace(run or report(), student=student or Student("ada"))
        return writer.add(run, Attempt(student="ada", **attempt))


@pytest.mark.parametrize(
    ("listed", "download", "score"),
    [
        ({"submitted_at": LATE}, {}, 8),
        ({"submitted_at": LATE}, {"marked_late": True}, 8),
        ({"submitted_at": LATE}, {"with_roster": True}, 8),
        ({"submitted_at": DUE}, {"submitted_at": LATE}, 10),
        ({"submitted_at": LATE, "due_at": LATE}, {"submitted_at": LATE}, 10),
    ],
)
def test_a_regrade_keeps_the_times_that_a_roster_gave(tmp_path, listed, download, score):
    grade(tmp_path, with_roster=True, **listed)
    for _ in range(2):
        final = grade(tmp_path, **download)
        assert (final.status, final.score) == ("graded", score)
    corrected = grade(tmp_path, with_roster=True, submitted_at=DUE + timedelta(1))
    assert corrected.score == 9


def test_a_regrade_keeps_the_name_and_the_doubts_that_a_roster_gave(tmp_path):
    ada = Student("ada", "Ada Quill", {"email": "aq@example.edu"})
    draft = (ReviewReason("It is still a draft.", of_handing_in=True, code="draft"),)
    grade(tmp_path, student=ada, with_roster=True, concerns=draft)
    final = grade(tmp_path)
    assert (final.student, final.concerns) == (ada, draft)
    final = grade(tmp_path, with_roster=True)
    assert (final.student, final.concerns) == (Student("ada"), ())


def test_new_work_without_a_time_does_not_slip_out_of_the_penalty(tmp_path):
    grade(tmp_path, submitted_at=LATE, with_roster=True)
    for _ in range(2):
        final = grade(tmp_path, report(work_digest="second"), files_digest="other")
        assert (final.status, final.submitted_at) == ("needs_review", None)
    assert Results(tmp_path).book.ledger.records["ada"].attempt.number == 2


@pytest.mark.parametrize("doubt", [{"marked_late": True}, {"unread_time": "lundi"}])
def test_work_that_is_marked_by_hand_has_the_late_check_too(tmp_path, doubt):
    grade(tmp_path, unscored())
    person = Reviewer(tmp_path)
    person.decide("ada", None, "accept", score_q1="6", score_q2="4")
    assert grade(tmp_path, unscored(), **doubt).status == "needs_review"
    assert "no late penalty was worked out" in text_of(person.get("mark", "ada"), "#concerns")
    person.decide("ada", None, "accept")
    assert standing(tmp_path) == ("graded", 10)


def zipped(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, each in files.items():
            archive.writestr(name, each)
    return {"work.zip": content.getvalue()}


WORK = {"a.ipynb": answer(), "why.pdf": b"first"}


@pytest.mark.parametrize(
    ("files", "status"),
    [
        (WORK | {"why.pdf": b"second"}, "needs_review"),
        (zipped(WORK | {"why.pdf": b"second"}), "needs_review"),
        (WORK | {"more.png": b"new"}, "needs_review"),
        ({"a.ipynb": answer()}, "needs_review"),
        (zipped(WORK | {".DS_Store": b"litter"}), "graded"),
        ({"b.ipynb": answer() + b"\n", "renamed.pdf": b"first"}, "graded"),
    ],
)
def test_a_mark_waits_again_when_any_file_that_the_marker_could_see_changes(
    tmp_path, files, status
):
    grade(tmp_path, report(written="See the PDF."), contents_digest=contents_digest(WORK))
    Reviewer(tmp_path).decide("ada", "essay", "mark", score="2")
    final = grade(tmp_path, report(written="See the PDF."), contents_digest=contents_digest(files))
    assert (final.status, final.score) == (status, 12)
