"""nbgrader and otter-grader, in an environment of their own with our scientific libraries."""

import contextlib
import copy
import json
import os
import sqlite3
import subprocess
import sys
import zipfile
from dataclasses import dataclass
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

import nbformat

from benchmarks.measure import Cost, measure
from grader.model.assignment import Assignment
from grader.notebook.file import Notebook, write_notebook

PEERS = ("nbgrader==0.9.6", "otter-grader==7.0.0")
_SHARED = ("numpy", "scipy", "scikit-learn", "matplotlib", "pandas", "ipython", "seaborn")
_KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}
_PASSED = """
SELECT work.student_id FROM grade
JOIN submitted_notebook AS notebook ON notebook.id = grade.notebook_id
JOIN submitted_assignment AS work ON work.id = notebook.assignment_id
WHERE grade.auto_score = 1
"""


@dataclass(frozen=True)
class Sample:
    """Notebooks for a peer, and a condition that holds in each once its work is done."""

    assignment: Assignment
    notebooks: list[Notebook]
    condition: str
    class_size: int
    has_slips: bool
    """Whether every fourth notebook has one, and so may fail the condition."""


def install(folder: Path) -> Path:
    """Gives the folder of the programs."""
    if not (folder / "bin/pip").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    libraries = (*_SHARED, "torch") if find_spec("torch") else _SHARED
    shared = [f"{name}=={version(name).partition('+')[0]}" for name in libraries]
    pins = [*PEERS, "ipykernel", *shared]
    quietly = ["--quiet", "--disable-pip-version-check"]
    subprocess.run([folder / "bin/pip", "install", *quietly, *pins], check=True)
    # The first import of matplotlib lists the fonts, which should not be timed.
    subprocess.run([folder / "bin/python", "-c", "import matplotlib.pyplot"], check=True)
    return folder.resolve() / "bin"


def nbgrader(programs: Path, sample: Sample, folder: Path) -> Cost:
    """`nbgrader autograde` for the whole class, from one run on the sample."""

    def run(*arguments: str) -> Cost:
        return measure([programs / "nbgrader", *arguments], folder, _environment(programs, folder))

    source = _for_jupyter(sample.assignment.reference)
    source.cells.append(nbformat.v4.new_code_cell(f"assert {sample.condition}"))
    for number, cell in enumerate(source.cells):
        if cell.cell_type == "code":
            test = cell is source.cells[-1]
            cell.metadata.nbgrader = {
                "schema_version": 3,
                "grade_id": f"cell-{number}",
                "grade": test,
                "locked": test,
                "solution": not test,
                **({"points": 1} if test else {}),
            }
    _write(source, sample.assignment, folder / "source/task")
    (folder / "nbgrader_config.py").write_text(
        "c.CourseDirectory.course_id = 'benchmark'\nc.Execute.timeout = 3600\n"
    )
    run("generate_assignment", "task")
    released = nbformat.read(folder / "release/task/task.ipynb", 4)
    for number, notebook in enumerate(sample.notebooks):
        handed_in = copy.deepcopy(released)
        cells = [cell for cell in handed_in.cells[:-1] if cell.cell_type == "code"]
        for cell, own in zip(cells, [c for c in notebook.cells if c.kind == "code"], strict=True):
            cell.source = own.source
        _write(handed_in, sample.assignment, folder / f"submitted/student{number}/task")
    whole = run("autograde", "task")
    with contextlib.closing(sqlite3.connect(folder / "gradebook.db")) as book:
        passed = {student for (student,) in book.execute(_PASSED)}
    passes = [f"student{number}" in passed for number in range(len(sample.notebooks))]
    require_passes("nbgrader", passes, sample.has_slips)
    # With nothing left to grade, a run costs what a class of any size pays once.
    return _for_the_class(whole, run("autograde", "task"), sample)


def otter(programs: Path, sample: Sample, folder: Path) -> Cost:
    """`otter run` for each notebook: otter's way without Docker. It sets no time limit."""
    test = f"""\
from otter.test_files import test_case
OK_FORMAT = False
name = "q1"

@test_case(points=1)
def test_done(env):
    assert eval({sample.condition!r}, dict(env))
"""
    folder.mkdir(parents=True)
    with zipfile.ZipFile(folder / "autograder.zip", "w") as bundle:
        bundle.writestr("otter_config.json", "{}")
        bundle.writestr("tests/q1.py", test)
        for name, content in sample.assignment.data.items():
            bundle.writestr(f"files/{name}", bytes(content))
    costs, passes = [], []
    for notebook in sample.notebooks:
        nbformat.write(_for_jupyter(notebook), folder / "task.ipynb")
        command = [programs / "otter", "run", "--no-logo", "task.ipynb"]
        costs.append(measure(command, folder, _environment(programs, folder)))
        tests = json.loads((folder / "results.json").read_bytes())["tests"]
        passes.append(any(each.get("score") for each in tests))
    require_passes("otter", passes, sample.has_slips)
    whole = Cost(
        sum(cost.wall for cost in costs),
        sum(cost.cpu for cost in costs),
        max(cost.megabytes for cost in costs),
    )
    return _for_the_class(whole, Cost(0, 0, 0), sample)


def _for_the_class(whole: Cost, once: Cost, sample: Sample) -> Cost:
    times = sample.class_size / len(sample.notebooks)
    return Cost(
        once.wall + (whole.wall - once.wall) * times,
        once.cpu + (whole.cpu - once.cpu) * times,
        whole.megabytes,
    )


def require_passes(peer: str, passes: list[bool], has_slips: bool) -> None:
    """A notebook that fails for no slip of its own may have been spared the work."""
    for number, passed in enumerate(passes):
        if not (passed or (has_slips and number % 4 == 3)):
            raise SystemExit(f"{peer} failed notebook {number}, so its time is void.")


def _environment(programs: Path, folder: Path) -> dict[str, str]:
    """None of the user's own kernels or settings."""
    own = {f"JUPYTER_{kind}_DIR": str(folder / "jupyter") for kind in ("CONFIG", "DATA")}
    return {**own, "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"}


def _for_jupyter(notebook: Notebook) -> nbformat.NotebookNode:
    node: nbformat.NotebookNode = nbformat.reads(write_notebook(notebook).decode(), 4)
    node.metadata.kernelspec = _KERNEL
    return node


def _write(node: nbformat.NotebookNode, assignment: Assignment, folder: Path) -> None:
    folder.mkdir(parents=True)
    nbformat.write(node, folder / "task.ipynb")
    for name, content in assignment.data.items():
        (folder / name).write_bytes(bytes(content))
