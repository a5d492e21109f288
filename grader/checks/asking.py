"""`or_ask`: checks whose failure is no proof of a wrong answer."""

import contextlib
from collections.abc import Callable, Iterator

from grader.checks.objects.raised import Raised
from grader.checks.verdict import Unsure, Wrong


@contextlib.contextmanager
def or_ask(
    why: str, *, errors: bool = False, unless: Callable[[], bool] = lambda: False
) -> Iterator[None]:
    """Send the answer to a person, with this reason, where `expect` would mark it down.

    An error in the student's own code is still a wrong answer, unless `errors` is set. So is any
    difference, if `unless` then finds that the student did not use the freedom.
    """
    try:
        yield
    except Wrong:
        if unless():
            raise
        raise Unsure(f"The answer differs from the reference's. {why}") from None
    except Exception as error:
        if errors and isinstance(error, Raised) and not error.verdict.error:
            raise Unsure(
                f"The answer raises an error where the reference does not. {why}"
            ) from None
        raise
