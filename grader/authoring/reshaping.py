"""Change a notebook's layout as students do, without changing its meaning."""

from collections.abc import Callable
from itertools import groupby, pairwise
from typing import Literal

from grader.notebook.file import Cell, Notebook
from grader.notebook.file_set import files_of, joined
from grader.notebook.places import is_module
from grader.notebook.regions import marker
from grader.notebook.statements import statements

Reshape = Literal["delete-markers", "split", "merge", "duplicate", "code-only"]


def _delete_markers(cells: list[Cell]) -> list[Cell]:
    kept = [[line for line in cell.source.split("\n") if not marker(line)] for cell in cells]
    return [Cell(cell.kind, "\n".join(lines)) for cell, lines in zip(cells, kept, strict=True)]


def _split(cells: list[Cell]) -> list[Cell]:
    """A cell for each statement. A figure is shown when its cell ends, so those stay whole."""
    parts = []
    for cell in cells:
        lines = cell.source.split("\n")
        whole = cell.kind != "code" or "plt." in cell.source
        ends = [] if whole else [statement.end for statement in statements(cell.source)]
        cuts = sorted({0, *ends, len(lines)})
        parts += [Cell(cell.kind, "\n".join(lines[start:end])) for start, end in pairwise(cuts)]
    return parts


def _merge(cells: list[Cell]) -> list[Cell]:
    """Neighbours of one kind become one cell."""
    groups = groupby(cells, lambda cell: cell.kind)
    return [Cell(kind, "\n".join(cell.source for cell in group)) for kind, group in groups]


def _duplicate(cells: list[Cell]) -> list[Cell]:
    return [copy for cell in cells for copy in [cell] * (2 if cell.kind == "code" else 1)]


def _code_only(cells: list[Cell]) -> list[Cell]:
    return [cell for cell in cells if cell.kind == "code"]


RESHAPES: dict[Reshape, Callable[[list[Cell]], list[Cell]]] = {
    "delete-markers": _delete_markers,
    "split": _split,
    "merge": _merge,
    "duplicate": _duplicate,
    "code-only": _code_only,
}


def reshaped(notebook: Notebook, how: Reshape) -> Notebook:
    """Reshape each notebook by itself. A module has no cells, and can only lose its markers."""
    files = files_of(notebook)
    for name, each in files.items():
        if how == "delete-markers" or not is_module(name):
            files[name] = Notebook(tuple(RESHAPES[how](list(each.cells))))
    return joined(files)
