"""List the classes and functions that a description may name. None runs code that it is given."""

import functools
import importlib
import types
from typing import Any

import numpy as np
import sklearn
from sklearn.base import BaseEstimator

from grader.runtime.libraries.sklearn.tables import Undescribable

EVALUATIONS = (
    "cross_val_predict",
    "cross_val_score",
    "cross_validate",
    "learning_curve",
    "permutation_test_score",
    "validation_curve",
)
"""The functions of `sklearn.model_selection` that fit copies of an estimator."""
FITS = frozenset({"fit", "fit_transform", "fit_predict", *EVALUATIONS})
PREDICTIONS = frozenset({"predict", "predict_proba", "predict_log_proba", "decision_function"})
USES = PREDICTIONS | {"score"}

_PACKAGES = {
    *(set(sklearn.__all__) - {"datasets", "experimental", "externals", "frozen", "callback"}),
    "feature_extraction.text",
    "gaussian_process.kernels",
    "metrics.cluster",
    "metrics.pairwise",
}
_WITH_FUNCTIONS = ("metrics", "feature_selection")
_WITH_HELPERS = ("model_selection", "gaussian_process.kernels", "compose")
"""Splitters, kernels and column selectors: plain objects that are no estimators."""
_OTHERS: dict[str, Any] = {
    **{kind.__name__: kind for kind in (bool, int, float, str, object)},
    **{
        f"numpy.{value.__name__}": value
        for value in (*vars(np).values(), np.mean, np.median)
        if isinstance(value, np.ufunc)
        or (isinstance(value, type) and issubclass(value, np.number | np.bool_))
        or value is np.mean
        or value is np.median
    },
}
_OTHER_NAMES = {id(value): name for name, value in _OTHERS.items()}


def name_of(value: Any) -> str:
    if id(value) in _OTHER_NAMES:
        return _OTHER_NAMES[id(value)]
    if not isinstance(value, type | types.FunctionType):
        raise Undescribable
    library, _, package = value.__module__.partition("._")[0].partition(".")
    name = f"{package}:{value.__name__}"
    if library != "sklearn" or named(name) is not value:
        raise Undescribable
    return name


@functools.cache
def named(name: str) -> Any:
    if name in _OTHERS:
        return _OTHERS[name]
    package, _, member = name.partition(":")
    if package not in _PACKAGES or member.startswith("_"):
        raise Undescribable
    value = getattr(importlib.import_module(f"sklearn.{package}"), member)
    if isinstance(value, type):
        allowed = issubclass(value, BaseEstimator) or package in _WITH_HELPERS
    else:
        allowed = isinstance(value, types.FunctionType) and package.startswith(_WITH_FUNCTIONS)
    if not (allowed and f"{value.__module__}.".startswith(f"sklearn.{package}.")):
        raise Undescribable
    return value
