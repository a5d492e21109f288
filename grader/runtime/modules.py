"""Import the assignment's own modules, and run one step by step."""

import __future__

import contextlib
import importlib.util
import sys
from collections.abc import Collection, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path, PurePosixPath
from types import ModuleType

from grader.notebook.statements import module_names, statements


def import_from(folder: str, course_files: Collection[str]) -> None:
    """Search the folder after the standard library and before installed packages, like Jupyter."""
    installed = (at for at, entry in enumerate(sys.path) if entry.endswith("-packages"))
    first = next(installed, len(sys.path))
    sys.path[first:first] = ["", folder]
    _forget(module_names(course_files))


def find_modules_first(folder: str, modules: Collection[str]) -> None:
    """Have `import` take the modules that hold answers before any namesake."""
    names = {PurePosixPath(file).parts[0].removesuffix(".py") for file in modules}
    sys.meta_path.insert(0, _Finder(folder, names))
    _forget(names)


def _forget(packages: set[str]) -> None:
    """Drop installed packages that the grader has loaded, but a fresh kernel would not have."""
    if loaded := (packages & sys.modules.keys()) - sys.stdlib_module_names - {"grader"}:
        for name in [name for name in sys.modules if name.partition(".")[0] in loaded]:
            del sys.modules[name]


def new_module(folder: str, file: str, alone: bool) -> ModuleType:
    """Make the module of a file, without running any of it. Unless `alone`, run its packages."""
    parts = PurePosixPath(file.removesuffix(".py").removesuffix("/__init__")).parts
    for depth in () if alone else range(1, len(parts)):
        if (init := Path(folder, *parts[:depth], "__init__.py")).is_file():
            # A package may import a faulty module, which must not cost this one its marks.
            _run_past_errors(_registered(parts[:depth], init))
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


def _run_past_errors(module: ModuleType) -> None:
    source = importlib.util.decode_source(Path(str(module.__file__)).read_bytes())
    lines = source.split("\n")
    for statement in statements(source):
        with contextlib.suppress(Exception, SystemExit):  # The faulty module's own run reports it.
            run_lines(module, "\n".join(lines[statement.start : statement.end]), statement.start)


class _Finder:
    def __init__(self, folder: str, names: set[str]) -> None:
        self._folder, self._names = folder, names

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        return PathFinder.find_spec(name, [self._folder]) if name in self._names else None
