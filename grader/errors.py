"""The errors that a user is meant to read."""

from collections.abc import Iterable


class GraderError(Exception):
    """The call or the course is wrong. The message names the file and the repair."""


class Unreadable(Exception):
    """A submission holds nothing that can be run. The message is for the student."""


def some(names: Iterable[str], most: int = 10) -> str:
    """List the first few names for a message, and count the rest."""
    every = list(names)
    rest = f" and {len(every) - most} more" if len(every) > most else ""
    return ", ".join(every[:most]) + rest
