"""Encode a Python value as a tree of plain data, and decode it.

Numbers, text, containers, dates, arrays, tables and tensors are copied, and keep their type. They
are opened by their base class's own methods, so a subclass's `__eq__` or `repr` is never called.
Anything else is an object, which stays where it is: each side says how it stands for those.

A tree from a notebook is not trusted. Whatever it holds, `Builder` makes plain data or refuses.
"""

import datetime
import math
import os
import sys
from collections import Counter, OrderedDict, deque
from collections.abc import Callable, Collection, Sequence
from decimal import Decimal
from fractions import Fraction
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from grader.protocol import tables, tensors, wire

MAX_DEPTH = 100
MAX_ITEMS = 2_000_000
"""Outside arrays, and outside long lists of one simple type, which travel as arrays."""
MAX_BYTES = 256 * 2**20
"""By default. A run's own limit follows its memory."""
MAX_INT_BYTES = 100_000

DELETED = wire.encode(["deleted"])
TOO_LARGE = wire.encode(["unseen", "large"])
UNREADABLE = wire.encode(["unseen", "unreadable"])

_PACKED_FROM = 50
_MAX_SPARSE_SIDE = 50_000_000
_SEQUENCES: dict[str, type] = {k.__name__: k for k in (list, tuple, set, frozenset)}
_BASES = (float, int, str, bytes, dict, list, tuple, set, frozenset)
_KEPT_APART = (list, dict, set, deque, bytearray, np.ndarray)
"""Values that can change, so that it matters whether two of them are one."""


class Unseen(Exception):
    """A value could not be copied. The text completes "The value ..."."""


class _TooLarge(Exception):
    pass


def is_a(value: object, module: str, *names: str) -> bool:
    """Do `isinstance` without importing the module or asking the value."""
    loaded = sys.modules.get(module)  # Another thread may be halfway through importing it.
    return any(issubclass(type(value), getattr(loaded, name, ())) for name in names)


def is_table(value: object) -> bool:
    return is_a(value, "pandas", "DataFrame", "Series")


def is_sparse(value: object) -> bool:
    return is_a(value, "scipy.sparse", "sparray", "spmatrix")


def can_change(value: object) -> bool:
    """Tell whether a copied value is one that can be changed in place."""
    if issubclass(type(value), _KEPT_APART):
        return type(value) in _KEPT_APART or not is_from_the_notebook(type(value))
    return is_table(value) or is_sparse(value) or tensors.is_tensor(value)


