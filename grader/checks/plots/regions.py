"""Judge decision regions by the colour that the plot has where each class is predicted."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from grader.checks.plots import ink, sampling
from grader.checks.plots.frame import Frame, Logs, lattice
from grader.checks.plots.infinite_lines import continued
from grader.checks.plots.paint import Paint
from grader.checks.plots.surface import Field, out_of_scale
from grader.checks.plots.visibility import Picture, is_shown
from grader.checks.verdict import Mistake, Unsure, Wrong
from grader.protocol.plots import Plot

_WHAT = "the decision regions"
_GRID = 44
_PLACES = lattice(_GRID, inset=0.01).reshape(-1, 2)
_AGREED, _NEARLY = 0.98, 0.94
"""Shares of the places, away from any boundary, that have their class's colour."""


class _Regions:
    """The class that is predicted at each of `_PLACES`, across the points `over`."""

    def __init__(self, predict: Field, over: np.ndarray) -> None:
        self.over = over

        @functools.cache
        def classes(logs: Logs) -> np.ndarray:
            labels = np.ravel(predict(Frame.around(over, logs).data(_PLACES)))
            if len(labels) != len(_PLACES):
                raise Wrong(
                    "The plot cannot be judged: its model gives no class per point.",
                    code="model-unusable",
                )
            return np.asarray(np.unique(labels.astype(str), return_inverse=True)[1])

        self.classes = classes


class _Colouring:
    """A picture's colours, beside the classes that they should stand for."""

    def __init__(self, picture: Picture, regions: _Regions) -> None:
        self.picture, self.frame = picture, Frame.around(regions.over, picture.frame.logs)
        xy, self.classes = self.frame.data(_PLACES), regions.classes(picture.frame.logs)
        paint = Paint(picture.plot, picture.dots_apart_from(regions.over))
        self.colours, self.painted = paint.colours(xy)
        self.in_view = picture.in_view(xy) & picture.has_room_for(xy)
        grid = np.pad(self.classes.reshape(_GRID, _GRID), 1, "edge")
        around = np.lib.stride_tricks.sliding_window_view(grid, (3, 3))
        self.at_boundary = (np.ptp(around, axis=(2, 3)) > 0).ravel()

    def agreement(self, among: np.ndarray | bool = True) -> float:
        """Give the share of places that have their class's colour: 0 if two classes share one."""
        inner = np.flatnonzero(self.in_view & ~self.at_boundary & among)
        if self.in_view.mean() < 0.6 or not self.painted[inner].any():
            return 0.0
        usual, agreeing = [], []
        for rows in ink.groups(self.classes[inner]):
            colours = self.colours[inner[rows]]
            usual.append(np.median(colours, axis=0))
            agreeing.append(abs(colours - usual[-1]).max(axis=1) < 0.02)
        gaps = abs(np.array(usual)[:, None] - usual).max(axis=2) + np.eye(len(usual))
        lost = any(len(each) > 10 and each.mean() < 0.7 for each in agreeing)
        if lost or gaps.min() < self.picture.least_contrast:
            return 0.0
        return float(np.concatenate(agreeing).mean())

    def is_shaded_by_class(self) -> bool:
        """Tell whether each of many colours belongs to one class, as with probabilities."""
        inner = np.flatnonzero(self.in_view & ~self.at_boundary)
        if self.in_view.mean() < 0.6 or self.painted.mean() < 0.9 or not self.at_boundary.any():
            return False
        shades = np.round(self.colours[inner] * 100) @ [1, 101, 101**2]
        shades_of = ink.groups(shades)
        agreeing = sum(np.bincount(self.classes[inner[rows]]).max() for rows in shades_of)
        return len(shades_of) > self.classes.max() + 2 and agreeing >= _AGREED * len(inner)

    def is_outlined(self) -> bool:
        """Tell whether lines run along the boundaries between the classes."""
        paths = self.picture.paths
        paths = ink.some_paths(paths, paths.pens.edge[:, 3] > 0)
        places, vertex, _ = sampling.along(paths, self.frame)
        owner, boundary = paths.owner[vertex], _PLACES[self.at_boundary]
        seen = self.picture.sees(self.frame.data(places), ink.some_pens(paths.pens, owner))
        places, owner = places[seen], owner[seen]
        near = np.isfinite(ink.distances(places, boundary, 1 / _GRID))
        following = (np.bincount(owner, near) >= 0.9 * np.bincount(owner))[owner]
        if not len(boundary) or near.sum() < len(near) / 3:
            return False
        return bool(
            np.isfinite(ink.distances(boundary, places[following], 2 / _GRID)).mean() >= 0.85
        )


def require_regions(
    plots: Sequence[Plot], predict: Field, over: Any, filled: bool, mistakes: Sequence[Mistake]
) -> None:
    """Require a colour for each predicted class or, unless they must be `filled`, outlines."""
    over = np.asarray(over, float)
    right = _Regions(predict, over)

    def shows(picture: Picture, regions: _Regions) -> bool:
        colouring = _Colouring(picture, regions)
        if regions is not right and not colouring.at_boundary.any():
            return False
        if colouring.agreement() >= _AGREED:
            return True
        return colouring.is_outlined() and (not filled or colouring.is_shaded_by_class())

    if any(shows(Picture(plot), right) for plot in plots):
        return
    plots = continued(plots, over)
    swapped = Mistake(
        lambda xy: predict(xy[:, ::-1]),
        f"The plot has {_WHAT} with x and y swapped.",
        code="x-and-y-swapped",
    )
    wrong = ((mistake, _Regions(mistake.value, over)) for mistake in (*mistakes, swapped))
    if is_shown(plots, shows, right, _WHAT, wrong):
        return
    colourings = [_Colouring(Picture(plot), right) for plot in plots]
    for each in colourings:
        if each.is_shaded_by_class():
            raise Unsure("The shading follows the classes, but gives each of them many colours.")
        if each.painted.mean() > 0.9 and each.agreement() >= _NEARLY:
            raise Unsure("The regions are nearly right, as they would be on a coarse grid.")
    raise _astray(colourings, over)


def _astray(colourings: Sequence[_Colouring], over: np.ndarray) -> Wrong:
    plots = [each.picture.plot for each in colourings]
    best = max(colourings, key=lambda each: each.painted.sum(), default=None)
    has_fills = any(plot.images or any(c.filled for c in plot.contours) for plot in plots)
    if not has_fills and any(each.is_outlined() for each in colourings):
        return Wrong("The regions are outlined, but not filled.", credit=1 / 2, code="not-filled")
    if best is None or not (has_fills or best.painted.mean() > 0.5):
        return Wrong(
            f"The plot does not show {_WHAT}.",
            help="Fill them with `contourf` or `pcolormesh`.",
            code="not-drawn",
        )
    if wrong := out_of_scale(plots, over):
        return wrong
    if best.painted.mean() < 0.9:
        share = "only part" if best.painted.any() else "none"
        return Wrong(
            f"The plot colours {share} of the area where the data lie.",
            help="The colours should reach from the smallest to the largest value of each feature.",
            code="area-uncoloured",
        )
    if np.ptp(best.colours[best.painted], axis=0).max() < best.picture.least_contrast:
        return Wrong(
            "The plot has one colour across all the data, so no regions can be seen.",
            code="one-colour",
        )
    return Wrong(
        "The colours of the plot do not match the classes that are predicted.",
        named=False,
        code="other-regions",
    )
