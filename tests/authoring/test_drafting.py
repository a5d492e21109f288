"""`grader draft`: the regions that it proposes, and the marks that its checks give."""

import ast
import contextlib
import dataclasses
import json
import textwrap

import pytest
from room import assignment_of, region

from grader.authoring.drafting.answers import AnswerDrafter
from grader.authoring.drafting.claims import check_file
from grader.authoring.drafting.drafter import draft_assignment
from grader.authoring.drafting.evidence import Evidence, names_in_text
from grader.authoring.drafting.proposing import with_proposed_regions
from grader.authoring.drafting.questions import questions_of
from grader.authoring.drafting.rules import rules_in
from grader.authoring.drafting.source import read_source
from grader.authoring.mutants import mutants_of
from grader.errors import GraderError
from grader.notebook.file import Cell, Notebook, read_notebook, write_notebook
from grader.notebook.regions import fill, find_regions, starter_of
from grader.notebook.statements import reads_a_clock

RIGHT, WRONG, WAITS = "right", "wrong", "waits"


def notebook_of(*sources):
    """A source that begins with "> " is Markdown."""
    texts = map(textwrap.dedent, sources)
    return Notebook(
        tuple(Cell("markdown", s[2:]) if s[:2] == "> " else Cell("code", s.strip()) for s in texts)
    )


def in_function(number, head, body):
    return f"{head}\n{textwrap.indent(region(number, body), '    ')}"


SOLVED = notebook_of(
    """
    import matplotlib.pyplot as plt
    import numpy as np
    import pandas as pd
    from sklearn.linear_model import Ridge
    X = np.array([[1.0, 2], [2, 0], [4, 3], [7, 1], [9, 5]])
    y, losses, rates = X @ [2, 1], np.array([3, 1, 1, 2.0]), [0.1, 0.2, 0.4, 0.8]
    """,
    "> ## 1. Centring\nSet `centre` to the mean of each column.",
    region(1, "scratch = X + 0\ncentre = scratch.mean(axis=0)"),
    "> Write `spread`, with no loops.",
    in_function(2, "def spread(values):", "return values.max() - values.min()"),
    "spread(np.array([1.5, 4.0, 2.0]))",
    "> Fit a `Ridge` with alpha 3, called `model`.",
    region(3, "model = Ridge(alpha=3).fit(X, y)"),
    "> Set `rate` to the one with the least loss.",
    region(4, "rate = rates[np.argmin(losses)]"),
    "> Draw 500 standard normal numbers as `noise`.",
    region(5, "noise = np.random.normal(size=500)"),
    "> Print the total of y.",
    region(6, "total = y.sum()\nprint('Total:', total)"),
    "> Plot y against the first column.",
    region(7, "plt.scatter(X[:, 0], y)"),
    "> Keep the first few rows.",
    region(8, "few = X[:3]"),
    "> Complete the class.",
    "class Tally:\n    def __init__(self):\n        self.sum = 0\n"
    + textwrap.indent(in_function(9, "def add(self, x):", "self.sum += x"), "    "),
    "tally = Tally()\ntally.add(2.5)\ntally.add(4.0)",
    "> Write `unused`.",
    in_function(10, "def unused(x):", "return x"),
    "> Set `axes` to the eigenvectors.",
    region(11, "axes = np.linalg.eigh(X.T @ X)[1]"),
    "> Count the rows that begin with more than 1.",
    region(12, "large = pd.DataFrame(X)[X[:, 0] > 1]\nlarge.head()"),
    region(12, "len(large)"),
    "> Work out a seventh (7) of the range of their second column.",
    region(13, "width = np.ptp(large[1]) / 7\nprint('Width:', width)"),
    "> Write the loss: how far each of `guess` is from 1, squared.",
    in_function(14, "def loss(guess):", "return ((guess - 1) ** 2).mean()"),
    "loss(np.array([0.5, 3.0, 2.0]))",
    "> Print twice that seventh.",
    region(15, "print(2 * width)"),
    "> Fit a model to `X` and `y`, and set `miss` to the largest of its errors there.",
    region(16, "miss = abs(Ridge().fit(X, y).predict(X) - y).max()"),
)


