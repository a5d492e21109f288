"""Encode and decode pandas objects."""

import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

_MAX_RANGE = 100_000_000


def parts_of(value: Any) -> Sequence[Any] | None:
    """Take a value of pandas apart: a name from `MAKERS`, then the parts. None for any other."""
    pd: Any = sys.modules["pandas"]
    kind = type(value)
    if not any(base.__module__.startswith("pandas") for base in kind.__mro__):
        return None
    if issubclass(kind, pd.DataFrame):
        columns = [_column(value.iloc[:, at]) for at in range(value.shape[1])]
        return "frame", value.columns, value.index, tuple(columns)
    if issubclass(kind, pd.Series):
        return "series", value.name, value.index, _column(value)
    if kind is pd.RangeIndex:
        return "range index", value.start, value.stop, value.step, value.name
    if kind is pd.MultiIndex:
        levels = [value.get_level_values(at) for at in range(value.nlevels)]
        return "multi index", tuple(levels)
    if issubclass(kind, pd.Index):
        return "index", _column(value), value.name, getattr(value, "freqstr", None)
    if kind is pd.Categorical:
        return "categorical", value.categories, value.codes, bool(value.ordered)
    if kind is pd.arrays.DatetimeArray and value.tz is not None:
        return "zoned times", value.tz_convert(None).to_numpy(), str(value.tz)
    if issubclass(kind, pd.api.extensions.ExtensionArray):
        name = str(value.dtype)
        if value.dtype.kind in "biuf":
            gaps = np.asarray(value.isna())
            plain = getattr(value.dtype, "numpy_dtype", float)
            return "numbers with gaps", value.to_numpy(plain, na_value=0), gaps, name
        return "extension array", np.asarray(value, object), name
    if value is pd.NA or value is pd.NaT:
        return "missing", value is pd.NA
    if kind is pd.Timestamp:
        return "timestamp", value.asm8, value.tz and str(value.tz)
    if kind is pd.Timedelta:
        return "duration", value.asm8
    if kind is pd.Period:
        return "period", value.ordinal, value.freqstr
    if kind is pd.Interval:
        return "interval", value.left, value.right, value.closed
    return None


def _column(values: Any) -> Any:
    return values.to_numpy() if isinstance(values.dtype, np.dtype) else values.array


def _pandas() -> Any:
    import pandas

    return pandas


def _series(name: Any, index: Any, column: Any) -> Any:
    if np.shape(column) != (len(index),):
        raise ValueError("a column of another length than its index")
    return _pandas().Series(column, index, column.dtype, name)


def _frame(names: Any, index: Any, columns: Sequence[Any]) -> Any:
    rows = _pandas().RangeIndex(len(index))  # Equal labels would not line up.
    table = _pandas().DataFrame({at: _series(None, rows, c) for at, c in enumerate(columns)}, rows)
    return table.set_axis(index).set_axis(names, axis=1)


def _range_index(start: int, stop: int, step: int, name: Any) -> Any:
    if len(range(start, stop, step)) > _MAX_RANGE:
        raise MemoryError
    return _pandas().RangeIndex(start, stop, step, name=name)


def _index(column: Any, name: Any, frequency: str | None) -> Any:
    index = _pandas().Index(column, column.dtype, name=name, tupleize_cols=False)
    if frequency and index.dtype.kind in "mM":
        index.freq = frequency
    return index


def _with_gaps(numbers: np.ndarray, gaps: np.ndarray, name: str) -> Any:
    array = _pandas().array(numbers, name)
    if gaps.any():
        array[gaps] = None
    return array


def _timestamp(moment: np.datetime64, zone: str | None) -> Any:
    stamp = _pandas().Timestamp(moment)
    return stamp.tz_localize("UTC").tz_convert(zone) if zone else stamp


MAKERS: dict[str, Callable[..., Any]] = {
    "frame": _frame,
    "series": _series,
    "range index": _range_index,
    "multi index": lambda levels: _pandas().MultiIndex.from_arrays(levels),
    "index": _index,
    "categorical": lambda names, codes, ordered: _pandas().Categorical.from_codes(
        codes, names, ordered
    ),
    "zoned times": lambda times, zone: _pandas().array(times).tz_localize("UTC").tz_convert(zone),
    "numbers with gaps": _with_gaps,
    "extension array": lambda items, name: _pandas().array(items, name),
    "missing": lambda plain: _pandas().NA if plain else _pandas().NaT,
    "timestamp": _timestamp,
    "duration": lambda length: _pandas().Timedelta(length),
    "period": lambda ordinal, frequency: _pandas().Period(ordinal=ordinal, freq=frequency),
    "interval": lambda left, right, closed: _pandas().Interval(left, right, closed),
}
