"""Compare pandas tables: columns by name, and rows by label where they have labels."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from grader.checks import coerce, labels
from grader.checks.compare.comparison import Comparison, in_doubt, worst
from grader.checks.compare.numbers import of_numbers
from grader.checks.compare.row_order import of_order, sort_keys
from grader.checks.display import shown
from grader.checks.verdict import Wrong

_OTHER_KIND = "The labels are of another kind, which may be as good."
_NO_LABELS = "One of the tables has no labels, so it is not certain which value stands for what."


@dataclass(frozen=True)
class Tables:
    how: Comparison
    of_entry: Callable[[Any, Any, Comparison], Wrong | None]
    """Compares two cells, which may hold anything."""

    def difference(self, value: Any, right: Any) -> Wrong | None:
        if value.ndim != right.ndim:
            return self.how.located(coerce.wrong_shape(self.how.name, value.shape, right.shape))
        if value.index.nlevels > 1 and set(value.index.names) == set(right.index.names) - {None}:
            value = value.reorder_levels(right.index.names)
        if right.ndim == 1:
            return self._of_rows(value, right)
        if (columns := labels.match(value.columns, right.columns)) is not None:
            return self._of_rows(value.iloc[:, columns], right)
        if labels.is_numbering(value.columns) or labels.is_numbering(right.columns):
            return self._of_rows(value, right)
        return self._of_other_columns(value, right)

    def _of_other_columns(self, value: Any, right: Any) -> Wrong:
        how, seen = self.how, shown(list(value.columns))
        if labels.match(value.index, right.columns) and labels.match(value.columns, right.index):
            swapped = how.wrong("transposed", "has rows and columns swapped", seen, credit=2 / 3)
            return self.difference(value.T, right) or swapped
        if set(value.columns) < set(right.columns):
            return how.wrong("column-missing", "lacks a column", seen)
        fault = how.wrong("other-columns", "has other columns", seen)
        # `reset_index` makes a column of the row numbers.
        kept = value.loc[:, [name != "index" or name in right for name in value.columns]]
        if kept.shape == right.shape:
            shared = [name for name in right.columns if name in kept.columns]
            lined_up = (_with_first(table, shared) for table in (kept, right))
            unordered = replace(self, how=replace(how, ordered=False))
            if not unordered._of_rows(*lined_up):
                return in_doubt(fault, "The values are right, under other names for the columns.")
        return fault

    def _of_rows(self, value: Any, right: Any) -> Wrong | None:
        by_position = self._of_cells(value, right)
        if len(value) != len(right):
            return by_position and self._of_other_length(value, right, by_position)
        both_labelled = labels.has_labels(value) and labels.has_labels(right)
        if value.index.dtype == right.index.dtype and value.index.equals(right.index):
            return by_position and self._of_moved_rows(value, right, by_position, True)
        if (rows := labels.match(value.index, right.index)) is None:
            if by_position:
                return self._of_moved_rows(value, right, by_position, False)
            return self._of_other_labels(value, right)

        by_label = self._of_cells(value.iloc[rows], right)
        if not by_label:
            in_order = rows == sorted(rows) or not (by_position or both_labelled)
            return None if in_order else of_order(value, right, self.how, True)
        if by_position:
            has_any = labels.has_labels(value) or labels.has_labels(right)
            return self._of_moved_rows(value, right, by_label if has_any else by_position, True)
        fault = "is not right: its values stand under the wrong labels"
        exchanged = self.how.wrong("labels-exchanged", fault, by_label.verdict.seen)
        if both_labelled:
            return exchanged
        if labels.has_labels(value) or labels.has_labels(right) or _may_be_classes(right):
            return in_doubt(exchanged, "The values are right by position, but not by label.")
        return None

    def _of_other_labels(self, value: Any, right: Any) -> Wrong | None:
        """Judge the right values, in the right order, under labels that do not match."""
        fault = self.how.wrong(
            "other-labels",
            "has the right values, but other labels in its index",
            shown(list(value.index)),
            credit=2 / 3,
        )
        if labels.has_labels(right):
            if labels.is_numbering(value.index) and not labels.has_labels(value):
                return None
            # Months may be periods, dates, numbers or names, and the question may not say which.
            alike = labels.has_labels(value) and labels.are_of_one_kind(value.index, right.index)
            return fault if alike else in_doubt(fault, _OTHER_KIND)
        # Counts are sorted by size whatever their labels, so their order proves nothing.
        if value.ndim == 1 and labels.is_counts(value) and not value.index.is_monotonic_increasing:
            return in_doubt(fault, _NO_LABELS)
        return None

    def _of_moved_rows(self, value: Any, right: Any, fault: Wrong, matched: bool) -> Wrong | None:
        """Look for the right rows in other places. `matched` if both have the same labels."""
        labelled = [table for table in (value, right) if labels.has_labels(table)]
        if value.shape != right.shape or (matched and labelled and right.index.is_unique):
            return fault
        with_labels = matched and bool(labelled)
        if self._of_cells(*(_sorted(table, with_labels) for table in (value, right))):
            return fault
        if with_labels:
            return of_order(value, right, self.how, True)
        if len(labelled) == 2:
            alike = labels.are_of_one_kind(value.index, right.index)
            return fault if alike else in_doubt(fault, _OTHER_KIND)
        if labelled:
            # NumPy counts in the order of the labels.
            if labels.is_counts(labelled[0]) and not self.how.ordered:
                with contextlib.suppress(TypeError):
                    if not self._of_cells(value.sort_index(), right.sort_index()):
                        return None
            return in_doubt(fault, _NO_LABELS)
        # In one column of numbers, such as predictions, only its position says what an entry is.
        is_one_column = right.size == len(right) and coerce.as_numbers(right) is not None
        if is_one_column and self.how.ordered is not False:
            is_ranking = sort_keys(right) and len(np.unique(right)) > max(2, len(right) / 2)
            if not is_ranking:
                return fault
        return of_order(value, right, self.how, False)

    def _of_other_length(self, value: Any, right: Any, fault: Wrong) -> Wrong:
        """Ask about a table that differs only in groups with no members, which some ways list."""
        if labels.has_labels(value) or labels.has_labels(right):
            filled = [_without_empty_rows(table) for table in (value, right)]
            rows = labels.match(filled[0].index, filled[1].index)
            if rows and not self._of_cells(filled[0].iloc[rows], filled[1]):
                return in_doubt(fault, "The tables differ only in rows that are empty or zero.")
        return fault

    def _of_cells(self, value: Any, right: Any) -> Wrong | None:
        """Compare by position: as one array if all is numbers, or else column by column."""
        how = replace(self.how, ordered=None)
        if right.size and all(coerce.as_numbers(table) is not None for table in (value, right)):
            return of_numbers(value, right, how, lambda at: _place(value, at))
        if value.shape != right.shape:
            return how.located(coerce.wrong_shape(how.name, value.shape, right.shape))
        if right.ndim == 2:
            return worst(self._of_column(value, right, at) for at in range(right.shape[1]))
        return self._of_column(value, right, 0)

    def _of_column(self, value: Any, right: Any, at: int) -> Wrong | None:
        found, wanted = (t if t.ndim == 1 else t.iloc[:, at] for t in (value, right))
        how = replace(self.how, ordered=None)
        if right.ndim == 2:
            how = replace(how, name=f"a column of {how.name}")
        if len(wanted) and all(coerce.as_numbers(each) is not None for each in (found, wanted)):
            return of_numbers(found, wanted, how, lambda row: _place(value, (row[0], at)))
        if found.dtype.kind in "mM" and found.array.equals(wanted.array):
            return None
        faults, filled = [], np.flatnonzero(~(found.isna().to_numpy() & wanted.isna().to_numpy()))
        pairs = zip(found.iloc[filled].tolist(), wanted.iloc[filled].tolist(), strict=True)
        for row, (cell, right_cell) in zip(filled.tolist(), pairs, strict=True):
            if not (type(cell) is type(right_cell) is str and cell == right_cell):
                entry = self.how.entry(_place(value, (row, at)))
                if fault := self.of_entry(cell, right_cell, entry):
                    faults.append(fault)
                    if not (fault.verdict.credit or fault.verdict.review):
                        break
        return worst(faults)


def _place(table: Any, at: tuple[int, ...]) -> str:
    """Name a cell by the student's own labels, as `loc` takes them."""
    return shown([axis[position] for axis, position in zip(table.axes, at, strict=False)])


