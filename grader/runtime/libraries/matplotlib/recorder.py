"""Record what an artist paints, with a renderer that draws nothing.

Matplotlib reduces every artist to a few calls of its renderer, so none needs rules of its own.
"""

import zlib
from typing import Any, NamedTuple

import numpy as np
from matplotlib.backend_bases import RendererBase
from matplotlib.collections import Collection
from matplotlib.colors import to_rgba
from matplotlib.contour import ContourSet
from matplotlib.path import Path
from matplotlib.text import Annotation, Text
from matplotlib.transforms import Affine2D

_CLEAR = (0.0, 0.0, 0.0, 0.0)


class Stroke(NamedTuple):
    """One path, or any number of markers, in pixels. Markers may each have their own pen."""

    xy: np.ndarray
    order: int
    face: Any
    edge: Any
    size: Any
    form: Any
    starts: np.ndarray | None = None
    level: float = np.nan


class Recorder(RendererBase):
    def __init__(self, dpi: float) -> None:
        super().__init__()
        self.marks: list[Stroke] = []
        self.paths: list[Stroke] = []
        self.missed: list[str] = []
        """What was painted that is none of our kinds of ink."""
        self._pixels_per_point = dpi / 72

    def record(self, artist: Any, order: int) -> None:
        """Have an artist paint itself."""
        self._artist, self._order = artist, order
        if isinstance(artist, Text):
            self._text(artist)
        else:
            artist.draw(self)

    def points_to_pixels(self, points: Any) -> Any:
        return points * self._pixels_per_point

    def draw_path(self, gc: Any, path: Any, transform: Any, rgbFace: Any = None) -> None:
        self._note_effects(gc)
        face, edge, width = _pen(gc, rgbFace)
        xy, starts = _flattened(path, transform.get_matrix())
        form = _dashes(gc.get_dashes())
        self.paths.append(Stroke(xy, self._order, face, edge, width, form, starts))

    def draw_markers(
        self,
        gc: Any,
        marker_path: Any,
        marker_trans: Any,
        path: Any,
        trans: Any,
        rgbFace: Any = None,
    ) -> None:
        face, edge, width = _pen(gc, rgbFace)
        if isinstance(self._artist, Collection):  # Any collection of one path may come this way.
            pens = [face], [edge], [width], [gc.get_dashes()]
            self.draw_path_collection(
                gc, marker_trans, [marker_path], [], path.vertices, trans, *pens
            )
            return
        form, radius, has_inside = _shape(marker_path, marker_trans.get_matrix())
        size = radius / self._pixels_per_point + (width / 2 if edge[3] else 0)
        xy = trans.transform(path.vertices)
        self.marks.append(Stroke(xy, self._order, face if has_inside else _CLEAR, edge, size, form))

    def draw_path_collection(self, gc: Any, master: Any, paths: Any, *rest: Any, **_: Any) -> None:  # type: ignore[override]
        matrices, offsets, to_pixels, faces, edges, widths, dashes = rest[:7]
        if not len(paths):
            return
        self._note_effects(gc)
        artist, count = self._artist, max(len(paths), len(offsets))
        offsets = to_pixels.transform(np.ma.filled(offsets, np.nan)) if len(offsets) else []
        matrices = master.get_matrix() @ (matrices if len(matrices) else np.eye(3)[None])
        faces, edges = (_cycled(colours, count, _CLEAR) for colours in (faces, edges))
        widths = _cycled(widths, count, 0.0)
        edges[widths == 0, 3] = 0
        if _is_scatter(artist):
            if len(offsets):
                xy = _cycled(offsets, count, (0.0, 0.0))
                self._scatter(paths, matrices, Stroke(xy, self._order, faces, edges, widths, 0))
            return
        offsets, forms = _cycled(offsets, count, (0.0, 0.0)), list(map(_dashes, dashes)) or [0]
        levels: Any = artist.levels if isinstance(artist, ContourSet) else [np.nan]
        for at in range(count):
            xy, starts = _flattened(paths[at % len(paths)], matrices[at % len(matrices)])
            pen = faces[at], edges[at], widths[at], forms[at % len(forms)]
            level = levels[min(at, len(levels) - 1)]
            self.paths.append(Stroke(xy + offsets[at], self._order, *pen, starts, level))

    def draw_gouraud_triangles(
        self, gc: Any, triangles_array: Any, colors_array: Any, transform: Any
    ) -> None:
        starts = np.arange(4) == 0
        for corners, colours in zip(triangles_array, colors_array, strict=True):
            xy = transform.transform(corners[[0, 1, 2, 0]])
            self.paths.append(Stroke(xy, self._order, colours.mean(axis=0), _CLEAR, 0, 0, starts))

    def draw_image(self, *args: Any, **kwargs: Any) -> None:
        self.missed.append("a picture that is not a grid of values")

    def draw_text(self, *args: Any, **kwargs: Any) -> None:
        """Pass over text in boxes and tables, which has no place in the data."""

    draw_tex = draw_text

    def _scatter(self, paths: Any, matrices: np.ndarray, stroke: Stroke) -> None:
        count = len(stroke.xy)
        known = {id(path): path for path in paths}
        shapes = {key: _shape(path, np.eye(3)) for key, path in known.items()}
        form, radius, has_inside = _cycled([shapes[id(p)] for p in paths], count, (0, 0, 0)).T
        scale = _cycled(abs(matrices[:, :2, :2]).max(axis=(1, 2)), count, 1.0)
        rim = np.where((stroke.edge[:, 3] > 0) & (scale > 0), stroke.size / 2, 0)
        stroke.face[has_inside == 0, 3] = 0
        size = radius * scale / self._pixels_per_point + rim
        self.marks.append(stroke._replace(size=size, form=form))

    def _text(self, text: Any) -> None:
        """Keep text as a mark, since a letter can serve as a marker."""
        if isinstance(text, Annotation):
            if text.xycoords != "data" or not (text.get_text() or text.arrowprops):
                return
            axes: Any = text.axes
            place = axes.convert_xunits(text.xy[0]), axes.convert_yunits(text.xy[1])
            xy = axes.transData.transform(np.array(place, float).reshape(1, 2))
        elif text.get_text():
            xy = text.get_transform().transform([text.get_unitless_position()])
        else:
            return
        colour, form = to_rgba(text.get_color(), text.get_alpha()), -1 - _number(text.get_text())
        self.marks.append(Stroke(xy, self._order, _CLEAR, colour, text.get_size() / 2, form))

    def _note_effects(self, gc: Any) -> None:
        if gc.get_hatch():
            self.missed.append("hatching")
        if gc.get_clip_path()[0] is not None:
            self.missed.append("something that is clipped to a shape")


