"""`or_ask`: checks whose failure is no proof of a wrong answer."""

import contextlib
from collections.abc import Iterator

from grader.checks.verdict import Unsure, Wrong


@contextlib.contextmanager
def or_ask(why: str) -> Iterator[None]:
    """Send the answer to a person, with this reason, where `expect` would mark it down.

    An error in the student's own code is still a wrong answer.
    """
    try:
        yield
    except Wrong:
        raise Unsure(f"The answer differs from the reference's. {why}") from None
