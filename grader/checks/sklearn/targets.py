"""Tell whether a model was fitted to the labels or targets of the reference's, row for row."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from grader.checks.naming import sentence
from grader.checks.objects.proxy import Model
from grader.checks.verdict import Unsure, Wrong
from grader.protocol.rows import are_the_same


def require_same_targets(name: str, steps: Sequence[tuple[Model, Model]]) -> None:
    """Compare the last of these steps, each of which is the student's beside the reference's."""
    model, right = steps[-1]
    if right.fitted_targets is None:
        return
    if model.fitted_targets is None or len(model.fitted_targets) != len(right.fitted_targets):
        raise Unsure(sentence(f"the labels or targets of {name} could not be compared."))
    matched = _rows_in_common(steps, len(right.fitted_targets))
    rows, right_rows = matched or 2 * (np.arange(len(right.fitted_targets)),)
    own, wanted = _rows_by(model.fitted_targets, rows), _rows_by(right.fitted_targets, right_rows)
    if own != wanted:
        # Words for numbers, or another unit, leave the same rows together.
        if not matched or sorted(own.values()) == sorted(wanted.values()):
            why = f"{name} is fitted on other labels or targets, which may mean the same."
            raise Unsure(sentence(why))
        raise Wrong(
            sentence(f"{name} is fitted on other labels or targets than it should be."),
            help="Check what you pass to `fit`, and that each row keeps its own label.",
            code="other-targets",
        )
    if _rows_by(model.fitted_weights, rows) != _rows_by(right.fitted_weights, right_rows):
        why = f"{name} has another `sample_weight` than the reference, which may do the same."
        raise Unsure(sentence(why))


def _rows_in_common(
    steps: Sequence[tuple[Model, Model]], count: int
) -> tuple[np.ndarray, np.ndarray] | None:
    """Give the rows of the latest step that got the same ones on both sides, in any order."""
    for model, right in reversed(steps):
        own, wanted = model.fitted_rows, right.fitted_rows
        if own is None or wanted is None:
            continue
        if len(own) == count and are_the_same(own, wanted):
            return own, wanted
    return None


def _rows_by(values: np.ndarray | None, rows: np.ndarray) -> dict[int, list[int]]:
    groups = defaultdict(list)
    for value, row in zip([] if values is None else values.tolist(), rows.tolist(), strict=False):
        groups[value].append(row)
    return {value: sorted(group) for value, group in groups.items()}
