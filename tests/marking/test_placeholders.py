"""What only stands in for an answer or a file is named as such."""

import pytest
from room import assignment_of, outcome, region, said

from grader.errors import GraderError, Unreadable
from grader.notebook.file import read_notebook

POINTER = b"version https://git-lfs.example/spec/v1\noid sha256:4d7a\nsize 12345\n"
CHECK = """
@check("q1", points=2)
def test_area(student):
    assert student["area"] == 6
"""


@pytest.fixture(scope="module")
def mark(room):
    return room.marker(assignment_of([region(1, "side = 2\narea = 3 * side")], CHECK))


@pytest.mark.parametrize(
    "code", ["area = ...", "side = ...", "side = 2\narea: int = ...\narea + 1", "side, area = ..."]
)
def test_dots_are_not_yet_an_answer(mark, code):
    report = mark({1: code})
    assert outcome(report) == ([0], "graded")
    assert "Not yet answered" in said(report, "q1")


def test_dots_that_were_replaced_further_down_are_passed_over(mark):
    assert outcome(mark({1: "area = ...\narea = 6"})) == ([2], "graded")
    assert "Not yet" not in said(mark({1: "area = ...\narea = 7"}), "q1")


def test_a_git_lfs_pointer_is_named(room):
    with pytest.raises(Unreadable, match="Git LFS pointer"):
        read_notebook(POINTER)
    cells = [region(1, "area = int(open('area.txt').read())")]
    with pytest.raises(GraderError, match=r"data/trial/area\.txt is a Git LFS pointer"):
        room.marker(assignment_of(cells, CHECK, {"area.txt": POINTER}))