@pytest.fixture(scope="module")
def drafted(room):
    blank = assignment_of([], 'test_all = written("all", "", points=0, whole=True)')
    with room.engine(dataclasses.replace(blank, reference=SOLVED), strict=False) as engine:
        questions = questions_of(SOLVED)
        drafter = AnswerDrafter(Evidence(engine), questions, mutants_of(SOLVED))
        return {each.id: drafter.draft(each) for each in questions}


@pytest.fixture(scope="module")
def mark(room, drafted):
    files = {
        name: check_file(list(drafted.values()), hidden, "")
        for name, hidden in (("test_public.py", False), ("test_hidden.py", True))
    }
    return room.marker(dataclasses.replace(assignment_of([], files), reference=SOLVED))


def verdicts(report):
    waiting = {concern.question for concern in report.concerns}
    return {
        int(q.id[1:]): WAITS if q.id in waiting else RIGHT if q.score == q.points else WRONG
        for q in report.questions
    }


def test_other_right_answers_pass(mark):
    report = mark(
        {
            1: "centre = list(X.astype('float32').sum(0) / len(X))",
            2: "return np.ptp(values)",
            3: "model = Ridge(3.0, solver='svd')\nmodel.fit(X, y)",
            4: "rate = rates[3 - np.argmin(losses[::-1])]",
            5: "noise = np.random.default_rng(5).standard_normal(500)",
            6: "print(f'{sum(y):.1f} in all')",
            7: "plt.plot(X[:, 0], y, 'rx')",
            9: "self.sum = self.sum + x",
            11: "axes = -np.linalg.eigh(X.T @ X)[1]",
            # Question 12 has two regions, so these are numbered one higher.
            12: "big = X[X[:, 0] > 1]",
            13: "print(len(big), 'rows')",
            14: "mine = np.ptp(big[:, 1]) / 7\nprint(f'{mine:.3f}')",
            15: "return ((guess - 1) ** 2).sum()",
            16: "print(mine + mine)",
            17: "miss = abs(Ridge(9).fit(X, y).predict(X) - y).max()",
        }
    )
    assert verdicts(report) == dict.fromkeys(range(1, 17), RIGHT) | dict.fromkeys(
        (10, 14, 16), WAITS
    )


def test_wrong_answers_fail_and_doubtful_ones_wait(mark):
    report = mark(
        {
            1: "centre = X.sum(axis=0)",
            2: "return 2.5",
            3: "model = Ridge().fit(X, y)",
            4: "rate = rates[np.argmax(losses)]",
            5: "noise = np.random.uniform(size=500)",
            6: "print(y.max())",
            7: "plt.scatter(X[:, 1], y)",
            8: "few = X[:2]",
            9: "self.sum = x",
            11: "axes = X.T @ X",
            12: "large = pd.DataFrame(X)[:4]",
            14: "width = 3",
            15: "return missing",
            16: "print(7.5)",
            17: "miss = abs(Ridge(1).fit(X, y).predict(X) - y).min()",
        }
    )
    waiting = dict.fromkeys((5, 7, 8, 10, 11, 12, 13), WAITS)
    assert verdicts(report) == dict.fromkeys(range(1, 17), WRONG) | waiting
    assert "a sum and a mean" in report.questions[0].checks[0].reason


def test_the_draft_says_what_it_could_not_tell(drafted):
    assert "scratch" not in check_file(list(drafted.values()), False, "")
    assert drafted["q1"].question.title == "Centring"
    assert drafted["q2"].suggestions == ['expect(student.code("spread")).has_no_loops()']
    assert drafted["q8"].new_names == ["few"]
    assert "never calls `unused`" in drafted["q10"].notes[0]


def test_a_name_after_two_words_that_announce_it():
    assert "herd" in names_in_text("Assign it to a variable called herd.")


def test_a_heading_of_a_number_and_points_is_no_title():
    notebook = notebook_of("> ## Part A (2 points)", in_function(1, "def half(x):", "return x / 2"))
    assert questions_of(notebook)[0].title == "`half`"


def test_code_that_reads_a_clock():
    assert reads_a_clock("tic = time.process_time()")
    assert not reads_a_clock("time = distance / speed")


