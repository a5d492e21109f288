"""What a session has in place of the fit cache, where the assignment does not use scikit-learn.

To import scikit-learn takes longer than all else in a small notebook. If a student imports it all
the same, each fit is real, and is recorded as usual.
"""

from grader.protocol.fits import FitGroup


class NoFitCache:
    step = 0
    saved_seconds = 0.0

    def start(self, *how: object) -> None:
        pass

    def stop(self, reason: object) -> None:
        pass

    def count_afresh(self) -> None:
        pass

    def take(self) -> list[FitGroup]:
        return []

    def make(self, calls: bytes) -> None:
        pass
