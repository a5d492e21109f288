"""Log what the grader passes over. `--verbose` shows it.

Only the trusted side logs, and only for the person who ran the command. No line holds a token.
"""

import logging
from types import TracebackType

log = logging.getLogger("grader")
# A student who sets up logging in their notebook is not asking for the lines of `feedback()`.
log.setLevel(log.level or logging.WARNING)


class suppress_and_log:
    """Go on after these errors, as `contextlib.suppress` does, and log what that leads to."""

    def __init__(self, outcome: str, *errors: type[BaseException]) -> None:
        self._outcome, self._errors = outcome, errors

    def __enter__(self) -> None:
        return None

    def __exit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> bool:
        if isinstance(error, self._errors):
            log.info("%s (%s: %s)", self._outcome, type(error).__name__, error, stacklevel=2)
        return isinstance(error, self._errors)
