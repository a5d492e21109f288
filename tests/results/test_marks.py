import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
from msgspec.structs import replace
from reviewer import Reviewer
from synthetic_reports import add, report, standing, store, unscored

from grader.errors import GraderError
from grader.model.report import Lateness, ReviewReason
from grader.results.folder import Results
from grader.web.marking.queues import alias

TYPED = ReviewReason("It did not follow the data.", "q1")
ORDER = ReviewReason("The cells only work out of order.")


def test_a_row_needs_review_until_each_concern_is_settled(tmp_path):
    store(tmp_path, report(q1=0, written="Variance.", concerns=(TYPED, ORDER)))
    person = Reviewer(tmp_path)
    person.decide("ada", "essay", "mark", score="1,5")
    assert standing(tmp_path) == ("needs_review", 5.5)
    person.decide("ada", None, "accept")
    assert standing(tmp_path) == ("needs_review", 5.5)
    person.decide("ada", "q1", "accept")
    assert standing(tmp_path) == ("graded", 5.5)


def test_a_mark_survives_a_regrade_and_the_computed_report_is_kept(tmp_path):
    late = Lateness(datetime(2030, 1, 1, tzinfo=UTC), 60, 0.5)
    computed = report(q1=2, late=late, concerns=(TYPED,))
    store(tmp_path, computed)
    Reviewer(tmp_path).decide("ada", "q1", "mark", score="5", comment="A fair <b>reading</b>.")
    with Results(tmp_path).writing("demo") as writer:
        assert writer.book.run("ada", whole=True) == replace(
            computed, late=None, score=6, penalty=0
        )
        final = add(writer, report(q1=3, late=late, rubric_digest="new"))
    assert standing(tmp_path) == ("graded", 4.5)
    assert (final.penalty, final.computed.score, final.questions[0].ruling.computed) == (
        4.5,
        3.5,
        3,
    )
    assert "A fair &lt;b&gt;reading" in (tmp_path / "feedback/ada.html").read_text("utf-8")


def test_a_mark_is_flagged_when_the_submission_changes(tmp_path):
    store(tmp_path, report(q1=2))
    person = Reviewer(tmp_path)
    person.decide("ada", "q1", "mark", score="3")
    (final,) = store(tmp_path, report(work_digest="second"))
    assert final.questions[0].ruling.stale and "has changed" in final.concerns[0].reason
    assert standing(tmp_path) == ("needs_review", 7)
    person.decide("ada", "q1", "accept", score="")
    assert standing(tmp_path) == ("graded", 10)


def test_a_mark_is_flagged_and_capped_when_the_points_change(tmp_path):
    first = report()
    store(tmp_path, first)
    Reviewer(tmp_path).decide("ada", "q2", "mark", score="3")
    halved = replace(first.questions[1], points=2, score=2)
    store(tmp_path, replace(first, questions=(first.questions[0], halved), score=8, max_score=8))
    assert standing(tmp_path) == ("needs_review", 8)


@pytest.mark.parametrize(
    "change",
    [
        {"work_digest": "second"},
        {"q1": 1},
        {"concerns": (ReviewReason("New.", "q1"),)},
        {"concerns": (ReviewReason("New."),)},
    ],
)
def test_accepting_covers_only_what_was_seen(tmp_path, change):
    seen = {"q1": 0, "concerns": (TYPED, ORDER)}
    store(tmp_path, report(**seen))
    person = Reviewer(tmp_path)
    person.decide("ada", "q1", "accept")
    person.decide("ada", None, "accept")
    assert store(tmp_path, report(**seen))[0].status == "graded"
    assert store(tmp_path, report(**seen | change))[0].status == "needs_review"


def test_clearing_restores_the_computed_report_and_keeps_the_history(tmp_path):
    store(tmp_path, report(written="Bias."))
    person = Reviewer(tmp_path)
    person.decide("ada", "essay", "mark", score="2")
    person.decide("ada", "essay", "mark", score="1")
    person.decide("ada", "essay", "clear")
    assert list(Results(tmp_path).reports()) == [report(written="Bias.")]
    store(tmp_path)
    marks = json.loads((tmp_path / "marks.json").read_bytes())["marks"]
    assert [mark["score"] for mark in marks] == [2, 1, None]


def test_an_unreadable_submission_takes_marks_for_all_questions_or_none(tmp_path):
    store(tmp_path, unscored())
    person = Reviewer(tmp_path)
    assert "every question" in person.open("ada")("accept", score_q1="5").text
    person.decide("ada", None, "accept", comment="Please send the notebook.")
    assert standing(tmp_path) == ("unreadable", None)
    assert "Nothing is waiting" in person.client.get("/token/").text
    person.decide("ada", None, "accept", score_q1="5", score_q2="0")
    store(tmp_path, unscored())
    assert standing(tmp_path) == ("graded", 5)
    person.decide("ada", None, "withdraw")
    assert standing(tmp_path) == ("unreadable", None)


