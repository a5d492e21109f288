"""Judge plots by the reference's own: each line, set of markers, image and contour must show."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from grader.checks.plots import charts, curves, images, ink, regions, scatter, selection
from grader.checks.plots.visibility import Picture
from grader.checks.verdict import CheckFault, Unsure, Wrong
from grader.protocol.plots import Image, Plot

_Requirement = Callable[[Sequence[Plot]], None]


class _Part(NamedTuple):
    """One thing that a plot shows."""

    what: str
    vertices: np.ndarray
    ways: list[_Requirement]
    """Other ways to show it than by these very vertices."""
    faults: tuple[str, ...] = ()
    """The codes of further faults that are certain."""


_MOST_CLASSES = 12
_MOST_LINES = 30
"""More than these are compared only as vertices."""
_MISDRAWN = ("covered", "invisible", "upside-down", "cells-reordered")
"""The codes of faults that are wrong whatever the task has left open."""
_SWAPPED = ("transposed", "x-and-y-swapped")


def require_like(plots: Sequence[Plot], right: Sequence[Plot], ordered: bool) -> None:
    """Require all that `right` shows. Other ink may be another right plot, so it is no fault."""
    if not any(map(ink.has_ink, plots)):
        raise Unsure("No plot was seen in this answer.")
    for wanted in right:
        own = selection.panel(wanted.title).keep(plots) if wanted.title else plots
        for part in _parts(wanted):
            if not _shows(own, part, wanted, right):
                raise _why_not(part, own, plots, wanted, right)
        if any(_names_otherwise(plot, wanted) for plot in own):
            raise Wrong(
                "The legend gives a line the name of another.",
                help="Compare each label with what is drawn in its colour.",
                credit=1 / 2,
                code="legend-misnames",
            )
        if max(map(_count_line_looks, own), default=0) < _count_line_looks(wanted) > 1:
            raise Unsure("The plot tells fewer kinds of line apart than the reference's.")
        is_moved = own and all(_moves_a_tick(plot, wanted) for plot in own if ink.has_ink(plot))
        if is_moved and (ordered or not 0 < len(_named_bars(wanted)) == len(_paths(wanted))):
            raise Unsure("A label on an axis stands elsewhere than in the reference's plot.")


def _shows(plots: Sequence[Plot], part: _Part, wanted: Plot, right: Sequence[Plot]) -> bool:
    if any(_passes(way, plots) for way in part.ways):
        return True
    # A way that the reference's own plot fails says nothing, as where ink lies under ink.
    is_telling = any(_passes(way, right) for way in part.ways)
    return not is_telling and _has_vertices(plots, part.vertices, wanted)


def _why_not(
    part: _Part, own: Sequence[Plot], plots: Sequence[Plot], wanted: Plot, right: Sequence[Plot]
) -> Wrong | Unsure:
    """Find a part that is drawn, but cannot be seen or contradicts its own labels."""
    unsure = Unsure(f"The plot was not seen to show the reference's {part.what}.")
    if any(plot.unread for plot in plots):
        return unsure
    titles = {each.title for each in right} | {*wanted.figure_titles}
    elsewhere = [plot for plot in plots if plot.title in titles - {wanted.title, ""}]
    # Panels may share a part, such as the data, which the task need not ask for in each.
    is_shared = _shows([each for each in right if each is not wanted], part, wanted, right)
    if wanted.title and not is_shared and _shows(elsewhere, part, wanted, right):
        panel = selection.panel(wanted.title)
        return Wrong(panel.reason(f"the {part.what}"), help=panel.help, code=panel.code)
    labels = wanted.xlabel, wanted.ylabel
    has_its_axes = len({*labels, ""}) == 3 and all((p.xlabel, p.ylabel) == labels for p in own)
    codes = (*_MISDRAWN, *_SWAPPED * has_its_axes, *part.faults)
    for way in part.ways:
        fault = _fault(way, own)
        if isinstance(fault, Wrong) and fault.verdict.code in codes and _passes(way, right):
            verdict = fault.verdict  # All that was asked for is drawn.
            return Wrong(verdict.reason, help=verdict.help, credit=1 / 2, code=verdict.code)
    return unsure


def _strokes(plot: Plot) -> Iterator[tuple[np.ndarray, tuple[int, ...], int]]:
    """Give the vertices, colour and dashes of each path that is neither filled nor a contour."""
    for paths in plot.paths:
        for at, xy in enumerate(paths.each()):
            if not paths.pens.face[at, 3] and np.isnan(paths.levels[at]):
                yield xy, tuple(paths.pens.edge[at, :3].tolist()), int(paths.pens.form[at])


def _count_line_looks(plot: Plot) -> int:
    return len({(colour, dashes) for _, colour, dashes in _strokes(plot)})


def _names_otherwise(plot: Plot, wanted: Plot) -> bool:
    """Tell whether a text that both legends have stands for another of the reference's lines."""

    def lines_by_text(plot: Plot) -> dict[str, set[bytes]]:
        return {
            key.text: {
                xy.round(6).tobytes() for xy, colour, _ in _strokes(plot) if colour == key.colour
            }
            for key in plot.keys
        }

    own, right = lines_by_text(plot), lines_by_text(wanted)
    every = set[bytes]().union(*right.values())
    return any(own[text] & every and not own[text] & right[text] for text in own.keys() & right)


