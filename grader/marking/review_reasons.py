"""Lost points that may not be the student's fault, and so need a person's eye."""

import ast
import contextlib
import re
from collections.abc import Iterator

from grader.checks.view import PLOTS, PRINTED
from grader.errors import Unreadable
from grader.marking import explain
from grader.marking.dependencies import names_needed
from grader.marking.outcome import MarkedNotebook
from grader.marking.prepared import PreparedAssignment
from grader.marking.spans import other_steps, span_of
from grader.model.report import ReviewReason
from grader.notebook.alignment import Plan
from grader.notebook.file import Cell, Notebook
from grader.notebook.file_set import read_file
from grader.notebook.names import assigned_names
from grader.notebook.places import is_module, place_in
from grader.notebook.statements import parse, statements, words
from grader.protocol.messages import Failure
from grader.protocol.recording import NOT_RUN, STOPPED

_PYTHON_2 = re.compile(
    r"Missing parentheses in call|multiple exception types must be|leading zeros in decimal"
    r"|name '(xrange|raw_input|unicode|basestring|long)' is not|attribute '(iteritems|has_key)'"
)
_MARKER = re.compile(r"^\s*#+ *(TODO *\(Question|BEGIN SOLUTION)", re.MULTILINE)


def review_reasons_of(
    notebook: Notebook, marked: MarkedNotebook, prepared: PreparedAssignment
) -> list[ReviewReason]:
    """List why a person should look at a marked notebook."""
    outcomes = marked.outcomes.items()
    found = [ReviewReason(o.verdict.review, c.question) for c, o in outcomes if o.verdict.review]
    found += [
        ReviewReason("A fault in another answer may have cost this one its marks.", check.question)
        for check, outcome in outcomes
        if outcome.lost
        and outcome.blocked
        and prepared.has_reference
        and not outcome.verdict.review
    ]
    found += _lost_to_a_module(marked)
    found += map(ReviewReason, _namesakes(marked.recording.plan, prepared))
    if any(outcome.lost for _, outcome in outcomes):
        found += map(ReviewReason, _of_the_notebook(notebook, marked, prepared))
    return list(dict.fromkeys(found))


def _namesakes(plan: Plan, prepared: PreparedAssignment) -> Iterator[str]:
    """Tell of each module that was handed in changed, where the course's own copy was run."""
    given = prepared.reference_runs[0].files
    for name in sorted(filter(is_module, plan.beside.keys() & given.keys())):
        if _meaning(name, plan.beside[name]) != _meaning(name, bytes(given[name])):
            yield f"`{name}` differs from the course's own `{name}`, which was used in its place."


def _meaning(name: str, content: bytes) -> object:
    """Give what a module comes to without its comments, layout and line ends."""
    with contextlib.suppress(Unreadable):
        return [each.fingerprint for each in statements(read_file(name, content).cells[0].source)]
    return content


def _may_have_cost_marks(marked: MarkedNotebook, step: int) -> bool:
    """Tell whether a failed step bears on any lost mark. One after the answer seldom does."""
    plan = marked.recording.plan
    source = plan.steps[step].source
    # Code that does not parse may be meant to set anything that it names.
    sets = assigned_names(source) if parse(source) else words(source)
    needed = names_needed(marked.recording)
    for check, outcome in marked.outcomes.items():
        span = span_of(plan, check.regions)
        if step not in span.within and not is_module(plan.steps[step].file):
            continue
        uses = outcome.read.union(*(needed[at] for at in span.steps))
        shown = {PRINTED, PLOTS} & outcome.read and step in other_steps(plan, span) and not sets
        if outcome.lost and (step < span.end or sets & uses or outcome.unanswered or shown):
            return True
    return False


