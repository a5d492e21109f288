"""Send a failed check to a person where the grader may have missed part of the answer."""

import contextlib
from dataclasses import replace

from grader.checks.compare import has_redeclared_symbols
from grader.checks.fixtures import CheckInputs
from grader.checks.other_libraries import other_libraries
from grader.checks.verdict import Unsure, Verdict
from grader.checks.view import NotebookView
from grader.protocol.expressions import is_expression
from grader.protocol.limitations import Limitation


def with_doubts(verdict: Verdict, inputs: CheckInputs) -> Verdict:
    """Give the verdict of a check that did not pass, with any reason why it cannot be final."""
    if verdict.unsure:
        return verdict
    if doubt := _about_plots(inputs.student):
        diagnostics = verdict.error or verdict.diagnostics
        return replace(Unsure(doubt).verdict, review_code="plot-unread", diagnostics=diagnostics)
    # What the reference meets too is part of the question, such as a file that is meant to lack.
    met = inputs.student.log.conversation.limitations - inputs.solution.log.conversation.limitations
    if met and not verdict.error:
        first = next(kind for kind in Limitation if kind in met)
        return replace(verdict, review=f"The answer {first.words}.", review_code=first.value)
    if _has_other_symbols(inputs.student) and not verdict.error:
        doubt = "The answer declares a symbol again, so that SymPy takes it for another."
        return verdict.with_review(doubt, "symbol-declared-again")
    return verdict


def _has_other_symbols(student: NotebookView) -> bool:
    for value, get_right in student.log.answers.values():
        with contextlib.suppress(Unsure):
            if is_expression(value) and has_redeclared_symbols(value, get_right()):
                return True
    return False


def _about_plots(student: NotebookView) -> str:
    drawings = student.log.conversation.drawings
    if unread := [part.reason for plots in drawings for plot in plots for part in plot.unread]:
        return f"The plot could not be read in full: it has {unread[0]}."
    if not all(drawings) and other_libraries(student.trace.recording.plan):
        return "No plot was seen, but the notebook uses a library whose charts cannot be read."
    return ""
