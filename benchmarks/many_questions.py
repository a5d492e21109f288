"""An assignment with any number of quick questions: with checks, without, and for otter."""

from pathlib import Path

import nbformat
from nbformat.v4 import new_code_cell, new_notebook, new_raw_cell

from benchmarks.courses import notebook_of, write_assignment
from grader.model.assignment import Assignment
from grader.notebook.file import Notebook
from grader.notebook.regions import fill

_STATISTICS = ("mean", "std", "max", "min", "sum")
_GIVEN = "import numpy as np\n\nvalues = np.random.default_rng(0).normal(size=(200, 50))"
_CHECK = """
@check("q{n}", points=1)
def test_{n}(student, solution):
    expect(student["result_{n}"]).close_to(solution["result_{n}"])
"""
_DRAW = """\
import numpy as np


def draw(rng, released, out):
    np.save(out / "values.npy", rng.normal(size=(200, 50)))
"""


def solved(questions: int, given: str = _GIVEN) -> Notebook:
    """Give the solved notebook, as `grader draft` takes it."""
    cells = [given]
    for n in range(1, questions + 1):
        cells.append(f"## Question {n}\nWork out `result_{n}` from the first {n + 1} columns.")
        cells.append(f"# TODO (Question {n})\n{_answer(n)}\n# /TODO (Question {n})")
    return notebook_of(*cells)


def write(course: Path, questions: int) -> Assignment:
    reference = solved(questions, 'import numpy as np\n\nvalues = np.load("values.npy")')
    checks = "\n".join(_CHECK.format(n=n) for n in range(1, questions + 1))
    checks = f"from grader import check, expect\n\n{checks}"
    return write_assignment(course, f"questions-{questions}", reference, checks, _DRAW)


def student(assignment: Assignment, number: int) -> Notebook:
    """No two are alike. One in four takes the wrong axis in the first answer."""
    answer = _answer(1).replace("axis=0", f"axis={int(number % 4 == 3)}")
    return fill(assignment.reference, {0: f"student = {number}\n{answer}"})


def write_for_otter(path: Path, questions: int) -> Path:
    """Write a master notebook with three tests for each question."""
    cells = [new_code_cell(_GIVEN)]
    for n in range(1, questions + 1):
        tests = [f"len(result_{n}) == {n + 1}", f"np.isfinite(result_{n}).all()"]
        tests.append(f"np.allclose(result_{n}, {_answer(n).partition(' = ')[2]})")
        cells += [
            new_raw_cell(f"# BEGIN QUESTION\nname: q{n}"),
            *_block("SOLUTION", f"{_answer(n)} # SOLUTION"),
            *_block("TESTS", *(f"assert {each}" for each in tests)),
            new_raw_cell("# END QUESTION"),
        ]
    nbformat.write(new_notebook(cells=cells), path)
    return path


def _answer(n: int) -> str:
    return f"result_{n} = values[:, :{n + 1}].{_STATISTICS[n % len(_STATISTICS)]}(axis=0)"


def _block(name: str, *sources: str) -> list[nbformat.NotebookNode]:
    inside = map(new_code_cell, sources)
    return [new_raw_cell(f"# BEGIN {name}"), *inside, new_raw_cell(f"# END {name}")]