def _of_the_notebook(
    notebook: Notebook, marked: MarkedNotebook, prepared: PreparedAssignment
) -> Iterator[str]:
    recording, told = marked.recording, set()
    for step, done in enumerate(recording.steps):
        cause = done.failure and _of_failure(marked, step, done.failure)
        if not (done.failure and cause) or cause in told:
            continue
        if done.failure.kind == STOPPED or _may_have_cost_marks(marked, step):
            yield f"{cause} ({done.failure.place})."
            told.add(cause)
    if any(done.asked_for_input for done in recording.steps):
        yield "The notebook asks for input, and nobody was there to type any."
    if recording.plan.reordered:
        yield "The answers are not in the starter's order, so they may only work out of order."
    if not recording.plan.recognised and recording.plan.steps:
        yield "Nothing of the starter is in this notebook. It may be for another assignment."
    given = {cell.source.strip() for cell in prepared.starter.cells}
    for number, cell in enumerate(notebook.cells, 1):
        if cell.source.strip() not in given and _is_code_as_text(marked, cell):
            where = place_in(notebook, number, capital=True)
            yield f"{where} looks like an answer, but is {cell.kind.title()} and did not run."


def _of_failure(marked: MarkedNotebook, step: int, failure: Failure) -> str:
    steps = marked.recording.plan.steps
    later = [each for each in steps[step + 1 :] if each.file == steps[step].file]
    if failure.kind == NOT_RUN:
        return ""
    if failure.kind == STOPPED:
        return f"The notebook was stopped: {failure.message}"
    if failure.kind == "MemoryError":
        return "The notebook ran out of memory"
    if _PYTHON_2.search(failure.message):
        return "The notebook seems to be written for Python 2"
    if failure.kind == "ImportError" and is_module(failure.file) and not failure.line:
        return ""  # One of the assignment's own modules lacks an answer.
    if failure.kind in ("ModuleNotFoundError", "ImportError"):
        what = f"the package `{failure.name}`" if failure.name else "something"
        return f"The notebook imports {what} that the grader does not have"
    if failure.kind in ("FileNotFoundError", "PermissionError", "URLError", "gaierror"):
        return "The notebook needs a file or a connection that the grader does not give it"
    if failure.kind in ("OSError", "BlockingIOError"):
        return "The notebook met a limit or a refusal of the system"
    if (
        failure.kind == "NameError"
        and explain.root_of(marked.recording, step) == step
        and any(not each.given and failure.name in assigned_names(each.source) for each in later)
    ):
        return f"`{failure.name}` is used before the cell that sets it: cells were run out of order"
    return ""


def _lost_to_a_module(marked: MarkedNotebook) -> Iterator[ReviewReason]:
    """Tell of answers that may have lost marks to an error which nothing could stand in for."""
    plan, steps = marked.recording.plan, marked.recording.steps
    lost = {c: span_of(plan, c.regions) for c, o in marked.outcomes.items() if o.lost}
    failed = [
        at for at, step in enumerate(plan.steps) if is_module(step.file) and steps[at].failure
    ]
    for check, span in lost.items():
        for at in () if marked.outcomes[check].unanswered else failed:
            owners = {other.regions for other, theirs in lost.items() if at in theirs.steps}
            # One class may hold several answers, and stands or falls as a whole.
            shared = at in span.steps and len(owners) > 1
            if shared or (not owners and at < span.within.start):
                reason = f"An error in `{plan.steps[at].file}` may have cost this answer its marks."
                yield ReviewReason(reason, check.question)


def _is_code_as_text(marked: MarkedNotebook, cell: Cell) -> bool:
    if cell.kind == "code":
        return False
    source = re.sub(r"(?m)^\s*```.*$", "", cell.source)
    tree = parse(source)
    runs = tree is not None and any(
        isinstance(node, ast.Call | ast.Assign) for node in ast.walk(tree)
    )
    unanswered = any(outcome.unanswered or outcome.failure for outcome in marked.outcomes.values())
    return (runs and unanswered) or (runs and bool(_MARKER.search(source)))
