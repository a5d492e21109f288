"""Variants of the reference go on from it, and get the marks of a run from the first line."""

import pytest
from room import assignment_of, region
from running import linux_only

from grader.grading import pipeline
from grader.grading.variants import for_variants
from grader.model.submission import submission_of
from grader.notebook.regions import fill
from grader.sandbox import given_code

pytestmark = linux_only

CELLS = [
    "import os",
    region(1, "a = 1\nprint(os.urandom(8).hex())"),
    region(2, "b = a + 1"),
    region(3, "c = 2 * b"),
]
CHECKS = "".join(
    f'@check("q{n}", points=1)\ndef test_{name}(student, solution):\n'
    f'    expect(student["{name}"]).equals(solution["{name}"])\n'
    for n, name in enumerate("abc", 1)
)
ASSIGNMENT = assignment_of(CELLS, CHECKS)


@pytest.fixture(scope="module")
def engines(room):
    with pytest.MonkeyPatch.context() as patch, room.engine(ASSIGNMENT) as official:
        patch.setattr(given_code, "WORTH_SECONDS", 0)
        with for_variants(official) as variants:
            yield official, variants


def grade(engine, bodies):
    notebook = fill(ASSIGNMENT.reference, {at - 1: code for at, code in bodies.items()})
    return pipeline.grade_submission(engine, submission_of("synthetic", notebook))


def test_what_comes_before_the_change_runs_once_but_never_for_a_student(engines):
    def printed(engine):
        return {grade(engine, {2: f"b = {n}"}).cells[1].outputs[0].text for n in (2, 3)}

    official, variants = map(printed, engines)
    assert (len(official), len(variants), official & variants) == (2, 1, set())


@pytest.mark.parametrize(
    "bodies", [{}, {1: "a = 2"}, {2: ""}, {2: "b = 1 / 0"}, {2: "b = 5", 3: "c = b"}], ids=str
)
def test_marks_and_words_are_the_official_ones(engines, bodies):
    official, variant = (grade(engine, bodies) for engine in engines)
    assert (variant.questions, variant.problems) == (official.questions, official.problems)


def test_variants_that_are_wrong_in_one_answer_share_their_experiment(engines, monkeypatch):
    grade(engines[1], {2: "b = 7"})
    monkeypatch.setattr(pipeline, "run_in_part", None)
    assert [each.score for each in grade(engines[1], {2: "b = 8"}).questions] == [1, 0, 1]
    assert grade(engines[1], {2: "b = 8", 3: "c = 3 * b"}).status == "error"


def test_a_reference_that_a_fork_would_change_runs_from_its_start(room):
    cells = [region(1, "import os\npid = os.getpid()"), region(2, "a = int(pid == os.getpid())")]
    assignment = assignment_of(cells, CHECKS.partition('@check("q2"')[0].replace("q1", "q2"))
    with pytest.MonkeyPatch.context() as patch, room.engine(assignment) as official:
        patch.setattr(given_code, "WORTH_SECONDS", 0)
        with for_variants(official) as variants:
            work = submission_of("synthetic", assignment.reference)
            assert pipeline.grade_submission(variants, work).score == 1
