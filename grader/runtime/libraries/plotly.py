"""Show plotly's figures as Jupyter does, and read their markers, lines, bars and heat maps."""

import base64
import functools
import importlib
import itertools
import sys
import traceback
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from grader.runtime.libraries.matplotlib.redrawing import Axis, Panel, Series
from grader.runtime.other_charts import Reader

_FEW_POINTS = 20
"""Plotly marks the points of a shorter line, unless it is told otherwise."""


def adapt() -> None:
    """Publish only a figure's data. Other renderers open a browser, or send 4 MB of script."""
    io: Any = importlib.import_module("plotly.io")
    show = io.show
    io.show = lambda fig, *args, **kwargs: show(fig, "plotly_mimetype")


def watch_charts(follow: Callable[[Reader], None]) -> None:
    base = importlib.import_module("plotly.basedatatypes").BaseFigure
    make = base.__init__

    @functools.wraps(make)
    def make_and_follow(figure: Any, *args: Any, **kwargs: Any) -> None:
        make(figure, *args, **kwargs)
        # The grader copies a notebook's objects, and a copy draws nothing new.
        callers = itertools.islice(traceback.walk_stack(sys._getframe()), 4)
        if all(frame.f_globals.get("__name__") != "copy" for frame, _ in callers):
            follow(functools.partial(_panels, figure))

    base.__init__ = make_and_follow


def _panels(figure: Any) -> list[Panel]:
    layout, panels = figure.layout, dict[tuple[str, str], Panel]()
    if figure.frames:
        raise NotImplementedError("an animation")
    for number, trace in enumerate(figure.data):
        if trace.visible not in (None, True):
            continue
        x, y = trace.xaxis or "x", trace.yaxis or "y"
        if (x, y) not in panels:
            panels[x, y] = Panel(layout.title.text or "", _axis(layout, x), _axis(layout, y))
        for series in _series(trace, f"trace {number}"):
            series.opacity *= 1 if trace.opacity is None else trace.opacity
            has_legend = trace.showlegend or (trace.showlegend is None and len(figure.data) > 1)
            series.name = (
                (trace.name or "") if has_legend and layout.showlegend is not False else ""
            )
            panels[x, y].series.append(series)
    return list(panels.values())


def _axis(layout: Any, short_name: str) -> Axis:
    name = f"{short_name[0]}axis{short_name[1:]}"
    if name not in layout:
        return Axis()
    axis = layout[name]
    if axis.tickvals is not None or axis.visible is False:
        raise NotImplementedError("ticks that are not the data's")
    is_logarithmic, limits = axis.type == "log", axis.range
    if is_logarithmic and limits:
        limits = [10**end for end in limits]
    return Axis(axis.title.text or "", is_logarithmic, limits, axis.autorange == "reversed")


def _series(trace: Any, own_colour: str) -> Iterator[Series]:
    x, y = _array(trace.x), _array(trace.y)
    if trace.type == "heatmap" and not (trace.transpose or trace.zmin or trace.zmax):
        cells = _array(trace.z)
        rows, columns = map(np.arange, cells.shape)
        yield Series("cells", columns if x is None else x, rows if y is None else y, cells)
        return
    marker = trace.marker
    colour = own_colour if marker.color is None else _array(marker.color)
    opacity = 1.0 if marker.opacity is None else float(marker.opacity)
    if trace.type == "histogram" and y is None and not trace.cumulative.enabled:
        if trace.xbins.to_plotly_json():
            raise NotImplementedError("bins that are set by hand")
        yield Series("histogram", x, colour=colour, opacity=opacity, bins=trace.nbinsx)
    elif trace.type == "bar" and trace.base is None:
        lying = trace.orientation == "h"
        yield Series("lying bars" if lying else "bars", x, y, colour=own_colour, opacity=opacity)
    elif trace.type in ("scatter", "scattergl") and not getattr(trace, "stackgroup", None):
        x = np.arange(len(y)) if x is None else x
        mode = trace.mode or ("lines+markers" if len(y) < _FEW_POINTS else "lines")
        if "lines" in mode:
            line = trace.line
            look: dict[str, Any] = {
                "colour": line.color or own_colour,
                "form": line.dash or "solid",
            }
            yield Series("line", x, y, size=2 if line.width is None else line.width, **look)
        if "markers" in mode:
            size = 6.0 if marker.size is None else float(np.median(_array(marker.size)))
            look = {"colour": colour, "form": str(marker.symbol or "circle")}
            yield Series("markers", x, y, size=size, opacity=opacity, **look)
    else:
        raise NotImplementedError(trace.type)


def _array(values: Any) -> Any:
    """A figure that was made from another holds its arrays in base64."""
    if isinstance(values, dict):
        shape = [int(side) for side in str(values.get("shape", -1)).split(",")]
        return np.frombuffer(base64.b64decode(values["bdata"]), values["dtype"]).reshape(shape)
    return None if values is None else np.asarray(values)
