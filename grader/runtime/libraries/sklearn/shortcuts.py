"""Quick answers from scikit-learn's helpers, where the input plainly needs none of their checks.

A search repeats those checks thousands of times, and they cost far more than a fit that comes from
the cache. No model is computed here. Any other input goes to the real helper.
"""

import functools
import inspect
import sys
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import sklearn
from sklearn import base, metrics, svm, utils

from grader.runtime.libraries.sklearn import effects

_KNOWN = ("1.6.", "1.7.", "1.8.", "1.9.")
"""These reach into scikit-learn's private parts, which a later version may change."""
_ASK = object()
"""From a shortcut: let the real helper answer."""
_SVMS = (svm.SVC, svm.NuSVC, svm.SVR)
_IMMUTABLE = frozenset({type(None), bool, int, float, str, np.float64})
_CLONE = base.BaseEstimator.__sklearn_clone__
_FLOAT = np.dtype(np.float64)
_AS_LIBSVM_WANTS = {
    "dtype": np.float64,
    "order": "C",
    "accept_sparse": "csr",
    "accept_large_sparse": False,
}


class _Switch:
    is_on = False


SWITCH = _Switch()


def install() -> None:
    """Nothing changes until `SWITCH` is on."""
    if not sklearn.__version__.startswith(_KNOWN):
        return
    base.BaseEstimator._get_param_names = _parameter_names()
    for name, shortcut in (
        ("validate_data", _validate_data),
        ("column_or_1d", _column),
        ("compute_class_weight", _class_weights),
    ):
        if real := getattr(svm._base, name, None):
            setattr(svm._base, name, _before(real, shortcut))
    task = utils.parallel._FuncWrapper
    task.__call__ = _in_place(task.__call__)
    signatures = functools.lru_cache(100)(inspect.signature)
    utils._param_validation.signature = _before(inspect.signature, signatures)
    for real, general in (
        (metrics.accuracy_score, _accuracy),
        (utils._safe_indexing, _rows),
        (base.clone, _clone),
        (utils.multiclass.type_of_target, _kind_of_labels),
        (utils.check_random_state, _seeded_generator),
        (utils.validation._check_sample_weight, _weights),
    ):
        replace_everywhere(real, _before(real, general))


def replace_everywhere(real: object, replacement: object) -> None:
    holders = [module for name, module in sys.modules.items() if name.startswith("sklearn.")]
    for holder in (sklearn, *holders, *metrics._scorer._SCORERS.values()):
        vars(holder).update({name: replacement for name, v in vars(holder).items() if v is real})


def _uses_array_api() -> bool:
    return bool(sklearn._config._get_threadlocal_config().get("array_api_dispatch"))


