"""Draw another library's chart again with matplotlib, so that it can be read as any other plot."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import matplotlib
import numpy as np
from matplotlib.colors import LinearSegmentedColormap, Normalize, is_color_like, to_rgba
from matplotlib.figure import Figure

from grader.protocol.plots import Plot
from grader.runtime.libraries.matplotlib.panels import describe_axes

_SHADES = LinearSegmentedColormap.from_list("redrawn", ["#102080", "#e03060", "#f0d020"])
"""Unlike any named colormap, so that no check finds the one that it asks for by chance."""
_SHAPES, _DASHES = "osD^vP*Xph<>", ("-", "--", ":", "-.")
_SOME_BINS = 37
"""For a histogram whose bins are left to the library: a number that no question asks for."""


@dataclass
class Series:
    kind: Literal["markers", "line", "bars", "lying bars", "histogram", "cells"]
    x: Any
    y: Any = None
    cells: Any = None
    colour: Any = None
    """A colour or any other label. Markers may have a label or a number each."""
    form: str = ""
    """Names the markers' shape, or the line's dashes."""
    size: float = 6.0
    opacity: float = 1.0
    bins: int | None = None
    name: str = ""
    """In the legend."""


@dataclass
class Axis:
    label: str = ""
    is_logarithmic: bool = False
    limits: Sequence[float] | None = None
    is_reversed: bool = False


@dataclass
class Panel:
    title: str
    x: Axis
    y: Axis
    series: list[Series] = field(default_factory=list)


class Redrawer:
    @functools.cached_property
    def _figure(self) -> Figure:
        return Figure(facecolor="white")

    def read(self, panel: Panel, steps: Sequence[int], number: int) -> Plot:
        """Describe a panel, whose series were added by these steps."""
        axes: Any = self._figure.add_subplot(facecolor="white")
        try:
            pens = _Pens()
            for series, step in zip(panel.series, steps, strict=True):
                earlier = len(axes._children)
                _draw(axes, series, pens)
                for artist in axes._children[earlier:]:
                    artist._grader_step = step
            axes.set_title(panel.title)
            _set_axis(axes, "x", panel.x)
            _set_axis(axes, "y", panel.y)
            if axes.get_legend_handles_labels()[1]:
                axes.legend()
            return describe_axes(axes, number)
        finally:
            axes.remove()


class _Pens:
    """Gives equal labels the same colour or form, and different labels different ones."""

    def __init__(self) -> None:
        self._colours: dict[str, int] = {}
        self._forms: dict[tuple[Sequence[str], str], int] = {}

    def colour(self, label: str) -> Any:
        if is_color_like(label) and not label[:1].isdigit():
            return to_rgba(label)
        number = self._colours.setdefault(label, len(self._colours))
        return matplotlib.colormaps["tab10"](number % 10)

    def colours(self, labels: Any) -> Any:
        labels = np.atleast_1d(labels)
        if labels.dtype.kind in "iuf":
            return _SHADES(Normalize()(labels))
        names, which = np.unique(labels.astype(str), return_inverse=True)
        return np.array([self.colour(str(name)) for name in names])[which]

    def form(self, label: str, choices: Sequence[str]) -> str:
        taken = sum(each is choices for each, _ in self._forms)
        return choices[self._forms.setdefault((choices, label), taken) % len(choices)]


def _draw(axes: Any, series: Series, pens: _Pens) -> None:
    x, y, options = series.x, series.y, {"alpha": series.opacity, "label": series.name}
    if series.kind == "cells":
        axes.pcolormesh(x, y, np.asarray(series.cells, float), shading="nearest", cmap=_SHADES)
    elif series.kind == "markers":
        shape, colours = pens.form(series.form, _SHAPES), pens.colours(series.colour)
        axes.scatter(x, y, series.size**2, colours, marker=shape, **options)
    else:
        (options["color"],) = {tuple(each) for each in pens.colours(series.colour).tolist()}
        if series.kind == "line":
            axes.plot(x, y, linestyle=pens.form(series.form, _DASHES), lw=series.size, **options)
        elif series.kind == "histogram":
            axes.hist(np.asarray(x, float), series.bins or _SOME_BINS, **options)
        else:
            draw, places, lengths = (axes.bar, x, y) if series.kind == "bars" else (axes.barh, y, x)
            if len(set(places)) < len(places):
                raise NotImplementedError("bars that stand on each other")
            draw(places, np.asarray(lengths, float), **options)


def _set_axis(axes: Any, name: str, axis: Axis) -> None:
    axes.set(**{f"{name}label": axis.label})
    if axis.is_logarithmic:
        axes.set(**{f"{name}scale": "log"})
    if axis.limits is not None:
        axes.set(**{f"{name}lim": axis.limits})
    if axis.is_reversed:
        getattr(axes, f"{name}axis").set_inverted(True)
