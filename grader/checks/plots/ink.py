"""Join, select and measure a plot's marks and paths."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec.structs import astuple

from grader.protocol.plots import Marks, Paths, Pens, Plot

_NO_NUMBERS, _NO_COLOURS = np.empty(0, np.int32), np.empty((0, 4), np.uint8)
_NO_PENS = Pens(_NO_NUMBERS, _NO_COLOURS, _NO_COLOURS, np.empty(0, np.float32), _NO_NUMBERS)
NO_XY = np.empty((0, 2))


def joined_marks(parts: Sequence[Marks]) -> Marks:
    xy = np.concatenate([NO_XY, *(part.xy for part in parts)])
    return Marks(0, xy, _joined_pens([part.pens for part in parts]))


def joined_paths(parts: Sequence[Paths]) -> Paths:
    firsts = np.cumsum([0, *(len(part.levels) for part in parts)], dtype=np.int32)
    return Paths(
        0,
        np.concatenate([NO_XY, *(part.xy for part in parts)]),
        np.concatenate([_NO_NUMBERS, *(part.owner + firsts[n] for n, part in enumerate(parts))]),
        np.concatenate([np.empty(0, bool), *(part.starts for part in parts)]),
        _joined_pens([part.pens for part in parts]),
        np.concatenate([np.empty(0), *(part.levels for part in parts)]),
    )


def _joined_pens(parts: Sequence[Pens]) -> Pens:
    return Pens(*map(np.concatenate, zip(*map(astuple, (_NO_PENS, *parts)), strict=True)))


def some_pens(pens: Pens, rows: np.ndarray) -> Pens:
    return Pens(*(column[rows] for column in astuple(pens)))


def some_marks(marks: Marks, kept: np.ndarray) -> Marks:
    return Marks(marks.step, marks.xy[kept], some_pens(marks.pens, kept))


def some_paths(paths: Paths, kept: np.ndarray) -> Paths:
    """Keep the paths for which `kept` is true."""
    vertices = kept[paths.owner]
    owner = (np.cumsum(kept) - 1)[paths.owner[vertices]].astype(np.int32)
    pens, levels = some_pens(paths.pens, kept), paths.levels[kept]
    return Paths(paths.step, paths.xy[vertices], owner, paths.starts[vertices], pens, levels)


def main_colours(pens: Pens) -> np.ndarray:
    """Give the red, green and blue of each inside or, where there is none, of the line."""
    return np.where(pens.face[:, 3:] > 0, pens.face[:, :3], pens.edge[:, :3])


def looks(pens: Pens) -> np.ndarray:
    """Give each pen a number, which is the same for pens that draw alike."""
    face, edge = (np.ascontiguousarray(c).view(np.uint32).ravel() for c in (pens.face, pens.edge))
    mixed = np.zeros(len(face), np.uint64)
    for column in (face, edge, pens.size.view(np.uint32), pens.form):
        mixed = (mixed ^ column.astype(np.uint64)) * np.uint64(0x100000001B3)
    return np.asarray(np.unique(mixed, return_inverse=True)[1])


def groups(keys: np.ndarray) -> list[np.ndarray]:
    """Give the positions of each distinct key."""
    order = np.argsort(keys, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(keys[order])) + 1) if len(keys) else []


def thinned(items: np.ndarray, most: int) -> np.ndarray:
    """Keep at most so many, in order. The choice is fixed, but falls in step with no pattern."""
    if len(items) <= most:
        return items
    return items[np.sort(np.random.default_rng(0).choice(len(items), most, replace=False))]


def distances(points: np.ndarray, targets: np.ndarray, most: float) -> np.ndarray:
    """Give how far each point is from the nearest target, or infinity if further than `most`."""
    if not len(points) or not len(targets):
        return np.full(len(points), np.inf)
    return np.asarray(tree_of(targets).query(points, distance_upper_bound=most)[0])


def tree_of(points: np.ndarray) -> Any:
    from scipy.spatial import KDTree

    return KDTree(points, balanced_tree=False, compact_nodes=False)


def has_ink(plot: Plot) -> bool:
    """Tell whether anything but text is drawn."""
    return bool(plot.paths or plot.images or any((m.pens.form >= 0).any() for m in plot.marks))


def count_texts(plot: Plot) -> int:
    return sum(int(np.count_nonzero(marks.pens.form < 0)) for marks in plot.marks)
