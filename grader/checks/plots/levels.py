"""Judge boundaries and isolevels: lines, rows of dots or edges of colour that keep to a level."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace

from grader.checks.plots import ink, sampling
from grader.checks.plots.frame import Frame, Logs, lattice
from grader.checks.plots.infinite_lines import continued
from grader.checks.plots.pieces import (
    Trace,
    along_paths,
    between_colours,
    by_level,
    measured,
    of_dots,
)
from grader.checks.plots.surface import Field, Surface, out_of_scale
from grader.checks.plots.visibility import Picture, is_shown
from grader.checks.verdict import Mistake, Unsure, Wrong
from grader.protocol.plots import Pens, Plot

# Lengths are shares of the data's extent.
REACH = 0.012
"""How far from its true place a line may be drawn."""
_BROAD = 0.045
"""How far dots, steps or a band may spread to either side of it."""
_COVERED = 0.6
"""The share of a level's length that must be drawn."""
_MOST_LEVELS = 12
_CROWD = 3
"""Among so many other levels, drawn alike, one cannot be picked out. Two margins are no crowd."""
_GRID, _FINE_GRID, _TILES = 40, 130, 8


class _Levels:
    """The levels of one function that should be drawn. With none, any will do."""

    def __init__(
        self, function: Field, over: np.ndarray, levels: Sequence[float], reach: float, grid: int
    ) -> None:
        self.function, self.over, self.levels, self.reach = function, over, levels, reach

        @functools.cache
        def surface(logs: Logs) -> Surface:
            return Surface(function, Frame.around(over, logs), grid)

        self.surface = surface

    def found_in(self, picture: Picture) -> list[bool | None]:
        """Tell for each level whether it is drawn. None is for one that the data's box lacks."""
        frame, surface = (
            Frame.around(self.over, picture.frame.logs),
            self.surface(picture.frame.logs),
        )
        if not picture.has_room_for(frame.data(np.eye(2))):
            return [False]
        pieces: list[Trace] = []
        for source in (along_paths, of_dots, between_colours):
            for trace in measured([*source(picture, frame, self.over)], surface):
                pieces += by_level(trace) if trace.loose else [trace]
            found = [self._has(level, pieces, picture, frame) for level in self.levels]
            found = found or [self._has_any(pieces, picture, frame)]
            if False not in found:
                break
        return found

    def without_crowds(self, plot: Plot) -> Plot:
        """Leave out the lines and bands that are drawn just as those of many other levels."""
        picture = Picture(plot)
        pens = picture.paths.pens
        calls, looks = pens.order, ink.looks(pens)
        groups = [g for g in (*ink.groups(calls), *ink.groups(looks)) if len(g) > _CROWD]
        if not groups:
            return plot
        heights, crowded = self._other_levels(picture), np.zeros(len(calls), bool)
        surface, is_other = self.surface(picture.frame.logs), np.isfinite(heights)
        styles = _styles(pens)
        for group in groups:
            others = group[is_other[group]]
            steps = np.diff(np.sort(heights[others])) > 0.01 * (surface.high - surface.low)
            if np.count_nonzero(steps) + 1 >= _CROWD:
                crowded[group] |= np.isin(styles[group], styles[others])
        if not crowded.any():
            return plot
        rest = ink.some_paths(picture.paths, ~crowded)
        return replace(plot, paths=(rest,), whole=plot.whole or plot)

    def _other_levels(self, picture: Picture) -> np.ndarray:
        """Give for each path a level that it follows, far from those asked for. NaN for none."""
        frame, surface = (
            Frame.around(self.over, picture.frame.logs),
            self.surface(picture.frame.logs),
        )
        wanted = np.concatenate([surface.crossings(level) for level in self.levels])
        heights = np.full(len(picture.paths.levels), np.nan)
        for trace in measured(
            [p for p in along_paths(picture, frame, self.over) if not p.loose], surface
        ):
            level = float(np.median(trace.heights))
            is_far = np.isinf(ink.distances(trace.places, wanted, _BROAD)).mean() > 0.5
            if is_far and self._keeps(trace, level, surface):
                heights[trace.path] = level
        return heights

    def _has(
        self, level: float, pieces: list[Trace], picture: Picture, frame: Frame
    ) -> bool | None:
        surface = self.surface(frame.logs)
        wanted = surface.crossings(level)
        # Limits may leave out the rim of the data.
        if picture.in_view(frame.data(lattice(10))).mean() >= 0.5:
            wanted = wanted[picture.in_view(frame.data(wanted))]
        if len(wanted) < 3:
            return None
        drawn = [piece.places for piece in pieces if self._keeps(piece, level, surface)]
        gaps = ink.distances(wanted, np.concatenate([ink.NO_XY, *drawn]), _BROAD + self.reach)
        return bool(np.isfinite(gaps).mean() >= _COVERED)

    def _has_any(self, pieces: list[Trace], picture: Picture, frame: Frame) -> bool | None:
        surface = self.surface(frame.logs)
        asked = picture.paths.levels[np.isfinite(picture.paths.levels)]
        # A poor model may never reach the levels that were asked of `contour`.
        if len(asked) and not pieces and all(len(surface.crossings(at)) < 3 for at in asked):
            return None
        pieces = sorted(pieces, key=lambda piece: -len(piece.places))
        lengths = [0 if piece.loose else len(piece.places) for piece in pieces]
        # Among many lines of another function, one may keep to a level by chance.
        lacking, levels = sum(lengths) / 3, []
        for piece, length in zip(pieces, lengths, strict=True):
            if self._keeps(piece, level := float(np.median(piece.heights)), surface):
                lacking -= length
                levels.append(level)
            if lacking <= 0 and len(levels) >= _MOST_LEVELS:
                break
        tried = levels[:_MOST_LEVELS] if lacking <= 0 else []
        return any(self._has(level, pieces, picture, frame) for level in tried)

    def _keeps(self, piece: Trace, level: float, surface: Surface) -> bool:
        """Tell whether a piece stays close to a level, and is centred on it all along."""
        places, rise = piece.places, piece.heights - level
        # Where the function is flat, a tiny error in its value moves a level far.
        slack = 0.4 * self.reach * (surface.high - surface.low)
        off = np.sign(rise) * np.maximum(abs(rise) - slack, 0) / piece.slopes
        close = abs(off) <= max(_BROAD, self.reach)
        if np.count_nonzero(close) < 0.85 * len(close):
            return False
        tile = (places[close].clip(0, 0.999) * _TILES).astype(int) @ [1, _TILES]
        off = off[close]
        centre = (np.bincount(tile, off) / np.maximum(np.bincount(tile), 1))[tile]
        return bool(np.mean(abs(centre) <= self.reach + np.std(off - centre)) >= 0.85)


