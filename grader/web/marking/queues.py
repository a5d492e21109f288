"""The order in which students are marked, and who has whom open."""

import hashlib
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from grader.results.rows import Row
from grader.results.table import Table

CLAIM_SECONDS = 150.0
"""An open page renews its claim. Browsers let a tab in the background do so once a minute."""


def alias(student_id: str) -> str:
    """Stands for a student in addresses, and for the name when names are hidden."""
    return hashlib.sha256(student_id.encode()).hexdigest()[:16]


def in_order(rows: Sequence[Row], question: str | None) -> list[Row]:
    """Those who can be marked on a question, like answers together, the most common first.

    The order owes nothing to names, nor to marks, so it holds still while a person works.
    """
    if question is None:
        return sorted(rows, key=lambda row: alias(row.id))
    likeness = {
        row.id: answer.likeness
        for row in rows
        if (answer := row.answer(question)) and answer.score is not None
    }
    sizes = Counter(filter(None, likeness.values()))
    return sorted(
        (row for row in rows if row.id in likeness),
        key=lambda row: (-sizes[likeness[row.id]], likeness[row.id], alias(row.id)),
    )


def _work_of(row: Row) -> tuple[str, ...]:
    """Equal for the members of a group, who hand in one piece of work."""
    return (row.group, row.work) if row.group and row.has_work else (row.id,)


@dataclass(frozen=True)
class Claim:
    marker: str
    question: str | None
    work: tuple[str, ...]
    page: str
    """Which showing of the page holds it. One that has been left cannot release its successor's."""
    until: float


class Claims:
    """Each browser tab has at most one student open. Used under the gradebook's lock."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._by_tab: dict[str, Claim] = {}

    def current(self) -> dict[str, Claim]:
        now = self._clock()
        self._by_tab = {tab: each for tab, each in self._by_tab.items() if each.until > now}
        return self._by_tab

    def holder(self, question: str | None, row: Row, tab: str) -> str | None:
        """Name the marker who has this answer open in another tab than `tab`."""
        wanted = question, _work_of(row)
        others = (each for own, each in self.current().items() if own != tab)
        return next((each.marker for each in others if (each.question, each.work) == wanted), None)

    def take(self, marker: str, tab: str, question: str | None, row: Row, page: str) -> str | None:
        """Claim an answer, or else name the marker who has."""
        self._by_tab.pop(tab, None)
        if (holder := self.holder(question, row, tab)) is None:
            until = self._clock() + CLAIM_SECONDS
            self._by_tab[tab] = Claim(marker, question, _work_of(row), page, until)
        return holder

    def release(self, tab: str, page: str | None = None) -> None:
        if tab in self._by_tab and page in (None, self._by_tab[tab].page):
            del self._by_tab[tab]


class Queues:
    """Finds students without going through the class. Used under the gradebook's lock."""

    def __init__(self, table: Table, students: frozenset[str] | None = None) -> None:
        """With `students`, it knows of nobody else."""
        self._table, self._students = table, students
        self._shape = -1
        self._by_alias: dict[str, str] = {}
        self._groups: dict[tuple[str, ...], list[str]] = {}
        self._orders: dict[str | None, tuple[list[str], dict[str, int]]] = {}

    def rows(self) -> list[Row]:
        own = self._students
        return [row for row in self._table.in_order() if own is None or row.id in own]

    def waiting(self, question: str | None) -> int:
        waiting = self._table.waiting.get(question, set())
        return len(waiting if self._students is None else waiting & self._students)

    def find(self, name: str) -> Row | None:
        self._keep_up()
        return self._table.rows[self._by_alias[name]] if name in self._by_alias else None

    def mates(self, row: Row) -> list[Row]:
        """Give the other members of a group who handed in the same work."""
        self._keep_up()
        return [self._table.rows[each] for each in self._groups[_work_of(row)] if each != row.id]

    def places(self, question: str | None) -> dict[str, int]:
        """Give each student's place in a question's order, counted from 0."""
        return self._order(question)[1]

    def onward(
        self, question: str | None, everyone: bool, start: Row | None = None, step: int = 1
    ) -> Iterator[Row]:
        """Go on from a student. Unless it is through everyone, go round among those who wait."""
        order, places = self._order(question)
        here = places.get(start.id, -1) if start else -1
        waiting = self._table.waiting.get(question, set())
        for distance in range(1, len(order) + (here < 0)):
            at = here + step * distance
            if everyone and not 0 <= at < len(order):
                return
            if everyone or order[at % len(order)] in waiting:
                yield self._table.rows[order[at % len(order)]]

    def _order(self, question: str | None) -> tuple[list[str], dict[str, int]]:
        self._keep_up()
        if question in self._orders:
            return self._orders[question]
        order = [row.id for row in in_order(self.rows(), question)]
        found = order, {student: at for at, student in enumerate(order)}
        return self._orders.setdefault(question, found) if order else found

    def _keep_up(self) -> None:
        if self._shape != self._table.shape:
            self._shape, self._orders, self._groups = self._table.shape, {}, {}
            self._by_alias = {}
            for row in self.rows():
                self._by_alias[alias(row.id)] = row.id
                self._groups.setdefault(_work_of(row), []).append(row.id)
