"""Recognise the right contents in a container of another kind, such as pairs for a dictionary."""

import contextlib
import numbers
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from grader.checks import coerce, labels
from grader.checks.compare.comparison import Tolerance
from grader.checks.objects.proxy import Remote
from grader.protocol.values import is_sparse, is_table


@dataclass
class _Contents:
    values: list[Any] = field(default_factory=list)
    labels: list[Any] = field(default_factory=list)

    def add(self, value: Any) -> None:
        value = coerce.as_data(value, None)
        if is_table(value):
            self.labels += [*value.index, *(value.columns if value.ndim == 2 else ())]
            value = value.to_numpy(object)
        elif isinstance(value, dict):
            self.labels += value
            value = list(value.values())
        elif is_sparse(value):
            value = coerce.as_numbers(value)
        if isinstance(value, np.ndarray):
            self.values += list(value.ravel()) if value.dtype != object else []
            value = list(value.flat) if value.dtype == object else []
        if isinstance(value, list | tuple | set | frozenset):
            for entry in value:
                self.add(entry)
        elif not labels.is_gap(value):
            self.values.append(value)


def is_repackaged(value: Any, right: Any, tolerance: Tolerance) -> bool:
    """Tell whether a value holds what the right one holds and no more, in another container."""
    if _container(value) == _container(right):
        return False
    wanted = _contents(right)
    readings = [value]
    if len(getattr(value, "shape", ())) == 2 and is_table(value):
        readings.append(value.set_index(value.columns[0]) if value.columns.size else value)
    for found in map(_contents, readings):
        everything = found.values + found.labels
        if (
            0 < len(wanted.values) <= len(everything)
            and _are_among(wanted.values, everything, tolerance)
            and _are_among(found.values, wanted.values + wanted.labels, tolerance)
        ):
            return True
    return False


def _contents(value: Any) -> _Contents:
    contents = _Contents()
    contents.add(value)
    return contents


def _container(value: Any) -> object:
    """Name the kind of container. Lists and arrays are one kind, and differ only in shape."""
    if is_table(value):
        return value.ndim, value.index.nlevels, labels.has_labels(value)
    return "set" if isinstance(value, set | frozenset) else coerce.kind_of(value)


def _are_among(some: list[Any], others: list[Any], tolerance: Tolerance) -> bool:
    (figures, words), (other_figures, other_words) = _parted(some), _parted(others)
    if not words <= other_words or not other_figures.size:
        return words <= other_words and not figures.size
    above = np.searchsorted(other_figures, figures).clip(0, other_figures.size - 1)
    below = (above - 1).clip(0)
    close = [tolerance.close(other_figures[at], figures) for at in (above, below)]
    return bool(np.logical_or(*close).all())


def _parted(entries: list[Any]) -> tuple[np.ndarray, set[object]]:
    """Part the numbers, sorted and also those written as text, from all else."""
    figures, words = [], set[object]()
    for entry in entries:
        for part in entry if isinstance(entry, tuple) else (entry,):
            if issubclass(type(part), Remote):
                words.add(id(part))
                continue
            if isinstance(part, str | numbers.Number | np.bool_):
                with contextlib.suppress(ValueError, TypeError, OverflowError):
                    figures.append(float(part))  # type: ignore[arg-type]
                    continue
            words.add(labels.spelling(part))
    return np.sort(figures), words
