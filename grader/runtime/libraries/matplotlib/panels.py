"""Describe one pair of axes: its words, limits and legend, around its ink."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.category import StrCategoryLocator
from matplotlib.colors import to_rgba
from msgspec.structs import replace

from grader.protocol.plots import LegendKey, Plot, Unread
from grader.runtime.libraries.matplotlib.artists import read_ink, short
from grader.runtime.libraries.matplotlib.recorder import Recorder

_MAX_TICKS = 5_000
_MAX_KEYS = 500


def describe_axes(axes: Any, number: int) -> Plot:
    """Read a pair of axes, whose artists each have the step that drew them."""
    if axes.name == "3d":
        return unreadable(axes, number, "axes in three dimensions")
    twins, legend = axes._twinned_axes.get_siblings(axes), axes.get_legend()
    legends = [each for each in (*(t.get_legend() for t in twins), *axes.figure.legends) if each]
    xlabels = [twin.get_xlabel() for twin in twins if twin.get_shared_x_axes().joined(twin, axes)]
    ylabels = [twin.get_ylabel() for twin in twins if twin.get_shared_y_axes().joined(twin, axes)]
    (left, right), (bottom, top) = axes.get_xlim(), axes.get_ylim()
    plot = Plot(
        number,
        title=title_of(axes),
        xlabel=short(axes.get_xlabel() or max(xlabels, default="") or axes.figure.get_supxlabel()),
        ylabel=short(axes.get_ylabel() or max(ylabels, default="") or axes.figure.get_supylabel()),
        xlim=(float(left), float(right)),
        ylim=(float(bottom), float(top)),
        xscale=axes.get_xscale(),
        yscale=axes.get_yscale(),
        xticks=_ticks(axes.xaxis),
        yticks=_ticks(axes.yaxis),
        legend=_texts(legend) if legend else (),
        keys=tuple(key for each in legends if each.get_visible() for key in _keys(each)),
        inches=(
            float(axes.bbox.width / axes.figure.dpi),
            float(axes.bbox.height / axes.figure.dpi),
        ),
        background=_background(axes, twins),
        panel_titles=_titles(twins),
        figure_titles=_titles(axes.figure.axes),
        **read_ink(axes),
    )
    if axes.name != "rectilinear" or {plot.xscale, plot.yscale} - {"linear", "log"}:
        bent = unreadable(axes, number, "axes that are neither linear nor logarithmic")
        return replace(plot, unread=plot.unread + bent.unread)
    return plot


def unreadable(axes: Any, number: int, reason: str) -> Plot:
    """Stand in for axes that could not be read, for every step that drew on them."""
    steps = sorted({artist._grader_step for artist in axes._children})
    return Plot(number, unread=tuple(Unread(step, reason) for step in steps))


def title_of(axes: Any) -> str:
    return short(" ".join(axes.get_title(where) for where in ("left", "center", "right")).strip())


def _titles(panels: Any) -> tuple[str, ...]:
    earlier = {title for axes in panels for title in vars(axes).get("_grader_titles", ())}
    return tuple(sorted({*earlier, *map(title_of, panels)} - {""}))


def _background(axes: Any, twins: Any) -> tuple[float, float, float]:
    colour = np.ones(3)
    for patch in (axes.figure.patch, *(twin.patch for twin in twins if twin.axison)):
        *rgb, alpha = to_rgba(patch.get_facecolor())
        colour += (np.array(rgb) - colour) * alpha * patch.get_visible()
    red, green, blue = colour.tolist()
    return red, green, blue


def _ticks(axis: Any) -> dict[str, float]:
    formatter = axis.get_major_formatter()
    placed = isinstance(axis.get_major_locator(), ticker.FixedLocator | StrCategoryLocator)
    if not placed and not isinstance(formatter, ticker.FixedFormatter | ticker.FuncFormatter):
        return {}
    places = list(map(float, axis.get_majorticklocs()[:_MAX_TICKS]))
    ticks = zip(map(short, formatter.format_ticks(places)), places, strict=True)
    return {label: place for label, place in ticks if label}


def _texts(legend: Any) -> tuple[str, ...]:
    return tuple(short(text.get_text()) for text in legend.get_texts()[:_MAX_KEYS])


def _keys(legend: Any) -> Iterator[LegendKey]:
    for text, handle in zip(_texts(legend), legend.legend_handles, strict=False):
        recorder = Recorder(legend.figure.dpi)
        if handle is not None:
            recorder.record(handle, 0)
        for stroke in (*recorder.marks[:1], *recorder.paths[:1]):
            face, edge = (np.reshape(colours, (-1, 4))[0] for colours in (stroke.face, stroke.edge))
            red, green, blue = (round(255 * float(c)) for c in (face if face[3] else edge)[:3])
            form = int(np.ravel(stroke.form)[0])
            yield LegendKey(text, stroke.starts is None, (red, green, blue), form)
