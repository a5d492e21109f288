"""Proxy the objects that stay in a notebook's process.

Attributes, calls, items, iteration and operators all go to the real object. Its word is not taken
where that would give it the expected value and let it agree: see `_compare`.
"""

import copy
import functools
import operator
import sys
import types
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from grader.checks.naming import named
from grader.checks.verdict import Unsure
from grader.protocol.messages import Handle
from grader.protocol.plots import Plot
from grader.protocol.rows import OF_A_FIT
from grader.protocol.tensors import as_array, is_tensor
from grader.protocol.values import is_sparse, is_table
from grader.runtime.objects import contents_of_object


class Channel(Protocol):
    """What a proxy needs of the conversation that it belongs to."""

    students: bool
    has_changed: bool

    def do(
        self,
        where: "Whereabouts",
        label: str,
        function: Callable[..., Any] | None,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
    ) -> Any: ...

    def plots_of(
        self, where: "Whereabouts", args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[Plot, ...]: ...


@dataclass(frozen=True)
class Whereabouts:
    """All that the grader knows of one object. It is kept apart from the object's attributes."""

    conversation: Channel
    handle: Handle
    at: int
    label: str
    """How a check would spell it, such as `model.predict`."""
    classes: tuple[str, ...]

    def do(self, function: Callable[..., Any], label: str, *args: Any, **kwargs: Any) -> Any:
        return self.conversation.do(self, label, function, args, kwargs)


def whereabouts(value: object) -> Whereabouts | None:
    """Say where the original is, for an object and for a copy that still answers to one."""
    if not issubclass(type(value), Linked):
        return None
    found: Whereabouts = object.__getattribute__(value, "_whereabouts")
    return found


class Linked:
    """Asks the original for any attribute that it does not have itself."""

    _whereabouts: Whereabouts

    def __getattr__(self, name: str) -> Any:
        if name == "_whereabouts" or (name.startswith("__") and name not in _OPEN_NAMES):
            raise AttributeError(name)
        where = self._whereabouts
        return where.do(getattr, f"`{where.label}.{name}`", self, name)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """Let `isinstance` know the original's class, if a check has imported that too."""
        return next(filter(None, map(loaded_class, self._whereabouts.classes)), type(self))


_OPEN_NAMES = (
    "__name__",
    "__qualname__",
    "__defaults__",
    "__bases__",
    "__slots__",
    "__code__",
    "__kwdefaults__",
    "__annotations__",
)


class Remote(Linked):
    """Any object of the notebook's. Each gets a subclass with its own special methods."""

    def __setattr__(self, name: str, value: Any) -> None:
        self._whereabouts.do(setattr, f"`{self._whereabouts.label}.{name}`", self, name, value)

    def __repr__(self) -> str:
        return str(self._whereabouts.do(repr, f"`repr({self._whereabouts.label})`", self))

    def __str__(self) -> str:
        return str(self._whereabouts.do(str, f"`str({self._whereabouts.label})`", self))

    def __eq__(self, other: object) -> Any:
        return _compare(operator.eq, self, other)

    def __ne__(self, other: object) -> Any:
        return _compare(operator.ne, self, other)

    def __copy__(self) -> Any:
        return self._whereabouts.do(copy.copy, f"`{self._whereabouts.label}`", self)

    def __deepcopy__(self, memo: object) -> Any:
        return self._whereabouts.do(copy.deepcopy, f"`{self._whereabouts.label}`", self)

    def __hash__(self) -> int:
        return int(self._whereabouts.do(hash, f"`hash({self._whereabouts.label})`", self))


class Model(Remote):
    """A scikit-learn estimator, with a copy of its parameters and fitted attributes."""

    attributes: dict[str, Any]
    fitted_rows: np.ndarray | None
    """Fingerprints of the rows that it has learnt from, if that was seen."""
    target_fingerprints: np.ndarray | None
    """Those of each row's label or target, for a classifier or a regressor."""
    weight_fingerprints: np.ndarray | None
    """Those of each row's `sample_weight`, if it was given any."""
    set_since_fit: list[str]
    """The parameters that were changed after it was last fitted."""

    def __getattr__(self, name: str) -> Any:
        where = self._whereabouts
        if name not in self.attributes or where.conversation.has_changed:
            return super().__getattr__(name)
        value = self.attributes[name]
        return named(value, f"`{where.label}.{name}`") if where.conversation.students else value

    @property
    def kind(self) -> str:
        return type(self).__name__

    @property
    def parts(self) -> list["Model"]:
        """List a pipeline's steps, a search's best estimator, or else the model itself."""
        steps, best = self.attributes.get("steps"), self.attributes.get("best_estimator_")
        if isinstance(best, Model):
            return best.parts
        pairs = steps if isinstance(steps, list) else []
        inner = [pair[-1] for pair in pairs if isinstance(pair, list | tuple) and pair]
        return [part for step in inner if isinstance(step, Model) for part in step.parts] or [self]


def make_remote(where: Whereabouts, kind: str, methods: tuple[str, ...], details: Any) -> Remote:
    """Make the proxy for an object. Its class has the original's name."""
    is_model = isinstance(details, dict) and isinstance(details.get("attributes"), dict)
    known = frozenset(methods).intersection(_SPECIAL)
    remote: Remote = object.__new__(_remote_class(Model if is_model else Remote, kind, known))
    object.__setattr__(remote, "_whereabouts", where)
    if is_model:
        attributes = {str(key): value for key, value in details["attributes"].items()}
        object.__setattr__(remote, "attributes", attributes)
        for part in OF_A_FIT:
            rows = details.get(part)
            sound = type(rows) is np.ndarray and rows.ndim == 1 and rows.dtype == np.uint64
            object.__setattr__(remote, part, rows if sound else None)
        changed = details.get("set_since_fit")
        names = [*map(str, changed)] if isinstance(changed, list) else []
        object.__setattr__(remote, "set_since_fit", names)
    return remote


def linked_copy(contents: Any, original: Remote) -> Any:
    """Give the copy of a named tuple or the like the original's further attributes."""
    base: type = type(contents)
    missing = "__missing__" in vars(type(original))
    linked = _linked_class(base, type(original).__name__, missing)(contents)
    linked._whereabouts = original._whereabouts
    return linked


@functools.lru_cache(maxsize=512)
def _remote_class(base: type, kind: str, methods: frozenset[str]) -> type:
    members = {name: _SPECIAL[name] for name in methods}
    if "__call__" in methods:
        members["plots"] = _plots
    # The original's own, not those of this class.
    members["__doc__"] = property(lambda self: _forward("__doc__", getattr)(self, "__doc__"))
    members["__dict__"] = property(_forward("__dict__", vars))
    return type(kind, (base,), members)


@functools.lru_cache(maxsize=512)
def _linked_class(base: type, kind: str, missing: bool) -> type:
    members: dict[str, Any] = {"__reduce_ex__": lambda self, protocol: (base, (base(self),))}
    if missing:
        members["__missing__"] = _SPECIAL["__missing__"]
    return type(kind, (Linked, base), members)


_UNNAMED: dict[str, type] = {
    "builtins:function": types.FunctionType,
    "builtins:generator": types.GeneratorType,
}


def loaded_class(path: str) -> type | None:
    """Find the class "module:name" among those that this process has. Nothing is imported."""
    module, _, name = path.partition(":")
    if module.partition(".")[0] in ("__main__", "grader", "_pytest"):
        return None
    if path in _UNNAMED:
        return _UNNAMED[path]
    found = getattr(sys.modules.get(module), "__dict__", {}).get(name)
    return found if isinstance(found, type) else None


def _plots(function: Remote, /, *args: Any, **kwargs: Any) -> tuple[Plot, ...]:
    """Call a function, and give what it drew."""
    where = function._whereabouts
    return where.conversation.plots_of(where, (function, *args), kwargs)


_OFFERS_DATA = ("__array__", "__float__", "__iter__", "__getitem__")
_LABELS = {"__call__": "what `{}` returns", "__getitem__": "`{}[...]`", "__iter__": "`{}`"}


def _forward(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    def method(self: Linked, /, *args: Any, **kwargs: Any) -> Any:
        where = self._whereabouts
        label = _LABELS.get(name, f"`{name.strip('_')}({{}})`").format(where.label)
        return where.do(function, label, self, *args, **kwargs)

    return method


def _binary(function: Callable[[Any, Any], Any], reflected: bool = False) -> Callable[..., Any]:
    def method(self: Remote, other: Any) -> Any:
        pair = (other, self) if reflected else (self, other)
        if function in (operator.sub, operator.truediv) and not _together(self, other):
            # These are how a check measures the distance to the expected value.
            return function(*map(_as_data, pair))
        label = f"`{function.__name__}({self._whereabouts.label}, ...)`"
        return self._whereabouts.do(function, label, *pair)

    return method


def _together(one: Remote, other: object) -> bool:
    there = whereabouts(other)
    return there is not None and there.conversation is one._whereabouts.conversation


def copy_of(value: Any) -> Any:
    """Copy the data out of a tensor, or an object that offers it. All else stays as it is."""
    if is_tensor(value):
        return as_array(value)
    if type(value) in (list, tuple) and value and is_tensor(value[0]):
        return type(value)(map(copy_of, value))
    if issubclass(type(value), Remote) and not isinstance(value, Model):
        where = value._whereabouts
        if any(hasattr(type(value), name) for name in _OFFERS_DATA):
            contents = where.do(contents_of_object, f"`{where.label}`", value)
            return value if contents is None else contents
    return value


def plain(value: Any) -> Any:
    """Give the copy of a named tuple, a defaultdict or the like as its built-in type."""
    if issubclass(type(value), Linked) and not issubclass(type(value), Remote):
        return type(value).__bases__[-1](value)
    return value


def _as_data(value: Any) -> Any:
    if issubclass(type(data := copy_of(value)), Remote):
        raise _only_its_own_word(value)
    return data


def _only_its_own_word(value: Remote) -> Unsure:
    return Unsure(
        f"`{value._whereabouts.label}` is an object that could only be compared by asking it. "
        "A check should compare its attributes, or what its methods return."
    )


def _compare(function: Callable[[Any, Any], Any], one: Remote, other: Any) -> Any:
    """Compare on copied data, so that an object that claims to equal everything earns nothing."""
    where, equality = one._whereabouts, function in (operator.eq, operator.ne)
    is_container = issubclass(one.__class__, list | dict | set)
    if _together(one, other) and not is_container:  # Neither holds anything of the check's.
        claim = where.do(function, f"`{function.__name__}({where.label}, ...)`", one, other)
        agrees = equality and claim is (function is operator.eq)
        if agrees and not where.do(operator.is_, "", one, other) and not _same_state(one, other):
            raise _only_its_own_word(one)
        return claim
    copies = copy_of(one), copy_of(other)
    if other is None or not any(issubclass(type(each), Remote) for each in copies):
        return function(copies[0] if other is not None else object(), copies[1])
    if not equality:
        raise _only_its_own_word(one)
    if issubclass(type(other), Remote):
        return _same_state(one, other) == (function is operator.eq)
    if where.do(operator.eq, f"`eq({where.label}, ...)`", one, other) is not False:
        raise _only_its_own_word(one)
    return function is operator.ne


def _same_state(one: Any, other: Any, depth: int = 0) -> bool:
    """Tell whether two objects are of a class of the same name, with equal attributes."""
    if not (issubclass(type(one), Remote) and issubclass(type(other), Remote)):
        return _same_data(plain(copy_of(one)), plain(copy_of(other)), depth)
    if type(one).__name__ != type(other).__name__:
        return False
    label = f"`{one._whereabouts.label}`"
    states = [each._whereabouts.do(object.__getstate__, label, each) for each in (one, other)]
    # With `__slots__`, the state is a pair of dictionaries.
    states = [{**(s[0] or {}), **s[1]} if isinstance(s, tuple) else s for s in states]
    if depth > 20 or not all(isinstance(state, dict) for state in states):
        raise _only_its_own_word(one)
    return _same_data(states[0], states[1], depth + 1)


def _same_data(one: Any, other: Any, depth: int) -> bool:
    if any(issubclass(type(each), Remote) for each in (one, other)):
        return False
    if isinstance(one, dict) and isinstance(other, dict):
        same_keys = one.keys() == other.keys()
        return same_keys and all(_same_state(one[key], other[key], depth) for key in one)
    if isinstance(one, list | tuple) and isinstance(other, list | tuple):
        pairs = zip(one, other, strict=False)
        return len(one) == len(other) and all(_same_state(*pair, depth) for pair in pairs)
    if is_table(one):
        return bool(one.equals(other))
    if is_sparse(one) and is_sparse(other):
        return bool(one.shape == other.shape and not (one != other).nnz)
    try:
        return np.array_equal(one, other, equal_nan=True)
    except TypeError:  # Only numbers can be NaN.
        return np.array_equal(one, other)


def _to_array(self: Remote, dtype: Any = None, copy: Any = None) -> np.ndarray:
    array = _forward("__array__", np.asarray)(self)
    if issubclass(type(array), Remote):  # An array of records, which is not copied.
        raise _only_its_own_word(self)
    return np.asarray(array, dtype)


_OPERATORS = "add sub mul matmul truediv floordiv mod pow and or xor lshift rshift".split()  # noqa: SIM905
_ONE_SIDED: dict[str, Callable[..., Any]] = {
    **{
        f.__name__: f for f in (len, iter, next, reversed, bool, float, int, complex, round, format)
    },
    **{name: getattr(operator, name) for name in ("getitem", "setitem", "delitem", "contains")},
    **{name: getattr(operator, name) for name in ("call", "neg", "pos", "abs", "invert", "index")},
    **{f"i{name}": getattr(operator, f"__i{name}__") for name in _OPERATORS},
    "missing": operator.getitem,
}
_SPECIAL: dict[str, Any] = {
    **{f"__{name}__": _forward(f"__{name}__", function) for name, function in _ONE_SIDED.items()},
    **{f"__{name}__": _binary(getattr(operator, f"__{name}__")) for name in _OPERATORS},
    **{f"__r{name}__": _binary(getattr(operator, f"__{name}__"), True) for name in _OPERATORS},
    **{
        f"__{name}__": functools.partialmethod(
            lambda self, function, other: _compare(function, self, other), getattr(operator, name)
        )
        for name in ("lt", "le", "gt", "ge")
    },
    "__array__": _to_array,
    "__enter__": _forward("__enter__", operator.methodcaller("__enter__")),
    "__exit__": lambda self, kind, error, trace: _forward(
        "__exit__", operator.methodcaller("__exit__", kind, error, None)
    )(self),
    "__instancecheck__": lambda self, other: self._whereabouts.do(isinstance, "", other, self),
    "__subclasscheck__": lambda self, other: self._whereabouts.do(issubclass, "", other, self),
}
