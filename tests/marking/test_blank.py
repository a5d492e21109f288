"""A blank written answer is a final 0 only if there is no text anywhere. All are synthetic."""

import dataclasses

import pytest
from room import assignment_of, region

from grader.grading.pipeline import grade_submission
from grader.model.submission import submission_of
from grader.notebook.file import Cell, Notebook
from grader.notebook.own_text import cells_with_own_text
from grader.notebook.regions import fill
from grader.student.starter import starter_with_feedback

CHECKS = """
    @check("q1", points=1)
    def test_scaled(student):
        assert student["scaled"] == 2

    test_scale = written("q2", "Scaling", points=1)
    test_folds = written("q3", "Folds", points=1)
    test_table = written("q4", "A table", points=1)
"""
RIGHT = 'scaled = 4 / 2  # Halved.\nprint("Scaled by", scaled)'
ELSEWHERE = "blank-with-text-elsewhere"


def written(number, text):
    return Cell(
        "markdown", f"<!-- TODO (Question {number}) -->\n{text}\n<!-- /TODO (Question {number}) -->"
    )


@pytest.fixture(scope="module")
def mark(room):
    cells = (
        Cell("code", region(1, RIGHT)),
        Cell("markdown", "Why should the features be scaled?"),
        written(2, "Large units would dominate."),
        Cell("markdown", "Which is steadier?\n\nA) One split\nB) Five folds"),
        written(3, "Five folds."),
        Cell("code", region(4, "print([1, 2])")),
    )
    assignment = dataclasses.replace(assignment_of([], CHECKS), reference=Notebook(cells))
    with room.engine(assignment) as engine:

        def mark(answers, added=(), helpers=None):
            released = starter_with_feedback(engine.assignment)
            cells = fill(released, {at - 1: text for at, text in answers.items()}).cells
            return grade_submission(engine, submission_of("ada", Notebook(added + cells), helpers))

        yield mark


def doubts(report):
    return [each.question for each in report.concerns if each.code == ELSEWHERE]


@pytest.mark.slow
def test_the_untouched_starter_is_a_final_0(mark):
    report = mark({})
    assert (report.status, report.score) == ("graded", 0)
    assert [each.checks[0].code for each in report.questions[1:]] == ["blank"] * 3


@pytest.mark.slow
@pytest.mark.parametrize(
    ("answers", "waiting"),
    [
        ({1: "scaled = 2"}, ["q4"]),
        ({1: RIGHT}, ["q4"]),
        ({1: "scaled = 2  # and B"}, ["q2", "q3", "q4"]),
        ({2: "Units. Also, the second."}, ["q3", "q4"]),
        ({3: "Large units would dominate."}, ["q2", "q4"]),
    ],
)
def test_a_blank_waits_if_its_answer_could_be_in_another_box(mark, answers, waiting):
    assert doubts(mark(answers)) == waiting


@pytest.mark.slow
def test_text_outside_every_box_and_in_a_helper_module_counts(mark):
    assert "q3" in doubts(mark({}, (Cell("markdown", "B) Five folds"),)))
    assert "q3" in doubts(mark({}, helpers={"notes.py": b"# B"}))
    assert not doubts(mark({}, helpers={"tools.py": b"half = 0.5"}))


STARTER = Cell("code", "# Load it.\nx = load('the data')"), written(1, "*Write your answer here.*")


@pytest.mark.parametrize(
    ("kind", "source", "is_text"),
    [
        ("markdown", "No.", True),
        ("markdown", "![](attachment:a.png)", True),
        ("markdown", "<!-- TODO (Question 1) --> No.", True),
        ("raw", "否", True),
        ("code", "y = 1  # no", True),
        ("code", "'no'", True),
        ("code", "answer = 'no'", True),
        ("code", "answers = {1: 'the second one'}", True),
        ("code", "answers = ['方差更小']", True),
        ("code", "print(f'no:{x}')", True),
        ("code", "display(Image('sketch.png'))", True),
        ("code", "It is the second one, isn't it", True),
        ("code", "%%markdown\nNo", True),
        ("code", "notebook_grader.feedback('q1')  # no", True),
        ("markdown", " \n\n", False),
        ("code", "model = SVC(kernel='rbf').fit(table['x'], y)\nprint(model)", False),
        ("code", "%matplotlib inline\n!pip install numpy\nplot(x, color='#ff0000')", False),
    ],
)
def test_what_counts_as_text_of_the_students_own(kind, source, is_text):
    notebook = Notebook((*STARTER, Cell(kind, source)))
    assert cells_with_own_text(notebook, STARTER) == ((3,) if is_text else ())


def test_an_editors_changes_to_the_starter_are_no_text():
    edited = Cell("code", '#  Load it. \n\nx = load( "the data" )'), written("1a", "")
    assert cells_with_own_text(Notebook(edited), STARTER) == ()
