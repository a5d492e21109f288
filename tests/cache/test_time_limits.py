"""A notebook is in time with the fit cache only if it is in time without it."""

import pytest
import sweep_course
from sweep_course import SEARCH

from grader.cache.store import Cache
from grader.errors import GraderError
from grader.grading.engine import open_engine
from grader.grading.pipeline import grade_submission
from grader.model.assignment import load_assignment
from grader.model.submission import submission_of

pytestmark = pytest.mark.slow

SEARCHING = f"""\
def search(times={{}}):
    for _ in range(times):
        exec({SEARCH!r}, globals())
"""
CALLING = """
@check("q1", points=1)
def test_function(student):
    student["search"]()
"""


def assignment_with(folder, seconds):
    course = sweep_course.make_course(folder, SEARCHING.format(1) + "search(1)")
    (course / "data/sweep/draw.py").unlink()
    with (course / "autograder_tests/sweep/test_public.py").open("a") as checks:
        checks.write(CALLING)
    with (course / "solutions/sweep/assignment.toml").open("a") as settings:
        settings.write(f"[limits]\nseconds = {seconds}\n")
    return load_assignment(course, "sweep")


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    assignment = assignment_with(tmp_path_factory.mktemp("course"), seconds=2)
    cache = Cache(tmp_path_factory.mktemp("cache"))
    with open_engine(assignment, cache=cache, renders=False, for_a_class=True) as opened:
        yield opened


@pytest.mark.parametrize(
    ("in_a_cell", "in_a_call", "reason"),
    [(1, 1, ""), (200, 1, "ran out of time"), (1, 200, "did not finish within the limits")],
    ids=["neither", "cell", "call"],
)
def test_hits_do_not_bring_too_much_work_within_the_limit(engine, in_a_cell, in_a_call, reason):
    notebook = sweep_course.notebook(SEARCHING.format(in_a_call) + f"search({in_a_cell})")
    report = grade_submission(engine, submission_of("synthetic", notebook))
    if reason:
        assert report.status == "needs_review" and reason in repr(report)
    else:
        assert (report.status, report.score) == ("graded", 4)


def test_a_limit_that_the_reference_cannot_keep_is_refused(tmp_path):
    assignment = assignment_with(tmp_path / "course", seconds=0.001)
    with (
        pytest.raises(GraderError, match="the reference itself takes"),
        open_engine(assignment, cache=Cache(tmp_path / "cache")),
    ):
        pass
