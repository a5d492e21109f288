"""Remember errors that keep coming back, for the staff's pages."""

import time
import traceback

from grader.errors import GraderError

LASTS_SECONDS = 45.0
"""What failed is tried again sooner than this, so an older error is over."""


def words_for(error: Exception) -> str:
    """Give an expected error's message, and any other's traceback."""
    is_expected = isinstance(error, GraderError | OSError)
    return str(error) if is_expected else "".join(traceback.format_exception(error))


class Trouble:
    def __init__(self) -> None:
        self._until: dict[str, float] = {}

    @property
    def words(self) -> str:
        """Give the latest error that is not over."""
        lasting = self._lasting()
        return max(lasting, key=lasting.__getitem__, default="")

    def note(self, words: str) -> bool:
        """Tell whether this error is new. Several may take turns, as on a full disk."""
        lasting = self._lasting()
        self._until = lasting | {words: time.monotonic() + LASTS_SECONDS}
        return words not in lasting

    def _lasting(self) -> dict[str, float]:
        return {words: end for words, end in self._until.items() if time.monotonic() < end}
