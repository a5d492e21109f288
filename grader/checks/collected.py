"""Collect checks with pytest, and tell whether running one has changed what their modules hold."""

import contextlib
import functools
import shutil
import sys
import threading
import types
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pytest

from grader.checks import fixtures, turns
from grader.checks.verdict import CheckFault, Undecidable, Unsure
from grader.files import write_files
from grader.protocol.arguments import state_of

# Assertion rewriting would put expected values into messages. The plugins that are left out keep
# process-wide state, which several workers' sessions cannot share.
_UNUSED = "terminal capture cacheprovider warnings logging faulthandler unraisableexception"
_OPTIONS = [
    "--assert=plain",
    "--import-mode=importlib",
    "--disable-plugin-autoload",
    *(f"-pno:{name}" for name in f"{_UNUSED} threadexception debugging stepwise doctest".split()),
]
_COLLECTING = threading.Lock()
_CACHED = type(functools.cache(len))


class NotCollected(Exception):
    """A file of checks has raised the error that is this one's cause."""


class CollectedChecks:
    """A copy of the checks, in a folder and with modules of its own. One thread uses it at a time.

    A check may use up an iterator of its module, or pass a list to a function that changes it.
    No later try may see that, so such a copy is collected again.
    """

    def __init__(self, files: Mapping[str, bytes], folder: Path) -> None:
        self._files, self._folder = files, folder
        self._config: pytest.Config | None = None
        self._items: dict[str, pytest.Function] = {}
        self._modules: list[types.ModuleType] = []
        self._state: bytes | None = None
        self.warning_filters: list[object] = []
        """As the modules left them, for each try to start with."""

    def fresh_items(self) -> dict[str, pytest.Function]:
        """Give the checks by id, as they were just after their modules had run."""
        if self._state is None or self._state != self._state_now():
            self.close()
            with turns.taken(0), _COLLECTING:
                self._items = self._collect()
                self.warning_filters = [*warnings.filters]
                self._modules = [sys.modules[name] for name in self._module_names()]
            self._state = self._state_now()
        for module in self._modules:
            _clear_caches(module)
        return self._items

    def close(self) -> None:
        with _COLLECTING:
            if self._config:
                self._config._ensure_unconfigure()
            for name in self._module_names():
                del sys.modules[name]
        self._config = self._state = None

    def _module_names(self) -> list[str]:
        return [name for name in list(sys.modules) if name.partition(".")[0] == self._folder.name]

    def _state_now(self) -> bytes | None:
        """Give None where it cannot be told, as of a generator."""
        held = [value for module in self._modules for value in _held_by(module)]
        held += [each.callspec.params for each in self._items.values() if hasattr(each, "callspec")]
        with contextlib.suppress(Unsure, CheckFault, Undecidable):  # One is a student's object.
            return state_of(held)
        return None

    def _collect(self) -> dict[str, pytest.Function]:
        errors: list[BaseException] = []

        class Listener:
            def pytest_exception_interact(self, call: Any) -> None:
                errors.append(call.excinfo.value)

        folder, root = self._folder, self._folder.parent
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        write_files(folder, self._files)
        arguments = [*_OPTIONS, "-c", f"{root}/pytest.ini", "--rootdir", str(root), str(folder)]
        try:
            config = self._config = pytest.Config.fromdictargs({}, arguments)
        except Exception as error:  # In a conftest.py.
            raise NotCollected from error.__cause__ or error
        config.pluginmanager.register(fixtures)
        config.pluginmanager.register(Listener())
        config._do_configure()
        session = pytest.Session.from_config(config)
        config.hook.pytest_sessionstart(session=session)
        items = session.perform_collect()
        if errors:
            raise NotCollected from errors[0].__cause__ or errors[0]
        return {
            item.nodeid.partition("/")[2]: item
            for item in items
            if isinstance(item, pytest.Function)
        }


def _clear_caches(module: types.ModuleType) -> None:
    """Empty a module's own `functools.cache`s. Nothing shows whether what one holds has changed."""
    own = [each for each in vars(module).values() if issubclass(type(each), type)]
    owners = [module, *(each for each in own if each.__module__ == module.__name__)]
    for value in (value for owner in owners for value in vars(owner).values()):
        function = value.__func__ if type(value) in (staticmethod, classmethod) else value
        if type(function) is _CACHED and function.__module__ == module.__name__:
            function.cache_clear()


def _held_by(owner: types.ModuleType | type) -> Iterator[object]:
    """Give a module's variables, with what its own functions and classes hold."""
    module = owner.__module__ if isinstance(owner, type) else owner.__name__
    for name, value in vars(owner).items():
        kind = type(value)
        if kind is types.FunctionType and value.__module__ == module:
            yield value.__defaults__, value.__kwdefaults__, value.__closure__
        elif issubclass(kind, type) and value.__module__ == module and not isinstance(owner, type):
            yield from _held_by(value)
        elif not (name.startswith(("__", "_abc_")) or hasattr(kind, "__get__")):  # Or a property.
            yield value
