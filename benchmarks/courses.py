"""Writing the benchmark's own assignments, and its classes."""

import runpy
from pathlib import Path

import numpy as np

from grader.model.assignment import Assignment, load_assignment
from grader.notebook.file import Cell, Notebook, write_notebook

ROOT = Path(__file__).resolve().parent.parent


def notebook_of(*sources: str) -> Notebook:
    """A source that starts with `## ` is Markdown."""
    return Notebook(
        tuple(Cell("markdown" if text.startswith("## ") else "code", text) for text in sources)
    )


def write_assignment(
    course: Path, name: str, reference: Notebook, checks: str, draw: str
) -> Assignment:
    """`draw` makes the released data too, from another seed than the hidden data."""
    files = {
        f"solutions/{name}/{name}.ipynb": write_notebook(reference).decode(),
        f"solutions/{name}/assignment.toml": f'title = "{name}"\nseed = 271828182\n',
        f"autograder_tests/{name}/test_public.py": checks,
        f"data/{name}/draw.py": draw,
    }
    for path, text in files.items():
        (course / path).parent.mkdir(parents=True, exist_ok=True)
        (course / path).write_text(text, encoding="utf-8")
    data = course / "data" / name
    runpy.run_path(str(data / "draw.py"))["draw"](np.random.default_rng(0), data, data)
    return load_assignment(course, name)


def write_class(notebooks: list[Notebook], folder: Path) -> Path:
    folder.mkdir(parents=True)
    for number, notebook in enumerate(notebooks):
        (folder / f"synthetic-{number:04}.ipynb").write_bytes(write_notebook(notebook))
    return folder
