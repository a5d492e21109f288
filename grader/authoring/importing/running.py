"""Running a draft's notebook statement by statement, to see what each one does."""

from collections.abc import Sequence

from grader.authoring.importing.draft import Draft
from grader.grading.first_run import REFERENCE_SECONDS
from grader.notebook.plan import Plan, Step
from grader.notebook.statements import statements
from grader.protocol.recording import Recording
from grader.sandbox.run import run_notebook
from grader.sandbox.sandbox import Job, Sandbox


def run_statements(sources: Sequence[str], draft: Draft, sandbox: Sandbox) -> Recording:
    """Run cells of code, with each statement as a step. One that fails stops no other."""
    steps = []
    for number, source in enumerate(sources, 1):
        lines, found = source.split("\n"), statements(source) if source.strip() else ()
        for each in found:
            text = "\n".join(lines[each.start : each.end])
            steps.append(Step(number, each.start, text, each is found[-1], given=True))
    job = Job(
        data=draft.data,
        seconds=REFERENCE_SECONDS,
        shown=False,
        answers_calls=False,
        before_each_cell=draft.before_each_cell,
    )
    plan = Plan(tuple(steps), (), (), recognised=True, reordered=False)
    with run_notebook(sandbox, job, plan) as run:
        return run.recording
