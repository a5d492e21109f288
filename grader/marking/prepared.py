"""All that it takes to grade an assignment, as plain data that can be stored or sent."""

import hashlib
import sys

from msgspec import Struct

from grader.files import Content
from grader.marking.dependencies import Dependencies
from grader.model.rubric import Check
from grader.model.settings import Limits
from grader.notebook.file import Notebook
from grader.protocol import wire
from grader.protocol.messages import Done
from grader.protocol.recording import Recording


class ReferenceRun(Struct, frozen=True):
    """One set of data files, and what the reference made of it."""

    key: str
    """Names its fit cache."""
    files: dict[str, Content]
    recording: Recording
    seconds: float
    """The reference's running time without a fit cache."""
    calls: dict[bytes, Done] = {}
    """The reference's replies to the calls that checks are known to make."""


class Reach(Struct, frozen=True):
    """How much a check looks at in a right answer. In a wrong one it may stop short of that."""

    names: tuple[str, ...] = ()
    calls: int = 0


class PreparedAssignment(Struct, frozen=True, kw_only=True):
    """An assignment with its checks collected and its reference run."""

    name: str
    title: str
    seed: int
    limits: Limits
    starter: Notebook
    check_files: dict[str, bytes]
    checks: tuple[Check, ...]
    watched: tuple[str, ...] | None
    """The variables that checks read."""
    dependencies: Dependencies
    reference_runs: tuple[ReferenceRun, ...]
    """The released one, then the hidden one if there is any."""
    digest: str
    markers: tuple[str, str] | None
    built_in_credit: bool
    follow_through: bool
    before_each_cell: str
    call_seconds: float
    """The time limit of all the calls that one check makes."""
    computed: tuple[dict[str, int], ...]
    """For each region, what the reference works out from the data. See `typed_in.py`."""
    hide_before_each_cell: bool = False
    hand_in: tuple[str, ...] = ()
    """The files that students hand in besides their code."""
    reach: dict[str, Reach] = {}
    """By the check's id."""
    libraries: tuple[str, ...] = ("sklearn",)
    """They are imported ahead of every run, with the starter's own imports."""
    may_cache_fits: bool = True
    """False in a released folder if the fit cache was seen to change the reference's result."""
    has_reference: bool = True
    """False where the reference's code was taken out, so that it cannot answer new calls."""

    @property
    def points(self) -> float:
        return round(sum(check.points for check in self.checks), 6)

    @property
    def seconds(self) -> float:
        """Give the time limit of one run."""
        return self.limits.seconds or max(
            60.0, 4 * max(each.seconds for each in self.reference_runs)
        )


def pack(value: PreparedAssignment | ReferenceRun) -> bytes:
    content = wire.encode(value)
    return hashlib.sha256(content).digest() + content


def unpack_prepared(content: bytes) -> PreparedAssignment:
    """Read what `pack` wrote. Raises `WireError` if it is damaged."""
    return wire.decode(_verified(content), PreparedAssignment, sys.maxsize)


def unpack_reference_run(content: bytes) -> ReferenceRun:
    return wire.decode(_verified(content), ReferenceRun, sys.maxsize)


def _verified(content: bytes) -> memoryview:
    body = memoryview(content)[32:]
    if hashlib.sha256(body).digest() != content[:32]:
        raise wire.WireError("wrong checksum")
    return body
