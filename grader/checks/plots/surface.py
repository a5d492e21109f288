"""Evaluate a function of x and y once on a grid, and interpolate it."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from grader.checks.plots import ink
from grader.checks.plots.curves import numbers_from
from grader.checks.plots.frame import Frame, lattice
from grader.checks.verdict import Wrong
from grader.protocol.plots import Plot

Field = Callable[[np.ndarray], Any]
"""From rows of x and y to a number or label for each."""


class Surface:
    """Places are shares of the frame."""

    def __init__(self, function: Field, frame: Frame, count: int) -> None:
        self._places, self._count = lattice(count), count
        found = numbers_from(function(frame.data(self._places).reshape(-1, 2)), count**2)
        finite = found[np.isfinite(found)] if np.isfinite(found).any() else np.zeros(1)
        self.low, self.high = float(finite.min()), float(finite.max())
        self._heights = np.nan_to_num(found, nan=self.high).clip(self.low, self.high)
        self._heights = self._heights.reshape(count, count)
        self._slopes = np.hypot(*np.gradient(self._heights, 1 / (count - 1)))

    def heights(self, places: np.ndarray) -> np.ndarray:
        return self._between(self._heights, places)

    def slopes(self, places: np.ndarray) -> np.ndarray:
        return np.asarray(np.maximum(self._between(self._slopes, places), 1e-100))

    def crossings(self, level: float) -> np.ndarray:
        """Give places all along a level."""
        found = []
        for heights, places in (
            (self._heights, self._places),
            (self._heights.T, self._places.swapaxes(0, 1)),
        ):
            crossed = (heights[1:] > level) != (heights[:-1] > level)
            before, after = heights[:-1][crossed], heights[1:][crossed]
            part = ((level - before) / (after - before))[:, None]
            found.append(places[:-1][crossed] * (1 - part) + places[1:][crossed] * part)
        return np.concatenate(found)

    @property
    def is_rough(self) -> bool:
        """Tell whether the function bends too sharply for this grid to follow."""
        bends = max(abs(np.diff(self._heights, 2, axis)).max() for axis in (0, 1))
        return bool(bends > 0.25 * (self.high - self.low))

    def _between(self, table: np.ndarray, places: np.ndarray) -> np.ndarray:
        scaled = places.clip(0, 1) * (self._count - 1)
        cell = np.minimum(scaled.astype(int), self._count - 2)
        (column, row), (right, up) = cell.T, (scaled - cell).T
        below = row * self._count + column
        lower, upper = (
            table.take(at) * (1 - right) + table.take(at + 1) * right
            for at in (below, below + self._count)
        )
        return np.asarray(lower * (1 - up) + upper * up)


def out_of_scale(plots: Sequence[Plot], over: np.ndarray) -> Wrong | None:
    """Say so if a grid is drawn far larger than the data, as when its x and y are left out."""
    corners = [c.xy for plot in plots for c in plot.contours]
    corners += [image.centres[[0, -1], [0, -1]] for plot in plots for image in plot.images]
    drawn = np.concatenate([ink.NO_XY, *corners])
    if not len(drawn) or (np.ptp(drawn, axis=0) <= 8 * np.ptp(over, axis=0)).any():
        return None
    return Wrong(
        "What is drawn spans coordinates far beyond the data's, and does not match it there.",
        help="A grid needs its x and y along with its values, or an `extent`.",
        code="out-of-scale",
    )
