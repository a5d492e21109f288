"""Read Moodle's grading worksheet in any language, by the order and shape of its columns.

Moodle writes these, of which those in brackets depend on settings:

    identifier, [name, [email and other ids]], status, [opens, due, cut-off], [group], [marker],
    grade, maximum or scale, [workflow state], changeable, submitted, [online text], graded, ...
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from grader.intake.spelling import slug
from grader.intake.times import is_day_first, parse_time
from grader.model.submission import Concern

PARTICIPANT = re.compile(r"(\D+?)\s*(\d+)")
_YEAR = re.compile(r"(?<!\d)\d{4}(?!\d)")
_NUMBER = re.compile(r"\d[\d.,]*")
_BRACKETS = (")", "）")
_STATES = 4
"""No submission, draft, submitted and reopened."""

Column = Sequence[str]


def find_columns(
    header: list[str], rows: list[list[str]], group: int | None = None
) -> dict[str, int]:
    """Give the column of each field, or nothing if this is no worksheet.

    `group` is the column of groups, if its heading has shown that.
    """
    rows = [cells for cells in rows if cells and PARTICIPANT.fullmatch(cells[0])]
    columns = [[row[at] if at < len(row) else "" for row in rows] for at in range(len(header))]
    if len(columns) > 1 and all("@" in cell for cell in columns[1]):
        return {}  # The names belong there.
    times = [at for at, heading in enumerate(header) if rows and _holds_times(heading, columns[at])]
    for time in times[:-1]:
        for maximum in (time - 2, time - 3):
            if maximum >= 3 and _is_marking(columns[maximum - 1 : time]):
                found = {"moodle": 0, "grade": maximum - 1, "changeable": time - 1}
                submitted, graded = time, times[times.index(time) + 1]
                if _is_headed_as_grading(header, maximum - 1, submitted, graded):
                    submitted, graded = graded, submitted
                found |= {"time": submitted, "graded_at": graded}
                if _NUMBER.fullmatch(columns[maximum][0]):
                    found["maximum"] = maximum
                about = _about_students(columns[: maximum - 1], columns[submitted], group)
                return {} if about is None else found | about
    return {}


def may_have_swapped_times(header: list[str], rows: list[list[str]], at: dict[str, int]) -> bool:
    """Tell whether neither headings nor cells show that the two times are in Moodle's order."""
    if not {"grade", "time", "graded_at"} <= at.keys():
        return False
    if _is_headed_as_grading(header, at["grade"], at["graded_at"], at["time"]):
        return False
    rows = [cells for cells in rows if PARTICIPANT.fullmatch(cells[at["moodle"]])]
    grades, first, second = ([row[at[f]] for row in rows] for f in ("grade", "time", "graded_at"))
    states = [state_of(row[at["status"]]) if "status" in at else "" for row in rows]
    day_first = is_day_first([*first, *second])

    def oddities(submitted: Column, graded: Column) -> tuple[int, ...]:
        """Count what speaks against one reading of the two columns, the weightiest first."""
        has_work = [time != "-" for time in submitted]
        times = (
            (parse_time(one, day_first=day_first), parse_time(other, day_first=day_first))
            for one, other in zip(submitted, graded, strict=True)
            if "-" not in (one, other)
        )
        return (
            not any(has_work),
            len(set(zip(states, has_work, strict=True))) > len(set(states)),
            sum(bool(grade) and time == "-" for grade, time in zip(grades, graded, strict=True)),
            sum(work.timestamp() > grade.timestamp() for work, grade in times if work and grade),
        )

    return first != second and oddities(first, second) >= oddities(second, first)


def _is_headed_as_grading(header: list[str], grade: int, time: int, other: int) -> bool:
    """Tell whether only this time's heading repeats the grade's, like "Modified (grade)"."""
    word = slug(header[grade])
    return word in slug(header[time]) and word not in slug(header[other])


def is_rearranged(header: list[str], rows: list[list[str]]) -> bool:
    """Tell whether a table that `find_columns` does not know still has a worksheet's parts."""
    columns = [[row[at] for row in rows] for at in range(len(header))]
    times = [
        (heading, column)
        for heading, column in zip(header, columns, strict=True)
        if all(cell == "-" or _is_time(cell) for cell in column)
    ]
    # Moodle heads its times like "Last modified (grade)", and writes a dash for never.
    signs = sum(heading.endswith(_BRACKETS) + ("-" in column) for heading, column in times)
    has_a_time = any(cell != "-" for _, column in times for cell in column)
    return signs > 1 and has_a_time and any(map(_holds_participants, columns))


def _holds_participants(column: Column) -> bool:
    """Tell "Participant 731" from an id such as "s731", by the word that all of them share."""
    found = [PARTICIPANT.fullmatch(cell) for cell in column]
    words = {each[1] if each else "" for each in found}
    return len(set(column)) == len(column) and len(words) == 1 and len(words.pop().encode()) > 5


def _is_time(cell: str) -> bool:
    is_dated = _YEAR.search(cell) or re.search(r"\d[/.-]\d+[/.-]\d", cell)
    # A status may hold a date too, but only in its notes.
    return bool(is_dated and re.search(r"\d[:.h]\d\d", cell) and re.search(r"\d", state_of(cell)))


def _holds_times(heading: str, column: Column) -> bool:
    """Tell a column such as "Last modified (grade)", by its brackets or by its cells."""
    return heading.endswith(_BRACKETS) or all(cell == "-" or _is_time(cell) for cell in column)


