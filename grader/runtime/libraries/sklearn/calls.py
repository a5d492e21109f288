"""A call that has been intercepted, and can be made for real."""

import time
from collections.abc import Callable
from typing import Any

from msgspec import Struct


class Call(Struct):
    """A call of an estimator's method, or of a function whose first argument is an estimator."""

    function: Callable[..., Any]
    name: str
    owner: type | None
    """The class that defines the method."""
    model: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    caller: Any = None
    """The frame that made it."""
    seconds: float = 0.0
    """What the real call took, if it was made."""

    def perform(self) -> Any:
        """Every real call is made from here, as a warning may name its caller's line."""
        started = time.perf_counter()
        try:
            return self.function(self.model, *self.args, **self.kwargs)
        finally:
            self.seconds = time.perf_counter() - started
