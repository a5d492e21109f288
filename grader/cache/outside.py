"""Notice when something outside a course's own files has changed: a package, a module, a file."""

import contextlib
import functools
import importlib.util
import os
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import msgspec

import grader
from grader.cache.store import Cache, digest

_READ = ContextVar[set[str] | None]("read", default=None)


def installed_packages() -> str:
    """Digest every installed distribution, by the folder that records its name and version."""
    found = []
    for entry in sys.path:
        with contextlib.suppress(OSError), os.scandir(entry or ".") as files:
            records = [each for each in files if each.name.endswith((".dist-info", ".egg-info"))]
            found += [(each.name, each.stat().st_mtime_ns) for each in records]
    return digest(sorted(set(found)))


def stamp_of_modules(names: Iterable[str]) -> str:
    """Digest the source files of the modules with these names that no installer looks after."""
    files: list[Path] = []
    for name in sorted({name.partition(".")[0] for name in names}):
        with contextlib.suppress(ImportError, ValueError):
            if (spec := importlib.util.find_spec(name)) and name != "grader":
                folders = [f for f in spec.submodule_search_locations or () if not _is_installed(f)]
                files += [Path(spec.origin)] if spec.has_location and spec.origin else []
                files += [path for folder in folders for path in Path(folder).rglob("*.py")]
    return _stamp(map(str, files))


class OutsideFiles:
    """The files that an assignment's checks and `draw.py` have been seen to read or import."""

    def __init__(self, cache: Cache, key: str) -> None:
        self._cache, self._key = cache, key
        self._paths: set[str] = set()
        with contextlib.suppress(msgspec.DecodeError):
            self._paths = set(
                map(os.fsdecode, msgspec.msgpack.decode(cache.read(key), type=list[bytes]))
            )

    def stamp(self) -> str:
        """Digest the size and time of each file."""
        return _stamp(self._paths)

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        """Add what this thread reads meanwhile, and every module that is loaded by then."""
        with files_read() as read:
            yield
        modules = [module for name, module in list(sys.modules.items()) if "__main__" not in name]
        read |= {str(file) for m in modules if (file := getattr(m, "__dict__", {}).get("__file__"))}
        ours = (os.path.join(tempfile.gettempdir(), "grader"), str(self._cache.folder))
        self._paths |= {
            path
            for path in map(os.path.abspath, read)
            if not (_is_installed(path) or path.startswith(ours) or path.endswith(".pyc"))
            and os.path.exists(path)
        }
        self._cache.write(self._key, msgspec.msgpack.encode(sorted(map(os.fsencode, self._paths))))


@contextlib.contextmanager
def files_read() -> Iterator[set[str]]:
    """Collect the paths that this thread's Python code reads, imports or lists meanwhile."""
    _listen()
    token = _READ.set(read := set[str]())
    try:
        yield read
    finally:
        _READ.reset(token)


@functools.cache
def _listen() -> None:
    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if event not in ("open", "os.listdir", "os.scandir") or (read := _READ.get()) is None:
            return
        writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        # The import system lists each folder on its path, and those change all the time.
        importing = event != "open" and "importlib" in sys._getframe(1).f_code.co_filename
        if isinstance(arguments[0], str | bytes | os.PathLike) and not (writes or importing):
            read.add(os.fsdecode(arguments[0]))

    sys.addaudithook(note)


def _is_installed(path: str) -> bool:
    """Tell whether a path is the system's, Python's, a package's or the grader's own."""
    known = (
        "/proc",
        "/sys",
        "/dev",
        os.path.dirname(os.__file__),
        os.path.dirname(grader.__file__),
    )
    packaged = "site-packages" in path or "dist-packages" in path
    return packaged or f"{path}{os.sep}".startswith(tuple(folder + os.sep for folder in known))


def _stamp(paths: Iterable[str]) -> str:
    found = []
    for path in sorted(paths):
        with contextlib.suppress(OSError):
            status = os.stat(path)
            found.append((os.fsencode(path), status.st_size, status.st_mtime_ns))
    return digest(found)
