"""Several markers at once, taking back, and hidden names, through the site's forms."""

import re

import pytest
from msgspec.structs import replace
from reviewer import Reviewer, form_tokens, text_of
from synthetic_reports import grades, report, standing, store, unscored

from grader.model.output import Output
from grader.model.report import Problem, ReviewReason, ShownCell
from grader.model.submission import Student
from grader.results.folder import Results
from grader.web.marking.anonymous import anonymous
from grader.web.marking.queues import CLAIM_SECONDS, Claims


def test_each_tab_is_given_a_student_whom_nobody_else_has_open(tmp_path):
    store(tmp_path, *(report(own, written="Bias.") for own in ("ada", "bo", "cy")))
    ann, now = Reviewer(tmp_path), [0.0]
    ann.site.claims = Claims(lambda: now[0])
    ben = ann.colleague()
    tabs = [each.get("mark", question="essay") for each in (ann, ann, ben)]
    assert sorted(text_of(tab, "#who") for tab in tabs) == ["ada", "bo", "cy"]
    turned_away = ben.get("mark", question="essay")
    assert text_of(turned_away, "#taken") and "Open with Ann, Ben" in text_of(turned_away)
    anns = ben.get("mark", text_of(tabs[0], "#who"), question="essay")
    assert text_of(anns, "#holder:not([hidden])").startswith("Ann has this open")

    renew, leave = (
        re.search(r'data-claim="(.*?)"', t.text)[1].replace("&amp;", "&") for t in tabs[:2]
    )
    ann.client.post(f"{ann.home}{leave}&leave=1")
    assert text_of(ben.get("mark", question="essay"), "#who") == text_of(tabs[1], "#who")
    now[0] += CLAIM_SECONDS - 1
    ann.client.post(ann.home + renew)
    now[0] += 2
    given = {text_of(ben.get("mark", question="essay"), "#who") for _ in range(3)}
    assert given == {text_of(tab, "#who") for tab in tabs[1:]} | {""}


@pytest.mark.parametrize(
    ("question", "action", "fields"),
    [
        ("essay", "mark", {"score": "0.5"}),
        ("essay", "withdraw", {}),
        (None, "accept", {"score_essay": "0.5"}),
    ],
)
@pytest.mark.parametrize("same_server", [True, False])
def test_a_save_over_a_newer_decision_is_stopped_and_shows_it(
    tmp_path, question, action, fields, same_server
):
    store(tmp_path, report(written="Bias."))
    ann = Reviewer(tmp_path)
    ann.decide("ada", "essay", "mark", score="1")
    ben = ann.colleague() if same_server else Reviewer(tmp_path, "Ben")
    send = ben.open("ada", question)
    ann.decide("ada", "essay", "mark", score="2", comment="Well put.")
    stopped = send(action, comment="Mine.", **fields)
    assert stopped.status_code == 409
    assert re.search(r"marked 2 Ann, .* Well put\.", text_of(stopped, ".theirs"))
    assert text_of(stopped, "textarea") == "Mine."
    assert send(action, **fields, **form_tokens(stopped.text)).status_code == 409
    assert standing(tmp_path) == ("graded", 12)
    if action != "withdraw":
        over = re.search(r'name="over" value="(\w+)"', stopped.text)[1]
        assert send(None, over=over, **fields).status_code == 303
        assert standing(tmp_path) == ("graded", 10.5)


def test_markers_of_two_questions_of_one_student_do_not_stop_each_other(tmp_path):
    store(tmp_path, report(q1=4, written="Bias."), report("bo", written="So."))
    ann = Reviewer(tmp_path)
    send = ann.colleague().open("ada", "q1")
    for student in ("ada", "bo"):
        ann.decide(student, "essay", "mark", score="2")
    assert send("mark", score="5").status_code == 303
    assert text_of(ann.get(), "#team") == "Ann Question 3: 2 Ben Question 1: 1"


def test_a_group_is_marked_once_and_a_member_apart_only_on_purpose(tmp_path):
    store(tmp_path, *(report(own, written="Bias.", group="Red") for own in ("ada", "bo", "cy")))
    ann = Reviewer(tmp_path)

    def essays():
        return [row["essay"] for row in grades(tmp_path).values()]

    stale = ann.colleague().open("bo", "essay")
    assert text_of(ann.get("mark", question="essay"), "#taken")
    ann.decide("ada", "essay", "mark", score="2")
    ann.decide("bo", "essay", "mark", score="1")
    assert essays() == ["1", "1", "1"] and stale("mark", score="0").status_code == 409
    ann.decide("cy", "essay", "mark", score="0.5", group=None)
    ann.decide("cy", "essay", "mark", score="1.5")
    assert essays() == ["1", "1", "1.5"]
    ann.decide("cy", "essay", "clear", group="1")
    assert {row["status"] for row in grades(tmp_path).values()} == {"needs_review"}


