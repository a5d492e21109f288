"""Write a small part of a value beside the reference's: where they differ, if they do."""

import itertools
from typing import Any

import numpy as np

from grader.checks.display import shown
from grader.checks.objects.proxy import Remote, plain
from grader.marking.grouping.values import are_close
from grader.model.produced import Preview
from grader.protocol.tensors import as_array, is_tensor
from grader.protocol.values import is_table

MAX_ROWS, MAX_COLUMNS, MAX_CELL = 6, 6, 24
MAX_COMPARED = 200_000
"""Cells. Beyond these, no difference is looked for to be shown."""
MAX_TEXT = 600

_SIMPLE = (bool, int, float, str, np.generic)


def preview_of(value: Any) -> Preview:
    table = _as_table(value)
    return _text(value) if table is None else _window(table, np.zeros((0, 0), bool))


def previews_of(own: Any, right: Any, rtol: float) -> tuple[Preview, Preview]:
    first, second = _as_table(own), _as_table(right)
    if first is None or second is None:
        return preview_of(own), preview_of(right)
    differing = _differing(first, second, rtol)
    return _window(first, differing), _window(second, differing)


class _Table:
    def __init__(self, cells: np.ndarray, rows: Any = None, columns: Any = None) -> None:
        self.size = " × ".join(map(str, cells.shape))
        self.cells = cells[:, None] if cells.ndim == 1 else cells
        self.rows = range(len(cells)) if rows is None else rows
        unnamed = [""] if cells.ndim == 1 else range(cells.shape[1])
        self.columns = unnamed if columns is None else columns


def _as_table(value: Any) -> _Table | None:
    if issubclass(type(value), Remote):
        return None
    value = as_array(value) if is_tensor(value) else plain(value)
    if is_table(value):
        return _Table(value.to_numpy(), value.index, value.columns if value.ndim == 2 else None)
    if isinstance(value, list | tuple) and _is_grid(value):
        value = np.array(value, object)
    is_flat = isinstance(value, np.ndarray) and value.ndim in (1, 2) and value.size > 1
    return _Table(np.asarray(value)) if is_flat else None


def _is_grid(items: Any) -> bool:
    if all(issubclass(type(each), _SIMPLE) for each in items):
        return True
    if not all(type(each) in (list, tuple) for each in items):
        return False
    entries = itertools.chain.from_iterable(items)
    return len(set(map(len, items))) == 1 and all(issubclass(type(e), _SIMPLE) for e in entries)


def _differing(first: _Table, second: _Table, rtol: float) -> np.ndarray:
    """Compare the cells that both tables have, by position."""
    width = min(first.cells.shape[1], second.cells.shape[1])
    height = min(len(first.cells), len(second.cells), MAX_COMPARED // max(width, 1))
    own, right = first.cells[:height, :width], second.cells[:height, :width]
    found = np.zeros((height, width), bool)
    if own.dtype.kind in "biuf" and right.dtype.kind in "biuf":
        return ~are_close(own.astype(float), right.astype(float), rtol)
    for at in range(width):
        pair = own[:, at].tolist(), right[:, at].tolist()
        if all(type(each) in (int, float, np.float64) for side in pair for each in side):
            found[:, at] = ~are_close(np.array(pair[0], float), np.array(pair[1], float), rtol)
        else:
            found[:, at] = [_cell(a) != _cell(b) for a, b in zip(*pair, strict=True)]
    return found


def _window(table: _Table, differing: np.ndarray) -> Preview:
    height, width = table.cells.shape
    rows = _chosen(differing.any(axis=1), height, MAX_ROWS)
    columns = _chosen(differing[rows[rows < len(differing)]].any(axis=0), width, MAX_COLUMNS)
    return Preview(
        text=table.size,
        columns=tuple(_cell(table.columns[at]) for at in columns),
        rows=tuple(
            (_cell(table.rows[row]), *(_cell(table.cells[row, at]) for at in columns))
            for row in rows
        ),
        marked=tuple(
            (down, across)
            for down, row in enumerate(rows)
            for across, column in enumerate(columns)
            if differing[row : row + 1, column : column + 1].any()
        ),
        differing=int(differing.sum()),
    )


def _chosen(differs: Any, count: int, most: int) -> np.ndarray:
    """Choose rows or columns: the first that differ, and then the first of the others."""
    wanted = dict.fromkeys([*np.flatnonzero(differs)[:most].tolist(), *range(min(count, most))])
    return np.array(sorted(list(wanted)[:most]), int)


def _cell(value: Any) -> str:
    if issubclass(type(value), Remote | list | tuple | dict | set | int):
        text = shown(value)
    else:
        text = f"{value:.7g}" if isinstance(value, float | np.floating) else str(value)
    return _cut(text, MAX_CELL)


def _text(value: Any) -> Preview:
    if type(value) is str:
        return Preview(_cut(value, MAX_TEXT))
    return Preview(f"{value:.12g}" if issubclass(type(value), float) else shown(value))


def _cut(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"
