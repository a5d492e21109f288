"""What a pull or a push tells the instructor."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass

MAX_FAILURES_IN_A_ROW = 5
"""After this many, the trouble is not one student's, and the command stops."""

Progress = Callable[[str, int], AbstractContextManager[Callable[[], None]]]
"""Takes a title and a total, and gives the function to call after each item."""


@dataclass(frozen=True)
class Summary:
    lines: tuple[str, ...]
    failed: bool = False


def listed(students: Mapping[str, Sequence[str]]) -> list[str]:
    """Give a line for each heading that has students, with every one of them named."""
    return [f"{heading} ({len(ids)}): {', '.join(ids)}" for heading, ids in students.items() if ids]
