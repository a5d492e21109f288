"""Pairs of students whose own code matches after renaming, in ways that are rare in the class."""

import builtins
import keyword
import re
import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

RUN = 12
"""Code is compared in runs of this many tokens."""
MAX_CHARACTERS = 50_000
MAX_HOLDERS = 10
"""A run that more students have is common knowledge. This also keeps the work near-linear."""
MIN_EVIDENCE = 30.0
MIN_SHARE = 0.6

# Not `tokenize`: the code may hold magics or not parse, and this is many times faster.
_TOKEN = re.compile(
    r"""\#.*
    | [rbfuRBFU]{0,2} (?: \"\"\"[\s\S]*?(?:\"\"\"|\Z) | '''[\s\S]*?(?:'''|\Z)
                        | "(?:\\.|[^"\n])*+"? | '(?:\\.|[^'\n])*+'? )
    | \.?\w+ | [^\s;\\]""",
    re.VERBOSE,
)
_FIXED = frozenset(keyword.kwlist) | frozenset(dir(builtins))
_PLACES = np.arange(RUN, dtype=np.uint64)
_MIXERS = np.cumprod(np.full(RUN, 0x9E3779B97F4A7C15, dtype=np.uint64))


@dataclass(frozen=True)
class Match:
    first: int
    second: int
    share: float
    """How much of the two students' code is the same, rare code counting most: 0 to 1."""
    evidence: float
    """The matching runs, each divided by the number of other students who have it."""


def fingerprint(pieces: Sequence[str]) -> bytes:
    """A hash of each run of tokens, the same whatever the variables are called."""
    kinds: list[int] = []
    gaps: list[int] = []
    starts: list[int] = []
    room = MAX_CHARACTERS
    for piece in pieces:
        begin = len(kinds)
        last_seen: dict[str, int] = {}
        for token in _TOKEN.findall(piece[:room]):
            if token[0] == "#":
                continue
            if token.isidentifier() and token not in _FIXED:
                # A name is known only by how far back it was last used.
                gaps.append(len(kinds) - last_seen.get(token, len(kinds)))
                last_seen[token] = len(kinds)
                kinds.append(0)
            else:
                gaps.append(0)
                is_text = token[-1] in "'\""
                kinds.append(zlib.crc32(b"'" if is_text else token.encode(errors="replace")))
        starts += range(begin, len(kinds) - RUN + 1)
        room = max(0, room - len(piece))
    if not starts:
        return b""
    runs = np.array(starts)[:, None] + np.arange(RUN)
    back = np.array(gaps, dtype=np.uint64)[runs]
    values = np.array(kinds, dtype=np.uint64)[runs] + back * (back <= _PLACES)
    return np.unique(values @ _MIXERS).tobytes()


def matches(fingerprints: Sequence[bytes]) -> list[Match]:
    """The pairs worth a look, by position in `fingerprints`, strongest first."""
    sizes = [len(each) // 8 for each in fingerprints]
    runs = np.frombuffer(b"".join(fingerprints), dtype=np.uint64)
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
        Match(first, second, 2 * shared / (totals[first] + totals[second]), shared)
        for (first, second), shared in evidence.items()
        if shared >= MIN_EVIDENCE
    )
    strong = (match for match in found if match.share >= MIN_SHARE)
    return sorted(strong, key=lambda match: -match.share * match.evidence)
