"""Check a cross-validation, and recompute its losses on the folds that the student used."""

import math
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from grader.checks.sklearn.fits import Event, Fits, RowFinder
from grader.checks.verdict import Unsure, Wrong
from grader.protocol.rows import fingerprints

Loss = Callable[[np.ndarray, np.ndarray], float]


def count_errors(labels: np.ndarray, predicted: np.ndarray) -> float:
    return float(np.count_nonzero(labels != predicted))


class _Scoring(NamedTuple):
    trained: np.ndarray
    scored: np.ndarray
    loss: float
    unseen: bool


@dataclass(frozen=True)
class Search:
    """Losses by cell of the grid, with the folds along the last axis."""

    _held_out: np.ndarray
    _on_training_rows: np.ndarray | None
    _labels_are_known: bool

    @property
    def held_out(self) -> np.ndarray:
        self._require_labels()
        return self._held_out

    @property
    def on_training_rows(self) -> np.ndarray | None:
        """The mean loss on the rows fitted on, where the student measured that too."""
        self._require_labels()
        return self._on_training_rows

    def _require_labels(self) -> None:
        if not self._labels_are_known:
            raise Unsure(
                "Some equal rows of the data have different labels, so the losses on the folds "
                "that were used cannot be worked out again."
            )


def rebuild_search(
    fits: Fits, table: Any, labels: Any, grid: Mapping[str, Any], folds: int, loss: Loss
) -> Search | None:
    """Work out the losses of a recorded search, or give None. A faulty scheme raises `Wrong`."""
    if not all(log.complete for log in fits.logs):  # Its end would look like folds left out.
        return None
    shape = tuple(len(values) for values in grid.values())
    labels, rows = np.ravel(labels), RowFinder(table)(fingerprints(table))
    cells = _scorings(fits, table, labels, np.bincount(rows), grid, loss)
    if len(cells) < np.prod(shape) / 2:
        return None
    everything = np.sort(rows)
    faults: dict[tuple[int, ...], str] = {}
    held_out, seen = np.zeros((*shape, folds)), np.full(shape, np.nan)
    for cell, scorings in cells.items():
        last = [each for each in scorings if each.unseen][-folds:]
        key = tuple(id(part) for each in last or scorings for part in each[:2])
        if key not in faults:
            faults[key] = _fault(last, scorings, everything, folds)
        if faults[key]:
            raise _wrong(Counter(
                _fault([s for s in each if s.unseen][-folds:], each, everything, folds)
                for each in cells.values()
            ))  # fmt: skip
        held_out[cell] = [each.loss for each in last]
        if own := [each.loss for each in scorings if each.scored is each.trained]:
            seen[cell] = np.mean(own[-folds:])
    if len(cells) < np.prod(shape):
        raise _wrong(Counter(["grid"]))
    on_training_rows = None if np.isnan(seen).any() else seen
    return Search(held_out, on_training_rows, np.array_equal(labels[rows], labels))


_FAULTS = {
    "training": (
        "Errors are measured on the training folds, the rows that the model was fitted on.",
        "Fit on the training part of each split, and predict the part that was held out.",
        1 / 3,
    ),
    "refit": (
        "The model is not refitted for each fold, so it is scored on rows that it has seen.",
        "Fit a model inside the loop over folds, on that fold's training part alone.",
        1 / 3,
    ),
    "swapped": (
        "The model is fitted on the small part of each split and scored on the large one.",
        "A split gives the training rows first, and the held-out rows second.",
        1 / 3,
    ),
    "missing": (
        "A fold is left out: some rows are never held out.",
        "Check the bounds of the loop over folds.",
        1 / 2,
    ),
    "count": ("The data is not split into the number of folds that was asked for.", "", 1 / 2),
    "uneven": (
        "The splits are not folds: each row must be held out once, and fitted on otherwise.",
        "",
        1 / 3,
    ),
    "grid": (
        "Some combinations of the parameters are never tried.",
        "Check the bounds of the loops over the parameters.",
        1 / 3,
    ),
}


def _wrong(faults: Counter[str]) -> Wrong:
    del faults[""]
    ((fault, _),) = faults.most_common(1)
    reason, hint, credit = _FAULTS[fault]
    return Wrong(reason, help=hint, credit=credit, code=f"folds-{fault}")


def _fault(
    unseen: list[_Scoring], scorings: list[_Scoring], everything: np.ndarray, folds: int
) -> str:
    models = {each.trained.tobytes() for each in scorings}
    leaky = [each for each in scorings if not each.unseen]
    if len(unseen) < folds and leaky and len(unseen) <= len(leaky):
        refitted = len(models) >= folds - 1 or all(s.scored is s.trained for s in scorings)
        return "training" if refitted else "refit"
    if all(len(each.trained) < len(each.scored) for each in unseen):
        return "swapped"
    held = np.sort(np.concatenate([each.scored for each in unseen]))
    rest = all(len(each.trained) + len(each.scored) == len(everything) for each in unseen)
    if rest and np.array_equal(held, everything):
        return "" if len(unseen) == folds else "count"
    fold_sized = all(abs(len(each.scored) - len(everything) / folds) < 2 for each in unseen)
    if rest and len(held) < len(everything):
        return "missing" if fold_sized else "count"
    return "uneven"


def _scorings(
    fits: Fits,
    table: Any,
    labels: np.ndarray,
    copies: np.ndarray,
    grid: Mapping[str, Any],
    loss: Loss,
) -> dict[tuple[int, ...], list[_Scoring]]:
    """Give each cell's distinct scorings in the order of their last occurrence."""
    cells: dict[tuple[int, ...], dict[tuple[int, int], _Scoring]] = {}
    places: dict[int, tuple[int, ...] | None] = {}
    splits: dict[tuple[int, int], tuple[Event, bool | None]] = {}
    for event in fits.events(table):
        scored, predicted = event.applied, event.predicted
        if scored is None or predicted is None or len(scored) != len(predicted):
            continue
        if id(event.params) not in places:
            places[id(event.params)] = _cell(event.params, grid)
        split = id(event.trained), id(scored)
        if split not in splits:  # The event is kept, so that its arrays keep their ids.
            splits[split] = event, _unseen(event.trained, scored, copies)
        cell, unseen = places[id(event.params)], splits[split][1]
        if cell is not None and unseen is not None:
            own = cells.setdefault(cell, {})
            own.pop(split, None)
            own[split] = _Scoring(event.trained, scored, loss(labels[scored], predicted), unseen)
    return {cell: list(own.values()) for cell, own in cells.items()}


def _unseen(trained: np.ndarray, scored: np.ndarray, copies: np.ndarray) -> bool | None:
    """Tell whether the scored rows were kept out of the fit. None for rows of another table.

    `copies` counts each row in the table. A scored row is new while the fit has left a copy of it.
    """
    if not (len(trained) and len(scored)) or min(trained.min(), scored.min()) < 0:
        return None
    if scored is trained or len(trained) + len(scored) > copies.sum():
        return False
    left = copies - np.bincount(trained, minlength=len(copies))
    new = np.bincount(scored, minlength=len(copies)).clip(max=left.clip(min=0))
    return bool(new.sum() > len(scored) / 2)


def _cell(params: Mapping[str, Any], grid: Mapping[str, Any]) -> tuple[int, ...] | None:
    cell = []
    for name, values in grid.items():
        value = params.get(name)
        if not isinstance(value, int | float) or math.isinf(value):
            return None
        distance = np.abs(np.asarray(values) - value)
        if not distance.min() <= 1e-6 * abs(value):
            return None
        cell.append(int(distance.argmin()))
    return tuple(cell)
