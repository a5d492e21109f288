"""Store the reference's results and the fit caches between runs."""

import contextlib
import functools
import hashlib
import os
import sys
import tempfile
from collections.abc import Iterable, Iterator
from importlib import metadata
from pathlib import Path

import msgspec
import platformdirs

import grader
from grader.cache.fitstore import FitStore
from grader.files import write_atomically
from grader.log import log, suppress_and_log

MAX_BYTES = 2_000_000_000
LIBRARIES = ("numpy", "scipy", "scikit-learn", "matplotlib", "pandas", "ipython")


class Cache:
    def __init__(self, folder: Path, keeps_fits: bool = True) -> None:
        self.folder, self.keeps_fits = folder, keeps_fits
        self._stores: dict[str, FitStore] = {}

    def read(self, key: str) -> bytes:
        """Empty if there is no such entry."""
        try:
            os.utime(self.folder / "kept" / key)
            return (self.folder / "kept" / key).read_bytes()
        except OSError as error:
            log.info("The cache gives no entry %s: %s.", key, error.strerror)
            return b""

    def write(self, key: str, content: bytes) -> None:
        with suppress_and_log("An entry was not cached", OSError):
            write_atomically(self.folder / "kept" / key, content)

    def fits(self, key: str) -> FitStore | None:
        """Give the fit cache of one data set."""
        if self.keeps_fits and key not in self._stores:
            index = self.folder / "kept" / f"{digest(key, _fit_format())}.fits"
            self._stores.setdefault(key, FitStore(index))
        return self._stores.get(key)

    def files_of_fits(self, keys: Iterable[str]) -> dict[str, bytes]:
        """Read some data sets' fit caches, by paths within this folder, to fill another."""
        stores = filter(None, map(self.fits, keys))
        return {
            path.relative_to(self.folder).as_posix(): path.read_bytes()
            for store in stores
            for path in store.files()
        }

    def trim(self, limit: int = MAX_BYTES) -> None:
        """Drop the entries that were used longest ago."""
        with suppress_and_log("The cache was not trimmed", OSError):
            entries = [(path.stat(), path) for path in self.folder.glob("kept/*")]
            for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime):
                limit -= status.st_size
                if limit < 0:
                    path.unlink()


@contextlib.contextmanager
def open_cache(enabled: bool = True) -> Iterator[Cache]:
    """The user's own cache. Where it is off or cannot be written, one that lasts for this run."""
    folder = Path(os.environ.get("GRADER_CACHE") or platformdirs.user_cache_dir("notebook-grader"))
    with suppress_and_log("The cache's folder was not made", OSError):
        if enabled:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if enabled and os.access(folder, os.W_OK):
        cache = Cache(folder.resolve())
        cache.trim()
        yield cache
        return
    log.info("The cache in %s is off or cannot be written, so nothing is kept.", folder)
    with tempfile.TemporaryDirectory(prefix="grader-cache-") as scratch:
        yield Cache(Path(scratch), keeps_fits=enabled)


def digest(*parts: object) -> str:
    return hashlib.sha256(msgspec.msgpack.encode(parts, order="deterministic")).hexdigest()[:32]


@functools.cache
def library_versions() -> dict[str, str]:
    versions = {name: metadata.version(name) for name in LIBRARIES}
    return {"python": "{}.{}".format(*sys.version_info), **versions}


@functools.cache
def _fit_format() -> str:
    """Only the code that wrote a fit cache's entries may read them."""
    package = Path(grader.__file__).parent
    sources = [*package.glob("runtime/libraries/sklearn/*.py"), *package.glob("cache/fit*.py")]
    return digest([path.read_bytes() for path in sorted(sources)])


@functools.cache
def code_digest() -> str:
    """Changes when the grader or a library does, which may change a mark."""
    package, sources = os.path.dirname(grader.__file__), {}
    for folder, folders, names in os.walk(package):
        within = folder.removeprefix(package).replace(os.sep, "/")
        # The example course is no part of the grader, and a released folder's wheel leaves it out.
        folders[:] = set(folders) - {"__pycache__", "template" if within == "/authoring" else ""}
        for name in (name for name in names if name.endswith(".py")):
            with open(os.path.join(folder, name), "rb") as file:
                sources[f"{within}/{name}"] = file.read()
    return digest(sources, library_versions())
