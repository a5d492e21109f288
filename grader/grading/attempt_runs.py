"""Give each submission's attempt and run, and grade only what a results folder does not have."""

import dataclasses
from collections.abc import Callable

from msgspec.structs import replace

from grader.cache.store import digest
from grader.errors import Unreadable
from grader.grading.engine import Engine
from grader.grading.pipeline import grade_submission
from grader.grading.stored_runs import is_settled, stored_for, take_in
from grader.marking.blank import doubts_of_documents
from grader.model.attempt import Attempt
from grader.model.report import Report
from grader.model.submission import Submission, Work
from grader.notebook.file import Notebook
from grader.results.contents import contents_digest
from grader.results.gradebook import Gradebook


class AttemptRuns:
    def __init__(
        self,
        engine: Engine,
        book: Gradebook,
        grade: Callable[[Submission], Report],
        with_roster: bool = False,
    ) -> None:
        self._engine, self._book, self._grade = engine, book, grade
        self._rubric, self._with_roster = engine.assignment.digest, with_roster
        # The members of a group share one notebook, and a corrected roster renames students.
        runs = ((own, book.run(own)) for own in book.ledger.present())
        self._owners = {run.work_digest: own for own, run in runs if run}

    def of(self, submission: Submission) -> tuple[Report, Attempt]:
        """Keep a copy of the files, and give what is to be stored. Any thread may call this."""
        hand_in = take_in(submission, self._book, self._rubric, self._with_roster)
        if stored := stored_for(hand_in, self._book):
            return stored
        attempt, bare = hand_in.attempt, dataclasses.replace(submission, files=())
        run = self._stored_or_graded(bare, attempt.files_digest)
        run = replace(run, inputs_digest=hand_in.inputs_digest if is_settled(run) else "")
        concerns = attempt.concerns + doubts_of_documents(replace(run, files=attempt.files))
        contents = contents_digest(hand_in.files)
        return run, replace(attempt, concerns=concerns, contents_digest=contents)

    def note(self, stored: Report) -> None:
        """Let others with the same work share a run that has now been stored."""
        self._owners[stored.work_digest] = stored.student.id

    def _stored_or_graded(self, submission: Submission, files_digest: str) -> Report:
        book, rubric = self._book, self._rubric
        if submission.read is None:
            return grade_submission(self._engine, submission)
        try:
            work = submission.read()
            work_digest = _digest_of(work)
        except Unreadable:
            # A person may mark a PDF, and that mark is tied to it.
            return replace(grade_submission(self._engine, submission), work_digest=files_digest)

        def can_stand(run: Report | None) -> bool:
            same = run and (run.work_digest, run.rubric_digest) == (work_digest, rubric)
            return bool(run and same and run.score is not None and is_settled(run))

        for owner in (submission.student.id, self._owners.get(work_digest, "")):
            if can_stand(book.run(owner)) and (run := book.run(owner, True)) and can_stand(run):
                return replace(run, student=submission.student)
        run = self._grade(dataclasses.replace(submission, read=lambda: work))
        # A run without a score needs its digest too: a person's marks are tied to it.
        return replace(run, work_digest=work_digest, rubric_digest=rubric)


def _digest_of(work: Work) -> str:
    """Name a piece of work by all of it that can change its mark: text, then any pasted images."""
    cells = work.cells().cells
    text = digest(Notebook(tuple(replace(cell, attachments=()) for cell in cells)), work.helpers)
    images = [cell.attachments for cell in cells]
    return f"{text}+{digest(images)}" if any(images) else text
