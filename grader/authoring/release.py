"""The folder that students get."""

from pathlib import Path

from grader.assignment import Assignment
from grader.files import write_atomically
from grader.grading.kit import Kit
from grader.notebook import write_notebook


def release(assignment: Assignment, kit: Kit, out: Path) -> None:
    for name, content in _files(assignment).items():
        write_atomically(out / name, content)


def stale_files(assignment: Assignment, kit: Kit) -> list[str]:
    """Files of `assignments/NAME` that a release would change. None before the first release."""
    folder, notebook = f"assignments/{assignment.name}", f"{assignment.name}.ipynb"
    path = assignment.course / folder / notebook
    stale = path.exists() and path.read_bytes() != _files(assignment)[notebook]
    return [f"{folder}/{notebook}"] if stale else []


def _files(assignment: Assignment) -> dict[str, bytes]:
    return {f"{assignment.name}.ipynb": write_notebook(assignment.starter), **assignment.data}
