"""List the estimators whose seed does not affect the fit: libsvm draws one and does not use it.

Without this, each fit of a search would depend on the generator's state, and so on its place in
the search.
"""

from typing import Any

_CLASSES = ("SVC", "NuSVC", "SVR", "NuSVR")
_SEEDS = 2**31 - 1


def is_libsvm(cls: type) -> bool:
    return cls.__name__ in _CLASSES


def ignores_seed(model: Any) -> bool:
    seed = model.random_state
    is_valid = seed is None or (type(seed) is int and 0 <= seed < 2**32)
    return is_valid and model.probability in (False, "deprecated")


def blur_fitted(model: Any, attributes: dict[str, Any]) -> None:
    if _keeps_gamma(model):
        attributes["_gamma"] = None


def unblur(model: Any) -> None:
    """Give a hit's model its own gamma."""
    if _keeps_gamma(model):
        model._gamma = model.gamma


def draws_of(model: Any) -> tuple[int, int]:
    """Count the seeds that its fit draws from the global generator, and the generators it makes."""
    return (1, 0) if model.random_state is None else (0, 1)


def _keeps_gamma(model: Any) -> bool:
    """A fit keeps the very number that it was given, whatever its type."""
    return type(model.gamma) is not str and model.kernel != "precomputed"


def draw_seeds(generator: Any, count: int) -> None:
    """Draw as `randint(2**31 - 1)` does, in a tenth of the time."""
    draw = generator._bit_generator.random_raw
    while count:
        count -= draw() & _SEEDS != _SEEDS
