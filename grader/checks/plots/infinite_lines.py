"""Continue ink that has no ends, such as that of `axvline`, on axes that hold nothing else.

Such ink does not move the limits along its length, so they are no statement about where it holds.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from msgspec.structs import replace

from grader.checks.plots import ink
from grader.checks.plots.frame import Frame
from grader.protocol.plots import Paths, Plot, is_rectangle

_ON_EDGE = 1e-6


def continued(plots: Sequence[Plot], over: np.ndarray) -> list[Plot]:
    """Give the plots, those with only endless ink as they would look with `over` in view."""
    return [_widened(plot, over) if _is_endless(plot.whole or plot) else plot for plot in plots]


def _is_endless(plot: Plot) -> bool:
    if not plot.paths or ink.has_ink(replace(plot, paths=())):
        return False
    return all(way.any(axis=1).all() for paths in plot.paths for way in _ways_out(paths, plot))


def _ways_out(paths: Paths, plot: Plot) -> Iterator[np.ndarray]:
    """Give for each path the direction in which each vertex leaves the axes, or else zeros."""
    frame = Frame.of_axes(plot)
    for xy in paths.each():
        shares = frame.shares(xy)
        on_edge = abs(abs(shares - 0.5) - 0.5) < _ON_EDGE
        if len(xy) == 2 and on_edge.any(axis=1).all() and frame.holds(xy).all():
            run = shares - shares[::-1]
            yield run / max(abs(run).max(), _ON_EDGE)
        elif is_rectangle(xy):
            yield np.sign(shares - 0.5) * (on_edge.all(axis=0) & (np.ptp(shares, axis=0) > 0.5))
        else:
            yield np.zeros_like(shares)


def _widened(plot: Plot, over: np.ndarray) -> Plot:
    frame = Frame.of_axes(plot)
    data = frame.shares(Frame.around(over, frame.logs).data(np.eye(2)))
    corners = np.array([data.min(axis=0, initial=0), data.max(axis=0, initial=1)])
    far = 2 * np.ptp(corners, axis=0).max()

    def longer(paths: Paths) -> Paths:
        ways = np.concatenate([ink.NO_XY, *_ways_out(paths, plot)])
        return replace(paths, xy=frame.data(frame.shares(paths.xy) + far * ways))

    (left, bottom), (right, top) = frame.data(corners).tolist()
    return replace(
        plot,
        paths=tuple(map(longer, plot.paths)),
        xlim=(left, right),
        ylim=(bottom, top),
        whole=plot.whole and _widened(plot.whole, over),
    )