def require_isolevels(
    plots: Sequence[Plot],
    function: Field,
    over: Any,
    levels: Sequence[float],
    reach: float,
    what: str,
    mistakes: Sequence[Mistake],
) -> None:
    """Require ink that follows level sets of `function`: those at `levels`, or else any."""
    right = _Levels(function, np.asarray(over, float), list(levels), reach, _GRID)
    _require_drawn(plots, right, what, mistakes)
    clear = [right.without_crowds(plot) for plot in plots] if right.levels else plots
    crowded = [plot for plot, left in zip(plots, clear, strict=True) if left is not plot]
    try:
        if crowded:
            _require_drawn(clear, right, what, ())
    except Wrong as wrong:
        raise _among_many(crowded, what, wrong.verdict.credit) from None


def _among_many(plots: Sequence[Plot], what: str, credit: float) -> Wrong:
    """Labels on the lines or the colours of bands may be enough, which is for a person to say."""
    for plot in plots:
        if ink.count_texts(plot) > _CROWD or any(contour.filled for contour in plot.contours):
            raise Unsure(f"Only labels or shading tell {what} from the many other levels.")
    return Wrong(
        f"The plot draws many levels alike, so {what} cannot be picked out.",
        help="Choose the levels with the `levels` argument, or draw these in a way of their own.",
        credit=credit,
        code="among-many-levels",
    )