def test_proposed_regions():
    notebook = notebook_of(
        "> # Prices\nSome words about the data.",
        "import pandas as pd\nshown = 1",
        "> Load the table, and compute its mean.",
        "table = pd.read_csv('a.csv')\n# Take the mean\nmean = table.mean()\nassert mean > 0",
        "mean * 2",
        "> Write a function that doubles.",
        "def double(x):\n    '''Twice x.'''\n    # Easy\n    return 2 * x\nprint(double(1))",
        "double(2)",
        "> Why is the mean so high?",
        "> Because of one outlier.",
        "> ## The end",
        "print('bye')",
    )
    assert [(r.number, r.body.strip()) for r in find_regions(with_proposed_regions(notebook))] == [
        ("1", "# Take the mean\nmean = table.mean()"),
        ("1", "mean * 2"),
        ("2", "# Easy\nreturn 2 * x"),
        ("3", "Because of one outlier."),
    ]


def test_code_is_an_answer_even_if_headings_part_it_from_its_task():
    notebook = notebook_of("> Sort a list.", "> ## Notes", "import math", "root = math.sqrt(2)")
    assert [r.body for r in find_regions(with_proposed_regions(notebook))] == [
        "root = math.sqrt(2)"
    ]


def test_markers_at_the_margin_around_the_body_of_a_loop():
    solved = notebook_of("for n in (1, 2):\n### BEGIN SOLUTION\n    m = n\n### END SOLUTION")
    for notebook, line in ((fill(solved, {}), "m = n"), (starter_of(solved), "pass")):
        assert ast.unparse(ast.parse(notebook.cells[0].source)) == f"for n in (1, 2):\n    {line}"


@pytest.mark.parametrize(
    ("text", "rules"),
    [
        ("Do not use any explicit loops.", ["no loops"]),
        ("You may not call `torch.mm`. Do not modify x.", ["no `torch.mm`", "unchanged input"]),
        ("You must use np.dot, and recursion.", ["a call of `np.dot`", "recursion"]),
        ("Use a loop. It is not hard.", []),
    ],
)
def test_rules_in_the_text(text, rules):
    [question] = questions_of(notebook_of(f"> {text}", in_function(1, "def f(x):", "return x")))
    assert [words for words, _ in rules_in(question, "f")] == rules


def test_only_the_files_that_the_code_names_are_taken(tmp_path):
    (tmp_path / "week").mkdir()
    for name in ("far.csv", "week/prices", "week/part1.npy", "week/marks.csv", "week/tools.py"):
        (tmp_path / name).write_text("1")
    given = "import tools\nopen('../far.csv'), open('prices'), open(f'part{1}.npy')"
    saved = json.loads(write_notebook(notebook_of(given, "1 / 0", region(1, "x = 1"))))
    saved["cells"][1]["outputs"] = [{"output_type": "error"}]
    (tmp_path / "week/s.ipynb").write_text(json.dumps(saved))
    files, _ = read_source(tmp_path / "week/s.ipynb", "a", None)
    data = {f"data/a/{name}" for name in ("far.csv", "prices", "part1.npy")}
    assert files.keys() == {"solutions/a/a.ipynb", "solutions/a/tools.py", *data}
    cells = read_notebook(files["solutions/a/a.ipynb"]).cells
    assert "open('far.csv')" in cells[0].source and cells[1].source.startswith("try:")


def run_draft(source, course):
    def progress(title, total):
        return contextlib.nullcontext(lambda: None)

    return draft_assignment(source, course, None, None, 2, progress, lambda text: None)


@pytest.mark.slow
def test_a_surviving_mutant_brings_unusual_inputs_and_nothing_is_overwritten(tmp_path):
    body = "if x < 0:\n    x = -x\nreturn x"
    solved = notebook_of("> Write size.", in_function(1, "def size(x):", body), "size(2.5)")
    (source := tmp_path / "sizes.ipynb").write_bytes(write_notebook(solved))
    assert run_draft(source, tmp_path / "course").faults == []
    assert "bold=True" in (tmp_path / "course/autograder_tests/sizes/test_hidden.py").read_text()
    with pytest.raises(GraderError, match="exists already"):
        run_draft(source, tmp_path / "course")


def test_a_reference_that_fails_writes_nothing(tmp_path):
    (source := tmp_path / "bad.ipynb").write_bytes(write_notebook(notebook_of(region(1, "1 / 0"))))
    with pytest.raises(GraderError, match=f"Nothing was written. {source}, cell 1"):
        run_draft(source, tmp_path / "course")
    assert not (tmp_path / "course").exists()
