"""Do one job of the queue: give a hand-in its feedback or its mark, or try an edit on it."""

import time

from msgspec.structs import replace

from grader.grading.attempt_runs import AttemptRuns
from grader.model.report import Report
from grader.model.submission import Student, Submission
from grader.service.edits import Trial
from grader.service.queue import Job, Kind
from grader.service.recording import holds, submission_of_hand_in, takes
from grader.service.version import Engines, Version
from grader.service.workbench import TryAgain, Workbench, require_room
from grader.store import json_files, submitted_files
from grader.store.site import hand_ins
from grader.student.checking import public_result_of

TRIES = 3
"""A run that ends in a fault of ours is made this often before its `error` is stored."""


def do(job: Job, bench: Workbench) -> None:
    """Raises if the job is to be done again. Doing it twice, as after a kill, adds nothing."""
    trial = bench.edits.trial if job.kind is Kind.TRIAL else None
    if job.kind is Kind.TRIAL and trial is None:
        return
    version = trial.version if trial else bench.version()
    with version.engines() as engines:
        require_room(engines.official.sandbox.scratch)
        work = _Work(job, bench, version, engines)
        if trial:
            work.try_on(trial)
        elif job.kind is Kind.FEEDBACK:
            work.give_feedback()
        else:
            work.mark()


class _Work:
    def __init__(self, job: Job, bench: Workbench, version: Version, engines: Engines) -> None:
        self._job, self._bench, self._desk = job, bench, bench.desk
        self._version, self._engines = version, engines
        with bench.store.reading() as connection:
            self._hand_in = hand_ins.by_key(connection, job.hand_in.key)
            self._content = hand_ins.file_of(connection, self._hand_in)
            self._counts_for = hand_ins.counts_for(connection, self._hand_in)

    def give_feedback(self) -> None:
        if not self._hand_in.awaits_feedback:
            return
        name = self._hand_in.file_name
        submission = self._as_work_of(Student(name))
        run = self._sound(self._engines.check(submission))
        result = public_result_of(self._engines.public_checks, submission, run)
        result = replace(result, report=replace(result.report, source=name))
        with self._bench.store.writing() as connection:
            content = json_files.compact(result)
            hand_ins.save_feedback(connection, self._hand_in, result.headline, content)

    def mark(self) -> None:
        """Store the run in the row of each student for whom it counts, and then note it as done."""
        bench, hand_in = self._bench, self._hand_in
        if hand_in.graded_with and not self._counts_for:
            return
        # An attempt that no longer counts has its mark all the same.
        run = self._recorded() or self._sound(self._engines.mark(self._as_work_of(Student(""))))
        with bench.store.writing() as connection:
            progress = {"graded_with": self._version.id, "status": run.status, "score": run.score}
            hand_ins.update(connection, hand_in.key, **progress)
        self._desk.graded_at = time.monotonic()
        if self._version is not self._desk.version:
            bench.queue.add(Job(Kind.REGRADE, hand_in))
        elif (trial := bench.edits.trial) and self._counts_for:
            bench.put_on_trial(trial, hand_in)

    def try_on(self, trial: Trial) -> None:
        book, ids = self._desk.book, self._desk.row_ids(self._counts_for).values()
        if rows := [own for own in ids if holds(book.ledger.records.get(own), self._hand_in)]:
            with book.locked():
                runs = AttemptRuns(self._engines.official, book, self._engines.mark)
            run, _ = runs.of(self._as_work_of(book.ledger.records[rows[0]].student))
            bare = replace(self._sound(run).without_outcomes(), cells=())
            trial.runs.update(dict.fromkeys(rows, bare))
        trial.untried.discard(self._hand_in.key)

    def _recorded(self) -> Report | None:
        book, run = self._desk.book, None
        recorder = self._bench.recorder(self._version, self._engines)
        ids = self._desk.row_ids(self._counts_for)
        for person in self._counts_for:
            if takes(book.ledger.records.get(ids[person.key]), self._hand_in):
                student = replace(person.student, id=ids[person.key])
                run, attempt = recorder.run(self._as_work_of(student))
                self._sound(run)
                with book.locked():  # Later work may have come meanwhile, from a new group.
                    if takes(book.ledger.records.get(student.id), self._hand_in):
                        recorder.store(person, run, attempt)
                # Another student may have had the same file, and replaced it meanwhile.
                submitted_files.keep(book.path, {self._hand_in.file_name: self._content})
        return run

    def _as_work_of(self, student: Student) -> Submission:
        own = self._hand_in, self._content, student
        return submission_of_hand_in(self._desk, self._version, *own)

    def _sound(self, run: Report) -> Report:
        """Let a run through only if this machine has not spoilt it."""
        sandbox, job = self._engines.official.sandbox, self._job
        if sandbox.closed or self._bench.workshop.stopping.is_set():
            raise TryAgain("")
        require_room(sandbox.scratch)
        if run.status == "error" and job.errors + 1 < TRIES:
            job.errors += 1
            if job.errors + 1 == TRIES:  # The last try has new engines.
                self._version.cool()
            raise TryAgain(run.diagnostics.strip().rpartition("\n")[2])
        return run
