"""The steps in which a piece of work is run, and where its answers are among them."""

import itertools

from msgspec import Struct


class Step(Struct, frozen=True):
    """Lines of one cell that run together: given code, one region, or the student's own."""

    cell: int
    """Counted from 1, within its file."""
    offset: int
    """How many lines of the cell come before it."""
    source: str
    ends_cell: bool
    given: bool
    file: str = ""


class AnswerSpan(Struct, frozen=True):
    """Where the answer to one region is."""

    start: int
    end: int
    """Steps `start` up to `end` lie between the starter's content on either side."""
    steps: tuple[int, ...]
    """Those of them that hold the student's code."""
    marked: bool
    cells: tuple[int, ...]
    text: str
    nested: bool = False
    """The region stands inside a function, class or loop."""
    file: str = ""


class Plan(Struct, frozen=True):
    steps: tuple[Step, ...]
    spans: tuple[AnswerSpan, ...]
    """One for each region of the starter."""
    own_code: tuple[str, ...]
    recognised: bool
    """Some of the starter is there."""
    reordered: bool
    """Markers are there, but not in the starter's order."""
    cell_ends: tuple[int, ...] = ()
    """For each of the starter's cells, how many steps come before what follows it there."""
    beside: dict[str, bytes] = {}
    """The work's modules and other files, which lie in the folder while it runs."""
    missing: tuple[str, ...] = ()
    """The assignment's files that were not handed in."""

    @property
    def files(self) -> list[str]:
        return list(dict.fromkeys(step.file for step in self.steps)) or [""]

    @property
    def opening(self) -> tuple[Step, ...]:
        """The given steps with which the first file begins."""
        first = self.steps[: self.steps_of(self.files[0]).stop]
        return tuple(itertools.takewhile(lambda step: step.given, first))

    def steps_of(self, file: str) -> range:
        """Give the steps of one notebook or module. Each file runs in a process of its own."""
        own = [at for at, step in enumerate(self.steps) if step.file == file]
        return range(own[0], own[-1] + 1) if own else range(0)
