"""A class's way into a results folder."""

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
from grader.marking.blank import with_doubt_of_documents
from grader.marking.handing_in import with_late_penalty
from grader.model.assignment import Assignment
from grader.model.deadline import Deadline, lateness, unknown_extensions
from grader.model.report import Report
from grader.model.submission import Submission, Work
from grader.notebook.file import Notebook
from grader.results.folder import Results, Writer
from grader.results.guide import read_guide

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
    """What the instructor should know of the download, the roster and the deadline."""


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
    intake = gather(paths, wanted, roster=roster, ignore=[out])
    everyone = intake.submissions
    notices = (*intake.notices, *(unknown_extensions(deadline, everyone) if deadline else ()))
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
        grade: Callable[[Submission], Report] = functools.partial(grade_submission, engine)
        if client:
            private += secrets_of(assignment.course)
            grade = enter(dask.on_cluster(client, engine, confine, private, tell))
            jobs = jobs or dask.IN_FLIGHT
        reports = grade_class(engine, everyone, grade, writer, jobs or cores(), deadline)
        yield Batch(len(everyone), enter(contextlib.closing(reports)), writer, notices)


def grade_class(
    engine: Engine,
    submissions: Sequence[Submission],
    grade: Callable[[Submission], Report],
    writer: Writer,
    jobs: int,
    deadline: Deadline | None = None,
) -> Generator[Report, None, None]:
    """Store each report as soon as it is ready, and yield it. Unchanged work is not run again."""
    # The members of a group share one notebook, and a corrected roster renames students.
    owners = {row.work: row.id for row in writer.rows()}
    settled = {row.id: row.inputs_digest for row in writer.rows()}

    def stored_or_graded(submission: Submission) -> Report | str:
        """Give the report or, where the stored one stands as it is, only the student's id."""
        files = _read_files(submission)
        files_digest = writer.keep_files(files)
        paths = tuple(each.path for each in submission.files)
        # Without every byte, nothing can be said to be the same.
        inputs = (
            _inputs_of(engine, submission, files_digest, deadline)
            if len(files) == len(paths) > 0
            else ""
        )
        if inputs and settled.get(submission.student.id) == inputs:
            return submission.student.id
        report = read_and_graded(dataclasses.replace(submission, files=()), files_digest)
        report = with_late_penalty(report, submission, deadline)
        inputs = inputs if _is_settled(report) else ""
        report = replace(report, files=paths, files_digest=files_digest, inputs_digest=inputs)
        return with_doubt_of_documents(report)

    def read_and_graded(submission: Submission, files_digest: str) -> Report:
        if submission.read is None:
            return grade_submission(engine, submission)
        try:
            work = submission.read()
            work_digest = _digest_of(work)
        except Unreadable:
            # A person may mark a PDF, and that mark is tied to it.
            return replace(grade_submission(engine, submission), work_digest=files_digest)
        digests = work_digest, engine.assignment.digest
        for owner in dict.fromkeys([submission.student.id, owners.get(work_digest)]):
            stored = writer.stored(owner) if owner else None
            if (
                stored
                and _is_settled(stored)
                and (stored.work_digest, stored.rubric_digest) == digests
            ):
                return replace(stored, student=submission.student)
        report = grade(dataclasses.replace(submission, read=lambda: work))
        # A report without a score needs its digest too: a person's marks are tied to it.
        return replace(report, work_digest=work_digest, rubric_digest=engine.assignment.digest)

    # Stored from this thread alone: once it is interrupted, no cut-off run can become a row.
    for computed in in_parallel(stored_or_graded, submissions, jobs, engine.idle.serve):
        final = writer.keep(computed) if isinstance(computed, str) else writer.add(computed)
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


def _inputs_of(
    engine: Engine, submission: Submission, files_digest: str, deadline: Deadline | None
) -> str:
    """Name all that a report is made from: the files, the assignment, and who handed in when."""
    late = lateness(deadline, submission) if deadline else None
    told = (submission.student, submission.source, submission.submitted_at, submission.concerns)
    return digest(files_digest, engine.assignment.digest, ascii((told, submission.origin, late)))


def _digest_of(work: Work) -> str:
    """Name a piece of work by all of it that can change its mark: text, then any pasted images."""
    cells = work.cells().cells
    text = digest(Notebook(tuple(replace(cell, attachments=()) for cell in cells)), work.helpers)
    images = [cell.attachments for cell in cells]
    return f"{text}+{digest(images)}" if any(images) else text


def _is_settled(report: Report) -> bool:
    """Tell whether a report can stand. Trouble such as a missing package may be gone by now."""
    doubts = [c for c in report.concerns if c.question is None and not c.of_handing_in]
    return report.score is not None and not doubts


def _require_dask() -> None:
    if importlib.util.find_spec("distributed") is None:
        raise GraderError(
            "--scheduler needs Dask. Install the grader with its extra: in the grader's folder, "
            'run pip install ".[dask]".'
        )
