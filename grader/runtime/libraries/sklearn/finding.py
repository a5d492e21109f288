"""Looking calls up in the files that a run has been given, and asking the grader for more."""

import contextlib
import hashlib
import time
from collections.abc import Callable

from grader.cache.fitpack import FitPack
from grader.protocol.fits import (
    KEY_BYTES,
    MAX_OFFER_BYTES,
    SLOW_SECONDS,
    FindFits,
    FitGroup,
    Reason,
)
from grader.runtime.libraries.sklearn import entries, options, tables
from grader.runtime.libraries.sklearn.descriptions import Description, kind_of
from grader.runtime.libraries.sklearn.entries import Hit
from grader.runtime.libraries.sklearn.groups import Group, Groups, group_name
from grader.runtime.libraries.sklearn.notices import NOTICES
from grader.runtime.libraries.sklearn.rebuilding import DescribedFit, DescribedGroup
from grader.runtime.libraries.sklearn.unread import attributes

_ASKS_INSIDE = 2


class Finder:
    def __init__(
        self, find: Callable[[FindFits], str], groups: Groups, own: dict[bytes, bytes]
    ) -> None:
        """`own` holds the entries that this process has made itself."""
        self._find, self._groups = find, groups
        self._paths: set[str] = set()
        self._sources: list[Callable[[bytes], bytes | memoryview | None]] = [own.get]

    def look_up(self, described: Description, digest: bytes) -> Hit | None:
        """Read a call's entry, if there is one that can stand for the call here and now."""
        if not (hit := self._read(described, digest)):
            return None
        header = hit.header
        if (header.effects.warned and not header.effects.can_warn_again()) or (
            header.holds_frames and not options.builds_frames_as_usual()
        ):
            NOTICES.give(Reason.CONFIGURED)
            return None
        return hit if not described.refits or _replaces_all(described, hit) else None

    def _read(self, described: Description, digest: bytes) -> Hit | None:
        """Read a call's entry, from the newest file that has one."""
        key = digest[:KEY_BYTES]
        for get in self._sources:
            if entry := get(key):
                try:
                    return entries.read(entry, digest, described.inputs)
                except Exception as error:  # Such as a module that has been made unimportable.
                    NOTICES.give(Reason.FAILED, type(error).__name__)
                    return None
        return None

    def search(self, described: Description, digests: list[bytes], group: Group) -> Hit | None:
        """Go on after the first of a fit's digests has missed, and perhaps ask for its group."""
        for digest in digests[1:]:
            if hit := self.look_up(described, digest):
                return hit
        if described.setting in group.missed or group.earlier is None:
            return None
        count = len(group.missed) + 1
        if _is_time_to_ask(count) and not (group.parent and count > _ASKS_INSIDE):
            for digest in _likely(digests, group):
                if self._ask(digest) and (hit := self.look_up(described, digest)):
                    return hit
        group.missed.add(described.setting)
        return None

    def search_use(self, described: Description, group: Group) -> Hit | None:
        """Go on after a use has missed, and perhaps ask for a group that holds it."""
        digest, missed = described.digest, group.missed_uses
        if digest[:KEY_BYTES] in missed or group.parent or group.earlier is None:
            return None
        if _is_time_to_ask(len(missed) + 1) and self._ask(digest):
            return self.look_up(described, digest)
        missed.add(digest[:KEY_BYTES])
        return None

    def have_made(
        self, described: Description, digests: list[bytes], state: bytes, group: Group
    ) -> Hit | None:
        """Have a clean process make a call that may be slow, so that no later run pays for it.

        A call is taken to be like the last in its group. Of the first, the grader decides.
        """
        is_first = group.last_seconds is None
        if group.last_seconds is not None and group.last_seconds < SLOW_SECONDS:
            return None
        if group.was_refused or group.parent or group.earlier is None:
            return None
        if sum(array.nbytes for array in described.arrays) > MAX_OFFER_BYTES:
            return None
        data = {name: tables.as_plain(table) for name, table in described.tables.items()}
        fit = DescribedFit(described.setting, described.data, state)
        calls = tables.encode(DescribedGroup([fit], data))
        if len(calls) > MAX_OFFER_BYTES:
            return None
        first, *others = _likely(digests, group)
        name, keys = group_name({first[KEY_BYTES:]}), (first[:KEY_BYTES],)
        offer = FitGroup(name, group.after(), keys, False, calls)
        self._ask(first, offer, _kind_of_call(described) if is_first else b"")
        hit = self.look_up(described, first)
        if not hit and others and self._ask(others[0]):
            hit = self.look_up(described, others[0])
        group.was_refused = hit is None and not is_first
        return hit

    def _ask(self, digest: bytes, offer: FitGroup | None = None, kind: bytes = b"") -> bool:
        started = time.perf_counter()
        path = self._find(FindFits(digest[:KEY_BYTES], self._groups.done(), offer, kind))
        NOTICES.count_cost(started - time.perf_counter())  # A run is not charged for waiting.
        if path and path not in self._paths:
            with contextlib.suppress(OSError):  # The cache was cut down meanwhile.
                self._sources.insert(0, FitPack(path).get)
                self._paths.add(path)
                return True
        return False


def _is_time_to_ask(misses: int) -> bool:
    """Asking is slow, and is rationed. So ask at the 1st, 2nd, 4th, 8th... miss."""
    return misses.bit_count() == 1


def _kind_of_call(described: Description) -> bytes:
    """Sum up a call by what mostly decides its time: its method, estimators and size of data."""
    names = [type(model).__name__ for model in described.models]
    size = sum(array.size for array in described.arrays).bit_length()
    return hashlib.sha256(tables.encode([described.name, names, size])).digest()[:KEY_BYTES]


def _likely(digests: list[bytes], group: Group) -> list[bytes]:
    """Leave out the name with the generator's state, or that without, as the last fit suggests."""
    return {None: digests, False: digests[:1], True: digests[-1:]}[group.draws]


def _replaces_all(described: Description, hit: Hit) -> bool:
    if hit.unread_names:
        return described.kind.is_replaced_by(hit.unread_names, attributes(described.models[0]))
    pairs = zip(described.models, hit.outcome.changes, strict=False)
    return all(kind_of(model).is_replaced_by(names, attributes(model)) for model, names in pairs)
