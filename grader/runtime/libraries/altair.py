"""Read Altair's charts that show a table's columns as they are: markers, lines and bars."""

import functools
import importlib
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from grader.runtime.libraries.matplotlib.redrawing import Axis, Panel, Series
from grader.runtime.other_charts import Reader

_CHANNELS = {"x", "y", "color", "tooltip"}
_COMPUTED = {"aggregate", "bin", "timeUnit", "stack", "impute", "condition"}
_BEYOND_US = {"transform", "facet", "repeat", "resolve", "projection"}


def watch_charts(follow: Callable[[Reader], None]) -> None:
    """Each method makes a new chart, so only those count that are shown or that a step keeps."""
    altair: Any = importlib.import_module("altair")
    make, show = altair.Chart.__init__, altair.TopLevelMixin._repr_mimebundle_

    @functools.wraps(make)
    def make_and_follow(chart: Any, *args: Any, **kwargs: Any) -> None:
        make(chart, *args, **kwargs)
        follow(_read_once(weakref.ref(chart)))

    @functools.wraps(show)
    def show_and_follow(chart: Any, *args: Any, **kwargs: Any) -> Any:
        follow(_read_once(lambda: chart))
        return show(chart, *args, **kwargs)

    altair.Chart.__init__ = make_and_follow
    altair.TopLevelMixin._repr_mimebundle_ = show_and_follow


def _read_once(get_chart: Callable[[], Any]) -> Reader:
    def readings() -> Iterator[list[Panel]]:
        if (chart := get_chart()) is not None:
            yield [_panel(chart.to_dict(validate=False))]

    return functools.partial(next, readings(), None)


def _panel(spec: dict[str, Any]) -> Panel:
    layers = spec.get("layer", [spec])
    if any(_BEYOND_US & each.keys() for each in (spec, *layers)):
        raise NotImplementedError("a chart that changes its data")
    title, channels = spec.get("title", ""), layers[0]["encoding"]
    title = title.get("text", "") if isinstance(title, dict) else title
    panel = Panel(str(title), _axis(channels["x"]), _axis(channels["y"]))
    for layer in layers:
        rows = spec["datasets"][(layer.get("data") or spec["data"])["name"]]
        panel.series += _series(layer["mark"], layer["encoding"], rows)
    return panel


def _axis(channel: dict[str, Any]) -> Axis:
    scale, axis = channel.get("scale") or {}, channel.get("axis", {})
    usual = channel.get("field", channel.get("aggregate"))
    label = "" if axis is None else axis.get("title", channel.get("title", usual))
    limits = scale.get("domain") if channel["type"] == "quantitative" else None
    return Axis(str(label or ""), scale.get("type") == "log", limits, bool(scale.get("reverse")))


def _series(mark: Any, channels: dict[str, Any], rows: list[dict[str, Any]]) -> Iterator[Series]:
    mark = mark if isinstance(mark, dict) else {"type": mark}
    kind, opacity = mark["type"], mark.get("opacity", 1.0)
    across, up, shade = channels["x"], channels["y"], channels.get("color", {})
    colour = shade.get("value", mark.get("color", "usual"))
    if channels.keys() - _CHANNELS:
        raise NotImplementedError("more channels than place and colour")
    if kind == "bar" and across.get("bin") and up.get("aggregate") == "count" and not shade:
        bins = across["bin"].get("maxbins") if isinstance(across["bin"], dict) else None
        yield Series("histogram", _column(across, rows), colour=colour, opacity=opacity, bins=bins)
        return
    if any(_COMPUTED & each.keys() for each in (across, up, shade)):
        raise NotImplementedError("values that are worked out in the browser")
    x, y = _column(across, rows), _column(up, rows)
    colours = _column(shade, rows) if "field" in shade else np.full(len(rows), colour)
    if shade.get("type") == "quantitative":
        groups = [(np.arange(len(rows)), "")]
    else:
        groups = [(np.flatnonzero(colours == each), str(each)) for each in np.unique(colours)]
    for at, name in groups:
        look = {"colour": colours[at], "opacity": opacity, "name": name if shade else ""}
        if kind in ("point", "circle", "square"):
            yield Series("markers", x[at], y[at], form=kind, **look)
        elif kind == "line":
            at = at[np.argsort(x[at], kind="stable")]
            yield Series("line", x[at], y[at], form=str(mark.get("strokeDash")), size=2, **look)
        elif kind == "bar":
            yield Series(
                "bars" if up["type"] == "quantitative" else "lying bars", x[at], y[at], **look
            )
        else:
            raise NotImplementedError(kind)


def _column(channel: dict[str, Any], rows: list[dict[str, Any]]) -> np.ndarray:
    kind = {"quantitative": "f8", "temporal": "M8[us]"}.get(channel["type"], "U")
    return np.array([row[channel["field"]] for row in rows], kind)
