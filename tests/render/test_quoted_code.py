"""Beside a lost point stand the answer's own code, figure and output, and no other's."""

from types import SimpleNamespace

import pandas as pd
import pytest
from bs4 import BeautifulSoup
from room import assignment_of, region
from synthetic_reports import report

from grader.checks.display import shown, shown_output
from grader.grading.pipeline import grade_submission
from grader.marking.excerpts import excerpts_of
from grader.marking.report_builder import questions_of
from grader.model.report import CheckResult, Problem, Question, ShownCell
from grader.model.rubric import Check
from grader.model.submission import submission_of
from grader.notebook.alignment import align
from grader.notebook.answer_lines import answer_code
from grader.notebook.file import Cell, Notebook
from grader.render.pages import render_feedback

STARTER = '''\
class Model:
    def fit(self, X):
        # TODO (Question 1)
        pass
        # /TODO (Question 1)

    def predict(
        self, X
    ):
        """Say which class.

def fit is not this.
        """
        # TODO (Question 2)
        pass
        # /TODO (Question 2)
        return found

    def score(self):
        return 1'''
WORK = STARTER.replace("pass", "self.mean = X.mean()", 1).replace("pass", "found = X > self.maen")
UNMARKED = "\n".join(line for line in WORK.split("\n") if "TODO" not in line)
UNPARSED = WORK.replace("X > ", "X >* ").replace("def fit is", "It is")


def notebook(*cells):
    return Notebook(tuple(Cell("code", each) for each in cells))


def card(question, **fields):
    page = render_feedback(report(questions=(question,), **fields))
    return BeautifulSoup(page, "html.parser").select_one(".question")


@pytest.mark.parametrize("work", [WORK, UNMARKED, UNPARSED])
def test_of_a_class_only_the_answers_method_is_quoted_with_its_line_numbers(work):
    starter = notebook("import math", STARTER)
    excerpts = excerpts_of([1], align(notebook("import math", work), starter), starter)
    faulty = next(at for at, line in enumerate(work.split("\n"), 1) if "maen" in line)
    found = card(
        Question("q2", "Question 2", 1, 0, answer=work, excerpts=excerpts),
        cells=(ShownCell("code", "import math"), ShownCell("code", work)),
        problems=(Problem(2, faulty, "AttributeError"),),
    )
    first_words = [each.text.split()[0] for each in found.select(".line")]
    # Of code that does not parse, only what follows the marker is the answer.
    heading = [] if work == UNPARSED else ["def", "self,", "):"]
    assert first_words == [*heading, "found", "return"]
    failing = found.select_one(".failing")
    assert "maen" in failing.text and failing.parent["style"].endswith(f"line {faulty - 1}")


@pytest.mark.parametrize("work", [WORK, UNMARKED])
def test_another_editions_docstring_and_methods_are_no_answer(work):
    work = work.replace("Say which class", "Tell the class").replace("return 1", "return 2")
    code = answer_code(align(notebook(work), notebook(STARTER)), notebook(STARTER))
    assert " ".join("".join(code).split()) == "self.mean = X.mean() found = X > self.maen"


def test_a_printed_table_stays_a_table_and_a_long_one_is_cut():
    lines = shown_output(pd.DataFrame({"dose": range(50), "size": 0.5}).to_string()).split("\n")
    assert len(lines) == 9 and lines[0].split() == ["dose", "size"] and lines[4] == "..."
    assert len(shown_output("7" * 10_000)) < 200
    seen = shown(pd.DataFrame({"dose": [1, 20]}))
    assert seen == "   'dose'\n0       1\n1      20"
    check = CheckResult("Doses", 1, 0, "failed", seen=seen)
    assert card(Question("q1", "Question 1", 1, 0, (check,))).select_one("pre.seen").text == seen


def test_questions_in_several_files_come_in_the_order_of_their_numbers():
    names = ["q1", "style", "q10", "q2b", "q2a"]
    prepared = SimpleNamespace(
        checks=[Check(name, name, name, 1, (at,)) for at, name in enumerate(names)],
        starter=Notebook((Cell("code", "", file="model.py"),)),
    )
    assert list(questions_of(prepared)) == ["q1", "q2b", "q2a", "q10", "style"]


@pytest.mark.slow
def test_no_figure_of_the_answer_next_door_is_shown(room):
    cells = [
        "import matplotlib.pyplot as plt",
        region(1, "plt.scatter([1, 2, 3], [4, 6, 5])"),
        region(2, "plt.scatter([7, 8, 9], [3, 1, 2])"),
    ]
    checks = """
        @check("q1", points=1)
        def test_first(student):
            expect(student.plots).shows_points(np.array([[1, 4], [2, 6], [3, 5]]))

        @check("q2", points=1)
        def test_second(student):
            expect(student.plots).shows_points(np.array([[7, 3], [8, 1], [9, 2]]))
    """
    work = notebook(cells[0], "plt.scatter([1, 2, 3], [4, 6, 5])")
    with room.engine(assignment_of(cells, checks)) as engine:
        first, second = grade_submission(engine, submission_of("ada", work)).questions
    assert (first.score, second.score, second.checks[0].pictures) == (1, 0, ())
