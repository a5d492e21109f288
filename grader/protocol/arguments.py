"""Find the arguments that a call changes in place, and copy the changes back."""

import copy
import hashlib
import pickle
import types
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from grader.protocol import tensors
from grader.protocol.values import can_change, is_a, is_sparse, is_table

_UNCHANGING = frozenset({type(None), bool, int, float, complex, str, bytes, range})
_CODE = (
    type,
    types.CodeType,
    types.FunctionType,
    types.BuiltinFunctionType,
    types.ModuleType,
    np.ufunc,
)


def changeable_parts(arguments: Iterable[Any], is_elsewhere: Callable[[Any], bool]) -> list[Any]:
    """List the containers, arrays and objects in some arguments, each once and in a fixed order.

    What `is_elsewhere` only stands for something in another process, and is left out.
    """
    found: dict[int, Any] = {}
    waiting = deque(arguments)
    while waiting:
        value = waiting.popleft()
        kind = type(value)
        if kind in _UNCHANGING or id(value) in found or is_elsewhere(value):
            continue
        if issubclass(kind, (*_CODE, np.generic, frozenset)):
            continue
        if not issubclass(kind, tuple):
            found[id(value)] = value
        if issubclass(kind, dict):
            waiting.extend(dict.values(value))
        elif issubclass(kind, list | tuple | deque):
            waiting.extend(value)
    return list(found.values())


def copy_to_restore(value: Any) -> Any:
    """Copy as much of a container, array or table as `overwrite` needs to bring it back."""
    if not tensors.is_tensor(value):
        return copy.copy(value)
    numbers, gradient = tensors.state(value)
    numbers.grad = gradient
    return numbers


def overwrite(old: Any, new: Any) -> None:
    """Give a container, array or table the contents of another, in place."""
    if isinstance(old, np.ndarray):
        if old.shape != new.shape:
            old.resize(new.shape, refcheck=old.size != new.size)
        old[...] = new
    elif tensors.is_tensor(old):
        tensors.set_state(old, tensors.state(new))
    elif is_table(old) or is_sparse(old):
        if type(new) is not type(old):
            raise TypeError("a table cannot change its type")
        vars(old).update(vars(new.copy()))
    elif isinstance(old, dict | set):
        old.clear()
        (dict if isinstance(old, dict) else set).update(old, new)  # type: ignore[arg-type]
    elif can_change(old):
        old.clear()
        old.extend(new)


def contents_of(*values: Any) -> list[Any]:
    """Copy what each value holds, for `set_contents`."""
    return [tensors.state(each) if tensors.is_tensor(each) else copy.copy(each) for each in values]


def set_contents(value: Any, contents: Any) -> None:
    (tensors.set_state if tensors.is_tensor(value) else overwrite)(value, contents)


class _Digester(pickle.Pickler):
    """Pickles into a hash. Code counts by identity, with the variables that it has closed over."""

    def __init__(self, limit: float) -> None:
        self.hash, self.room = hashlib.sha1(usedforsecurity=False), limit
        super().__init__(self, protocol=5)

    def write(self, content: Any) -> None:
        view = content.raw() if isinstance(content, pickle.PickleBuffer) else memoryview(content)
        self.room -= view.nbytes
        if self.room < 0:
            raise OverflowError
        self.hash.update(view)

    def reducer_override(self, obj: Any) -> Any:
        if obj is str:
            return NotImplemented
        if isinstance(obj, types.FunctionType) and obj.__module__ == "__main__":
            return str, (id(obj.__code__),), (obj.__closure__, obj.__defaults__, vars(obj))
        if tensors.is_tensor(obj):
            return str, (), (*tensors.parts_of(obj), obj.requires_grad, tensors.gradient_of(obj))
        if isinstance(obj, types.CellType):
            return str, (), [obj.cell_contents]
        if isinstance(obj, _CODE):
            return str, (id(obj),)
        if is_a(obj, "matplotlib.artist", "Artist"):
            raise TypeError("a figure changes whenever it is drawn")
        return NotImplemented


def state_of(value: object, limit: float = float("inf")) -> bytes | None:
    """Give a digest that changes when the value does, or None where that cannot be told."""
    digester = _Digester(limit)
    try:
        digester.dump(value)
    except Exception:  # A generator, an open file, a figure, or more than `limit` bytes.
        return None
    return digester.hash.digest()
