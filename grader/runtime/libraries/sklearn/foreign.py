"""Find estimators that are not scikit-learn's own: other libraries', and those that students write.

They are recorded as scikit-learn's are, but never cached, since their code can do anything.
"""

import functools
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any

from grader.protocol import tensors

_WITHOUT_ANY = sys.stdlib_module_names | {"numpy", "scipy", "pandas", "matplotlib", "sklearn"}


def is_foreign(cls: type) -> bool:
    return not str(cls.__module__).startswith("sklearn.")


def has_the_interface(cls: type) -> bool:
    """Tell whether a class has `fit`, and `predict` or `transform`."""
    names = {name for base in cls.__mro__[:-1] for name in vars(base)}
    return "fit" in names and not names.isdisjoint(("predict", "transform"))


def parameter_names(cls: type) -> tuple[str, ...]:
    """Name the parameters of the constructors. XGBoost's pass most of theirs on to a base's."""
    names: dict[str, None] = {}
    for base in cls.__mro__[:-1]:
        constructor = vars(base).get("__init__")
        code = getattr(getattr(constructor, "__wrapped__", constructor), "__code__", None)
        if code:
            names |= dict.fromkeys(code.co_varnames[1 : code.co_argcount + code.co_kwonlyargcount])
    return tuple(names)


def table_among(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    return readable(next(iter((*args, kwargs.get("X", next(iter(kwargs.values()), None))))))


def readable(value: Any) -> Any:
    """Give an argument if it can be read without side effects, and otherwise None."""
    if tensors.is_tensor(value):
        return tensors.as_array(value)
    return value if isinstance(value, list | tuple) or hasattr(type(value), "shape") else None


class ClassFinder:
    """Looks through a notebook's variables for estimators that no base class gives away."""

    def __init__(self, found: Callable[[type], None]) -> None:
        self._found = found
        self._seen: dict[int, object] = {}

    def install(self, shell: Any) -> None:
        """Look before each statement, as a class is often used in the cell that defines it."""
        run_code = shell.run_code

        @functools.wraps(run_code)
        def look_and_run(*args: Any, **kwargs: Any) -> Any:
            for cls in self._new_classes(shell.user_ns):
                if has_the_interface(cls):
                    self._found(cls)
            return run_code(*args, **kwargs)

        shell.run_code = look_and_run

    def _new_classes(self, namespace: dict[str, Any]) -> Iterator[type]:
        """Give a namespace's classes, those of its objects, and those in its modules."""
        for value in [*namespace.values()]:
            kind = type(value)
            holder = value if kind is types.ModuleType or issubclass(kind, type) else kind
            if id(holder) in self._seen:
                continue
            self._seen[id(holder)] = holder
            if isinstance(holder, type):
                yield holder
            elif str(vars(holder).get("__name__")).partition(".")[0] not in _WITHOUT_ANY:
                yield from (
                    each for each in [*vars(holder).values()] if issubclass(type(each), type)
                )
