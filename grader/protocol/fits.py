"""What a notebook's process and the grader say to each other about the fit cache.

A call is named by the SHA-256 of its description. The first half is its *key*, by which it is
looked up. The second half is stored nowhere, so only a process that can describe the call has it.
A *group* is the calls that one place in a notebook makes in a row, such as one search. Its name
is made of its calls' second halves, in any order, and so is proof of having made them all.
"""

import enum

from msgspec import Struct

KEY_BYTES = 16
MAX_GROUPS = 500
"""Of one run. Later ones are neither reported nor looked for."""
MAX_MISSES = 100
"""A run that has been told this often that there is nothing is told so from then on."""
MAX_CALLS_BYTES = 64_000_000
"""All the descriptions that one run may report."""
MAX_OFFER_BYTES = 2_000_000
"""The description of a call that a run waits for."""
MAX_WAIT_SECONDS = 60
"""A run that has waited so long for clean processes makes its own calls from then on."""
SLOW_SECONDS = 0.3
"""After a call that took so long, the next one like it is worth a process of its own."""


class Reason(enum.StrEnum):
    """Why a run went without the cache, or some of its calls did. The values are for the log."""

    CLOCK = "the notebook reads a clock"
    PATCHED = "the notebook has changed scikit-learn"
    CONFIGURED = "a library's options or warning filters are not the usual ones"
    UNUSUAL = "a call cannot be repeated exactly"
    FAILED = "the cache met an error"
    SLOWER = "its misses cost more than its hits save"


class CacheNotice(Struct, frozen=True, tag=True):
    """A run sends this the first time that a reason applies."""

    reason: Reason
    example: str = ""


class FitGroup(Struct, frozen=True):
    """A group that a run has made, and for which it was not given a file."""

    name: bytes
    after: tuple[bytes, ...]
    """The run's earlier groups whose results may have chosen its settings."""
    keys: tuple[bytes, ...]
    """Those of its calls, or of the calls inside them, by which it can be asked for."""
    is_search: bool
    """It tries several settings, and so singles out none."""
    calls: bytes = b""
    """From a student's process: a plain description, from which a clean one can make the calls."""
    entries: dict[bytes, memoryview] = {}
    """From a trusted process: the results, by key. They are large, and so decoded as views."""
    step: int = 0
    """The notebook's step that made it."""


class FindFits(Struct, frozen=True, tag=True):
    """Ask for the group that holds a call. The reply is a `FitPack`'s path, or empty."""

    key: bytes
    done: tuple[bytes, ...]
    """The names of the groups that this run has made so far."""
    offer: FitGroup | None = None
    """The call itself, if it may be slow, for a clean process to make now."""
    kind: bytes = b""
    """Is the same for calls that take about as long. Empty if the offer is known to be slow."""


class TakeFits(Struct, frozen=True, tag=True):
    """Ask for the groups that the run has made. They come as the value named ""."""


class MakeFits(Struct, frozen=True, tag=True):
    """Have a clean process make the `calls` of a group, for the next `TakeFits`."""

    calls: bytes
