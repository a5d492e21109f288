"""Describe figures as three kinds of ink in the data's coordinates, whichever call drew them.

The kinds are `Marks`, `Paths` and `Image`. A `Plot` also offers them sorted into points, lines,
contours and bars, for checks that read a plot themselves.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from msgspec import Struct

PARTS = ("marks", "paths", "images", "unread")
"""The fields of a `Plot` that hold what was drawn, each part with the step that drew it."""


def _require(array: np.ndarray, dtype: type, *shape: int) -> None:
    if array.dtype != dtype or array.shape != shape:
        raise ValueError(f"expected {dtype.__name__} of shape {shape}")


class Pens(Struct, frozen=True):
    """How things are drawn, with a row for each."""

    order: np.ndarray
    """The place in the order of painting. What one call drew shares it."""
    face: np.ndarray
    """Red, green, blue and opacity of the inside, from 0 to 255."""
    edge: np.ndarray
    """The same of the line or outline."""
    size: np.ndarray
    """A marker's radius or a line's width, in points."""
    form: np.ndarray
    """A number for a marker's shape or a line's dashes. Text has one below 0."""

    def __post_init__(self) -> None:
        count = self.order.size
        for numbers in (self.order, self.form):
            _require(numbers, np.int32, count)
        for colours in (self.face, self.edge):
            _require(colours, np.uint8, count, 4)
        _require(self.size, np.float32, count)


class Marks(Struct, frozen=True):
    """Markers and pieces of text: what has a place in the data, but a size on the page."""

    step: int
    xy: np.ndarray
    pens: Pens

    def __post_init__(self) -> None:
        _require(self.xy, np.float64, len(self.pens.order), 2)
        if not np.isfinite(self.xy).all():
            raise ValueError("expected finite places")


class Paths(Struct, frozen=True):
    """Lines and filled shapes."""

    step: int
    xy: np.ndarray
    """The vertices of one path after another. A closed outline ends where it began."""
    owner: np.ndarray
    """For each vertex, its path: a row of `pens`."""
    starts: np.ndarray
    """For each vertex, whether the pen was lifted to get there."""
    pens: Pens
    levels: np.ndarray
    """For each path, its level if it is a contour, and otherwise NaN."""

    def __post_init__(self) -> None:
        _require(self.owner, np.int32, self.owner.size)
        _require(self.xy, np.float64, len(self.owner), 2)
        _require(self.starts, np.bool_, len(self.owner))
        _require(self.levels, np.float64, len(self.pens.order))
        steps = np.diff(self.owner, prepend=0, append=max(len(self.levels) - 1, 0))
        if (steps < 0).any() or (len(self.owner) and not len(self.levels)):
            raise ValueError("expected vertices in the order of their paths")
        if not np.isfinite(self.xy).all() or not self.starts[:1].all():
            raise ValueError("expected finite vertices, from a start")

    def each(self) -> list[np.ndarray]:
        """Give the vertices of each path."""
        ends = np.searchsorted(self.owner, np.arange(len(self.levels)), "right")
        return np.split(self.xy, ends)[:-1]


class Image(Struct, frozen=True):
    """A grid of coloured cells."""

    step: int
    order: int
    values: np.ndarray
    """Rows by columns. An RGB image has one number for each colour."""
    colours: np.ndarray
    """Rows by columns by red, green, blue and opacity."""
    x: np.ndarray
    """Of the cells' corners. One row will do if all rows are the same, and so for columns."""
    y: np.ndarray
    colormap: str
    """Empty for an RGB image."""

    def __post_init__(self) -> None:
        rows, columns = self.values.shape
        _require(self.values, np.float64, max(rows, 1), max(columns, 1))
        _require(self.colours, np.uint8, rows, columns, 4)
        shapes = (rows + 1, columns + 1), (1, columns + 1), (rows + 1, 1)
        for corners in (self.x, self.y):
            if corners.shape not in shapes or corners.dtype != np.float64:
                raise ValueError("expected the corners of the cells")

    @property
    def centres(self) -> np.ndarray:
        """Give where each value is drawn: rows by columns by x and y."""
        shape = np.add(self.values.shape, 1)
        corners = np.stack([np.broadcast_to(part, shape) for part in (self.x, self.y)], axis=-1)
        return np.asarray((corners[:-1, :-1] + corners[1:, 1:]) / 2)


