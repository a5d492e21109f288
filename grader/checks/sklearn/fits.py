"""Read the record of fits and predictions, as row numbers of a table."""

import functools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from grader.checks.verdict import CheckFault, Unsure
from grader.protocol.messages import FitLog
from grader.protocol.rows import fingerprints

UNRECORDED = "The record of fits needs a table with rows, of at most 50 million cells."


class Event(NamedTuple):
    kind: str
    params: Mapping[str, Any]
    trained: np.ndarray
    """The table's row numbers, with -1 for a row that it does not have."""
    applied: np.ndarray | None
    """None for a fit."""
    predicted: np.ndarray | None


@dataclass(frozen=True)
class Fits:
    logs: tuple[FitLog, ...]
    missing: bool = False
    """The answer may have fitted a model in a way that leaves no record."""

    @property
    def has_a_fit(self) -> bool:
        return any((log.events[:, 2] < 0).any() for log in self.logs)

    @property
    def has_a_fitted_model(self) -> bool:
        """Tell whether something was fitted that predicts, and is not only a scaler or the like."""
        return any(
            log.uses[use].predicts
            for log in self.logs
            for use in np.unique(log.events[log.events[:, 2] < 0, 0])
        )

    def beside(self, reference: "Fits", uses_other_library: bool) -> "Fits":
        """Mark an answer's record as missing a fit, where there is a sign of one but no entry."""
        only_predicts = bool(self) and not self.has_a_fit  # With a model of an earlier answer.
        expects_a_model = uses_other_library or (reference.has_a_fitted_model and not only_predicts)
        missing = (reference.has_a_fit and not self) or (
            expects_a_model and not self.has_a_fitted_model
        )
        return Fits(self.logs, missing)

    def require_whole(self) -> None:
        """Raise `Unsure` unless the record can show that something did not happen."""
        if self.missing or not all(log.complete for log in self.logs):
            raise Unsure("What the answer fits and predicts could not all be recorded.")

    def repeats(self, other: "Fits") -> bool:
        """Tell whether just the same models were fitted, and made all of the other's predictions.

        Settings alone would not do, as only simple ones are recorded.
        """
        if not all(log.complete for log in self.logs + other.logs):
            return False
        own, right = self._distinct_events(), other._distinct_events()
        same_models = {each[:2] for each in own} == {each[:2] for each in right}
        return same_models and right <= own and any(predicted for *_, predicted in right)

    def _distinct_events(self) -> set[tuple[object, ...]]:
        """Give the setting, the rows fitted on, the rows applied to and the predictions of each."""
        found = set[tuple[object, ...]]()
        for log in self.logs:
            uses = [(use.kind, frozenset(use.params.items())) for use in log.uses]
            arrays = [log.fingerprints(at).tobytes() for at in range(len(log.bounds) - 1)]
            arrays.append(b"")  # For the -1 of a fit.
            for use, *numbers in log.events.tolist():
                found.add((uses[use], *(arrays[at] for at in numbers)))
        return found

    def __bool__(self) -> bool:
        return any(len(log.events) for log in self.logs)

    def __add__(self, other: "Fits") -> "Fits":
        return Fits(self.logs + other.logs, self.missing and other.missing)

    def events(self, table: Any) -> Iterator[Event]:
        """Give every fit and prediction, in order. Equal sets of rows are the same array object."""
        find = RowFinder(table)
        for log in self.logs:
            numbers = np.unique(log.events[:, 1:3]).tolist()
            rows = {number: find(log.fingerprints(number)) for number in numbers if number >= 0}
            predictions = functools.cache(log.predictions)
            for use, trained, applied, predicted in log.events.tolist():
                yield Event(
                    log.uses[use].kind,
                    log.uses[use].params,
                    rows[trained],
                    rows.get(applied),
                    predictions(predicted) if predicted >= 0 else None,
                )


class RowFinder:
    """Turns fingerprints into row numbers. Of equal rows, the first stands for all."""

    def __init__(self, table: Any) -> None:
        self._known, self._first = np.unique(fingerprints(table), return_index=True)
        if not len(self._known):
            raise CheckFault(UNRECORDED)

    def __call__(self, prints: np.ndarray) -> np.ndarray:
        at = np.searchsorted(self._known, prints).clip(max=len(self._known) - 1)
        return np.where(self._known[at] == prints, self._first[at], -1)
