"""Convert an answer to the form of the reference's: a list of numbers is as good as an array."""

import contextlib
import datetime
import itertools
import math
import numbers
from collections import deque
from decimal import Decimal
from typing import Any

import numpy as np

from grader.checks import labels
from grader.checks.display import shown
from grader.checks.naming import sentence
from grader.checks.objects.proxy import Linked, Model, Remote, copy_of, plain
from grader.checks.verdict import Unsure, Wrong
from grader.protocol.expressions import is_expression, sympy_module
from grader.protocol.tensors import is_tensor, torch_module
from grader.protocol.values import is_a, is_sparse, is_table

_MAX_DENSE = 50_000_000
_HOLD_NO_DATA = {
    f"builtins:{name}"
    for name in "function method builtin_function_or_method type module ellipsis".split()  # noqa: SIM905
}
"""Objects that are certainly no value, such as `table.mean` without its brackets."""


def as_data(value: Any, like: Any) -> Any:
    """Copy an answer into plain data, where it has any. `like` is what it will be compared with."""
    value = plain(copy_of(value))
    if issubclass(type(value), Remote):  # Such as a generator, or the keys of a dictionary.
        if not (shape_of(like) and hasattr(type(value), "__iter__")):
            return value
        value = list(itertools.islice(value, shape_of(like)[0] + 1))
    if is_expression(value):
        return _from_sympy(value)
    if isinstance(value, range | deque):
        return list(value)
    if is_a(value, "pandas", "Index") or is_a(value, "pandas.api.extensions", "ExtensionArray"):
        return list(value) if value.dtype.kind not in "biuf" else np.asarray(value)
    if type(value) in (list, tuple) and value and is_expression(value[0]):
        return type(value)(as_data(entry, None) for entry in value)
    return value


def _from_sympy(value: Any) -> Any:
    """Give SymPy's numbers, matrices and sets as Python's. What has symbols stays as it is."""
    sp = sympy_module()
    if isinstance(value, sp.MatrixBase):
        entries = list(map(_from_sympy, value))
        kind = object if any(map(is_expression, entries)) else None
        return np.array(entries, kind).reshape(value.shape)
    if isinstance(value, sp.FiniteSet | sp.Tuple) or value is sp.EmptySet:
        return (tuple if isinstance(value, sp.Tuple) else set)(map(_from_sympy, value))
    if value is sp.true or value is sp.false:
        return bool(value)
    if isinstance(value, sp.Integer):
        return int(value)
    if isinstance(value, sp.Expr) and value.is_number:
        with contextlib.suppress(TypeError, ArithmeticError):
            number = complex(value.evalf(30))
            return number if number.imag else number.real
    return value


def as_numbers(value: Any) -> np.ndarray | None:
    """Give the value as an array of floats, if it is made of numbers."""
    value = copy_of(value)
    if isinstance(value, np.ma.MaskedArray) and value.dtype.kind in "biuf":
        value = np.ma.filled(value.astype(float), np.nan)
    if is_table(value) and all(kind.kind in "biuf" for kind in column_types(value)):
        value = value.to_numpy(float, na_value=np.nan)
    elif is_table(value) and not all(kind.kind in "biufcO" for kind in column_types(value)):
        return None
    if is_sparse(value):
        return value.toarray().astype(float) if math.prod(value.shape) < _MAX_DENSE else None
    if isinstance(value, Remote | dict | set | str) or _holds_objects(value):
        return None
    try:
        array = np.asarray(value)
    except (ValueError, TypeError):
        return None
    if array.dtype == object and not all(map(_is_real, array.flat)):
        return None
    if array.dtype.kind == "c" and not array.imag.any():
        array = array.real
    try:
        return array.astype(float) if array.dtype.kind in "biufO" else None
    except OverflowError:
        return None


def _is_real(entry: Any) -> bool:
    entry = _from_sympy(entry) if is_expression(entry) else entry
    return isinstance(entry, numbers.Real | Decimal)


def require_numbers(value: Any, name: str, wanted: str, size: int | None = None) -> np.ndarray:
    """Give an answer's numbers. `wanted` says what it should be, such as "one number"."""
    data = as_data(value, None)
    found = as_numbers(data)
    if found is not None and found.size and size in (None, found.size):
        return found
    require_readable(data, name)
    may_hold_them = found is None and (isinstance(data, dict | set | frozenset) or is_table(data))
    raise Wrong(
        sentence(f"{name} should be {wanted}."),
        seen=shown(data),
        help=_hint_for(data),
        review="The answer may hold the right values in another form." if may_hold_them else "",
        code="wrong-kind",
    )


