"""Write a value briefly for feedback, with its entries in the order that they have."""

import itertools
import reprlib
import textwrap
from typing import Any

import numpy as np

from grader.checks.objects.proxy import Remote, copy_of, plain
from grader.protocol.values import is_sparse, is_table

_MOST_ENTRIES = 24
_MOST_OF_A_MATRIX = 9
_MOST_LINES = 8
_WIDEST_LINE = 160


class _Short(reprlib.Repr):
    def __init__(self) -> None:
        super().__init__()
        self.maxstring = self.maxother = 160
        self.maxlist = self.maxtuple = self.maxdict = self.maxset = _MOST_ENTRIES
        self.maxlevel = 4

    def repr1(self, x: Any, level: int) -> str:
        if issubclass(type(x), Remote):  # Its own `repr` would run in the notebook.
            return f"<{type(x).__name__}>"
        x = plain(copy_of(x))
        if isinstance(x, np.generic) and x.dtype.kind not in "mM":
            x = x.item()
        if type(x) is int and x.bit_length() > 200:
            return "a very large integer"
        if isinstance(x, np.ndarray):
            return _array(x) if x.dtype != object else self.repr1(x.tolist(), level)
        if is_sparse(x):
            return f"a sparse matrix of shape {x.shape}"
        if is_table(x):
            return self._table(x, level)
        return self.repr_dict(x, level) if isinstance(x, dict) else super().repr1(x, level)

    def repr_dict(self, x: dict[Any, Any], level: int) -> str:
        """Keep the keys in their order, which `reprlib` would sort."""
        return self._pairs(x.items(), len(x), level)

    def _pairs(self, pairs: Any, count: int, level: int) -> str:
        first = itertools.islice(pairs, self.maxdict if level > 0 else 0)
        parts = [f"{self.repr1(k, level - 1)}: {self.repr1(v, level - 1)}" for k, v in first]
        return "{" + ", ".join([*parts, "..."] if count > len(parts) else parts) + "}"

    def _table(self, table: Any, level: int) -> str:
        if table.size > _MOST_ENTRIES:
            columns = f" with the columns {self.repr(list(table))}" if table.ndim == 2 else ""
            return f"a table of shape {table.shape}{columns}"
        return self._pairs(table.items(), table.shape[-1], level)


_SHORT = _Short()


def _array(array: np.ndarray) -> str:
    most = _MOST_ENTRIES if array.ndim < 2 else _MOST_OF_A_MATRIX
    text = np.array2string(
        array,
        separator=", ",
        threshold=most,
        edgeitems=2 if array.ndim < 2 else 1,
        formatter={"float_kind": _decimal, "int_kind": str, "bool": str},
    )
    text = " ".join(text.split())
    return text if array.size <= most else f"shape {array.shape}: {text}"


def _decimal(number: Any) -> str:
    return repr(float(f"{number:.7g}"))


def _cut(text: str) -> str:
    return text if len(text) <= 300 else f"{text[:297]}..."


def shown(value: Any) -> str:
    """Give a short account of a student's value."""
    if not issubclass(type(value), Remote):
        if isinstance(value, float | np.floating):
            return f"{value:.6g}"
        if isinstance(value, tuple) and 0 < len(value) <= 6:
            return ", ".join(_SHORT.repr(x) if isinstance(x, tuple) else shown(x) for x in value)
        if is_table(value) and value.ndim == 2 and 0 < value.size <= _MOST_ENTRIES:
            return shown_output(_in_columns(value))
    return _cut(_SHORT.repr(value))


def shown_output(text: str) -> str:
    """Give the first and last lines of printed text. They stay lines, so a table stays one."""
    lines = [line.rstrip() for line in text.splitlines() if line.strip()]
    if len(lines) > _MOST_LINES:
        lines = [*lines[: _MOST_LINES // 2], "...", *lines[-_MOST_LINES // 2 :]]
    half = _WIDEST_LINE // 2
    cut = (
        line if len(line) <= _WIDEST_LINE else f"{line[:half]} ... {line[-half:]}" for line in lines
    )
    return textwrap.dedent("\n".join(cut))


def _in_columns(table: Any) -> str:
    columns = [["", *map(_SHORT.repr, table.index)]]
    columns += ([_SHORT.repr(name), *map(_SHORT.repr, values)] for name, values in table.items())
    padded = [[entry.rjust(max(map(len, column))) for entry in column] for column in columns]
    return "\n".join("  ".join(row) for row in zip(*padded, strict=True))


def as_passed(arguments: tuple[Any, ...]) -> str:
    """Write the arguments of a call as Python would, so that a student can try them."""
    return f"({', '.join(_cut(_SHORT.repr(argument)) for argument in arguments)})"
