"""What the staff have set for one assignment on the site, as it follows from the log of changes."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple

from grader.model.site import Budget, Change, Excused, Extended, InService, Opening, Publishing


class GivenExtension(NamedTuple):
    until: datetime | None
    by: str
    at: datetime


class FeedbackLeft(NamedTuple):
    hand_ins: int
    next_at: datetime | None
    """When there is one more. None while the budget is full."""


@dataclass
class Arrangements:
    opens_at: datetime | None = None
    budget: Budget | None = None
    published_at: datetime | None = None
    withdrawn_at: datetime | None = None
    """When published marks were last taken back."""
    version: str | None = None
    extensions: dict[int, GivenExtension] = field(default_factory=dict)
    excused: dict[int, bool] = field(default_factory=dict)
    history: list[Change] = field(default_factory=list)

    def take(self, change: Change) -> None:
        self.history.append(change)
        match change.what:
            case Opening(at):
                self.opens_at = at
            case Budget(size) as budget:
                self.budget = budget if size else None
            case Publishing(is_published):
                if self.published_at and not is_published:
                    self.withdrawn_at = change.at
                self.published_at = change.at if is_published else None
            case InService(version):
                self.version = version
            case Extended(people, until):
                given = GivenExtension(until, change.by, change.at)
                self.extensions |= dict.fromkeys(people, given)
            case Excused(person, is_excused):
                self.excused[person] = is_excused


def feedback_left(budget: Budget, asked: Iterable[datetime], now: datetime) -> FeedbackLeft:
    """Spend a budget on feedback that was asked for at these times. It refills one at a time."""
    refill, full_at = timedelta(minutes=budget.refill_minutes), now
    for at, moment in enumerate(sorted(asked)):
        start = max(full_at, moment) if at else moment
        # What was asked for before there was a budget leaves no debt.
        full_at = min(start + refill, moment + budget.size * refill)
    lacking = -((now - full_at) // refill) if full_at > now else 0
    next_at = full_at - (lacking - 1) * refill if lacking else None
    return FeedbackLeft(max(budget.size - lacking, 0), next_at)
