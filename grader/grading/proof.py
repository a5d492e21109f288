"""Test the speed-ups on an assignment's reference, and find those that must be left off."""

import functools
import itertools
from collections.abc import Callable, Iterable
from typing import Literal

import msgspec

from grader.cache.store import Cache, digest
from grader.log import log
from grader.marking.prepared import PreparedAssignment
from grader.runtime.clocks import reads_a_clock

Speedup = Literal["forks", "fits"]
Speedups = frozenset[Speedup]

_WORDS: dict[Speedup, str] = {
    "forks": "sharing the given code's run",
    "fits": "the fit cache",
}


def sound_speedups(
    prepared: PreparedAssignment,
    wanted: Speedups,
    faults_with: Callable[[Speedups], set[str]],
    cache: Cache,
    tell: Callable[[str], None],
) -> Speedups:
    """Give those of the `wanted` speed-ups that leave the reference's result as it is.

    `faults_with` runs the reference as a student's notebook. The result is kept in the cache.
    """
    if _checks_read_a_clock(prepared) or not prepared.may_cache_fits:
        log.info("A check reads a clock, so no fit comes from the cache.")
        wanted -= {"fits"}
    may_matter = "forks" in wanted or ("fits" in wanted and _makes_fits(prepared))
    if not (may_matter and prepared.has_reference):
        return wanted
    key = digest("sound speed-ups", prepared.digest, prepared.checks, sorted(wanted))
    try:
        sound = msgspec.json.decode(cache.read(key), type=Speedups)
    except msgspec.DecodeError:
        sound = _search(wanted, functools.cache(faults_with))
        cache.write(key, msgspec.json.encode(sound))
    if left_off := sorted(wanted - sound):
        tell(
            f"{prepared.name} is graded without {' or '.join(_WORDS[each] for each in left_off)}, "
            "which would change the reference's result. That is slower, and costs nobody a mark."
        )
    return sound


def _search(wanted: Speedups, faults_with: Callable[[Speedups], set[str]]) -> Speedups:
    """Find the most speed-ups that add no fault. A fault of the plain run is not their doing."""
    return next(
        each
        for each in _subsets(wanted)
        if not faults_with(each) or faults_with(each) <= faults_with(frozenset())
    )


def _subsets(speedups: Speedups) -> Iterable[Speedups]:
    """List them from the largest to the empty one."""
    for size in reversed(range(len(speedups) + 1)):
        yield from map(frozenset, itertools.combinations(sorted(speedups), size))


def _checks_read_a_clock(prepared: PreparedAssignment) -> bool:
    """Tell whether a check may time an answer. The reference would pass, but so would slow ones."""
    code = (text for name, text in prepared.check_files.items() if name.endswith(".py"))
    return any(reads_a_clock(text.decode(errors="replace")) for text in code)


def _makes_fits(prepared: PreparedAssignment) -> bool:
    run = prepared.reference_runs[0]
    return any(done.fits for done in (*run.recording.steps, *run.calls.values()))
