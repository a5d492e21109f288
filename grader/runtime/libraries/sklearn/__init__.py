"""Recording and caching scikit-learn's fits, and what checks are told of an estimator."""

from typing import Any

from grader.protocol.values import is_a


def details(value: object) -> dict[str, Any] | None:
    """Give an estimator's parameters and fitted attributes, and the rows that it was fitted on."""
    from grader.runtime.libraries.sklearn.fitlog import rows_fitted_on, set_since_fit

    if not is_a(value, "sklearn.base", "BaseEstimator"):
        return None
    # An ensemble's members are many, and are fetched if a check asks for them.
    public = {k: v for k, v in vars(value).items() if k[:1] != "_" and k != "estimators_"}
    rows, changed = rows_fitted_on(value), set_since_fit(value)
    return {"attributes": public, "fitted_rows": rows, "set_since_fit": changed}
