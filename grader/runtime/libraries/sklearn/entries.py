"""What is stored of one call, as bytes that only a process that can describe the call can read.

Only trusted processes write entries, and only notebooks read them, so they may hold pickles.
An entry is the bytes of its arrays, a sealed part, and the length of that part. Without the sealed
part the arrays have no name, shape or bounds.
"""

import functools
import hashlib
import io
import pickle
import sys
from collections.abc import Callable, Sequence
from itertools import repeat
from typing import Any, NamedTuple

import msgspec
import numpy as np
from msgspec import Struct
from sklearn.base import BaseEstimator

from grader.runtime.libraries.sklearn import effects, fitlog
from grader.runtime.libraries.sklearn.effects import Effects
from grader.runtime.libraries.sklearn.fitted import Memory
from grader.runtime.libraries.sklearn.tables import PLAIN, Undescribable, encode

_LENGTH = 4
_LONG = 256
"""So many bytes are the cells of some array, and are laid out as one."""
_ALIGNMENT = 16
_array_in: Callable[..., np.ndarray] = np.ndarray
_SCALARS: dict[str, Any] = {
    kind.__name__: kind for kind in (np.float64, np.float32, np.int64, np.int32)
}
_CONSTANTS = (np.nan, effects.GLOBAL_GENERATOR)


class Flat(Struct, array_like=True):
    """An outcome of plain values and whole arrays, which is read far quicker than a pickle.

    Objects are given by number: first the call's inputs, then the arrays, and then `values`.
    """

    result: int
    names: str = ""
    """Those of the attributes that were set, with spaces between."""
    attributes: list[int] = []
    values: list[bool | int | float | str | tuple[int, ...] | None] = []
    scalars: list[tuple[int, str]] = []
    """The places in `values` of NumPy's numbers, and their types."""
    holds_inputs: bool = False


class Arrays(Struct, array_like=True):
    """Where an entry's arrays lie, with an item for each in every list."""

    types: str = ""
    """With spaces between."""
    shapes: list[tuple[int, ...]] = []
    offsets: list[int] = []
    strides: list[tuple[int, ...] | None] = []
    """None for the usual ones of C order."""


class Header(Struct, array_like=True):
    seconds: float
    effects: Effects
    arrays: Arrays = msgspec.field(default_factory=Arrays)
    content: bytes | Flat = b""
    holds_generators: bool = False
    has_inside: bool = False
    holds_frames: bool = False


class Inside(NamedTuple):
    """What the calls inside a pipeline or search would have left behind."""

    events: list[Any]
    fits: dict[tuple[Any, ...], list[bytes]]
    """The secret halves of their names, by place."""


class Outcome(Struct):
    result: Any
    changes: list[dict[str, Any]]
    """For each estimator of the call, the attributes that were set."""
    inside: Inside | None = None
    records: Sequence[tuple[Any, Any]] = ()
    """The fit log's record of each model that was fitted inside, and is still to be had."""


class Hit(Struct):
    digest: bytes
    entry: bytes
    header: Header
    outcome: Outcome
    memory: Memory | None = None


_decode = msgspec.msgpack.Decoder(Header).decode


def write(
    header: Header, outcome: Outcome, inputs: list[Any], arrays: list[np.ndarray], digest: bytes
) -> bytes:
    """`inputs` are stored as references. `arrays` are the memory that belongs to them."""
    file = io.BytesIO()
    pickler = _Pickler(file, inputs, arrays, header)
    pickler.dump((outcome.result, outcome.changes))
    if outcome.inside:
        changed = {id(model) for model, _ in outcome.records}
        made = [(model, fitlog.record_of(model)) for model in pickler.models.values()]
        records = [*outcome.records, *((m, r) for m, r in made if r and id(m) not in changed)]
        pickler.dump((outcome.inside, records))
    first_array = len(_CONSTANTS) + len(inputs)
    header.content = _as_flat(outcome, pickler.numbers, first_array, header) or file.getvalue()
    header.has_inside = bool(outcome.inside)
    sealed = _sealed(encode(header), digest)
    return b"".join([*pickler.contents, sealed, len(sealed).to_bytes(_LENGTH)])


def _as_flat(
    outcome: Outcome, numbers: dict[int, int], first_array: int, header: Header
) -> Flat | None:
    if outcome.inside or len(outcome.changes) > 1 or id(outcome.result) not in numbers:
        return None
    if "V" in header.arrays.types:
        return None
    changes = outcome.changes[0] if outcome.changes else {}
    flat = Flat(numbers[id(outcome.result)], " ".join(changes))
    for value in changes.values():
        if id(value) in numbers:
            flat.attributes.append(numbers[id(value)])
            flat.holds_inputs |= numbers[id(value)] < first_array
            continue
        if _SCALARS.get(name := type(value).__name__) is type(value):
            flat.scalars.append((len(flat.values), name))
            value = value.item()
        if not (type(value) in PLAIN or (type(value) is tuple and {*map(type, value)} == {int})):
            return None
        flat.attributes.append(first_array + len(header.arrays.shapes) + len(flat.values))
        flat.values.append(value)
    return flat


