"""Grade a class into a results folder."""

import contextlib
import dataclasses
import functools
import importlib.util
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from grader.cache.store import digest, open_cache
from grader.errors import GraderError, Unreadable
from grader.grading.engine import Confine, Engine, open_engine, secrets_of
from grader.grading.for_markers import guide_of, written_items
from grader.grading.parallel import cores, in_parallel
from grader.grading.pipeline import grade_submission
from grader.intake import gather, wanted_for
from grader.log import suppress_and_log
from grader.marking.blank import doubts_of_documents
from grader.model.assignment import Assignment
from grader.model.attempt import Attempt, attempt_of
from grader.model.deadline import Deadline, unknown_extensions, untimed_notice
from grader.model.people import Listed
from grader.model.report import Report
from grader.model.saved_decisions import as_decisions, read_saved
from grader.model.submission import Submission, Work
from grader.notebook.file import Notebook
from grader.results.contents import contents_digest
from grader.results.folder import Results
from grader.results.guide import read_guide
from grader.results.writer import Writer
from grader.store import submitted_files

MAX_KEPT_BYTES = 100_000_000
"""Of one student's files, for markers to download."""


@dataclass(frozen=True)
class Batch:
    """A class that is being graded."""

    size: int
    reports: Iterator[Report]
    """Grading goes on as these are taken."""
    writer: Writer
    notices: tuple[str, ...]
    """What the instructor should know of the download and the roster."""
    deadline: Deadline | None

    def deadline_notices(self) -> tuple[str, ...]:
        """Once all are graded, say what of the deadline does not apply to the folder's class."""
        if self.deadline is None:
            return ()
        records = self.writer.book.ledger.present().values()
        unknown = unknown_extensions(self.deadline, (each.student for each in records))
        return unknown + untimed_notice(self.deadline, (each.attempt for each in records))


@contextlib.contextmanager
def open_batch(
    assignment: Assignment,
    paths: Sequence[Path],
    out: Path,
    *,
    confine: Confine,
    roster: Path | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    cached: bool = True,
    trusted: bool = False,
    tell: Callable[[str], None] = lambda text: None,
) -> Iterator[Batch]:
    """Find the submissions in `paths`, take hold of the results folder, and start an engine."""
    name, deadline = assignment.name, assignment.settings.deadline
    wanted = wanted_for(name, assignment.starter, assignment.data, assignment.settings.hand_in)
    saved = as_decisions(read_saved(assignment))
    intake = gather(paths, wanted, roster=roster, ignore=[out])
    everyone = intake.submissions
    private = [out, *dict.fromkeys(paths), *filter(None, [roster])]
    with contextlib.ExitStack() as stack:
        enter, client = stack.enter_context, None
        if scheduler is not None:
            _require_dask()
            from grader.grading import dask

            client = enter(dask.connect(scheduler, tell))
        writer = enter(Results(out).writing(name))
        engine = enter(
            open_engine(
                assignment,
                # With a cluster, this machine runs the reference alone.
                confine="where possible" if client and confine == "always" else confine,
                private=private,
                cache=enter(open_cache(cached)),
                trusted=trusted,
                for_a_class=len(everyone) > 1,
                tell=tell,
            )
        )
        items = written_items(assignment, engine.assignment)
        writer.prepare_marking(guide_of(engine, assignment, read_guide(out)), items)
        writer.take_saved(saved)
        writer.set_deadline(deadline)
        grade: Callable[[Submission], Report] = functools.partial(
            grade_submission, engine, for_markers=True
        )
        if client:
            private += secrets_of(assignment.course)
            grade = enter(dask.on_cluster(client, engine, confine, private, tell))
            jobs = jobs or dask.IN_FLIGHT
        reports = grade_class(engine, everyone, grade, writer, jobs or cores(), bool(roster))
        yield Batch(
            len(everyone), enter(contextlib.closing(reports)), writer, intake.notices, deadline
        )


def grade_class(
    engine: Engine,
    submissions: Sequence[Submission],
    grade: Callable[[Submission], Report],
    writer: Writer,
    jobs: int,
    with_roster: bool = False,
) -> Generator[Report, None, None]:
    """Store each run as it ends, and yield the final report. Unchanged work is not run again."""
    writer.expect([Listed(each.student, each.read is not None) for each in submissions])
    book, rubric = writer.book, engine.assignment.digest
    # The members of a group share one notebook, and a corrected roster renames students.
    owners = {run.work_digest: own for own in book.ledger.present() if (run := book.run(own))}

    def attempt_and_run(submission: Submission) -> tuple[Report, Attempt]:
        own, files = submission.student.id, _read_files(submission)
        files_digest = submitted_files.keep(book.path, files)
        attempt = replace(
            attempt_of(submission), files_digest=files_digest, with_roster=with_roster
        )
        # Without every byte, nothing can be said to be the same.
        inputs = digest(files_digest, rubric) if len(files) == len(attempt.files) > 0 else ""
        stored = book.run(own)
        if stored and inputs and stored.inputs_digest == inputs:
            known = book.ledger.records[own].attempt
            doubts = tuple(each for each in known.concerns if each.question)
            run, contents = replace(stored, student=submission.student), known.contents_digest
        else:
            run = stored_or_graded(dataclasses.replace(submission, files=()), files_digest)
            run = replace(run, inputs_digest=inputs if _is_settled(run) else "")
            doubts = doubts_of_documents(replace(run, files=attempt.files))
            contents = contents_digest(files)
        return run, replace(attempt, concerns=attempt.concerns + doubts, contents_digest=contents)

    def stored_or_graded(submission: Submission, files_digest: str) -> Report:
        if submission.read is None:
            return grade_submission(engine, submission)
        try:
            work = submission.read()
            work_digest = _digest_of(work)
        except Unreadable:
            # A person may mark a PDF, and that mark is tied to it.
            return replace(grade_submission(engine, submission), work_digest=files_digest)

        def can_stand(run: Report | None) -> bool:
            same = run and (run.work_digest, run.rubric_digest) == (work_digest, rubric)
            return bool(run and same and _is_settled(run))

        for owner in (submission.student.id, owners.get(work_digest, "")):
            if can_stand(book.run(owner)) and (run := book.run(owner, True)) and can_stand(run):
                return replace(run, student=submission.student)
        run = grade(dataclasses.replace(submission, read=lambda: work))
        # A run without a score needs its digest too: a person's marks are tied to it.
        return replace(run, work_digest=work_digest, rubric_digest=rubric)

    # Stored from this thread alone: once it is interrupted, no cut-off run can become a row.
    for run, attempt in in_parallel(attempt_and_run, submissions, jobs, engine.idle.serve):
        final = writer.add(run, attempt)
        owners[final.work_digest] = final.student.id
        yield final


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


def _require_dask() -> None:
    if importlib.util.find_spec("distributed") is None:
        raise GraderError(
            "--scheduler needs Dask. Install the grader with its extra: in the grader's folder, "
            'run pip install ".[dask]".'
        )
