"""Find the Python modules that go with a notebook."""

import re
from collections.abc import Callable, Sequence

from grader.errors import Unreadable
from grader.intake import file_names
from grader.intake.entries import MB, Entry

MAX_MODULES = 500
MAX_MODULE_BYTES = 10 * MB

_IMPORT = re.compile(rb"(?:import|from|%run)[ \t]+([\w\x80-\xff., -]{1,300})")


def imported_names(code: bytes) -> set[str]:
    """Every word on the import lines of a notebook or a module: a few too many, none too few."""
    lines = b" ".join(set(_IMPORT.findall(code))).decode(errors="replace")
    return set(re.findall(r"\w+", lines))


def imported(code: bytes, find: Callable[[str], Sequence[Entry]]) -> list[Entry]:
    """The files that `find` offers for the names that `code` imports, and for theirs in turn."""
    found: list[Entry] = []
    seen: set[str] = set()
    wanted = imported_names(code)
    while wanted:
        seen |= wanted
        fresh = [entry for name in sorted(wanted) for entry in find(name) if is_module(entry)]
        found += fresh
        _check_size(found)
        read = (imported_names(entry.read(MAX_MODULE_BYTES)) for entry in fresh)
        wanted = set().union(*read) - seen
    return found


def helpers(notebook: Entry, code: bytes, files: Sequence[Entry]) -> dict[str, bytes]:
    """The modules in and below the notebook's folder, and any that it imports from above."""
    home = notebook.parts[:-1]
    modules = [entry for entry in files if is_module(entry)]
    near = _below(home, modules)
    reachable: dict[str, list[Entry]] = {}
    for depth in range(len(home) + 1):
        level: dict[str, list[Entry]] = {}
        for entry in _below(home[:depth], modules):
            level.setdefault(entry.parts[0].removesuffix(".py"), []).append(entry)
        reachable |= level
    needed = imported(code, lambda name: reachable.get(name, ()))
    # A module may be reached in ways that no search finds, so all come along while they fit.
    every = list({entry.parts: entry for entry in (*near, *needed)}.values())
    return {
        entry.path: entry.read(MAX_MODULE_BYTES) for entry in (every if _fit(every) else needed)
    }


def is_module(entry: Entry) -> bool:
    return entry.kind == "file" and file_names.suffix(entry.name) == ".py" and not entry.is_notebook


def _below(folder: tuple[str, ...], modules: Sequence[Entry]) -> list[Entry]:
    """Modules by their path from `folder`, with `utils (1).py` named `utils.py` again."""
    found = {}
    # The plain name sorts after its copies, and so wins.
    for entry in sorted(modules, key=lambda each: each.parts):
        if entry.parts[:-1][: len(folder)] == folder:
            *folders, name = entry.parts[len(folder) :]
            parts = (*folders, file_names.original(name[:-3]) + ".py")
            if all(map(_is_plain, parts)) and not any(each.endswith(".py") for each in folders):
                found[parts] = entry.at(*parts)
    return list(found.values())


def _is_plain(part: str) -> bool:
    """Whether this can be written as one visible file name, on any system."""
    return len(part.encode()) <= 120 and not re.search(r'^\.|[\x00-\x1f\\:*?"<>|]', part)


def _fit(modules: Sequence[Entry]) -> bool:
    return len(modules) <= MAX_MODULES and sum(each.size for each in modules) <= MAX_MODULE_BYTES


def _check_size(modules: Sequence[Entry]) -> None:
    if not _fit(modules):
        raise Unreadable(
            f"The modules that the notebook imports are over the limit of {MAX_MODULES} files "
            f"or {MAX_MODULE_BYTES // MB} MB."
        )
