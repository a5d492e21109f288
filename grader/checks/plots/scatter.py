"""Judge scatter plots by where markers can be seen, and which of them look alike."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace

from grader.checks.plots import ink
from grader.checks.plots.density import shows_density
from grader.checks.plots.frame import Frame
from grader.checks.plots.visibility import Obstacle, Picture, is_shown, with_values
from grader.checks.verdict import CheckFault, Mistake, Unsure, Wrong
from grader.protocol.plots import Marks, Pens, Plot

_SEEN = 0.9
"""The share of the points that must be seen. Limits may cut off a few."""
_ROUGHLY = 0.05
_OTHER_COLOUR, _OTHER_SIZE = 0.08, 1.15
"""How much markers must differ to be told apart."""


class _Scatter:
    """A picture's markers, matched with the points that they should stand for."""

    def __init__(self, picture: Picture, xy: np.ndarray) -> None:
        self.picture, self.marks = picture, _markers(picture)
        frame = Frame.around(xy, picture.frame.logs)
        self.wanted, self.drawn = frame.shares(xy), frame.shares(self.marks.xy)
        self.reach = min(1e-3, 0.03 / np.sqrt(len(xy)))
        self.on_points = self.near(self.drawn, self.wanted)
        self.complete = bool(self.near(self.wanted, self.drawn).all())

    def near(self, points: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return np.asarray(np.isfinite(ink.distances(points, targets, self.reach)))

    def seen(self) -> np.ndarray:
        """Tell for each marker whether it can be seen."""
        seen = self.picture.sees_marks(self.marks)
        return seen if Obstacle.COVER in self.picture.overlooked else seen & ~_buried(self.marks)

    def share_with(self, markers: np.ndarray, points: np.ndarray | slice = slice(None)) -> float:
        """Give the share of `points` that have one of `markers`."""
        return float(self.near(self.wanted[points], self.drawn[markers]).mean())

    def unlike(self, markers: np.ndarray, others: np.ndarray) -> np.ndarray:
        """Keep those of `markers` that look like none of `others`."""
        if not markers.any() or not others.any():
            return markers
        looks = ink.looks(self.marks.pens)
        pens = ink.some_pens(self.marks.pens, np.unique(looks, return_index=True)[1])
        if Obstacle.FAINTNESS in self.picture.overlooked:
            face, edge = (np.c_[c[:, :3], 255 * (c[:, 3] > 0)] for c in (pens.face, pens.edge))
            pens = replace(pens, face=face.astype(np.uint8), edge=edge.astype(np.uint8))
        traits = _traits(pens, self.picture.plot.background)
        gaps = ink.tree_of(traits[np.unique(looks[others])]).query(traits, p=np.inf)[0]
        return np.asarray(markers & (gaps >= 1)[looks])


def require_points(plots: Sequence[Plot], xy: Any, what: str, mistakes: Sequence[Mistake]) -> None:
    """Require markers on these points, of a look that no other marker has."""
    points = _rows(xy)
    swapped = Mistake(
        points[:, ::-1], f"The plot has {what} with x and y swapped.", code="x-and-y-swapped"
    )
    if is_shown(
        plots, _stand_out, points, f"markers for {what}", with_values((*mistakes, swapped))
    ):
        return
    if any(_Scatter(Picture(plot), points).complete for plot in plots):
        raise Wrong(
            f"The plot does not set {what} apart by a marker, size or colour of their own.",
            help="Draw them in a way that no other point is drawn.",
            code="not-set-apart",
        )
    raise _absent(plots, points, what)


def require_classes(plots: Sequence[Plot], xy: Any, labels: Any) -> None:
    """Require a marker on every point, with a look for each class, rightly named if named."""
    points, labels = _rows(xy), np.ravel(labels)
    if len(labels) != len(np.asarray(xy)):
        raise CheckFault("shows_classes needs a label for each point.")
    names, classes = np.unique(
        labels[np.isfinite(np.asarray(xy, float)).all(1)], return_inverse=True
    )
    misnamed = []

    def shows(picture: Picture, points: np.ndarray) -> bool:
        scatter = _Scatter(picture, points)
        if (markers := _of_each_class(scatter, classes)) is None:
            return False
        misnamed.append(_is_misnamed(scatter, markers, names))
        return not misnamed[-1]

    swapped = Mistake(
        points[:, ::-1],
        "The plot has the points with x and y swapped.",
        1 / 2,
        code="x-and-y-swapped",
    )
    if is_shown(plots, shows, points, "markers for the points", with_values([swapped])):
        return
    if any(misnamed):
        raise Wrong(
            "The legend gives a class the name of another.", credit=1 / 2, code="classes-misnamed"
        )
    if complete := [s for plot in plots if (s := _Scatter(Picture(plot), points)).complete]:
        alike = not any(ink.looks(s.marks.pens)[s.on_points].std() for s in complete)
        raise Wrong(
            "All points look alike, so the classes cannot be told apart."
            if alike
            else "Points of different classes look alike, so the classes cannot be told apart.",
            help="Give each class a colour or marker of its own, by the points' labels.",
            code="classes-alike",
        )
    if len(plots) > 1 and all(
        any(_stand_out(Picture(plot), points[classes == at]) for plot in plots)
        for at in range(len(names))
    ):
        raise Unsure("The classes are drawn in separate plots.")
    raise _absent(plots, points, "the points")


def _stand_out(picture: Picture, xy: Any) -> bool:
    scatter = _Scatter(picture, _rows(xy))
    if not scatter.complete:
        return False
    seen = scatter.seen()
    own = scatter.unlike(scatter.on_points, seen & ~scatter.on_points)
    return scatter.share_with(own) == 1 and scatter.share_with(own & seen) >= _SEEN


def _of_each_class(scatter: _Scatter, classes: np.ndarray) -> list[np.ndarray] | None:
    """Find the markers that only one class has, if every class can be seen by them."""
    if not scatter.complete:
        return None
    seen, members = scatter.seen(), ink.groups(classes)
    on_class = [scatter.near(scatter.drawn, scatter.wanted[rows]) for rows in members]
    # Where points of two classes coincide, one marker hides the other.
    shared = np.sum(on_class, axis=0) > 1
    found = [scatter.unlike(on, seen & scatter.on_points & ~on) for on in on_class]
    for markers, rows in zip(found, members, strict=True):
        if scatter.share_with(markers | shared, rows) < 1:
            return None
        if scatter.share_with((markers | shared) & seen, rows) < _SEEN - 1 / len(rows) ** 2:
            return None
    return [markers & ~shared for markers in found]


def _is_misnamed(scatter: _Scatter, markers: list[np.ndarray], names: np.ndarray) -> bool:
    """Tell whether the legend names every class, and one beside the marker of another."""
    words = [f"{name:g}" if isinstance(name, float) else str(name) for name in names.tolist()]
    keys, pens = scatter.picture.plot.keys, scatter.marks.pens
    patterns = [rf"(?<![\w.-]){re.escape(word)}(?![\w.])" for word in words]
    named = [[key for key in keys if re.search(p, key.text, re.IGNORECASE)] for p in patterns]
    if not all(named) or len({key for some in named for key in some}) < sum(map(len, named)):
        return False
    for at, some in enumerate(named):
        for key in some:
            same = (ink.main_colours(pens) == key.colour).all(axis=1)
            owners = [n for n, own in enumerate(markers) if (own & same).any()]
            if len(owners) > 1:
                owners = [n for n in owners if (markers[n] & same & (pens.form == key.form)).any()]
            if owners and at not in owners:
                return True
    return False


def _absent(plots: Sequence[Plot], points: np.ndarray, what: str) -> Wrong:
    """Say what there is instead. A density, or markers only roughly in place, go to a person."""
    for plot in plots:
        # Behind markers that given code drew, shading stands for something else.
        is_marked = plot.whole and _Scatter(Picture(plot.whole), points).complete
        if not is_marked and shows_density(Picture(plot), points):
            raise Unsure(f"The plot seems to show how densely {what} lie, with no marker for each.")
    scatters = [_Scatter(Picture(plot), points) for plot in plots]
    for scatter in scatters:
        calls = scatter.marks.pens.order
        for rows in (np.arange(len(calls)), *ink.groups(calls)[:20]):
            pairs = (scatter.wanted, scatter.drawn[rows]), (scatter.drawn[rows], scatter.wanted)
            beside = all(np.isfinite(ink.distances(a, b, _ROUGHLY)).all() for a, b in pairs)
            if beside and scatter.on_points[rows].mean() < 0.5:
                raise Unsure(f"The markers are near {what} but not on them, as after jitter.")
    if any(s.on_points.sum() > max(1, min(len(points), len(s.drawn)) / 4) for s in scatters):
        return Wrong(
            f"The plot has markers on only some of {what}.", named=False, code="points-missing"
        )
    if any(plot.points for plot in plots):
        return Wrong(
            f"The plot has markers, but does not show {what}.", named=False, code="other-points"
        )
    return Wrong(
        f"The plot does not show {what}.",
        help="Mark them, with `scatter` for example.",
        code="not-drawn",
    )


def _rows(xy: Any) -> np.ndarray:
    rows = np.asarray(xy, float)
    rows = rows.reshape(-1, 2) if rows.shape == (2,) or rows.shape[1:] == (2, 1) else rows
    return rows[np.isfinite(rows).all(axis=1)] if rows.ndim == 2 else rows


def _markers(picture: Picture) -> Marks:
    """Give the marks, and with them the small closed shapes, such as a circle around a point."""
    paths = picture.paths
    first = np.flatnonzero(paths.starts)
    if not len(first):
        return picture.marks
    last, shares = np.append(first[1:], len(paths.xy)) - 1, picture.frame.shares(paths.xy)
    low, high = np.minimum.reduceat(shares, first), np.maximum.reduceat(shares, first)
    closed = (paths.xy[first] == paths.xy[last]).all(axis=1) & np.isnan(
        paths.levels[paths.owner[first]]
    )
    small = closed & ((high - low).max(axis=1) < 0.25) & ((high - low).min(axis=1) > 0)
    pens = ink.some_pens(paths.pens, paths.owner[first[small]])
    radius = ((high - low)[small] * picture.plot.inches).max(axis=1, initial=0) * 72 / 2
    corners = np.minimum(last - first, 9)[small].astype(np.int32)
    pens = Pens(pens.order, pens.face, pens.edge, radius.astype(np.float32), corners)
    shapes = Marks(0, picture.frame.data((low + high)[small] / 2), pens)
    return ink.joined_marks([picture.marks, shapes])


def _buried(marks: Marks) -> np.ndarray:
    """Tell for each marker whether a later, opaque one in the same place hides all of it."""
    pens, buried = marks.pens, np.zeros(len(marks.xy), bool)
    rows = np.lexsort((pens.order, *marks.xy.T))
    for later in range(1, 4):
        under, over = rows[:-later], rows[later:]
        needed = pens.size[under] * np.where(pens.form[under] == pens.form[over], 0.95, 1.5)
        same = (marks.xy[under] == marks.xy[over]).all(axis=1)
        buried[under] |= same & (pens.face[over, 3] == 255) & (pens.size[over] >= needed)
    return buried


def _traits(pens: Pens, background: tuple[float, float, float]) -> np.ndarray:
    """Describe each pen by numbers, of which one differs by 1 for pens that can be told apart."""
    face = background + (pens.face[:, :3] / 255 - background) * pens.face[:, 3:] / 255
    edge = face + (pens.edge[:, :3] / 255 - face) * pens.edge[:, 3:] / 255
    size = np.log(np.nan_to_num(pens.size).clip(0.1, 1e4)) / np.log(_OTHER_SIZE)
    return np.asarray(np.c_[face / _OTHER_COLOUR, edge / _OTHER_COLOUR, size, 2.0 * pens.form])
