"""Remember an error that keeps coming back, for the staff's pages."""

import time

LASTS_SECONDS = 45.0
"""What failed is tried again sooner than this, so an older error is over."""


class Trouble:
    def __init__(self) -> None:
        self._words, self._until = "", 0.0

    @property
    def words(self) -> str:
        return self._words if time.monotonic() < self._until else ""

    def note(self, words: str) -> None:
        self._words, self._until = words, time.monotonic() + LASTS_SECONDS