def require_readable(value: Any, name: str) -> None:
    """Raise `Unsure` for an object that may hold the answer in a way that we do not understand."""
    is_object = issubclass(type(value), Remote) and not isinstance(value, Model)
    if is_object and _HOLD_NO_DATA.isdisjoint(value._whereabouts.classes):
        raise Unsure(sentence(f"{name} is an object whose contents could not be read."))


def column_types(table: Any) -> list[Any]:
    return [table.dtype] if table.ndim == 1 else list(table.dtypes)


def _holds_objects(value: Any) -> bool:
    """Tell a list of models or the like by its first item. NumPy would look into each of them."""
    while isinstance(value, list | tuple) and not issubclass(type(value), Remote) and value:
        value = value[0]
    return issubclass(type(copy_of(value)), Remote) or isinstance(value, str)


def kind_of(value: Any) -> str:
    if value is None:
        return "None"
    if isinstance(value, Model):
        return "a model"
    if isinstance(value, Remote):
        return "a function" if callable(value) else "an object"
    if isinstance(value, str | bytes):
        return "text"
    if isinstance(value, dict):
        return "a dictionary"
    if isinstance(value, datetime.date | datetime.time | datetime.timedelta | np.datetime64):
        return "a date or time"
    if is_a(value, "sympy", "Basic"):
        return "an expression"
    if isinstance(value, numbers.Number | np.generic) or getattr(value, "ndim", None) == 0:
        return "a number"
    if is_a(value, "pandas", "DataFrame"):
        return "a table"
    return "an array or list" if shape_of(value) else "a single value"


def wrong_kind(name: str, value: Any, like: Any) -> Wrong:
    """Say what kind of value is wanted. Raises `Unsure` if this one could not be read."""
    require_readable(value, name)
    wanted = kind_of(like)
    if wanted == kind_of(value) and wanted != "an array or list":
        reason = sentence(f"{name} is not right.")
        return Wrong(reason, seen=shown(value), named=False, code="not-right")
    if wanted == kind_of(value):
        wanted += " of numbers" if as_numbers(like) is not None else " of another kind"
    reason = sentence(f"{name} should be {wanted}.")
    return Wrong(reason, seen=shown(value), help=_hint_for(value), code="wrong-kind")


def _hint_for(value: Any) -> str:
    return "A function without `return` gives None." if value is None else ""


def conform(value: Any, like: Any, name: str) -> Any:
    """Give an earlier result the form of the reference's, so that a check can compute with it."""
    if issubclass(type(like), Linked) or (is_tensor(value) and is_tensor(like)):
        return value
    if is_expression(like) and is_expression(value):
        return value
    if is_tensor(like):
        return torch_module().as_tensor(conform(value, copy_of(like), name), dtype=like.dtype)
    value = as_data(value, like)
    if is_expression(like) and (found := as_numbers(value)) is not None:
        sp = sympy_module()
        return sp.Matrix(value) if found.ndim else sp.sympify(np.asarray(value).item(), strict=True)
    if is_table(like):
        value = _labelled_like(as_table(value, like), like)
    kind, wanted = kind_of(value), kind_of(like)
    found = as_numbers(value) if type(value) is not type(like) else None
    if wanted == "a number" and found is not None and found.size == 1:
        return found.item() if kind != wanted or isinstance(like, float) else value
    if isinstance(like, np.ndarray) and found is not None:
        exact = like.dtype.kind in "iu" and np.array_equal(found, np.round(found))
        value = found.astype(np.int64) if exact and np.isfinite(found).all() else found
    elif isinstance(like, list | tuple) and (isinstance(value, np.ndarray) or is_table(value)):
        value = np.asarray(value).tolist()
    elif isinstance(like, dict) and is_table(value) and value.ndim == 1:
        return value.to_dict()
    if isinstance(like, np.ndarray) and isinstance(value, np.ndarray):
        alike = np.squeeze(value).shape == np.squeeze(like).shape
        return value.reshape(like.shape) if alike else value
    families = (
        {"a table", "an array or list"},
        {"a model", "an object"},
        {"a function", "an object"},
    )
    if kind == wanted or like is None or {kind, wanted} in families:
        return value
    raise wrong_kind(name, value, like)


def _labelled_like(table: Any, like: Any) -> Any:
    """Give a table that has no labels those of the reference's."""
    if not is_table(table) or table.shape != like.shape:
        return table
    if table.ndim == 2 and labels.is_numbering(table.columns):
        table = table.set_axis(like.columns, axis=1)
    if labels.is_numbering(table.index) and not labels.has_labels(table):
        # Where the labels are 0, 1, 2... in any order, a position is a label already.
        is_class = labels.has_labels(like) and labels.match(table.index, like.index)
        return table.set_axis(like.index.sort_values() if is_class else like.index)
    return table


