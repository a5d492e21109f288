"""Cut a picture's ink into pieces that may each follow one level of a function."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from grader.checks.plots import ink, sampling
from grader.checks.plots.frame import Frame, lattice
from grader.checks.plots.paint import Paint
from grader.checks.plots.surface import Surface
from grader.checks.plots.visibility import CLEAR, FAINT, Obstacle, Picture

_SHORT = 0.05
"""As a share of the data's extent."""
_MOST_PROBES = 2000
"""At so many places it is worked out whether the side of a filled shape shows."""
_RASTER, _MOST_PIECES = 110, 400


class Piece(NamedTuple):
    """Ink that may keep to one level."""

    places: np.ndarray
    loose: bool
    """It is gathered from dots, short strokes or edges of cells, which may be on several levels."""
    path: int = -1
    """The path that it is part of, unless it is loose."""


class Trace(NamedTuple):
    """A piece, with the function's height and slope at each of its places."""

    places: np.ndarray
    loose: bool
    path: int
    heights: np.ndarray
    slopes: np.ndarray


def along_paths(picture: Picture, frame: Frame, over: np.ndarray) -> Iterator[Piece]:
    """Give each stroke, each side of a filled shape, and the short ones gathered together."""
    paths = picture.paths
    places, vertex, spacing = sampling.along(paths, frame)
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
    kept, of_path = places[long], owner[long]
    for rows in sorted(ink.groups(piece[long]), key=len, reverse=True)[:_MOST_PIECES]:
        yield Piece(kept[rows], False, int(of_path[rows[0]]))
    yield from _gathered(places[~long], ink.looks(paths.pens)[owner[~long]])
    # A narrow band is a thick line.
    for rows in ink.groups(np.where(paths.pens.face[owner, 3] > 0, owner, -1))[:40]:
        if paths.pens.face[owner[rows[0]], 3]:
            yield Piece(places[rows], True)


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


def of_dots(picture: Picture, frame: Frame, over: np.ndarray) -> Iterator[Piece]:
    dots = picture.dots_apart_from(over)
    dots = ink.some_marks(dots, frame.holds(dots.xy, 0))
    seen = picture.sees_marks(dots)
    yield from _gathered(frame.shares(dots.xy[seen]), ink.looks(dots.pens)[seen])


def between_colours(picture: Picture, frame: Frame, over: np.ndarray) -> Iterator[Piece]:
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
        yield Piece(found, True)


def _gathered(places: np.ndarray, looks: np.ndarray) -> Iterator[Piece]:
    by_look = sorted(ink.groups(looks), key=len, reverse=True)
    for rows in [np.arange(len(places)), *by_look[:20]] if len(by_look) > 1 else by_look:
        yield Piece(places[rows], True)


def measured(pieces: list[Piece], surface: Surface) -> Iterator[Trace]:
    places = np.concatenate([ink.NO_XY, *(piece.places for piece in pieces)])
    heights, slopes, start = surface.heights(places), surface.slopes(places), 0
    for piece in pieces:
        own = slice(start, start := start + len(piece.places))
        yield Trace(*piece, heights[own], slopes[own])


def by_level(piece: Trace) -> list[Trace]:
    """Give a loose piece whole, and in parts where there are gaps between its heights."""
    places, heights, slopes = piece.places, piece.heights, piece.slopes
    order = np.argsort(heights)
    gaps = np.flatnonzero(np.diff(heights[order]) > 0.08 * np.ptp(heights)) + 1
    parts = [order, *np.split(order, gaps)] if len(gaps) else [order]
    long = [rows for rows in parts if len(rows) >= 8]
    return [Trace(places[rows], True, -1, heights[rows], slopes[rows]) for rows in long]
