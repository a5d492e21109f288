"""The threads that keep a service going: graders, a watcher of the course, and a clerk."""

import contextlib
import math
import threading
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from functools import partial

from grader.errors import GraderError
from grader.log import suppress_and_log
from grader.model.course import course_settings
from grader.results.background import write_when_quiet
from grader.service import jobs, slip_days
from grader.service.desk import Desk
from grader.service.queue import Job
from grader.service.service import Service, jobs_of
from grader.service.trouble import words_for
from grader.service.workbench import Workbench
from grader.store.site import hand_ins

TICK_SECONDS = 1.0
LONGEST_PAUSE_SECONDS = 30.0
KEPT_WARM = 2
"""The engines of this many assignments, those due next, are always ready."""
IDLE_SECONDS = 1800.0
"""The others' are closed after this long without use."""
STOP_SECONDS = 20.0


@contextlib.contextmanager
def staffed(service: Service) -> Iterator[None]:
    """Grade in the background. What is not done when this is left is done at the next start."""
    staff = _Staff(service)
    try:
        staff.start()
        yield
    finally:
        staff.stop()


class _Staff:
    def __init__(self, service: Service) -> None:
        self._service, self._stopping = service, service.workshop.stopping
        self._threads: list[threading.Thread] = []
        self._to_retry: list[tuple[float, Job]] = []
        self._retrying = threading.Lock()
        self._written: set[str] = set()
        self._checked: set[str] = set()
        self._allowance = 0
        """The slip days that were last counted with."""

    def start(self) -> None:
        service = self._service
        with service.store.reading() as connection:
            for hand_in in hand_ins.unfinished(connection):
                if hand_in.assignment in service.benches:
                    service.queue.add(*jobs_of(hand_in))
        for _ in range(service.jobs + 1):
            self._run(self._grade)
        self._run(lambda: self._repeat(self._watch))
        self._run(lambda: self._repeat(self._keep_books))

    def stop(self) -> None:
        self._stopping.set()
        self._service.queue.close()
        end = time.monotonic() + STOP_SECONDS
        for thread in self._threads:
            while thread.is_alive() and time.monotonic() < end:
                self._close_engines()  # That ends the runs, also in an engine that was opening.
                thread.join(0.1)
        self._close_engines()
        with suppress_and_log("Slip days are counted at the next start", GraderError):
            self._count_slip_days()
        for desk in self._service.desks.values():
            if desk.opened_book:
                desk.book.write_all()

    def _close_engines(self) -> None:
        for bench in self._service.benches.values():
            bench.cool(at_once=True)

    def _run(self, work: Callable[[], None]) -> None:
        self._threads.append(threading.Thread(target=work, daemon=True))
        self._threads[-1].start()

    def _repeat(self, chore: Callable[[], None]) -> None:
        while not self._stopping.is_set():
            with self._reported(None):
                chore()
            self._stopping.wait(TICK_SECONDS)

    @contextlib.contextmanager
    def _reported(self, desk: Desk | None) -> Iterator[None]:
        """Go on after any error. It is told once, and shown on the staff's pages while it lasts."""
        place = desk or self._service
        try:
            yield
        except Exception as error:
            words = words_for(error)
            if words and place.trouble.note(words) and not self._stopping.is_set():
                self._service.workshop.tell(f"{words}\nNo hand-in is lost. This is tried again.")

    def _grade(self) -> None:
        queue = self._service.queue
        while job := queue.take():
            bench, is_done = self._service.benches[job.hand_in.assignment], False
            with self._reported(bench.desk):
                jobs.do(job, bench)
                is_done = True
            if not is_done:
                self._retry_later(job, bench)
            queue.finish(job)

    def _retry_later(self, job: Job, bench: Workbench) -> None:
        job.failures += 1
        pause = min(2.0 ** min(job.failures - 1, 10) - 1, LONGEST_PAUSE_SECONDS)
        with self._retrying:
            self._to_retry.append((time.monotonic() + pause, job))
        if bench.workshop.scheduler:  # New engines make a new connection.
            with self._reported(bench.desk):
                bench.cool()

    def _watch(self) -> None:
        """Try edits, and have engines ready where students are at work. This may take long."""
        benches = list(self._service.benches.values())
        current = (e for e in benches if e.desk.is_open and not e.desk.is_published)
        kept_warm = sorted(current, key=lambda each: _urgency(each.desk))[:KEPT_WARM]
        for bench in benches:
            desk = bench.desk
            if self._stopping.is_set():
                return
            with self._reported(desk):
                if bench in kept_warm or desk.is_wanted:
                    with bench.version().engines():
                        desk.is_wanted = False
                elif desk.version and time.monotonic() > desk.version.used_at + IDLE_SECONDS:
                    bench.cool()
            with self._reported(desk):
                if desk.version or desk.is_open:
                    bench.look_for_edits(self._service.desks)
                if desk.version and desk.name not in self._checked:
                    bench.queue_what_is_behind()
                    self._checked.add(desk.name)
                if desk.version and desk.version.is_warm and bench.lacks_absent_rows:
                    bench.add_absent_rows()

    def _keep_books(self) -> None:
        service, now = self._service, time.monotonic()
        with self._retrying:
            service.queue.add(*(job for at, job in self._to_retry if at <= now))
            self._to_retry = [each for each in self._to_retry if each[0] > now]
        for name, desk in service.desks.items():
            if desk.opened_book and name not in self._written:
                self._written.add(name)
                self._run(partial(write_when_quiet, desk.book, self._stopping))
        service.catch_up()
        self._count_slip_days()

    def _count_slip_days(self) -> None:
        home, desks = self._service.home, self._service.desks
        allowance = course_settings(home.course).slip_days
        changes = {each: each.lateness_changes for each in desks.values() if each.opened_book}
        is_due = any(desk.lateness_counted != number for desk, number in changes.items())
        if allowance != self._allowance or (allowance and is_due):
            slip_days.count(home, desks)
        self._allowance = allowance
        for desk, number in changes.items():
            desk.lateness_counted = number


def _urgency(desk: Desk) -> tuple[bool, float]:
    """Sort what is due soonest first, and what is past its time last."""
    deadline = desk.deadline
    ahead = (deadline.moment - datetime.now(UTC)).total_seconds() if deadline else math.inf
    return ahead < 0, abs(ahead)
