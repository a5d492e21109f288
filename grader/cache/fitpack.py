"""The file of one group of fits: a checksum, an index, and entries that only the runtime reads."""

import hashlib
import mmap
import struct
from collections.abc import Mapping
from pathlib import Path

import msgspec

from grader.files import replacing

_HEADER = struct.Struct("<8s32sQ")
_MAGIC = b"fitpack1"


class FitPack:
    """Read-only, and shared in memory by all the processes that open it."""

    def __init__(self, path: str | Path) -> None:
        with open(path, "rb") as file:
            whole = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        start = _HEADER.size + _HEADER.unpack_from(whole)[2]
        self._entries = whole[start:]
        self.index = msgspec.msgpack.decode(
            whole[_HEADER.size : start], type=dict[bytes, tuple[int, int]]
        )

    def get(self, key: bytes) -> memoryview | None:
        span = self.index.get(key)
        return span and self._entries[span[0] : span[1]]


def size_of_entries(path: Path) -> int | None:
    """Read only the header. Gives None for a file that has none."""
    try:
        with path.open("rb") as file:
            index_size = _HEADER.unpack(file.read(_HEADER.size))[2]
        return int(path.stat().st_size - _HEADER.size - index_size)
    except (OSError, struct.error):
        return None


def is_intact(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            magic, checksum = struct.unpack("<8s32s", file.read(40))
            return bool(
                magic == _MAGIC and hashlib.file_digest(file, "sha256").digest() == checksum
            )
    except (OSError, struct.error):
        return False


def write(path: Path, entries: Mapping[bytes, memoryview]) -> None:
    """Write the entries in the order of their keys, which says nothing of the calls' order."""
    index, size = {}, 0
    for key in sorted(entries):
        index[key] = (size, size + len(entries[key]))
        size += len(entries[key])
    table = msgspec.msgpack.encode(index)
    body: list[bytes | memoryview] = [
        struct.pack("<Q", len(table)),
        table,
        *map(entries.__getitem__, index),
    ]
    checksum = hashlib.sha256()
    for part in body:
        checksum.update(part)
    # Nothing waits for the disk: what a power cut spoils fails its checksum, and is made again.
    with replacing(path) as draft, draft.open("xb") as file:
        file.writelines([_MAGIC, checksum.digest(), *body])