def _before(real: Callable[..., Any], shortcut: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(real)
    def quick(*args: Any, **kwargs: Any) -> Any:
        try:
            answer = shortcut(*args, **kwargs) if SWITCH.is_on else _ASK
        except (TypeError, ValueError, IndexError):  # The real helper has the words for these.
            answer = _ASK
        return real(*args, **kwargs) if answer is _ASK else answer

    return quick


def _parameter_names() -> Any:
    real = vars(base.BaseEstimator)["_get_param_names"].__func__

    @functools.lru_cache(1000)
    def remembered(cls: type, constructor: object) -> tuple[str, ...]:
        return tuple(real(cls))

    @functools.wraps(real)
    def names(cls: Any) -> list[str]:
        return list(remembered(cls, cls.__init__) if SWITCH.is_on else real(cls))

    return classmethod(names)


def _in_place(real: Callable[..., Any]) -> Callable[..., Any]:
    """A search rebuilds its caller's warning filters for each fit, even where they are in force."""

    @functools.wraps(real)
    def call(task: Any, /, *args: Any, **kwargs: Any) -> Any:
        config = getattr(task, "config", None)
        if (
            not (SWITCH.is_on and config and warnings.filters)
            or vars(task).get("warning_filters") != warnings.filters
        ):
            return real(task, *args, **kwargs)
        with sklearn.config_context(**config), warnings.catch_warnings():
            return task.function(*args, **kwargs)

    return call


def _is_column(y: Any) -> bool:
    if type(y) is not np.ndarray or y.ndim != 1 or not len(y) or _uses_array_api():
        return False
    return y.dtype.kind in "biuf" and y.dtype.isbuiltin == 1 and y.flags.c_contiguous


def _count_labels(y: Any) -> int:
    """Give 0 unless they are whole numbers, and too few to be taken for a regression's targets."""
    if not _is_column(y):
        return 0
    distinct = set(y.tolist())
    few = len(distinct) <= max(2, len(y) // 2)
    are_whole = few and all(abs(label) < 2**15 and label == int(label) for label in distinct)
    return len(distinct) if are_whole else 0


def _validate_data(model: Any, X: Any, y: Any = _ASK, /, reset: bool = True, **options: Any) -> Any:
    if type(model) not in _SVMS or options != _AS_LIBSVM_WANTS or _uses_array_api():
        return _ASK
    if type(X) is not np.ndarray or X.dtype is not _FLOAT or X.ndim != 2 or not X.size:
        return _ASK
    if "feature_names_in_" in vars(model) or not (X.flags.carray and np.isfinite(X).all()):
        return _ASK
    if not reset:
        return X if y is _ASK and vars(model).get("n_features_in_") == X.shape[1] else _ASK
    if not (_is_column(y) and len(y) == len(X) and np.isfinite(y).all()):
        return _ASK
    model.n_features_in_ = X.shape[1]
    return X, y


def _column(y: Any, /, *, warn: bool) -> Any:
    return y if _is_column(y) else _ASK


def _kind_of_labels(y: Any, /, input_name: str = "", raise_unknown: bool = False) -> Any:
    if type(y) is np.ndarray and y.shape[1:] == (1,):
        y = y[:, 0]
    if not (count := _count_labels(y)):
        return _ASK
    return "binary" if count <= 2 else "multiclass"


def _seeded_generator(seed: Any, /) -> Any:
    """A forest makes two for each tree."""
    return effects.seeded_generator(seed) if type(seed) is int and 0 <= seed < 2**32 else _ASK


def _weights(weights: Any, table: Any, /, *, dtype: Any) -> Any:
    """These are how often a tree's sample holds each row."""
    if dtype is not np.float64 or not (_is_column(weights) and weights.dtype.kind == "i"):
        return _ASK
    fits = type(table) is np.ndarray and len(table) == len(weights)
    return weights.astype(np.float64) if fits and weights.any() else _ASK


def _class_weights(weights: Any, /, *, classes: Any, y: Any) -> Any:
    """An SVM takes `classes` from `y`, so the two agree."""
    return np.ones(len(classes)) if weights is None and _is_column(y) else _ASK


def _values(y: Any) -> Any:
    is_series = type(y) is getattr(sys.modules.get("pandas"), "Series", None)
    return y.to_numpy() if is_series and isinstance(y.dtype, np.dtype) else y


def _accuracy(y_true: Any, y_pred: Any, *, normalize: Any = True, sample_weight: Any = None) -> Any:
    if sample_weight is not None or type(normalize) is not bool:
        return _ASK
    y_true, y_pred = _values(y_true), _values(y_pred)
    if not (_count_labels(y_true) and _count_labels(y_pred) and len(y_true) == len(y_pred)):
        return _ASK
    right = float(np.count_nonzero(y_true == y_pred))
    return right / len(y_true) if normalize else right


def _rows(table: Any, indices: Any, /) -> Any:
    plain = type(table) is np.ndarray and table.ndim and _is_column(indices)
    if not (plain and indices.dtype.kind == "i"):
        return _ASK
    return table.take(indices, 0) if table.flags.c_contiguous else table[indices, ...]


def _clone(value: Any, /, *, safe: bool = True) -> Any:
    if type(value) in _IMMUTABLE:
        return value if safe is False else _ASK
    usual = type(value) in _SVMS and type(value).__sklearn_clone__ is _CLONE
    if usual and _IMMUTABLE.issuperset(map(type, vars(value).values())):
        # No fit, and nothing else that a clone would take along.
        return type(value)(**value.get_params(deep=False))
    return _ASK
