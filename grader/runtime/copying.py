"""Deep-copy the notebook's objects, and test that each copy is like its original."""

import contextlib
import copy
import types
from collections import deque
from typing import Any

import numpy as np

from grader.protocol.tensors import is_tensor
from grader.protocol.values import is_a, is_from_the_notebook, is_sparse, is_table
from grader.runtime import libraries

_ATOMS = (bool, int, float, complex, str, bytes, np.generic)


def copied(kept: tuple[Any, list[Any]], memo: dict[int, Any]) -> tuple[Any, list[Any]]:
    """Copy a variable's value and the objects in it. What shares a `memo` stays connected."""
    for thing in (kept[0], *kept[1]):
        if type(thing) in (object, types.ModuleType):  # These count by their identity.
            memo[id(thing)] = thing
        elif _is_closure(thing) and id(thing) not in memo:
            _copy_closure(thing, memo)
    done = len(memo.setdefault(id(memo), []))  # Where `deepcopy` lists what it has copied.
    copies = copy.deepcopy(kept, memo)
    for original in memo[id(memo)][done:]:
        kind: type = type(original)
        if type(memo[id(original)]) is not kind:  # Without arguments, `__new__` chose another.
            with contextlib.suppress(TypeError, AttributeError):
                memo[id(original)].__class__ = kind
        if mend := libraries.hook_for(kind, "after_copying"):
            mend(original, memo[id(original)])
    return copies


def _is_closure(thing: object) -> bool:
    function = thing if isinstance(thing, types.FunctionType) else None
    return bool(function and function.__closure__ and function.__module__ == "__main__")


def _copy_closure(function: Any, memo: dict[int, Any]) -> None:
    """Copy a function with the variables that it has closed over, which `deepcopy` would share."""
    fresh = [cell for cell in function.__closure__ if id(cell) not in memo]
    memo.update({id(cell): types.CellType() for cell in fresh})
    cells = tuple(memo[id(cell)] for cell in function.__closure__)
    clone = types.FunctionType(function.__code__, function.__globals__, closure=cells)
    memo[id(function)] = clone
    for name in ("__name__", "__doc__", "__defaults__", "__kwdefaults__", "__dict__"):
        setattr(clone, name, copy.deepcopy(getattr(function, name), memo))
    for cell in fresh:
        memo[id(cell)].cell_contents = copy.deepcopy(cell.cell_contents, memo)


def is_faithful(original: Any, duplicate: Any) -> bool:
    """Tell whether a copy has the types and contents of its original, all the way down.

    `deepcopy` trusts `__reduce__`, `__getstate__` and `__deepcopy__`, so none of them is asked.
    """
    waiting, seen = [(original, duplicate)], set[int]()
    while waiting:
        old, new = waiting.pop()
        if old is new:
            if _is_shared_by_mistake(old):
                return False
        elif id(old) not in seen:
            seen.add(id(old))
            if (parts := _paired_parts(old, new)) is None:
                return False
            waiting += [(a, b) for a, b in parts if a is not b or type(a) not in _ATOMS]
    return True


def _is_shared_by_mistake(value: Any) -> bool:
    """Tell whether something that can change was not copied, as by a `__deepcopy__` of its own."""
    kind = type(value)
    if kind in (list, dict, set):
        return True
    return "__deepcopy__" in vars(kind) and is_from_the_notebook(kind)


def _paired_parts(old: Any, new: Any) -> list[tuple[Any, Any]] | None:
    """Pair what two values hold, or give None if they differ already."""
    kind = type(old)
    if kind is not type(new):
        return None
    if issubclass(kind, _ATOMS):
        return [] if old == new or old != old else None
    if kind is np.ndarray and not old.dtype.hasobject:
        return [] if np.array_equal(old, new, equal_nan=old.dtype.kind in "fcmM") else None
    is_column = is_a(old, "pandas", "Index") or kind is np.ndarray
    if is_column or is_table(old) or is_sparse(old) or is_tensor(old):
        return [] if old.shape == new.shape else None
    pairs: list[tuple[Any, Any]] = []
    if base := next((b for b in (dict, list, tuple, deque, set) if issubclass(kind, b)), None):
        read: Any = dict.values if base is dict else base.__iter__
        ours, theirs = list(read(old)), list(read(new))
        if len(ours) != len(theirs):
            return None
        pairs += zip(ours, theirs, strict=True) if base is not set else ()
    is_own, attributes = is_from_the_notebook(kind), _attributes(new)
    for name, attribute in _attributes(old).items():
        # A library may drop or empty its private caches and patched methods, and make them again.
        is_spare = not is_own and (name.startswith("_") or callable(attribute))
        if is_spare and _is_empty(attributes.get(name)):
            continue
        if name not in attributes:
            return None
        pairs.append((attribute, attributes[name]))
    return pairs


def _is_empty(value: Any) -> bool:
    return value is None or (issubclass(type(value), dict | list | set) and not value)


def _attributes(value: Any) -> dict[str, Any]:
    """Give what is in an object's `__dict__` and `__slots__`."""
    found: dict[str, Any] = {}
    with contextlib.suppress(AttributeError):
        found.update(object.__getattribute__(value, "__dict__"))
    for base in type(value).__mro__:
        for name, slot in vars(base).items() if "__slots__" in vars(base) else ():
            if isinstance(slot, types.MemberDescriptorType):
                with contextlib.suppress(AttributeError):
                    found[name] = slot.__get__(value)
    return found
