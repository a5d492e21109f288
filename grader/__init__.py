"""Grade machine-learning notebooks as a careful teacher would."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from grader.checks.declare import check, written
    from grader.checks.expectation import expect
    from grader.checks.verdict import Mistake, Wrong

__all__ = ["Mistake", "Wrong", "check", "expect", "written"]

# Imported on first use: the command line and notebooks' processes need none of them.
_HOMES = {
    "Mistake": "grader.checks.verdict",
    "Wrong": "grader.checks.verdict",
    "check": "grader.checks.declare",
    "expect": "grader.checks.expectation",
    "written": "grader.checks.declare",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'grader' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)
