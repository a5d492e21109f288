"""Undoing what a faulty answer does to earlier variables, for the run that follows it through."""

import contextlib
import copy
import sys
from typing import Any

from grader.protocol.arguments import state_of
from grader.protocol.values import is_a

NOT_UNDONE = "Not undone:"
"""Begins the line of stderr that names the variables which may still be as the answer left them."""

_kept: dict[int, dict[str, tuple[bytes | None, Any, bool]]] = {}


def set_aside(region: int, namespace: dict[str, Any], names: list[str]) -> None:
    """Keep a copy of each variable or, of a module, a figure or a generator, the thing itself."""
    kept = _kept[region] = {}
    for name in namespace.keys() & names:
        value = namespace[name]
        if state := state_of(value):
            with contextlib.suppress(Exception):
                value = copy.deepcopy(value)
        kept[name] = state, value, value is not namespace[name]


def put_back(region: int, namespace: dict[str, Any]) -> None:
    """Restore the variables that have changed, and name those for which that is not certain."""
    doubtful = []
    for name, (state, value, is_copy) in _kept.pop(region, {}).items():
        if state and state_of(namespace.get(name)) == state:
            continue
        if state and (is_copy or state_of(value) == state):
            namespace[name] = value
        elif not is_a(value, "matplotlib.figure", "Figure"):  # It is its axes that are judged.
            doubtful.append(name)
    if doubtful:
        print(NOT_UNDONE, *doubtful, file=sys.stderr)
