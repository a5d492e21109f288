"""What a notebook's process and the grader say to each other about the fit cache.

A call is named by the SHA-256 of its description. The first half is its *key*, by which it is
looked up. The second half is stored nowhere, so only a process that can describe the call has it.
A *group* is the calls that one place in a notebook makes in a row, such as one search. Its name
is made of its calls' second halves, in any order, and so is proof of having made them all.
"""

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
    entries: dict[bytes, bytes] = {}
    """From a trusted process: the results, by key."""
    step: int = 0
    """The notebook's step that made it."""


class FindFits(Struct, frozen=True, tag=True):
    """Ask for the group that holds a call. The reply is a `FitPack`'s path, or empty."""

    key: bytes
    done: tuple[bytes, ...]
    """The names of the groups that this run has made so far."""
    offer: FitGroup | None = None
    """The call itself, if it is slow, for a clean process to make now."""


class TakeFits(Struct, frozen=True, tag=True):
    """Ask for the groups that the run has made. They come as the value named ""."""


class MakeFits(Struct, frozen=True, tag=True):
    """Have a clean process make the `calls` of a group, for the next `TakeFits`."""

    calls: bytes
