"""Decide which marks may be written to an LMS. `grader push` and the site's outbox both ask here.

Only a final mark goes out, so missing work never becomes a zero. A late penalty is taken once.
A grade that a teacher gave in the LMS stays, until the instructor says to replace it.
"""

from collections.abc import Iterable

_NOT_FINAL = {
    "needs_review": "still waiting for `grader review`",
    "unreadable": "the submission is unreadable",
    "missing": "nothing was handed in",
    "excused": "excused",
}


def why_not_final(status: str, score: float | None) -> str:
    """Give the reason why a mark cannot go out, or nothing if it can."""
    if status == "graded" and score is not None:
        return ""
    return _NOT_FINAL.get(status, "grading failed")


def points_to_send(score: float, penalty: float, *, lms_deducts: bool) -> float:
    """Give our late penalty back where the LMS will take its own."""
    return round(score + penalty * lms_deducts, 2)


def may_replace(shown: float | None, last_sent: float | None, also_ours: Iterable[float]) -> bool:
    """Tell whether the grade in the LMS is as we left it, or is another of our own.

    None is no grade. One that we sent and that is gone was taken away by a person.
    """
    if shown is None:
        return last_sent is None
    return any(is_same_grade(shown, each) for each in (last_sent, *also_ours) if each is not None)


def is_same_grade(shown: float | None, points: float) -> bool:
    """Compare grades as far as an LMS keeps them: it rounds, and adds its deductions back."""
    return shown is not None and abs(shown - points) < 0.00501
