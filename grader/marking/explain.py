"""Tracing a failed step back to its cause, and saying so."""

import builtins
from dataclasses import replace

from grader.checks.verdict import Verdict
from grader.notebook.global_names import assigned_names
from grader.notebook.places import is_module
from grader.protocol.messages import Failure
from grader.protocol.recording import NOT_RUN, STOPPED, Recording

NOT_ANSWERED = Verdict(
    reason="Not yet answered.",
    help="Write your code in the place for it.",
    named=True,
    code="unanswered",
)
LEFT_AS_DOTS = Verdict(
    reason="Not yet answered: `...` still stands in place of a value.",
    help="Replace each `...` with your code.",
    named=True,
    code="placeholder",
)
EMPTY_FUNCTION = Verdict(
    reason="Not yet answered: the function has no body.",
    help="Write your code inside it, and return the result.",
    named=True,
    code="empty-function",
)


def missing(file: str) -> Verdict:
    return Verdict(
        reason=f"`{file}` was not handed in, or could not be read.",
        help="Hand in all the assignment's notebooks and modules together.",
        named=True,
        code=f"missing:{file}",
    )


def overwritten(name: str) -> Verdict:
    """Say that a function's name was given to something else before the check could call it."""
    return Verdict(
        reason=f"`{name}` is defined as a function, but the name is then given to something else.",
        help="Store the result under a name of its own.",
        named=True,
        review=f"The function `{name}` is overwritten, and may be right.",
        code=f"overwritten:{name}",
        review_code="overwritten",
    )


def with_error_after_drawing(verdict: Verdict, error: Verdict) -> Verdict:
    """Add to the verdict on a drawing that the function which drew it did not finish."""
    note = f"{error.reason} What it had drawn by then was marked."
    seen = error.seen if verdict.credit < 1 else ""
    return replace(verdict, note=note, note_code="error-after-drawing", seen=seen)


def still_as_given(name: str) -> Verdict:
    return Verdict(
        reason=f"Not yet answered: `{name}` still has its starter value.",
        help=f"Store your result in `{name}`.",
        named=True,
        code=f"as-given:{name}",
    )


def root_of(recording: Recording, step: int) -> int:
    """Find the earliest step whose fault made this one fail. Most often, the step itself."""
    while (earlier := _cause_of(recording, step)) is not None:
        step = earlier
    return step


def is_own_failure(recording: Recording, step: int) -> bool:
    """Tell whether a step failed, other than on a name that an earlier failure left undefined."""
    failure = recording.steps[step].failure
    return failure is not None and not (
        failure.kind == "NameError" and root_of(recording, step) < step
    )


def of_failure(recording: Recording, step: int, was_right: bool) -> Verdict:
    failure = recording.steps[step].failure
    assert failure
    seen = f"{failure.place}: {error_of(failure)}"
    if failure.kind == NOT_RUN:
        reason = "This answer was not run, because the notebook had been stopped."
        return Verdict(reason=reason, code="not-run")
    if root_of(recording, step) < step:
        reason = "This answer could not finish, because of an earlier error."
        return Verdict(
            reason=reason,
            seen=seen,
            help="Mend that error first.",
            named=True,
            code="earlier-error",
        )
    if failure.kind == STOPPED:
        return Verdict(
            reason="The notebook was stopped in this answer.", seen=seen, named=True, code="stopped"
        )
    # A class of the student's own can be named after anything, a hidden value included.
    kind = failure.kind if isinstance(getattr(builtins, failure.kind, None), type) else ""
    return Verdict(
        reason=f"The answer stops with an error{kind and f' ({kind})'}.",
        code=f"error:{kind}",
        review_code="right-until-error" if was_right else "",
        seen=seen,
        help=""
        if is_module(recording.plan.steps[step].file)
        else "Restart the kernel and run all cells to see it for yourself.",
        named=True,
        review="The result was right until the error." if was_right else "",
    )


def error_of(failure: Failure) -> str:
    if failure.kind == STOPPED:
        return f"The notebook was stopped here: {failure.message}."
    return f"{failure.kind}: {failure.message}".removesuffix(": ")


def _cause_of(recording: Recording, step: int) -> int | None:
    failure, steps = recording.steps[step].failure, recording.plan.steps
    if failure is None:
        return None
    for earlier in reversed(range(step)):
        other = recording.steps[earlier].failure
        if other is None or steps[earlier].file != steps[step].file:
            continue
        if failure.kind == NOT_RUN and other.kind == STOPPED:
            return earlier
        if failure.kind == "NameError" and failure.name in assigned_names(steps[earlier].source):
            return earlier
    return None
