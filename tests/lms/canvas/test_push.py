"""What a push sends to the stand-in, and whom it leaves alone."""

import shutil
from datetime import timedelta
from functools import partial

import pytest
from filelock import FileLock
from loopback import after_doing
from msgspec.structs import replace
from pushed import texts, writes
from reviewer import Reviewer
from stand_in_canvas import ASSISTANT, TEACHER
from synthetic_reports import report, store

from grader.errors import GraderError
from grader.model.report import ReviewReason
from grader.model.submission import Origin

pytestmark = pytest.mark.slow

ADA = "quillada_4001"
DAY = timedelta(days=1)


@pytest.mark.parametrize("answer", ["n\n", "\n", ""])
def test_it_shows_the_changes_and_writes_nothing_unless_confirmed(canvas, instructor, ada, answer):
    instructor.grade({"q1": 3.5})
    said = instructor.run("push", instructor.results, canvas.address, answer=answer, status=1)
    assert f"{ADA} - 7.5 new comment" in " ".join(said.split())
    assert "Nothing was sent" in said
    assert not writes(canvas)


@pytest.mark.parametrize("ending", ["redirect", "location", "record"])
def test_a_mark_goes_with_one_comment_and_never_twice(canvas, instructor, ada, ending):
    canvas.store.ending = ending
    instructor.grade({"q1": 3.5})
    instructor.run("push", instructor.results, canvas.address, answer="y\n")
    assert ada.entered == 7.5
    assert [text[:16] for text in texts(ada)] == ["Mark: 7.5 of 10."]
    assert "Rows and columns are swapped" in canvas.attached(ada)
    assert "Rows and columns are swapped" in canvas.attached(ada, ".ipynb")

    # Graded anew, on another computer, by another member of staff.
    shutil.rmtree(instructor.results)
    instructor.grade({"q1": 3.5, "seconds": 9.0, "rubric_digest": "repaired"})
    canvas.me, before = ASSISTANT, writes(canvas)
    assert "Nothing to send" in instructor.push()
    assert writes(canvas) == before


@pytest.mark.parametrize(("form", "suffix"), [("page", "html"), ("notebook", "ipynb")])
def test_one_form_of_the_feedback_can_go_alone(instructor, ada, form, suffix):
    instructor.grade()
    instructor.push("--attach", form)
    (file,) = ada.comments[0]["attachments"]
    assert file["display_name"].endswith(suffix)
    assert "Nothing to send" in instructor.push()


def test_only_final_marks_go_and_the_rest_are_named(canvas, instructor, ada, ben):
    others = [canvas.enrol(f"Synthetic {name}") for name in ("Pdf", "Fault", "Absent", "Ill")]
    for person in (*others[:2], others[3]):
        canvas.hand_in(person, {"a.pdf": b"%PDF"})
    unscored = [{"status": each, "score": None} for each in ("unreadable", "error", "missing")]
    instructor.grade({}, {"concerns": (ReviewReason("Look."),)}, *unscored)
    others[3].excused = True
    newcomer = canvas.enrol("Synthetic New")
    said = instructor.push()
    assert ada.entered == 10
    assert not any(each.comments or each.entered is not None for each in (ben, *others, newcomer))
    assert others[3].excused
    for line in (
        "`grader review` (1): reedben_4002",
        "unreadable (1): pdfsynthetic_4003",
        "grading failed (1): faultsynthetic_4004",
        "nothing was handed in (1): absentsynthetic_4005",
        "excused in Canvas (1): illsynthetic_4006",
        "grade again (1): Synthetic New (4007)",
    ):
        assert line in said


def test_a_changed_mark_replaces_our_comment_and_no_other(canvas, instructor, ada, ben):
    instructor.grade({"q1": 3})
    instructor.push()
    canvas.add_comment(ada, "Why?", by=ada.id)
    canvas.add_comment(ada, "See this.", by=TEACHER, files=ada.comments[0]["attachments"])
    bens = list(ben.comments)
    instructor.grade({"q1": 5})
    assert "replaces our earlier comment" in instructor.push()
    assert ada.entered == 9
    assert [text[:14] for text in texts(ada)] == ["Why?", "See this.", "Mark: 9 of 10."]
    assert ben.comments == bens

    instructor.grade({"q1": 3})
    instructor.push()
    assert (ada.entered, texts(ada)[2][:7], len(ada.comments)) == (7, "Mark: 7", 3)


def test_new_words_under_the_same_mark_are_sent(canvas, instructor, ada):
    instructor.grade()
    instructor.push()
    instructor.grade({"comment": "Well argued."})
    instructor.push()
    assert len(ada.comments) == 1
    assert "Well argued." in canvas.attached(ada)


