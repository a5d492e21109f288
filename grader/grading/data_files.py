"""Keeping large data files in the cache, where nobody edits them while a class is graded."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path

from msgspec.structs import replace

from grader.cache.store import Cache
from grader.errors import GraderError
from grader.files import Content, FileOnDisk, digest_of_file, write_atomically
from grader.log import suppress_and_log
from grader.marking.prepared import PreparedAssignment

Files = dict[str, Content]


class KeptFiles:
    """The cache's copies, named by their digests. Each is checked before its first use."""

    def __init__(self, cache: Cache) -> None:
        self._folder = cache.folder / "kept"
        self._sound: set[str] = set()

    def keep(self, files: Mapping[str, Content]) -> Files:
        """Give the same files with the large ones in the cache, or raise `GraderError`."""
        return {n: self._kept(c) if isinstance(c, FileOnDisk) else c for n, c in files.items()}

    def path_of(self, digest: str) -> Path:
        return self._folder / f"{digest}.data"

    def _kept(self, file: FileOnDisk) -> FileOnDisk:
        path = self.path_of(file.digest)
        if file.digest not in self._sound and not _holds(path, file.digest):
            try:
                write_atomically(path, file)
            except OSError as error:
                raise GraderError(
                    f"{file.path} cannot be copied to {self._folder}: {error.strerror}. "
                    "Try again or, if that disk is full, set GRADER_CACHE to another folder."
                ) from None
        self._sound.add(file.digest)
        return replace(file, path=str(path))


def _holds(path: Path, digest: str) -> bool:
    with suppress_and_log("The cache has no copy of a data file", OSError):
        os.utime(path)  # The cache drops what was used longest ago.
        return digest_of_file(path) == digest
    return False


def with_files(prepared: PreparedAssignment, moved: Callable[[Files], Files]) -> PreparedAssignment:
    """Give the assignment with the files of each data set somewhere else."""
    runs = tuple(replace(each, files=moved(each.files)) for each in prepared.reference_runs)
    return replace(prepared, reference_runs=runs)
