"""Pairs of students whose own code matches in ways that are rare in the class."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from grader.results.fingerprints import RUN, Fingerprint, numbers

MAX_HOLDERS = 10
"""A run that more students have is common knowledge. This also keeps the work near-linear."""
RUNS_NEEDED = (0.75, 45.0)
CHAINS_NEEDED = (0.95, 45.0)
"""The least share and evidence of a match."""
PASSAGE = 48
"""The fewest runs of a passage: about five lines."""
PASSAGE_SHARE = 0.75
"""How many of them must match. This allows for one edit in a passage."""
NAMES_NEEDED = 5
"""How many rare names a passage needs that is the same name for name."""

Ground = Literal["whole", "unused", "names"]
Quirks = dict[int, list[int]]
"""The tokens at which a student has each thing that the task did not call for, by its hash."""


@dataclass(frozen=True)
class SimilarPair:
    first: int
    second: int
    share: float
    """How much of their code is the same, 0 to 1. In a whole work, rare code counts most."""
    evidence: float
    """The matching runs, each divided by the number of other students who have it.

    Of a passage, its length in tokens.
    """
    ground: Ground = "whole"
    """The whole work, or one passage with an unused variable or with rare names."""


def matches(fingerprints: Sequence[Fingerprint]) -> list[SimilarPair]:
    """The pairs worth a look, by position in `fingerprints`, strongest first."""
    found = _matches([each.runs for each in fingerprints], *RUNS_NEEDED)
    found += _matches([each.chains for each in fingerprints], *CHAINS_NEEDED)
    found.sort(key=lambda match: -match.share * match.evidence)
    found += sorted(_passages(fingerprints), key=lambda m: (m.ground != "unused", -m.evidence))
    pairs: dict[tuple[int, int], SimilarPair] = {}
    for match in found:
        pairs.setdefault((match.first, match.second), match)
    return list(pairs.values())


def _matches(
    fingerprints: Sequence[bytes], min_share: float, min_evidence: float
) -> list[SimilarPair]:
    sizes = [len(each) // 4 for each in fingerprints]
    runs = np.frombuffer(b"".join(fingerprints), dtype=np.uint32)
    order = np.argsort(runs, kind="stable")
    owners = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)[order]
    _, starts, holders = np.unique(runs[order], return_index=True, return_counts=True)
    weights = 1 / np.maximum(holders - 1, 1)
    totals = np.bincount(owners, np.repeat(weights, holders), len(sizes)).tolist()

    # In a small class, what a quarter of the students wrote is not rare.
    limit = min(MAX_HOLDERS, max(2, sum(map(bool, sizes)) // 4))
    rare = (holders > 1) & (holders <= limit)
    circles = Counter(
        tuple(owners[start : start + count].tolist())
        for start, count in zip(starts[rare].tolist(), holders[rare].tolist(), strict=True)
    )
    evidence: dict[tuple[int, int], float] = {}
    for circle, count in circles.items():
        for pair in combinations(circle, 2):
            evidence[pair] = evidence.get(pair, 0.0) + count / (len(circle) - 1)

    found = (
        SimilarPair(first, second, 2 * shared / (totals[first] + totals[second]), shared)
        for (first, second), shared in evidence.items()
        if shared >= min_evidence
    )
    return [match for match in found if match.share >= min_share]


def _passages(fingerprints: Sequence[Fingerprint]) -> Iterator[SimilarPair]:
    """Find pairs who share one passage, whatever the rest of their work is.

    People write the same few lines by themselves, so the passage must hold rare quirks too.
    """
    size = sum(bool(each.runs) for each in fingerprints)
    # How many may have a quirk for it to be rare: 3 of 6, 5 of 10, 10 of 500.
    limit = max(2, min(size // 2, 5 + size // 100, MAX_HOLDERS))
    named = [numbers(each.names).reshape(-1, 2).tolist() for each in fingerprints]
    users = Counter(name for own in named for name, _ in own)
    names = [{name: [at] for name, at in own if 1 < users[name] <= limit} for own in named]
    assigned = [numbers(each.unused).reshape(-1, 3).tolist() for each in fingerprints]
    leavers = Counter(name for own in assigned for name in {name for _, _, name in own})
    unused: list[Quirks] = [defaultdict(list) for _ in fingerprints]
    for quirks, own in zip(unused, assigned, strict=True):
        for form, at, name in own:
            # A name that most have, or many leave unused, was asked for: a check reads it.
            if leavers[name] <= limit and users[name] <= size * 2 / 3:
                quirks[form].append(at)
    yield from _with_quirks([each.renamed for each in fingerprints], unused, 1, limit, "unused")
    verbatim = [each.verbatim for each in fingerprints]
    yield from _with_quirks(verbatim, names, NAMES_NEEDED, limit, "names")


def _with_quirks(
    runs: Sequence[bytes], quirks: Sequence[Quirks], needed: int, limit: int, ground: Ground
) -> Iterator[SimilarPair]:
    """Compare only those who share rare quirks, of whom each student has few."""
    holders = defaultdict(list)
    for student, own in enumerate(quirks):
        for quirk in own:
            holders[quirk].append(student)
    shared = defaultdict(list)
    for quirk, students in holders.items():
        for pair in combinations(students if len(students) <= limit else (), 2):
            shared[pair].append(quirk)
    for (first, second), common in shared.items():
        if len(common) < needed:
            continue
        lengths = []
        for one, other in ((first, second), (second, first)):
            copied = _copied(runs[one], runs[other])
            if sum(copied[quirks[one][quirk]].any() for quirk in common) < needed:
                break
            lengths.append(int(copied.sum()))
        else:
            tokens = len(numbers(runs[first])) + len(numbers(runs[second])) + 2 * (RUN - 1)
            yield SimilarPair(first, second, sum(lengths) / tokens, min(lengths), ground)


def _copied(runs: bytes, others: bytes) -> NDArray[np.bool_]:
    """Tell for each token whether it is in a matching run, within a passage that matches."""
    found = np.isin(numbers(runs), numbers(others))
    if len(found) < PASSAGE:
        return np.zeros(len(found) + RUN - 1, dtype=bool)
    window = np.ones(PASSAGE)
    passages = np.convolve(found, window, "valid") >= PASSAGE * PASSAGE_SHARE
    inside = found & (np.convolve(passages, window) > 0)
    return np.convolve(inside, np.ones(RUN)) > 0
