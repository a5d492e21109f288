"""Decide whether the answer or the check is at fault when a check crashes."""

from dataclasses import replace
from typing import Any

from grader.checks import coerce
from grader.checks.compare import Tolerance, is_repackaged
from grader.checks.naming import sentence
from grader.checks.objects.proxy import Remote
from grader.checks.verdict import Unsure, Verdict, Wrong
from grader.checks.view import AccessLog


def of_crash(error: BaseException, log: AccessLog, traceback: str) -> Verdict:
    """Blame the answer only for a fault that is wrong in itself and explains the error.

    An answer in another form than the reference's may be right, and goes to a person. If the check
    was given nothing unusual, the fault is its own.
    """
    conversation, unusual = log.conversation, log.conversation.calls > 0
    if conversation.gave_none and "NoneType" in str(error):
        hint = "A function without `return` gives None."
        reason = sentence(f"{conversation.gave_none} is None.")
        return Wrong(reason, help=hint, code="returns-none").verdict
    for name, (value, get_right) in log.answers.items():
        try:
            right = get_right()
        except Unsure:
            continue
        if fault := _explanation(error, f"`{name}`", value, right):
            return _unless_repackaged(fault.verdict, value, right)
        unusual |= _form(value) != _form(right)
    if not unusual:
        return Verdict(error=traceback)
    reason = "The check could not handle this answer, which may be right in another form."
    return Verdict(review=reason, unsure=True, diagnostics=traceback, code="other-form")


def _unless_repackaged(verdict: Verdict, value: Any, right: Any) -> Verdict:
    """Ask a person if the check has only tripped over the container of the right values."""
    if any(issubclass(type(each), Remote) for each in (value, right)):
        return verdict
    if not is_repackaged(value, right, Tolerance()):
        return verdict
    return replace(verdict, review="The answer seems to hold the right values in another form.")


def _explanation(error: BaseException, name: str, value: Any, right: Any) -> Wrong | None:
    if issubclass(type(value), Remote) and not callable(value):
        return None
    try:
        value = coerce.conform(value, right, name)
    except Unsure:
        return None
    except Wrong as wrong:
        return (
            wrong
            if isinstance(error, TypeError | AttributeError | ValueError | LookupError)
            else None
        )
    shape, wanted = coerce.shape_of(value), coerce.shape_of(right)
    if isinstance(error, KeyError) and error.args and hasattr(right, "keys"):
        key = error.args[0]
        if isinstance(key, str) and key in right and hasattr(value, "keys") and key not in value:
            reason = sentence(f"{name} lacks a column or key that the question asks for.")
            return Wrong(reason, code="key-missing")
    if shape != wanted and isinstance(error, IndexError | ValueError):
        return coerce.wrong_shape(name, shape, wanted)
    return None


def _form(value: Any) -> tuple[object, ...]:
    """Sum up what a check may rely on without saying so: the type, shape and type of entries."""
    if issubclass(type(value), Remote):
        return (type(value).__name__,)
    items = (
        value
        if isinstance(value, list | tuple)
        else value.values()
        if isinstance(value, dict)
        else ()
    )
    entries = str(getattr(value, "dtypes", getattr(value, "dtype", "")))
    return type(value).__name__, coerce.shape_of(value), entries, {type(item) for item in items}
