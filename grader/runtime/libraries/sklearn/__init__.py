"""Record and cache scikit-learn's fits, and describe estimators to checks."""

import contextlib
from typing import Any

from grader.protocol.rows import OF_A_FIT
from grader.protocol.values import is_a

_RESERVED = ("attributes", "set_since_fit", "kind", "parts", *OF_A_FIT)
"""A check's `Model` has these itself, and would hide an object's own."""


def details(value: Any) -> dict[str, Any] | None:
    """Give an estimator's parameters and fitted attributes, and the data that it was fitted on."""
    from grader.runtime.libraries.sklearn import fitlog, foreign, renamed

    if is_a(value, "sklearn.base", "BaseEstimator"):
        # An ensemble's members are many, and are fetched if a check asks for them.
        public = {k: v for k, v in vars(value).items() if k[:1] != "_" and k != "estimators_"}
        with contextlib.suppress(Exception):  # Few say so, but some have no other sign of it.
            if foreign.is_foreign(type(value)) and value.__sklearn_is_fitted__():
                public["is_fitted_"] = True
        if not foreign.is_foreign(type(value)) and hasattr(value, "n_iter_"):
            public["n_iter_"] = value.n_iter_  # Gradient boosting has it as a property.
    elif fitlog.record_of(value) and not set(dir(value)).intersection(_RESERVED):
        _, names, settings = fitlog.setting_of(value)
        public = {k: v for k, v in zip(names, settings, strict=True) if v is not None}
    else:
        return None
    public = renamed.under_all_names(type(value).__name__, public)
    data = fitlog.data_fitted_on(value)
    if not is_a(value, "sklearn.base", "ClassifierMixin", "RegressorMixin"):
        data = data[:1]  # Others may ignore the labels that they are given.
    fit = dict(zip(OF_A_FIT, data, strict=False))
    return {"attributes": public, "set_since_fit": fitlog.set_since_fit(value), **fit}