class Unread(Struct, frozen=True):
    """Something that was drawn and could not be read, or not all of it."""

    step: int
    reason: str


class Origin(Struct, frozen=True):
    """What the call that drew something says of it."""

    label: str = ""
    style: str = "-"
    colormap: str = ""


class LegendKey(Struct, frozen=True):
    """The sample beside one text of a legend."""

    text: str
    is_marker: bool
    colour: tuple[int, int, int]
    form: int


class Points(NamedTuple):
    xy: np.ndarray


class Line(NamedTuple):
    xy: np.ndarray
    style: str
    label: str


class Contour(NamedTuple):
    xy: np.ndarray
    level: float
    filled: bool


class Bar(NamedTuple):
    x: float
    y: float
    width: float
    height: float


class Plot(Struct, frozen=True):
    """One pair of axes."""

    number: int
    """The same for every description of these axes during a run."""
    title: str = ""
    xlabel: str = ""
    ylabel: str = ""
    xlim: tuple[float, float] = (0.0, 1.0)
    ylim: tuple[float, float] = (0.0, 1.0)
    xscale: str = "linear"
    yscale: str = "linear"
    xticks: dict[str, float] = {}
    """Each label and its place, where the axis has categories or ticks that were set by hand."""
    yticks: dict[str, float] = {}
    legend: tuple[str, ...] = ()
    keys: tuple[LegendKey, ...] = ()
    inches: tuple[float, float] = (5.0, 4.0)
    background: tuple[float, float, float] = (1.0, 1.0, 1.0)
    panel_titles: tuple[str, ...] = ()
    """Every title that this panel has had, on these axes or on their twin."""
    figure_titles: tuple[str, ...] = ()
    """The same of all the figure's panels, empty ones included."""
    origins: dict[int, Origin] = {}
    """By the order of painting."""
    marks: tuple[Marks, ...] = ()
    paths: tuple[Paths, ...] = ()
    images: tuple[Image, ...] = ()
    unread: tuple[Unread, ...] = ()
    whole: "Plot | None" = None
    """Where this is only one answer's share of the ink, the same axes with all of it."""

    @property
    def points(self) -> tuple[Points, ...]:
        """Give the markers of each call."""
        found = []
        for marks in self.marks:
            pens = marks.pens
            kept = (pens.form >= 0) & (pens.size > 0) & (pens.face[:, 3] | pens.edge[:, 3] > 0)
            calls = np.split(marks.xy[kept], np.flatnonzero(np.diff(pens.order[kept])) + 1)
            found += [Points(xy) for xy in calls if len(xy)]
        return tuple(found)

    @property
    def lines(self) -> tuple[Line, ...]:
        """Give the paths that are not filled, and are neither contours nor bars."""
        return tuple(
            Line(xy, origin.style, origin.label)
            for xy, level, filled, origin in self._inked_paths()
            if len(xy) > 1 and np.isnan(level) and not filled and not is_rectangle(xy)
        )

    @property
    def contours(self) -> tuple[Contour, ...]:
        """Give each level of a contour plot, or the outline of each band of a filled one."""
        paths = self._inked_paths()
        return tuple(Contour(xy, at, filled) for xy, at, filled, _ in paths if not np.isnan(at))

    @property
    def bars(self) -> tuple[Bar, ...]:
        """Give the upright rectangles."""
        boxes = (xy for xy, at, _, _ in self._inked_paths() if np.isnan(at) and is_rectangle(xy))
        return tuple(Bar(*xy[0].tolist(), *(xy[2] - xy[0]).tolist()) for xy in boxes)

    def _inked_paths(self) -> Iterator[tuple[np.ndarray, float, bool, Origin]]:
        for paths in self.paths:
            pens = paths.pens
            for at, xy in enumerate(paths.each()):
                if pens.face[at, 3] or pens.edge[at, 3]:
                    origin = self.origins.get(int(pens.order[at]), Origin())
                    yield xy, float(paths.levels[at]), bool(pens.face[at, 3]), origin


def is_rectangle(xy: np.ndarray) -> bool:
    """Tell whether these vertices go once round an upright rectangle, which may be flat."""
    if len(xy) != 5 or (xy[0] != xy[4]).any() or (xy[0] == xy[2]).all():
        return False
    return bool((np.diff(xy, axis=0) == 0).any(axis=1).all())
