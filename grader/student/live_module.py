"""Modules in a live notebook: check them as they are saved, and notice an import that is stale."""

import contextlib
import importlib
import os
import sys
import traceback
from collections.abc import Iterator
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from grader.errors import GraderError
from grader.marking.prepared import PreparedAssignment
from grader.notebook.file_set import align_files, files_of, joined, read_file
from grader.notebook.places import is_module
from grader.student.live_answer import LiveAnswer


def imported_from(folder: Path) -> dict[str, ModuleSpec]:
    """List the imported modules whose files are in a folder. It is called after every cell."""
    # Asking a module for an attribute would make a lazy one load.
    namespace_of, inside = vars(ModuleType)["__dict__"].__get__, os.path.join(folder, "")
    return {
        name: spec
        for name, module in list(sys.modules.items())
        if issubclass(type(module), ModuleType)
        and isinstance(spec := namespace_of(module).get("__spec__"), ModuleSpec)
        and str(spec.origin).startswith(inside)
    }


class LoadedModules:
    """The text that each module of a folder had when the notebook imported it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._specs: dict[str, object] = {}
        self._texts: dict[Path, bytes] = {}
        self.note_imports()

    def note_imports(self) -> None:
        """Take in what has been imported since the last call. A reload makes a new `__spec__`."""
        for name, spec in imported_from(self._folder).items():
            if self._specs.get(name) is spec:
                continue
            self._specs[name], path = spec, Path(spec.origin or "")
            if "site-packages" not in path.parts and path.suffix == ".py":
                self._texts[path] = _text_of(path)

    def stale(self) -> list[str]:
        """Name the imported modules whose files have changed since."""
        self.note_imports()
        changed = (path for path, text in self._texts.items() if _text_of(path) != text)
        return sorted(path.relative_to(self._folder).as_posix() for path in changed)


def _text_of(path: Path) -> bytes:
    with contextlib.suppress(OSError):
        return path.read_bytes()
    return b""


@contextlib.contextmanager
def saved_module(
    prepared: PreparedAssignment, folder: Path, file: str, regions: set[int]
) -> Iterator[tuple[LiveAnswer, dict[str, Any]]]:
    """Import a module afresh, and give its answer and names. The notebook keeps its own imports."""
    tops = {
        _dotted(name).partition(".")[0] for name in files_of(prepared.starter) if is_module(name)
    }

    def forget() -> dict[str, Any]:
        return {n: sys.modules.pop(n) for n in list(sys.modules) if n.partition(".")[0] in tops}

    imported, path = forget(), list(sys.path)
    sys.path[:] = [str(folder), *path, str((folder / file).parent)]
    try:
        try:
            work = joined({file: read_file(file, (folder / file).read_bytes())})
            importlib.invalidate_caches()
            module = importlib.import_module(_dotted(file))
        except Exception as error:
            said = "".join(traceback.format_exception_only(error)).rstrip()
            raise GraderError(
                f"`{file}` cannot be imported. Mend it, and save it.\n{said}"
            ) from None
        spans = align_files(work, prepared.starter, prepared.markers).spans
        own = [spans[at] for at in sorted(regions)]
        code = "\n".join(dict.fromkeys(span.text for span in own))
        yield LiveAnswer(code, blank=not any(span.steps for span in own)), vars(module)
    finally:
        forget()
        sys.modules.update(imported)
        sys.path[:] = path


def _dotted(file: str) -> str:
    return file.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