def test_a_comment_that_a_person_edited_is_known_and_kept(canvas, instructor, ada):
    instructor.grade({"q1": 3})
    instructor.push()
    ada.comments[0] |= {"comment": "Come and see me.", "edited_at": canvas.now}
    assert "Nothing to send" in instructor.push()
    instructor.grade()
    instructor.push()
    assert [text[:8] for text in texts(ada)] == ["Come and", "Mark: 10"]


def test_a_students_copy_of_our_comment_counts_for_nothing(canvas, instructor, ada):
    instructor.grade()
    instructor.push()
    ada.comments[0]["author_id"] = ada.id
    instructor.push()
    assert [each["author_id"] for each in ada.comments] == [ada.id, TEACHER]


@pytest.mark.parametrize("colleague", ["has left the course", "is hidden by anonymous grading"])
def test_a_comment_is_known_whichever_colleague_sent_it(canvas, instructor, ada, colleague):
    if colleague == "has left the course":
        canvas.me = 99
    else:
        canvas.assignment |= {"anonymous_grading": True, "post_manually": True}
    instructor.grade({"q1": 3})
    instructor.push()
    canvas.me = ASSISTANT
    assert "Nothing to send" in instructor.push()
    instructor.grade()
    instructor.push()
    assert (ada.entered, len(ada.comments)) == (10, 1)


def test_handing_in_again_stops_that_student_until_it_is_graded(canvas, instructor, ada, ben):
    instructor.grade({"q1": 3})
    instructor.push("--only", ADA)
    assert (ada.entered, ben.entered) == (7, None)
    for person in (ada, ben):
        canvas.hand_in(person, {"tiny.ipynb": b"second"}, at=canvas.now + DAY)
    assert f"pull and grade again (2): {ADA}, reedben_4002" in instructor.push()
    assert (ada.entered, ben.entered) == (7, None)

    instructor.grade()
    instructor.push()
    assert (ada.entered, ben.entered) == (10, 10)
    assert [text[:8] for text in texts(ada)] == ["Mark: 7 ", "Mark: 10"]


@pytest.mark.parametrize("meanwhile", ["hands in", "is graded", "is excused"])
def test_what_happens_during_the_push_stops_that_student(canvas, instructor, ada, ben, meanwhile):
    happen = {
        "hands in": lambda: canvas.hand_in(ada, {"tiny.ipynb": b"second"}, at=canvas.now),
        "is graded": lambda: canvas.give_grade(ada, 2),
        "is excused": lambda: setattr(ada, "excused", True),
    }
    instructor.grade()
    canvas.store.fault("POST", "", after_doing(happen[meanwhile]))
    assert f"(1): {ADA}" in instructor.push(status=1)
    assert ada.entered != 10 and not ada.comments
    assert ben.entered == 10


@pytest.mark.parametrize(("pushed", "theirs"), [(False, 4), (False, 0), (True, 4), (True, None)])
def test_a_persons_grade_stays_unless_forced(canvas, instructor, ada, ben, pushed, theirs):
    instructor.grade()
    if pushed:
        instructor.push()
    # By the very account that pushes.
    canvas.give_grade(ada, theirs, by=TEACHER)
    assert f"replaces it (1): {ADA} (has " in instructor.push()
    assert (ada.entered, len(ada.comments)) == (theirs, pushed)
    instructor.push("--force", ADA)
    assert (ada.entered, len(ada.comments)) == (10, 1)


@pytest.mark.parametrize(("percent", "status"), [(100, None), (100, "none"), (60, "extended")])
def test_canvass_own_grade_for_missing_work_is_replaced(canvas, instructor, percent, status):
    late = canvas.enrol("Lee Late")
    canvas.grade_as_missing(late, percent)
    canvas.hand_in(late, {"lab.ipynb": b"{}"}, at=canvas.now)
    if status:
        canvas.set_status(late, status)
    instructor.grade()
    instructor.push()
    assert late.entered == 10


def test_a_persons_zero_is_not_taken_for_canvass_own(canvas, instructor, ada):
    canvas.percent_for_missing = 100
    canvas.give_grade(ada, 0)
    instructor.grade()
    assert "someone gave or changed the grade" in instructor.push()
    assert ada.entered == 0


