"""Keep SymPy from running a student's text, or running for ever, in the grader's own process."""

import functools
import importlib
import inspect
import linecache
import sys
from types import FrameType
from typing import Any

from grader.checks.attempt import current_attempt
from grader.checks.verdict import Unsure
from grader.runtime import visits

MAX_CALLS = 30_000_000
"""Of SymPy's own functions in one try of a check, which take about a minute."""


def limit_work() -> None:
    """End the running check as unsure if SymPy goes on for too long."""
    if (attempt := current_attempt()) is None or sys.getprofile() is not None:
        return
    calls = 0

    def count(frame: FrameType, event: str, argument: object) -> None:
        nonlocal calls
        if event == "call" and frame.f_globals.get("__name__", "").startswith(("sympy", "mpmath")):
            calls += 1
            # Python ignores an error in a generator that is being closed.
            if calls > MAX_CALLS and not frame.f_code.co_flags & inspect.CO_GENERATOR:
                raise Unsure("SymPy took too long over the answer.")

    sys.setprofile(count)
    attempt.undo.callback(sys.setprofile, None)


def guard_parser() -> None:
    """If SymPy is loaded, let a check parse only text that is written out in source code.

    `simplify(answer)` and `right.equals(answer)` would pass an answer that is text to `eval`.
    """
    if "sympy" in sys.modules:
        _guard_parser()


@functools.cache
def _guard_parser() -> None:
    parser: Any = importlib.import_module("sympy.parsing.sympy_parser")
    stringify = parser.stringify_expr  # Every way to parse begins with it.

    @functools.wraps(stringify)
    def guarded(text: str, *args: Any, **kwargs: Any) -> Any:
        if current_attempt() and not _is_harmless(text):
            raise Unsure(
                "The check gave SymPy text that is not written out in the check. "
                "SymPy would run it as Python, so it was not read."
            )
        return stringify(text, *args, **kwargs)

    parser.stringify_expr = guarded


def _is_harmless(text: str) -> bool:
    if type(text) is not str:
        return False
    if text.isalnum():  # A name, as in `subs(str(symbol), 1)`.
        return True
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        source = "".join(linecache.getlines(frame.f_code.co_filename))
        # In `feedback()`, the student's functions run in this process, and parse what they like.
        is_the_answer = frame.f_globals.get("__name__") == visits.__name__
        if is_the_answer or f'"{text}"' in source or f"'{text}'" in source:
            return True
    return False
