"""The service behind a course's site: it takes hand-ins, and has them graded."""

import contextlib
import hashlib
import secrets
import threading
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from grader.cache.store import open_cache
from grader.errors import GraderError
from grader.grading.batch import require_dask
from grader.grading.parallel import cores
from grader.grading.starting import start_sandbox
from grader.model.assignment import assignment_names
from grader.model.report import Report
from grader.model.site import Change, Excused, Extended, HandIn, Noted, Person, What
from grader.results.term import require_current_count
from grader.sandbox.selftest import NotConfined
from grader.service.arrangements import FeedbackLeft, feedback_left
from grader.service.desk import Desk
from grader.service.home import Home
from grader.service.queue import Job, Kind, Queue
from grader.service.slip_days import deadlines_in_service
from grader.service.trouble import Trouble
from grader.service.version import Workshop
from grader.service.workbench import Workbench
from grader.store.site import hand_ins, people
from grader.store.site.database import SiteStore


class Service:
    """Any thread may use it. `grader.service.staffing` has the threads that work its queue off."""

    def __init__(
        self, store: SiteStore, workshop: Workshop, jobs: int, only: Sequence[str] = ()
    ) -> None:
        """With `only`, the course's other assignments are left out."""
        self.store, self.workshop, self.home, self.jobs = store, workshop, workshop.home, jobs
        self.address = ""
        """What the site's links begin with."""
        self.queue = Queue(jobs)
        self.benches: dict[str, Workbench] = {}
        self.trouble = Trouble()
        self.history: list[Change] = []
        self._only, self._last_change = only, 0
        self._catching_up, self._receiving = threading.RLock(), threading.Lock()
        self.catch_up()

    @property
    def desks(self) -> dict[str, Desk]:
        return {name: bench.desk for name, bench in self.benches.items()}

    def catch_up(self) -> None:
        """Take in the changes that have been logged, by any process, and new assignments."""
        with self._catching_up:
            for number, change in self.store.changes(self._last_change):
                self._last_change = number
                self.history.append(change)
                if bench := self.benches.get(change.assignment):
                    bench.desk.arrangements.take(change)
                elif isinstance(change.what, Noted):  # There may be new students.
                    for each in self.benches.values():
                        each.lacks_absent_rows = True
            names = {*assignment_names(self.home.course), *(e.assignment for e in self.history)}
            for name in sorted(set(self._only or names) - {"", *self.benches}):
                desk = Desk(self.home, name)
                for change in (each for each in self.history if each.assignment == name):
                    desk.arrangements.take(change)
                bench = Workbench(desk, self.store, self.queue, self.workshop, self.change)
                self.benches = dict(sorted({**self.benches, name: bench}.items()))

    def change(self, what: What, by: str, assignment: str = "") -> None:
        """Store a change with a name and the time, and put it into effect."""
        self.store.note(what, by, assignment)
        self.catch_up()
        if isinstance(what, Extended | Excused) and (desk := self.desks[assignment]).has_results:
            with self.store.reading() as connection:
                keys = what.people if isinstance(what, Extended) else (what.person,)
                students = list(filter(None, (people.by_key(connection, key) for key in keys)))
            desk.store_arrangements_of(students)

    def receive(self, desk: Desk, sender: Person, file_name: str, content: bytes) -> HandIn:
        """Store a hand-in, and give its receipt. The same file again is the same attempt."""
        at, digest = datetime.now(UTC), hashlib.sha256(content).hexdigest()
        # Ahead of the locks: this may wait for the results, and no other receipt should.
        after_publishing = self._could_see_a_mark(desk, sender)
        with self._receiving:
            with self.store.writing() as connection:
                team = people.team_of(connection, sender)
                own, *theirs = (hand_ins.of_person(connection, each, desk.name) for each in team)
                last = own[-1] if own else None
                if last and last.digest == digest and all(e[-1:] == [last] for e in theirs):
                    return last
                left = self.feedback_left(desk, own)
                latest = [
                    each[-1].at + timedelta(microseconds=1) for each in (own, *theirs) if each
                ]
                hand_in = HandIn(
                    receipt=secrets.token_hex(12),
                    assignment=desk.name,
                    sender=sender.key,
                    team=sender.team,
                    at=max([at, *latest]),
                    file_name=file_name,
                    digest=digest,
                    after_publishing=after_publishing,
                    feedback_asked_at=at if left is None or left.hand_ins else None,
                )
                hand_in = hand_ins.add(connection, hand_in, team, content)
            self.queue.add(*jobs_of(hand_in))
        return hand_in

    def _could_see_a_mark(self, desk: Desk, sender: Person) -> bool:
        if not (desk.is_published or desk.arrangements.withdrawn_at):
            return False
        with self.store.reading() as connection:
            team = people.team_of(connection, sender)
            attempts = [hand_ins.of_person(connection, each, desk.name) for each in team]
        return any(map(desk.has_shown_a_mark_to, team, attempts))

    def ask_for_feedback(self, desk: Desk, asker: Person, hand_in: HandIn) -> None:
        """Spend the budget on an attempt that came while it was empty, if some is back."""
        now = datetime.now(UTC)
        with self.store.writing() as connection:
            own = hand_ins.of_person(connection, asker, desk.name)
            if hand_ins.by_key(connection, hand_in.key).feedback_asked_at:
                return
            if (left := self.feedback_left(desk, own)) and not left.hand_ins:
                return
            hand_ins.update(connection, hand_in.key, feedback_asked_at=now)
        self.queue.add(Job(Kind.FEEDBACK, replace(hand_in, feedback_asked_at=now)))

    @staticmethod
    def feedback_left(desk: Desk, attempts: Sequence[HandIn]) -> FeedbackLeft | None:
        """Give None where there is no budget."""
        if (budget := desk.arrangements.budget) is None:
            return None
        asked = filter(None, (each.feedback_asked_at for each in attempts))
        return feedback_left(budget, asked, datetime.now(UTC))

    def published_marks(self, name: str) -> list[tuple[Person, Report]]:
        """Give the marks that students may see. Raises while slip days are being counted."""
        desk = self.desks[name]
        if not (desk.is_published and desk.has_results):
            return []
        require_current_count(desk.book, deadlines_in_service(self.desks))
        with self.store.reading() as connection:
            last = hand_ins.last_of_each(connection, name)
            students = people.students(connection)
        marks = ((each, desk.published_mark(each, last.get(each.key))) for each in students)
        return [(person, mark) for person, mark in marks if mark]


