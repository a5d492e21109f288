"""A speed-up that changes the reference's result is left off."""

import pytest
from room import assignment_of, marks, region
from running import linux_only

from grader.cache.store import Cache
from grader.grading import engine as engines
from grader.grading.pipeline import grade_submission
from grader.grading.proof import sound_speedups
from grader.model.submission import submission_of

CHECK = '@check("q1", points=2)\ndef test_same(student):\n    assert student["same"]'
BOTH = frozenset({"forks", "fits"})


@linux_only
def test_forks_are_left_off_where_they_show_and_that_is_remembered(room, monkeypatch):
    cells = ["import os\nowner = os.getpid()", region(1, "same = owner == os.getpid()")]
    assignment, told = assignment_of(cells, CHECK), []
    for _ in range(2):
        with room.engine(assignment, tell=told.append) as engine:
            report = grade_submission(engine, submission_of("synthetic", assignment.reference))
            assert marks(report) == [2]
            assert not engine.given and engine.released.job.fits
        assert "is graded without sharing the given code's run," in told.pop()
        monkeypatch.setattr(engines, "_faults_of_reference", lambda *_: pytest.fail("run again"))


def test_the_fit_cache_is_left_off_where_it_shows(room):
    search = """
        import sys
        from sklearn.ensemble import ExtraTreesClassifier
        inside = []
        sys.setprofile(lambda frame, *_: inside.append(frame.f_code.co_name))
        for n in (40, 41, 42):
            ExtraTreesClassifier(n, random_state=0).fit([[0], [1]], [0, 1])
        sys.setprofile(None)
        same, inside = "_parallel_build_trees" in inside, None
    """
    assignment, told = assignment_of(["x = 1", region(1, search)], CHECK), []
    for for_a_class in (True, False):
        with room.engine(assignment, tell=told.append, for_a_class=for_a_class) as engine:
            assert engine.released.job.fits is None and bool(engine.given) == for_a_class
        assert "is graded without the fit cache," in told.pop()


@pytest.fixture(scope="module")
def prepared(room):
    with room.engine(assignment_of(["x = 1", region(1, "same = True")], CHECK)) as engine:
        assert engine.given and engine.released.job.fits
        return engine.assignment


@pytest.mark.parametrize(
    ("faults_with", "sound"),
    [
        (lambda on: set(), BOTH),
        (lambda on: {"a"}, BOTH),
        (lambda on: {"a", *on}, set()),
        (lambda on: {"a"} if on == BOTH else set(), {"fits"}),
    ],
    ids=["no fault", "a fault without them too", "a fault of each", "a fault of both together"],
)
def test_only_what_adds_a_fault_is_left_off(prepared, tmp_path, faults_with, sound):
    told = []
    assert sound_speedups(prepared, BOTH, faults_with, Cache(tmp_path), told.append) == sound
    assert len(told) == (sound != BOTH)


def test_a_check_that_times_an_answer_gets_real_fits(room):
    checks = f"import time\n{CHECK}\n    assert time.perf_counter() > 0"
    with room.engine(assignment_of(["x = 1", region(1, "same = True")], checks)) as engine:
        assert engine.released.job.fits is None
