"""What a push sends to the members of a group."""

import pytest
from pushed import texts, writes

pytestmark = pytest.mark.slow


def test_a_group_gets_one_write_and_each_member_one_comment(canvas, instructor, team):
    team[2].excused = True
    for q1 in (3, 5):
        instructor.grade(*[{"q1": q1}] * 3)
        assert "shows them their group's comment (1): csynthetic_4003" in instructor.push()
        assert "the group's mark" in texts(team[2])[0]
        assert [each.entered for each in team] == [4 + q1, 4 + q1, None]
        assert [len(each.comments) for each in team] == [1, 1, 1]
    assert len(canvas.seen("PUT")) == 2 and team[2].excused
    assert team[0].comments[0]["group_comment_id"]
    assert "Team 1" in canvas.attached(team[1]) and "Synthetic A" not in canvas.attached(team[1])


@pytest.mark.parametrize("second", [{"q1": 3}, {"comment": "For you alone."}])
def test_members_marks_may_differ_only_if_canvas_lets_them(canvas, instructor, team, second):
    instructor.grade({}, second)
    assert "marks or feedback differ" in instructor.push()
    assert not writes(canvas)
    canvas.assignment["grade_group_students_individually"] = True
    instructor.push()
    assert [each.entered for each in team] == [10, 7 if "q1" in second else 10, 10]
    assert [len(each.comments) for each in team] == [1, 1, 1]
    assert "Synthetic B" in canvas.attached(team[1])


def test_one_members_new_mark_does_not_take_the_others_feedback(canvas, instructor, team):
    instructor.grade(*[{"q1": 3}] * 3)
    instructor.push()
    canvas.assignment["grade_group_students_individually"] = True
    instructor.grade({"q1": 3}, {"q1": 5}, {"q1": 3})
    instructor.push()
    assert [texts(each)[-1][:7] for each in team] == ["Mark: 7", "Mark: 9", "Mark: 7"]
    assert "Nothing to send" in instructor.push()


def test_a_group_waits_for_a_member_who_has_joined_since(canvas, instructor, team):
    instructor.grade()
    canvas.enrol("Synthetic D", group=1)
    assert "another member's cannot be sent (3)" in instructor.push()
    assert not writes(canvas)
