"""List the estimators whose seed does not affect the fit: libsvm draws one and does not use it.

Without this, each fit of a search would depend on the generator's state, and so on its place in
the search.
"""

from typing import Any

_CLASSES = ("SVC", "NuSVC", "SVR", "NuSVR")
_SEEDS = 2**31 - 1


def is_libsvm(cls: type) -> bool:
    return cls.__name__ in _CLASSES


def ignores_seed(state: dict[str, Any]) -> bool:
    seed = state["random_state"]
    is_valid = seed is None or (type(seed) is int and 0 <= seed < 2**32)
    return is_valid and state.get("probability", False) in (False, "deprecated")


def blur_fitted(state: dict[str, Any], changes: dict[str, Any]) -> None:
    if _keeps_gamma(state):
        changes["_gamma"] = None


def unblur(state: dict[str, Any], effects: Any) -> None:
    """Give a hit's model its own gamma, and have the hit draw what that model's fit would."""
    if _keeps_gamma(state):
        state["_gamma"] = state["gamma"]
    effects.draws, effects.generators = (1, 0) if state["random_state"] is None else (0, 1)


def _keeps_gamma(state: dict[str, Any]) -> bool:
    """A fit keeps the very number that it was given, whatever its type."""
    return type(state["gamma"]) is not str and state["kernel"] != "precomputed"


def draw_seeds(generator: Any, count: int) -> None:
    """Draw as `randint(2**31 - 1)` does, in a tenth of the time."""
    draw = generator._bit_generator.random_raw
    while count:
        count -= draw() & _SEEDS != _SEEDS