def _moves_a_tick(plot: Plot, wanted: Plot) -> bool:
    """Tell whether a category has another place, as where bars are sorted but their labels not."""
    axes = (plot.xticks, wanted.xticks), (plot.yticks, wanted.yticks)
    return any(own[text] != right[text] for own, right in axes for text in own.keys() & right)


def _fault(requirement: _Requirement, plots: Sequence[Plot]) -> BaseException | None:
    try:
        requirement(plots)
    except (Wrong, Unsure, CheckFault) as fault:
        return fault
    return None


def _passes(requirement: _Requirement, plots: Sequence[Plot]) -> bool:
    return _fault(requirement, plots) is None


def _way(require: Callable[..., None], *arguments: Any) -> _Requirement:
    return lambda plots: require(plots, *arguments)


def _parts(plot: Plot) -> Iterator[_Part]:
    on_lines = {line.xy.tobytes() for line in plot.lines}
    for line in plot.lines:
        x, y = line.xy.T
        ways = [_way(charts.require_values, x, y, "the values", ())]
        if len(x) > 20 and np.all(np.diff(x) > 0):
            curve = functools.partial(np.interp, xp=x, fp=y, left=np.nan, right=np.nan)
            ways.append(_way(curves.require_curve, curve, x, "the curve", ()))
        if np.array_equal(x, np.arange(len(x))):  # Positions may as well count from 1.
            ways.append(_way(charts.require_values, x + 1, y, "the values", ()))
        yield _Part("lines", line.xy, ways if len(plot.lines) <= _MOST_LINES else [])
    for marks in plot.marks:
        kept = np.flatnonzero((marks.pens.form >= 0) & (marks.pens.size > 0))
        calls = ink.groups(marks.pens.order[kept])
        for chosen in calls if len(calls) <= _MOST_CLASSES else [slice(None)]:
            xy, looks = marks.xy[kept][chosen], ink.looks(marks.pens)[kept][chosen]
            if xy.tobytes() in on_lines:
                continue
            if 1 < len(np.unique(looks)) <= _MOST_CLASSES:
                classes = [f"look {look}" for look in looks]  # No legend names them so.
                yield _Part("markers", xy, [_way(scatter.require_classes, xy, classes)])
            else:
                yield _Part("markers", xy, [_way(scatter.require_points, xy, "the points", ())])
    for image in plot.images:
        yield _Part("image", _cells(image), _ways_to_show(image))
    for contour in plot.contours:
        yield _Part("contours", contour.xy, [])
    named = on_lines | {contour.xy.tobytes() for contour in plot.contours}
    fills = [each for each in _paths(plot) if each.tobytes() not in named]
    if (bars := _named_bars(plot)) and len(bars) == len(fills):
        way = _way(charts.require_values, [*bars], [*bars.values()], "the values", ())
        yield _Part("bars", np.concatenate(fills), [way], ("values-misplaced",))
    elif fills:
        yield _Part("bars or shapes", np.concatenate(fills), [])


def _named_bars(plot: Plot) -> dict[str, float]:
    """Give the length of each bar by its label, in a chart with one bar to each word on an axis."""
    for bars in charts.bars_of(Picture(plot)):
        ticks = bars.axis.ticks
        at = {text: (bars.start < tick) & (tick < bars.end) for text, tick in ticks.items()}
        is_plain = len(ticks) == len(bars.value) and all(each.sum() == 1 for each in at.values())
        if is_plain and bars.axis.has_words:
            return {text: float(bars.value[each][0]) for text, each in at.items()}
    return {}


def _paths(plot: Plot) -> list[np.ndarray]:
    return [xy for paths in plot.paths for xy in paths.each() if len(xy)]


def _cells(image: Image) -> np.ndarray:
    cells = np.column_stack([image.centres.reshape(-1, 2), image.values.ravel()])
    return np.asarray(np.nan_to_num(cells))


def _ways_to_show(image: Image) -> list[_Requirement]:
    centres = image.centres
    if image.values.size > 2500 and 1 < len(np.unique(image.values)) <= _MOST_CLASSES:
        places = centres.reshape(-1, 2)

        def predict(rows: np.ndarray) -> np.ndarray:
            return np.asarray(image.values.ravel()[ink.tree_of(places).query(rows)[1]])

        inner = np.percentile(places, [12, 88], axis=0)
        return [_way(regions.require_regions, predict, inner, False, ())]
    x, y = centres[0, :, 0], centres[:, 0, 1]
    is_plain = np.array_equal(x, np.arange(len(x)))
    axes = (None, None, False) if is_plain else (x, y, True)
    return [_way(images.require_matrix, [image.values], *axes, ())]


def _has_vertices(plots: Sequence[Plot], vertices: np.ndarray, wanted: Plot) -> bool:
    """Tell whether one plot has ink at each of these places. Contours may use another grid."""
    if vertices.shape[1] == 3:
        cells = (_cells(image) for plot in plots for image in plot.images)
        return any(each.shape == vertices.shape and np.allclose(each, vertices) for each in cells)
    extent = np.abs([np.ptp(wanted.xlim), np.ptp(wanted.ylim)])
    is_contour = any(np.array_equal(vertices, each.xy) for each in wanted.contours)
    for plot in plots:
        if drawn := [*_paths(plot), *(marks.xy for marks in plot.marks)]:
            reach = 0.02 if is_contour else 0.002
            gaps = ink.distances(vertices / extent, np.concatenate(drawn) / extent, reach)
            if np.isfinite(gaps).all():
                return True
    return False
