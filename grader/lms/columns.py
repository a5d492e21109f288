"""Which column of an LMS's gradebook is this assignment's."""

import re
from dataclasses import dataclass

from grader.errors import GraderError, some
from grader.intake import spelling
from grader.intake.roster import Roster
from grader.lms.marks import FinalMark

_HEADINGS = {
    "canvas": re.compile(r"(?P<title>.+) \((?P<id>\d+)\)"),
    "blackboard": re.compile(
        r"(?P<title>.+?) ?(?:\[[^\[\]\d]*(?P<points>\d[\d.,]*)[^\[\]]*\] ?)?\|(?P<id>\d+)"
    ),
    "brightspace": re.compile(
        r"(?P<title>.+) Points Grade(?: <(?:.*MaxPoints:(?P<points>[\d.,]+))?.*>)?", re.IGNORECASE
    ),
}


@dataclass(frozen=True)
class Column:
    heading: str
    title: str
    points: float | None
    """What the LMS marks it out of, where that is known."""
    index: int | None
    """Its place in the gradebook. None for a column that is not in it."""


def find_column(
    lms: str, roster: Roster | None, asked: str | None, mark: FinalMark
) -> Column | None:
    """The column that was asked for, or has the assignment's name. None if there is none."""
    header = roster.header if roster and roster.kind == lms else []
    columns = [
        _column(match, roster, index)
        for index, heading in enumerate(header)
        if (match := _HEADINGS[lms].fullmatch(heading))
    ]
    if asked and not columns:
        match = _HEADINGS[lms].fullmatch(asked)
        return _column(match, None, None) if match else None
    wanted = [asked] if asked else [mark.title, mark.assignment]
    fitting = [each for each in columns if each.heading == asked] or [
        each for each in columns if any(_is_titled(each, title) for title in wanted)
    ]
    if len(fitting) == 1:
        return fitting[0]
    if not columns:
        return None
    raise GraderError(
        f"{roster and roster.path} has {'several columns' if fitting else 'no column'} named "
        f'"{asked or mark.title}". Choose one with --column: '
        + some((f'"{each.heading}"' for each in fitting or columns), 30)
        + ". If it is none of them, create it in the LMS and export the gradebook again."
    )


def _is_titled(column: Column, title: str) -> bool:
    return bool(spelling.likeness(title, column.title) or spelling.likeness(column.title, title))


def _column(match: re.Match[str], roster: Roster | None, index: int | None) -> Column:
    points = match.groupdict().get("points") or ""
    if roster and roster.points and index is not None:
        points = roster.points[index]
    if "[total pts" in match.string.lower():
        points = re.sub(r",(?=\d{3}\b)", "", points)
    return Column(match.string, match["title"], parse_number(points), index)


def parse_number(text: str) -> float | None:
    """As an LMS writes one: the last point or comma is the decimal mark."""
    spelled = re.fullmatch(r"(\d[\d.,\s']*?)(?:[.,](\d+))?", text)
    return float(re.sub(r"\D", "", spelled[1]) + "." + (spelled[2] or "0")) if spelled else None
