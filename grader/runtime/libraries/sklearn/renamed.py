"""Give a setting that scikit-learn has renamed under each of its names.

While a release takes two names, the one that a notebook does not use holds only a default. So a
check that asks for `C=10` would fail `LogisticRegression(alpha=0.1)`, which is the same model.
"""

import math
import numbers
from typing import Any

import numpy as np

from grader.protocol.messages import DEPRECATED

_L1_RATIOS = {"l2": 0.0, "l1": 1.0}
_OLD_NAMES = ("C", "Cs", "penalty")


def under_all_names(kind: str, settings: dict[str, Any]) -> dict[str, Any]:
    """Give an estimator's settings, with the same meaning whichever name a check reads."""
    if kind == "LogisticRegression" and settings.keys() >= {"l1_ratio", "solver"}:
        found = _of_logistic_regression(settings)
    elif kind == "LogisticRegressionCV" and settings.keys() >= {"Cs", "alphas"}:
        found = _of_its_search(settings)
    else:
        return settings
    # A reason names the first setting that differs, so an old name that was written comes first.
    old = [name for name in _OLD_NAMES if not _is_left_out(settings.get(name, DEPRECATED))]
    return dict.fromkeys(old) | settings | found


def _of_logistic_regression(settings: dict[str, Any]) -> dict[str, Any]:
    """`l1_ratio` replaces `penalty` from 1.8, and `alpha` replaces `C` from 1.10."""
    cost, penalty = settings.get("C", DEPRECATED), settings.get("penalty", DEPRECATED)
    ratio = 0.0 if settings["l1_ratio"] is None else settings["l1_ratio"]
    if _is_left_out(cost):
        cost = _inverse(settings.get("alpha"))
    is_valid = isinstance(cost, numbers.Real) and isinstance(ratio, numbers.Real)
    if not (is_valid and isinstance(penalty, str | None)):
        return {}  # Its fit says what is wrong.
    if penalty is None or cost == math.inf:
        cost, penalty, ratio = math.inf, None, 0.0
    elif penalty == DEPRECATED:
        penalty = next((name for name, its in _L1_RATIOS.items() if its == ratio), "elasticnet")
    else:
        ratio = _L1_RATIOS.get(penalty, ratio)
    found = {"C": cost, "l1_ratio": ratio, "penalty": penalty}
    return found | {"alpha": _inverse(cost)} if "alpha" in settings else found


def _of_its_search(settings: dict[str, Any]) -> dict[str, Any]:
    """`alphas` replaces `Cs` from 1.10. Either is a list of values, or says how many to try."""
    given, other = ("alphas", "Cs") if _is_left_out(settings["Cs"]) else ("Cs", "alphas")
    values = settings[given]
    return {other: [*map(_inverse, values)] if np.ndim(values) == 1 else values}


def _is_left_out(setting: object) -> bool:
    return isinstance(setting, str) and setting == DEPRECATED


def _inverse(number: Any) -> float | None:
    if not isinstance(number, numbers.Real):
        return None
    return 1 / float(number) if number else math.inf
