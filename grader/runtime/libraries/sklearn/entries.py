"""What is stored of one call, as bytes that only a process that can describe the call can read.

Only trusted processes write entries, and only notebooks read them, so they may hold pickles.
An entry is the bytes of its arrays, a sealed part, and the length of that part. Without the sealed
part the arrays have no name, shape or bounds. Where a model's attributes can be left unread, that
whole entry lies in the place of the arrays of a small one, which only names them.
"""

import contextlib
import functools
import hashlib
import io
import pickle
import sys
from collections.abc import Callable, Sequence
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct
from sklearn.base import BaseEstimator

from grader.runtime.libraries.sklearn import effects, fitlog
from grader.runtime.libraries.sklearn.descriptions import Description
from grader.runtime.libraries.sklearn.effects import Effects
from grader.runtime.libraries.sklearn.fitted import is_flat
from grader.runtime.libraries.sklearn.tables import Undescribable, encode

_LENGTH = 4
_LONG = 256
"""So many bytes are the cells of some array, and are laid out as one."""
_ALIGNMENT = 16
_array_in: Callable[..., np.ndarray] = np.ndarray
_CONSTANTS = (np.nan, effects.GLOBAL_GENERATOR)
_AS_IT_IS = contextlib.nullcontext()


class Header(Struct, array_like=True):
    seconds: float
    effects: Effects
    arrays: list[tuple[str, tuple[int, ...], int, tuple[int, ...] | None]] = []
    """The type, shape and offset of each, and its strides unless they are those of C order."""
    pickled: bytes = b""
    holds_generators: bool = False
    holds_frames: bool = False
    unread_names: str = ""
    """The attributes that the inner entry holds, with spaces between."""
    is_flat: bool = False


class Outcome(Struct):
    result: Any = None
    changes: list[dict[str, Any]] = []
    """For each estimator of the call, the attributes that were set."""
    events: Sequence[Any] = ()
    """What the calls inside it added to the fit log."""
    fits: dict[tuple[Any, ...], list[bytes]] = {}
    """The secret halves of the digests of the fits inside it, by place."""
    records: Sequence[tuple[Any, Any]] = ()
    """The fit log's record of each model that was fitted inside, and is still to be had."""


class Hit(Struct):
    digest: bytes
    entry: bytes | memoryview
    header: Header
    outcome: Outcome
    unread_names: Sequence[str] = ()
    """If there are any, the call's result is its model, and `outcome` is empty."""

    def unread_attributes(self, inner_models: list[Any]) -> dict[str, Any]:
        inner = _split(self.entry)[0]
        return read(inner, self.digest + _INNER, [None, *inner_models]).outcome.changes[0]


_decode = msgspec.msgpack.Decoder(Header).decode
_INNER = b"inner"
_NOTHING = Outcome()


def write(header: Header, outcome: Outcome, described: Description, digest: bytes) -> bytes:
    """Raise an error if the outcome cannot be stored. The call's inputs are stored by number."""
    file = io.BytesIO()
    pickler = _Pickler(file, described, header)
    pickler.dump((outcome.result, outcome.changes))
    has_inside = bool(outcome.events or outcome.fits)
    changed = {id(each) for each, _ in outcome.records}
    made = [(each, fitlog.record_of(each)) for each in pickler.models.values() if has_inside]
    records = [*outcome.records, *((m, r) for m, r in made if r and id(m) not in changed)]
    pickler.dump((outcome.events, outcome.fits, records))
    header.pickled = file.getvalue()
    if has_inside or header.holds_frames or not _can_wait(outcome, described, pickler.inputs_held):
        return b"".join([*pickler.contents, _ending(header, digest)])
    names, flat = " ".join(outcome.changes[0]), is_flat(outcome.result)
    outer = Header(header.seconds, header.effects, unread_names=names, is_flat=flat)
    entry = b"".join([*pickler.contents, _ending(header, digest + _INNER), _ending(outer, digest)])
    # When a notebook reads it, it will be too late to fall back on a real fit.
    read(_split(entry)[0], digest + _INNER, described.models)
    return entry


