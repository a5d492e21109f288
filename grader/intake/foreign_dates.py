"""Translate dates from other languages, by Unicode's names for months and days."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import compress

from babel import Locale, localedata
from babel.core import get_global

_WIDTHS = ("wide", "abbreviated")
_NUMBERS = r"\d+(?:[:./-]\d+)*"


@dataclass(frozen=True)
class _Language:
    has_24_hours: bool
    words: re.Pattern[str]
    meanings: dict[str, tuple[str, str | int]]
    """The kind of each word, such as a month or a filler, and its value."""


def in_english(text: str) -> Iterator[tuple[str, int | None]]:
    """Give a date in English, with its weekday, for each language that knows most of its words."""
    plain = re.sub(r"(?<=\d)h(?=\d\d\b)", ":", _plain(text))
    for language in _best_languages(re.sub(r"\d", "1", plain)):
        if reading := _translated(plain, language):
            yield reading


@lru_cache(maxsize=1000)
def _best_languages(wording: str) -> list[_Language]:
    """Find those that leave the fewest letters unread. A class's dates share a few wordings."""
    unknown = [sum(map(str.isalpha, each.words.sub("", wording))) for each in _languages()]
    return list(compress(_languages(), (count == min(unknown) for count in unknown)))


def _translated(text: str, language: _Language) -> tuple[str, int | None] | None:
    said: dict[str, str | int] = {}
    for word in language.words.findall(text):
        kind, value = language.meanings[word]
        if said.setdefault(kind, value) != value:
            return None
    rest = language.words.sub(" ", text)
    # The clock comes last: an unknown word after it could be a time zone.
    clock = re.search(r"(?<![\d.:])\d\d?(?:[.:]\d\d){1,2}(?=\W*$)", rest)
    if not clock or "part of the day" in said:
        return None
    # An unknown word before it is one such as "at", unless the language has need of "p.m.".
    if any(map(str.isalpha, rest)) and not (language.has_24_hours and "month" in said):
        return None
    day = re.findall(_NUMBERS, rest[: clock.start()])
    parts = (said.get("month", ""), *day, clock[0].replace(".", ":"), said.get("half", ""))
    return " ".join(map(str, parts)).strip(), int(said["weekday"]) if "weekday" in said else None


def _plain(text: str) -> str:
    """Put text into one case, without direction marks or the dots of abbreviations."""
    folded = unicodedata.normalize("NFKC", text).replace("İ", "i").casefold()
    shown = "".join(char for char in folded if unicodedata.category(char) != "Cf")
    return " ".join(re.sub(r"(?<=[^\d\s])\.", "", shown).split())


@cache
def _languages() -> list[_Language]:
    """Load each language that is official somewhere."""
    codes = {
        code
        for spoken in get_global("territory_languages").values()
        for code, about in spoken.items()
        if about["official_status"] and localedata.exists(code)
    }
    return [_language(Locale.parse(code)) for code in sorted(codes)]


def _language(locale: Locale) -> _Language:
    english = Locale("en")
    meanings: dict[str, tuple[str, str | int]] = {}

    def learn(name: str, kind: str, value: str | int = "") -> None:
        if any(map(str.isalpha, name)):
            meanings[_plain(name)] = (kind, value)

    # Later lines win: the Spanish "mar" is March before it is a short Tuesday.
    patterns = (*locale.date_formats.values(), *locale.datetime_formats.values())
    for pattern in map(str, patterns):
        literal = re.sub(r"'([^']*)'|[A-Za-z{}\d]", lambda found: f" {found[1] or ''} ", pattern)
        for word in re.split(r"[\s,،]+", literal):
            learn(word, "filler")
    for context in ("format", "stand-alone"):
        for name in locale.days[context]["abbreviated"].values():
            learn(name, "filler")
        for width in _WIDTHS:
            for name in locale.day_periods[context][width].values():
                learn(name, "part of the day")
    for context in ("format", "stand-alone"):
        for weekday, name in locale.days[context]["wide"].items():
            learn(name, "weekday", weekday)
        for width in _WIDTHS:
            for month, name in locale.months[context][width].items():
                learn(name, "month", english.months["format"]["wide"][month])
            for half in ("am", "pm"):
                learn(half, "half", half.upper())
                learn(locale.day_periods[context][width].get(half, ""), "half", half.upper())
    longest_first = sorted(meanings, key=len, reverse=True)
    alternatives = (
        _edge(word[0], "(?<!{})") + re.escape(word) + _edge(word[-1], "(?!{})")
        for word in longest_first
    )
    has_24_hours = "H" in locale.time_formats["short"].pattern
    return _Language(has_24_hours, re.compile("|".join(alternatives)), meanings)


def _edge(char: str, lookaround: str) -> str:
    """Keep 2月 from being found in 12月, and "mar" in "marked". Chinese words have no gaps."""
    if char.isdigit():
        return lookaround.format(r"\d")
    return "" if unicodedata.east_asian_width(char) == "W" else lookaround.format(r"[^\W\d]")
