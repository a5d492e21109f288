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
)
"""What pandas prints around its values."""

_LONG, _MOST_STEPS = 4, 2


class _Row(NamedTuple):
    words: list[str]
    numbers: list[Number]


def require_like(text: str, right: str, with_words: bool, with_tables: bool) -> None:
    """Require what the reference prints. Only one number against another is ever a final fault."""
    if any(same(text, right) for same in (_is_the_same, _ends_in_the_arrays, _is_the_only_cell)):
        return
    tables = tables_in(right) if with_tables else []
    rest, own_rest = (_ABOUT_A_TABLE.sub("", without_tables(each)) for each in (right, text))
    is_like = _says_the_same(own_rest, rest, with_words) if _words(rest) else bool(tables)
    if is_like and all(_has_table(text, table) for table in tables):
        return
    if not (tables or tables_in(text)):
        _rule_out_another_number(text, rest, with_words)
    raise Unsure("The answer's output is not the reference's. It may only be in another form.")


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


def _is_the_only_cell(text: str, right: str) -> bool:
    """Tell whether a bare number stands for the reference's Series of one value."""
    if "dtype: " not in right:
        return False
    cell, own = _ABOUT_A_TABLE.sub("", right), NOISE.sub(" ", text)
    is_bare = not _words(NUMBER.sub(" ", own)) and len(cell.strip().split("\n")) <= 2
    numbers = numbers_in(cell), numbers_in(own)
    return is_bare and [*map(len, numbers)] == [1, 1] and numbers[1][0].agrees_with(numbers[0][0])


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


def _has_table(text: str, table: list[str]) -> bool:
    """Tell whether the same rows are shown with their numbers. Headings are the student's own.

    A wide table is printed in parts, so all parts with these rows are read together.
    """
    own = [rows for each in tables_in(text) for rows in _parts(each)]

    def is_shown(wanted: list[_Row]) -> bool:
        names = [row.words for row in wanted]
        alike = [rows for rows in own if [row.words for row in rows] == names]
        found = ([n for rows in alike for n in rows[at].numbers] for at in range(len(wanted)))
        # Rows without names cannot be told from others.
        return all(names) and all(
            _in_order(row.numbers, numbers, Number.agrees_with)
            for row, numbers in zip(wanted, found, strict=True)
        )

    parts = _parts(table)
    return bool(parts) and all(map(is_shown, parts))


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
