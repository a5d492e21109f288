"""Hash a student's own code, to compare it across a class."""

import builtins
import keyword
import re
import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

RUN = 12
"""Code is compared in runs of this many tokens, which survive edits between them."""
CHAIN = 5
"""And in chains of this many runs, which show a rare sequence of common lines."""
MAX_CHARACTERS = 50_000

# Not `tokenize`: the code may hold magics or not parse, and this is many times faster.
_TOKEN = re.compile(
    r"""\#.*
    | [rbfuRBFU]{0,2} (?: \"\"\"[\s\S]*?(?:\"\"\"|\Z) | '''[\s\S]*?(?:'''|\Z)
                        | "(?:\\.|[^"\n])*+"? | '(?:\\.|[^'\n])*+'? )
    | \.?\w+ | [=!<>]= | [^\s;\\] | \n""",
    re.VERBOSE,
)
_FIXED = frozenset(keyword.kwlist) | frozenset(dir(builtins))
_EQUALS = zlib.crc32(b"=")
_PLACES = np.arange(RUN, dtype=np.uint64)
_MIXERS = np.cumprod(np.full(RUN, 0x9E3779B97F4A7C15, dtype=np.uint64))


class Fingerprint(NamedTuple):
    """Each field is an array of 32-bit numbers. See `numbers`."""

    runs: bytes = b""
    """The distinct runs, the same whatever the variables are called."""
    chains: bytes = b""
    renamed: bytes = b""
    """The run that starts at each token, in order."""
    verbatim: bytes = b""
    """The same, with the variables' names kept."""
    names: bytes = b""
    """Two numbers for each name: its hash, and the token at which it first stands."""
    unused: bytes = b""
    """Three for each assignment that nothing reads: a hash of its form, its token, its name."""


@dataclass
class _Tokens:
    kinds: list[int] = field(default_factory=list)
    """A hash of each token, or 0 for a name."""
    names: list[int] = field(default_factory=list)
    """A hash of each name, or 0 for another token."""
    gaps: list[int] = field(default_factory=list)
    """How far back each name was last used."""
    assignments: list[range] = field(default_factory=list)
    """The lines that are `name = value`."""
    formatted: set[int] = field(default_factory=set)
    """The names that f-strings read."""
    lines: list[int] = field(default_factory=list)
    starts: list[int] = field(default_factory=list)
    """Where each run begins that lies within one piece."""


def numbers(packed: bytes) -> NDArray[np.uint32]:
    return np.frombuffer(packed, dtype=np.uint32)


def fingerprint(pieces: Sequence[str]) -> Fingerprint:
    """Hash the pieces of one student's code. Comments, strings and spacing do not count."""
    tokens = _tokens_of(pieces)
    if not tokens.starts:
        return Fingerprint()
    places = np.arange(len(tokens.kinds) - RUN + 1)[:, None] + np.arange(RUN)
    kinds, names, gaps = (
        np.array(each, dtype=np.uint64)[places]
        for each in (tokens.kinds, tokens.names, tokens.gaps)
    )
    # For renaming not to matter, a name is known only by how far back it was last used.
    renamed = (kinds + gaps * (gaps <= _PLACES)) @ _MIXERS
    runs = renamed[tokens.starts]
    links = np.arange(len(runs) - RUN * (CHAIN - 1))[:, None] + RUN * np.arange(CHAIN)
    firsts = {name: at for at, name in reversed(list(enumerate(tokens.names))) if name}
    return Fingerprint(
        runs=_packed(sorted(set((runs >> 32).tolist()))),
        chains=_packed(sorted(set((runs[links] @ _MIXERS[:CHAIN] ** 7 >> 32).tolist()))),
        renamed=_packed(renamed >> 32),
        verbatim=_packed((kinds + names) @ _MIXERS >> 32),
        names=_packed(list(firsts.items())),
        unused=_packed(_unused(tokens, renamed)),
    )


def lines_of_tokens(pieces: Sequence[str]) -> list[int]:
    """Give the line of each token, counted from 0 over all the pieces."""
    # An unclosed string takes in the line break that `_read` adds.
    last = sum(piece.count("\n") + 1 for piece in pieces) - 1
    return [min(line, last) for line in _tokens_of(pieces).lines]


def _tokens_of(pieces: Sequence[str]) -> _Tokens:
    tokens, room, line_number = _Tokens(), MAX_CHARACTERS, 0
    for piece in pieces:
        _read(piece[:room], tokens, line_number)
        room = max(0, room - len(piece))
        line_number += piece.count("\n") + 1
    return tokens


def _read(piece: str, tokens: _Tokens, line_number: int) -> None:
    begin = line = len(tokens.kinds)
    last_seen: dict[str, int] = {}
    depth = 0
    for token in _TOKEN.findall(piece + "\n"):
        at = len(tokens.kinds)
        if token == "\n" and not depth:
            if at > line + 2 and tokens.names[line] and tokens.kinds[line + 1] == _EQUALS:
                tokens.assignments.append(range(line, at))
            line = at
        line_number += token.count("\n")
        if token[0] in "#\n":
            continue
        tokens.lines.append(line_number)
        depth = max(0, depth + (token in "([{") - (token in ")]}"))
        is_text = token[-1] in "'\"" or "\n" in token
        code = zlib.crc32(b"'" if is_text else token.encode(errors="replace"))
        is_name = token.isidentifier() and token not in _FIXED
        tokens.kinds.append(0 if is_name else code)
        tokens.names.append(code if is_name else 0)
        tokens.gaps.append(at - last_seen.get(token, at))
        if is_name:
            last_seen[token] = at
        elif is_text and token[0] in "fF":
            tokens.formatted.update(zlib.crc32(w.encode()) for w in re.findall(r"{(\w+)", token))
    tokens.starts += range(begin, len(tokens.kinds) - RUN + 1)


def _unused(tokens: _Tokens, renamed: NDArray[np.uint64]) -> list[tuple[int, int, int]]:
    """Give each assignment to a name that is never read, as a line and as the run it begins."""
    reads = Counter(tokens.names) - Counter(tokens.names[line[0]] for line in tokens.assignments)
    found = []
    for line in tokens.assignments:
        at, name = line[0], tokens.names[line[0]]
        if not reads[name] and name not in tokens.formatted:
            found.append((zlib.crc32(_packed(tokens.kinds[at : line.stop])), at, name))
            found += [(int(run >> 32), at, name) for run in renamed[at : at + 1]]
    return found


def _packed(values: ArrayLike) -> bytes:
    return np.array(values, dtype=np.uint32).tobytes()
