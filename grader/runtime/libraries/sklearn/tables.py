"""Arrays, data frames and sparse tables as plain data, and back.

The layout in memory counts as well as the values: it decides the order in which numbers are added,
and so the last bits of a fit.
"""

import hashlib
import importlib
import math
import sys
from typing import Any

import msgspec
import numpy as np
from scipy import sparse

from grader.protocol.fits import Reason
from grader.runtime.libraries.sklearn.recent import notes_on

PLAIN = frozenset({type(None), bool, int, float, str})
_RAW_KINDS = "biufUSMm"
_SPARSE = {
    kind.__name__: kind
    for kind in (sparse.csr_matrix, sparse.csc_matrix, sparse.csr_array, sparse.csc_array)
}
_NULLABLE = frozenset(
    ["boolean", "Float32", "Float64", *(f"{u}Int{n}" for u in ("", "U") for n in (8, 16, 32, 64))]
)
_MAX_SPAN = 1_000_000_000

encode = msgspec.msgpack.Encoder().encode


class Undescribable(Exception):
    """The call cannot be reproduced exactly from plain data, and so runs for real."""

    def __init__(self, reason: Reason = Reason.UNUSUAL) -> None:
        self.reason = reason


def is_table(value: object) -> bool:
    """Tell a data frame, a series or a sparse table."""
    kind, pandas = type(value), sys.modules.get("pandas")
    if kind in _SPARSE.values():
        return True
    return pandas is not None and kind in (pandas.DataFrame, pandas.Series)


def digest_of(table: Any, arrays: list[np.ndarray]) -> bytes:
    """Give a frame's or sparse table's digest, and add the arrays of its cells to `arrays`."""
    return hashlib.sha256(encode(_outline(table, arrays, array_digest))).digest()


def column_names(table: Any) -> tuple[np.ndarray, ...]:
    """Give a frame's own array of names, if any. With pandas 2 that is `feature_names_in_`."""
    has_one = type(table).__name__ == "DataFrame" and table.columns.dtype == object
    return (np.asarray(table.columns),) if has_one else ()


def as_plain(table: Any) -> bytes:
    return encode(_outline(table, [], lambda array: [*_layout(array), _cells(array)]))


def array_digest(array: np.ndarray) -> bytes:
    notes = notes_on(array)
    if "digest" not in notes:
        digest, cells = hashlib.sha256(encode(_layout(array))), _cells(array)
        digest.update(encode(cells) if array.dtype.hasobject else cells)
        notes["digest"] = digest.digest()
    return notes["digest"]


def _layout(array: np.ndarray) -> list[Any]:
    dtype = array.dtype
    if dtype.kind not in _RAW_KINDS + "O" or dtype.metadata or not array.flags.aligned:
        raise Undescribable
    name = dtype.char if dtype.isbuiltin == 1 and dtype.char in "qQ" else dtype.str
    return [name, array.shape, array.strides, array.flags.writeable]


def _cells(array: np.ndarray) -> Any:
    """Give the cells row by row or, so as not to copy an array in Fortran order, by column."""
    flat = array.ravel("F" if array.flags.f_contiguous else "C")
    if not array.dtype.hasobject:
        return flat.view(np.uint8).data
    cells = flat.tolist()
    if not PLAIN.issuperset(map(type, cells)):
        raise Undescribable
    return cells


def _outline(table: Any, arrays: list[np.ndarray], leaf: Any) -> list[Any]:
    kind = type(table).__name__
    if kind in _SPARSE:
        parts = [table.data, table.indices, table.indptr]
        arrays += parts
        return ["sparse", kind, table.shape, *map(leaf, parts)]
    if kind == "ndarray":
        return _column(table, arrays, leaf)
    if table.attrs or not table.flags.allows_duplicate_labels:
        raise Undescribable
    # The blocks are private, but nothing public tells how the columns lie in memory.
    blocks = sorted((block.mgr_locs.as_array.tolist(), block) for block in table._mgr.blocks)
    index = _index(table.index, leaf)
    if kind == "Series":
        return ["series", _column(blocks[0][1].values, arrays, leaf), index, _label(table.name)]
    parts = [[_column(block.values, arrays, leaf), places] for places, block in blocks]
    return ["frame", parts, index, _index(table.columns, leaf)]


