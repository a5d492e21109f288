"""Decisions on groups, doubts about checks and the audit, on synthetic reports."""

import pytest
from bs4 import BeautifulSoup
from msgspec.structs import replace
from reviewer import Reviewer, fields_of, text_of
from synthetic_reports import report, standing, store
from tiny_course import make_course, notebook

from grader.errors import GraderError
from grader.grading.pipeline import grade_submission
from grader.model.assignment import load_assignment
from grader.model.report import CheckResult, Question, ReviewReason
from grader.model.saved_decisions import SavedDecision, as_decisions, read_saved
from grader.model.submission import submission_of
from grader.notebook.file import Cell, Notebook
from grader.results.folder import Results
from grader.results.groups.audit import upper_bound
from grader.results.groups.doubts import doubts_of
from grader.results.rows import row_of
from grader.web.marking.groups.saving import save_decisions
from grader.web.marking.queues import alias


def pupil(own, group="odd", score=0, rest=4, diagnosed=False, **fields):
    """Question 1 of 6 points in a group, and `rest` of 4 for Question 2."""

    def question(name, points, score, group):
        outcome = "passed" if score == points else "failed"
        known = diagnosed or score == points or name == "q2"
        check = CheckResult(name, points, score, outcome, id=name, diagnosed=known)
        return Question(name, name, points, score, (check,), (), f"x = {own}", group=group)

    questions = question("q1", 6, score, group), question("q2", 4, rest, f"rest-{rest}")
    return report(own, questions=questions, score=score + rest, **{"work_digest": own} | fields)


@pytest.fixture
def ann(tmp_path):
    store(tmp_path, pupil("ada", name="Ada Byron"), pupil("bo"), pupil("cy"), pupil("di", "other"))
    return Reviewer(tmp_path)


def scores(folder):
    return {each.student.id: each.questions[0].score for each in Results(folder).reports()}


def test_a_decision_reaches_the_group_and_later_hand_ins_and_can_be_undone(tmp_path, ann):
    ann.decide_group("q1", "odd", "mark", score="4.5", reason="A sign is lost.")
    ann.decide_group("q1", "odd", "right")
    store(tmp_path, pupil("eve"))
    assert scores(tmp_path) == {"ada": 6, "bo": 6, "cy": 6, "di": 0, "eve": 6}
    ann.decide_group("q1", "odd", "undo")
    assert standing(tmp_path, "eve") == ("graded", 8.5)
    assert "A sign is lost." in (tmp_path / "feedback/eve.html").read_text()
    ann.decide_group("q1", "odd", "undo")
    assert set(scores(tmp_path).values()) == {0}


def test_a_mark_of_ones_own_and_being_left_out_go_first(tmp_path, ann):
    ann.decide("ada", "q1", "mark", score="1", item=None, diagnosed=None)
    ann.decide_group("q1", "odd", "right", out=alias("bo"))
    (tmp_path / "results.sqlite").unlink()
    assert scores(tmp_path) == {"ada": 1, "bo": 0, "cy": 6, "di": 0}
    ann.decide_group("q1", "odd", "members", out=None)
    assert scores(tmp_path)["bo"] == 6


@pytest.mark.parametrize("fields", [{"score": "7"}, {"score": "nan"}, {"score": "2", "points": 5}])
def test_a_mark_that_does_not_fit_is_refused(tmp_path, ann, fields):
    assert ann.open_group("q1", "odd")("mark", **fields).status_code == 422
    assert set(scores(tmp_path).values()) == {0}


def test_the_second_of_two_markers_is_stopped(tmp_path, ann):
    late = ann.colleague().open_group("q1", "odd")
    ann.decide_group("q1", "odd", "right")
    response = late("mark", score="1", reason="Mine.")
    assert "Someone has decided" in text_of(response, "[role=alert]")
    assert (text_of(response, "textarea"), scores(tmp_path)["bo"]) == ("Mine.", 6)


def test_a_regrade_that_moves_a_decided_answer_asks_a_person(tmp_path, ann):
    ann.decide_group("q1", "odd", "right")
    store(tmp_path, pupil("ada", "mended", 6), pupil("bo", "moved", 2))
    assert [standing(tmp_path, own) for own in ("ada", "bo")] == [
        ("graded", 10),
        ("needs_review", 6),
    ]
    ann.decide_group("q1", "moved", "accept")
    assert standing(tmp_path, "bo") == ("graded", 6)


def test_doubtful_answers_are_settled_but_not_what_came_with_them(tmp_path):
    doubt = ReviewReason("It is nearly right.", "q1", code="near")
    document = ReviewReason("A PDF came too.", "q1", of_handing_in=True, code="document")
    store(tmp_path, pupil("ada", concerns=(doubt,)), pupil("bo", concerns=(doubt, document)))
    Reviewer(tmp_path).decide_group("q1", "odd", "accept")
    assert [standing(tmp_path, own)[0] for own in ("ada", "bo")] == ["graded", "needs_review"]


