"""Noticing that a notebook has changed scikit-learn's classes or modules."""

import contextlib
import gc
import importlib.abc
import importlib.machinery
import sys
import types
from collections.abc import Iterable
from typing import Any

from grader.runtime.libraries.sklearn import fitlog, unread

_UNWATCHED = ("sklearn.datasets", "sklearn.externals")
_NOTES = frozenset({"__slotnames__", "__annotations__", "__annotations_cache__", "__doc__"})
"""What pickling and the like leave on a class."""

_originals: dict[object, tuple[dict[str, Any], dict[str, Any]]] = {}
"""For each module and class, its members now and as they were when it had been imported."""


class Watch:
    """Some modules and classes or, by default, all of scikit-learn's."""

    def __init__(self, owners: Iterable[object] | None = None) -> None:
        self._owners = _originals if owners is None else [o for o in owners if o in _originals]
        self._namespaces: list[dict[str, Any]] = []
        self._members: list[Any] = []
        self._patched: object = None

    def is_untouched(self) -> bool:
        if self._patched is not None and _is_patched(self._patched):
            return False
        try:
            # What a dictionary refers to is its values, and nothing lists them quicker.
            members = gc.get_referents(*self._namespaces)
            if members == self._members and len(self._namespaces) == len(self._owners):
                return True
        except Exception:  # A new member that cannot be compared, such as an array.
            pass
        self._patched = next(filter(_is_patched, self._owners), None)
        if self._patched is None:
            self._namespaces = [_originals[owner][0] for owner in self._owners]
            self._members = gc.get_referents(*self._namespaces)
        return self._patched is None


EVERYTHING = Watch()


def watch_of(cls: type, others: Iterable[str] = ()) -> Watch:
    """Watch a class, its bases, their modules in its package, and the native modules of those."""
    package = cls.__module__.partition("._")[0]
    names = {base.__module__ for base in cls.__mro__ if base.__module__.startswith(package)}
    modules = [sys.modules[name] for name in names]
    used = [m for module in modules for m in vars(module).values() if type(m) is types.ModuleType]
    return Watch({*cls.__mro__, *modules, *used, *map(sys.modules.get, others)})


def start_watching() -> None:
    """Take the modules that are loaded as they are, and each other one as it is once imported."""
    for name, module in [*sys.modules.items()]:
        if name.startswith("sklearn."):
            _remember(module)
    sys.meta_path.insert(0, _RememberingFinder())
    EVERYTHING.is_untouched()


def _remember(module: types.ModuleType) -> None:
    if module.__name__.startswith(_UNWATCHED):
        return
    classes = [
        value
        for value in vars(module).values()
        if isinstance(value, type) and value.__module__ == module.__name__
    ]
    _originals[module] = vars(module), dict(vars(module))
    for cls in classes:
        (namespace,) = gc.get_referents(vars(cls))  # A class shows only a view of its own.
        _originals[cls] = namespace, dict(namespace)


def _is_patched(owner: object) -> bool:
    live, original = _originals[owner]
    with contextlib.suppress(Exception):  # As above.
        if live == original:
            return False
    if isinstance(owner, type):
        names = (live.keys() | original.keys()) - _NOTES
    else:  # Modules gain submodules, and keep things in variables.
        names = {n for n, v in original.items() if callable(v) or type(v) is types.ModuleType}
    return any(
        live.get(name) is not original.get(name)
        and not fitlog.is_wrapper_of(live.get(name), original.get(name))
        and not unread.is_hook(live.get(name))
        for name in names
    )


class _RememberingFinder(importlib.abc.MetaPathFinder):
    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        if not name.startswith("sklearn."):
            return None
        spec: Any = importlib.machinery.PathFinder.find_spec(name, path)
        if spec and spec.loader:
            load = spec.loader.exec_module

            def load_and_remember(module: types.ModuleType) -> None:
                load(module)
                _remember(module)

            spec.loader.exec_module = load_and_remember
        return spec
