"""Tell the grader, for its log, why calls go without the cache."""

from collections.abc import Callable

from grader.protocol.fits import CacheNotice, Reason
from grader.runtime.libraries.sklearn.tables import Undescribable


class _Notices:
    def __init__(self) -> None:
        self.send_to(lambda notice: None)

    def send_to(self, tell: Callable[[CacheNotice], None]) -> None:
        self._tell, self._given = tell, set[Reason]()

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


NOTICES = _Notices()
