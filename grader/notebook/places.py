"""Name a place in an assignment: its file, its cell and its line."""

from grader.notebook.file import Notebook


def is_module(file: str) -> bool:
    return file.endswith(".py")


def place(file: str, cell: int, line: int | None = None, *, capital: bool = False) -> str:
    """Say "cell 3, line 2", "train.ipynb, cell 3, line 2" or "svm/loss.py, line 12".

    With `capital` it can begin a sentence. A file's name is never changed.
    """
    word = "Cell" if capital and not file else "cell"
    parts = file, "" if is_module(file) else f"{word} {cell}", f"line {line}" if line else ""
    return ", ".join(filter(None, parts))


def place_in(
    notebook: Notebook, position: int, line: int | None = None, *, capital: bool = False
) -> str:
    """Name the cell at a position among all the cells, counted from 1, as its own file would."""
    file = notebook.cells[position - 1].file
    return place(
        file, sum(cell.file == file for cell in notebook.cells[:position]), line, capital=capital
    )


def place_below(where: str, notebook: Notebook, position: int, line: int | None = None) -> str:
    """Name a cell, or a line of a module, in `where`: one notebook, or a folder of files."""
    file = notebook.cells[position - 1].file
    inside = place_in(notebook, position, line if is_module(file) else None)
    return f"{where}/{inside}" if file else f"{where}, {inside}"