def test_a_failed_regrade_does_not_turn_one_mark_into_a_score(tmp_path):
    store(tmp_path, report(q1=2))
    Reviewer(tmp_path).decide("ada", "q1", "mark", score="3")
    store(tmp_path, unscored(status="error"))
    assert standing(tmp_path) == ("error", None)
    store(tmp_path, report(q1=2))
    assert standing(tmp_path) == ("graded", 7)


@pytest.mark.parametrize("score", ["", "3", "-1", "nan", "inf", "two", "1/2", "0_1"])
def test_a_bad_mark_is_refused_and_the_comment_kept(tmp_path, score):
    store(tmp_path, report(written="Bias."))
    response = Reviewer(tmp_path).open("ada", "essay")("mark", score=score, comment="Long words")
    assert "from 0 to 2" in response.text and "Long words" in response.text
    assert not (tmp_path / "marks.jsonl").exists()


def test_an_unread_answer_cannot_be_accepted_at_zero(tmp_path):
    store(tmp_path, report(written="Bias."))
    assert Reviewer(tmp_path).open("ada", "essay")("accept").status_code == 422
    assert standing(tmp_path) == ("needs_review", 10)


def test_no_mark_lands_on_work_that_arrived_after_the_page_was_shown(tmp_path):
    store(tmp_path, report("ada", q1=4), report("bo", q1=4))
    send = Reviewer(tmp_path).open("ada", "q1")
    store(tmp_path, report("ada", q1=4, work_digest="second"))
    assert "look again" in send("mark", score="5").text
    assert not (tmp_path / "marks.jsonl").exists()


def test_marks_made_while_grading_runs_are_not_lost(tmp_path):
    students = [f"s{n}" for n in range(12)]
    store(tmp_path, *(report(student, written=student) for student in students))

    def mark(some):
        person = Reviewer(tmp_path)
        for student in some:
            person.decide(student, "essay", "mark", score="2")

    with Results(tmp_path).writing("demo") as writer, ThreadPoolExecutor(2) as pool:
        marked = pool.map(mark, (students[::2], students[1::2]))
        for seconds in range(3):
            for student in students:
                add(writer, report(student, written=student, seconds=seconds))
        list(marked)
    assert {standing(tmp_path, student) for student in students} == {("graded", 12)}


def test_a_kill_after_a_mark_was_stored_is_made_good(tmp_path):
    store(tmp_path, report(written="Bias."))
    before = {file: file.read_bytes() for file in tmp_path.rglob("*.*")}
    Reviewer(tmp_path).decide("ada", "essay", "mark", score="2", comment="Well put.")
    for file, content in before.items():
        file.write_bytes(content)
    assert next(Results(tmp_path).reports()).score == 12
    Reviewer(tmp_path)
    assert standing(tmp_path) == ("graded", 12)
    assert "Well put." in (tmp_path / "feedback/ada.html").read_text("utf-8")


@pytest.mark.parametrize("name", ["marks.json", "marks.jsonl"])
@pytest.mark.parametrize(("content", "cause"), [("{", "damaged"), ('{"format": 3}', "format 3")])
def test_marks_that_cannot_be_read_are_never_passed_over(tmp_path, name, content, cause):
    store(tmp_path, report())
    (tmp_path / name).write_text(content + "\n")
    with pytest.raises(GraderError, match=cause):
        store(tmp_path, report())
    with pytest.raises(GraderError, match=cause):
        list(Results(tmp_path).reports())


def test_namesakes_can_be_told_apart_unless_names_are_hidden(tmp_path):
    store(tmp_path, report("id-one", name="Ada Quill"), report("id-two", name="Ada Quill"))
    client = Reviewer(tmp_path).client

    def shown(names):
        addresses = ("/token/?", f"/token/mark?question=q1&student={alias('id-one')}&")
        pages = (client.get(f"{each}names={names}").text for each in addresses)
        return [page.count(">id-") for page in pages]

    assert shown("hidden") == [0, 0]
    assert shown("shown") == [2, 1]


@pytest.mark.parametrize(
    ("seen", "now", "stale"),
    [
        ("text", "text+image", False),
        ("text+image", "text+other", True),
        ("text", "new+image", True),
    ],
)
def test_a_pasted_image_counts_as_a_change_once_it_was_seen(tmp_path, seen, now, stale):
    store(tmp_path, report(q1=2, work_digest=seen))
    Reviewer(tmp_path).decide("ada", "q1", "mark", score="3")
    (final,) = store(tmp_path, report(work_digest=now))
    assert final.questions[0].ruling.stale == stale
