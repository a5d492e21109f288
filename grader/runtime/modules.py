"""The assignment's own modules: running one step by step, and importing it with stand-ins."""

import __future__

import contextlib
import importlib.util
import os
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path, PurePosixPath
from types import ModuleType

from grader.notebook.statements import statements

Replacements = Callable[[], Mapping[str, object]]
"""Gives the values that take the place of some of a module's own."""


def find_modules_first(
    folder: str, modules: Collection[str], replaced: Mapping[str, Replacements]
) -> None:
    """Have `import` take these modules before any installed namesake, as Jupyter does."""
    names = {PurePosixPath(file).parts[0].removesuffix(".py") for file in modules}
    # By content, since a student may have moved or renamed a module, and import it from there.
    by_source = {_source(Path(folder, file)): values for file, values in replaced.items()}
    sys.meta_path.insert(0, _Finder(folder, names, by_source))


def new_module(folder: str, file: str, alone: bool) -> ModuleType:
    """Make the module of a file, without running any of it. Unless `alone`, run its packages."""
    parts = PurePosixPath(file.removesuffix(".py").removesuffix("/__init__")).parts
    for depth in () if alone else range(1, len(parts)):
        if (init := Path(folder, *parts[:depth], "__init__.py")).is_file():
            # A package may import a faulty module, which must not cost this one its marks.
            _run_past_errors(_registered(parts[:depth], init), dict)
        else:
            importlib.import_module(".".join(parts[:depth]))
    return _registered(parts, Path(folder, file))


def run_lines(module: ModuleType, source: str, offset: int) -> None:
    """Run some statements of a module, which has `offset` lines before them."""
    postponed = vars(module).get("annotations") is __future__.annotations
    flags = __future__.annotations.compiler_flag if postponed else 0
    exec(compile("\n" * offset + source, str(module.__file__), "exec", flags), vars(module))


def _registered(parts: Sequence[str], path: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(".".join(parts), path)
    assert spec
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    if package := sys.modules.get(".".join(parts[:-1])):
        vars(package).setdefault(parts[-1], module)
    return module


def _source(path: Path) -> str:
    return importlib.util.decode_source(path.read_bytes())


def _run_past_errors(module: ModuleType, replacements: Replacements) -> None:
    source = _source(Path(str(module.__file__)))
    lines, values = source.split("\n"), replacements()
    vars(module).update(values)
    for statement in statements(source):
        # The module's own run reports it, also where only the replacements cause it.
        with contextlib.suppress(Exception, SystemExit):
            run_lines(module, "\n".join(lines[statement.start : statement.end]), statement.start)
        vars(module).update(values)


class _ReplacingLoader(SourceFileLoader):
    replacements: Replacements

    def exec_module(self, module: ModuleType) -> None:
        _run_past_errors(module, self.replacements)


class _Finder:
    def __init__(self, folder: str, names: set[str], replaced: Mapping[str, Replacements]) -> None:
        self._folder, self._names, self._replaced = folder, names, replaced

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, [self._folder] if name in self._names else path)
        if self._replaced and spec and isinstance(spec.loader, SourceFileLoader):
            origin = Path(os.path.abspath(spec.loader.path))
            if origin.is_relative_to(self._folder) and _source(origin) in self._replaced:
                spec.loader = loader = _ReplacingLoader(name, str(origin))
                loader.replacements = self._replaced[_source(origin)]
                return spec
        return spec if name in self._names else None
