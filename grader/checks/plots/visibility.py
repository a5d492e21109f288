"""Decide which of a plot's ink is visible, and explain why the rest is not."""

import enum
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from grader.checks.plots import ink
from grader.checks.plots.frame import Frame
from grader.checks.plots.paint import Paint
from grader.checks.verdict import Mistake, Unsure, Wrong
from grader.protocol.plots import Marks, Paths, Pens, Plot

CLEAR, FAINT = 0.04, 0.003
"""Differences of colour, from 0 to 1: one that anybody sees, and one that nobody does."""
_SLIVER = 0.01
"""A share of an axis in which no shape can be made out."""


class Obstacle(enum.Flag):
    """What can keep ink from being seen."""

    NONE = 0
    LIMITS = enum.auto()
    COVER = enum.auto()
    FAINTNESS = enum.auto()
    SMALLNESS = enum.auto()
    COLOUR = enum.auto()
    ALL = LIMITS | COVER | FAINTNESS | SMALLNESS | COLOUR


_REASONS = {
    Obstacle.LIMITS: (
        "The plot has {}, but wholly or partly outside the limits of the axes.",
        "Look at `xlim` and `ylim`.",
        "outside-the-limits",
    ),
    Obstacle.COVER: (
        "The plot has {}, but wholly or partly covered by something that is painted later.",
        "Draw filled areas first, or give them an `alpha`.",
        "covered",
    ),
    Obstacle.COLOUR: (
        "The plot has {}, but wholly or partly in a size or colour that cannot be seen there.",
        "Use a colour that shows against what lies beneath.",
        "invisible",
    ),
    Obstacle.ALL: ("The plot has {}, but wholly or partly out of sight.", "", "out-of-sight"),
}


class Picture:
    """A plot as a reader sees it, or would but for the obstacles that are overlooked."""

    def __init__(self, plot: Plot, overlooked: Obstacle = Obstacle.NONE) -> None:
        self.plot, self.overlooked, self.frame = plot, overlooked, Frame.of_axes(plot)

    @cached_property
    def marks(self) -> Marks:
        return ink.joined_marks(self.plot.marks)

    @cached_property
    def paths(self) -> Paths:
        return ink.joined_paths(self.plot.paths)

    @cached_property
    def paint(self) -> Paint:
        """Give the fills of the whole plot: given code's may lie beneath an answer, or over it."""
        return Paint(self.plot.whole or self.plot)

    def in_view(self, xy: np.ndarray) -> np.ndarray:
        return np.asarray(self.frame.holds(xy) | (Obstacle.LIMITS in self.overlooked))

    def has_room_for(self, xy: np.ndarray) -> bool:
        """Tell whether the axes' scales leave these places apart, unless they hardly differ."""
        if Obstacle.SMALLNESS in self.overlooked or not len(xy):
            return True
        alike = np.ptp(xy, axis=0) <= 0.2 * abs(xy).max(axis=0)
        return bool((alike | (np.ptp(self.frame.shares(xy), axis=0) >= _SLIVER)).all())

    def sees(self, xy: np.ndarray, pens: Pens) -> np.ndarray:
        """Tell for each place whether the ink that its pen puts there can be seen."""
        beneath, through = self.paint.around(xy, pens.order)
        face, edge = (
            abs(colour[:, :3] / 255 - beneath).max(axis=1, initial=0) * colour[:, 3] / 255
            for colour in (pens.face, pens.edge)
        )
        contrast = np.maximum(face, edge * (pens.size > 0))
        if Obstacle.COLOUR in self.overlooked:
            contrast = np.ones(len(xy))
        if Obstacle.COVER not in self.overlooked:
            contrast = contrast * through
        return np.asarray(self.in_view(xy) & (contrast >= self.least_contrast))

    def sees_marks(self, marks: Marks) -> np.ndarray:
        sized = (marks.pens.size >= 0.1) | (Obstacle.COLOUR in self.overlooked)
        return np.asarray(self.sees(marks.xy, marks.pens) & sized)

    @property
    def least_contrast(self) -> float:
        return FAINT if Obstacle.FAINTNESS in self.overlooked else CLEAR

    def dots_apart_from(self, points: np.ndarray) -> Marks:
        """Give the markers that do not stand for any of these data points."""
        if not len((marks := self.marks).xy):
            return marks
        frame = Frame.around(points, self.frame.logs)
        places = frame.shares(points[np.isfinite(points).all(axis=1)])
        apart = np.isinf(ink.distances(frame.shares(marks.xy), places, 1e-6))
        return ink.some_marks(marks, apart & (marks.pens.form >= 0))


def is_shown(
    plots: Sequence[Plot],
    shows: Callable[[Picture, Any], bool],
    right: Any,
    what: str,
    mistakes: Iterable[tuple[Mistake, Any]] = (),
) -> bool:
    """Tell whether a plot shows `right`, and raise if it is clear why none does.

    It is clear if one would but for an obstacle, or if one shows the value beside a mistake.
    """
    pictures = [Picture(plot) for plot in plots]
    if any(shows(picture, right) for picture in pictures):
        return True
    hidden = [plot for plot in plots if shows(Picture(plot, Obstacle.ALL), right)]
    for obstacle, word in ((Obstacle.FAINTNESS, "faint"), (Obstacle.SMALLNESS, "small")):
        if any(shows(Picture(plot, obstacle), right) for plot in hidden):
            raise Unsure(f"The plot has {what}, but perhaps too {word} to be made out.")
    for obstacle, (reason, advice, code) in _REASONS.items():
        if any(shows(Picture(plot, obstacle), right) for plot in hidden):
            raise Wrong(reason.format(what), help=advice, code=code)
    for mistake, wrong in mistakes:
        if wrong is not None and any(shows(picture, wrong) for picture in pictures):
            raise mistake.found()
    return False


def with_values(mistakes: Iterable[Mistake]) -> Iterable[tuple[Mistake, Any]]:
    """Pair each mistake with its value, which is only worked out when it is needed."""
    return ((mistake, mistake.wrong_value()) for mistake in mistakes)
