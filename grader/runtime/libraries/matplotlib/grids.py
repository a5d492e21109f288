"""Read images and meshes, whose numbers a renderer never gets."""

import math
from typing import Any

import numpy as np
from matplotlib.collections import PolyQuadMesh, QuadMesh
from matplotlib.image import AxesImage, NonUniformImage, PcolorImage

from grader.protocol.plots import Image

MAX_CELLS = 4_200_000


def is_grid(artist: Any) -> bool:
    return (
        isinstance(artist, AxesImage | QuadMesh | PolyQuadMesh) and artist.get_array() is not None
    )


def read_grid(artist: Any, step: int, order: int) -> tuple[Image, bool]:
    """Describe a grid of cells, and tell whether that is all of them."""
    cells, (x, y) = artist.get_array(), _corners(artist)
    rows, columns = (side - 1 for side in np.broadcast_shapes(x.shape, y.shape))
    stride = math.ceil(math.sqrt(rows * columns / MAX_CELLS))
    cells = (cells if cells.ndim == 3 else cells.reshape(rows, columns))[::stride, ::stride]
    if stride > 1:
        x, y = (_every(_every(corners, stride).T, stride).T for corners in (x, y))
    colours = np.array(artist.to_rgba(cells, bytes=True))
    if (alpha := artist.get_alpha()) is not None:
        alpha = np.reshape(alpha, (rows, columns))[::stride, ::stride] if np.ndim(alpha) else alpha
        colours[..., 3] = colours[..., 3] * alpha
    if cells.ndim == 3:
        values, colormap = colours[..., :3] @ [65_536.0, 256.0, 1.0], ""
    else:
        values, colormap = np.ma.filled(cells.astype(float), np.nan), artist.get_cmap().name
    return Image(step, order, np.asarray(values), colours, x, y, colormap), stride == 1


def _corners(artist: Any) -> tuple[np.ndarray, np.ndarray]:
    if isinstance(artist, PcolorImage | NonUniformImage):
        x, y = (vars(artist)[name] for name in ("_Ax", "_Ay"))
        if isinstance(artist, NonUniformImage):
            x, y = _around(x), _around(y)
        x, y = x[None, :], y[:, None]
    elif isinstance(artist, AxesImage):
        left, right, bottom, top = artist.get_extent()
        rows, columns = artist.get_size()
        first, last = (top, bottom) if artist.origin == "upper" else (bottom, top)
        x = np.linspace(left, right, columns + 1)[None, :]
        y = np.linspace(first, last, rows + 1)[:, None]
    else:
        x, y = np.moveaxis(np.ma.filled(artist.get_coordinates(), np.nan), -1, 0)
        if getattr(artist, "_shading", "") == "gouraud":
            x, y = (_around(_around(centres).T).T for centres in (x, y))
    if artist.get_transform() is not artist.axes.transData:
        xy = np.stack(np.broadcast_arrays(x, y), axis=-1)
        moved = (artist.get_transform() - artist.axes.transData).transform(xy.reshape(-1, 2))
        x, y = np.moveaxis(moved.reshape(xy.shape), -1, 0)
    return _once(x), _once(y)


def _around(centres: np.ndarray) -> np.ndarray:
    return np.concatenate([centres[:1], (centres[1:] + centres[:-1]) / 2, centres[-1:]])


def _once(corners: np.ndarray) -> np.ndarray:
    """Keep one row if all rows are the same, or one column."""
    for one in (corners[:1], corners[:, :1]):
        if one.size > 1 and (corners == one).all():
            return np.array(one, float)
    return np.array(corners, float)


def _every(corners: np.ndarray, stride: int) -> np.ndarray:
    return np.concatenate([corners[:-1:stride], corners[-1:]])
