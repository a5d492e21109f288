"""Convert data coordinates to fractions of a box, on linear or logarithmic axes."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from grader.checks.verdict import CheckFault
from grader.protocol.plots import Plot

Logs = tuple[bool, bool]
_FAR = 1e9


def logs_of(plot: Plot) -> Logs:
    return plot.xscale == "log", plot.yscale == "log"


@dataclass(frozen=True)
class Frame:
    """A box in the data, whose corners are at (0, 0) and (1, 1)."""

    logs: Logs
    low: np.ndarray
    size: np.ndarray

    @classmethod
    def around(cls, points: Any, logs: Logs) -> "Frame":
        """Make the smallest box that holds the points. One with no width gets a little."""
        xy = np.asarray(points, float)
        if xy.ndim != 2 or xy.shape[1] != 2 or not np.isfinite(xy).all(axis=1).any():
            raise CheckFault("A plot check needs its points as rows of x and y.")
        xy = xy[np.isfinite(xy).all(axis=1)]
        showable = ((xy > 0) | ~np.array(logs)).all(axis=1)
        xy = _scaled(xy[showable] if showable.any() else xy, logs)
        low, size = xy.min(axis=0), np.ptp(xy, axis=0)
        return cls(logs, low, np.where(size > 0, size, np.where(low != 0, abs(low), 1.0)))

    @classmethod
    def of_axes(cls, plot: Plot) -> "Frame":
        return cls.around(np.nan_to_num(np.c_[plot.xlim, plot.ylim]), logs_of(plot))

    def shares(self, xy: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            return np.asarray((_scaled(xy, self.logs) - self.low) / self.size).clip(-_FAR, _FAR)

    def data(self, shares: np.ndarray) -> np.ndarray:
        xy = np.array(self.low + shares * self.size)
        for axis in np.flatnonzero(self.logs):
            xy[..., axis] = 10 ** xy[..., axis].clip(-300, 300)
        return xy

    def holds(self, xy: np.ndarray, margin: float = 0.005) -> np.ndarray:
        return np.asarray((abs(self.shares(xy) - 0.5) <= 0.5 + margin).all(axis=-1))


def lattice(count: int, inset: float = 0.0) -> np.ndarray:
    """Give evenly spread shares of a box: rows by columns by x and y."""
    side = np.linspace(inset, 1 - inset, count)
    return np.stack(np.meshgrid(side, side), axis=-1)


def _scaled(xy: np.ndarray, logs: Logs) -> np.ndarray:
    return np.where(logs, np.log10(np.maximum(xy, 1e-300)), xy) if any(logs) else xy
