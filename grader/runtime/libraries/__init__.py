"""Adapt the libraries that notebooks use, with one file for each.

To support another, add a file here that is named as the library is imported, such as `jax.py`.
It is found by that name, and is loaded only where the library is. It may define:

- `adapt()`: patch the library for grading. It is called once: in the warm parent if the starter
  imports the library, or else just after the notebook does.
- `seed()` and `random_state()`: make its random numbers the same at every grading, and give the
  state of its generator.
- `as_plain(value)`: give one of the library's values as a NumPy array, a pandas table or built-in
  types, which checks then get as a copy. Give `NotImplemented` for any other value.
- `contents(value)`: the same for an object that should stay in the notebook with its methods. It is
  called only when a check compares the object. Give None for any other value.
- `has_arbitrary_order(value)`: tell whether the order of such an object's rows means nothing.
- `details(value)`: for an object that stays in the notebook, give a dictionary of values to copy
  along with it, or None.
- `watch_charts(follow)`: pass `follow` a function that describes each chart that the library makes.
  See `runtime/other_charts.py`.
- `after_copying(original, copy)`: mend what `copy.deepcopy` leaves out of such an object.

Without such a file, checks still reach the library's objects, through calls to the notebook.
"""

import functools
import importlib
import importlib.abc
import importlib.util
import pkgutil
import sys
from collections.abc import Callable, Collection
from importlib.machinery import ModuleSpec
from typing import Any


@functools.cache
def _supported() -> frozenset[str]:
    return frozenset(module.name for module in pkgutil.iter_modules(__path__))


def _hook(library: str, name: str) -> Callable[..., Any] | None:
    if library not in _supported():
        return None
    hook: Callable[..., Any] | None
    hook = getattr(importlib.import_module(f"{__name__}.{library}"), name, None)
    return hook


@functools.lru_cache(maxsize=1024)
def hook_for(kind: type, name: str) -> Callable[..., Any] | None:
    """Find a hook of the library that a class, or one of its bases, comes from."""
    libraries = [str(base.__module__).partition(".")[0] for base in kind.__mro__]
    if any("fit" in vars(base) for base in kind.__mro__):  # An estimator needs no base class.
        libraries.append("sklearn")
    return next(filter(None, (_hook(library, name) for library in libraries)), None)


def adapt_libraries() -> None:
    """Adapt the libraries that are loaded, and adapt and seed each other one as soon as it is."""
    for_loaded("adapt")

    def adapt_and_seed(library: str) -> None:
        _call(library, "adapt")
        _call(library, "seed")

    _after_import(adapt_and_seed, _supported())


def for_each(name: str, *arguments: Any) -> None:
    """Call one hook of each library: now if it is loaded, and otherwise as soon as it is."""
    when_imported(lambda library: _call(library, name, *arguments))


def when_imported(action: Callable[[str], object], libraries: Collection[str] = ()) -> None:
    """Act on some libraries, or else on all: now on those that are loaded, and later on others."""
    names = set(libraries or _supported())
    for library in sorted(names & sys.modules.keys()):
        action(library)
    _after_import(action, names)


def for_loaded(name: str) -> list[Any]:
    """Call one hook of each library that is loaded, and list the results."""
    hooks = [_hook(library, name) for library in sorted(_supported() & sys.modules.keys())]
    return [hook() for hook in hooks if hook]


def _call(library: str, name: str, *arguments: Any) -> None:
    if hook := _hook(library, name):
        hook(*arguments)


def _after_import(adapt: Callable[[str], object], libraries: Collection[str]) -> None:
    if waiting := set(libraries) - sys.modules.keys():
        sys.meta_path.insert(0, _AdaptingFinder(waiting, adapt))


class _AdaptingFinder(importlib.abc.MetaPathFinder):
    def __init__(self, waiting: set[str], adapt: Callable[[str], object]) -> None:
        self._waiting, self._adapt = waiting, adapt

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if name not in self._waiting:
            return None
        self._waiting.remove(name)  # So that the search below passes this finder by.
        spec = importlib.util.find_spec(name)
        self._waiting.add(name)
        if spec and spec.loader:
            load = spec.loader.exec_module

            def load_and_adapt(module: Any) -> None:
                load(module)
                self._adapt(name)

            spec.loader.exec_module = load_and_adapt  # type: ignore[method-assign]
        return spec
