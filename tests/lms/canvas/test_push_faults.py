"""A push through lost replies, refusals and broken uploads."""

import pytest
from loopback import after_doing, drop_after, drop_before, reply_with
from pushed import texts

from grader.errors import GraderError

pytestmark = pytest.mark.slow


def answer_then(status):
    return lambda request, answer: answer() and reply_with(status)(request, answer)


@pytest.mark.parametrize(
    ("fault", "puts"),
    [(drop_after, 1), (answer_then(504), 1), (drop_before, 2), (reply_with(502), 2)],
)
def test_a_write_without_a_reply_is_repeated_only_if_absent(canvas, instructor, ada, fault, puts):
    instructor.grade()
    canvas.fault("PUT", "", fault)
    instructor.push()
    assert (ada.entered, len(ada.comments), len(canvas.seen("PUT"))) == (10, 1, puts)


def test_canvas_gets_time_to_finish_a_write(canvas, instructor, ada, waits):
    unfinished = []

    def finish_once_waited_for():
        while unfinished and sum(waits) >= 10:
            unfinished.pop()()

    instructor.grade()
    canvas.fault("PUT", "", lambda _, answer: unfinished.append(answer) or drop_before(_, answer))
    canvas.fault("GET", "", after_doing(finish_once_waited_for), times=1000)
    instructor.push()
    assert (len(ada.comments), len(canvas.seen("PUT"))) == (1, 1)


def test_a_write_that_lands_after_its_repeat_is_taken_back(canvas, instructor, ada):
    unfinished = []
    instructor.grade()
    canvas.fault("PUT", "", lambda _, answer: unfinished.append(answer) or drop_before(_, answer))
    canvas.fault("PUT", "", after_doing(lambda: unfinished.pop()()))
    instructor.push()
    assert len(ada.comments) == 1


def test_a_grade_that_arrived_without_its_comment_gets_it(canvas, instructor, ada):
    instructor.grade()
    canvas.fault("PUT", "", lambda *both: canvas.give_grade(ada, 10) or reply_with(500)(*both))
    instructor.push()
    assert (ada.entered, len(ada.comments)) == (10, 1)


def test_an_acknowledged_write_that_is_not_seen_is_not_repeated(canvas, instructor, ada):
    instructor.grade()
    canvas.fault("PUT", "", reply_with(200, "{}"))
    assert "Not seen in Canvas" in instructor.push(status=1)
    assert len(canvas.seen("PUT")) == 1


def test_an_upload_that_breaks_starts_again_from_its_first_step(canvas, instructor, ada):
    instructor.grade()
    canvas.store.fault("POST", "", drop_after)
    instructor.push()
    assert len(ada.comments) == 1 and "Ada Quill" in canvas.attached(ada)


def test_an_outdated_comment_that_stayed_goes_next_time(canvas, instructor, ada):
    instructor.grade({"q1": 3})
    instructor.push()
    instructor.grade()
    canvas.fault("DELETE", "", reply_with(403, "{}"))
    assert "earlier comment is still there" in instructor.push(status=1)
    instructor.push()
    assert [text[:8] for text in texts(ada)] == ["Mark: 10"]
    assert len(canvas.seen("PUT")) == 2


def test_one_refusal_stops_no_other_student(canvas, instructor, ada, ben):
    instructor.grade()
    canvas.fault("PUT", "4001", reply_with(400, '{"error": "The grading period is closed"}'))
    assert "grading period is closed" in instructor.push(status=1)
    assert (ada.entered, ben.entered) == (None, 10)


def test_it_stops_when_everything_fails(canvas, instructor):
    for number in range(8):
        canvas.hand_in(canvas.enrol(f"Synthetic {number}"), {"tiny.ipynb": b"work"})
    instructor.grade()
    canvas.store.fault("POST", "", drop_before, times=100)
    with pytest.raises(GraderError, match="5 failures in a row"):
        instructor.push()
    assert not canvas.seen("PUT")
