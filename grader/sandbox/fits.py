"""The grader's side of the fit cache: answering runs, and learning what a class has in common.

A student's process only ever describes its calls, and a clean process makes those that are kept. A
slow call is made there at once, and so only once. A loop of quick calls has no description until it
has ended, and is made again when a second run asks for one of them.
"""

import contextlib
import threading
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from grader.cache.fitstore import MAX_BYTES, FitStore
from grader.log import log, suppress_and_log
from grader.protocol import wire
from grader.protocol.fits import (
    MAX_CALLS_BYTES,
    MAX_GROUPS,
    SLOW_SECONDS,
    FindFits,
    FitGroup,
    MakeFits,
    TakeFits,
)
from grader.sandbox.process import Process, Stopped

MAX_OFFERED_BYTES = 200_000_000
MAX_STORED_OFFER_BYTES = 10_000_000
MAX_OFFERS = 5_000
LONG_SEARCH = 200
"""A search of so many fits is made only once two of them have been asked for."""
_REPORT_SECONDS = 30
_TRIAL_SHARE = 0.25
"""A call that may well be endless gets this much of the time limit in a clean process."""


@dataclass(eq=False)
class _Offer:
    """A group that one run has described, and that no other has yet asked for."""

    group: FitGroup
    keys: frozenset[bytes]
    kind: bytes = b""
    making: threading.Lock = field(default_factory=threading.Lock)
    tried: bool = False
    asked: set[bytes] = field(default_factory=set)

    def is_wanted(self, key: bytes) -> bool:
        """Count a request. Long searches that begin alike often part after their first setting."""
        self.asked.add(key)
        return len(self.asked) > 1 or len(self.keys) < LONG_SEARCH or not self.group.is_search

    @property
    def size(self) -> int:
        return len(self.group.calls) + 100 * len(self.keys)


class ClassFits:
    """The fits of all the runs on one data set. Any thread may use it."""

    def __init__(self, store: FitStore, start_clean: Callable[[], Process], seconds: float) -> None:
        """`start_clean` gives a trusted process, which has `seconds` to make one group."""
        self._store, self._start_clean, self._seconds = store, start_clean, seconds
        self._offers: list[_Offer] = []
        self._lock = threading.Lock()
        self._quick_kinds: set[bytes] = set()
        """The kinds of call that were not worth a process when one was tried."""
        self._sizes: dict[bytes, int] = {}
        """How many bytes the last call of each kind came to."""
        self._tried: set[tuple[bytes, tuple[bytes, ...]]] = set()
        """The groups that have been made, and after what, whether or not anything could be kept."""

    @contextlib.contextmanager
    def keeping_offers(self) -> Iterator[None]:
        """Go on from the last grading's offers, and leave the newest for the next."""
        before = self._store.read_offers()
        with self._lock:
            self._offers += [_Offer(group, frozenset(group.keys)) for group in before]
        yield
        with self._lock:
            kept = [offer.group for offer in _newest(self._offers, MAX_STORED_OFFER_BYTES)]
        if kept != before:
            self._store.write_offers(kept)

    def find(self, request: FindFits) -> Path | None:
        """Find the file for a call, and have it made first if a run has described it."""
        done = set(request.done)
        if found := self._store.find(request.key, done):
            return found
        if request.offer and self._is_worth_a_process(request):
            offered = replace(request.offer, entries={})
            self._hold(_Offer(offered, frozenset([request.key]), request.kind))
        if offer := self._offer_of(request.key, done):
            with offer.making:
                if not offer.tried:
                    offer.tried = True
                    self._make(offer.group, offer.kind)
            with self._lock, contextlib.suppress(ValueError):
                self._offers.remove(offer)
        return self._store.find(request.key, done)

    def take_offers(self, process: Process) -> None:
        """Hear what a student's process has worked out for itself. Raises `Stopped`."""
        room = MAX_CALLS_BYTES
        for group in _groups_of(process, _REPORT_SECONDS)[:MAX_GROUPS]:
            offer = _Offer(replace(group, entries={}), frozenset(group.keys))
            if (room := room - offer.size) >= 0 and len(group.after) <= MAX_GROUPS:
                self._hold(offer)

    def take_results(self, process: Process, given_steps: int) -> None:
        """Keep a trusted process's searches, and all from its first steps. Raises `Stopped`.

        Those steps are the same for everyone. Other calls have settings that someone chose, which
        may be an answer.
        """
        harmless = [
            group
            for group in _groups_of(process, self._seconds)
            if group.is_search or group.step < given_steps
        ]
        self._store.add([group for group in harmless if not self._store.has(group.name)])

    def _is_worth_a_process(self, request: FindFits) -> bool:
        """Judge a call by the last of its kind. One that is known to be slow may be large."""
        size = self._sizes.get(request.kind, 0) if request.kind else MAX_BYTES
        return request.kind not in self._quick_kinds and self._store.has_spare_room(size)

    def _offer_of(self, key: bytes, done: Collection[bytes]) -> _Offer | None:
        with self._lock:
            holding = [offer for offer in self._offers if key in offer.keys]
            open_to_it = [o for o in holding if all(name in done for name in o.group.after)]
            return next((offer for offer in open_to_it if offer.is_wanted(key)), None)

    def _hold(self, offer: _Offer) -> None:
        with self._lock:
            if any(held.group == offer.group for held in self._offers):
                return
            self._offers = _newest([*self._offers, offer], MAX_OFFERED_BYTES)

    def _make(self, offered: FitGroup, kind: bytes) -> None:
        """Keep what a clean process makes of a description, whatever that claims to be."""
        if self._store.has(offered.name):
            self._store.add([offered])
            return
        if (offered.name, offered.after) in self._tried:
            return
        process, made, saved = self._start_clean(), [], 0.0
        process.find_fits = lambda asked: self._store.find(asked.key, {*offered.after, *asked.done})
        # A description that cannot be followed costs only time: each run makes its own calls.
        with contextlib.closing(process), suppress_and_log("No fits were made", Stopped):
            seconds = self._seconds * (_TRIAL_SHARE if kind else 1)
            saved = process.ask(MakeFits(offered.calls), seconds).saved_seconds
            made = _groups_of(process, self._seconds)
            self._store.add([replace(g, after=(*offered.after, *g.after)) for g in made])
        if not kind:  # A trial leaves out the uses, and may have been cut short.
            self._tried.add((offered.name, offered.after))
        # The next call of this kind may not find its inner fits cached, as this one did.
        elif not made or process.seconds + saved < SLOW_SECONDS:
            self._quick_kinds.add(kind)
        else:
            self._sizes[kind] = sum(len(entry) for g in made for entry in g.entries.values())


def _newest(offers: list[_Offer], room: int) -> list[_Offer]:
    """Keep those that fit into so many bytes, with the first choice for the latest."""
    kept = []
    for offer in reversed(offers[-MAX_OFFERS:]):
        if offer.size <= room:
            room -= offer.size
            kept.append(offer)
    return kept[::-1]


def _groups_of(process: Process, seconds: float) -> list[FitGroup]:
    """Ask for a process's groups. This is the grader's business, and takes none of its time."""
    used = process.seconds
    frame = process.ask(TakeFits(), seconds).values.get("")
    process.seconds = used
    try:
        return wire.decode(b"" if frame is None else frame.data, list[FitGroup], wire.MAX_FRAME)
    except wire.WireError as error:
        log.info("A run's list of fits was not read (%s)", error)
        return []
