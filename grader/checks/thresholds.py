"""Give credit for an open-ended task by the thresholds that its figure reaches."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from grader.checks import coerce
from grader.checks.attempt import current_attempt
from grader.checks.display import shown
from grader.checks.naming import sentence
from grader.checks.verdict import CheckFault, Wrong


def require_reached(
    value: Any, name: str, credits: Mapping[float, float], lower_is_better: bool
) -> None:
    """Note the figure, and raise `Wrong` unless it reaches a threshold with full credit."""
    if not credits or max(credits.values()) != 1 or min(credits.values()) < 0:
        raise CheckFault("reaches needs a credit from 0 to 1 for each threshold, and one of 1.")
    found = coerce.require_numbers(value, name, "one finite number", size=1)
    if not np.isfinite(found).all():
        reason = sentence(f"{name} should be one finite number.")
        raise Wrong(reason, seen=shown(value), code="not-finite")
    figure, sign = float(found.item()), -1 if lower_is_better else 1
    if attempt := current_attempt():
        attempt.figure = figure
    # 0.9 in single precision is a little less than 0.9.
    reached = {t for t in credits if sign * (figure - t) >= -1e-6 * abs(t)}
    credit = max((credits[threshold] for threshold in reached), default=0.0)
    if credit < 1:
        goal = min((t for t in credits if credits[t] > credit), key=lambda t: sign * t)
        more = "more points" if credit else "any points"
        reason = f"{name} does not reach {goal:g}, which it takes for {more}."
        seen = shown(figure)
        wrong = Wrong(sentence(reason), seen=seen, credit=credit, code=f"below-{goal:g}")
        wrong.verdict = replace(wrong.verdict, below_threshold=True)
        raise wrong
