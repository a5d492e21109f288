"""Judging boundaries and isolevels: lines, rows of dots or edges of colour that keep to a level."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from grader.checks.plots import ink, strands
from grader.checks.plots.endless import continued
from grader.checks.plots.frame import Frame, Logs, lattice
from grader.checks.plots.landscape import Field, Landscape, out_of_scale
from grader.checks.plots.paint import Paint
from grader.checks.plots.picture import CLEAR, FAINT, Obstacle, Picture, is_shown
from grader.checks.verdict import Mistake, Unsure, Wrong
from grader.protocol.plots import Plot

# Lengths are shares of the data's extent.
REACH = 0.012
"""How far from its true place a line may be drawn."""
_BROAD = 0.045
"""How far dots, steps or a band may spread to either side of it."""
_SHORT = 0.05
_COVERED = 0.6
"""The share of a level's length that must be drawn."""
_MOST_LEVELS = 12
_MOST_PROBES = 2000
"""At so many places it is worked out whether the side of a filled shape shows."""
_GRID, _FINE_GRID, _RASTER, _TILES, _MOST_PIECES = 40, 130, 110, 8, 400


class _Piece(NamedTuple):
    """Ink that may keep to one level."""

    places: np.ndarray
    loose: bool
    """It is gathered from dots, short strokes or edges of cells, which may be on several levels."""


class _Trace(NamedTuple):
    """A piece, with the function's height and slope at each of its places."""

    places: np.ndarray
    loose: bool
    heights: np.ndarray
    slopes: np.ndarray


