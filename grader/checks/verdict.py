"""What a check concludes."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from grader.checks.mistake_codes import Site

NOT_RIGHT = "The answer is not right."


@dataclass(frozen=True)
class Verdict:
    credit: float = 0.0
    """The share of the check's points."""
    reason: str = ""
    """Always shown, so it holds no value of the reference's or of the student's."""
    seen: str = ""
    """What the student produced. Dropped unless it came from the released data alone."""
    help: str = ""
    note: str = ""
    named: bool = False
    """The cause is known, not only that the answer is wrong."""
    slips: frozenset[str] = frozenset()
    degenerate: bool = False
    """The result is too empty for later answers to be judged on."""
    review: str = ""
    """Why a person should look."""
    error: str = ""
    """The traceback of a fault in the check itself."""
    unsure: bool = False
    """Nothing is known either way, so the answer waits for a person. `review` says why."""
    pictures: tuple[str, ...] = ()
    """What the check had a function draw, as PNG in base64. They are dropped with `seen`."""
    figure: float | None = None
    """What an open-ended task has scored, whatever the credit."""
    below_threshold: bool = False
    """The figure is short of the best threshold, as that of a right answer may be."""
    near: bool = False
    """The value misses the tolerance by little."""
    diagnostics: str = ""
    """For the instructor: the traceback of a check that could not handle this answer."""
    undecided: bool = False
    """It takes the reference to decide, and a released folder has none."""
    code: str = ""
    """Names the mistake, and stays the same when `reason` is reworded."""
    note_code: str = ""
    """The same for `note`."""
    review_code: str = ""
    """The same for `review`."""
    has_fixed_words: bool = True
    """False where a course's check has put something that it computed into its words."""
    raised: str = ""
    """The error that the answer raised when the check used it. It is compared, and never shown."""

    def with_review(self, reason: str, code: str) -> "Verdict":
        """Ask a person, unless one is asked already."""
        return self if self.review else replace(self, review=reason, review_code=code)


PASSED = Verdict(1.0)


class Wrong(AssertionError):
    """Raise it in a check to end with words for the student, and perhaps part of the points."""

    can_be_waived = False
    """It came from `expect`, which can go on past it."""
    mistake: "Mistake | None" = None
    """The known mistake that was found, if it was one."""

    def __init__(
        self,
        reason: str,
        *,
        help: str = "",
        seen: str = "",
        credit: float = 0.0,
        slip: str | Sequence[str] = (),
        review: str = "",
        named: bool = True,
        degenerate: bool = False,
        code: str = "",
    ) -> None:
        if not 0 <= credit <= 1:
            raise ValueError(f"credit is a share of the check's points, from 0 to 1, not {credit}")
        super().__init__(" ".join(filter(None, (reason, seen and f"Seen: {seen}", help))))
        slips = frozenset([slip] if isinstance(slip, str) else slip)
        credit = float(credit)  # NumPy's numbers cannot be stored.
        self.verdict = Verdict(
            credit, reason, seen, help, "", named, slips, degenerate, review, code=code
        )


class Unsure(BaseException):
    """Raise it in a check that did not see or understand the whole answer. A person is then asked.

    It is no `Exception`, so that neither `except Wrong` nor `pytest.raises` can swallow it.
    """

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.verdict = Verdict(review=reason, review_code="unsure", unsure=True)


class OutOfLimits(Unsure):
    """A call did not finish. Its words hold nothing of the student's, so anyone may read them."""

    CODE = "out-of-limits"

    def __init__(self, label: str) -> None:
        super().__init__(
            f"{label} did not finish within the limits when the check used it. "
            "It may never end on other inputs, or only be slow."
        )
        self.verdict = replace(self.verdict, review_code=self.CODE)


class Undecidable(BaseException):
    """The check needs something of the reference's that was not released."""


class CheckFault(BaseException):
    """The check or the reference is at fault, not the student."""


@dataclass(frozen=True)
class Mistake:
    """A known wrong value, with words and credit.

    Mistakes that share a `slip` cost points only the first time.
    """

    value: Any
    text: str
    credit: float = 0.0
    slip: str | Sequence[str] = ()
    help: str = ""
    code: str = ""
    site: Site = field(init=False, repr=False, compare=False)
    """Where it was made, which gives it a code if it has none."""

    def __post_init__(self) -> None:
        caller = sys._getframe(2)
        object.__setattr__(self, "site", Site(caller.f_code, caller.f_lasti))
        self.found()

    def wrong_value(self) -> Any:
        """Give the value. One that is costly may have been given as a function of no arguments."""
        return self.value() if callable(self.value) else self.value

    def found(self, seen: str = "") -> Wrong:
        wrong = Wrong(
            self.text, help=self.help, seen=seen, credit=self.credit, slip=self.slip, code=self.code
        )
        wrong.mistake = self
        return wrong


Mistakes = Sequence[Mistake]
