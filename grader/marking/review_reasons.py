"""List the reasons why a person should review a marked notebook."""

import ast
import contextlib
import re
from collections.abc import Iterator

from grader.checks.verdict import Verdict
from grader.checks.view import changes_of
from grader.errors import Unreadable
from grader.marking import explain
from grader.marking.influence import may_have_cost_marks
from grader.marking.outcome import MarkedNotebook
from grader.marking.prepared import PreparedAssignment
from grader.marking.spans import span_of
from grader.model.report import ReviewReason
from grader.model.rubric import Check
from grader.notebook.file import Cell, Notebook
from grader.notebook.file_set import read_file
from grader.notebook.global_names import assigned_names
from grader.notebook.places import is_module, place, place_in
from grader.notebook.plan import Plan, Step
from grader.notebook.statements import parse, statements
from grader.protocol.limitations import Limitation
from grader.protocol.messages import Done, Failure
from grader.protocol.recording import STOPPED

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
    found = [_of_verdict(check, o.verdict) for check, o in outcomes if o.verdict.review]
    found += [
        ReviewReason(
            "A fault elsewhere may have cost this answer its marks.", check.question, code="blocked"
        )
        for check, outcome in outcomes
        if outcome.lost
        and outcome.blocked
        and prepared.has_reference
        and not outcome.verdict.review
    ]
    found += _lost_to_a_module(marked)
    found += _ran_past_an_error(marked)
    found += _changed_modules(marked.recording.plan, prepared)
    if any(outcome.lost for _, outcome in outcomes):
        found += _of_the_notebook(notebook, marked, prepared)
    return list(dict.fromkeys(found))


def _changed_modules(plan: Plan, prepared: PreparedAssignment) -> Iterator[ReviewReason]:
    """Tell of each module that was handed in changed, where the course's own copy was run."""
    given = prepared.reference_runs[0].files
    for name in sorted(filter(is_module, plan.beside.keys() & given.keys())):
        if _meaning(name, plan.beside[name]) != _meaning(name, bytes(given[name])):
            reason = (
                f"`{name}` differs from the course's own `{name}`, which was used in its place."
            )
            yield ReviewReason(reason, code="course-module-changed")


def _meaning(name: str, content: bytes) -> object:
    """Give what a module comes to without its comments, layout and line ends."""
    with contextlib.suppress(Unreadable):
        return [each.fingerprint for each in statements(read_file(name, content).cells[0].source)]
    return content


def _of_verdict(check: Check, verdict: Verdict) -> ReviewReason:
    code = verdict.review_code or f"doubt:{verdict.code}"
    return ReviewReason(verdict.review, check.question, code=code)


def _of_the_notebook(
    notebook: Notebook, marked: MarkedNotebook, prepared: PreparedAssignment
) -> Iterator[ReviewReason]:
    yield from _of_the_steps(marked)
    plan = marked.recording.plan
    if plan.reordered:
        reason = "The answers are not in the starter's order, so they may only work out of order."
        yield ReviewReason(reason, code="answers-reordered")
    if not plan.recognised and plan.steps:
        reason = "Nothing of the starter is in this notebook. It may be for another assignment."
        yield ReviewReason(reason, code="other-notebook")
    given = {cell.source.strip() for cell in prepared.starter.cells}
    for number, cell in enumerate(notebook.cells, 1):
        if cell.source.strip() not in given and _is_code_as_text(marked, cell):
            where = place_in(notebook, number, capital=True)
            reason = f"{where} looks like an answer, but is {cell.kind.title()} and did not run."
            yield ReviewReason(reason, code="code-as-text")


def _of_the_steps(marked: MarkedNotebook) -> Iterator[ReviewReason]:
    """Tell of each kind of trouble once, at the first step where it may have cost marks."""
    recording, told = marked.recording, set()
    for at, (step, done) in enumerate(zip(recording.plan.steps, recording.steps, strict=True)):
        failure = done.failure
        cause = (failure and _of_failure(marked, at, failure)) or _of_limitations(step, done)
        if not cause or cause in told:
            continue
        if cause.code == "stopped" or may_have_cost_marks(marked, at):
            where = failure.place if failure else place(step.file, step.cell)
            yield ReviewReason(f"{cause.reason} ({where}).", code=cause.code)
            told.add(cause)


def _of_limitations(step: Step, done: Done) -> ReviewReason | None:
    # Given code that ran to its end has done as it does in the reference.
    if not done.limitations or (step.given and not done.failure):
        return None
    first, failure = done.limitations[0], done.failure
    words = first.words
    if first is Limitation.PACKAGE and failure and failure.name and failure.kind != "NameError":
        words = f"imports the package `{failure.name}` that the grader does not have"
    return ReviewReason(f"The notebook {words}", code=first.value)


def _of_failure(marked: MarkedNotebook, step: int, failure: Failure) -> ReviewReason | None:
    steps = marked.recording.plan.steps
    later = [each for each in steps[step + 1 :] if each.file == steps[step].file]
    if failure.kind == STOPPED:
        return ReviewReason(f"The notebook was stopped: {failure.message}", code="stopped")
    if failure.kind == "MemoryError":
        return ReviewReason("The notebook ran out of memory", code="out-of-memory")
    if _PYTHON_2.search(failure.message):
        return ReviewReason("The notebook seems to be written for Python 2", code="python-2")
    if (
        failure.kind == "NameError"
        and explain.root_of(marked.recording, step) == step
        and any(not each.given and failure.name in assigned_names(each.source) for each in later)
    ):
        reason = f"`{failure.name}` is used before the cell that sets it"
        return ReviewReason(f"{reason}: cells were run out of order", code="cells-out-of-order")
    return None


def _lost_to_a_module(marked: MarkedNotebook) -> Iterator[ReviewReason]:
    """Tell of answers that may have lost marks to an error outside all of a module's regions."""
    plan, steps = marked.recording.plan, marked.recording.steps
    in_answers = {at for span in plan.spans for at in span.steps}
    lost = [check for check, each in marked.outcomes.items() if each.lost and not each.unanswered]
    for at, step in enumerate(plan.steps):
        if not is_module(step.file) or not steps[at].failure or at in in_answers:
            continue
        reason = f"An error in `{step.file}` may have cost this answer its marks."
        for check in lost:
            if at < span_of(plan, check.regions).within.start:
                yield ReviewReason(reason, check.question, code="error-in-module")


def _ran_past_an_error(marked: MarkedNotebook) -> Iterator[ReviewReason]:
    """Tell of answers without markers that earn points below an error which no answer paid for.

    Their cell ran on in case the error was another answer's. Jupyter would have stopped there.
    """
    plan, steps = marked.recording.plan, marked.recording.steps
    paid = {outcome.failure for outcome in marked.outcomes.values()}
    for check, outcome in marked.outcomes.items():
        span = span_of(plan, check.regions)
        if span.marked or not outcome.verdict.credit or outcome.verdict.note_code == "retried":
            continue
        for at in span.steps:
            failure, step = steps[at].failure, plan.steps[at]
            if not failure or failure in paid or is_module(step.file):
                continue
            below = (
                each for each in span.steps if each > at and plan.steps[each].cell == step.cell
            )
            if any(outcome.read & changes_of(marked.recording, each) for each in below):
                reason = f"This answer may lie below an error ({failure.place}), and so never run."
                yield ReviewReason(reason, check.question, code="below-an-error")
                break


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