def _is_scatter(artist: Any) -> bool:
    """Tell whether a collection's paths are sized on the page, and only placed in the data."""
    return bool(
        getattr(artist, "_offsets", None) is not None
        and artist.get_transform().is_affine
        and np.array_equal(artist.get_transform().get_matrix(), np.eye(3))
    )


def _pen(gc: Any, face: Any) -> tuple[Any, Any, float]:
    if face is not None and (len(face) == 3 or gc.get_forced_alpha()):
        face = (*face[:3], gc.get_alpha())
    width = gc.get_linewidth()
    return _CLEAR if face is None else face, gc.get_rgb() if width else _CLEAR, width


def _flattened(path: Any, matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give a path's vertices in pixels, with curves cut into lines, and where the pen lifts."""
    if path.codes is not None and ((path.codes == Path.CURVE3) | (path.codes == Path.CURVE4)).any():
        path, matrix = path.cleaned(Affine2D(matrix), remove_nans=True), np.eye(3)
    with np.errstate(invalid="ignore"):
        xy = np.ma.filled(path.vertices, np.nan) @ matrix[:2, :2].T + matrix[:2, 2]
    starts = np.arange(len(xy)) == 0
    if path.codes is not None:
        starts |= path.codes == Path.MOVETO
        closing = path.codes == Path.CLOSEPOLY
        xy[closing] = xy[starts][np.cumsum(starts)[closing] - 1]
        xy[path.codes == Path.STOP] = np.nan
    return xy, starts


def _shape(path: Any, matrix: np.ndarray) -> tuple[int, float, bool]:
    """Give a marker's form and radius, and whether it has an inside to fill, as a cross has not."""
    xy = path.vertices if path.codes is None else path.vertices[path.codes != Path.CLOSEPOLY]
    xy = xy @ matrix[:2, :2].T
    if not (radius := float(abs(xy).max(initial=0))):
        return 0, 0.0, False
    lifts = 0 if path.codes is None else int(np.sum(path.codes == Path.MOVETO))
    return _number((np.round(xy / radius, 1) + 0.0).tolist()), radius, len(xy) > 2 * max(lifts, 1)


def _dashes(dashes: Any) -> int:
    pattern = dashes[1]
    if pattern is None or not len(pattern) or not sum(pattern):
        return 0
    return _number([round(float(length / sum(pattern)), 1) for length in pattern])


def _number(look: object) -> int:
    return zlib.crc32(ascii(look).encode()) >> 2


def _cycled(values: Any, count: int, default: Any) -> np.ndarray:
    """Repeat the rows until there are `count`, as a collection does."""
    rows = np.asarray(values if len(values) else [default], float)
    return rows[np.arange(count) % len(rows)]
