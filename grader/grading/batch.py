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
from grader.intake import gather, wanted_for
from grader.log import suppress_and_log
from grader.model.assignment import Assignment
from grader.model.attempt import Attempt
from grader.model.deadline import Deadline, unknown_extensions, untimed_notice
from grader.model.people import Listed
from grader.model.report import Report
from grader.model.saved_decisions import as_decisions, read_saved
from grader.model.submission import Submission
from grader.notebook.file import Notebook
from grader.sandbox.policy import secrets_of

if TYPE_CHECKING:
    from grader.grading.engine import Engine
    from grader.grading.starting import Confine, StartingSandbox
    from grader.results.writer import Writer


@dataclass(frozen=True)
class Batch:
    """A class that is being graded."""

    size: int
    reports: Iterator[Report]
    """Grading goes on as these are taken."""
    writer: "Writer"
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

    An engine is started only if there is something to run. Its sandbox starts as soon as that is
    known, and slow imports are made after that, while the sandbox makes its own.
    """
    name, deadline = assignment.name, assignment.settings.deadline
    wanted = wanted_for(name, assignment.starter, assignment.data, assignment.settings.hand_in)
    saved = as_decisions(read_saved(assignment))
    intake = gather(paths, wanted, roster=roster, ignore=[out])
    everyone = intake.submissions
    private = [*secrets_of(assignment.course), out, *dict.fromkeys(paths), *filter(None, [roster])]
    with contextlib.ExitStack() as stack:
        enter, client, confine_here = stack.enter_context, None, confine
        if scheduler is not None:
            require_dask()
            from grader.grading import dask

            client = enter(dask.connect(scheduler, tell))
            # This machine runs the reference alone.
            confine_here = "where possible" if confine == "always" else confine
        cache, many = enter(open_cache(cached)), len(everyone) > 1
        sandbox = functools.cache(
            lambda: enter(_sandbox_for(assignment, everyone, cache, confine_here, private))
        )
        if _make_folder(out):  # So nothing is stored there.
            sandbox()
        from grader.grading.stored_runs import all_stored
        from grader.results.folder import Results
        from grader.results.guide import read_guide

        writer, guide, unchanged = enter(Results(out).writing(name)), read_guide(out), None
        if cached and guide and guide.is_of(rubric := CacheKeys(assignment, cache).of_everything()):
            unchanged = all_stored(everyone, writer.book, rubric, bool(roster))
        if guide and unchanged is not None:
            reports = _add_stored(unchanged, everyone, writer)
        else:
            box = sandbox()
            from grader.grading.engine import open_engine
            from grader.grading.for_markers import guide_of
            from grader.grading.pipeline import grade_submission

            if many:  # Now, while the sandbox starts, since later no core is idle.
                _load_renderers(assignment.starter)
            opening = open_engine(
                assignment, cache=cache, sandbox=box, trusted=trusted, for_a_class=many, tell=tell
            )
            engine = enter(opening)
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


def _make_folder(out: Path) -> bool:
    """Make the results folder, for the sandbox to hide, and tell whether it is new.

    If it cannot be made, opening it will say why.
    """
    try:
        out.mkdir(parents=True)
    except OSError:
        return False
    return True


def _sandbox_for(
    assignment: Assignment,
    submissions: Sequence[Submission],
    cache: Cache,
    confine: "Confine",
    private: Sequence[Path],
) -> "contextlib.AbstractContextManager[StartingSandbox]":
    from grader.grading.starting import imported_ahead, start_sandbox

    code = _code_of(submissions)
    modules = imported_ahead(assignment.starter, assignment.data, assignment.libraries, code)
    return start_sandbox(modules, cache, confine, private, for_many=len(submissions) > 1)


def _code_of(submissions: Sequence[Submission]) -> Iterator[str]:
    for submission in submissions:
        with suppress_and_log(f"{submission.source} is read again when it is graded", Exception):
            yield from submission.read().code() if submission.read else ()


def _add_stored(
    stored: Sequence[tuple[Report, Attempt]], submissions: Sequence[Submission], writer: "Writer"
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
    writer: "Writer",
    jobs: int,
    with_roster: bool = False,
) -> Generator[Report, None, None]:
    """Store each run as it ends, and yield the final report. Unchanged work is not run again."""
    from grader.grading.attempt_runs import AttemptRuns

    writer.expect(_listed(submissions))
    runs = AttemptRuns(engine, writer.book, grade, with_roster)
    with engine.idle.offer(lambda: _load_renderers(engine.assignment.starter)):
        # Stored from this thread alone: once it is interrupted, no cut-off run can become a row.
        for run, attempt in in_parallel(runs.of, submissions, jobs, engine.idle.serve):
            final = writer.add(run, attempt)
            runs.note(final)
            yield final


@functools.lru_cache(maxsize=1)
def _load_renderers(starter: Notebook) -> None:
    """Load what makes the pages, on a core that would be idle."""
    from grader.render import markup, pages

    for cell in starter.cells:  # What they come to is remembered.
        (markup.code if cell.kind == "code" else markup.markdown_without_images)(cell.source)
    for name in ("feedback.html", "index.html"):
        pages.templates().get_template(name)


def require_dask() -> None:
    if importlib.util.find_spec("distributed") is None:
        raise GraderError(
            "--scheduler needs Dask. Install the grader with its extra: in the grader's folder, "
            'run pip install ".[dask]".'
        )
