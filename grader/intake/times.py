"""Times of submission, as downloads and rosters spell them."""

import re
from datetime import datetime
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from dateutil import parser


def parse_time(text: str) -> datetime | None:
    """None unless the text gives one day and a time of day: 01/02/2031 gives two days."""
    spelled = text.strip()[:100]
    zone = None
    try:
        # dateutil knows no zone by name, and would read this machine's own "CET" as local time.
        if named := re.search(r" (?![AP]M$)([A-Z]{3,5}|[A-Z]\w+/[\w/+-]+)$", spelled):
            zone, spelled = ZoneInfo(named[1]), spelled[: named.start()]
        if not re.search(r"\d:\d\d", spelled):
            return None
        year_first = bool(re.match(r"\d{4}\b", spelled))
        dotted = bool(re.match(r"\d\d?\.\d\d?\.\d{4}", spelled))
        # Two readings that differ in every assumption agree only if the text leaves none open.
        first = parser.parse(spelled, default=datetime(2001, 1, 1), dayfirst=dotted)
        second = parser.parse(spelled, default=datetime(2002, 3, 3), dayfirst=not year_first)
        if first != second or not 1990 < first.year < 3000:
            return None
    except (ValueError, OverflowError, OSError, ZoneInfoNotFoundError):
        return None
    return first.replace(tzinfo=zone) if zone and not first.tzinfo else first