def jobs_of(hand_in: HandIn) -> list[Job]:
    wanted = {Kind.FEEDBACK: hand_in.awaits_feedback, Kind.MARK: hand_in.graded_with is None}
    return [Job(kind, hand_in) for kind, is_wanted in wanted.items() if is_wanted]


@contextlib.contextmanager
def open_service(
    home: Home,
    *,
    database: str = "",
    scheduler: str | None = None,
    jobs: int | None = None,
    only: Sequence[str] = (),
    tell: Callable[[str], None] = lambda text: None,
) -> Iterator[Service]:
    """Open a course's service. Raises `GraderError` unless notebooks can be run confined."""
    with home.held(), home.open_store(database) as store, open_cache() as cache:
        workshop = Workshop(home, cache, scheduler, tell, threading.Event())
        if scheduler is None:
            _require_confinement(workshop)
        else:  # Each worker tests its own confinement.
            require_dask()
            from grader.grading import dask

            with dask.connect(scheduler, tell) as client:
                jobs = jobs or max(sum(client.nthreads().values()), cores())
        yield Service(store, workshop, jobs or cores(), only)


def _require_confinement(workshop: Workshop) -> None:
    try:
        with start_sandbox(
            (), workshop.cache, "always", workshop.private, for_many=False
        ) as starting:
            starting.tested()
    except NotConfined as error:
        raise GraderError(
            f"{error.why}\nThe site runs students' code beside its secrets, so it does not start. "
            "Use a Linux machine that confines, or send the runs to one with --scheduler."
        ) from None
