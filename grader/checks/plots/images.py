"""Judge heat maps by the numbers that they show, and by what their axes say of them."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from grader.checks import coerce
from grader.checks.display import shown
from grader.checks.plots import ink
from grader.checks.plots.axes import Axis, axes_of, places_of
from grader.checks.plots.visibility import FAINT, Obstacle, Picture, is_shown
from grader.checks.verdict import CheckFault, Mistake, Unsure, Wrong
from grader.protocol.plots import Image, Plot

_NO_IMAGE = "No heat map is drawn.", "Draw one with `imshow`."


class _HeatMap(NamedTuple):
    """An image with a column for each x and a row for each y, both rising."""

    values: np.ndarray
    edges: tuple[np.ndarray, np.ndarray]
    """Of the columns, and of the rows."""
    plot: Plot


def require_matrix(
    plots: Sequence[Plot],
    matrices: Sequence[Any],
    x: Any,
    y: Any,
    ascending: bool,
    mistakes: Sequence[Mistake],
) -> None:
    """Require a heat map of one of the matrices, with its columns at `x` and its rows at `y`."""
    if ascending and x is None and y is None:
        raise CheckFault("shows_matrix needs `x` or `y` to tell whether they are ascending.")
    images = [image for plot in plots for image in plot.images]
    wanted = [each for each in map(coerce.as_numbers, matrices) if each is not None]
    if not images:
        raise _no_image(plots, wanted[0].size if wanted else 1)
    maps = [each for plot in plots for each in _heat_maps(Picture(plot))]
    if right := [each for each in maps if any(_reads_as(each, matrix, x, y) for matrix in wanted)]:
        backwards = [_descending_axes(each, x, y) if ascending else [] for each in right]
        if all(backwards):
            raise Wrong(
                f"The heat map's {backwards[0][0]} axis runs the other way than the question asks.",
                help="Numbers should grow to the right and upwards. See `origin` and `extent`.",
                credit=1 / 2,
                code="axis-reversed",
            )
        return

    def shows(picture: Picture, options: Sequence[Any]) -> bool:
        return any(_reads_as(each, matrix) for each in _heat_maps(picture) for matrix in options)

    swapped = Mistake(
        lambda: np.transpose(matrices[0]),
        "The heat map has rows and columns swapped.",
        1 / 2,
        help="Compare it with the labels of the axes: rows run up or down, columns across.",
        code="transposed",
    )
    wrong = ((mistake, [mistake.wrong_value()]) for mistake in (*mistakes, swapped))
    if is_shown(plots, shows, wanted, "the heat map", wrong):
        drawn = [(each, matrix) for each in maps for matrix in wanted if _reads_as(each, matrix)]
        raise _against_axes(*drawn[0], x, y)
    seen = shown(images[-1].values)
    if not any(map(_is_varied, images)):
        raise Wrong("The heat map has one colour all over.", seen=seen, code="one-colour")
    if any(not i.colormap and i.values.shape == each.shape for i in images for each in wanted):
        raise Unsure("The heat map is given as colours, from which no values could be read.")
    raise Wrong(
        "The heat map shows something other than the matrix.",
        seen=seen,
        named=False,
        code="other-matrix",
    )


def require_colormap(plots: Sequence[Plot], name: str) -> None:
    """Require that a heat map, or else any ink that is coloured by value, has this colormap."""
    images = [image for plot in plots for image in plot.images]
    if not images:
        used = [colormap for plot in plots for colormap in _colormaps(plot)]
        if not used:
            raise Wrong(_NO_IMAGE[0], help=_NO_IMAGE[1], code="no-heat-map")
    elif varied := list(filter(_is_varied, images)):
        used = [name if _looks_like(image, name) else image.colormap for image in varied]
    else:
        raise Wrong(
            "The heat map has one colour all over, so no colormap shows.", code="one-colour"
        )
    if name not in used:
        raise Wrong(
            f"The plot does not use the `{name}` colormap.",
            seen=used[-1][:40],
            help="Name it with the `cmap` argument.",
            code="other-colormap",
        )


def _no_image(plots: Sequence[Plot], cells: int) -> Wrong:
    for plot in plots:
        pens = [part.pens for part in plot.marks] + [part.pens for part in plot.paths]
        tiles = sum(np.count_nonzero(each.face[:, 3]) for each in pens)
        if tiles >= cells or any(contour.filled for contour in plot.contours):
            raise Unsure("The plot has coloured shapes in place of the cells of a heat map.")
    return Wrong(_NO_IMAGE[0], help=_NO_IMAGE[1], code="no-heat-map")


def _colormaps(plot: Plot) -> list[str]:
    pens = [part.pens for part in plot.marks] + [part.pens for part in plot.paths]
    orders = sorted({order for each in pens for order in np.unique(each.order).tolist()})
    return [name for at in orders if at in plot.origins and (name := plot.origins[at].colormap)]


def _looks_like(image: Image, name: str) -> bool:
    """Tell whether an image has the colours of a colormap, under whatever name."""
    if image.colormap == name:
        return True
    import matplotlib

    if name not in matplotlib.colormaps:
        return False
    table = matplotlib.colormaps[name](np.linspace(0, 1, 256), bytes=True)[:, :3].astype(float)
    cells = ink.thinned(np.flatnonzero(np.isfinite(image.values)), 2_000)
    cells = cells[np.argsort(image.values.ravel()[cells])]
    gaps, shades = ink.tree_of(table).query(image.colours.reshape(-1, 4)[cells, :3])
    return bool(gaps.max() <= 3 and (not image.colormap or np.diff(shades).min() >= -1))


def _is_varied(image: Image) -> bool:
    colours = image.colours.reshape(-1, 4)
    return bool(np.ptp(colours, axis=0).max() > 255 * FAINT)


def _heat_maps(picture: Picture) -> Iterator[_HeatMap]:
    """Give the images that can be seen."""
    for image in picture.plot.images:
        cells = ink.thinned(np.flatnonzero(np.isfinite(image.values)), 1_000)
        if not len(cells) or not _is_varied(image):
            continue
        xy, colours = image.centres.reshape(-1, 2)[cells], image.colours.reshape(-1, 4)[cells] / 255
        contrast = np.ptp(colours[:, :3], axis=0).max() * colours[:, 3].max()
        contrast = 1.0 if Obstacle.COLOUR in picture.overlooked else contrast
        if Obstacle.COVER not in picture.overlooked:
            contrast = contrast * picture.paint.around(xy, np.full(len(xy), image.order))[1]
        if np.mean(picture.in_view(xy) & (contrast >= picture.least_contrast)) < 0.8:
            continue
        values, x, y = image.values, image.x, image.y
        if x.shape[1] == 1:
            values, x, y = values.T, x.T, y.T
        across, up = (1 if edges[-1] >= edges[0] else -1 for edges in (x[0], y[:, 0]))
        yield _HeatMap(values[::up, ::across], (x[0][::across], y[:, 0][::up]), picture.plot)


def _reads_as(heat_map: _HeatMap, matrix: Any, x: Any = None, y: Any = None) -> bool:
    """Tell whether the cells that the axes point to hold the matrix: any way, without x or y."""
    wanted = coerce.as_numbers(matrix)
    if wanted is None or wanted.shape != heat_map.values.shape:
        return False
    across, up = axes_of(heat_map.plot)
    return any(
        _rises_with(heat_map.values[rows][:, columns].ravel(), wanted.ravel())
        for columns in _cells(x, across, heat_map.edges[0])
        for rows in _cells(y, up, heat_map.edges[1])
    )


def _cells(labels: Any, axis: Axis, edges: np.ndarray) -> list[np.ndarray]:
    """Give each way in which the axis puts the labels in its cells."""
    straight = np.arange(len(edges) - 1)
    if labels is None:
        return [straight, straight[::-1]]
    found = []
    for places in places_of(list(labels), axis, strict=True):
        if len(places) == len(straight):
            cells = np.argsort(np.argsort(places))
            # An extent may run from the first value to the last, and ticks may be rounded.
            slack = np.diff(edges)[cells] * min(0.6, 0.03 * len(cells))
            if ((edges[cells] - slack <= places) & (places <= edges[cells + 1] + slack)).all():
                found.append(cells)
    return found


def _descending_axes(heat_map: _HeatMap, x: Any, y: Any) -> list[str]:
    """Name the axes along which the labels fall on the page. Words rise in their given order."""
    plot, found = heat_map.plot, []
    sides = zip((x, y), axes_of(plot), heat_map.edges, (plot.xlim, plot.ylim), strict=True)
    for labels, axis, edges, (start, end) in sides:
        if labels is not None:
            numbers = coerce.as_numbers(list(labels))
            order = np.arange(len(edges) - 1) if numbers is None else np.argsort(numbers.ravel())
            rises = (
                np.diff(cells[order]) * (end - start) > 0 for cells in _cells(labels, axis, edges)
            )
            found += [] if any(each.all() for each in rises) else [axis.name]
    return found


def _against_axes(heat_map: _HeatMap, matrix: np.ndarray, x: Any, y: Any) -> Wrong:
    """Say how the axes disagree with a heat map that has the right values."""
    sides = list(zip((x, y), axes_of(heat_map.plot), heat_map.edges, strict=True))
    unmatched = [axis for labels, axis, edges in sides if not _cells(labels, axis, edges)]
    if any(axis.has_words for axis in unmatched):
        raise Unsure("The heat map has the right values, beside ticks that could not be matched.")
    if unmatched:
        which = "axes do" if len(unmatched) == 2 else f"{unmatched[0].name} axis does"
        return Wrong(
            f"The heat map has the right values, but its {which} not show what they belong to.",
            help="Compare the numbers along each axis with its label. `extent` or ticks set them.",
            credit=1 / 2,
            code="axes-mismatch",
        )
    if _reads_as(heat_map, matrix[::-1], x, y):
        return Wrong(
            "The heat map is upside down against its vertical axis.",
            help="Find the first row in the picture, and read the axis there. See `origin`.",
            credit=1 / 2,
            code="upside-down",
        )
    return Wrong(
        "The heat map's cells are in another order than its axes say.",
        credit=1 / 2,
        code="cells-reordered",
    )


def _rises_with(shown: np.ndarray, wanted: np.ndarray) -> bool:
    """Tell whether the values are the wanted ones on a rising scale, such as a logarithmic one."""
    both = np.isfinite(shown) & np.isfinite(wanted)
    if both.sum() < max(2, len(wanted) / 3):
        return False
    shown, wanted = shown[both].astype(float), wanted[both]
    order = np.argsort(wanted)
    rise, step = np.diff(shown[order]), np.diff(wanted[order])
    slack, ties = 1e-6 * np.ptp(shown), step <= 1e-9 * np.ptp(wanted)
    if ties.all() or not slack or rise.min() < -slack or (abs(rise[ties]) > slack).any():
        return False
    return bool(np.mean(rise[~ties] > 0) >= 0.5) or np.corrcoef(shown, wanted)[0, 1] > 0.98
