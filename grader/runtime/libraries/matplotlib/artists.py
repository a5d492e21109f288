"""Turn what is on a pair of axes into ink in the data's coordinates."""

from collections import defaultdict
from typing import Any

import numpy as np
from matplotlib.lines import Line2D

from grader.protocol.plots import Image, Marks, Origin, Paths, Pens, Unread
from grader.runtime.libraries.matplotlib.grids import MAX_CELLS, is_grid, read_grid
from grader.runtime.libraries.matplotlib.recorder import Recorder, Stroke

MAX_ARTISTS = 50_000
MAX_VERTICES = 1_500_000
"""Markers and vertices of paths together."""


def read_ink(axes: Any) -> dict[str, Any]:
    """Give the fields of a `Plot` that say what is drawn. What fails to be read is among them."""
    artists = [artist for artist in axes._children if artist.get_visible() and axes.get_visible()]
    recorders = defaultdict[int, Recorder](lambda: Recorder(axes.figure.dpi))
    images, origins, unread = list[Image](), dict[int, Origin](), dict[Unread, None]()
    room = MAX_VERTICES
    for order, artist in enumerate(sorted(artists, key=lambda artist: artist.zorder)):
        step = artist._grader_step
        recorder = recorders[step]
        try:
            if order >= MAX_ARTISTS:
                recorder.missed.append(f"more than {MAX_ARTISTS:,} separate things")
            elif is_grid(artist):
                image, complete = read_grid(artist, step, order)
                images.append(image)
                recorder.missed += [] if complete else [f"more than {MAX_CELLS:,} cells"]
            else:
                room -= _record(recorder, artist, order, room)
                if (origin := _origin(artist)) != Origin():
                    origins[order] = origin
        except Exception as error:  # An artist can be left in any state.
            recorder.missed.append(f"a {type(artist).__name__} that raised {type(error).__name__}")
    for step, recorder in recorders.items():
        unread |= {Unread(step, reason[:200]): None for reason in recorder.missed}
    marks = [_marks(axes, step, each.marks) for step, each in recorders.items() if each.marks]
    paths = [_paths(axes, step, each.paths) for step, each in recorders.items() if each.paths]
    return {
        "marks": tuple(each for each in marks if len(each.xy)),
        "paths": tuple(each for each in paths if len(each.xy) or np.isfinite(each.levels).any()),
        "images": tuple(images),
        "origins": origins,
        "unread": tuple(unread),
    }


def _record(recorder: Recorder, artist: Any, order: int, room: int) -> int:
    """Record an artist if there is room for it, and give the room that it took."""
    marks, paths = len(recorder.marks), len(recorder.paths)
    recorder.record(artist, order)
    taken = sum(len(each.xy) for each in (*recorder.marks[marks:], *recorder.paths[paths:]))
    if taken <= room:
        return taken
    del recorder.marks[marks:], recorder.paths[paths:]
    recorder.missed.append(f"more than {MAX_VERTICES:,} points")
    return 0


def _origin(artist: Any) -> Origin:
    label = short(artist.get_label() or "")
    mapped = hasattr(artist, "get_cmap") and artist.get_array() is not None
    return Origin(
        "" if label.startswith("_") else label,
        artist.get_linestyle() if isinstance(artist, Line2D) else "-",  # type: ignore[arg-type]
        short(artist.get_cmap().name) if mapped else "",
    )


def short(text: object) -> str:
    return str(text)[:200].encode(errors="replace").decode()


def _marks(axes: Any, step: int, strokes: list[Stroke]) -> Marks:
    xy = _in_data(axes, np.concatenate([stroke.xy for stroke in strokes]))
    kept = np.isfinite(xy).all(axis=1)

    def column(name: str, *width: int) -> np.ndarray:
        rows = [np.broadcast_to(getattr(s, name), (len(s.xy), *width)) for s in strokes]
        return np.asarray(np.concatenate(rows)[kept])

    pens = _pens(
        column("order"), column("face", 4), column("edge", 4), *map(column, ("size", "form"))
    )
    return Marks(step, xy[kept], pens)


def _paths(axes: Any, step: int, strokes: list[Stroke]) -> Paths:
    pixels, order, face, edge, size, form, lifts, levels = zip(*strokes, strict=True)
    xy, starts = _in_data(axes, np.concatenate(pixels)), np.concatenate(lifts)
    owner = np.repeat(np.arange(len(strokes), dtype=np.int32), list(map(len, pixels)))
    kept = np.isfinite(xy).all(axis=1)
    starts[1:] |= ~kept[:-1]
    pens = _pens(order, face, edge, size, form)
    return Paths(step, xy[kept], owner[kept], starts[kept], pens, np.array(levels, float))


def _pens(*columns: Any) -> Pens:
    order, face, edge, size, form = (np.nan_to_num(np.asarray(each, float)) for each in columns)
    face, edge = (np.round(255 * colours).astype(np.uint8) for colours in (face, edge))
    return Pens(order.astype(np.int32), face, edge, size.astype(np.float32), form.astype(np.int32))


def _in_data(axes: Any, pixels: np.ndarray) -> np.ndarray:
    """Go back from pixels, and round off the noise of the way there and back."""
    if not len(pixels):
        return np.empty((0, 2))
    views = (axes.get_xscale(), axes.get_xlim()), (axes.get_yscale(), axes.get_ylim())
    least = [max(map(abs, limits)) if scale == "linear" else 1e-200 for scale, limits in views]
    with np.errstate(all="ignore"):
        xy = axes.transData.inverted().transform(pixels)
        unit = 10 ** (13 - np.ceil(np.log10(np.maximum(abs(xy), least))))
        return np.asarray(np.round(xy * unit) / unit + 0.0)
