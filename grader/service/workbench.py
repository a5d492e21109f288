"""Keep one assignment in service: its versions, and the jobs that follow from a new one."""

import shutil
import threading
import time
from collections.abc import Callable
from pathlib import Path

from grader.errors import GraderError
from grader.model.site import HandIn, InService, What
from grader.service.desk import Desk
from grader.service.edits import Edits, Trial
from grader.service.queue import Job, Kind, Queue
from grader.service.recording import Recorder, holds, takes
from grader.service.slip_days import Desks
from grader.service.version import Engines, Version, Workshop, freeze
from grader.store.site import hand_ins, people
from grader.store.site.database import SiteStore

BY_ITSELF = "grader serve"
"""The name under changes that no person made."""
LEAST_FREE_BYTES = 20_000_000
RETRY_SECONDS = 60.0
"""An assignment that has never worked is tried again this often, since the cause may be gone."""


class TryAgain(GraderError):
    """What a job has found says nothing about the work, so none of it is stored."""


def require_room(folder: Path) -> None:
    if shutil.disk_usage(folder).free < LEAST_FREE_BYTES:
        raise TryAgain(f"The disk that holds {folder} is full.")


class Workbench:
    def __init__(
        self,
        desk: Desk,
        store: SiteStore,
        queue: Queue,
        workshop: Workshop,
        change: Callable[[What, str, str], None],
    ) -> None:
        self.desk, self.store, self.queue, self.workshop = desk, store, queue, workshop
        self.edits, self._change = Edits(), change
        self.lacks_absent_rows = True
        self._recorder: Recorder | None = None
        self._switching = threading.RLock()
        self._retry_at = 0.0
        if (version := desk.arrangements.version) is not None:
            try:
                desk.version = Version(workshop, desk.name, version)
            except (GraderError, OSError) as error:
                workshop.tell(
                    f"The copy of {desk.name} is damaged, so the course's is used: {error}"
                )
        # Only now, since later a run may still be using one.
        for folder in (workshop.home.versions / desk.name).glob("*"):
            if not (desk.version and folder == desk.version.folder):
                shutil.rmtree(folder)

    def version(self) -> Version:
        """Give the version in service. The first is the assignment as it is in the course."""
        with self._switching:
            if self.desk.version is None and time.monotonic() >= self._retry_at:
                self._try_edit()
                self._retry_at = time.monotonic() + RETRY_SECONDS
            if self.desk.version is None:
                raise TryAgain(f"{self.desk.name} cannot be graded as it is now.")
            return self.desk.version

    def recorder(self, version: Version, engines: Engines) -> Recorder:
        with self._switching:
            if version is not self.desk.version:
                raise TryAgain("")  # The next version has taken over.
            if not (self._recorder and self._recorder.engines is engines):
                self._recorder = Recorder(self.desk, version, engines)
            return self._recorder

    def queue_what_is_behind(self) -> None:
        """Queue the last attempts whose rows are of another version, failed, or are lost."""
        desk = self.desk
        with self.store.reading() as connection:
            last = hand_ins.last_of_each(connection, desk.name)
            everyone = people.everyone(connection)
        arranged = {*desk.arrangements.extensions, *desk.arrangements.excused}
        # A kill may have come between storing one of these and giving it to the results.
        desk.store_arrangements_of([each for each in everyone if each.key in arranged])
        students = [each for each in everyone if each.key in last]
        for key, own in desk.row_ids(students).items():
            hand_in, record = last[key], desk.book.ledger.records.get(own)
            is_lost = takes(record, hand_in) and not holds(record, hand_in)
            is_old = hand_in.graded_with != desk.arrangements.version
            if hand_in.graded_with and (is_lost or is_old or hand_in.status == "error"):
                self.queue.add(Job(Kind.REGRADE, hand_in))

    def add_absent_rows(self) -> None:
        """Give a `missing` row to each student without work, as a roster does in `grade`."""
        self.lacks_absent_rows = False
        try:
            with self.store.reading() as connection:
                students = people.students(connection)
            version = self.version()
            with version.engines() as engines:
                recorder = self.recorder(version, engines)
                for person, submission in recorder.absent(students):
                    if not self.workshop.stopping.is_set():
                        recorder.store(person, *recorder.run(submission))
        except BaseException:
            self.lacks_absent_rows = True
            raise

    def look_for_edits(self, desks: Desks) -> None:
        """Try a new edit. One that changes nobody's mark goes into service by itself."""
        edits = self.edits
        if edits.is_new(self.workshop.home.course, self.desk.name):
            self._retry_at = 0.0
            if self.desk.version:
                self._try_edit()
            edits.note_handled()
        trial = edits.trial
        if trial and self.desk.version and not (trial.untried or trial.is_held):
            trial.is_held = any(trial.preview(self.desk, desks))
            if not trial.is_held:
                self.put_in_service(trial.version.id, BY_ITSELF)
            else:
                self.workshop.tell(f"The edit to {self.desk.name} changes marks: see its page.")

    def put_on_trial(self, trial: Trial, *tried: HandIn) -> None:
        trial.untried |= {each.key for each in tried}
        self.queue.add(*(Job(Kind.TRIAL, each) for each in tried))

    def put_in_service(self, version_id: str, by: str) -> bool:
        """Let this edit take over, and regrade the class. Tells whether it was still on trial."""
        with self._switching:
            trial, old = self.edits.trial, self.desk.version
            if trial is None or trial.version.id != version_id:
                return False
            self._change(InService(version_id), by, self.desk.name)
            self.desk.version, self.edits.trial = trial.version, None
            self.lacks_absent_rows = True
        if old:
            old.cool()
        self.queue_what_is_behind()
        return True

    def cool(self, at_once: bool = False) -> None:
        for version in (self.desk.version, self.edits.trial and self.edits.trial.version):
            if version:
                version.cool(at_once)

    def _try_edit(self) -> None:
        desk, edits = self.desk, self.edits
        version_id = freeze(self.workshop.home, desk.name)
        is_on_trial = edits.trial and edits.trial.version.id == version_id
        if (trial := edits.trial if is_on_trial else self._new_trial(version_id)) is None:
            return
        if desk.version is None:
            self.put_in_service(version_id, BY_ITSELF)
            return
        with self.store.reading() as connection:
            self.put_on_trial(trial, *hand_ins.last_of_each(connection, desk.name).values())

    def _new_trial(self, version_id: str) -> Trial | None:
        """Give None if that version is in service already, or is broken."""
        desk, edits = self.desk, self.edits
        earlier, edits.trial, edits.fault = edits.trial, None, ""
        if earlier:
            earlier.version.cool()
        if desk.version and desk.version.id == version_id:
            return None
        edits.is_being_read = True
        try:
            edits.trial = Trial(Version(self.workshop, desk.name, version_id))
        except GraderError as error:
            require_room(self.workshop.home.results)
            edits.fault = str(error)
            kept = " The version before stays in service." * bool(desk.version)
            self.workshop.tell(f"{desk.name} cannot be graded as it is now.{kept}\n{error}")
        finally:
            edits.is_being_read = False
        return edits.trial
