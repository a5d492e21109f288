"""Tell whether trouble in one step of a notebook may have cost an answer its marks."""

from grader.checks.other_libraries import imported_packages
from grader.checks.view import PLOTS, PRINTED
from grader.marking.dependencies import names_needed
from grader.marking.outcome import CheckOutcome, MarkedNotebook
from grader.marking.spans import QuestionSpan, other_steps, span_of
from grader.notebook.global_names import altered_names, assigned_names
from grader.notebook.places import is_module
from grader.notebook.statements import parse, words
from grader.protocol.recording import Recording


def may_have_cost_marks(marked: MarkedNotebook, step: int) -> bool:
    recording = marked.recording
    return any(
        _bears_on(recording, step, span_of(recording.plan, check.regions), outcome)
        for check, outcome in marked.outcomes.items()
        if outcome.lost
    )


def _bears_on(recording: Recording, step: int, span: QuestionSpan, outcome: CheckOutcome) -> bool:
    plan, failed = recording.plan, recording.steps[step].failure is not None
    if step not in span.within and not is_module(plan.steps[step].file):
        return False
    # What a failed step has left undone is not known, nor who uses the names of another file.
    if step in span.steps or (step < span.end and (failed or step not in span.within)):
        return True
    needed = names_needed(recording)
    uses = outcome.read.union(*(needed[at] for at in span.steps))
    if step < span.end:
        return bool(_affected_names(recording, step, span.end) & uses)
    # A later step matters only if it may hold the answer, or a function that the answer calls.
    sets = _names_set(recording, step)
    shown = {PRINTED, PLOTS} & outcome.read and step in other_steps(plan, span) and not sets
    may_be_the_answer = not plan.steps[step].given and (outcome.unanswered or shown)
    return bool(sets & uses or (failed and may_be_the_answer))


def _affected_names(recording: Recording, step: int, end: int) -> set[str]:
    """Give the variables that a step changes, and those that are worked out from them by `end`."""
    plan, needed = recording.plan, names_needed(recording)
    imported = imported_packages(plan).keys()
    affected: set[str] = set()
    for at in range(step, end):
        if at == step or needed[at] & affected:
            affected |= _names_set(recording, at) | recording.steps[at].values.keys()
            affected |= altered_names(plan.steps[at].source) - imported
    return affected


def _names_set(recording: Recording, step: int) -> set[str]:
    """Code that does not parse may be meant to set anything that it names."""
    source = recording.plan.steps[step].source
    return assigned_names(source) if parse(source) else words(source)
