"""Keep track of every figure, whether it ends up shown, saved, cleared or closed."""

import functools
from collections.abc import Callable
from typing import Any

from IPython.core.getipython import get_ipython
from matplotlib._pylab_helpers import Gcf
from matplotlib.axes import Axes
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure, FigureBase

from grader.protocol import wire
from grader.protocol.plots import Plot, Unread
from grader.runtime import libraries
from grader.runtime.libraries.matplotlib.panels import describe_axes, title_of, unreadable
from grader.runtime.other_charts import OtherCharts

MAX_TRACKED = 50
"""Older figures are read one last time, and let go."""
MAX_STEP_PLOTS = 2_000
MAX_STEP_BYTES = 60_000_000


class Figures:
    def __init__(self) -> None:
        self.step = 0
        self._figures: list[Figure] = []
        self._touched: set[int] = set()
        self._found: dict[int, Plot] = {}
        self._count = self._bytes = 0
        self._others = OtherCharts()

    def install(self) -> None:
        _before(Figure, "__init__", self._track)
        _before(FigureBase, "clear", self._look_at_figure)
        _before(Axes, "clear", self._look_at)
        # Interactive mode repaints every open figure after each step, and there is no screen.
        FigureCanvasBase.draw_idle = lambda *args, **kwargs: None  # type: ignore[method-assign]
        libraries.for_each("watch_charts", self._others.follow)
        if shell := get_ipython():
            self._others.watch_display(shell)

    def changes(self) -> tuple[Plot, ...]:
        """Give the axes that look different since the last call."""
        others = self._others.changes(self.step)
        for figure in self._figures:
            self._look_at_figure(figure)
        found, self._found, self._bytes = self._found, {}, 0
        self._touched = {id(manager.canvas.figure) for manager in Gcf.get_all_fig_managers()}
        return (*found.values(), *others)

    def _track(self, figure: Figure) -> None:
        if len(self._figures) >= MAX_TRACKED:
            self._look_at_figure(self._figures.pop(0))
        self._figures.append(figure)
        self._touched.add(id(figure))

    def _look_at_figure(self, figure: Any) -> None:
        if not hasattr(figure, "_localaxes"):  # It is still being made.
            return
        try:
            for axes in (each for panel in figure.axes for each in (panel, *panel.child_axes)):
                # A closed figure can still be drawn on, through variables that hold its axes.
                if isinstance(axes, Axes) and (
                    id(figure) in self._touched
                    or _outline(axes) != vars(axes).get("_grader_outline")
                ):
                    self._look_at(axes)
            for artist in (*figure.artists, *figure.lines, *figure.patches, *figure.images):
                self._note_unread(artist, "something drawn outside any axes")
        except Exception as error:  # A figure can be left in any state.
            self._note_unread(figure, f"a figure that raised {type(error).__name__}")

    def _note_unread(self, artist: Any, reason: str) -> None:
        """Report, once, something that belongs to no plot."""
        if "_grader_plot" not in vars(artist):
            vars(artist)["_grader_plot"] = self._count = self._count + 1
            unread = Unread(vars(artist).get("_grader_step", self.step), reason)
            self._found[self._count] = Plot(self._count, unread=(unread,))

    def _look_at(self, axes: Any) -> None:
        notes = vars(axes)
        if "_children" not in notes or "_colorbar" in notes or "_left_title" not in notes:
            return
        notes.setdefault("_grader_titles", set()).add(title_of(axes))
        notes["_grader_outline"] = _outline(axes)
        if not axes._children:
            return
        # Axes that were cleared and used again are a new plot.
        first = vars(axes._children[0])
        if "_grader_plot" not in first:
            self._count += 1
        number = first.get("_grader_plot", self._count)
        for artist in axes._children:
            vars(artist).setdefault("_grader_step", self.step)
            vars(artist).setdefault("_grader_plot", number)
        plot, frame = self._read(axes, number)
        if hash(frame) == notes.get("_grader_sent"):
            return
        notes["_grader_sent"] = hash(frame)
        if self._bytes + len(frame) > MAX_STEP_BYTES or not wire.fits(frame):
            plot, frame = unreadable(axes, number, "more ink than one step may send"), b""
        self._found[number] = plot
        self._bytes += len(frame)

    def _read(self, axes: Any, number: int) -> tuple[Plot, bytes]:
        reason = f"more than {MAX_STEP_PLOTS:,} plots in one step"
        try:
            if len(self._found) < MAX_STEP_PLOTS:
                plot = describe_axes(axes, number)
                return plot, wire.encode(plot)
        except Exception as error:  # Axes can be left in any state.
            reason = f"axes that raised {type(error).__name__}"
        plot = unreadable(axes, number, reason)
        return plot, wire.encode(plot)


def _outline(axes: Any) -> tuple[object, ...]:
    """Sum up a pair of axes cheaply, to notice most changes to a closed figure."""
    colormaps = [artist.cmap.name for artist in axes.images]
    labels = axes.title.get_text(), axes.get_xlabel(), axes.get_ylabel(), axes.legend_ is None
    return *map(id, axes._children), *colormaps, *labels


def _before(owner: type, name: str, hook: Callable[[Any], None]) -> None:
    method = getattr(owner, name)

    @functools.wraps(method)
    def hooked(self: Any, *args: Any, **kwargs: Any) -> Any:
        hook(self)
        return method(self, *args, **kwargs)

    setattr(owner, name, hooked)
