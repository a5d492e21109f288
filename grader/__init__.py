"""Grade machine-learning notebooks as a careful teacher would."""

import importlib
import os
import sys
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from grader.checks.asking import or_ask
    from grader.checks.declare import check, written
    from grader.checks.expectation import expect
    from grader.checks.similar import similar
    from grader.checks.verdict import Mistake, Unsure, Wrong

__all__ = [
    "Mistake",
    "Unsure",
    "Wrong",
    "check",
    "expect",
    "feedback",
    "or_ask",
    "similar",
    "submit",
    "written",
]

# Imported on first use: the command line and notebooks' processes need none of them.
_HOMES = {
    "Mistake": "grader.checks.verdict",
    "Unsure": "grader.checks.verdict",
    "Wrong": "grader.checks.verdict",
    "expect": "grader.checks.expectation",
    "or_ask": "grader.checks.asking",
    "similar": "grader.checks.similar",
    "written": "grader.checks.declare",
}


def feedback(question: str | None = None) -> None:
    """In a notebook, show the public checks of one question, such as "q1a", or of all.

    It reads the variables as they are now, and does nothing while the notebook is being graded.
    """
    if os.environ.get("NOTEBOOK_GRADER") != "1":
        importlib.import_module("grader.student.live").show_feedback(question)


def submit() -> None:
    """In a notebook, hand it in to the course's site, and show the receipt and the feedback.

    It does nothing while the notebook is being graded.
    """
    if os.environ.get("NOTEBOOK_GRADER") != "1":
        importlib.import_module("grader.student.live_submit").submit_from_notebook()


def _check(*args: Any, **kwargs: Any) -> Any:
    """Declare a check. A notebook that calls `grader.check("q1a")` means `feedback`."""
    if "points" not in kwargs and sys._getframe(1).f_globals.get("__name__") == "__main__":
        return feedback(*args, **kwargs)
    return importlib.import_module("grader.checks.declare").check(*args, **kwargs)


def __getattr__(name: str) -> Any:
    if name == "check":
        return _check
    if name not in _HOMES:
        raise AttributeError(f"module 'grader' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)


# A student's Jupyter uses the data sets and models that came with the assignment.
if "ipykernel" in sys.modules:
    _supplied = importlib.import_module("grader.protocol.library_data")
    os.environ.update(_supplied.library_variables(os.getcwd()))

# What a cell prints, draws and fits is gone by the time that `feedback` is asked about it.
if "ipykernel" in sys.modules and os.environ.get("NOTEBOOK_GRADER") != "1":
    importlib.import_module("grader.student.live").watch()