def test_written_answers_and_blanks(tmp_path, room):
    assignment = load_assignment(make_course(tmp_path / "course", written=True), "tiny")
    with room.engine(assignment) as engine:

        def graded(own, text, *more):
            cells = (*(Cell("markdown", e) for e in more), *notebook({4: text}, written=True).cells)
            run = grade_submission(engine, submission_of(own, Notebook(cells)))
            return replace(run, assignment="demo", work_digest=own)

        runs = [
            graded("ada", "To compare\nshapes."),
            graded("bo", "to  COMPARE shapes."),
            graded("cy", "To compare sizes."),
            graded("di", "", "I ran out of time for this one."),
            graded("eve", "", "My last answer: only the shape matters."),
        ]
    keys = [each.questions[3].group for each in runs]
    assert [keys.index(each) for each in keys] == [0, 0, 2, 3, 3]
    store(out := tmp_path / "results", *runs[:4])
    ann = Reviewer(out)
    assert "ran out of time" in ann.get("groups", question="q4").text
    assert ann.open_group("q4", keys[0])("accept").status_code == 422
    ann.decide_group("q4", keys[0], "right")
    ann.decide_group("q4", keys[3], "accept")
    store(out, runs[4])
    waiting = [each.student.id for each in Results(out).reports() if each.status != "graded"]
    assert waiting == ["cy", "eve"]  # Nobody has read what Eve wrote elsewhere.


def test_the_courses_decisions_follow_its_file_and_yield_to_the_site(tmp_path, ann):
    def read(**shares):
        with Results(tmp_path).writing("demo") as writer:
            writer.take_saved(as_decisions({k: SavedDecision("q1", v) for k, v in shares.items()}))
        return scores(tmp_path)["ada"]

    assert [read(odd=1), read(odd=0.5), read()] == [6, 3, 0]
    read(odd=1)
    ann.decide_group("q1", "odd", "undo")
    assert read(odd=1) == 0


@pytest.mark.parametrize(
    ("fields", "why"),
    [
        ({"reason": "As Ada pointed out, it is right."}, "names a student"),
        ({"out": alias("bo")}, "left out"),
        ({"reason": 'Say "so",\n\\ and\x7f é'}, None),
    ],
)
def test_what_goes_into_the_course(tmp_path, ann, fields, why):
    assignment = load_assignment(make_course(tmp_path / "course"), "tiny")
    ann.decide_group("q1", "odd", "right", **fields)
    saving = save_decisions(Results(tmp_path).book, assignment, with_answers=False)
    assert [why in each for each in saving.left] == [True] * bool(why)
    kept = {} if why else {"odd": SavedDecision("q1", 1.0, fields["reason"])}
    assert read_saved(assignment) == kept


def test_a_damaged_file_of_decisions_is_named(tmp_path):
    assignment = load_assignment(make_course(tmp_path), "tiny")
    (tmp_path / "solutions/tiny/decisions.toml").write_text('[a]\nquestion = "q1"\nshare = 2')
    with pytest.raises(GraderError, match=r"decisions\.toml.*share"):
        read_saved(assignment)


def doubted(*kinds):
    """Each kind is a count, and the arguments of `pupil`."""
    made = (fields for count, fields in kinds for _ in range(count))
    rows = [row_of(pupil(f"s{at}", **fields), "") for at, fields in enumerate(made)]
    return [each.id for each in doubts_of(rows) if each.question.id == "q1"]


def test_which_checks_are_doubted():
    right, known = {"group": "right", "score": 6}, {"diagnosed": True}
    assert doubted((95, right), (5, {})) == ["group odd"]
    assert doubted((96, right), (4, {})) == doubted((50, right), (50, known)) == []
    assert doubted((5, known)) == ["nobody q1"]
    assert doubted((10, known), (10, right), (40, right | {"rest": 0})) == ["best q1"]
    assert doubted((20, right), (20, known | {"rest": 0}), (20, right | {"rest": 0})) == []


def test_a_doubt_is_named_until_it_is_opened_and_shown_until_it_is_settled(tmp_path, ann):
    assert "3 of 4 answers" in " ".join(Results(tmp_path).unopened_doubts())
    ann.get("groups", question="q1")
    assert Results(tmp_path).unopened_doubts() == []
    assert "Opened" in text_of(ann.get(), "#doubts")
    ann.decide_group("q1", "odd", "accept")
    assert text_of(ann.get(), "#doubts") == ""


def test_the_bound_is_clopper_and_pearsons():
    assert upper_bound(0, 59) == pytest.approx(1 - 0.05 ** (1 / 59))
    assert upper_bound(1, 2) == pytest.approx(0.95**0.5)
    assert upper_bound(3, 3) == 1


def test_an_audit_draws_every_final_mark_once_and_opens_an_overturned_ones_group(tmp_path, ann):
    store(tmp_path, pupil("eve", concerns=(ReviewReason("Look at all of it."),)))

    def send(action):
        fields = fields_of(BeautifulSoup(ann.get("audit").text, "html.parser").select_one("#audit"))
        return fields, ann.client.post(ann.address("audit"), data={"action": action, **fields})

    fields, response = send("overturn")
    assert alias_in(ann.followed(response), fields["student"][0])
    send("agree")
    send("undo")
    drawn = [fields, *(send("agree")[0] for _ in range(7))]
    assert len({(*each["student"], *each["question"]) for each in drawn}) == 8
    (tmp_path / "results.sqlite").unlink()
    said = text_of(ann.get("audit"), "main")
    assert "7 of 8 agreed. At most 47.1%" in said
    assert "No final mark is left" in said


def alias_in(page, name):
    return BeautifulSoup(page.text, "html.parser").select(f"form.group [value='{name}']")
