"""Pickle a check's arguments for a notebook, and serve its callbacks to the check's code."""

import io
import operator
import pickle
import random
import types
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from grader.checks.attempt import current_attempt
from grader.checks.objects.proxy import Linked, Remote, whereabouts
from grader.checks.objects.tensors import TensorLink
from grader.checks.verdict import Unsure
from grader.protocol.arguments import copy_to_restore, overwrite
from grader.protocol.messages import Handle
from grader.protocol.tensors import is_tensor
from grader.protocol.values import can_change

CHECKS_PACKAGE = "grader_checks_"
"""How the name of each module of checks begins."""

OPERATIONS: dict[str, Callable[..., Any]] = {
    "call": operator.call,
    "iter": iter,
    "next": next,
    "len": len,
    "getitem": operator.getitem,
}
"""With public attributes, all that a notebook may do to what it has been lent."""
_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)


def pickled(
    value: Any,
    handle_of: Callable[[Any], Handle | None],
    lend: Callable[[Any], int],
    tensors: TensorLink,
) -> bytes:
    """Pickle a value for a notebook. Its own objects go by handle, and our code by number."""

    class Pickler(pickle.Pickler):
        def reducer_override(self, obj: Any) -> Any:
            return tensors.reduced(obj) if is_tensor(obj) else NotImplemented

        def persistent_id(self, obj: Any) -> Any:
            if type(obj) in (float, int, str, tuple, list):
                return None
            if handle := handle_of(obj):
                return tuple(handle)
            if not stays_here(obj):
                return None
            return lend(obj), [name for name in OPERATIONS if hasattr(type(obj), f"__{name}__")]

    file = io.BytesIO()
    Pickler(file, protocol=4).dump(value)
    return file.getvalue()


def stays_here(value: Any) -> bool:
    """Tell whether a value is code of the check's or of another notebook's, which is never sent."""
    kind = type(value)
    if issubclass(kind, Linked):
        return issubclass(kind, Remote)
    if issubclass(kind, Iterator):  # A copy would not advance the check's own.
        return True
    if kind is types.MethodType:
        return stays_here(value.__self__)
    if kind is types.BuiltinMethodType:  # Such as `seen.append`, which must reach the real list.
        return can_change(value.__self__) or issubclass(type(value.__self__), Iterator)
    owner = value if kind is types.FunctionType or issubclass(kind, type) else kind
    module = str(owner.__module__)
    return module.startswith((CHECKS_PACKAGE, "test_", "conftest", "unittest.mock")) or (
        "<" in owner.__qualname__
    )


def use(lent: Any, operation: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Do what a notebook asks with something that it was lent, as far as that is allowed."""
    if operation in OPERATIONS:
        return OPERATIONS[operation](lent, *args, **kwargs)
    name, where = args[0], whereabouts(lent)
    # A generator's or function's attributes lead to its code, and to all that it can see.
    built_in = (where.classes[0] if where else type(lent).__module__).startswith("builtins")
    if (name, operation) == ("__name__", "getattr"):
        return str(lent.__name__)
    if type(name) is not str or name.startswith("_") or built_in:
        raise AttributeError(name)
    if operation == "setattr":
        if (attempt := current_attempt()) and not where:
            attempt.undo.callback(_restore, vars(lent), dict(vars(lent)))
        return setattr(lent, name, args[1])
    return getattr(lent, name)


def take_change(argument: Any, after: Any, label: str) -> None:
    """Make an argument what a call has left it as, until the check ends."""
    attempt = current_attempt()
    if can_change(argument) and not issubclass(type(after), Remote):
        try:
            before = copy_to_restore(argument)
            overwrite(argument, after)
        except (TypeError, ValueError, AttributeError):
            raise Unsure(
                f"{label} changes an argument in a way that could not be copied."
            ) from None
        if attempt:
            attempt.undo.callback(overwrite, argument, before)
    elif not isinstance(argument, _GENERATORS):  # Those go on where they are, for the next call.
        _point_at(argument, after, label)


def _point_at(argument: Any, changed: Remote, label: str) -> None:
    """Have an object's attributes come from the notebook's copy. None of them is trusted code."""
    kind, original = type(argument), pickle.dumps(argument)

    def attribute(self: Any, name: str) -> Any:
        is_special = name.startswith("__")
        return object.__getattribute__(self, name) if is_special else getattr(changed, name)

    members = {
        "__slots__": (),
        "__getattribute__": attribute,
        "__reduce_ex__": lambda self, protocol: (pickle.loads, (original,)),
        "__module__": kind.__module__,
    }
    set_class = vars(object)["__class__"].__set__
    try:
        set_class(argument, type(kind.__name__, (kind,), members))
    except TypeError:
        raise Unsure(f"{label} changes an argument in a way that could not be copied.") from None
    if attempt := current_attempt():
        attempt.undo.callback(set_class, argument, kind)


def _restore(attributes: dict[str, Any], before: dict[str, Any]) -> None:
    attributes.clear()
    attributes.update(before)
