"""The groups of fits that are kept for one data set, and which runs may have which.

That a call is in the cache says something: a second search lies around the best pair of the first.
So a run is given a group only if it has itself made all that came before it in another run.
"""

import contextlib
import hashlib
import os
import threading
from collections.abc import Collection
from pathlib import Path

import msgspec
from msgspec import Struct

from grader.cache import fitpack
from grader.files import write_atomically
from grader.log import log, suppress_and_log
from grader.protocol.fits import FitGroup

MAX_BYTES = 800_000_000
MAX_KEPT_GROUPS = 2_000


class _Kept(Struct, frozen=True):
    """One way to a group. Runs that came to it by other work each add another."""

    name: bytes
    after: frozenset[bytes]
    keys: frozenset[bytes]
    size: int


class FitStore:
    """An index file, and beside it a `FitPack` for each group. Any thread may use it."""

    def __init__(self, index: Path) -> None:
        self._index, self._offers = index, index.with_suffix(".offers")
        self._kept = self._read()
        self._sound: set[bytes] = set()
        self._lock = threading.RLock()

    def files(self) -> list[Path]:
        packs = dict.fromkeys(self._pack(kept.name) for kept in self._kept)
        return [path for path in (self._index, *packs) if path.exists()]

    def is_whole(self) -> bool:
        """Tell whether it has been filled and has lost nothing since.

        Only sizes are compared, as there may be a gigabyte. A checksum waits for its group's use.
        """
        with self._lock:
            self._kept, self._sound = self._read(), set()
            if not self._kept and not self._is_readable():
                return False
            with contextlib.suppress(OSError):
                for path in self.files():
                    os.utime(path)
            sizes = {kept.name: kept.size for kept in self._kept if kept.size}
            doubtful = [n for n in sizes if fitpack.size_of_entries(self._pack(n)) != sizes[n]]
            lost = [name for name in doubtful if not self._is_sound(name)]
            return not lost

    def find(self, key: bytes, done: Collection[bytes]) -> Path | None:
        """Find the largest group that holds a call, of those that a run with this work may have."""
        with self._lock:
            open_to_it = [k for k in self._kept if key in k.keys and k.after.issubset(done)]
            for kept in sorted(open_to_it, key=lambda kept: -len(kept.keys)):
                if self._is_sound(kept.name):
                    return self._pack(kept.name)
        return None

    def has_spare_room(self, size: int) -> bool:
        """Tell whether a group of this size may be kept, though nobody else may ever want it.

        Once half the room is taken, that is only one of a twentieth of what is left.
        """
        with self._lock:
            left, count = MAX_BYTES - sum(kept.size for kept in self._kept), len(self._kept)
        return 2 * count < MAX_KEPT_GROUPS and (2 * left > MAX_BYTES or 20 * size < left)

    def has(self, name: bytes) -> bool:
        with self._lock:
            return any(kept.name == name for kept in self._kept) and self._is_sound(name)

    def add(self, groups: Collection[FitGroup]) -> None:
        """Keep groups that a trusted process made, while there is room.

        One without entries adds a way to the group of its name.
        """
        if not groups and (self._kept or self._is_readable()):
            return
        import filelock  # Only now, as no command can start its sandbox without this module.

        # A cache that cannot be written only makes grading slower.
        with self._lock, suppress_and_log("Fits were not cached", OSError):
            self._index.parent.mkdir(parents=True, exist_ok=True)
            with filelock.FileLock(self._index.with_suffix(".lock")):
                self._kept = [kept for kept in self._read() if self._pack(kept.name).exists()]
                for group in groups:
                    self._add(group)
                write_atomically(self._index, msgspec.msgpack.encode(self._kept))

    def read_offers(self) -> list[FitGroup]:
        """Give what runs of an earlier grading described, and nobody asked for then."""
        try:
            return msgspec.msgpack.decode(self._offers.read_bytes(), type=list[FitGroup])
        except (OSError, msgspec.DecodeError):
            return []

    def write_offers(self, offers: list[FitGroup]) -> None:
        with suppress_and_log("The offers of fits were not kept", OSError):
            write_atomically(self._offers, msgspec.msgpack.encode(offers))

    def _add(self, group: FitGroup) -> None:
        after = frozenset(group.after)
        ways = [kept for kept in self._kept if kept.name == group.name]
        if len(self._kept) >= MAX_KEPT_GROUPS:
            return
        if ways and self._is_sound(group.name):
            if not any(way.after <= after for way in ways):
                self._kept.append(msgspec.structs.replace(ways[0], after=after, size=0))
            return
        size = sum(map(len, group.entries.values()))
        if size and size + sum(kept.size for kept in self._kept) <= MAX_BYTES:
            fitpack.write(self._pack(group.name), group.entries)
            self._sound.add(group.name)
            self._kept.append(_Kept(group.name, after, frozenset(group.keys), size))

    def _is_sound(self, name: bytes) -> bool:
        """Test a group's checksum, once. A damaged group is forgotten."""
        if name in self._sound:
            return True
        path = self._pack(name)
        with contextlib.suppress(OSError):
            if fitpack.is_intact(path):
                self._sound.add(name)
                return True
            path.unlink()
        log.info("The cached fits in %s are gone or damaged, and are dropped.", path)
        self._kept = [kept for kept in self._kept if kept.name != name]
        return False

    def _pack(self, name: bytes) -> Path:
        # Runs see the file's name, and a group's own is proof of having made it.
        label = hashlib.sha256(name).hexdigest()[:32]
        return self._index.with_name(f"{self._index.stem}-{label}.pack")

    def _read(self) -> list[_Kept]:
        with suppress_and_log("No index of fits was read", OSError, msgspec.DecodeError):
            if self._index.exists():
                return msgspec.msgpack.decode(self._index.read_bytes(), type=list[_Kept])
        return []

    def _is_readable(self) -> bool:
        """Tell an index that holds nothing from one that is absent or damaged."""
        with contextlib.suppress(OSError):
            return self._index.read_bytes() == msgspec.msgpack.encode([])
        return False
