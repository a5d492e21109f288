"""Tell the grader, why calls go without the cache, and when the cache slows a run down."""

from collections.abc import Callable

from grader.protocol.fits import CacheNotice, Reason
from grader.runtime.libraries.sklearn.tables import Undescribable

NOTICEABLE_SECONDS = 0.25
"""If the cache has cost a run so much more than it has saved, it may decide about a time limit."""


class _Notices:
    def __init__(self) -> None:
        self.send_to(lambda notice: None)

    def send_to(self, tell: Callable[[CacheNotice], None]) -> None:
        self._tell, self._given, self._net_cost = tell, set[Reason](), 0.0

    def give(self, reason: Reason, example: str = "") -> None:
        """Give each reason once in a run."""
        if reason not in self._given:
            self._given.add(reason)
            self._tell(CacheNotice(reason, example))

    def give_for(self, error: Exception, model: object) -> None:
        if isinstance(error, Undescribable):
            self.give(error.reason, type(model).__name__)
        else:
            self.give(Reason.FAILED, f"{type(model).__name__}: {type(error).__name__}")

    def count_cost(self, seconds: float) -> None:
        """Count time that the cache has taken or, below 0, has saved."""
        self._net_cost += seconds
        if self._net_cost > NOTICEABLE_SECONDS:
            self.give(Reason.SLOWER)

    def forget_savings(self) -> None:
        """What was saved earlier does not pay for a check's call, which has a limit of its own."""
        self._net_cost = max(self._net_cost, 0.0)


NOTICES = _Notices()
