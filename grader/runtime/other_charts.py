"""Notice charts that matplotlib did not draw, and read those that are simple.

A library's file in `libraries/` describes its charts as `Panel`s. They are drawn again with
matplotlib and read as any other plot. That shows that a chart is right, but never that it is wrong:
each is also marked as unread, so that a failed check goes to a person.
"""

import hashlib
import pickle
import re
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from grader.protocol.plots import Plot, Unread
from grader.protocol.values import is_a
from grader.runtime.libraries.matplotlib.redrawing import Panel, Redrawer

Reader = Callable[[], list[Panel] | None]
"""Describes a chart as it is now, or gives None if it is gone. It raises for what is not simple."""

_MAX_FOLLOWED = 20
_MAX_NEW = 500
_NOT_MATPLOTLIBS = "a chart or picture that matplotlib did not draw"
_SEEN_THROUGH = ("matplotlib", "seaborn", "ipywidgets", "tqdm")
"""What these display is either read as matplotlib's, or is no chart."""
_PICTURE_TYPES = re.compile(r"image/|video/|application/(vnd\.|javascript|pdf)")
_PICTURE_MARKUP = re.compile(r"<(svg|img|canvas|script|iframe|video|object)\b|background|!\[", re.I)


@dataclass
class _Chart:
    read: Reader
    digest: bytes = b""
    numbers: dict[int, int] = field(default_factory=dict)
    """The number of each panel's plot."""
    steps: dict[tuple[int, int], int] = field(default_factory=dict)
    """The step that added each series of each panel."""


class OtherCharts:
    def __init__(self) -> None:
        self._charts: list[_Chart] = []
        self._has_unread = False
        self._formatted: object = None
        self._count = 0
        self._redrawer = Redrawer()

    def watch_display(self, shell: Any) -> None:
        """Notice every picture that is shown, as a value or as raw data."""
        format_value, publish = shell.display_formatter.format, shell.display_pub.publish

        def formatted(value: object, *args: Any, **kwargs: Any) -> Any:
            self._formatted, metadata = format_value(value, *args, **kwargs)
            if not _is_seen_through(value):
                self._look_at(self._formatted)
            return self._formatted, metadata

        def published(data: Any, *args: Any, **kwargs: Any) -> Any:
            is_our_feedback = str(sys._getframe(1).f_globals.get("__name__")).startswith("grader.")
            if data is not self._formatted and not is_our_feedback:
                self._look_at(data)
            return publish(data, *args, **kwargs)

        shell.display_formatter.format, shell.display_pub.publish = formatted, published

    def follow(self, read: Reader) -> None:
        """Read a new chart at the end of this step, and again whenever it changes."""
        if len(self._charts) < _MAX_NEW:
            self._charts.append(_Chart(read))
        else:
            self._has_unread = True

    def changes(self, step: int) -> list[Plot]:
        plots, alive = [], []
        for chart in self._charts:
            if (changed := self._changes_of(chart, step)) is not None:
                plots += changed
                alive.append(chart)
        if self._has_unread:
            plots.append(Plot(self._new_number(), unread=(Unread(step, _NOT_MATPLOTLIBS),)))
        self._charts, self._has_unread = alive[-_MAX_FOLLOWED:], False
        return plots

    def _changes_of(self, chart: _Chart, step: int) -> list[Plot] | None:
        """Give the chart's plots if it has changed, and None if it is no longer to be followed."""
        try:
            if (panels := chart.read()) is None:
                return None
            digest = hashlib.sha256(pickle.dumps(panels)).digest()
            if digest == chart.digest:
                return []
            chart.digest = digest
            return [self._plot_of(chart, at, panel, step) for at, panel in enumerate(panels)]
        except Exception:  # It is not simple, or is in no state to be read.
            self._has_unread = True
            return None

    def _plot_of(self, chart: _Chart, at: int, panel: Panel, step: int) -> Plot:
        steps = [chart.steps.setdefault((at, n), step) for n in range(len(panel.series))]
        plot = self._redrawer.read(panel, steps, chart.numbers.setdefault(at, self._new_number()))
        return replace(plot, unread=tuple(Unread(n, _NOT_MATPLOTLIBS) for n in {*steps, step}))

    def _new_number(self) -> int:
        self._count -= 1  # Matplotlib's own plots count upwards.
        return self._count

    def _look_at(self, bundle: Any) -> None:
        for media, content in bundle.items() if isinstance(bundle, Mapping) else ():
            is_markup = media in ("text/html", "text/markdown") and isinstance(content, str)
            if _PICTURE_TYPES.match(str(media)) or (is_markup and _PICTURE_MARKUP.search(content)):
                self._has_unread = True


def _is_seen_through(value: object) -> bool:
    return (
        str(type(value).__module__).partition(".")[0] in _SEEN_THROUGH
        or is_a(value, "sklearn.base", "BaseEstimator")
        or is_a(value, "pandas", "DataFrame", "Series")
    )