@pytest.mark.parametrize("page", [None, "q1"])
def test_a_mark_given_on_the_students_page_is_taken_back_with_its_comment(tmp_path, page):
    store(tmp_path, report(q1=0))
    person = Reviewer(tmp_path)
    person.decide("ada", None, "accept", score_q1="2", comment="On appeal.")
    assert standing(tmp_path) == ("graded", 6)
    person.decide("ada", page, "withdraw")
    assert list(Results(tmp_path).reports()) == [report(q1=0)]


def test_taking_back_an_appeal_brings_back_the_mark_before_it(tmp_path):
    store(tmp_path, report(written="Bias."))
    person = Reviewer(tmp_path)
    person.decide("ada", "essay", "mark", score="1", comment="Half.")
    person.colleague().decide("ada", None, "accept", score_essay="2")
    person.decide("ada", None, "withdraw")
    ruling = next(Results(tmp_path).reports()).questions[2].ruling
    assert (standing(tmp_path), ruling.comment, ruling.by) == (("graded", 11), "Half.", "Ann")


@pytest.mark.parametrize("entered", [{"score": "5"}, {"toggle": ["swapped"]}])
def test_accepting_does_not_drop_a_mark_that_was_entered(tmp_path, entered):
    store(tmp_path, report(q1=4))
    response = Reviewer(tmp_path).open("ada", "q1")("accept", comment="One more.", **entered)
    assert "another mark than the computed 4" in text_of(response, ".refusal")
    assert "One more." in response.text and not (tmp_path / "marks.jsonl").exists()


def test_a_save_is_confirmed_with_a_way_back_even_after_the_last_student(tmp_path):
    store(tmp_path, report(written="Bias."))
    person = Reviewer(tmp_path)
    page = person.followed(person.decide("ada", "essay", "mark", score="1.5"))
    said = "Saved: ada now has 1.5 of 2 in Question 3. Go back b Take it back u"
    assert text_of(page, "#saved") == said


NAMING = [
    "ZoeBrown_HW3.pdf is a PDF, not a notebook.",
    "`Brown Zoe final.ipynb` was graded, and not work/zbrown99_old.ipynb.",
    "FileNotFoundError: '/Users/zb2031/Desktop/Zoe B/data.npy'",
    r"No such file: 'C:\\Users\\ZB2031\\My Files\\data.npy'",
    "/home/zb2031/.local/lib/site.py:3: Warning",
    "No such folder: /content/drive/MyDrive/zb2031/data.npy",
]


@pytest.mark.parametrize("said", NAMING)
@pytest.mark.parametrize(
    "student", [Student("brownzoe_4021", "brownzoe"), Student("7", "Zoe Brown")]
)
def test_hidden_names_do_not_show_in_files_or_paths(tmp_path, said, student):
    fields = {"source": "in.zip/brownzoe_4021_9_ZoeBrown_HW3.pdf", "diagnostics": said}
    fields["files"] = ("ZoeBrown_HW3.pdf", "Brown Zoe final.ipynb")
    cells = (
        ShownCell("markdown", "# By Zoe Brown"),
        ShownCell("code", "load()", (Output("error", NAMING[2]),)),
    )
    scored = report(
        q1=4,
        written="As Zoe said.",
        cells=cells,
        problems=(Problem(2, 1, said, NAMING[3], ("q1",)),),
    )
    for at, base in enumerate([scored, unscored()]):
        concerns = (ReviewReason(said), ReviewReason(said, "q1"))
        store(tmp_path / str(at), replace(base, student=student, concerns=concerns, **fields))
        person = Reviewer(tmp_path / str(at))
        for question in (None, "q1", "essay"):
            page = person.get("mark", student.id, question=question, names="hidden")
            assert page.status_code == 200
            assert not re.findall("(?i)zoe|brown|zb2031", text_of(page))
        assert re.search("(?i)zoe", text_of(person.get("mark", student.id)))


def test_hiding_a_name_leaves_the_answers_own_words():
    answer = "The max margin will grow, as Maxwell's `demo.ipynb` has it: 0.4021, np.max(x)."
    hidden = anonymous(report("4021", name="Max Will", written=f"{answer} Max"), str)
    assert hidden.questions[2].answer == f"{answer} [hidden]"


@pytest.mark.parametrize(
    ("question", "action", "fields"),
    [
        ("essay", "mark", {"new_text": "Vague", "new_points": "-1"}),
        (None, "accept", {"score_essay": "1"}),
    ],
)
def test_a_form_that_is_sent_twice_is_stored_once_and_confirmed(tmp_path, question, action, fields):
    store(tmp_path, report(written="Bias."))
    ann = Reviewer(tmp_path)
    send, bens = ann.open("ada", question), ann.colleague().open("ada", question)
    send(action, **fields)
    saves = ann.site.book.ledger.last_save
    assert text_of(ann.followed(send(action, **fields)), "#saved").startswith("Saved: ada")
    assert send(action, comment="Another.", **fields).status_code == 409
    assert bens(action, **fields).status_code == 409
    assert (ann.site.book.ledger.last_save, standing(tmp_path)) == (saves, ("graded", 11))
