"""What is stored of one call, as bytes that only a process that can describe the call can read.

Only trusted processes write entries, and only notebooks read them, so they may hold pickles.
An entry is the length of its sealed part, that part, and the bytes of its arrays. Without the
sealed part those have no name, shape or bounds.
"""

import hashlib
import io
import pickle
import struct
from typing import Any, NamedTuple

import msgspec
import numpy as np
from msgspec import Struct
from sklearn.base import BaseEstimator

from grader.runtime.libraries.sklearn import effects, fitlog
from grader.runtime.libraries.sklearn.effects import Effects
from grader.runtime.libraries.sklearn.tables import Undescribable, encode

_LENGTHS = struct.Struct("<II")
_CONSTANTS = (np.nan, effects.GLOBAL_GENERATOR)


class Header(Struct, array_like=True):
    seconds: float
    is_timed: bool
    """Whether `seconds` is from a run that took no shortcuts."""
    effects: Effects
    arrays: list[tuple[tuple[int, ...], str, int, bool]] = []
    """The shape, type and offset of each, and whether it is in Fortran order."""
    pickled: bytes = b""
    holds_generators: bool = False
    has_inside: bool = False


class Inside(NamedTuple):
    """What the calls inside a pipeline or search would have left behind."""

    events: list[Any]
    fits: dict[tuple[Any, ...], list[bytes]]
    """The secret halves of their names, by place."""


class Outcome(NamedTuple):
    result: Any
    changes: list[dict[str, Any]]
    """For each estimator of the call, the attributes that were set."""
    inside: Inside | None = None
    records: list[tuple[Any, Any]] = []  # noqa: RUF012
    """The fit log's record of each model that was fitted inside, and is still to be had."""


_decode = msgspec.msgpack.Decoder(Header).decode


def write(
    header: Header, outcome: Outcome, inputs: list[Any], arrays: list[np.ndarray], secret: bytes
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
    header.pickled, header.has_inside = file.getvalue(), bool(outcome.inside)
    front, back = encode(header), b"".join(pickler.contents)
    # A search keeps its settings in arrays.
    sealed, clear = (front + back, b"") if outcome.inside else (front, back)
    return _LENGTHS.pack(len(front), len(sealed)) + _sealed(sealed, secret) + clear


def read_header(entry: bytes, secret: bytes) -> tuple[Header, memoryview]:
    """Give the header, and the bytes of the arrays."""
    front, sealed = _LENGTHS.unpack_from(entry)
    whole = memoryview(entry)[_LENGTHS.size :]
    opened = memoryview(_sealed(whole[:sealed], secret))
    return _decode(opened[:front]), opened[front:] if sealed > front else whole[front:]


def read_outcome(header: Header, contents: memoryview, inputs: list[Any]) -> Outcome:
    """Make new objects each time: scikit-learn and notebooks change fitted arrays in place."""
    arrays = [
        np.ndarray(shape, dtype, contents, at, None, "F" if fortran else "C").copy("K")
        for shape, dtype, at, fortran in header.arrays
    ]
    unpickler = _Unpickler(io.BytesIO(header.pickled))
    unpickler.persistent_load = [*_CONSTANTS, *inputs, *arrays].__getitem__  # type: ignore[method-assign]
    if header.holds_generators:
        with effects.sparing_entropy():
            result, changes = unpickler.load()
    else:
        result, changes = unpickler.load()
    if header.has_inside:
        return Outcome(result, changes, *unpickler.load())
    return Outcome(result, changes)


def _sealed(content: Any, secret: bytes) -> bytes:
    """Seal some bytes, or open sealed ones."""
    stream = hashlib.shake_128(secret).digest(len(content))
    return (np.frombuffer(content, np.uint8) ^ np.frombuffer(stream, np.uint8)).tobytes()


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
        self._numbers = {id(value): number for number, value in enumerate(self._known)}
        self._borrowed, self._header, self._size = arrays, header, 0

    def persistent_id(self, value: Any) -> int | None:
        if (number := self._numbers.get(id(value))) is not None or type(value) is not np.ndarray:
            return number
        if any(np.may_share_memory(value, array) for array in self._borrowed):
            raise Undescribable  # It would change along with the notebook's data.
        dtype, flags = value.dtype, value.flags
        is_plain = dtype.kind in "biufU" and np.dtype(dtype.str).char == dtype.char
        if not (is_plain and flags.forc and flags.writeable) or type(value.base) is np.ndarray:
            return None
        self._header.arrays.append((value.shape, dtype.str, self._size, not flags.c_contiguous))
        self.contents.append(value.tobytes("A"))
        self._size += value.nbytes
        self._numbers[id(value)] = len(self._known)
        self._known.append(value)
        return len(self._known) - 1

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, BaseEstimator):
            self.models[id(value)] = value
        elif isinstance(value, np.random.BitGenerator):
            self._header.holds_generators = True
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
