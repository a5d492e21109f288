"""Compare what an answer prints with what the reference prints."""

import itertools
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from grader.checks.printed import (
    ARRAY,
    NOISE,
    NUMBER,
    Number,
    are_too_many,
    numbers_in,
    require_stated,
    stated_and_listed,
    tables_in,
    without_tables,
)
from grader.checks.verdict import Unsure

_ABOUT_A_TABLE = re.compile(
    r"\[\d+ rows x \d+ columns\]|<\w+Array>|(?:(?:Name|Length|Freq): [^\n]*)?dtype: \w+"
    r"|(?m:^\w+\n(?=.*  .*\n(?:Name: .*)?dtype: ))"
)
"""What pandas prints around its values. The last is the name of a single row's index."""

_LONG, _MOST_STEPS = 4, 2
_Names = tuple[str, ...]


class _Row(NamedTuple):
    words: list[str]
    numbers: list[Number]


def require_like(text: str, right: str, with_words: bool, with_tables: bool) -> None:
    """Require what the reference prints. Only one number against another is ever a final fault."""
    if _is_the_same(text, right) or _ends_in_the_arrays(text, right):
        return
    tables = tables_in(right) if with_tables else []
    rest, own_rest = map(beside_tables, (right, text))
    is_like = _says_the_same(own_rest, rest, with_words) if _words(rest) else bool(tables)
    if is_like and (not tables or _has_tables(text, tables)):
        return
    if not (tables or tables_in(text)):
        _rule_out_another_number(text, rest, with_words)
    raise Unsure("The answer's output is not the reference's. It may only be in another form.")


def beside_tables(text: str) -> str:
    return _ABOUT_A_TABLE.sub("", without_tables(text))


def _arrays(text: str) -> list[str]:
    """Give the outermost brackets, each with all that it holds."""
    found, opened = list[str](), list[int]()
    for bracket in re.finditer(r"[][]", text):
        if bracket[0] == "[":
            opened.append(bracket.start())
        elif opened:
            start = opened.pop()
            found += [] if opened else [text[start : bracket.end()]]
    return found


def _row_lengths(text: str) -> list[int]:
    """Count the numbers in each row. A column is as good as a flat array, so it has no rows."""
    return [count for row in ARRAY.findall(text) if (count := len(numbers_in(row))) > 1]


def _has_other_rows(text: str, right: str) -> bool:
    """Tell whether as many numbers are in another shape, as where `reshape` was forgotten."""
    own, wanted = (_row_lengths(NOISE.sub(" ", each)) for each in (text, right))
    return own != wanted and sum(own) == sum(wanted)


def _ends_in_the_arrays(text: str, right: str) -> bool:
    """Tell whether bare arrays are shown, in any words. Long ones may follow steps towards them."""
    wanted, found = ([*dict.fromkeys(_arrays(NOISE.sub(" ", each)))] for each in (right, text))
    if not wanted or {*_words(right)} - {"array", *_words(" ".join(wanted))}:
        return False
    if len(numbers_in(wanted[0])) >= _LONG and len(found) <= len(wanted) + _MOST_STEPS:
        found = found[-len(wanted) :]
    return len(found) == len(wanted) and all(map(_is_the_same, found, wanted))


def _is_the_same(text: str, right: str) -> bool:
    is_alike = _words(text) == _words(right) or _has_just_these_numbers(text, right)
    return is_alike and not _has_other_rows(text, right)


def _says_the_same(text: str, right: str, with_words: bool) -> bool:
    """Compare output that holds no tables."""
    (stated, listed), own = stated_and_listed(right), stated_and_listed(text)[0]
    if listed or not stated or (with_words and not _has_words(text, right)):
        return False
    counts = any(number.is_count for number in stated)
    return not are_too_many(own, counts, len(stated)) and _in_order(stated, own, Number.agrees_with)


def _has_just_these_numbers(text: str, right: str) -> bool:
    wanted, found = (numbers_in(NOISE.sub(" ", each)) for each in (right, text))
    is_same = len(wanted) == len(found) and all(map(Number.agrees_with, found, wanted))
    return bool(wanted) and is_same and _has_words(text, right)


def _has_words(text: str, right: str) -> bool:
    wanted, found = (_words(NUMBER.sub(" ", each)) for each in (right, text))
    return _in_order([each for each in wanted if each != "array"], found, str.__eq__)


def _has_tables(text: str, tables: list[list[str]]) -> bool:
    """Tell whether the same rows are shown with their numbers. Headings are the student's own.

    A wide table is printed in parts, so all parts with these rows are read together.
    """
    own, right = _by_row_names(tables_in(text)), _by_row_names(tables)

    def is_shown(names: _Names) -> bool:
        found, wanted = own.get(names, []), right[names]
        # A whole table holds the numbers of any of its columns, and may be shown before them.
        return any(
            _size(parts) <= _size(wanted) and all(_holds(parts, part) for part in wanted)
            for parts in (found, found[-1:])
        )

    # Rows without names cannot be told from others.
    return all(map(_parts, tables)) and all(all(names) and is_shown(names) for names in right)


def _by_row_names(tables: list[list[str]]) -> dict[_Names, list[list[_Row]]]:
    found: dict[_Names, list[list[_Row]]] = {}
    for part in (part for table in tables for part in _parts(table)):
        alike = found.setdefault(tuple(" ".join(row.words) for row in part), [])
        alike += [part] * (part not in alike)
    return found


def _size(parts: list[list[_Row]]) -> int:
    return sum(len(row.numbers) for part in parts for row in part)


def _holds(parts: list[list[_Row]], wanted: list[_Row]) -> bool:
    return all(
        _in_order(row.numbers, [n for part in parts for n in part[at].numbers], Number.agrees_with)
        for at, row in enumerate(wanted)
    )


def _parts(table: list[str]) -> list[list[_Row]]:
    """Give the rows between headings. Two tables may follow each other with no gap."""
    rows = (_Row(_words(NUMBER.sub(" ", line)), numbers_in(line)) for line in table)
    groups = itertools.groupby(rows, lambda row: bool(row.numbers))
    return [list(group) for has_numbers, group in groups if has_numbers]


def _rule_out_another_number(text: str, right: str, with_words: bool) -> None:
    """Raise `Wrong` if one number is printed for another, and is no other form of that."""
    (stated, listed), (own_stated, own_listed) = stated_and_listed(right), stated_and_listed(text)
    if listed or own_listed or len(stated) != 1 or len(own_stated) != 1:
        return
    if with_words and not _has_words(text, right):
        return
    [number], [own] = stated, own_stated
    if (number.is_count and own.is_share) or (number.is_share and own.is_count and own.value > 1):
        return
    sizes = [abs(number.value * scale) for scale in (0.01, 1, 100)]
    if not any(abs(abs(own.value) - size) <= own.step + size / 50 for size in sizes):
        require_stated(text, [number.value], 0.0, ())


def _in_order(wanted: Sequence[Any], found: Sequence[Any], same: Callable[..., bool]) -> bool:
    rest = iter(found)
    return all(any(same(each, one) for each in rest) for one in wanted)


def _words(text: str) -> list[str]:
    return re.findall(r"[-−]?[\w.]+", NOISE.sub(" ", text).casefold())
