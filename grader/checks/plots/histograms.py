"""Judge histograms, whether they are drawn as bars, as steps or as a value for each bin."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace

from grader.checks.plots import ink, sampling
from grader.checks.plots.axes import axes_of
from grader.checks.plots.charts import Readings, bars_of
from grader.checks.plots.visibility import Picture, is_shown, with_values
from grader.checks.verdict import Mistake, Unsure, Wrong
from grader.protocol.plots import Plot

_MOST_BINS, _MOST_LOOKS = 20_000, 12


def require_histogram(
    plots: Sequence[Plot], values: Any, bins: int | None, what: str, mistakes: Sequence[Mistake]
) -> None:
    """Require heights in proportion to the counts, so that densities and percentages are right."""

    def shows(picture: Picture, wanted: Any, bins: int | None = bins, shift: float = 0) -> bool:
        numbers = np.ravel(np.asarray(wanted, float))
        numbers = np.sort(numbers[np.isfinite(numbers)])
        return any(
            _counts(edges + shift * np.diff(edges), heights, numbers)
            and (not bins or _has_bins(edges, heights, bins))
            for profile in _profiles(picture)
            for edges, heights in _binned(profile)
        )

    if is_shown(plots, shows, values, f"the histogram of {what}", with_values(mistakes)):
        return
    pictures = [Picture(plot) for plot in plots]
    if bins and any(shows(picture, values, None) for picture in pictures):
        raise Wrong(
            "The histogram has another number of bins than was asked for.",
            credit=1 / 2,
            code="other-bins",
        )
    if any(shows(picture, values, None, shift) for picture in pictures for shift in (0.5, -0.5)):
        raise Unsure("The histogram has the right counts, drawn half a bin to one side.")
    bars = [each for picture in pictures for each in bars_of(picture)]
    if any(each.axis.ticks and each.value.sum() == np.size(values) for each in bars):
        raise Unsure("The bars count as many values as there are, in bins that could not be read.")
    if not bars:
        raise Wrong(
            f"The plot has no histogram of {what}.", help="Draw one with `hist`.", code="not-drawn"
        )
    raise Wrong(f"The bars are not a histogram of {what}.", named=False, code="other-histogram")


def _profiles(picture: Picture) -> Iterator[Readings]:
    """Give each way to read the picture as heights over stretches of an axis."""
    for bars in (together := list(bars_of(picture))):
        yield bars
        # Bars that are stacked or laid over each other add up.
        stretches, which = np.unique(np.c_[bars.start, bars.end], axis=0, return_inverse=True)
        if len(stretches) < len(which):
            yield Readings(
                stretches[:, 0], stretches[:, 1], np.bincount(which.ravel(), bars.value), bars.axis
            )
    paths, axes = picture.paths, axes_of(picture.plot)
    # A plot may hold several histograms, each with a look of its own.
    looks = ink.looks(paths.pens)
    for look in range(looks.max() + 1) if 0 < looks.max(initial=0) < _MOST_LOOKS else ():
        alone = replace(picture.plot, paths=(ink.some_paths(paths, looks == look),))
        for bars, every in zip(bars_of(Picture(alone, picture.overlooked)), together, strict=False):
            yield bars
            if 0 < len(bars.start) < len(every.start):  # They may stand side by side in each bin.
                shift = np.mean(every.start + every.end) / 2 - np.mean(bars.start + bars.end) / 2
                yield bars._replace(start=bars.start + shift, end=bars.end + shift)
    for at, xy in enumerate(paths.each()):
        if len(xy) > 5 and (np.diff(xy, axis=0) == 0).any(axis=1).all():
            yield from _steps(picture, xy, at)
    for series in sampling.series_of(picture):
        for along, axis in enumerate(axes):
            places, which = np.unique(series.xy[:, along], return_inverse=True)
            tops = np.zeros(len(places))
            np.maximum.at(tops, which, series.xy[:, 1 - along])
            yield Readings(places, places, tops, axis)


def _steps(picture: Picture, xy: np.ndarray, path: int) -> Iterator[Readings]:
    """Give the treads of a staircase that can be seen, taken as upright and then as lying."""
    for along, axis in enumerate(axes_of(picture.plot)):
        treads = np.flatnonzero((np.diff(xy[:, along]) != 0) & (xy[1:, 1 - along] > 0))
        pens = ink.some_pens(picture.paths.pens, np.full(len(treads), path))
        treads = treads[picture.sees((xy[treads] + xy[treads + 1]) / 2, pens)]
        treads = treads[np.unique(xy[treads] + xy[treads + 1], axis=0, return_index=True)[1]]
        treads = treads[np.argsort(xy[treads, along] + xy[treads + 1, along])]
        start, end = np.sort([xy[treads, along], xy[treads + 1, along]], axis=0)
        heights = xy[treads, 1 - along]
        yield Readings(start, end, heights, axis)
        # Steps through the middles of the bins draw each tread in two halves.
        first = np.flatnonzero(np.r_[True, (np.diff(heights) != 0) | (start[1:] != end[:-1])])
        if len(first) < len(heights):
            yield Readings(start[first], np.maximum.reduceat(end, first), heights[first], axis)


def _binned(profile: Readings) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Give each way to take the stretches as bins: rows of their two edges, and their heights."""
    if not 1 < len(profile.value) <= _MOST_BINS or profile.value.sum() <= 0:
        return
    edges = profile.axis.numbers_at(np.c_[profile.start, profile.end])
    yield edges, profile.value
    # Bars may have gaps between them, and markers have no width at all.
    middles = edges.mean(axis=1)
    if np.isfinite(spacing := np.diff(np.unique(middles)).min(initial=np.inf)):
        yield middles[:, None] + np.array([-0.5, 0.5]) * spacing, profile.value
    # Steps that are drawn through the bins' middles begin and end with half a bin.
    if len(edges) > 2 and (width := np.diff(edges[1:-1]).min()) > 0:
        whole = edges.copy()
        whole[0, 0], whole[-1, 1] = edges[0, 0] - width / 2, edges[-1, 1] + width / 2
        yield whole, profile.value


def _has_bins(edges: np.ndarray, heights: np.ndarray, bins: int) -> bool:
    """Tell whether there are so many bins, counting empty ones and equal neighbours."""
    return bins in (len(heights), round(np.ptp(edges) / np.diff(edges).min()))


def _counts(edges: np.ndarray, heights: np.ndarray, numbers: np.ndarray) -> bool:
    widths, slack = np.diff(edges).ravel(), 1e-9 * np.ptp(edges)
    if widths.min() <= 0:
        return False

    def between(low: Any, high: Any, grown: float) -> Any:
        return np.searchsorted(numbers, high + grown) - np.searchsorted(numbers, low - grown)

    # A range may leave out a few outliers, and a value on an edge may count on either side.
    total = between(edges.min(), edges.max(), slack)
    fewest, most = (between(edges[:, 0], edges[:, 1], grown) for grown in (-slack, slack))
    if not total or total < 0.95 * len(numbers):
        return False
    for areas in (heights, heights * widths):
        counts = areas * total / areas.sum()
        if np.all((fewest - 1e-4 <= counts) & (counts <= most + 1e-4)):
            return True
    return False
