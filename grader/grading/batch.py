"""Grade a class into a results folder."""

import contextlib
import functools
import importlib.util
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from grader.cache.store import open_cache
from grader.errors import GraderError
from grader.grading.attempt_runs import AttemptRuns
from grader.grading.engine import Confine, Engine, open_engine, secrets_of
from grader.grading.for_markers import guide_of, written_items
from grader.grading.parallel import cores, in_parallel
from grader.grading.pipeline import grade_submission
from grader.intake import gather, wanted_for
from grader.model.assignment import Assignment
from grader.model.deadline import Deadline, unknown_extensions, untimed_notice
from grader.model.people import Listed
from grader.model.report import Report
from grader.model.saved_decisions import as_decisions, read_saved
from grader.model.submission import Submission
from grader.results.folder import Results
from grader.results.guide import read_guide
from grader.results.writer import Writer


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
    runs = AttemptRuns(engine, writer.book, grade, with_roster)
    # Stored from this thread alone: once it is interrupted, no cut-off run can become a row.
    for run, attempt in in_parallel(runs.of, submissions, jobs, engine.idle.serve):
        final = writer.add(run, attempt)
        runs.note(final)
        yield final


def _require_dask() -> None:
    if importlib.util.find_spec("distributed") is None:
        raise GraderError(
            "--scheduler needs Dask. Install the grader with its extra: in the grader's folder, "
            'run pip install ".[dask]".'
        )
