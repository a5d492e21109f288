"""List the settings that a group of fits tries, to tell which later groups may depend on it."""

import functools
import inspect
import numbers
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.model_selection import ParameterGrid

from grader.runtime.libraries.sklearn.calls import Call
from grader.runtime.libraries.sklearn.descriptions import Description
from grader.runtime.libraries.sklearn.unread import attributes

SEARCH = 3
"""So many settings single out none."""
_NUMBERS = frozenset({float, int, np.float64})
_COMPARABLE = (str, float, int, numbers.Number)


class Choices:
    def __init__(self) -> None:
        self.holds_grid = False
        """Its one call is a search by itself."""
        self.is_known = True
        """False if a call could not be described."""
        self.classes: set[str] = set()
        """Its models, and the transformers of which it sets a number."""
        self.parameters: set[str] = set()
        """Those that it sets to other than their defaults."""
        self._settings = 0
        self._uses = Counter[tuple[str, str]]()
        """How many settings have each parameter and value."""
        self._searched: set[str] = set()
        self._values: defaultdict[tuple[int, ...], set[float]] = defaultdict(set)

    @property
    def is_lone(self) -> bool:
        return self._settings == 1 and not self._searched

    @property
    def varied(self) -> set[str]:
        return self._searched | {name for (name, _), n in self._uses.items() if n < self._settings}

    def admits(self, call: Call, described: Description) -> bool:
        """Tell whether a new setting goes on with the search, or may follow from its results."""
        if self._settings and (self.holds_grid or _holds_grid(call)):
            return False
        return not any(
            (seen := self._values[at]) and value not in seen and min(seen) < value < max(seen)
            for at, value in _numbers(described.model)
        )

    def add(self, call: Call, described: Description) -> None:
        """Take in a new setting."""
        self._settings += 1
        self.holds_grid = _holds_grid(call)
        for at, value in _numbers(described.model):
            self._values[at].add(value)
        chosen, searched = set(), [call.kwargs.get("param_name")]
        for model in described.models:
            cls: Any = type(model)
            state = attributes(model)
            changed = {
                name: state[name]
                for name, default in _defaults(cls).items()
                if state[name] is not default and not _equals(state[name], default)
            }
            chosen |= {(name, _shown(value)) for name, value in changed.items()}
            if is_model(cls) or any(isinstance(v, numbers.Number) for v in changed.values()):
                self.classes.add(family(cls.__name__))
            grids = state.get("param_grid", state.get("param_distributions"))
            for grid in grids if isinstance(grids, list) else [grids]:
                searched += grid if isinstance(grid, dict) else ()
        self._uses.update(chosen)
        self._searched |= {name.rpartition("__")[2] for name in searched if isinstance(name, str)}
        self.parameters |= self._searched | {name for name, _ in chosen}


def family(class_name: str) -> str:
    """`LassoCV` chooses for `Lasso`, and `MiniBatchKMeans` for `KMeans`."""
    return class_name.removesuffix("CV").removeprefix("MiniBatch")


@functools.cache
def is_model(cls: type) -> bool:
    """Whether a class makes predictions, rather than data for another."""
    return hasattr(cls, "predict") or hasattr(cls, "fit_predict")


@functools.cache
def _defaults(cls: type) -> dict[str, Any]:
    return {name: each.default for name, each in inspect.signature(cls).parameters.items()}


def _equals(value: Any, default: Any) -> bool:
    return isinstance(value, _COMPARABLE) and bool(value == default)


def _shown(value: Any) -> str:
    return str(value) if value is None or isinstance(value, _COMPARABLE) else type(value).__name__


def _numbers(described: Any, at: tuple[int, ...] = ()) -> Iterator[tuple[tuple[int, ...], float]]:
    for index, value in enumerate(described):
        kind = type(value)
        if kind in _NUMBERS:
            yield (*at, index), value
        elif kind is list and value[0] == "scalar":
            yield from [((*at, index), value[1])] if value[1] is not None else ()
        elif kind is list and value[0] != "same":
            yield from _numbers(value, (*at, index))


def _holds_grid(call: Call) -> bool:
    state = attributes(call.model)
    try:
        if "param_grid" in state:
            return len(ParameterGrid(state["param_grid"])) >= SEARCH
        if "param_distributions" in state:
            return (
                min(len(ParameterGrid(state["param_distributions"])), int(state["n_iter"]))
                >= SEARCH
            )
        return len(call.kwargs.get("param_range", ())) >= SEARCH
    except (TypeError, ValueError, KeyError):  # The real call will say what is wrong.
        return False
