"""Looking calls up in the files that a run has been given, and asking the grader for more."""

import contextlib
import math
from collections.abc import Callable
from typing import Any

from grader.cache.fitpack import FitPack
from grader.protocol.fits import KEY_BYTES, MAX_OFFER_BYTES, FindFits, FitGroup
from grader.runtime.libraries.sklearn import entries, options, tables
from grader.runtime.libraries.sklearn.descriptions import Description, kind_of
from grader.runtime.libraries.sklearn.entries import Hit
from grader.runtime.libraries.sklearn.groups import Group, Groups, group_name
from grader.runtime.libraries.sklearn.rebuilding import DescribedFit, DescribedGroup

SLOW_SECONDS = 0.3
"""After a call that took so long, the next one like it is worth a process of its own."""
_ASKS_INSIDE = 2


class Finder:
    def __init__(
        self, find: Callable[[FindFits], str], groups: Groups, own: dict[bytes, bytes]
    ) -> None:
        """`own` holds the entries that this process has made itself."""
        self._find, self._groups = find, groups
        self.last_search_seconds = math.inf
        """What the run's last search in one call took, or would have. Its first counts as slow."""
        self._paths: set[str] = set()
        self._sources: list[Callable[[bytes], bytes | None]] = [own.get]

    def look_up(self, described: Description, digest: bytes) -> Hit | None:
        """Read a call's entry, if there is one that can stand for the call here and now."""
        if not (hit := self.read(digest, described.inputs)):
            return None
        header = hit.header
        stands = (
            (not header.effects.warned or header.effects.can_warn_again())
            and (not header.holds_frames or options.builds_frames_as_usual())
            and (not described.refits or _replaces_all(described, hit))
        )
        return hit if stands else None

    def read(self, digest: bytes, inputs: list[Any]) -> Hit | None:
        """Read a call's entry, from the newest file that has one."""
        key = digest[:KEY_BYTES]
        for get in self._sources:
            if entry := get(key):
                try:
                    return entries.read(entry, digest, inputs)
                except Exception:  # Such as a module that the notebook has made unimportable.
                    return None
        return None

    def search(self, described: Description, digests: list[bytes], group: Group) -> Hit | None:
        """Go on after the first of a fit's digests has missed, and perhaps ask for its group."""
        for digest in digests[1:]:
            if hit := self.look_up(described, digest):
                return hit
        if described.setting in group.missed or group.earlier is None:
            return None
        # Asking is slow, and is rationed. So ask at the 1st, 2nd, 4th, 8th... setting that misses.
        count = len(group.missed) + 1
        if not count & (count - 1) and not (group.parent and count > _ASKS_INSIDE):
            for digest in _likely(digests, group):
                if self._ask(digest) and (hit := self.look_up(described, digest)):
                    return hit
        group.missed.add(described.setting)
        return None

    def have_made(
        self, described: Description, digests: list[bytes], state: bytes, group: Group
    ) -> Hit | None:
        """Have a clean process make a call that looks slow, so that no later run pays for it."""
        last = self.last_search_seconds if group.choices.holds_grid else group.last_seconds
        if last < SLOW_SECONDS or group.was_refused or group.parent or group.earlier is None:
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
        self._ask(first, FitGroup(name, group.after(), keys, False, calls))
        hit = self.look_up(described, first)
        if not hit and others and self._ask(others[0]):
            hit = self.look_up(described, others[0])
        group.was_refused = hit is None
        return hit

    def _ask(self, digest: bytes, offer: FitGroup | None = None) -> bool:
        path = self._find(FindFits(digest[:KEY_BYTES], self._groups.done(), offer))
        if path and path not in self._paths:
            with contextlib.suppress(OSError):  # The cache was cut down meanwhile.
                self._sources.insert(0, FitPack(path).get)
                self._paths.add(path)
                return True
        return False


def _likely(digests: list[bytes], group: Group) -> list[bytes]:
    """Leave out the name with the generator's state, or that without, as the last fit suggests."""
    return {None: digests, False: digests[:1], True: digests[-1:]}[group.draws]


def _replaces_all(described: Description, hit: Hit) -> bool:
    pairs = zip(described.models, hit.outcome.changes, strict=True)
    return all(kind_of(model).is_replaced_by(changes, vars(model)) for model, changes in pairs)
