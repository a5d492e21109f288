"""Hold a run's cache entries, or its descriptions of calls, within a memory limit."""

from grader.protocol.fits import KEY_BYTES, MAX_CALLS_BYTES
from grader.runtime.libraries.sklearn import effects, tables
from grader.runtime.libraries.sklearn.descriptions import Description
from grader.runtime.libraries.sklearn.groups import Group

MAX_ENTRIES_BYTES = 200_000_000
MAX_COPIED_BYTES = 1_000_000
"""A larger entry that one file holds already, such as a forest, is not put into another."""
_OVERHEAD = 120
"""What a key or digest takes in the grader."""


class Keeper:
    def __init__(self) -> None:
        self.entries: dict[bytes, bytes] = {}
        self._bytes = 0

    def clear(self) -> None:
        self.entries.clear()
        self._bytes = 0

    def keep_entry(self, digest: bytes, entry: bytes | memoryview | None, group: Group) -> bytes:
        """Keep and give an entry if there is room. Half is for outermost calls, which save most."""
        if isinstance(entry, memoryview) and len(entry) > MAX_COPIED_BYTES:
            return b""
        if entry and (key := digest[:KEY_BYTES]) not in self.entries:
            if self._bytes + len(entry) > MAX_ENTRIES_BYTES // (2 if group.parent else 1):
                return b""
            self.entries[key] = bytes(entry)
            self._bytes += len(entry)
        return self.entries[key] if entry else b""

    def keep_tables(self, described: Description, group: Group) -> bool:
        """Copy the data of a call that is about to be made, and tell whether it can be reported.

        Inner calls are not: a clean process comes to them by itself.
        """
        if group.described is None or group.parent or group.earlier is None:
            return False
        kept = group.described.tables
        new = [digest for digest in described.tables if digest not in kept]
        size = len(described.setting) + len(described.data) + _OVERHEAD
        size += effects.STATE_BYTES if described.unseeded else 0
        cells = sum(array.nbytes for array in described.arrays) if new else 0
        if self._bytes + size + cells > MAX_CALLS_BYTES:
            group.described = None
            return False
        for digest in sorted(new):
            kept[digest] = tables.as_plain(described.tables[digest])
            size += len(kept[digest]) + _OVERHEAD
        self._bytes += size
        return True