def _column(values: Any, arrays: list[np.ndarray], leaf: Any) -> list[Any]:
    library, dtype = type(values).__module__.partition(".")[0], values.dtype
    if library not in ("numpy", "pandas"):
        raise Undescribable
    if isinstance(dtype, np.dtype):
        arrays.append(array := np.asarray(values))
        return ["array", leaf(array)]
    if dtype.name == "category":
        return [
            "category",
            leaf(values.codes.copy()),
            _index(dtype.categories, leaf),
            dtype.ordered,
        ]
    if dtype.name == "str":
        return ["text", leaf(np.array(values, object)), dtype.storage, True]
    cells = leaf(values.to_numpy(object, copy=True, na_value=None))
    if dtype.name == "string":
        return ["text", cells, dtype.storage, False]
    if dtype.name in _NULLABLE:
        return ["nullable", cells, dtype.name]
    raise Undescribable


def _index(index: Any, leaf: Any) -> list[Any]:
    kind = type(index).__name__
    if kind == "RangeIndex":
        return ["range", index.start, index.stop, index.step, _label(index.name)]
    if kind not in ("Index", "DatetimeIndex", "CategoricalIndex"):
        raise Undescribable
    labels = index.to_numpy(copy=True) if isinstance(index.dtype, np.dtype) else index.array
    return ["index", _column(labels, [], leaf), _label(index.name), getattr(index, "freqstr", None)]


def _label(name: object) -> object:
    if type(name) not in PLAIN:
        raise Undescribable
    return name


def from_plain(content: bytes) -> Any:
    """Make a table from what `as_plain` gave, or is said to have given."""
    return _build(msgspec.msgpack.decode(content))


def _build(outline: Any) -> Any:
    match outline:
        case ["array", array]:
            return _build_array(*array)
        case ["sparse", kind, shape, *parts]:
            table = _SPARSE[kind](tuple(shape))
            table.data, table.indices, table.indptr = (_build_array(*part) for part in parts)
            table.check_format(full_check=True)  # Native code trusts the indices.
            return table
    return _build_with_pandas(outline)


def _build_with_pandas(outline: Any) -> Any:
    import pandas as pd

    match outline:
        case ["category", codes, categories, ordered]:
            return pd.Categorical.from_codes(_build_array(*codes), _build(categories), ordered)
        case ["text", cells, storage, with_nan]:
            dtype = pd.StringDtype(storage, np.nan) if with_nan else pd.StringDtype(storage)
            return pd.array(_build_array(*cells), dtype)
        case ["nullable", cells, name] if name in _NULLABLE:
            return pd.array(_build_array(*cells), name)
        case ["range", start, stop, step, name]:
            return pd.RangeIndex(start, stop, step, name=name)
        case ["index", column, name, frequency]:
            index = pd.Index(labels := _build(column), labels.dtype, name=name)
            return pd.DatetimeIndex(index, freq=frequency) if frequency else index
        case ["series", column, index, name]:
            return pd.Series(values := _build(column), _build(index), values.dtype, name, False)
        case ["frame", parts, index, columns]:
            blocks = [(_build(column), np.array(places, np.intp)) for column, places in parts]
            return _build_frame(blocks, _build(index), _build(columns))
    raise Undescribable


def _build_frame(blocks: list[tuple[Any, np.ndarray]], index: Any, columns: Any) -> Any:
    import pandas as pd

    if sorted(place for _, places in blocks for place in places) != [*range(len(columns))]:
        raise Undescribable
    for values, places in blocks:
        shape = values.shape if isinstance(values, np.ndarray) else (1, *values.shape)
        if shape != (len(places), len(index)):
            raise Undescribable
    if not pd.__version__.startswith("2."):
        build = importlib.import_module("pandas.api.internals").create_dataframe_from_blocks
        return build(blocks, index, columns)
    internals = importlib.import_module("pandas.core.internals")
    parts = [internals.make_block(values, places, ndim=2) for values, places in blocks]
    return pd.DataFrame._from_mgr(internals.BlockManager(parts, [columns, index]), [columns, index])


def _build_array(
    name: str, shape: list[int], strides: list[int], writeable: bool, cells: Any
) -> Any:
    dtype = np.dtype(str(name))
    if dtype.kind not in _RAW_KINDS + "O" or any(stride % dtype.alignment for stride in strides):
        raise Undescribable
    flat = np.fromiter(cells, object) if dtype.hasobject else np.frombuffer(cells, dtype)
    reaches = [max(length - 1, 0) * stride for length, stride in zip(shape, strides, strict=True)]
    span = sum(map(abs, reaches)) + dtype.itemsize
    if len(flat) != math.prod(shape) or span > _MAX_SPAN:
        raise Undescribable
    memory = np.zeros(span // dtype.itemsize + 1, dtype)
    start = -sum(reach for reach in reaches if reach < 0)
    array = np.ndarray(shape, dtype, memory, start, strides)
    array[...] = flat.reshape(shape, order="F" if array.flags.f_contiguous else "C")
    array.flags.writeable = bool(writeable)
    return array
