"""The way from a submission to its report. Every command that marks a notebook takes it."""

import contextlib
import functools
import time
import traceback
from collections.abc import Callable, Iterator

import msgspec

from grader.cache.store import digest
from grader.errors import Unreadable
from grader.grading.engine import Engine
from grader.grading.parallel import in_parallel
from grader.grading.reference import LiveReference
from grader.marking.hidden_run import lower_of
from grader.marking.outcome import MarkedNotebook, Outcomes
from grader.marking.report_builder import OUR_FAULT, build_report, unscored
from grader.marking.retrying import Experiment, retried
from grader.model.report import Report
from grader.model.submission import Submission
from grader.notebook.file_set import align_files
from grader.notebook.plan import Plan
from grader.protocol.messages import Failure
from grader.sandbox.given_code import GivenCode
from grader.sandbox.run import NotebookRun, job_for, run_notebook
from grader.sandbox.sandbox import Job


def grade_submission(engine: Engine, submission: Submission, for_markers: bool = False) -> Report:
    """Give what the checks make of the work. It knows nothing of deadlines or people.

    Whatever goes wrong on our side gives status `error`, never a mark. Only a report
    `for_markers` has what each answer produced, which may show hidden inputs.
    """
    assignment, student, started = engine.assignment, submission.student, time.monotonic()
    if submission.read is None:
        return unscored(assignment, student, "missing", "")
    try:
        work = submission.read()
        notebook = work.cells()
        plan = align_files(notebook, assignment.starter, assignment.markers, work.helpers)
        run_given_code(engine, plan)
        with hidden_run(engine, plan) as mark_hidden:
            released = mark_run(engine, plan, engine.released)
            hidden = mark_hidden(released)
        report = build_report(assignment, student, notebook, lower_of(released, hidden))
    except Unreadable as error:
        report = unscored(assignment, student, "unreadable", str(error))
    except Exception:
        report = unscored(assignment, student, "error", OUR_FAULT, traceback.format_exc())
    report = report if for_markers else report.without_outcomes()
    return msgspec.structs.replace(report, seconds=round(time.monotonic() - started, 2))


def run_given_code(engine: Engine, plan: Plan) -> None:
    """Run what the notebook shares with its class, if no other has, on both data sets at once."""
    job = job_for(plan, engine.released.job)
    each = engine.given.values()
    list(in_parallel(lambda given: given.checkpoint_for(job, plan.steps), each, jobs=2))


def mark_run(engine: Engine, plan: Plan, reference: LiveReference) -> MarkedNotebook:
    """Run the notebook on one data set, judge it, and try its failed answers again."""
    judged = _run_and_judge(engine, plan, reference, {})
    return with_retries(engine, reference, judged)


@contextlib.contextmanager
def hidden_run(
    engine: Engine, plan: Plan
) -> Iterator[Callable[[MarkedNotebook], MarkedNotebook | None]]:
    """Give the function that does `mark_run` on the hidden data, once the released is marked.

    An idle core may begin that run meanwhile. It is left out where no answer has a result.
    """
    if (hidden := engine.hidden) is None:
        yield lambda released: None
        return
    with engine.idle.offer(lambda: _run_and_judge(engine, plan, hidden, {})) as begun_early:

        def mark_hidden(released: MarkedNotebook) -> MarkedNotebook | None:
            if not any(outcome.has_a_result for outcome in released.outcomes.values()):
                return None
            # A run that began early did not know which steps to leave out.
            fatal = released.recording.fatal
            judged = _run_and_judge(engine, plan, hidden, fatal) if fatal else begun_early()
            return with_retries(engine, hidden, judged, released)

        yield mark_hidden


def _run_and_judge(
    engine: Engine, plan: Plan, reference: LiveReference, fatal: dict[int, Failure]
) -> MarkedNotebook:
    job, given = engine.job_on(reference), engine.given.get(reference)
    with run_notebook(engine.sandbox, job, plan, fatal, given) as run:
        judge = reference.judge_of(run, unseen=reference is engine.hidden)
        return MarkedNotebook(run.recording, judge.run_checks())


def with_retries(
    engine: Engine,
    reference: LiveReference,
    judged: MarkedNotebook,
    released: MarkedNotebook | None = None,
) -> MarkedNotebook:
    """Give back the marks that an answer lost only to others. See `marking.retrying`."""
    run = functools.partial(_run_experiment, engine, reference)
    return retried(engine.assignment, judged, run, released)


def _run_experiment(engine: Engine, reference: LiveReference, experiment: Experiment) -> Outcomes:
    """Make a run that holds some of the reference's code. It shows nothing and fills no cache."""
    if engine.experiments is None:
        forks = reference.checkpoints(engine.given[reference]) if engine.given else None
        return run_in_part(engine, reference, experiment, reference.job, forks).outcomes
    if (key := (reference, _essence(experiment))) not in engine.experiments:
        forks = engine.given.get(reference)
        marked = run_in_part(engine, reference, experiment, reference.job, forks)
        engine.experiments[key] = marked.outcomes
    return engine.experiments[key]


def _essence(experiment: Experiment) -> str:
    """Digest an experiment, less what its plan still tells of the answers that were replaced."""
    plan = experiment.plan
    code = "\n".join(step.source for step in plan.steps if not step.given)
    own = [line for each in plan.own_code for line in each.split("\n") if line.strip() in code]
    spans = tuple(msgspec.structs.replace(span, text="") for span in plan.spans)
    rest = msgspec.structs.replace(plan, spans=spans, own_code=tuple(own))
    return digest(rest, experiment.until, sorted(experiment.fatal.items()), experiment.checks)


def run_in_part(
    engine: Engine, reference: LiveReference, part: Experiment, job: Job, forks: GivenCode | None
) -> MarkedNotebook:
    """Run as much of a plan as some checks look at, and give their sealed outcomes."""
    plan, until = part.plan, part.until
    with contextlib.closing(NotebookRun(engine.sandbox, job, plan, part.fatal, forks)) as run:
        if until:
            ran = range(plan.steps_of(plan.steps[until - 1].file).start, until)
            run.execute(until)
            outcomes = reference.judge_of(run, unseen=True).run_checks(part.checks)
            if all(at in ran for each in outcomes.values() for at in each.steps_read if at >= 0):
                return MarkedNotebook(run.recording, outcomes)
        run.execute()
        outcomes = reference.judge_of(run, unseen=True).run_checks(part.checks)
        return MarkedNotebook(run.recording, outcomes)
