"""Judge a model against the reference's: its steps, their settings, its data and its weights."""

import math
from typing import Any

import numpy as np

from grader.checks import coerce
from grader.checks.compare import Tolerance, difference
from grader.checks.naming import sentence
from grader.checks.objects.proxy import Model
from grader.checks.sklearn import models, targets
from grader.checks.sklearn.settings import is_cut_short, other_differences, simple_settings
from grader.checks.verdict import CheckFault, Unsure, Wrong
from grader.protocol.rows import are_the_same


def require_like(value: Any, name: str, right: Any) -> None:
    """Require the same kind of estimator, with the same settings, fitted on the same data."""
    if not isinstance(right, Model):
        raise CheckFault(f"is_like needs a model of the reference's, not {coerce.kind_of(right)}.")
    steps = [(_step_like(part, value, name, right), part) for part in right.parts]
    first = steps[0][0]
    is_moved = models.has_other_order(first, models.columns_of(right.parts[0]))
    if not is_moved:
        is_first = first is value.parts[0]
        _require_same_rows(name if is_first else f"the `{first.kind}` in {name}", steps)
    found, wanted = (_learnt(each.parts[-1]) for each in (value, right))
    for key in found.keys() & wanted.keys():
        if _differ(found[key], wanted[key], in_any_order=is_moved or len(steps) > 1):
            raise _learnt_otherwise(name, steps)
    if "coef_" in found.keys() & wanted.keys():  # Equal weights settle all the rest.
        return
    doubts = [f"another `{each.key}`" for pair in steps for each in other_differences(*pair)]
    if doubts := doubts + targets.doubts_about(name, steps):
        others = " and ".join(dict.fromkeys(doubts))
        raise Unsure(sentence(f"{name} has {others} than the reference, which may do the same."))


def _step_like(part: Model, value: Any, name: str, right: Model) -> Model:
    """Find the student's step that has the class and the simple settings of a step of `right`."""
    try:
        settings = simple_settings(part)
        return models.require_model(value, name, [part.kind], settings, models.is_fitted(part))
    except Wrong as wrong:
        if wrong.verdict.code != "other-setting" or "best_score_" not in right.attributes:
            raise
        if _may_tie(value, right):
            why = f"{name} has found other settings than the reference, which may score as well."
            raise Unsure(sentence(why)) from None
        raise Wrong(
            sentence(f"{name} has ended with other settings than it should."),
            seen=wrong.verdict.seen,
            help="Check its model, its grid, its folds and score, and what you pass to `fit`.",
            code="other-setting",
        ) from None


def _may_tie(model: Model, search: Model) -> bool:
    """Of settings that score alike, a search takes the first, so the order of its grid decides."""
    own = model.attributes.get("best_score_")
    if isinstance(own, float):
        return math.isclose(own, search.attributes["best_score_"])
    ranks = search.attributes.get("cv_results_", {}).get("rank_test_score", ())
    return bool(np.count_nonzero(np.equal(ranks, 1)) > 1)


def _require_same_rows(name: str, steps: targets.Steps) -> None:
    (model, right), (last, right_last) = steps[0], steps[-1]
    if right.fitted_rows is None:
        return
    # It picks its columns by name, so what else the table holds may not matter.
    picks = right.kind == "ColumnTransformer"
    if picks and models.columns_of(model) != models.columns_of(right):
        given_on = right_last.fitted_rows if len(steps) > 1 else None
        if given_on is not None and are_the_same(last.fitted_rows, given_on):
            return
        if model.fitted_rows is not None and len(model.fitted_rows) == len(right.fitted_rows):
            raise Unsure(sentence(f"{name} is given other columns, which it may not use."))
    models.require_rows(model, name, right.fitted_rows)


def _learnt(model: Model) -> dict[str, np.ndarray]:
    """Give the fitted attributes that do not depend on the order of the rows."""
    keys = ("coef_", "intercept_", "mean_", "scale_")
    found = {key: coerce.as_numbers(model.attributes.get(key)) for key in keys}
    return {key: value for key, value in found.items() if value is not None and value.size}


def _differ(found: np.ndarray, right: np.ndarray, in_any_order: bool) -> bool:
    if in_any_order:
        found, right = np.sort(found, None), np.sort(right, None)
    return bool(difference(found, right, "weights", Tolerance(0.02, 0.02 * abs(right).max())))


def _learnt_otherwise(name: str, steps: targets.Steps) -> Wrong | Unsure:
    model, right = steps[-1]
    if is_cut_short(right, beside=model):
        return Unsure(sentence(f"{name} goes on learning after the reference's `max_iter`."))
    if targets.has_renamed_classes(steps):  # They may be sorted otherwise, and so the weights too.
        return Unsure(sentence(f"{name} has other names for its classes than the reference."))
    if len(steps) == 1 and (differences := other_differences(model, right)):
        return models.other_setting(name, *differences[0])
    before = "its settings, what the earlier steps do to each column, and " if steps[1:] else ""
    return Wrong(
        sentence(f"{name} has learnt something else than it should."),
        help=f"Check {before}the labels, targets or weights that it is fitted on.",
        code="learnt-otherwise",
    )
