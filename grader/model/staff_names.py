"""The names that stand under marks and changes."""

import getpass
from contextlib import suppress

from grader.errors import GraderError
from grader.model.facts import SAVED, SETTINGS

MAX_NAME = 60


def login_name() -> str:
    """Name whoever runs a command."""
    with suppress(KeyError, OSError):  # A container's user may have no name.
        return getpass.getuser()
    return "instructor"


def checked_name(given: str) -> str:
    name = " ".join(given.split())
    if not (0 < len(name) <= MAX_NAME and name.isprintable()) or name in (SETTINGS, SAVED):
        raise GraderError(
            f'{given!r} is not a name. Give up to {MAX_NAME} characters, as in "Bo Li".'
        )
    return name
