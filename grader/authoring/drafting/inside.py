"""Code that drafting runs inside the reference's own process, to watch it and to vary it."""

import contextlib
import copy
import functools
import inspect
import io
import random
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from grader.protocol.arguments import state_of
from grader.protocol.inside import run_code

MOST_CALLS = 8
MOST_BYTES = 20_000_000

CALLS: dict[str, list[Any]] = {}
"""By function: its first calls. By class: for its first objects, the first call of each method."""


def rerun(code: str, values: dict[str, Any], names: list[str], seed: int | None) -> dict[str, Any]:
    """Run an answer again on these values, and give its results. "" holds what it shows."""
    namespace = vars(sys.modules["__main__"]) | values
    if seed is not None:
        random.seed(seed)
        np.random.seed(seed)
        if torch := sys.modules.get("torch"):
            torch.manual_seed(seed)
        for value in values.values():
            if isinstance(value, np.random.Generator | np.random.RandomState):
                value.random(seed)
    with contextlib.redirect_stdout(io.StringIO()) as shown:
        if (last := run_code(code, namespace)) is not None:
            print(repr(last))
    return {name: namespace[name] for name in names} | {"": shown.getvalue()}


def watched(thing: Any, name: str) -> Any:
    """Make a function or class note its calls in `CALLS`. Anything else stays as it is."""
    calls = CALLS.setdefault(name, [])
    if inspect.isfunction(thing):
        return _noting(thing, lambda args: calls)
    objects = list[tuple[object, list[Any]]]()

    def calls_of(args: tuple[Any, ...]) -> list[Any]:
        if not any(each is args[0] for each, _ in objects) and len(objects) < 2:
            objects.append((args[0], []))
            calls.append(objects[-1][1])
        return next((own for each, own in objects if each is args[0]), [None] * MOST_CALLS)

    busy = list[None]()
    for key, member in list(vars(thing).items()) if inspect.isclass(thing) else ():
        if inspect.isfunction(member) and (key[0] != "_" or key in ("__init__", "__call__")):
            setattr(thing, key, _noting(member, calls_of, busy))
    return thing


def _noting(
    function: Any, calls_of: Callable[[Any], list[Any]], busy: list[None] | None = None
) -> Any:
    """Wrap a function. Methods share `busy`, so that only calls from outside are noted."""
    is_method, busy = busy is not None, [] if busy is None else busy

    @functools.wraps(function)
    def noting(*args: Any, **kwargs: Any) -> Any:
        if not busy and len(calls := calls_of(args)) < MOST_CALLS:
            with contextlib.suppress(TypeError):  # The call itself is about to say what is wrong.
                bound = inspect.signature(function).bind(*args, **kwargs)
                given = [*_described(enumerate(bound.args)), *_described(bound.kwargs.items())]
                if not (is_method and [call[0] for call in calls].count(function.__name__) > 1):
                    calls.append((function.__name__, given[is_method:]))
        busy.append(None)
        try:
            return function(*args, **kwargs)
        finally:
            busy.pop()

    return noting


def _described(arguments: Any) -> Iterator[tuple[str, list[str], Any]]:
    """Give each argument's keyword, the variables that hold it, and a copy if it is small."""
    variables = list(vars(sys.modules["__main__"]).items())
    for key, value in arguments:
        names = [name for name, each in variables if each is value and name[0] != "_"]
        kept: Any = object()
        if state_of(value, MOST_BYTES) is not None:
            with contextlib.suppress(Exception):  # It then counts as an object.
                kept = copy.deepcopy(value.detach() if hasattr(value, "grad_fn") else value)
        yield key if isinstance(key, str) else "", names, kept
