"""Near a time limit, a run ends as it would without the fit cache. No clock is read here.

The process is a stand-in. Each step costs a set time, less what its hits save or plus what its
misses add, and the stand-in reports what a real process would.
"""

import types
from typing import NamedTuple

from hypothesis import example, given, settings
from hypothesis import strategies as st

from grader.notebook.plan import Plan, Step
from grader.protocol.fits import Reason
from grader.protocol.messages import Call, Done
from grader.sandbox.file_run import FileRun
from grader.sandbox.process import Stopped
from grader.sandbox.sandbox import Job

LIMIT = 10


class Work(NamedTuple):
    seconds: int
    change: int
    """What the cache adds: below 0 for hits, and above for misses."""


class StandIn:
    def __init__(self, job, steps, call, folder):
        self._has_cache, self._steps, self._call = job.fits is not None, steps, call
        self.seconds, self.cache_notices = 0, set()
        self.home = types.SimpleNamespace(folder=folder)

    def ask(self, request, seconds, *rest):
        if isinstance(request, Call):
            work, seconds = self._call, request.seconds
        else:
            work = Work(0, 0) if request.skip else self._steps[request.index]
        change = max(work.change, -work.seconds) if self._has_cache else 0
        if change > 0:
            self.cache_notices.add(Reason.SLOWER)
        if work.seconds + change > seconds:
            raise Stopped("it ran out of time", out_of_time=True)
        self.seconds += work.seconds + change
        return Done(saved_seconds=max(-change, 0))

    def check_limits(self):
        pass

    close = check_limits


def failures(steps, call, fits, folder):
    """Give how each step, and then a check's call, has ended."""
    cells = tuple(Step(at + 1, 0, "work()", True, given=False) for at in range(len(steps)))
    plan = Plan(cells, (), (), False, False)
    sandbox = types.SimpleNamespace(
        closed=False, start=lambda job: StandIn(job, steps, call, folder)
    )
    job = Job(seconds=LIMIT, call_seconds=LIMIT, fits=fits)
    run = FileRun(sandbox, job, plan, "", {}, None)
    replies = [*run.execute().steps, run.call(Call(0, b"id", "work", 0, b""), [], None)]
    return [reply.failure for reply in replies]


WORK = st.builds(Work, st.integers(0, 12), st.integers(-12, 3))


@settings(derandomize=True, deadline=None, database=None, max_examples=200)
@given(st.lists(WORK, min_size=1, max_size=4), WORK)
@example([Work(11, -11)], Work(0, 0))
@example([Work(9, 2)], Work(0, 0))
@example([Work(4, 2), Work(5, 0)], Work(0, 0))
@example([Work(1, 0)], Work(11, -11))
@example([Work(1, 0)], Work(9, 2))
def test_the_same_steps_and_calls_are_stopped_in_the_same_words(tmp_path_factory, steps, call):
    folder = tmp_path_factory.getbasetemp()
    without = failures(steps, call, None, folder)
    assert failures(steps, call, "a cache", folder) == without
    assert any(without) == (sum(step.seconds for step in steps) > LIMIT or call.seconds > LIMIT)
