"""Match the labels of tables and the keys of dictionaries by what they mean."""

import datetime
from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

FEW = 10
"""Up to this many integers beside one column may be classes as well as row numbers."""
_COUNTS = ("count", "proportion")
"""What `value_counts` calls its result."""


def is_gap(value: Any) -> bool:
    """Tell whether an entry is missing, in any of the ways that tables have of saying so."""
    return (
        value is None
        or type(value).__name__ in ("NAType", "NaTType")
        or (isinstance(value, float | np.floating) and value != value)
    )


def meaning(label: Any) -> Any:
    """Give one form to labels that mean the same, such as a date and midnight on that date."""
    if type(label) in (int, str):
        return label
    if isinstance(label, tuple):
        return meaning(label[0]) if len(label) == 1 else tuple(map(meaning, label))
    if isinstance(label, np.datetime64 | np.timedelta64):
        label = label.astype(f"{label.dtype.kind}8[us]")  # Nanoseconds would become an integer.
    if isinstance(label, np.generic):
        label = label.item()
    if is_gap(label):
        return None
    if isinstance(label, float):
        return int(label) if label.is_integer() else float(f"{label:.7g}")
    if type(label) is datetime.date:
        return datetime.datetime.combine(label, datetime.time())
    return label


def spelling(label: Any) -> Hashable:
    """Give a label as it would be written, so that "3" is 3 and "2031-05-01" is that day."""
    label = meaning(label)
    if isinstance(label, tuple):
        return tuple(map(spelling, label))
    if isinstance(label, datetime.datetime):
        return str(label).removesuffix(" 00:00:00")
    return str(label)


def match(found: Iterable[Any], wanted: Iterable[Any]) -> list[int] | None:
    """Give the position in `found` of each wanted label, if both have the same labels."""
    found, wanted = list(found), list(wanted)
    for form in (meaning, spelling) if len(found) == len(wanted) else ():
        ours, theirs = list(map(form, found)), list(map(form, wanted))
        if Counter(ours) == Counter(theirs):
            positions = defaultdict[Hashable, deque[int]](deque)
            for position, label in enumerate(ours):
                positions[label].append(position)
            return [positions[label].popleft() for label in theirs]
    return None


def are_of_one_kind(one: Any, other: Any) -> bool:
    """Tell whether two indexes both hold numbers, or both text, both dates and so on."""
    first, second = (
        {float if type(label) is int else type(label) for label in map(meaning, index)}
        for index in (one, other)
    )
    return first == second


def is_numbering(index: Any) -> bool:
    """Tell whether an index is the 0, 1, 2... that pandas gives where there are no labels."""
    is_plain = index.dtype.kind in "iu" and index.name is None
    return is_plain and np.array_equal(index, np.arange(len(index)))


def is_counts(table: Any) -> bool:
    """Tell whether a table comes from `value_counts`."""
    names = [table.name] if table.ndim == 1 else table.columns[-1:]
    return any(isinstance(name, str) and name in _COUNTS for name in names)


def has_labels(table: Any) -> bool:
    """Tell whether a table's index says what each row is, or only holds row numbers."""
    index = table.index
    if index.dtype.kind not in "iu" or index.name is not None:
        return True
    if table.ndim == 2:
        return False
    # A column that was taken from a table has a name, and keeps that table's row numbers.
    is_typed_in = table.name is None and len(index) <= FEW and not is_numbering(index)
    return is_typed_in or is_counts(table)
