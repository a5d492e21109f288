"""Work out the colour that filled shapes and images give to any place in a plot."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from grader.checks.plots import ink
from grader.checks.plots.frame import Frame
from grader.checks.verdict import Unsure
from grader.protocol.plots import Image, Marks, Plot

_AT_ONCE, _MOST_CROSSINGS = 2_000_000, 200_000_000
_FIELD = 150
"""So many dots of one size and shape can colour an area."""


class Coats(NamedTuple):
    """A row for each time that a place is painted over."""

    place: np.ndarray
    order: np.ndarray
    colour: np.ndarray


class Paint:
    def __init__(self, plot: Plot, dots: Marks | None = None) -> None:
        """Gather what fills areas. Where `dots` lie close together, they do too."""
        self._plot, self._frame, self._dots = plot, Frame.of_axes(plot), dots
        paths = ink.joined_paths(plot.paths)
        self._fills = fills = ink.some_paths(paths, paths.pens.face[:, 3] > 0)
        # An outline that is left open is filled as if it were closed.
        following = np.arange(1, len(fills.xy) + 1)
        following[np.roll(fills.starts, -1)] = np.flatnonzero(fills.starts)
        self._from = self._frame.shares(fills.xy)
        self._to = self._from[following]

    def colours(self, xy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give the red, green and blue at each place, from 0 to 1, and whether it is painted."""
        coats = self._coats(xy)
        return self._mixed(coats, len(xy)), np.bincount(coats.place, minlength=len(xy)) > 0

    def around(self, xy: np.ndarray, order: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give the colour beneath ink of this order, and the share of it that shows through."""
        coats = self._coats(xy)
        below = Coats(*(column[coats.order < order[coats.place]] for column in coats))
        return self._mixed(below, len(xy)), _through(coats, order)

    def over(self, xy: np.ndarray, order: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give the colour at each place, and the share that paint of this order has in it."""
        coats = self._coats(xy)
        return self._mixed(coats, len(xy)), _through(coats, order)

    def _mixed(self, coats: Coats, count: int) -> np.ndarray:
        colours = np.tile(np.array(self._plot.background, float), (count, 1))
        rows = np.lexsort((coats.order, coats.place))
        places = coats.place[rows]
        for layer in ink.groups(np.arange(len(rows)) - np.searchsorted(places, places)):
            at, coat = places[layer], coats.colour[rows[layer]] / 255
            colours[at] += (coat[:, :3] - colours[at]) * coat[:, 3:]
        return colours

    def _coats(self, xy: np.ndarray) -> Coats:
        shares = self._frame.shares(xy)
        found = [Coats(np.empty(0, int), np.empty(0, int), np.empty((0, 4), np.uint8))]
        found += self._of_fills(shares, np.argsort(shares[:, 0])) if len(self._from) else ()
        found += (self._of_image(image, xy) for image in self._plot.images)
        found += self._of_dots(self._dots, xy) if self._dots else ()
        coats = Coats(*map(np.concatenate, zip(*found, strict=True)))
        return Coats(*(column[coats.colour[:, 3] > 0] for column in coats))

    def _of_fills(self, shares: np.ndarray, places: np.ndarray) -> Iterator[Coats]:
        """Find the shapes around each of `places`, by counting the edges that pass above it."""
        from scipy.sparse import csr_array

        start, end, fills = self._from, self._to, self._fills
        first, last = (np.searchsorted(shares[places, 0], side[:, 0]) for side in (start, end))
        counts = abs(last - first)
        if counts.sum() > _MOST_CROSSINGS:
            raise Unsure("The plot has too many filled shapes to work out what can be seen.")
        if counts.sum() > _AT_ONCE and len(places) > 1:
            for half in np.array_split(places, 2):
                yield from self._of_fills(shares, half)
            return
        skipped = np.minimum(first, last) - (np.cumsum(counts) - counts)
        at = np.arange(counts.sum()) + np.repeat(skipped, counts)
        run, rise = (end - start).T
        slope = np.divide(rise, run, out=np.zeros_like(rise), where=run != 0)
        from_start = shares[places, 0][at] - np.repeat(start[:, 0], counts)
        height = np.repeat(start[:, 1], counts) + from_start * np.repeat(slope, counts)
        above = np.flatnonzero(height > shares[places, 1][at])
        edge = np.repeat(np.arange(len(counts)), counts)[above]
        windings = csr_array(
            (np.sign(run)[edge], (places[at[above]], fills.owner[edge])),
            shape=(len(shares), len(fills.pens.order)),
        )
        place, path = windings.nonzero()
        yield Coats(place, fills.pens.order[path], fills.pens.face[path])

    def _of_image(self, image: Image, xy: np.ndarray) -> Coats:
        if 1 in image.x.shape and 1 in image.y.shape and (len(image.x) == 1) != (len(image.y) == 1):
            across, up = _cell(image.x.ravel(), xy[:, 0]), _cell(image.y.ravel(), xy[:, 1])
            place = np.flatnonzero((across >= 0) & (up >= 0))
            row, column = (up, across) if len(image.x) == 1 else (across, up)
            colours = image.colours[row[place], column[place]]
        else:
            centres = np.nan_to_num(image.centres.reshape(-1, 2))
            place, nearest = self._nearest(centres, xy)
            colours = image.colours.reshape(-1, 4)[nearest]
        return Coats(place, np.full(len(place), image.order), colours)

    def _of_dots(self, dots: Marks, xy: np.ndarray) -> Iterator[Coats]:
        pens = dots.pens
        for rows in ink.groups(pens.size):
            if len(rows) >= _FIELD and pens.size[rows[0]] > 0:
                place, nearest = self._nearest(dots.xy[rows], xy)
                face, edge = pens.face[rows[nearest]], pens.edge[rows[nearest]]
                colours = np.where(face[:, 3:] > 0, face, edge)
                yield Coats(place, pens.order[rows[nearest]], colours)

    def _nearest(self, centres: np.ndarray, xy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Find the places that lie among `centres`, and the nearest centre to each."""
        frame = Frame.around(centres, self._frame.logs)
        tree = ink.tree_of(frame.shares(centres))
        spacing = np.median(tree.query(ink.thinned(tree.data, 200), k=[5])[0])
        gap, nearest = tree.query(frame.shares(xy), distance_upper_bound=1.3 * spacing)
        return np.flatnonzero(np.isfinite(gap)), nearest[np.isfinite(gap)]


def _through(coats: Coats, order: np.ndarray) -> np.ndarray:
    through, above = np.ones(len(order)), coats.order > order[coats.place]
    np.multiply.at(through, coats.place[above], 1 - coats.colour[above, 3] / 255)
    return through


def _cell(edges: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Give the cell that holds each value, or -1."""
    sign = 1 if edges[-1] >= edges[0] else -1
    cell = np.searchsorted(sign * edges, sign * values, "right") - 1
    return np.where(cell < len(edges) - 1, cell, -1)
