"""Recognise a picture of how densely some points lie: bins of any shape, or a smooth estimate."""

from collections.abc import Iterator

import numpy as np

from grader.checks.plots import ink
from grader.checks.plots.frame import Frame
from grader.checks.plots.visibility import Picture

_ALIKE = 0.85
"""The correlation from which a picture's values are taken to follow the points."""
_WIDTHS = 0.1, 0.2, 0.35, 0.6
"""Of the smoothing, in standard deviations of the points."""
_FEWEST_PLACES, _MOST_PLACES, _MOST_POINTS = 9, 400, 1500


def shows_density(picture: Picture, points: np.ndarray) -> bool:
    """Tell whether cells, tiles or contours rise and fall with the number of points near them."""
    frame = Frame.around(points, picture.frame.logs)
    wanted = frame.shares(points)
    for xy, values in _fields(picture):
        if len(xy) < _FEWEST_PLACES or not np.isfinite(xy).all():
            continue
        places = frame.shares(xy)
        counts, are_tiles = _counts(places, wanted), values.ndim == 2
        # Tiles that lie only where there are points, and cover them, are bins in any colours.
        occupied = np.mean(counts > 0) >= _ALIKE
        if are_tiles and occupied and picture.paint.colours(points)[1].mean() >= _ALIKE:
            return True
        rows = ink.thinned(np.arange(len(places)), _MOST_PLACES)
        if _follows(values, counts) or any(
            _follows(values[rows], estimate) for estimate in _estimates(places[rows], wanted)
        ):
            return True
    return False


def _fields(picture: Picture) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Give places with a value for each: a number, or the colour of a tile."""
    for image in picture.plot.images:
        # Empty bins are often left out.
        yield image.centres.reshape(-1, 2), np.nan_to_num(image.values.ravel(), posinf=0, neginf=0)
    paths = picture.paths
    levels, order = paths.levels[paths.owner], paths.pens.order[paths.owner]
    for rows in ink.groups(np.where(np.isfinite(levels), order, -1)):
        if np.isfinite(levels[rows[0]]):
            yield paths.xy[rows], levels[rows]
    tiles = ink.some_paths(paths, np.isnan(paths.levels) & (paths.pens.face[:, 3] > 0))
    owners, first = np.unique(tiles.owner, return_index=True)
    if len(owners):
        low, high = (extreme.reduceat(tiles.xy, first) for extreme in (np.minimum, np.maximum))
        for rows in ink.groups(tiles.pens.order[owners]):
            yield (low + high)[rows] / 2, tiles.pens.face[owners[rows], :3].astype(float)


def _counts(centres: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Count the points in the cell around each centre. All are 0 if the cells miss many."""
    # Nearness is measured in the cells' own box, where bins are about as high as they are wide.
    box = Frame.around(centres, (False, False))
    tree = ink.tree_of(box.shares(centres))
    gaps, nearest = tree.query(box.shares(points))
    spacing = np.median(tree.query(ink.thinned(tree.data, 200), k=[2])[0])
    counted = nearest if np.mean(gaps <= spacing) >= _ALIKE else nearest[:0]
    return np.bincount(counted, minlength=len(centres))


def _estimates(places: np.ndarray, points: np.ndarray) -> Iterator[np.ndarray]:
    """Give smooth densities at the places, by round kernels and by ones shaped like the points."""
    if len(points) < 3:
        return
    offsets = places[:, None] - ink.thinned(points, _MOST_POINTS)
    for spread in (np.eye(2) * points.var(axis=0).mean(), np.cov(points.T)):
        squares = (offsets @ np.linalg.pinv(spread) * offsets).sum(axis=2)
        yield from (np.exp(-squares / (2 * width**2)).sum(axis=1) for width in _WIDTHS)


def _follows(values: np.ndarray, density: np.ndarray) -> bool:
    """Tell whether the values rise with the density, on a linear or a logarithmic scale."""
    if values.ndim == 2:  # A colour counts by how far it is from that of the emptiest tiles.
        values = abs(values - np.median(values[density == density.min()], axis=0)).sum(axis=1)
    if not (np.ptp(values) and np.ptp(density)):
        return False
    values, density = values / abs(values).max(), density / density.max()
    return any(np.corrcoef(values, d)[0, 1] >= _ALIKE for d in (density, np.log1p(30 * density)))
