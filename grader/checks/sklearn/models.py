"""Judge fitted estimators by their class, their settings, their rows and their predictions."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from grader.checks.compare import Tolerance, difference
from grader.checks.display import shown
from grader.checks.naming import sentence
from grader.checks.objects.proxy import Model, Remote
from grader.checks.sklearn.fits import UNRECORDED, Fits, RowFinder
from grader.checks.sklearn.settings import is_deprecated, is_reordered, meaning_of
from grader.checks.verdict import CheckFault, Mistake, Unsure, Wrong
from grader.protocol.messages import DEPRECATED
from grader.protocol.rows import are_the_same, fingerprints

_CALIBRATED = "CalibratedClassifierCV"


def require_model(
    value: Any, name: str, allowed: Sequence[str], params: Mapping[str, Any], fitted: bool = True
) -> Model:
    """Find the estimator, or the step of a pipeline, that is of one of these kinds."""
    _require_known(value, name)
    parts = value.parts if isinstance(value, Model) else []
    model = next((part for part in reversed(parts) if part.kind in allowed), None)
    if model is None and any(_is_calibrated_otherwise(part, allowed) for part in parts):
        raise Unsure(sentence(f"{name} gets its probabilities in another way than was expected."))
    if model is None:
        raise Wrong(
            sentence(f"{name} is not the kind of model that the question asks for."),
            seen=shown(value),
            code="other-model",
        )
    for key, right in params.items():
        found = model.attributes.get(key, DEPRECATED)
        # Another name may have set it. XGBoost keeps those, such as `eta`, in `kwargs`.
        is_left_out = is_deprecated(found) or (found is None and model.attributes.get("kwargs"))
        if is_left_out and not (right is None or is_deprecated(right)):
            raise Unsure(sentence(f"{name} keeps no `{key}` under that name."))
        tolerance = Tolerance(1e-9 if isinstance(right, int) else 1e-3)
        if difference(meaning_of(found), meaning_of(right), key, tolerance):
            raise other_setting(name, key, found, right)
    if fitted and not is_fitted(model):
        raise _not_fitted(name)
    # Some settings, such as a number of neighbours, do their work only when a model predicts.
    if late := [key for key in params if key in model.set_since_fit]:
        raise Unsure(sentence(f"{name} was given its `{late[0]}` only after it was last fitted."))
    return model


def _is_calibrated_otherwise(model: Model, allowed: Sequence[str]) -> bool:
    """Tell whether one side has `SVC(probability=True)`, and the other what replaces it."""
    if model.kind != _CALIBRATED:
        return _CALIBRATED in allowed and model.attributes.get("probability") is True
    inner = model.attributes.get("estimator")
    return isinstance(inner, Model) and inner.parts[-1].kind in allowed


def other_setting(name: str, key: str, found: Any, right: Any) -> Wrong | Unsure:
    if is_reordered(found, right):  # Such as the costs that a model tries, where two may tie.
        return Unsure(sentence(f"{name} has the right `{key}`, in another order."))
    return Wrong(
        sentence(f"{name} has another `{key}` than the question asks for."),
        seen=f"{key}={shown(found)}",
        code="other-setting",
    )


def require_fitted_on(value: Any, name: str, table: Any, mistakes: Sequence[Mistake]) -> None:
    _require_known(value, name)
    if not isinstance(value, Model):
        raise Wrong(sentence(f"{name} should be a model."), seen=shown(value), code="no-model")
    first = value.parts[0]
    if not is_fitted(first):
        raise _not_fitted(name)

    def rows_of(table: Any) -> np.ndarray:
        moved = has_other_order(first, list(getattr(table, "columns", ())))
        return fingerprints(table[columns_of(first)] if moved else table)

    if not are_the_same(first.fitted_rows, rows_of(table)):
        for mistake in mistakes:
            if are_the_same(first.fitted_rows, rows_of(mistake.wrong_value())):
                raise mistake.found()
    require_rows(first, name, rows_of(table))


def require_learnt(value: Any, name: str, table: Any, labels: Any, share: float) -> None:
    predicted = np.ravel(value.predict(table))
    if len(predicted) != len(table) or np.mean(predicted == np.ravel(labels)) < share:
        raise Wrong(
            sentence(f"{name} gets too many of its own training labels wrong."),
            help="Check the labels that it is fitted on, and their order.",
            code="not-learnt",
        )


def require_applied_to(fits: Fits, table: Any, what: str) -> None:
    # Row by row counts too.
    asked = [event.applied for event in fits.events(table) if event.applied is not None]
    if not asked or not np.isin(RowFinder(table)(fingerprints(table)), np.concatenate(asked)).all():
        raise Wrong(
            f"To find the result, no model is applied to {what}.",
            help=f"Compute it from the model's predictions on {what}.",
            review=f"No prediction on {what} was seen, so the result may be typed in.",
            code="not-applied",
        )


def require_never_fitted_on(fits: Fits, table: Any, what: str) -> None:
    trained = {id(e.trained): e.trained for e in fits.events(table) if e.applied is None}
    used = {row for rows in trained.values() for row in rows.tolist()} - {-1}
    # Not "any row": in data that was drawn with replacement, two parts share up to two thirds.
    if len(used) > 0.85 * len(np.unique(fingerprints(table))):
        raise Wrong(
            f"A model is fitted on {what}, so its errors there say nothing about new data.",
            help=f"Use {what} only to predict.",
            code="fitted-on-held-out",
        )
    fits.require_whole()


def _require_known(value: Any, name: str) -> None:
    if isinstance(value, Remote) and not isinstance(value, Model) and hasattr(value, "predict"):
        raise Unsure(sentence(f"{name} is a model whose settings and fit were not recorded."))


def _not_fitted(name: str) -> Wrong:
    reason = sentence(f"{name} has not been fitted.")
    return Wrong(reason, help="Call its `fit` method.", code="not-fitted")


def is_fitted(model: Model) -> bool:
    return model.fitted_rows is not None or any(key.endswith("_") for key in model.attributes)


def columns_of(model: Model) -> list[str]:
    return list(map(str, np.ravel(model.attributes.get("feature_names_in_", ()))))


def has_other_order(model: Model, columns: list[Any]) -> bool:
    return columns_of(model) != columns and sorted(columns_of(model)) == sorted(map(str, columns))


def require_rows(model: Model, name: str, right: np.ndarray) -> None:
    rows = model.fitted_rows
    if not len(right):
        raise CheckFault(UNRECORDED)
    if rows is None:
        raise Unsure(f"What {name} is fitted on was not recorded.")
    if are_the_same(rows, right):
        return
    if len(rows) > len(right) and np.isin(right, rows).all():
        code, fault = "more-rows", "more rows than it should be"
        hint = "Keep held-out rows out of every fit."
    elif len(rows) and np.isin(rows, right).all():
        code, fault, hint = "fewer-rows", "only some of the rows that it should be", ""
    else:
        code, fault = "other-rows", "other data than the question asks for"
        hint = "Check what you pass to `fit`."
    reason = sentence(f"{name} is fitted on {fault}.")
    raise Wrong(reason, seen=f"{len(rows)} rows", help=hint, code=code)
