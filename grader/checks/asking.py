"""`or_ask`: checks whose failure is no proof of a wrong answer."""

import contextlib
from collections.abc import Iterator

from grader.checks.objects.raised import Raised
from grader.checks.verdict import Unsure, Wrong

_PLAIN_SLIPS = ("complement", "in-percent", "not-in-percent", "transposed")
"""No other folds or way to fit a model lead to these, as they may to a sign or a constant."""


@contextlib.contextmanager
def or_ask(why: str, *, errors: bool = False, slips: bool = True) -> Iterator[None]:
    """Send the answer to a person, with this reason, where `expect` would mark it down.

    An error in the student's own code is still a wrong answer, unless `errors` is set. Without
    `slips`, so are the right numbers transposed, in percent or taken from 1.
    """
    try:
        yield
    except Wrong as wrong:
        if not slips and wrong.verdict.code.split(":")[0] in _PLAIN_SLIPS:
            raise
        raise Unsure(f"The answer differs from the reference's. {why}") from None
    except Exception as error:
        if errors and isinstance(error, Raised) and not error.verdict.error:
            raise Unsure(
                f"The answer raises an error where the reference does not. {why}"
            ) from None
        raise
