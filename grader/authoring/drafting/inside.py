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
MOST_OBJECTS = 4
MOST_BYTES = 20_000_000

CALLS: dict[str, list[Any]] = {}
"""By function, its first calls that succeed. By class, a list of such calls for each object.

A call is the methods that it went through, its arguments, and whether it changed its object.
"""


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
    calls, running = CALLS.setdefault(name, []), list[str]()
    if inspect.isfunction(thing):
        return _noting(thing, lambda args: calls, running, is_method=False)
    objects = list[tuple[object, list[Any]]]()

    def calls_of(args: tuple[Any, ...]) -> list[Any]:
        if not any(each is args[0] for each, _ in objects) and len(objects) < MOST_OBJECTS:
            objects.append((args[0], []))
            calls.append(objects[-1][1])
        return next((own for each, own in objects if each is args[0]), [None] * MOST_CALLS)

    for key, member in list(vars(thing).items()) if inspect.isclass(thing) else ():
        if inspect.isfunction(member) and (key[:2] != "__" or key in ("__init__", "__call__")):
            setattr(thing, key, _noting(member, calls_of, running, is_method=True))
    return thing


def _noting(
    function: Any, calls_of: Callable[[Any], list[Any]], running: list[str], is_method: bool
) -> Any:
    """Wrap a function. `running` gathers the methods that one call from outside goes through."""

    @functools.wraps(function)
    def noting(*args: Any, **kwargs: Any) -> Any:
        is_inner = bool(running)
        running.extend({function.__name__} - {*running})
        if is_inner:
            return function(*args, **kwargs)
        try:
            if len(calls := calls_of(args)) >= MOST_CALLS:
                return function(*args, **kwargs)
            bound = inspect.signature(function).bind(*args, **kwargs)
            given = [*_described(enumerate(bound.args)), *_described(bound.kwargs.items())]
            before = state_of(args[:is_method], MOST_BYTES)
            result = function(*args, **kwargs)
            changes = before is None or before != state_of(args[:is_method], MOST_BYTES)
            calls.append((list(running), given[is_method:], changes))
            return result
        finally:
            running.clear()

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
