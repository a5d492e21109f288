"""The order in which hand-ins are graded. It is rebuilt from the store at each start.

Students take turns, and each has one job at a time. A job that is less urgent enters the line
as if it had come later, so it still gets its turn. Only bulk work can wait for ever.
"""

import bisect
import itertools
import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum

from grader.model.site import HandIn

MARK_DELAY_SECONDS = 600.0
SUPERSEDED_DELAY_SECONDS = 1200.0


class Kind(IntEnum):
    FEEDBACK = 0
    MARK = 1
    REGRADE = 2
    TRIAL = 3
    """A run with edited checks, which changes no mark."""


@dataclass
class Job:
    kind: Kind
    hand_in: HandIn
    is_superseded: bool = field(default=False, compare=False)
    failures: int = field(default=0, compare=False)
    errors: int = field(default=0, compare=False)
    """How many of its failures were runs that ended in a fault of ours."""

    @property
    def delay(self) -> float:
        if self.kind >= Kind.REGRADE:
            return math.inf
        return SUPERSEDED_DELAY_SECONDS * self.is_superseded + MARK_DELAY_SECONDS * self.kind


@dataclass
class _Team:
    since: float
    """When it began to wait for its next turn."""
    jobs: list[Job] = field(default_factory=list)
    running: Job | None = None
    turn: tuple[float, int, str] | None = None


class Queue:
    def __init__(self, cores: int, clock: Callable[[], float] = time.monotonic) -> None:
        """Up to `cores` jobs run at once, and one more if a student waits behind other work."""
        self._cores, self._clock = cores, clock
        self._teams: dict[str, _Team] = {}
        self._line: list[tuple[float, int, str]] = []
        self._running: list[Job] = []
        self._order = itertools.count()
        self._changed = threading.Condition()
        self._closed = False

    def add(self, *jobs: Job) -> None:
        """Add those that are not waiting already."""
        with self._changed:
            for job in jobs:
                team = self._teams.setdefault(job.hand_in.team, _Team(self._clock()))
                if any((e.kind, e.hand_in.key) == (job.kind, job.hand_in.key) for e in team.jobs):
                    continue
                # Time spent on less urgent work earns no place ahead of those who wait.
                if job.delay < min((each.delay for each in team.jobs), default=math.inf):
                    team.since = self._clock()
                for other in team.jobs:
                    if other.hand_in.assignment == job.hand_in.assignment:
                        other.is_superseded |= other.hand_in.key < job.hand_in.key
                        job.is_superseded |= job.hand_in.key < other.hand_in.key
                team.jobs.append(job)
                self._line_up(job.hand_in.team)
            self._changed.notify_all()

    def take(self) -> Job | None:
        """Wait for the next job. Gives None once the queue is closed."""
        with self._changed:
            self._changed.wait_for(lambda: self._closed or self._may_start())
            if self._closed:
                return None
            team = self._teams[self._line.pop(0)[2]]
            team.turn, team.running = None, team.jobs.pop(0)
            self._running.append(team.running)
            return team.running

    def finish(self, job: Job) -> None:
        with self._changed:
            team = self._teams[job.hand_in.team]
            team.running, team.since = None, self._clock()
            self._running.remove(job)
            self._line_up(job.hand_in.team)
            self._changed.notify_all()

    def place_of(self, hand_in: HandIn) -> int:
        """Count the students who go before this one's next job. It is 0 while that runs."""
        with self._changed:
            team = self._teams.get(hand_in.team)
            return bisect.bisect_right(self._line, team.turn) if team and team.turn else 0

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def _may_start(self) -> bool:
        if not self._line or len(self._running) > self._cores:
            return False
        if len(self._running) < self._cores:
            return True
        is_awaited = self._teams[self._line[0][2]].jobs[0].delay == 0
        return is_awaited and any(each.delay for each in self._running)

    def _line_up(self, name: str) -> None:
        team = self._teams[name]
        team.jobs.sort(key=lambda job: (job.delay, job.kind, -job.hand_in.key))
        if team.running:
            return
        if not team.jobs:
            del self._teams[name]
            return
        moment = team.since + team.jobs[0].delay
        if team.turn and team.turn[0] == moment:
            return
        if team.turn:
            del self._line[bisect.bisect_left(self._line, team.turn)]
        team.turn = moment, next(self._order), name
        bisect.insort(self._line, team.turn)
