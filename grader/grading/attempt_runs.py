"""Give each submission's attempt and run, and grade only what a results folder does not have."""

import dataclasses
from collections.abc import Callable

from msgspec.structs import replace

from grader.cache.store import digest
from grader.errors import Unreadable
from grader.grading.engine import Engine
from grader.grading.pipeline import grade_submission
from grader.log import suppress_and_log
from grader.marking.blank import doubts_of_documents
from grader.model.attempt import Attempt, attempt_of
from grader.model.report import Report
from grader.model.submission import Submission, Work
from grader.notebook.file import Notebook
from grader.results.contents import contents_digest
from grader.results.gradebook import Gradebook
from grader.store import submitted_files

MAX_KEPT_BYTES = 100_000_000
"""Of one student's files, for markers to download."""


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
        book, own, files = self._book, submission.student.id, _read_files(submission)
        files_digest = submitted_files.keep(book.path, files)
        attempt = replace(
            attempt_of(submission), files_digest=files_digest, with_roster=self._with_roster
        )
        # Without every byte, nothing can be said to be the same.
        is_whole = len(files) == len(attempt.files) > 0
        inputs = digest(files_digest, self._rubric) if is_whole else ""
        stored = book.run(own)
        if stored and inputs and stored.inputs_digest == inputs:
            known = book.ledger.records[own].attempt
            doubts = tuple(each for each in known.concerns if each.question)
            run, contents = replace(stored, student=submission.student), known.contents_digest
        else:
            run = self._stored_or_graded(dataclasses.replace(submission, files=()), files_digest)
            run = replace(run, inputs_digest=inputs if _is_settled(run) else "")
            doubts = doubts_of_documents(replace(run, files=attempt.files))
            contents = contents_digest(files)
        return run, replace(attempt, concerns=attempt.concerns + doubts, contents_digest=contents)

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
            return bool(run and same and _is_settled(run))

        for owner in (submission.student.id, self._owners.get(work_digest, "")):
            if can_stand(book.run(owner)) and (run := book.run(owner, True)) and can_stand(run):
                return replace(run, student=submission.student)
        run = self._grade(dataclasses.replace(submission, read=lambda: work))
        # A run without a score needs its digest too: a person's marks are tied to it.
        return replace(run, work_digest=work_digest, rubric_digest=rubric)


def _read_files(submission: Submission) -> dict[str, bytes]:
    """Read what was handed in, the smallest files first, as far as there is room."""
    files, room = {}, MAX_KEPT_BYTES
    for each in sorted(submission.files, key=lambda each: each.size):
        with suppress_and_log(f"No copy is kept of a file in {submission.source}", Unreadable):
            files[each.path] = each.read(room)
            room -= each.size
    return files


def _digest_of(work: Work) -> str:
    """Name a piece of work by all of it that can change its mark: text, then any pasted images."""
    cells = work.cells().cells
    text = digest(Notebook(tuple(replace(cell, attachments=()) for cell in cells)), work.helpers)
    images = [cell.attachments for cell in cells]
    return f"{text}+{digest(images)}" if any(images) else text


def _is_settled(report: Report) -> bool:
    """Tell whether a report can stand. Trouble such as a missing package may be gone by now."""
    return report.score is not None and all(each.question for each in report.concerns)