def read(entry: bytes, digest: bytes, inputs: list[Any]) -> Hit:
    """Make new objects each time: scikit-learn and notebooks change fitted arrays in place."""
    size = int.from_bytes(entry[-_LENGTH:])
    header = _decode(_sealed(entry[-_LENGTH - size : -_LENGTH], digest))
    content, laid = header.content, header.arrays
    types = _types(laid.types)
    if isinstance(content, Flat) and content.names:
        live = bytearray(entry)
        arrays = [*map(_array_in, laid.shapes, types, repeat(live), laid.offsets, laid.strides)]
        for at, name in content.scalars:
            content.values[at] = _SCALARS[name](content.values[at])
        objects = [*_CONSTANTS, *inputs, *arrays, *content.values]
        values = map(objects.__getitem__, content.attributes)
        changes = dict(zip(_names(content.names), values))  # noqa: B905
        memory = None if content.holds_inputs else Memory(live, entry, arrays, laid.shapes, types)
        return Hit(digest, entry, header, Outcome(objects[content.result], [changes]), memory)
    views = map(_array_in, laid.shapes, types, repeat(entry), laid.offsets, laid.strides)
    if isinstance(content, Flat):
        objects = [*_CONSTANTS, *inputs, *map(np.array, views)]
        return Hit(digest, entry, header, Outcome(objects[content.result], [{}]))
    copies = (view.tobytes() if view.dtype.kind == "V" else np.array(view) for view in views)
    return Hit(digest, entry, header, _unpickled(content, header, [*_CONSTANTS, *inputs, *copies]))


@functools.lru_cache(100)
def _types(names: str) -> list[np.dtype]:
    return [*map(np.dtype, names.split())]


@functools.lru_cache(100)
def _names(names: str) -> list[str]:
    return [*map(sys.intern, names.split())]


def _unpickled(content: bytes, header: Header, objects: list[Any]) -> Outcome:
    unpickler = _Unpickler(io.BytesIO(content))
    unpickler.persistent_load = objects.__getitem__  # type: ignore[method-assign]
    if header.holds_generators:
        with effects.sparing_entropy():
            result, changes = unpickler.load()
    else:
        result, changes = unpickler.load()
    return Outcome(result, changes, *(unpickler.load() if header.has_inside else ()))


def _sealed(content: bytes, digest: bytes) -> bytes:
    """Seal some bytes with the secret half of a call's digest, or open sealed ones."""
    stream = hashlib.shake_128(digest).digest(size := len(content))
    return (int.from_bytes(content) ^ int.from_bytes(stream)).to_bytes(size)


class _Unpickler(pickle.Unpickler):
    pass


class _Pickler(pickle.Pickler):
    """Keeps what a plain pickle loses: the identity of the inputs, and arrays that are views."""

    def __init__(
        self, file: io.BytesIO, inputs: list[Any], arrays: list[np.ndarray], header: Header
    ) -> None:
        super().__init__(file, protocol=4)
        self.contents: list[bytes] = []
        self.models: dict[int, Any] = {}
        self._known = [*_CONSTANTS, *inputs]
        self.numbers = {id(value): number for number, value in enumerate(self._known)}
        self._borrowed, self._header, self._size = arrays, header, 0

    def persistent_id(self, value: Any) -> int | None:
        if (number := self.numbers.get(id(value))) is not None:
            return number
        if type(value) is bytes and len(value) >= _LONG:
            return self._lay_out(value, np.frombuffer(value, "V1"))
        if type(value) is not np.ndarray:
            return None
        if any(np.may_share_memory(value, array) for array in self._borrowed):
            raise Undescribable  # It would change along with the notebook's data.
        dtype, flags = value.dtype, value.flags
        is_plain = dtype.kind in "biufU" and np.dtype(dtype.str).char == dtype.char
        if not (is_plain and flags.forc and flags.writeable) or type(value.base) is np.ndarray:
            return None
        return self._lay_out(value, value)

    def _lay_out(self, value: object, array: np.ndarray) -> int:
        laid = self._header.arrays
        laid.types += f"{array.dtype.str} "
        laid.shapes.append(array.shape)
        laid.offsets.append(self._size)
        laid.strides.append(None if array.flags.c_contiguous and array.size else array.strides)
        self.contents.append(array.tobytes("A") + bytes(-array.nbytes % _ALIGNMENT))
        self._size += len(self.contents[-1])
        self.numbers[id(value)] = len(self._known)
        self._known.append(value)
        return len(self._known) - 1

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, BaseEstimator):
            self.models[id(value)] = value
        elif isinstance(value, np.random.BitGenerator):
            self._header.holds_generators = True
        elif str(type(value).__module__).startswith("pandas"):
            self._header.holds_frames = True
        elif type(value) is np.ndarray and value.size:
            return self._reduce_array(value)
        return NotImplemented

    def _reduce_array(self, array: np.ndarray) -> Any:
        base, writeable = array.base, array.flags.writeable
        if type(base) is np.ndarray and base.flags.forc and not base.dtype.hasobject:
            start = array.ctypes.data - base.ctypes.data
            return _view, (array.shape, array.dtype, base, start, array.strides, writeable)
        if not array.dtype.hasobject and (array.dtype.names or not array.flags.forc):
            whole, start = _compact(array)
            return _view, (array.shape, array.dtype, whole, start, array.strides, writeable)
        return NotImplemented if writeable else (_read_only, (array.copy("K"),))


def _compact(array: np.ndarray) -> tuple[np.ndarray, int]:
    """Copy an array of records, or one with gaps, into plain bytes that are laid out alike."""
    low, high = np.lib.array_utils.byte_bounds(array)
    whole, start = np.zeros(high - low, np.uint8), array.ctypes.data - low
    cell = np.dtype((np.void, array.itemsize))
    np.ndarray(array.shape, cell, whole, start, array.strides)[...] = array.view(cell)
    return whole, start


def _view(shape: Any, dtype: Any, base: Any, start: int, strides: Any, writeable: bool) -> Any:
    view = np.ndarray(shape, dtype, base, start, strides)
    return view if writeable else _read_only(view)


def _read_only(array: np.ndarray) -> np.ndarray:
    array.flags.writeable = False
    return array
