"""Judge line charts and bar charts by the numbers that they show."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from grader.checks import coerce
from grader.checks.plots import ink, sampling
from grader.checks.plots.axes import Axis, axes_of, places_of
from grader.checks.plots.visibility import Picture, is_shown, with_values
from grader.checks.verdict import CheckFault, Mistake, Unsure, Wrong
from grader.protocol.plots import Plot, is_rectangle

_MOST_VALUES = 500
_SEEN = 0.9


class Readings(NamedTuple):
    """Values that can be read off a plot, each over a stretch of one axis."""

    start: np.ndarray
    end: np.ndarray
    value: np.ndarray
    axis: Axis
    aside: float = 0.0
    """How far a value may stand beside its place, as a share of the way to the next."""


def require_values(
    plots: Sequence[Plot], x: Any, y: Any, what: str, mistakes: Sequence[Mistake]
) -> None:
    """Require a line, markers or bars that show each of `y` at its `x`, which may be a label."""
    labels, values = list(x), coerce.as_numbers(y)
    if values is None or values.size != len(labels):
        raise CheckFault("shows_values needs one number in y for each x.")

    def shows(picture: Picture, wanted: Any) -> bool:
        numbers = np.ravel(np.asarray(wanted, float))
        places = {axis.name: list(places_of(labels, axis)) for axis in axes_of(picture.plot)}
        return len(numbers) == len(labels) and any(
            _holds(readings, at, numbers)
            for readings in _readings(picture)
            for at in places[readings.axis.name]
        )

    if is_shown(plots, shows, values, what, with_values(mistakes)):
        return
    if not any(map(ink.has_ink, plots)):
        raise Wrong(
            f"The plot does not show {what}.", help="Draw with `plot` or `bar`.", code="not-drawn"
        )
    if values.any() and any(shows(Picture(plot), 100 * values) for plot in plots):
        raise Unsure(f"The plot has {what} times 100, as for percentages.")
    if (numbers := coerce.as_numbers(labels)) is not None:
        for plot in plots:
            for xy, *_ in sampling.series_of(Picture(plot)):
                swapped = Readings(xy[:, 1], xy[:, 1], xy[:, 0], axes_of(plot)[1])
                if _holds(swapped, numbers.ravel(), values.ravel()):
                    raise Wrong(
                        f"The plot has {what} with x and y swapped.",
                        credit=1 / 2,
                        code="x-and-y-swapped",
                    )
    for plot in plots if len(np.unique(values)) > 1 else ():
        for readings in _readings(Picture(plot)):
            if len(readings.value) <= 8 * len(labels) and _holds(readings, None, values.ravel()):
                _require_readable(labels, readings.axis, plot, what)
                raise Wrong(
                    f"The plot has {what}, but at other places or labels than they belong to.",
                    help="Pass the positions or labels along with the values, in the same order.",
                    credit=1 / 2,
                    code="values-misplaced",
                )
    if any(_has_named_shapes(plot, len(labels)) for plot in plots):
        raise Unsure("The plot has a labelled shape for each value, as a pie chart has.")
    raise Wrong(
        f"No line, markers or bars of the plot show all of {what}.",
        named=False,
        code="other-values",
    )


def _has_named_shapes(plot: Plot, count: int) -> bool:
    fills = sum(int(np.count_nonzero(paths.pens.face[:, 3])) for paths in plot.paths)
    return not plot.bars and fills >= count and ink.count_texts(plot) >= count


def _require_readable(labels: list[Any], axis: Axis, plot: Plot, what: str) -> None:
    """Ask a person where the values are named in other words than the check's, or by a legend."""
    in_legend = {str(label) for label in labels} <= set(plot.legend)
    in_text = ink.count_texts(plot) >= len(labels)
    unplaced = not list(places_of(labels, axis))
    if (axis.has_words and not axis.names(labels)) or (unplaced and (in_legend or in_text)):
        raise Unsure(f"The plot has {what}, under labels that could not be matched to them.")


def bars_of(picture: Picture) -> Iterator[Readings]:
    """Give the bars whose far end can be seen, taken as upright and then as lying."""
    paths = picture.paths
    boxes = [(at, xy) for at, xy in enumerate(paths.each()) if is_rectangle(xy)]
    if not boxes:
        return
    pens = ink.some_pens(paths.pens, np.array([at for at, _ in boxes]))
    base, tip = (np.array([xy[corner] for _, xy in boxes]) for corner in (0, 2))
    for along, axis in enumerate(axes_of(picture.plot)):
        ends = tip.copy()
        ends[:, along] = (base + tip)[:, along] / 2
        length = (tip - base)[:, 1 - along]
        ends[:, 1 - along] -= length / 1000  # Just inside, as another bar may stand on this one.
        seen = picture.sees(ends, pens) | (length == 0)
        start, end = np.sort([base[seen, along], tip[seen, along]], axis=0)
        yield Readings(start, end, length[seen], axis)


def _readings(picture: Picture) -> Iterator[Readings]:
    across, up = axes_of(picture.plot)
    for bars in bars_of(picture):
        yield bars
        # In a group, bars stand beside their label.
        middles = (bars.start + bars.end) / 2
        yield bars._replace(start=middles, end=middles, aside=0.45)
    for series in sampling.series_of(picture):
        if not picture.has_room_for(series.xy):
            continue
        x, y = series.xy.T
        yield Readings(x, x, y, across, aside=0.3 if across.has_words else 0)
        if series.filled:  # In a stack, a value is the thickness of its layer.
            places, low, high = sampling.spans(series.xy)
            yield Readings(places, places, high - low, across)
        if up.ticks:
            yield Readings(y, y, x, up)


def _holds(readings: Readings, places: np.ndarray | None, values: np.ndarray) -> bool:
    """Tell whether the values can be read: at their places or, without `places`, anywhere."""
    chosen = ink.thinned(np.flatnonzero(np.isfinite(values)), _MOST_VALUES)
    if not len(chosen) or len(readings.value) < _SEEN * np.isfinite(values).sum():
        return False
    slack = 2e-3 * (np.ptp(values[chosen]) or abs(values[chosen]).max())
    # Limits may cut off a few of many values, such as the first losses of a training run.
    spare = int((1 - _SEEN) * len(chosen)) if len(chosen) >= 20 else 0
    aside = 0.0 if places is None else readings.aside * min(np.diff(np.unique(places)), default=1)
    for at in chosen:
        here = np.ones(len(readings.value), bool)
        if places is not None:
            margin = aside + 1e-6 * np.ptp(places) + 1e-11 * abs(places[at])
            here = (readings.start - margin <= places[at]) & (places[at] <= readings.end + margin)
        if not (abs(readings.value[here] - values[at]) <= slack).any():
            if here.any() or not spare:
                return False
            spare -= 1
    return True