def _may_be_classes(table: Any) -> bool:
    return bool(table.size == len(table) <= labels.FEW)


def _with_first(table: Any, names: list[Any]) -> Any:
    """Put the columns with these names first, and leave the others in their order."""
    ranks = [names.index(name) if name in names else len(names) for name in table.columns]
    return table.iloc[:, np.argsort(ranks, kind="stable")]


def _without_empty_rows(table: Any) -> Any:
    numbers = coerce.as_numbers(table)
    if numbers is None or not numbers.size:
        return table
    return table.iloc[np.nan_to_num(numbers).reshape(len(table), -1).any(axis=1)]


def _text_of(cell: Any) -> str:
    return (cell if type(cell) is str else str(labels.spelling(cell)))[:100]


def _sorted(table: Any, with_labels: bool) -> Any:
    """Put rows in an order that depends only on what they hold."""
    columns = [table] if table.ndim == 1 else [column for _, column in table.items()]
    keys = []
    for column in [*columns, table.index] if with_labels else columns:
        numbers = coerce.as_numbers(column) if column is not table.index else None
        if column.dtype.kind in "mM":
            keys.append(column.to_numpy(f"{column.dtype.kind}8[us]"))
        elif numbers is not None and numbers.ndim == 1:
            keys.append(numbers.astype(np.float32))  # Rounding error must not decide the order.
        else:
            keys.append(np.array([_text_of(cell) for cell in column.tolist()], str))
    return table.iloc[np.lexsort(keys)] if keys else table
