"""Sample points along a plot's lines, and group its ink into series."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from grader.checks.plots import ink
from grader.checks.plots.frame import Frame
from grader.checks.plots.visibility import Picture
from grader.protocol.plots import Paths

_STEP, _MOST_SAMPLES = 0.004, 60_000
_SHORT = 5
"""A path of so many vertices may be one of many that belong together: a bar, or a segment."""
_MOST_LOOKS = 60


class Samples(NamedTuple):
    shares: np.ndarray
    """Evenly spaced places along paths, as shares of a frame."""
    vertex: np.ndarray
    """For each, the vertex that it comes after."""
    spacing: float


def along(paths: Paths, frame: Frame) -> Samples:
    """Walk along the parts of the paths that lie inside the frame."""
    shares, vertex = frame.shares(paths.xy), np.flatnonzero(~paths.starts[1:])
    start, run = shares[vertex], shares[vertex + 1] - shares[vertex]
    run = np.where(run == 0, 1e-30, run)
    walls = np.sort([(-1e-6 - start) / run, (1 + 1e-6 - start) / run], axis=0)
    enters, leaves = walls[0].max(axis=1, initial=0), walls[1].min(axis=1, initial=1)
    lengths = np.maximum(leaves - enters, 0) * np.hypot(*run.T)
    ends = np.cumsum(lengths)
    spacing = max(_STEP, lengths.sum() / _MOST_SAMPLES)
    walked = np.arange(spacing / 2, ends[-1] if len(ends) else 0, spacing)
    at = np.searchsorted(ends, walked).clip(max=len(ends) - 1)
    part = leaves[at] - (ends[at] - walked) / np.hypot(*run[at].T)
    return Samples(start[at] + part[:, None] * run[at], vertex[at], spacing)


class Series(NamedTuple):
    """Places that a reader takes to belong together."""

    xy: np.ndarray
    joined: bool
    """They are one path."""
    filled: bool = False


def series_of(picture: Picture) -> Iterator[Series]:
    """Give each long path, and the markers and the short paths: all together, and by their look.

    A path gives its vertices and the middle of each level stretch, such as the top of a bar.
    """
    marks, paths = picture.marks, picture.paths
    seen = picture.sees_marks(marks) & (marks.pens.form >= 0)
    yield from _pooled(marks.xy[seen], ink.looks(marks.pens)[seen])
    level = np.flatnonzero(~paths.starts[1:] & (np.diff(paths.xy[:, 1]) == 0))
    rows = np.argsort(np.r_[np.arange(len(paths.xy)), level + 0.5])
    xy = np.r_[paths.xy, (paths.xy[level] + paths.xy[level + 1]) / 2][rows]
    owner = np.r_[paths.owner, paths.owner[level]][rows]
    seen = picture.sees(xy, ink.some_pens(paths.pens, owner))
    xy, owner = xy[seen], owner[seen]
    short = np.bincount(paths.owner, minlength=len(paths.levels))[owner] <= _SHORT
    alone = ~short | (len(paths.levels) <= _MOST_LOOKS)
    lines = xy[alone]
    filled = paths.pens.face[owner[alone], 3] > 0
    for rows in ink.groups(owner[alone]):
        yield Series(lines[rows], True, filled=bool(filled[rows[0]]))
        if filled[rows[0]]:
            x, low, high = spans(lines[rows])
            if (high - low).max() < 0.1 * np.ptp(high):  # A narrow band is a thick line.
                yield Series(np.c_[x, (low + high) / 2], True)
    yield from _pooled(xy[short], ink.looks(paths.pens)[owner[short]])


def spans(xy: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give each distinct x, with the lowest and the highest y there: the two sides of a band."""
    x, y = xy[np.argsort(xy[:, 0])].T
    first = np.flatnonzero(np.diff(x, prepend=-np.inf))
    return x[first], np.minimum.reduceat(y, first), np.maximum.reduceat(y, first)


def _pooled(xy: np.ndarray, looks: np.ndarray) -> Iterator[Series]:
    by_look = sorted(ink.groups(looks), key=len, reverse=True)
    if by_look:
        yield Series(xy, False)
    if len(by_look) > 1:
        yield from (Series(xy[rows], False) for rows in by_look[:_MOST_LOOKS])