def _is_marking(columns: Sequence[Column]) -> bool:
    """Tell whether these are the columns from the grade to "Grade can be changed"."""
    grades, maxima, *_, changeable = columns
    is_points = _NUMBER.fullmatch(maxima[0]) and all(_NUMBER.fullmatch(c or "0") for c in grades)
    is_yes_or_no = len(set(changeable)) <= 2 and all(re.fullmatch(r"\D+", c) for c in changeable)
    return len(set(maxima)) == 1 and bool(is_points or "\n" in maxima[0]) and is_yes_or_no


def _about_students(
    columns: Sequence[Column], times: Column, group: int | None
) -> dict[str, int] | None:
    """Find the fields among the columns before the grade. None if the dates are not all there."""
    filled = [at for at in range(1, len(columns)) if any(columns[at])]
    dates = [at for at in filled if all(_is_time(cell) for cell in columns[at] if cell)]
    after = dict(pairwise(filled))

    def promise(at: int) -> tuple[object, ...]:
        # A status and a group can both be one word for many students. But the members of a group
        # hand in at one time, and the group comes after the status.
        before_groups = at in after and _has_one_time_each(columns[after[at]], times)
        is_name = at == 1 and len(set(columns[at])) == len(times)
        has_notes = any(" - " in cell for cell in columns[at])
        return _is_status(columns[at], times), before_groups and not is_name, has_notes, at

    found = {}
    if emails := [at for at in filled if at > 1 and any("@" in cell for cell in columns[at])]:
        found = {"name": 1, "email": emails[-1]}
    later = [at for at in filled if at > found.get("email", 0) and at != group]
    candidates = [at for at in later if at < dates[0]][-1:] if dates else later[-3:]
    if not candidates:
        return found
    status = max(candidates, key=promise)
    found |= {"status": status} | ({"name": 1} if status > 1 else {})
    if dates:
        three = range(status + 1, status + 4)
        if three[-1] >= len(columns) or any(at in filled and at not in dates for at in three):
            return None
        found["due"] = status + 2
    if groups := [at for at in filled if at > status and at not in dates]:
        found["group"] = groups[0]
    return found


def _is_status(column: Column, times: Column) -> bool:
    """Tell whether a column has a few wordings, each of which says whether there is work."""
    states = {(state_of(cell), time == "-") for cell, time in zip(column, times, strict=True)}
    wordings = {state for state, _ in states}
    is_words = all(re.fullmatch(r"[^\d@]+", each) for each in wordings)
    return is_words and len(states) == len(wordings) <= _STATES


def _has_one_time_each(column: Column, times: Column) -> bool:
    return all(column) and len(set(zip(column, times, strict=True))) == len(set(column))


def state_of(status: str) -> str:
    """Give a status without the notes that follow it, such as "- 2 days late - Graded"."""
    return status.partition(" - ")[0].strip(" -")


def extension_of(status: str) -> str:
    """Give the date of an extension as it is spelled: it is the only date that a status has."""
    notes = status.split(" - ")[1:]
    dated = (at for at, note in enumerate(notes) if _YEAR.search(note) or "Extension" in note)
    if (start := next(dated, None)) is None:
        return ""
    note = " - ".join(notes[start:]).strip(" -")
    # Words that we cannot read come before the date, as in "Extension granted until:".
    words = re.finditer(r"(?:^|(?<=[\s:：]))\S", re.split(r"(?<=\d)", note)[0])
    endings = (note[word.start() :] for word in words)
    return next((each for each in endings if parse_time(each)), note)


@dataclass(frozen=True)
class States:
    """What the statuses of one worksheet mean."""

    submitted: str
    """The slug of the wording for work that was submitted. Empty if no wording stands out."""

    def doubt(self, status: str) -> Concern | None:
        """Give the reason to look at work that was found for a student with this status."""
        state = state_of(status)
        if not state or self.is_submitted(status):
            return None
        if _is_draft(state):
            reason = f'Moodle shows this as a draft that was never submitted: "{state}".'
            return Concern("draft", reason)
        reason = f'Moodle shows this as "{state}", which may not be a submission.'
        return Concern("unknown-status", reason)

    def is_submitted(self, status: str) -> bool:
        return bool(self.submitted) and slug(state_of(status)) == self.submitted


def read_states(statuses: Sequence[str], times: Sequence[str]) -> States:
    """Take the commonest status of those who have a time for "submitted", unless it is English."""
    states = list(map(state_of, statuses))
    if english := [state for state in states if state.lower().startswith("submitted")]:
        return States(slug(english[0]))
    counts = Counter(
        slug(state)
        for state, time in zip(states, times, strict=True)
        if time.strip("-") and not _is_draft(state)
    )
    (first, most), (_, second) = [*counts.most_common(2), ("", 0), ("", 0)][:2]
    return States(first if most > second else "")


def _is_draft(state: str) -> bool:
    """Translations keep the brackets of "Draft (not submitted)", which no other status has."""
    return bool(re.search(r"[(（].+[)）]", state)) or state.lower().startswith("draft")


def is_no(answer: str) -> bool:
    """Tell whether "Grade can be changed" clearly says no, as "non", "nein" and "não" do."""
    return bool(re.fullmatch(r"n[aãeiou]\w{0,2}", answer.casefold()))
