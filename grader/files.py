"""Writing files, and referring to those that are too large to hold in memory."""

import contextlib
import errno
import hashlib
import os
import secrets
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

from msgspec import Struct

MAX_HELD_BYTES = 4_000_000
"""Of one folder of data, in all. Its larger files stay on the disk."""


class FileOnDisk(Struct, frozen=True):
    """A file by its path, and what it held when it was found. `bytes` and `len` work on it."""

    path: str
    size: int
    digest: str

    def __len__(self) -> int:
        return self.size

    def __bytes__(self) -> bytes:
        content = Path(self.path).read_bytes()
        self.require(hashlib.sha256(content).hexdigest())
        return content

    def require(self, digest: str) -> None:
        """Raise `OSError` unless what was just read has the digest that the file had."""
        if digest != self.digest:
            raise OSError(errno.ESTALE, "It was changed while it was being read", self.path)


Content = bytes | FileOnDisk


def is_lfs_pointer(content: Content) -> bool:
    """Tell the few lines that Git leaves in place of a large file that was not fetched."""
    return isinstance(content, bytes) and content.startswith(b"version https://git-lfs.")


def digest_of_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def hold_files(paths: Mapping[str, Path]) -> dict[str, Content]:
    """Read the smallest files, as far as there is room, and refer to the others."""
    held, room = dict[str, Content](), MAX_HELD_BYTES
    for size, name, path in sorted((p.stat().st_size, name, p) for name, p in paths.items()):
        room -= size
        if room >= 0:
            held[name] = path.read_bytes()
        else:
            held[name] = FileOnDisk(os.path.abspath(path), size, digest_of_file(path))
    return {name: held[name] for name in paths}


def identities(files: Mapping[str, Content]) -> dict[str, bytes | str]:
    """Give what files are compared by, wherever they lie."""
    return {name: each if isinstance(each, bytes) else each.digest for name, each in files.items()}


def bytes_or_paths(files: Mapping[str, Content]) -> dict[str, bytes | Path]:
    return {name: c if isinstance(c, bytes) else Path(c.path) for name, c in files.items()}


def in_memory(files: Mapping[str, Content]) -> dict[str, Content]:
    """Read the files, to send them to another machine."""
    return {name: bytes(each) for name, each in files.items()}


def write_atomically(path: Path, content: Content) -> None:
    """Give `path` this content, or leave it as it was, even after a kill or on a full disk."""
    with replacing(path) as draft:
        _create(draft, content)
        with draft.open("ab") as file:
            os.fsync(file.fileno())


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a new path to write, which takes the place of `path` if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{secrets.token_hex(8)}.part")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_files(folder: Path, files: Mapping[str, Content]) -> None:
    """Fill a scratch folder, by relative path. No file that is there is replaced."""
    for name, content in files.items():
        path = folder / name
        if not Path(os.path.abspath(path)).is_relative_to(folder):
            raise ValueError(f"{name!r} is not a name inside the folder.")
        path.parent.mkdir(parents=True, exist_ok=True)
        _create(path, content)


def _create(path: Path, content: Content) -> None:
    with path.open("xb") as file:
        if not isinstance(content, FileOnDisk):
            file.write(content)
            return
        with open(content.path, "rb") as source:
            shutil.copyfileobj(source, file)
    content.require(digest_of_file(path))
