"""The settings of one comparison, and the faults that every kind of value can have."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from grader.checks.naming import sentence
from grader.checks.verdict import Wrong


@dataclass(frozen=True)
class Tolerance:
    rtol: float = 1e-5
    atol: float = 0.0

    def close(self, found: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Compare entry by entry, on the scale of the right values and never the student's."""
        largest = np.abs(right[np.isfinite(right)]).max(initial=0.0)
        # Where the right value is 0, only rounding error is left to scale with.
        floor = self.rtol * 1e-4 * (largest or 1.0)
        return np.asarray(np.isclose(found, right, self.rtol, max(self.atol, floor), True))

    def same(self, found: np.ndarray, right: np.ndarray) -> bool:
        found, right = np.squeeze(found), np.squeeze(right)
        return found.shape == right.shape and bool(self.close(found, right).all())

    def scaled(self, right: np.ndarray, wrong: np.ndarray) -> "Tolerance":
        """Scale it, so that a mistake such as a rate for a count is matched as strictly."""
        if not (self.atol and wrong.size and right.any()):
            return self
        spread = np.ptp if np.ptp(right) else np.linalg.norm
        return Tolerance(self.rtol, self.atol * min(1.0, float(spread(wrong) / spread(right))))


EXACT = Tolerance(0.0)


@dataclass(frozen=True)
class Comparison:
    name: str
    """What the check calls the value."""
    tolerance: Tolerance
    ordered: bool | None = None
    """Whether the order of rows or entries counts. None leaves that to the evidence."""
    path: str = ""
    """Which entry of the student's value is being compared, such as `['b'][2]`."""

    def entry(self, place: str) -> "Comparison":
        """Go on to one entry. Entries of an entry are in order, unless they show otherwise."""
        name = self.name if self.path else f"an entry of {self.name}"
        return Comparison(name, self.tolerance, self.ordered or None, self.path + place)

    def wrong(self, code: str, fault: str, seen: str, **details: Any) -> Wrong:
        """Make the verdict "NAME FAULT.". Only `seen` may hold anything of the student's."""
        return self.located(
            Wrong(sentence(f"{self.name} {fault}."), seen=seen, code=code, **details)
        )

    def not_right(self, seen: str) -> Wrong:
        hint = "Read the question again beside your code, and print what each step gives."
        return self.wrong("not-right", "is not right", seen, help=hint, named=False)

    def out_of_order(self, seen: str, review: str = "") -> Wrong:
        fault = "has the right entries in another order"
        return self.wrong("other-order", fault, seen, credit=1 / 2, review=review)

    def located(self, wrong: Wrong) -> Wrong:
        if self.path:
            seen = f"at {self.path}: {wrong.verdict.seen}"
            wrong.verdict = replace(wrong.verdict, seen=seen)
        return wrong


def in_doubt(wrong: Wrong, why: str) -> Wrong:
    """Send a fault to a person."""
    wrong.verdict = replace(wrong.verdict, review=why)
    return wrong


def worst(faults: Iterable[Wrong | None]) -> Wrong | None:
    """Choose the fault with the least credit, and among those one that is certain."""
    return min(
        filter(None, faults),
        key=lambda fault: (fault.verdict.credit, bool(fault.verdict.review)),
        default=None,
    )
