"""Check a choice of the best cell in a table of scores. Any of several tied cells is right."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from grader.checks import coerce
from grader.checks.compare import Tolerance
from grader.checks.display import shown
from grader.checks.naming import sentence
from grader.checks.verdict import Mistake, Wrong

# Loose enough for a choice rounded to three digits; grids are far coarser.
_SAME = Tolerance(rtol=2e-3)


def require_best(
    choice: Any,
    name: str,
    tables: Sequence[Any],
    axes: Sequence[Any],
    lowest: bool,
    mistakes: Sequence[Mistake],
) -> None:
    """Require that `choice`, which has a value for each axis, is best in one of `tables`."""
    grids = [np.ravel(axis) for axis in axes]
    wanted = "one number" if len(grids) == 1 else f"{len(grids)} numbers"
    found = coerce.require_numbers(choice, name, wanted, size=len(grids))
    found, seen, sign = found.ravel(), shown(choice), 1 if lowest else -1
    shape = tuple(map(len, grids))
    scores = [
        sign * table for table in (_usable(each, shape) for each in tables) if table is not None
    ]

    def values(cells: list[np.ndarray]) -> list[np.ndarray]:
        return [np.array([grid[i] for grid, i in zip(grids, c, strict=True)]) for c in cells]

    def among(options: Sequence[Any]) -> bool:
        return any(np.isclose(found, option, _SAME.rtol, 0).all() for option in options)

    best = [cell for table in scores for cell in _lowest(table)]
    if among(values(best)):
        return
    for mistake in mistakes:
        if among([np.ravel(mistake.wrong_value())]):
            raise mistake.found(seen)
    low, high = ("smallest", "largest")[::sign]
    if among(values([cell for table in scores for cell in _lowest(-table)])):
        code, text = "worst-chosen", f"picks the {high} score, not the {low}"
        hint = "Check `argmin` against `argmax`."
    elif among(best + [cell[::-1] for cell in best]):
        code, text = "positions-chosen", "holds positions, not values"
        hint = "Look each position up in its range of values."
    elif among([pair[::-1] for pair in values(best)]) or among(
        values([cell[::-1] for cell in best if np.all(cell[::-1] < shape)])
    ):
        code, text = "choice-swapped", "has the two swapped"
        hint = "Check which one the rows follow, and which the columns."
    else:
        code, text = "not-best", f"does not give the {low} score"
        hint = "Find the position of the best score in the whole table, then look its values up."
    named = code != "not-best"
    raise Wrong(sentence(f"{name} {text}."), seen=seen, help=hint, named=named, code=code)


def _usable(table: Any, shape: tuple[int, ...]) -> np.ndarray | None:
    """Give a table's scores in this shape, unless all tie, when a choice shows nothing."""
    scores = coerce.as_numbers(table)
    if scores is not None and scores.shape != shape and scores.T.shape == shape:
        scores = scores.T
    if scores is None or scores.shape != shape or len(np.unique(scores[np.isfinite(scores)])) < 2:
        return None
    return scores


def _lowest(scores: np.ndarray) -> list[np.ndarray]:
    return list(np.argwhere(np.isclose(scores, np.nanmin(scores), rtol=1e-9, atol=1e-12)))
