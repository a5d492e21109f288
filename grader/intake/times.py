"""Parse dates and times as downloads and rosters spell them."""

import re
from collections.abc import Iterable
from datetime import datetime
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

MAX_CHARACTERS = 100
_DAY_AND_MONTH = re.compile(r"(?<![\d/-])(\d\d?)[/-](\d\d?)[/-]\d\d")


def parse_time(text: str, *, day_first: bool | None = None) -> datetime | None:
    """Read one day and a time of day, in any language. None if the text leaves either open.

    01/02/2031 gives two days, unless `day_first` settles it.
    """
    spelled = text.strip()[:MAX_CHARACTERS]
    readings = _readings(spelled, day_first)
    if not readings and re.search(r"[^\W\d]", spelled):
        from grader.intake.foreign_dates import in_english

        readings = {
            time
            for english, weekday in set(in_english(spelled))
            for time in _readings(english, day_first)
            if weekday in (None, time.weekday())
        }
    return readings.pop() if len(readings) == 1 else None


def is_day_first(texts: Iterable[str]) -> bool | None:
    """Tell which order the dates of one table are in. None if none shows it, or they disagree."""
    orders = set()
    for found in filter(None, map(_DAY_AND_MONTH.search, texts)):
        first, second = int(found[1]), int(found[2])
        if (first > 12) != (second > 12):
            orders.add(first > 12)
    return orders.pop() if len(orders) == 1 else None


def _readings(spelled: str, day_first: bool | None) -> set[datetime]:
    """Give each time that English or numbers alone could mean."""
    from dateutil import parser

    zone = None
    try:
        # dateutil knows no zone by name, and would read this machine's own "CET" as local time.
        if named := re.search(r" (?![AP]M$)([A-Z]{3,5}|[A-Z]\w+/[\w/+-]+)$", spelled):
            zone, spelled = ZoneInfo(named[1]), spelled[: named.start()]
        if not re.search(r"\d:\d\d", spelled):
            return set()
        # dateutil reads GMT+1 as POSIX does, an hour behind. People and forms mean an hour ahead.
        spelled = re.sub(r"(?<![A-Za-z])(?:GMT|UTC) ?(?=[+-]\d)", " ", spelled, flags=re.I)
        if re.match(r"\d{4}\b", spelled):
            day_first = False
        elif re.search(r"\b\d\d?\. ?\d\d?\. ?\d\d", spelled):
            day_first = True
        times = set()
        for order in (False, True) if day_first is None else (day_first,):
            # Two defaults that differ in everything agree only if the text leaves nothing open.
            time = parser.parse(spelled, default=datetime(2001, 1, 1), dayfirst=order)
            other = parser.parse(spelled, default=datetime(2002, 3, 3), dayfirst=order)
            if time != other or not 1990 < time.year < 2200:
                return set()
            times.add(time.replace(tzinfo=zone) if zone and not time.tzinfo else time)
    except (ValueError, OverflowError, OSError, ZoneInfoNotFoundError):
        return set()
    return times
