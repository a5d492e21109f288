"""Sorting the files of `solutions/NAME`: those that students work in, and those they only get."""

import re
import sys
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath

from grader.errors import GraderError, Unreadable
from grader.model.settings import Settings
from grader.notebook.course_markers import with_standard_markers
from grader.notebook.file import Notebook, solution_cells
from grader.notebook.file_set import files_of, joined, read_file
from grader.notebook.global_names import borrowed_names, defined_names, imported_as, needed_names
from grader.notebook.places import is_module
from grader.notebook.regions import find_regions
from grader.notebook.statements import imported_modules


@dataclass(frozen=True)
class SolutionFolder:
    reference: Notebook
    """The files with regions: the modules, each after those that it uses, then the notebooks."""
    solution_cells: frozenset[int]
    """The reference's cells, counted from 1, that their metadata marks as secret."""
    given: dict[str, bytes]
    """The notebooks and modules without regions, and whatever else lies in a package."""


def is_part(path: str, every: Collection[str]) -> bool:
    """Tell whether a file of the folder is part of the assignment."""
    folders = PurePosixPath(path).parents[:-1]
    packaged = any(f"{folder}/__init__.py" in every for folder in folders)
    return not path.startswith("cases/") and (packaged or _is_code(path))


def read_solution_folder(
    files: Mapping[str, bytes], name: str, settings: Settings
) -> SolutionFolder:
    """Read an assignment's files, given by their paths. Raises `GraderError`."""
    where, read, modules = f"solutions/{name}", dict[str, Notebook](), dict[str, str]()
    for path in sorted(filter(_is_code, files), key=_with_numbers_by_value):
        try:
            notebook = read_file(path, files[path])
        except Unreadable as error:
            raise GraderError(f"{where}/{path}: {error}") from None
        if is_module(path):
            modules[path] = notebook.cells[0].source
        if find_regions(with_standard_markers(joined({path: notebook}), settings.markers, where)):
            read[path] = notebook
    if not read:
        only = [path for path in files if _is_code(path)]
        raise GraderError(
            f"{f'{where}/{only[0]}' if len(only) == 1 else where} has no answer region. Put "
            "`# TODO (Question 1)` above the first answer and `# /TODO (Question 1)` below it, or "
            "name your own pair as `markers` in assignment.toml. For nbgrader's or otter's "
            "notebooks, run `grader import SOURCE`."
        )
    for path in filter(is_module, read):
        if (top := path.partition("/")[0].removesuffix(".py")) in sys.stdlib_module_names:
            raise GraderError(f"{where}/{path}: Python has a module `{top}` already. Rename yours.")
    read = {path: read[path] for path in _used_first(modules) if path in read} | read
    secret, before = set[int](), 0
    for path, notebook in read.items():
        secret |= {before + n for n in (() if is_module(path) else solution_cells(files[path]))}
        before += len(notebook.cells)
    # Markers without a number count on from file to file.
    reference = with_standard_markers(joined(read), settings.markers, where)
    if list(read) == [only_notebook := f"{name}.ipynb"]:
        reference = files_of(reference)[only_notebook]
    given = {path: content for path, content in files.items() if path not in read}
    return SolutionFolder(reference, frozenset(secret), given)


def _is_code(path: str) -> bool:
    return path.endswith((".py", ".ipynb"))


def _with_numbers_by_value(path: str) -> str:
    """Sort `part2` before `part10`."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), path.casefold())


def _used_first(modules: Mapping[str, str]) -> list[str]:
    """Order modules so that each comes after those that it imports, directly or not."""
    ordered, seen = list[str](), set[str]()
    packages = {folder for path in modules for folder in PurePosixPath(path).parts[:-1]}

    def add(path: str) -> None:
        seen.add(path)
        source = modules[path]
        imported = {name.rpartition(".")[2] for name in imported_modules(source)}
        names = set(imported_as(source).values())
        if imported & packages:  # A package may offer what any of its modules defines.
            names |= (needed_names(source) | borrowed_names(source)) - defined_names(source)
        for other, theirs in modules.items():
            is_used = PurePosixPath(other).stem in imported | names or names & defined_names(theirs)
            if is_used and other not in seen:
                add(other)
        ordered.append(path)

    for path in modules:
        if path not in seen and not path.endswith("__init__.py"):
            add(path)
    return ordered + [path for path in modules if path not in seen]