def _styles(pens: Pens) -> np.ndarray:
    """Give pens that look alike one number. The many shades of one call's colormap are alike."""
    colours = ink.main_colours(pens) @ [65_536, 256, 1]
    for call in ink.groups(pens.order):
        if len(np.unique(colours[call])) > _CROWD:
            colours[call] = -1
    traits = np.c_[colours, pens.size, pens.form, pens.face[:, 3] > 0]
    return np.asarray(np.unique(traits, axis=0, return_inverse=True)[1]).ravel()


def _require_drawn(
    plots: Sequence[Plot], right: _Levels, what: str, mistakes: Sequence[Mistake]
) -> None:
    if not any(map(ink.has_ink, plots)):
        raise Wrong(
            f"The plot does not show {what}.",
            help="Draw with `contour` or `plot`.",
            code="not-drawn",
        )
    function, over, levels, reach = right.function, right.over, right.levels, right.reach
    pictures = [Picture(plot) for plot in plots]
    if any(False not in right.found_in(picture) for picture in pictures):
        return
    plots = continued(plots, over)
    pictures = [Picture(plot) for plot in plots]
    logs, grid = pictures[0].frame.logs, _GRID
    if right.surface(logs).is_rough:
        right = _Levels(function, over, levels, reach, grid := _FINE_GRID)

    def shows(picture: Picture, wanted: _Levels) -> bool:
        found = wanted.found_in(picture)
        return False not in found if wanted is right else all(found)

    swapped = Mistake(
        lambda xy: function(xy[:, ::-1]),
        f"The plot has {what} with x and y swapped.",
        code="x-and-y-swapped",
    )
    wrong = ((m, _Levels(m.value, over, levels, reach, grid)) for m in (*mistakes, swapped))
    if is_shown(plots, shows, right, what, wrong):
        return
    found = max((right.found_in(picture) for picture in pictures), key=lambda f: f.count(True))
    if True in found:
        raise Wrong(
            f"The plot shows only part of {what}.",
            credit=1 - found.count(False) / len(found),
            code="levels-missing",
        )
    if grid == _FINE_GRID and any(plot.contours for plot in plots):
        raise Unsure(
            f"The function behind {what} changes too sharply to tell if a line follows it."
        )
    if levels and any(_is_shaded(picture, right) for picture in pictures):
        raise Unsure(f"Smooth shading follows the function, but no line or edge marks {what}.")
    raise out_of_scale(plots, over) or _astray(pictures, over, what)


def _astray(pictures: Sequence[Picture], over: np.ndarray, what: str) -> Wrong:
    if not any(each.plot.paths or each.plot.images for each in pictures):
        return Wrong(
            f"The plot does not show {what}.",
            help="Draw with `contour` or `plot`.",
            code="not-drawn",
        )
    drawn = [each for each in pictures if len(each.paths.xy)]
    inside = [sampling.along(each.paths, Frame.around(over, each.frame.logs)) for each in drawn]
    if drawn and not any(len(samples.shares) for samples in inside):
        return Wrong(
            f"The plot does not show {what}: its lines lie outside the range of the data.",
            help="Try one point of a line in the equation that it should meet.",
            code="outside-the-data",
        )
    return Wrong(
        f"No line or edge in the plot follows {what} across the data.",
        named=False,
        code="other-levels",
    )


def _is_shaded(picture: Picture, right: _Levels) -> bool:
    """Tell whether an image or filled contours rise and fall with the function."""
    frame, surface = Frame.around(right.over, picture.frame.logs), right.surface(picture.frame.logs)
    fields = [(image.centres.reshape(-1, 2), image.values.ravel()) for image in picture.plot.images]
    if bands := [band for band in picture.plot.contours if band.filled and len(band.xy)]:
        heights = [np.full(len(band.xy), band.level) for band in bands]
        fields.append((np.concatenate([band.xy for band in bands]), np.concatenate(heights)))
    for xy, values in fields:
        kept = frame.holds(xy) & np.isfinite(values)
        heights_there = surface.heights(frame.shares(xy[kept]))
        varied = len(np.unique(values[kept])) > 4 and np.ptp(heights_there) > 0
        if varied and abs(np.corrcoef(values[kept], heights_there)[0, 1]) > 0.9:
            return True
    return False
