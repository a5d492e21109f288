"""Tell which of an estimator's settings matter, and whether two estimators share them."""

import numbers
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from grader.checks.coerce import as_numbers
from grader.checks.objects.proxy import Model, Remote
from grader.protocol.messages import DEPRECATED
from grader.protocol.values import is_a

# These change how a fit is carried out, not what it is meant to find.
INCIDENTAL = frozenset({
    "cache_size", "copy", "copy_X", "decision_function_shape", "dual", "max_iter", "memory",
    "n_jobs", "probability", "random_state", "shrinking", "solver", "tol", "verbose", "warm_start",
    "force_int_remainder_cols", "handle_unknown", "sparse_output", "sparse_threshold",
    "verbose_feature_names_out", "device", "importance_type", "verbosity",
})  # fmt: skip
_UNUSED_BY_KERNEL = {
    "linear": ("coef0", "degree", "gamma"),
    "precomputed": ("coef0", "degree", "gamma"),
    "rbf": ("coef0", "degree"),
    "sigmoid": ("degree",),
}
_SYNONYMS = {"friedman_mse": "squared_error"}


class Difference(NamedTuple):
    key: str
    found: Any
    right: Any


def is_deprecated(setting: object) -> bool:
    return isinstance(setting, str) and setting == DEPRECATED


def meaning_of(setting: Any) -> Any:
    """Give one word for those that scikit-learn says are the same."""
    return _SYNONYMS.get(setting, setting) if isinstance(setting, str) else setting


def simple_settings(model: Model) -> dict[str, Any]:
    """Give the settings that are a number or a word. Another value there is another model."""
    return {key: each for key, each in _that_matter(model).items() if _is_simple(key, each)}


def other_differences(model: Model, right: Model) -> list[Difference]:
    """Give the settings that differ, of those that hold None, "auto", a collection or an object.

    Such a one may mean the same when it is written otherwise, as `cv=5` does for `cv=None`.
    So may a `max_iter`, which counts only where it has ended a fit.
    """
    differences = [
        Difference(key, model.attributes.get(key), setting)
        for key, setting in _that_matter(right).items()
        if not _is_simple(key, setting) and _written(model.attributes.get(key)) != _written(setting)
    ]
    if is_cut_short(model, beside=right) or is_cut_short(right, beside=model):
        limits = (each.attributes["max_iter"] for each in (model, right))
        differences.append(Difference("max_iter", *limits))
    return differences


def is_cut_short(model: Model, beside: Model) -> bool:
    """Tell whether `max_iter` ended a model's fit, where the other's went on for longer."""
    own, other = (as_numbers(each.attributes.get("n_iter_")) for each in (model, beside))
    limit = model.attributes.get("max_iter")
    if own is None or other is None or not isinstance(limit, numbers.Real):
        return False
    return bool(own.max(initial=0) == limit < other.max(initial=0))


def is_reordered(found: Any, right: Any) -> bool:
    own, wanted = _written(found), _written(right)
    if not (isinstance(own, list) and isinstance(wanted, list)):
        return False
    return sorted(map(repr, own)) == sorted(map(repr, wanted))


def _that_matter(model: Model) -> dict[str, Any]:
    kernel = model.attributes.get("kernel")
    kernel = "precomputed" if isinstance(kernel, Remote) else str(kernel)  # A function.
    unused = INCIDENTAL.union(_UNUSED_BY_KERNEL.get(kernel, ()))
    return {
        key: setting
        for key, setting in model.attributes.items()
        if not (key.endswith("_") or key in unused or is_deprecated(setting))
    }


def _is_simple(key: str, setting: object) -> bool:
    # A `remainder` does nothing where no column remains.
    return isinstance(setting, numbers.Real | str) and setting != "auto" and key != "remainder"


def _written(setting: Any) -> object:
    """Write a setting in plain values, so that `==` compares it to any depth."""
    if isinstance(setting, Model):
        return setting.kind, _written(_that_matter(setting))
    if isinstance(setting, Remote) and getattr(setting, "__name__", "") == "<lambda>":
        code = setting.__code__
        return _written([code.co_code, code.co_consts, code.co_names])
    if isinstance(setting, Remote):
        return re.sub(r" at 0x\w+", "", repr(setting))
    if isinstance(setting, Mapping):
        return {key: _written(each) for key, each in setting.items()}
    if isinstance(setting, np.ndarray | np.generic) or is_a(setting, "pandas", "Index"):
        return _written(setting.tolist())
    if isinstance(setting, list | tuple | range):
        is_a_named_step = len(setting) > 1 and isinstance(setting[1], Model)
        return [*map(_written, setting[1:] if is_a_named_step else setting)]
    return f"{setting:.6g}" if isinstance(setting, int | float) else repr(meaning_of(setting))
