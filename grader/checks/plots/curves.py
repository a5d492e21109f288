"""Judge whether a plot shows the graph of a function."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from grader.checks import coerce
from grader.checks.plots import ink, sampling
from grader.checks.plots.frame import Frame
from grader.checks.plots.sampling import Series
from grader.checks.plots.visibility import Picture, is_shown
from grader.checks.verdict import Mistake, Wrong
from grader.protocol.plots import Plot

Curve = Callable[[np.ndarray], Any]

_TOLERANCE = 0.004
"""How far off a place on the curve may be, as a share of the curve's height."""
_GRID, _BINS, _NODES, _FEW = 101, 40, 600, 5


class _Graph:
    """A function over a range of x, which is asked about each x only once."""

    def __init__(self, function: Curve, over: Any) -> None:
        x = np.unique(np.asarray(over, float))
        self.function, self.low, self.high = function, float(np.nanmin(x)), float(np.nanmax(x))
        self.fewest = min(_FEW, len(x)) if len(x) > 2 else _FEW
        """So many places can show it. Two only give its range."""
        self._known: dict[float, float] = {}

    def at(self, x: np.ndarray) -> np.ndarray:
        if new := sorted(set(x.tolist()) - self._known.keys()):
            values = numbers_from(self.function(np.array(new)), len(new))
            self._known.update(zip(new, values.tolist(), strict=True))
        return np.array([self._known[each] for each in x.tolist()])


def require_curve(
    plots: Sequence[Plot], function: Curve, over: Any, what: str, mistakes: Sequence[Mistake]
) -> None:
    """Require ink that follows y = function(x), across at least half the range of `over`."""
    graph = _Graph(function, over)
    wrong = ((mistake, _Graph(mistake.value, over)) for mistake in mistakes)
    if is_shown(plots, _shows, graph, what, wrong):
        return
    if not any(map(ink.has_ink, plots)):
        raise Wrong(
            f"The plot does not show {what}.", help="Draw it with `plot`.", code="not-drawn"
        )
    pictures = [Picture(plot) for plot in plots]
    if any(_shows(picture, graph, in_order=False) for picture in pictures):
        raise Wrong(
            f"The line joins points of {what} out of order, and so goes back and forth.",
            help="Sort the points by x first.",
            credit=1 / 2,
            code="line-unsorted",
        )
    if any(_shows(picture, graph, least=0.1) for picture in pictures):
        raise Wrong(
            f"The plot shows {what} over less than half of the range.", code="range-too-short"
        )
    raise Wrong(
        f"No line of the plot follows {what}.",
        help="Compare what is on each axis with the question.",
        named=False,
        code="other-curve",
    )


def numbers_from(values: Any, count: int) -> np.ndarray:
    """Take what a function gave for `count` places as one number for each."""
    found = coerce.as_numbers(values)
    if found is None or found.size not in (count, 1):
        raise Wrong(
            "The plot cannot be judged: its model or function gives no number per point.",
            code="model-unusable",
        )
    return np.resize(found, count).astype(float)


def _shows(picture: Picture, graph: _Graph, in_order: bool = True, least: float = 0.5) -> bool:
    logs = picture.frame.logs
    across = Frame.around([[graph.low, 1], [graph.high, 1]], (logs[0] and graph.low > 0, False))
    x = across.data(np.linspace([0, 0], [1, 0], _GRID))[:, 0].clip(graph.low, graph.high)
    curve = np.c_[x, graph.at(x)]
    curve = curve[np.isfinite(curve[:, 1])]
    if not len(curve) or not picture.has_room_for(curve):
        return False
    # A spike, as of a logarithm at 0, must not set the scale.
    low, high = np.quantile(curve[:, 1], [0.02, 0.98])
    body = np.c_[curve[:, 0], curve[:, 1].clip(low, high)] if low < high else curve
    frame = Frame.around(body, (across.logs[0], logs[1]))
    candidates = []
    for xy, joined, _ in (*sampling.series_of(picture), *_walked(picture, graph)):
        xy = xy[abs(frame.shares(xy)[:, 0] - 0.5) <= 0.5 + 1e-9]
        there_and_back = abs(np.diff(xy[:, 0])).sum() > 3 * np.ptp(xy[:, 0]) if len(xy) else False
        if len(xy) >= graph.fewest and not (joined and in_order and there_and_back):
            xy = np.c_[xy[:, 0].clip(graph.low, graph.high), xy[:, 1]]
            candidates.append(Series(ink.thinned(xy, _NODES), joined))
    graph.at(np.concatenate([x, *(series.xy[:, 0] for series in candidates)]))
    return any(_follows(series, graph, frame, frame.shares(curve), least) for series in candidates)


def _walked(picture: Picture, graph: _Graph) -> Iterator[Series]:
    """Give places all along each path, since a straight line may have no vertices but its ends."""
    paths, plot = picture.paths, picture.plot
    heights = [*plot.ylim, *([paths.xy[:, 1].min(), paths.xy[:, 1].max()] if len(paths.xy) else [])]
    box = [(x, y) for x in (graph.low, graph.high) for y in heights]
    frame = Frame.around(box, picture.frame.logs)
    samples = sampling.along(paths, frame)
    xy, owner = frame.data(samples.shares), paths.owner[samples.vertex]
    seen = picture.sees(xy, ink.some_pens(paths.pens, owner))
    xy, owner = xy[seen], owner[seen]
    for rows in sorted(ink.groups(owner), key=len, reverse=True)[:100]:
        yield Series(ink.thinned(xy[rows], 150), False)


def _follows(series: Series, graph: _Graph, frame: Frame, curve: np.ndarray, least: float) -> bool:
    """Tell whether a series is on the curve wherever it goes, and goes far enough to show it."""
    x, y = frame.shares(series.xy).T
    right = frame.shares(np.c_[series.xy[:, 0], graph.at(series.xy[:, 0])])[:, 1]
    on = abs(y - right) <= _TOLERANCE
    bins = (x * _BINS).astype(int)
    if len(np.unique(x[on])) < graph.fewest or len(np.unique(bins[on])) < 0.9 * len(
        np.unique(bins)
    ):
        # The corners of bars and steps are beside the curve, and may be alone in a narrow bin.
        wide = bins // 4
        if len(np.unique(x[on])) < 2 * _FEW or set(wide[on]) != set(wide):
            return False
    # Bars, stems and fills also have places on their base line, and steps have corners.
    others = y[~on]
    base = np.unique(others, return_counts=True)[1].max(initial=0)
    corners = np.isin(others, y[on]).sum()
    if on.sum() < 0.3 * (len(y) - base - corners):
        return False
    order = np.argsort(x[on])
    x, y = x[on][order], y[on][order]
    gaps = np.diff(x)
    between = curve[(x[0] <= curve[:, 0]) & (curve[:, 0] <= x[-1])]
    return bool(
        gaps[series.joined | (gaps <= 0.26)].sum() >= least - 0.02
        and np.mean(abs(np.interp(between[:, 0], x, y) - between[:, 1]) < 0.1) >= 0.8
    )
