"""Define the methods of `expect` that judge plots. A new plot check is one more method here.

In the student's process, each artist paints itself into a renderer that only records. That leaves
marks, paths and images in the data's coordinates, and this package works out what they show.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from grader.checks.plots import charts, curves, histograms, images, ink, regions, scatter, selection
from grader.checks.plots.levels import REACH, require_isolevels
from grader.checks.plots.likeness import require_like
from grader.checks.plots.surface import Field
from grader.checks.verdict import Mistakes, Unsure, Wrong
from grader.protocol.plots import Plot


class PlotExpectation:
    """Judges plots: each method returns if they show what they should, and raises if not."""

    value: Any
    _selections: tuple[selection.Selection, ...] = ()

    def in_panel(self, title: str) -> "PlotExpectation":
        """Count only the panel with this title, in a figure that has one."""
        return _Chosen(self.value, (*self._selections, selection.panel(title)))

    def not_labelled(self, pattern: str) -> "PlotExpectation":
        """Count nothing whose text in the legend is matched by this regular expression."""
        return _Chosen(self.value, (*self._selections, selection.not_labelled(pattern)))

    def shows_matrix(
        self,
        *matrices: Any,
        x: Any = None,
        y: Any = None,
        ascending: bool = False,
        mistakes: Mistakes = (),
    ) -> None:
        """Require a heat map of one of these. `x` and `y` are what columns and rows stand for.

        With `ascending`, `x` must grow to the right and `y` upwards, as on a graph.
        """
        self._require("the heat map", images.require_matrix, matrices, x, y, ascending, mistakes)

    def uses_colormap(self, name: str) -> None:
        """Require that values are coloured by this colormap."""
        self._require("the colormap", images.require_colormap, name)

    def shows_points(self, xy: Any, what: str = "the points", *, mistakes: Mistakes = ()) -> None:
        """Require markers on these points that set them apart from any others."""
        self._require(what, scatter.require_points, xy, what, mistakes)

    def shows_classes(self, xy: Any, labels: Any) -> None:
        """Require a marker on every point, with another look for each class."""
        self._require("the points", scatter.require_classes, xy, labels)

    def shows_isolevels(
        self,
        function: Field,
        what: str = "the isolevels",
        *,
        over: Any,
        levels: Sequence[float] = (),
        within: float = REACH,
        mistakes: Mistakes = (),
    ) -> None:
        """Require level sets of a function of rows of x and y, across the points `over`.

        `within` is how far off a line may be, as a share of the points' extent.
        """
        self._require(what, require_isolevels, function, over, levels, within, what, mistakes)

    def shows_regions(
        self, predict: Field, *, over: Any, filled: bool = False, mistakes: Mistakes = ()
    ) -> None:
        """Require colours that change where `predict` does or, unless `filled`, outlines."""
        self._require("the regions", regions.require_regions, predict, over, filled, mistakes)

    def shows_curve(
        self, function: curves.Curve, what: str = "the curve", *, over: Any, mistakes: Mistakes = ()
    ) -> None:
        """Require y = function(x), across at least half of the range of `over`."""
        self._require(what, curves.require_curve, function, over, what, mistakes)

    def shows_values(
        self, x: Any, y: Any, what: str = "the values", *, mistakes: Mistakes = ()
    ) -> None:
        """Require y against x, as a line, markers or bars. `x` may hold labels."""
        self._require(what, charts.require_values, x, y, what, mistakes)

    def shows_histogram(
        self,
        values: Any,
        what: str = "the values",
        *,
        bins: int | None = None,
        mistakes: Mistakes = (),
    ) -> None:
        """Require counts or densities, in any bins unless their number is given."""
        self._require("the histogram", histograms.require_histogram, values, bins, what, mistakes)

    def shows_like(self, plots: Sequence[Plot], *, ordered: bool = True) -> None:
        """Require all that the reference's plots show. Unless `ordered`, bars may be in any order.

        It is wrong if that is drawn out of sight or under another name. A person decides the rest.
        """
        require_like(_selected(self.value, self._selections), plots, ordered)

    def has_axis_labels(self) -> None:
        """Require a label on both axes."""
        self._require("labelled axes", _require_labels)

    def tells_apart(self, *things: Callable[["PlotExpectation"], object], what: str) -> None:
        """Require that these are not all drawn as lines of one look. Each is a plot check."""

        def passed(plot: Plot) -> Iterator[bool]:
            return (_passes(thing, _Chosen([plot], ())) for thing in things)

        for plot in _selected(self.value, self._selections):
            for alike, rest in () if ink.count_texts(plot) else selection.by_shared_look(plot):
                if not any(passed(rest)) and all(passed(alike)):
                    raise Wrong(
                        f"The plot draws {what} alike, so they cannot be told apart.",
                        help="Give each a colour or a line style of its own.",
                        code="drawn-alike",
                    )

    def _require(self, what: str, require: Callable[..., None], *arguments: Any) -> None:
        """Run a check on the ink that counts. A failure is no proof while some ink is unread."""
        plots, chosen = list(self.value), self._selections
        try:
            require(_selected(plots, chosen), *arguments)
        except Wrong:
            if unread := [part.reason for plot in plots for part in plot.unread]:
                raise Unsure(f"The plot could not be read in full: it has {unread[0]}.") from None
            for at in reversed(range(len(chosen))):
                if _passes(require, _selected(plots, chosen[:at]), *arguments):
                    raise Wrong(
                        chosen[at].reason(what), help=chosen[at].help, code=chosen[at].code
                    ) from None
            if plots and not _selected(plots, chosen):
                raise Wrong(
                    f"Nothing is drawn in the panel for {what}.", code="empty-panel"
                ) from None
            raise


class _Chosen(PlotExpectation):
    def __init__(self, plots: Sequence[Plot], selections: tuple[selection.Selection, ...]) -> None:
        self.value, self._selections = plots, selections


def _selected(plots: Sequence[Plot], selections: Sequence[selection.Selection]) -> Sequence[Plot]:
    for each in selections:
        plots = each.keep(plots)
    return plots


def _passes(require: Callable[..., object], *arguments: Any) -> bool:
    try:
        require(*arguments)
    except (Wrong, Unsure):
        return False
    return True


def _require_labels(plots: Sequence[Plot]) -> None:
    if not any(plot.xlabel.strip() and plot.ylabel.strip() for plot in plots):
        raise Wrong(
            "The plot's axes are not both labelled.",
            help="Use `xlabel` and `ylabel`.",
            code="axes-unlabelled",
        )
