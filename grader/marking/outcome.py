"""What judging a notebook comes to."""

import re
from dataclasses import dataclass, replace

from grader.checks.verdict import Verdict
from grader.model.produced import Produced
from grader.model.rubric import Check
from grader.protocol.messages import Failure
from grader.protocol.recording import Recording


@dataclass(frozen=True)
class Observed:
    """What an answer produced, as far as one check saw."""

    digests: tuple[str, ...] = ()
    """One for each run that bears on the mark."""
    is_whole: bool = True
    """False where another answer could look the same, and deserve another mark."""
    produced: tuple[Produced, ...] = ()
    calls: int = 0
    tried: frozenset[str] = frozenset()
    """The names by which the check reached what it used."""

    def also(self, other: "Observed") -> "Observed":
        """Add what another run of the same answer produced. None of that is shown."""
        digests = tuple(dict.fromkeys(self.digests + other.digests))
        return replace(self, digests=digests, is_whole=self.is_whole and other.is_whole)


@dataclass(frozen=True)
class CheckOutcome:
    """A check's verdict, with where the answer was read and what stopped it."""

    verdict: Verdict
    at: int = -1
    """The step after which the answer was read."""
    unanswered: bool = False
    failure: Failure | None = None
    """What stopped the answer."""
    crashed: bool = False
    """The verdict tells of an error in the notebook's own run, not of anything the check did."""
    blocked: bool = False
    """The fault lies in an earlier step."""
    made_up: bool = False
    """A degenerate result, with none of the fitting that it should come from."""
    faults: tuple[Verdict, ...] = ()
    """Each fault that the check found, before any was forgiven."""
    read_in_doubt: bool = False
    """The notebook holds other answers too, so a person looks even if this one is right."""
    read: frozenset[str] = frozenset()
    """What the check looked at in the student's notebook."""
    steps_read: frozenset[int] = frozenset()
    """The steps after which it looked."""
    on_own_results: bool = False
    """The check judged it on earlier results of the student's that differ from the reference's."""
    unforgiven: Verdict | None = None
    """The verdict before a slip was forgiven, since an earlier answer had paid for it."""
    observed: Observed = Observed()

    @property
    def error(self) -> str:
        """Give the error that stopped the answer, in its run or in a call, less any numbers."""
        failure = self.failure if self.crashed else None
        words = f"{failure.kind}: {failure.message}" if failure else self.verdict.raised
        return re.sub(r"0x\w+|\d+", "", words)

    @property
    def lacks_a_name(self) -> bool:
        return self.crashed and self.failure is not None and self.failure.kind == "NameError"

    @property
    def has_a_result(self) -> bool:
        """Tell whether the hidden data has anything to say of its mark, or of its group."""
        return bool(self.verdict.credit) or not (self.unanswered or self.error)

    @property
    def lost(self) -> bool:
        return self.verdict.credit < 1

    @property
    def faulty(self) -> bool:
        """Tell whether it lost for anything but thresholds, which may lie above the reference."""
        by_thresholds = self.faults and all(fault.below_threshold for fault in self.faults)
        return self.lost and not by_thresholds


Outcomes = dict[Check, CheckOutcome]


@dataclass(frozen=True)
class MarkedNotebook:
    """A run of a notebook, and the outcome of each check."""

    recording: Recording
    """The notebook's own run, with nothing of the reference's put in."""
    outcomes: Outcomes