class Describer:
    """Turns values into trees."""

    def __init__(
        self,
        of_object: Callable[[Any, "Describer", int], Any],
        max_bytes: int = MAX_BYTES,
        known: Sequence[object] = (),
    ) -> None:
        """`of_object` gives the tree of an object. The other side has `known` already."""
        self._of_object, self._max_bytes = of_object, max_bytes
        self._known = list(known)  # Kept, so that no other value gets one of their ids.
        self._numbers = {id(value): number for number, value in enumerate(known)}
        self._items = self._bytes = 0

    def frame(self, make_tree: Callable[[], Any]) -> bytes:
        """Encode a tree, or else the word that it was too large or could not be read."""
        try:
            frame = wire.encode(make_tree())
        except (_TooLarge, MemoryError, RecursionError):
            return TOO_LARGE
        except Exception:  # A table or model can be in any state. A check that reads it is unsure.
            return UNREADABLE
        return frame if wire.fits(frame, self._max_bytes + wire.MAX_HEAD) else TOO_LARGE

    def tree(self, value: Any, depth: int = 0) -> Any:
        self._spend(1 if depth <= MAX_DEPTH else MAX_ITEMS + 1)
        if id(value) in self._numbers:
            return ["same", self._numbers[id(value)]]
        tree = self.contents(value, depth)
        if not can_change(value):
            return tree
        self._numbers[id(value)] = len(self._known)
        self._known.append(value)
        return ["numbered", tree]

    def contents(self, value: Any, depth: int = 0) -> Any:
        """Describe what a value holds, even if the other side knows the value itself."""
        kind = type(value)
        if value is None or kind is bool:
            return value
        if issubclass(kind, np.ndarray | np.generic):
            return self._array(value, depth)
        base = next((base for base in _BASES if issubclass(kind, base)), None)
        if base and kind is not Counter:
            if base in (list, dict, set) and is_from_the_notebook(kind):
                return self._of_object(value, self, depth)  # Its methods must run where it is.
            copied = self._built_in(value, base, depth)
            if kind is base:
                return copied
            return ["subclass", copied, self._of_object(value, self, depth)]
        if found := _parts_of(value):
            return [found[0], *(self.tree(part, depth + 1) for part in found[1:])]
        return self._of_object(value, self, depth)

    def _spend(self, items: int, size: int = 0) -> None:
        self._items, self._bytes = self._items + items, self._bytes + size
        if self._items > MAX_ITEMS or self._bytes > self._max_bytes:
            raise _TooLarge

    def _built_in(self, value: Any, base: Any, depth: int) -> Any:
        if base is float:
            return float.__float__(value)
        if base is int:
            number = int.__int__(value)
            if number.bit_length() < 64:
                return number
            if (size := number.bit_length() // 8 + 1) > MAX_INT_BYTES:
                raise _TooLarge
            return ["int", number.to_bytes(size, signed=True)]
        if base is str:
            self._spend(0, str.__len__(value))
            text = str.encode(value, errors="replace")
            return text.decode() if len(text) < 1000 else ["text", np.frombuffer(text, np.uint8)]
        if base is bytes:
            self._spend(0, bytes.__len__(value))
            return ["bytes", np.frombuffer(value, np.uint8)]
        if base is dict:
            owner: Any = OrderedDict if issubclass(type(value), OrderedDict) else dict
            parts = owner.keys(value), owner.values(value)
            return ["dict", *(self._each(list(part), depth) for part in parts)]
        return [base.__name__, self._each(list(base.__iter__(value)), depth)]

    def _each(self, items: list[Any], depth: int) -> Any:
        kinds = set(map(type, items)) if len(items) >= _PACKED_FROM else set()
        if len(kinds) == 1 and (packed := self._packed(items, *kinds)):
            return packed
        if str in kinds and len(kinds) > 1:  # A column of text with gaps.
            others = [at for at, item in enumerate(items) if type(item) is not str]
            texts = [item for item in items if type(item) is str]
            rest = self._each([items[at] for at in others], depth)
            return ["mixed", self._each(texts, depth), np.array(others), rest]
        self._spend(0 if len(items) <= MAX_ITEMS else len(items))
        return ["items", [self.tree(item, depth + 1) for item in items]]

    def _packed(self, items: list[Any], kind: type) -> Any:
        if kind is str:
            self._spend(0, sum(map(len, items)) + len(items))
            joined = "\0".join(items).encode(errors="replace")
            whole = joined.count(0) == len(items) - 1
            return ["texts", np.frombuffer(joined, np.uint8)] if whole else None
        if kind in (bool, int, float, np.float64, np.float32, np.int64, np.bool_):
            array = np.array(items)
            if array.dtype.kind == np.dtype(kind).kind:  # Not so for very large integers.
                self._spend(0, array.nbytes)
                return ["numbers" if kind.__module__ == "builtins" else "scalars", array]
        return None

    def _array(self, value: Any, depth: int) -> Any:
        array = np.asarray(value)
        if array.dtype.kind == "V":
            return self._of_object(value, self, depth)
        self._spend(0, array.nbytes)
        if array.dtype.kind in "mM":
            tree: Any = ["times", array.dtype.name, array.astype(np.int64)]
        elif array.dtype.kind in "biufc":
            if array.dtype.char in "gG":
                array = array.astype(float if array.dtype.kind == "f" else complex)
            tree = array.astype(array.dtype.newbyteorder("="), copy=False)
        else:
            items = self._each(array.ravel().tolist(), depth)
            tree = ["objects", list(array.shape), array.dtype.kind == "U", items]
        if issubclass(type(value), np.generic):
            return ["scalar", tree]
        if type(value) is np.ma.MaskedArray:
            return ["masked", tree, np.ma.getmaskarray(value)]
        return ["matrix", tree] if type(value) is np.matrix else tree


def is_from_the_notebook(kind: type) -> bool:
    """Tell whether a class is defined in the notebook, or in a module beside it."""
    file = getattr(sys.modules.get(kind.__module__), "__file__", None) or ""
    beside = file.startswith(os.getcwd() + os.sep) and "site-packages" not in file
    return beside or kind.__module__ == "__main__"


def _parts_of(value: Any) -> Sequence[Any] | None:
    """Take apart one of the other types that are copied: a name from `_MAKERS`, then the parts."""
    kind = type(value)
    if kind is complex:
        return "complex", value.real, value.imag
    if kind in (range, slice):
        return kind.__name__, value.start, value.stop, value.step
    if kind is Fraction:
        return "fraction", value.numerator, value.denominator
    if kind is Decimal:
        return "decimal", str(value)
    if kind is bytearray:
        return "bytearray", bytes(value)
    if kind is Counter:
        return "counter", dict(value)
    if kind is deque:
        return "deque", list(value), value.maxlen
    if kind is datetime.timedelta:
        return "timedelta", value.days, value.seconds, value.microseconds
    if kind in (datetime.date, datetime.time):
        return kind.__name__, value.isoformat()
    if kind is datetime.datetime:
        return "datetime", value.isoformat(), getattr(value.tzinfo, "key", None)
    if tensors.is_tensor(value):  # One that has a gradient stays, as part of its graph.
        return None if value.requires_grad else ("tensor", *tensors.parts_of(value))
    if is_sparse(value) and value.ndim == 2:
        cells, form = value.tocoo(), kind.__name__
        return "sparse", form, tuple(map(int, cells.shape)), cells.data, cells.row, cells.col
    return tables.parts_of(value) if "pandas" in sys.modules else None


def _datetime(text: str, zone: str | None) -> datetime.datetime:
    moment = datetime.datetime.fromisoformat(text)
    return moment.astimezone(ZoneInfo(zone)) if zone else moment


def _range(start: int, stop: int, step: int) -> range:
    if len(numbers := range(start, stop, step)) > MAX_BYTES // 8:
        raise _TooLarge
    return numbers


def _decimal(text: str) -> Decimal:
    if abs((number := Decimal(text)).adjusted()) > MAX_INT_BYTES:
        raise _TooLarge
    return number


def _sparse(form: str, shape: tuple[int, int], cells: Any, rows: Any, columns: Any) -> Any:
    from scipy import sparse

    if max(shape) > _MAX_SPARSE_SIDE:
        raise _TooLarge
    make = sparse.coo_matrix if form.endswith("matrix") else sparse.coo_array
    layout = form[:3] if form[:3] in ("csc", "coo") else "csr"
    return make((cells, (rows, columns)), shape=shape).asformat(layout)


_MAKERS: dict[str, Callable[..., Any]] = {
    "complex": complex,
    "range": _range,
    "slice": slice,
    "fraction": lambda above, below: Fraction(int.__int__(above), int.__int__(below)),
    "decimal": _decimal,
    "bytearray": lambda content: bytearray(memoryview(content)),
    "deque": deque,
    "counter": lambda counts: Counter(dict.copy(counts)),
    "timedelta": datetime.timedelta,
    "date": datetime.date.fromisoformat,
    "time": datetime.time.fromisoformat,
    "datetime": _datetime,
    "sparse": _sparse,
    "tensor": tensors.make,
    **tables.MAKERS,
}


class Builder:
    """Turns trees back into values."""

    def __init__(
        self, of_object: Callable[[Any, "Builder", int], Any], known: Collection[object] = ()
    ) -> None:
        """`of_object` builds what `Describer`'s `of_object` made, and any "subclass"."""
        self._of_object = of_object
        self._known = [(value, 1) for value in known]
        self._items = 0

    def read(self, frame: Any, use_tree: Callable[[Any], Any] | None = None) -> Any:
        """Build the value in a frame from `Describer.frame`. Raises `Unseen`."""
        try:
            tree: Any = wire.decode(memoryview(frame), Any)
            if isinstance(tree, list) and tree[:1] == ["unseen"]:
                raise _TooLarge if tree[1] == "large" else ValueError
            return (use_tree or self.value)(tree)
        except (_TooLarge, MemoryError, RecursionError):
            raise Unseen("is too large or too deeply nested to be checked") from None
        except Exception as error:  # NumPy and pandas refuse made-up parts in many ways.
            raise Unseen("could not be read") from error

    def value(self, tree: Any, depth: int = 0) -> Any:
        self._spend(1 if depth <= MAX_DEPTH + 1 else math.inf)
        match tree:
            case None | bool() | int() | float() | str():
                return tree
            case np.ndarray():
                return tree.copy()
            case ["numbered", inner]:
                before, value = self._items, self.value(inner, depth)
                self._known.append((value, self._items - before))
                return value
            case ["same", int(number)]:
                # It counts in full each time, as whoever compares it will go through it each time.
                self._spend(self._known[number][1])
                return self._known[number][0]
            case ["int", bytes(content)] if len(content) <= MAX_INT_BYTES:
                return int.from_bytes(content, signed=True)
            case ["text" | "bytes" as kind, np.ndarray() as content]:
                return content.tobytes().decode() if kind == "text" else content.tobytes()
            case ["list" | "tuple" | "set" | "frozenset" as kind, items]:
                return _SEQUENCES[kind](self._each(items, depth))
            case ["dict", keys, items]:
                return dict(zip(self._each(keys, depth), self._each(items, depth), strict=True))
            case ["scalar" | "matrix" | "masked" | "times" | "objects", *_]:
                return self._array(tree, depth)
            case [str(kind), *parts] if kind in _MAKERS:
                return _MAKERS[kind](*[self.value(part, depth + 1) for part in parts])
        return self._of_object(tree, self, depth)

    def _spend(self, items: float) -> None:
        if self._items + items > 4 * MAX_ITEMS:
            raise _TooLarge
        self._items += int(items)

    def _each(self, tree: Any, depth: int) -> list[Any]:
        match tree:
            case ["items", list(items)]:
                return [self.value(item, depth + 1) for item in items]
            case ["texts", np.ndarray() as joined]:
                self._spend(joined.size // 1000)
                return joined.tobytes().decode().split("\0")
            case ["numbers" | "scalars" as kind, np.ndarray(ndim=1) as array]:
                self._spend(array.size // 100)
                return list(array.tolist() if kind == "numbers" else array)
            case ["mixed", texts, np.ndarray() as places, rest]:
                others = dict(zip(places.tolist(), self._each(rest, depth), strict=True))
                words = self._each(texts, depth)
                following = iter(words)
                count = len(words) + len(others)
                return [others[at] if at in others else next(following) for at in range(count)]
        raise ValueError("not a list of items")

    def _array(self, tree: Any, depth: int) -> Any:
        match tree:
            case ["scalar", inner]:
                return self.value(inner, depth)[()]
            case ["matrix", np.ndarray() as array]:
                return array.copy().view(np.matrix)
            case ["masked", inner, np.ndarray() as mask]:
                return np.ma.masked_array(self.value(inner, depth), mask.copy())
            case ["times", str(name), np.ndarray() as counts] if np.dtype(name).kind in "mM":
                return counts.astype(name)
            case ["objects", list(shape), bool(text), items]:
                found = self._each(items, depth)
                array = np.fromiter(found, object, len(found)).reshape(shape)
                if text and 4 * len(found) * max(map(len, found), default=0) > 4 * MAX_BYTES:
                    raise _TooLarge
                return array.astype(str) if text else array
        raise ValueError("not an array")