class _Levels:
    """The levels of one function that should be drawn. With none, any will do."""

    def __init__(
        self, function: Field, over: np.ndarray, levels: Sequence[float], reach: float, grid: int
    ) -> None:
        self.over, self.levels, self.reach = over, levels, reach

        @functools.cache
        def landscape(logs: Logs) -> Landscape:
            return Landscape(function, Frame.around(over, logs), grid)

        self.landscape = landscape

    def found_in(self, picture: Picture) -> list[bool | None]:
        """Tell for each level whether it is drawn. None is for one that the data's box lacks."""
        frame, land = (
            Frame.around(self.over, picture.frame.logs),
            self.landscape(picture.frame.logs),
        )
        if not picture.has_room_for(frame.data(np.eye(2))):
            return [False]
        pieces: list[_Trace] = []
        for source in (_along_paths, _of_dots, _between_colours):
            for trace in _measured([*source(picture, frame, self.over)], land):
                pieces += _by_level(trace) if trace.loose else [trace]
            found = [self._has(level, pieces, picture, frame) for level in self.levels]
            found = found or [self._has_any(pieces, picture, frame)]
            if False not in found:
                break
        return found

    def _has(
        self, level: float, pieces: list[_Trace], picture: Picture, frame: Frame
    ) -> bool | None:
        land = self.landscape(frame.logs)
        wanted = land.crossings(level)
        # Limits may leave out the rim of the data.
        if picture.in_view(frame.data(lattice(10))).mean() >= 0.5:
            wanted = wanted[picture.in_view(frame.data(wanted))]
        if len(wanted) < 3:
            return None
        drawn = [piece.places for piece in pieces if self._keeps(piece, level, land)]
        gaps = ink.distances(wanted, np.concatenate([ink.NO_XY, *drawn]), _BROAD + self.reach)
        return bool(np.isfinite(gaps).mean() >= _COVERED)

    def _has_any(self, pieces: list[_Trace], picture: Picture, frame: Frame) -> bool | None:
        land = self.landscape(frame.logs)
        asked = picture.paths.levels[np.isfinite(picture.paths.levels)]
        # A poor model may never reach the levels that were asked of `contour`.
        if len(asked) and not pieces and all(len(land.crossings(at)) < 3 for at in asked):
            return None
        pieces = sorted(pieces, key=lambda piece: -len(piece.places))
        lengths = [0 if piece.loose else len(piece.places) for piece in pieces]
        # Among many lines of another function, one may keep to a level by chance.
        lacking, levels = sum(lengths) / 3, []
        for piece, length in zip(pieces, lengths, strict=True):
            if self._keeps(piece, level := float(np.median(piece.heights)), land):
                lacking -= length
                levels.append(level)
            if lacking <= 0 and len(levels) >= _MOST_LEVELS:
                break
        tried = levels[:_MOST_LEVELS] if lacking <= 0 else []
        return any(self._has(level, pieces, picture, frame) for level in tried)

    def _keeps(self, piece: _Trace, level: float, land: Landscape) -> bool:
        """Tell whether a piece stays close to a level, and is centred on it all along."""
        places, rise = piece.places, piece.heights - level
        # Where the function is flat, a tiny error in its value moves a level far.
        slack = 0.4 * self.reach * (land.high - land.low)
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
    if not any(map(ink.has_ink, plots)):
        raise Wrong(f"The plot does not show {what}.", help="Draw with `contour` or `plot`.")
    over, levels = np.asarray(over, float), list(levels)
    right = _Levels(function, over, levels, reach, _GRID)
    pictures = [Picture(plot) for plot in plots]
    if any(False not in right.found_in(picture) for picture in pictures):
        return
    plots = continued(plots, over)
    pictures = [Picture(plot) for plot in plots]
    logs, grid = pictures[0].frame.logs, _GRID
    if right.landscape(logs).is_rough:
        right = _Levels(function, over, levels, reach, grid := _FINE_GRID)

    def shows(picture: Picture, wanted: _Levels) -> bool:
        found = wanted.found_in(picture)
        return False not in found if wanted is right else all(found)

    swapped = Mistake(
        lambda xy: function(xy[:, ::-1]), f"The plot has {what} with x and y swapped."
    )
    wrong = ((m, _Levels(m.value, over, levels, reach, grid)) for m in (*mistakes, swapped))
    if is_shown(plots, shows, right, what, wrong):
        return
    found = max((right.found_in(picture) for picture in pictures), key=lambda f: f.count(True))
    if True in found:
        raise Wrong(
            f"The plot shows only part of {what}.", credit=1 - found.count(False) / len(found)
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
        return Wrong(f"The plot does not show {what}.", help="Draw with `contour` or `plot`.")
    drawn = [each for each in pictures if len(each.paths.xy)]
    inside = [strands.along(each.paths, Frame.around(over, each.frame.logs)) for each in drawn]
    if drawn and not any(len(samples.shares) for samples in inside):
        return Wrong(
            f"The plot does not show {what}: its lines lie outside the range of the data.",
            help="Try one point of a line in the equation that it should meet.",
        )
    return Wrong(f"No line or edge in the plot follows {what} across the data.", named=False)


def _is_shaded(picture: Picture, right: _Levels) -> bool:
    """Tell whether an image or filled contours rise and fall with the function."""
    frame, land = Frame.around(right.over, picture.frame.logs), right.landscape(picture.frame.logs)
    fields = [(image.centres.reshape(-1, 2), image.values.ravel()) for image in picture.plot.images]
    if bands := [band for band in picture.plot.contours if band.filled and len(band.xy)]:
        heights = [np.full(len(band.xy), band.level) for band in bands]
        fields.append((np.concatenate([band.xy for band in bands]), np.concatenate(heights)))
    for xy, values in fields:
        kept = frame.holds(xy) & np.isfinite(values)
        heights_there = land.heights(frame.shares(xy[kept]))
        varied = len(np.unique(values[kept])) > 4 and np.ptp(heights_there) > 0
        if varied and abs(np.corrcoef(values[kept], heights_there)[0, 1]) > 0.9:
            return True
    return False


def _along_paths(picture: Picture, frame: Frame, over: np.ndarray) -> Iterator[_Piece]:
    """Give each stroke, each side of a filled shape, and the short ones gathered together."""
    paths = picture.paths
    places, vertex, spacing = strands.along(paths, frame)
    if not len(places):
        return
    owner, shares = paths.owner[vertex], frame.shares(paths.xy)
    pens, run = ink.some_pens(paths.pens, owner), np.diff(shares, axis=0, append=shares[-1:])
    length = np.maximum(np.hypot(*run.T), 1e-12)
    seen, bare = np.zeros(len(places), bool), (pens.face[:, 3] > 0) & (pens.edge[:, 3] == 0)
    bare &= picture.overlooked in (Obstacle.NONE, Obstacle.LIMITS)
    seen[~bare] = picture.sees(frame.data(places[~bare]), ink.some_pens(pens, ~bare))
    if bare.any():
        across = run[:, ::-1] * [1, -1] / length[:, None]
        seen[bare] = _sides_show(picture, frame, places[bare], vertex[bare], across)
        seen &= picture.in_view(frame.data(places))
    # A shape's outline is cut at its corners: one side may be a level, and the next the frame.
    turn = (run * np.roll(run, 1, axis=0)).sum(axis=1) / length / np.roll(length, 1)
    on_frame = _on_frame(shares, paths.pens.order[paths.owner]) & (
        paths.pens.face[paths.owner, 3] > 0
    )
    corner = (turn < 0.6) & (np.maximum(length, np.roll(length, 1)) > _SHORT)
    cut = paths.starts | on_frame | (corner & (paths.pens.face[paths.owner, 3] > 0))
    seen &= ~on_frame[vertex]
    places, owner, piece = places[seen], owner[seen], np.cumsum(cut)[vertex[seen]]
    long = (np.bincount(piece)[piece] * spacing >= _SHORT) | np.isfinite(paths.levels[owner])
    kept = places[long]
    for rows in sorted(ink.groups(piece[long]), key=len, reverse=True)[:_MOST_PIECES]:
        yield _Piece(kept[rows], False)
    yield from _gathered(places[~long], ink.looks(paths.pens)[owner[~long]])
    # A narrow band is a thick line.
    for rows in ink.groups(np.where(paths.pens.face[owner, 3] > 0, owner, -1))[:40]:
        if paths.pens.face[owner[rows[0]], 3]:
            yield _Piece(places[rows], True)


def _sides_show(
    picture: Picture, frame: Frame, places: np.ndarray, vertex: np.ndarray, across: np.ndarray
) -> np.ndarray:
    """Tell for each place on a shape's side whether the colour changes there, however little.

    Where the shape is covered, a change is that of the paint on top. Of very many places, one in
    a few answers for those that follow it on the same outline.
    """
    paths = picture.paths
    probed = np.diff(np.cumsum(paths.starts)[vertex], prepend=-1) != 0
    probed[:: 1 + len(places) // _MOST_PROBES] = True
    aside, order = across[vertex[probed]] * 1e-3, paths.pens.order[paths.owner[vertex[probed]]]
    (left, left_share), (right, right_share) = (
        picture.paint.over(frame.data(places[probed] + step), order) for step in (aside, -aside)
    )
    changes = abs(left - right).max(axis=1, initial=0) > FAINT
    shows = changes & (np.maximum(left_share, right_share) >= CLEAR)
    return np.asarray(shows[np.cumsum(probed) - 1])


def _on_frame(shares: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Tell for each vertex whether the way to the next runs along the box around its call's ink."""
    call = np.cumsum(np.diff(order, prepend=order[0]) != 0)
    first = np.flatnonzero(np.diff(call, prepend=-1))
    low, high = (extreme.reduceat(shares, first)[call] for extreme in (np.minimum, np.maximum))
    walls = np.c_[shares <= low + 1e-9, shares >= high - 1e-9]
    # Only outside the data or at its rim: a band may well have a level for a side.
    walls &= np.c_[shares <= 0.1, shares >= 0.9]
    return np.asarray((walls & np.roll(walls, -1, axis=0)).any(axis=1))


def _of_dots(picture: Picture, frame: Frame, over: np.ndarray) -> Iterator[_Piece]:
    dots = picture.dots_apart_from(over)
    dots = ink.some_marks(dots, frame.holds(dots.xy, 0))
    seen = picture.sees_marks(dots)
    yield from _gathered(frame.shares(dots.xy[seen]), ink.looks(dots.pens)[seen])


def _between_colours(picture: Picture, frame: Frame, over: np.ndarray) -> Iterator[_Piece]:
    """Give the places where the colour of cells, tiles or a field of dots changes."""
    dots, places = picture.dots_apart_from(over), lattice(_RASTER, inset=0.02)
    if not (picture.plot.images or len(dots.xy) or picture.paths.pens.face[:, 3].any()):
        return
    colours = Paint(picture.plot, dots).colours(frame.data(places).reshape(-1, 2))[0]
    colours, edges = colours.reshape(_RASTER, _RASTER, 3), []
    for axis in (0, 1):
        changes = abs(np.diff(colours, axis=axis)).max(axis=2) >= picture.least_contrast
        edges.append((np.delete(places, 0, axis) + np.delete(places, -1, axis))[changes] / 2)
    found = np.concatenate(edges)
    if len(found := found[picture.in_view(frame.data(found))]):
        yield _Piece(found, True)


def _gathered(places: np.ndarray, looks: np.ndarray) -> Iterator[_Piece]:
    by_look = sorted(ink.groups(looks), key=len, reverse=True)
    for rows in [np.arange(len(places)), *by_look[:20]] if len(by_look) > 1 else by_look:
        yield _Piece(places[rows], True)


def _measured(pieces: list[_Piece], land: Landscape) -> Iterator[_Trace]:
    places = np.concatenate([ink.NO_XY, *(piece.places for piece in pieces)])
    heights, slopes, start = land.heights(places), land.slopes(places), 0
    for piece in pieces:
        own = slice(start, start := start + len(piece.places))
        yield _Trace(*piece, heights[own], slopes[own])


def _by_level(piece: _Trace) -> list[_Trace]:
    """Give a loose piece whole, and in parts where there are gaps between its heights."""
    places, _, heights, slopes = piece
    order = np.argsort(heights)
    gaps = np.flatnonzero(np.diff(heights[order]) > 0.08 * np.ptp(heights)) + 1
    parts = [order, *np.split(order, gaps)] if len(gaps) else [order]
    long = [rows for rows in parts if len(rows) >= 8]
    return [_Trace(places[rows], True, heights[rows], slopes[rows]) for rows in long]