def _can_wait(outcome: Outcome, described: Description, inputs_held: list[int]) -> bool:
    """Tell whether a call only gave its model attributes, which hold none of its data."""
    if not (described.models and outcome.result is described.models[0]):
        return False
    changes, *of_inner_models = outcome.changes
    return (
        described.has_plain_settings
        and all(0 < number < len(described.models) for number in inputs_held[1:])
        and bool(changes)
        and described.kind.unfitted.isdisjoint(changes)
        and not any(of_inner_models)
    )


def _ending(header: Header, digest: bytes) -> bytes:
    sealed = _sealed(encode(header), digest)
    return sealed + len(sealed).to_bytes(_LENGTH)


def _split(entry: bytes | memoryview) -> tuple[memoryview, memoryview]:
    """Give an entry's contents, and its sealed header."""
    whole, end = memoryview(entry), -_LENGTH - int.from_bytes(entry[-_LENGTH:])
    return whole[:end], whole[end:-_LENGTH]


def read(entry: bytes | memoryview, digest: bytes, inputs: list[Any]) -> Hit:
    """Make new objects each time: scikit-learn and notebooks change fitted arrays in place."""
    contents, sealed = _split(entry)
    header = _decode(_sealed(sealed, digest))
    if header.unread_names:
        return Hit(digest, entry, header, _NOTHING, _names(header.unread_names))
    arrays = [_copy_of(contents, *layout) for layout in header.arrays]
    # The inputs are counted from the end, so that an inner entry needs only the estimators.
    objects = [*_CONSTANTS, *arrays, *inputs[::-1]]
    unpickler = _Unpickler(io.BytesIO(header.pickled))
    unpickler.persistent_load = objects.__getitem__  # type: ignore[method-assign]
    with effects.sparing_entropy() if header.holds_generators else _AS_IT_IS:
        return Hit(digest, entry, header, Outcome(*unpickler.load(), *unpickler.load()))


def _copy_of(contents: memoryview, dtype: str, shape: Any, offset: int, strides: Any) -> Any:
    if 0 in shape:  # A copy would have other strides.
        return _array_in(shape, dtype, bytearray(), 0, strides)
    view = _array_in(shape, dtype, contents, offset, strides)
    return view.tobytes() if dtype == "|V1" else view.copy("K")


@functools.lru_cache(100)
def _names(names: str) -> list[str]:
    return [*map(sys.intern, names.split())]


def _sealed(content: bytes | memoryview, digest: bytes) -> bytes:
    """Seal some bytes with the secret half of a call's digest, or open sealed ones."""
    stream = hashlib.shake_128(digest).digest(size := len(content))
    return (int.from_bytes(content) ^ int.from_bytes(stream)).to_bytes(size)


class _Unpickler(pickle.Unpickler):
    pass


class _Pickler(pickle.Pickler):
    """Keeps what a plain pickle loses: the identity of the inputs, and arrays that are views."""

    def __init__(self, file: io.BytesIO, described: Description, header: Header) -> None:
        super().__init__(file, protocol=4)
        self.contents: list[bytes | memoryview] = []
        self.models: dict[int, Any] = {}
        self.inputs_held: list[int] = []
        self._known: list[Any] = [*_CONSTANTS]
        self._numbers = {id(value): ~number for number, value in enumerate(described.inputs)}
        self._numbers |= {id(value): number for number, value in enumerate(self._known)}
        self._borrowed, self._header, self._size = described.arrays, header, 0

    def persistent_id(self, value: Any) -> int | None:
        if (number := self._numbers.get(id(value))) is not None:
            self.inputs_held += [~number] if number < 0 else []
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
        strides = None if array.flags.c_contiguous and array.size else array.strides
        self._header.arrays.append((array.dtype.str, array.shape, self._size, strides))
        padding = bytes(-array.nbytes % _ALIGNMENT)
        self.contents += array.ravel("A").view(np.uint8).data, padding
        self._size += array.nbytes + len(padding)
        self._numbers[id(value)] = len(self._known)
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