@pytest.mark.parametrize(
    ("kind", "possible", "points"),
    [("percent", 25, 17.5), ("letter_grade", 1, 0.7), ("gpa_scale", 40 / 7, 4)],
)
def test_marks_are_scaled_and_sent_as_points(canvas, instructor, ada, kind, possible, points):
    canvas.assignment |= {"grading_type": kind, "points_possible": possible}
    instructor.grade({"q1": 3})
    assert "Marks out of 10 are scaled" in instructor.push()
    assert ada.entered == points
    assert "scaled from 7 of 10" in texts(ada)[0]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"grading_type": "pass_fail"}, "takes no points"),
        ({"grading_type": "not_graded", "points_possible": None}, "takes no points"),
        ({"points_possible": 0}, "takes no points"),
        ({"moderated_grading": True, "grades_published": False}, "moderated"),
    ],
)
def test_an_assignment_that_takes_no_marks_is_refused(canvas, instructor, ada, settings, cause):
    canvas.assignment |= settings
    instructor.grade()
    with pytest.raises(GraderError, match=cause):
        instructor.push()
    assert not writes(canvas)


def test_unposted_grades_stay_unposted(canvas, instructor, ada):
    canvas.assignment["post_manually"] = True
    instructor.grade({"q1": 3})
    assert "stay hidden until you post" in instructor.push()
    assert (ada.entered, ada.posted_at) == (7, None)

    # Under automatic posting, any write would show a grade that a person has hidden.
    canvas.assignment["post_manually"] = False
    instructor.grade()
    assert "the grade is hidden" in instructor.push()
    assert (ada.entered, ada.posted_at) == (7, None)


def test_anonymous_grading_shows_and_stores_no_identity(canvas, instructor, ada, ben, tmp_path):
    canvas.assignment |= {"anonymous_grading": True, "post_manually": True}
    said = instructor.pull()
    instructor.grade({"q1": 3})
    canvas.enrol("Synthetic New")
    said += instructor.push()
    assert (ada.entered, ben.entered) == (7, 10)
    files = [file for file in tmp_path.rglob("*") if file.is_file()]
    stored = "".join(f"{file.relative_to(tmp_path)} {file.read_bytes()}" for file in files)
    seen = (said + stored).replace(canvas.origin, "").lower()
    assert not [word for word in ("quill", "reed", "synthetic new", "4001", "4003") if word in seen]

    # Once posted, names come, and the ids that a person's marks are tied to stay.
    before = sorted((instructor.results / "reports").iterdir())
    del canvas.people[4003]
    ada.posted_at = ben.posted_at = canvas.now
    instructor.grade({"q1": 3})
    assert sorted((instructor.results / "reports").iterdir()) == before
    assert "Ada Quill" in before[0].read_text("utf-8")
    assert "Nothing to send" in instructor.push()


def test_a_mark_that_changes_after_the_preview_is_not_sent(canvas, instructor, ada):
    instructor.grade()
    marker = Reviewer(instructor.results)
    comment = partial(marker.decide, ADA, None, "accept", comment="New.")
    canvas.fault("GET", "submissions$", after_doing(comment))
    assert "changed after the preview" in instructor.push(status=1)
    assert not writes(canvas)


def test_results_of_canvass_zip_go_only_to_the_same_files(canvas, instructor, ada, ben):
    attachment = ada.attempts[0]["attachments"][0]["id"]
    instructor.grade(
        {"origin": Origin(attachment=attachment)},
        {"origin": Origin(attachment=88107)},
    )
    store(instructor.results, report("stranger"))
    assert "has this assignment in Canvas (1): stranger" in instructor.push()
    assert (ada.entered, ben.entered) == (10, None)
    instructor.push("--force", "reedben_4002")
    assert ben.entered == 10
    assert "Up to date in Canvas: 2 students" in instructor.push()


def test_the_wrong_assignment_student_or_moment_is_refused(canvas, instructor, ada):
    instructor.grade()
    with pytest.raises(GraderError, match=r"holds work from .*345, not from .*346"):
        instructor.run("push", instructor.results, canvas.address.replace("s/345", "s/346"), "-y")
    with pytest.raises(GraderError, match="has no student ada"):
        instructor.push("--force", "ada")
    with FileLock(instructor.results / ".push.lock"), pytest.raises(GraderError, match="Another"):
        instructor.push()
    assert not writes(canvas)


def test_the_name_by_which_a_later_release_knows_a_comment_stays(instructor, ada):
    instructor.grade({"q1": 3.5, "comment": "Well argued."})
    instructor.push()
    assert ada.comments[0]["attachments"][0]["display_name"] == "feedback-7.5-ecb90961b4.html"


def test_it_names_a_doubted_check_that_nobody_has_opened(canvas, instructor, ada):
    same = replace(report(q1=0).questions[0], group="same")
    instructor.grade({})
    store(instructor.results, *(report(own, questions=(same,), score=0) for own in "abcdef"))
    assert 'Nobody passes the check "Error matrix"' in instructor.push()
    Reviewer(instructor.results).get("groups", question="q1")
    assert "Nobody passes" not in instructor.push()