def as_tables(value: Any, right: Any) -> tuple[Any, Any] | None:
    """Give both as tables with their labels in the same place, if one is a table and both fit."""
    if not is_table(right):
        right = as_table(right, value) if is_table(value) else None
    if is_table(right) and is_table(value := as_table(value, right, keep_labels=True)):
        return value, as_table(right, value, keep_labels=True)
    return None


def as_table(value: Any, like: Any, keep_labels: bool = False) -> Any:
    """Make a table of plain values, and move labels between a column and the index to suit `like`.

    With `keep_labels`, they only ever move into the index. What cannot be a table stays as it is.
    """
    if not is_table(value):
        with contextlib.suppress(ValueError, TypeError):
            value = _new_table(value, like)
    if not is_table(value):
        return value
    have, wanted = (list(getattr(each, "columns", ())) for each in (value, like))
    names = list(like.index.names)
    if all(name in have and name not in wanted for name in names):
        value = value.set_index(names)
    elif keys := _key_columns(value, like):
        value = value.set_index(keys)
    elif not keep_labels and all(name in wanted and name not in have for name in value.index.names):
        value = value.reset_index(allow_duplicates=True)
    if (value.ndim, like.ndim) == (2, 1) and value.shape[1] == 1:
        return value.iloc[:, 0]
    if (value.ndim, like.ndim) == (1, 2) and like.shape[1] == 1:
        return value.to_frame(like.columns[0])
    return value


def _new_table(value: Any, like: Any) -> Any:
    import pandas as pd

    if isinstance(value, dict):
        if not any(isinstance(entry, dict) or np.ndim(entry) for entry in value.values()):
            series = pd.Series(value)
            # A name marks the keys as labels, even if they are 0, 1, 2...
            return series.rename_axis("") if series.index.nlevels == 1 else series
        table = pd.DataFrame(value)
        by_row = like.ndim == 2 and labels.match(table.columns, like.columns) is None
        return table.T if by_row and labels.match(table.columns, like.index) else table
    if isinstance(value, np.matrix) or (is_sparse(value) and value.shape == like.shape):
        value = value.toarray() if is_sparse(value) else np.asarray(value)
    if not isinstance(value, list | tuple | np.ndarray) or not shape_of(value):
        return value
    if isinstance(value, np.ndarray):
        fits = np.squeeze(value).shape == np.squeeze(like).shape
        value = value.reshape(like.shape) if fits else value
    elif len({shape_of(row) for row in value if not isinstance(row, dict)}) > 1:
        return value
    return pd.DataFrame(list(value) if isinstance(value, tuple) else value)


def _key_columns(table: Any, like: Any) -> list[Any]:
    """Give a table's first columns, if they hold what `like` has in its index."""
    levels, width = like.index.nlevels, like.shape[1] if like.ndim == 2 else 1
    if table.ndim == 1 or table.shape[1] != levels + width or not labels.has_labels(like):
        return []
    keys = table.iloc[:, :levels]
    with contextlib.suppress(TypeError):  # Such as lists, which are no labels.
        if table.columns.is_unique and labels.match(keys.itertuples(False, None), like.index):
            return list(keys.columns)
    return []


def shape_of(value: Any) -> tuple[int, ...]:
    if issubclass(type(value), Remote):
        return ()
    if isinstance(value, list | tuple | set | frozenset | dict):
        return (len(value),)
    return tuple(getattr(value, "shape", ()))


def wrong_shape(name: str, shape: tuple[int, ...], wanted: tuple[int, ...]) -> Wrong:
    """Say how a shape is wrong, without giving the right length, which can be the answer."""
    if len(shape) != len(wanted):
        forms = ("a single number", "a flat array", "a matrix", "an array with more axes")
        form = forms[min(len(wanted), 3)] if min(len(wanted), len(shape)) < 3 else ""
        fault = f"should be {form}" if form else "has the wrong number of axes"
        code = "wrong-dimensions"
    else:
        axis = next(at for at in range(len(shape)) if shape[at] != wanted[at])
        parts = ("rows", "columns")[axis] if len(shape) == 2 else "entries"
        count = "few" if shape[axis] < wanted[axis] else "many"
        fault, code = f"has too {count} {parts}", f"too-{count}-{parts}"
    return Wrong(sentence(f"{name} {fault}."), seen=f"shape {shape}", code=code)


def spelled(value: Any) -> str:
    """Spell an entry out in full, for telling whether two lists hold the same ones."""
    if issubclass(type(value), Remote):
        return f"<object {id(value)}>"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(spelled, value))}]"
    if isinstance(value, np.ndarray) or is_table(value):  # Their `repr` leaves entries out.
        return spelled(np.atleast_1d(value).tolist())
    return repr(value.item() if isinstance(value, np.generic) else value)
