"""What holds for every method of `expect`: when its own partial credit is earned, and going on."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from grader.checks import coerce
from grader.checks.attempt import CheckAttempt, current_attempt
from grader.checks.mistake_codes import code_of_mistake
from grader.checks.naming import sentence
from grader.checks.verdict import Mistake, Wrong
from grader.protocol.values import is_table

_ENDS_THE_CHECK = ("cross_validates",)
"""The rest of a check needs what these return, so it cannot go on past their faults."""


def with_credit_rules(method: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a method of `Expectation`, so that what it raises obeys the assignment's rules."""

    @functools.wraps(method)
    def ruled(self: Any, *args: Any, **kwargs: Any) -> Any:
        attempt = current_attempt()
        if attempt is None or attempt.expecting:
            return method(self, *args, **kwargs)
        attempt.expecting, attempt.not_seen = True, ""
        if "rtol" in kwargs:
            attempt.tolerances.add(kwargs["rtol"])
        attempt.any_wording |= method.__name__ == "states"
        try:
            return method(self, *args, **kwargs)
        except Wrong as raised:
            listed = [m for m in (*args, *kwargs.get("mistakes", ())) if type(m) is Mistake]
            wrong = raised
            authors = [each for each in listed if each.text == wrong.verdict.reason]
            if wrong.verdict.credit and not (authors or wrong.verdict.below_threshold):
                wrong = _as_earned(wrong, self.value, self.name, attempt)
            wrong.mistake = authors[0] if authors else None
            wrong.verdict = replace(wrong.verdict, code=_code_of(wrong, listed, self.name))
            if wrong.verdict.reason in attempt.waived or _has_failed(self.value, attempt):
                attempt.passed_over.append(self.value)
                return None
            # What follows `avoids` is often for the values that it lets through.
            goes_on = method.__name__ != "avoids" or bool(wrong.verdict.slips)
            wrong.can_be_waived = goes_on and method.__name__ not in _ENDS_THE_CHECK
            raise wrong from None
        finally:
            attempt.expecting = False

    return ruled


def _code_of(wrong: Wrong, listed: list[Mistake], name: str) -> str:
    """Tell a mistake from all others that one check can find, whatever its words."""
    if (mistake := wrong.mistake) is None:
        return f"{wrong.verdict.code}:{name}"
    texts = list(dict.fromkeys(each.text for each in listed if each.site == mistake.site))
    return mistake.code or code_of_mistake(mistake.site, texts.index(mistake.text))


def _has_failed(value: Any, attempt: CheckAttempt) -> bool:
    """Tell whether this very value has a fault already. A second one may only follow from it."""
    return any(value is other for other in attempt.passed_over)


def _as_earned(wrong: Wrong, value: Any, name: str, attempt: CheckAttempt) -> Wrong:
    """Take back built-in credit where it is switched off, or the answer has done nothing."""
    if is_table(value) or coerce.as_numbers(value) is not None:
        arguments = attempt.arguments if name.startswith("what ") else ()
        if any(is_copy_of(value, argument) for argument in arguments):
            return does_nothing(name, "one of its arguments")
        for other, start in attempt.starting_values():
            if any(is_copy_of(value, part) for part in _with_columns(start)):
                return does_nothing(name, f"what `{other}` held before")
    if not attempt.built_in_credit:
        wrong.verdict = replace(wrong.verdict, credit=0.0)
    return wrong


def _with_columns(value: Any) -> Iterator[Any]:
    yield value
    if is_table(value) and value.ndim == 2:
        yield from (column for _, column in value.items())


def is_copy_of(value: Any, other: Any) -> bool:
    found, start = coerce.as_numbers(value), coerce.as_numbers(other)
    if found is None or start is None:
        return is_table(value) and is_table(other) and bool(value.equals(other))
    return np.array_equal(np.squeeze(found), np.squeeze(start), equal_nan=True)


def does_nothing(name: str, source: str) -> Wrong:
    return Wrong(
        sentence(f"{name} only repeats {source}, unchanged."),
        help="Read the question again for the step that should change it.",
        code="does-nothing",
    )
