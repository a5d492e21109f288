"""Tell whether a model was fitted to the labels or targets of the reference's, row for row."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from grader.checks.naming import sentence
from grader.checks.objects.proxy import Model
from grader.checks.verdict import Unsure, Wrong
from grader.protocol.rows import are_the_same

Steps = Sequence[tuple[Model, Model]]
"""Each of the student's steps beside the reference's. The last is the one that learns labels."""
_Groups = dict[int, list[int]]
"""The rows that have each label, target or weight, all as fingerprints."""


def doubts_about(name: str, steps: Steps) -> list[str]:
    """Refuse labels that are wrong, and name what differs but may mean the same."""
    model, right = steps[-1]
    labels, right_labels = model.target_fingerprints, right.target_fingerprints
    if right_labels is None:
        return []
    if labels is None or len(labels) != len(right_labels):
        raise Unsure(sentence(f"the labels or targets of {name} could not be compared."))
    matched = _rows_in_common(steps)
    rows, right_rows = matched or 2 * (np.arange(len(labels)),)
    own, wanted = _rows_by(labels, rows), _rows_by(right_labels, right_rows)
    doubts = []
    if own != wanted:
        is_shuffled = own.keys() == wanted.keys() and "classes_" not in right.attributes
        if matched and (is_shuffled or not _keep_the_same_rows_together(own, wanted)):
            raise Wrong(
                sentence(f"{name} is fitted on other labels or targets than it should be."),
                help="Check what you pass to `fit`, and that each row keeps its own label.",
                code="other-targets",
            )
        doubts.append("other labels or targets")
    if _rows_by(model.weight_fingerprints, rows) != _rows_by(right.weight_fingerprints, right_rows):
        doubts.append("another `sample_weight`")
    return doubts


def has_renamed_classes(steps: Steps) -> bool:
    """Tell whether a classifier has the right classes under other names, as words for numbers."""
    model, right = steps[-1]
    if "classes_" not in right.attributes or not (rows := _rows_in_common(steps)):
        return False
    own = _rows_by(model.target_fingerprints, rows[0])
    wanted = _rows_by(right.target_fingerprints, rows[1])
    return own.keys() != wanted.keys() and _keep_the_same_rows_together(own, wanted)


def _keep_the_same_rows_together(own: _Groups, wanted: _Groups) -> bool:
    return sorted(own.values()) == sorted(wanted.values())


def _rows_in_common(steps: Steps) -> tuple[np.ndarray, np.ndarray] | None:
    """Give the rows of the latest step that got the same ones on both sides, in any order."""
    labels = steps[-1][1].target_fingerprints
    for model, right in reversed(steps):
        own, wanted = model.fitted_rows, right.fitted_rows
        if own is None or wanted is None or labels is None:
            continue
        if len(own) == len(labels) and are_the_same(own, wanted):
            return own, wanted
    return None


def _rows_by(values: np.ndarray | None, rows: np.ndarray) -> _Groups:
    groups = defaultdict(list)
    for value, row in zip([] if values is None else values.tolist(), rows.tolist(), strict=False):
        groups[value].append(row)
    return {value: sorted(group) for value, group in groups.items()}
