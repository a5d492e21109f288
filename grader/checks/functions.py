"""Compare two functions by what they return on the same inputs."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from grader.checks import coerce
from grader.checks.compare import Tolerance, difference
from grader.checks.credit import does_nothing, is_copy_of
from grader.checks.display import as_passed, shown
from grader.checks.naming import sentence
from grader.checks.objects.lending import stays_here
from grader.checks.objects.proxy import whereabouts
from grader.checks.objects.raised import Raised
from grader.checks.verdict import CheckFault, Mistake, Wrong
from grader.protocol.arguments import changeable_parts


def require_agreement(
    function: Any,
    name: str,
    rights: Sequence[Any],
    inputs: Iterable[Any],
    tolerance: Tolerance,
    mistakes: Sequence[Mistake],
    ordered: bool | None,
) -> None:
    """Require the results of one of `rights`. A mistake must explain the results on every input."""
    if not callable(function):
        reason = sentence(f"{name} should be a function.")
        raise Wrong(reason, seen=shown(function), code="wrong-kind")
    calls = [each if isinstance(each, tuple) else (each,) for each in inputs]
    if not calls:
        raise CheckFault("agrees_with was given no inputs.")
    results = [_result(function, arguments) for arguments in calls]
    label = f"what {name} returns"

    def faults(other: Any) -> dict[int, Wrong]:
        found = {}
        for at, arguments in enumerate(calls):
            right = other(*_fresh(arguments))
            right = list(right) if isinstance(right, Iterator) else right
            results[at] = coerce.as_data(results[at], right)  # A generator can be read only once.
            if fault := difference(results[at], right, label, tolerance, ordered):
                found[at] = fault
        return found

    def explains(other: Any) -> bool:
        """Try a function that may be built on one of the student's, which may do anything."""
        try:
            return not faults(other)
        except Exception as error:
            if isinstance(error, Raised | Wrong | TypeError | ValueError | ArithmeticError):
                return False
            raise

    if not (found := faults(rights[0])) or any(map(explains, rights[1:])):
        return
    for mistake in mistakes:
        if not faults(mistake.value):
            raise mistake.found()
    # A fault that is certain comes first: it settles the mark, whatever the others may be.
    at, first = min(found.items(), key=lambda each: bool(each[1].verdict.review))
    seen = _call_seen(calls[at], results[at], first)
    alike = len({(fault.verdict.code, fault.verdict.credit) for fault in found.values()}) == 1
    if not (alike and (len(found) > len(calls) / 2 or not first.verdict.credit)):
        extent = "for the inputs" if len(found) == len(calls) else "for some of the inputs"
        near = [fault.verdict.review for fault in found.values() if fault.verdict.near]
        first = Wrong(
            sentence(f"{label} is not right {extent} that the check tried."),
            help="Work one of those inputs through by hand, beside your code.",
            named=False,
            review=near[0] if near else first.verdict.review,
            code="not-right" if len(found) == len(calls) else "not-always-right",
        )
    first.verdict = replace(first.verdict, seen=seen)
    if first.verdict.credit and all(
        any(is_copy_of(results[at], argument) for argument in calls[at]) for at in found
    ):
        raise does_nothing(label, "one of its arguments")
    raise first


def _result(function: Any, arguments: tuple[Any, ...]) -> Any:
    try:
        return function(*_fresh(arguments))
    except Exception as error:
        if isinstance(error, Raised) and error.verdict.seen:
            seen = f"{error.verdict.seen} for {as_passed(arguments)}"
            error.verdict = replace(error.verdict, seen=seen)
        raise


def _call_seen(arguments: tuple[Any, ...], result: Any, fault: Wrong) -> str:
    """Show a failing call, and in a result with several entries the one that is wrong."""
    is_simple = not coerce.shape_of(result) or not fault.verdict.seen
    return f"{shown(result) if is_simple else fault.verdict.seen} for {as_passed(arguments)}"


def _fresh(arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    """Copy the inputs, so that a function that changes them spoils them for no other."""
    kept: dict[int, Any] = {}

    def is_elsewhere(value: Any) -> bool:
        if whereabouts(value) or stays_here(value):
            kept[id(value)] = value
        return id(value) in kept

    changeable_parts(arguments, is_elsewhere)
    return copy.deepcopy(arguments, kept)
