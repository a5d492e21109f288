"""Grade a class into a results folder."""

import contextlib
import functools
import importlib.util
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from grader.cache.store import Cache, open_cache
from grader.errors import GraderError
from grader.grading.cache_keys import CacheKeys
from grader.grading.parallel import cores, in_parallel
from grader.grading.rubric_items import rubric_items
from grader.grading.stored_runs import stored_for, take_in
from grader.intake import gather, wanted_for
from grader.model.assignment import Assignment
from grader.model.attempt import Attempt
from grader.model.deadline import Deadline, unknown_extensions, untimed_notice
from grader.model.people import Listed
from grader.model.report import Report
from grader.model.saved_decisions import as_decisions, read_saved
from grader.model.submission import Submission
from grader.results.folder import Results
from grader.results.gradebook import Gradebook
from grader.results.guide import read_guide
from grader.results.writer import Writer
from grader.sandbox.policy import secrets_of

if TYPE_CHECKING:
    from grader.grading.engine import Engine
    from grader.grading.starting import Confine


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
    confine: "Confine",
    roster: Path | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    cached: bool = True,
    trusted: bool = False,
    tell: Callable[[str], None] = lambda text: None,
) -> Iterator[Batch]:
    """Find the submissions in `paths`, and take hold of the results folder.

    An engine is started, and imported, only if there is something to run.
    """
    name, deadline = assignment.name, assignment.settings.deadline
    wanted = wanted_for(name, assignment.starter, assignment.data, assignment.settings.hand_in)
    saved = as_decisions(read_saved(assignment))
    intake = gather(paths, wanted, roster=roster, ignore=[out])
    everyone = intake.submissions
    private = [*secrets_of(assignment.course), out, *dict.fromkeys(paths), *filter(None, [roster])]
    with contextlib.ExitStack() as stack:
        enter, client = stack.enter_context, None
        if scheduler is not None:
            require_dask()
            from grader.grading import dask

            client = enter(dask.connect(scheduler, tell))
        writer, cache = enter(Results(out).writing(name)), enter(open_cache(cached))
        guide, rubric = read_guide(out), CacheKeys(assignment, cache).of_everything()
        unchanged = None
        if cached and guide and guide.is_of(rubric):
            unchanged = _all_stored(everyone, writer.book, rubric, bool(roster))
        if guide and unchanged is not None:
            reports = _add_stored(unchanged, everyone, writer)
        else:
            # With a cluster, this machine runs the reference alone.
            here: Confine = "where possible" if client and confine == "always" else confine
            opening = _engine_for(assignment, cache, here, private, trusted, len(everyone), tell)
            engine = enter(opening)
            from grader.grading.for_markers import guide_of
            from grader.grading.pipeline import grade_submission

            guide = guide_of(engine, assignment, guide)
            grade: Callable[[Submission], Report] = functools.partial(
                grade_submission, engine, for_markers=True
            )
            if client:
                grade = enter(dask.on_cluster(client, engine, confine, private, tell))
                jobs = jobs or dask.IN_FLIGHT
            reports = grade_class(engine, everyone, grade, writer, jobs or cores(), bool(roster))
        writer.prepare_marking(guide, rubric_items(assignment, guide.reference.questions))
        writer.take_saved(saved)
        writer.set_deadline(deadline)
        yield Batch(
            len(everyone), enter(contextlib.closing(reports)), writer, intake.notices, deadline
        )


@contextlib.contextmanager
def _engine_for(
    assignment: Assignment,
    cache: Cache,
    confine: "Confine",
    private: Sequence[Path],
    trusted: bool,
    students: int,
    tell: Callable[[str], None],
) -> Iterator["Engine"]:
    """Start the sandbox, and import the engine while the sandbox makes its own imports."""
    from grader.grading.starting import start_sandbox

    starter, many = assignment.starter, students > 1
    with start_sandbox(starter, assignment.data, cache, confine, private, many) as sandbox:
        from grader.grading.engine import open_engine

        with open_engine(
            assignment, cache=cache, sandbox=sandbox, trusted=trusted, for_a_class=many, tell=tell
        ) as engine:
            yield engine


def _all_stored(
    submissions: Sequence[Submission], book: Gradebook, rubric: str, with_roster: bool
) -> list[tuple[Report, Attempt]] | None:
    """Give every submission's stored run and its attempt, or None if any must be graded."""
    found = []
    for submission in submissions:
        if not (stored := stored_for(take_in(submission, book, rubric, with_roster), book)):
            return None
        found.append(stored)
    return found


def _add_stored(
    stored: Sequence[tuple[Report, Attempt]], submissions: Sequence[Submission], writer: Writer
) -> Generator[Report, None, None]:
    """The runs stand, but a name, a time or the roster may be new."""
    writer.expect(_listed(submissions))
    for run, attempt in stored:
        yield writer.add(run, attempt)


def _listed(submissions: Sequence[Submission]) -> list[Listed]:
    return [Listed(each.student, each.read is not None) for each in submissions]


def grade_class(
    engine: "Engine",
    submissions: Sequence[Submission],
    grade: Callable[[Submission], Report],
    writer: Writer,
    jobs: int,
    with_roster: bool = False,
) -> Generator[Report, None, None]:
    """Store each run as it ends, and yield the final report. Unchanged work is not run again."""
    from grader.grading.attempt_runs import AttemptRuns

    writer.expect(_listed(submissions))
    runs = AttemptRuns(engine, writer.book, grade, with_roster)
    with engine.idle.offer(_load_renderers):
        # Stored from this thread alone: once it is interrupted, no cut-off run can become a row.
        for run, attempt in in_parallel(runs.of, submissions, jobs, engine.idle.serve):
            final = writer.add(run, attempt)
            runs.note(final)
            yield final


def _load_renderers() -> None:
    """Load what makes the pages, on a core that a single notebook leaves idle."""
    from grader.render import markup, pages

    markup.load_libraries()
    for name in ("feedback.html", "index.html"):
        pages.templates().get_template(name)


def require_dask() -> None:
    if importlib.util.find_spec("distributed") is None:
        raise GraderError(
            "--scheduler needs Dask. Install the grader with its extra: in the grader's folder, "
            'run pip install ".[dask]".'
        )
