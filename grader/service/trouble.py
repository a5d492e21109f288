"""Remember errors that keep coming back, for the staff's pages."""

import time

LASTS_SECONDS = 45.0
"""What failed is tried again sooner than this, so an older error is over."""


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
