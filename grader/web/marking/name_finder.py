"""Find a person's names in text, however their accents or their script were typed."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from functools import lru_cache

from anyascii import anyascii

_TWO_LETTERS = {"ä": "ae", "ö": "oe", "ü": "ue", "ø": "oe", "å": "aa"}
_WRITTEN_OUT = str.maketrans(_TWO_LETTERS)
_NOT_ASCII = re.compile(r"[^\x00-\x7f]")


def spellings(name: str) -> set[str]:
    """Give a name as a keyboard without its letters types it: müller, muller and mueller."""
    name = unicodedata.normalize("NFC", name).lower()
    found = {name, anyascii(name).lower(), anyascii(name.translate(_WRITTEN_OUT)).lower()}
    # The roster may have Mueller, and the student write Müller. Joel is no Jöl.
    if len(shorter := re.sub(r"(?<=[aou])e|(?<=a)a", "", name)) > 4:
        found.add(shorter)
    return {each for each in found if each == name or len(each) > 1}


def any_of(texts: Iterable[str], in_words: bool = False) -> str:
    """Give a pattern for `substitute`. Unless `in_words`, none is part of a longer word or number.

    Chinese and Japanese have no spaces, so only Latin letters and digits continue a word.
    """
    longest_first = sorted({"".join(map(_folded, each)) for each in texts}, key=len, reverse=True)
    # One character that is a surname is also part of many common words.
    patterns = (re.escape(e) if len(e) > 1 else rf"\b{re.escape(e)}\b" for e in longest_first if e)
    either = f"(?:{'|'.join(patterns) or '(?!)'})"
    if in_words:
        return either
    starts = r"(?-i:(?<![A-Za-z0-9])|(?<=[a-z0-9])(?=[A-Z][a-z])|(?<=\d)(?=[^\W\d]))(?<!\d\.(?=\d))"
    ends = r"(?-i:(?![a-z])(?!(?<=\d)\d)(?!(?<=[A-Z])[A-Z](?![a-z])))"
    return starts + either + ends


def substitute(pattern: re.Pattern[str], by: Callable[[str], str], text: str) -> str:
    """Replace what a pattern finds once accents are taken off. `by` is given it as it was typed."""
    if text.isascii():
        return pattern.sub(lambda found: by(found[0]), text)
    folded = _NOT_ASCII.sub(lambda found: _folded(found[0]), text)
    if not (matches := list(pattern.finditer(folded))):
        return text
    origins = [*(at for at, each in enumerate(text) for _ in _folded(each)), len(text)]
    parts, done = [], 0
    for found in matches:
        start, end = max(done, origins[found.start()]), origins[found.end()]
        parts += [text[done:start], by(text[start:end])]
        done = end
    return "".join([*parts, text[done:]])


@lru_cache(maxsize=4096)
def _folded(character: str) -> str:
    """Write a letter of an alphabet in ASCII. Syllables stay, since too many sound like a name."""
    if "\u0300" <= character <= "\u036f":  # An accent that is stored apart, as macOS does.
        return ""
    return anyascii(character) if character.lower() != character.upper() else character
