"""What the names of files and people say."""

import re
import unicodedata
from collections.abc import Iterable
from enum import IntEnum
from pathlib import PurePosixPath

# What browsers, Finder, Explorer and Canvas add to the name of a second copy.
_COPY = r"(?: ?\(\d{1,3}\)|-[1-7]|-[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[ -]+copy ?\d{0,3})"
_NOTEBOOK = re.compile(rf"\.ipynb(?:{_COPY}?\.(?:ipynb|json|txt)){{0,3}}{_COPY}?$", re.IGNORECASE)
_COPIED = re.compile(rf"^copy of |(?<=.){_COPY}{{1,3}}$", re.IGNORECASE)


def is_notebook(name: str) -> bool:
    return bool(_NOTEBOOK.search(name))


def suffix(name: str) -> str:
    return PurePosixPath(name).suffix.lower()


def stem(name: str) -> str:
    """`ada` for `ada.IPYNB`, `ada.ipynb.json`, `ada.ipynb - Colab.pdf` and `ada.tar.gz`."""
    found = re.search(r"(?<=.)(\.ipynb(?!\w)|\.tar\.\w+$)", name, re.IGNORECASE)
    return name[: found.start()] if found else PurePosixPath(name).stem


def original(name: str) -> str:
    """A stem without the mark of a copy, such as ` (1)`."""
    return _COPIED.sub("", name)


def is_copy_of(name: str, path: str) -> bool:
    """Whether a file has the name at the end of this path, in any case and with any ` (1)`."""
    wanted = PurePosixPath(path).name
    same_kind = is_notebook(wanted) if is_notebook(name) else suffix(name) == suffix(wanted)
    return same_kind and slug(stem(wanted)) in (slug(stem(name)), slug(original(stem(name))))


def without_number(name: str) -> str:
    """Without ` (1)` alone: `ada-1` may well be someone's username."""
    return re.sub(r"(?<=\S) ?\(\d{1,3}\)$", "", name)


def words_pattern(name: str) -> str:
    """A regular expression for a name, however its words are joined."""
    return r"[\W_]*".join(re.findall(r"[^\W_]+", name))


def slug(name: str) -> str:
    """Letters and digits alone, in one case. Accents stay: José and Jose may be two people."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    return "".join(char for char in folded if unicodedata.category(char)[0] in "LMN")


def in_moodle(name: str) -> str:
    """Spell a name as Moodle does in the name of a folder."""
    kept = re.sub(r"""[\x00-\x1f&<>"`|':\\/]""", "", unicodedata.normalize("NFC", name))
    return " ".join(kept.replace("_", " ").split())


class Likeness(IntEnum):
    NONE = 0
    RUN_TOGETHER = 1
    SAME_WORDS = 2
    EXACT = 3


def likeness(spelled: str, name: str) -> Likeness:
    """Tell how well a file's or a folder's name spells a person's or a group's.

    Case and the kind of gap between words do not matter, and gaps may be left out. They may not
    move: `Ann Abel` is not `Anna Bel`, and `Team 1-12` is neither `Team 11-2` nor `team112`.
    """
    if unicodedata.normalize("NFC", spelled) == unicodedata.normalize("NFC", name):
        return Likeness.EXACT
    (letters, gaps), (own_letters, own_gaps) = _letters_and_gaps(spelled), _letters_and_gaps(name)
    if not letters or letters != own_letters:
        return Likeness.NONE
    if gaps.keys() == own_gaps.keys():
        return Likeness.SAME_WORDS
    for at in gaps.keys() ^ own_gaps.keys():
        digits = letters[at - 1].isdigit() + letters[at].isdigit()
        # Between a letter and a digit a gap says nothing: `Team 1` is `Team1`.
        if digits == 1:
            continue
        keeps_spaces = any(" " in gap for gap in gaps.values())
        if digits == 2 or at in gaps or (keeps_spaces and " " in own_gaps[at]):
            return Likeness.NONE
    return Likeness.RUN_TOGETHER


def _letters_and_gaps(name: str) -> tuple[str, dict[int, str]]:
    """Split a name into what it says, and the spaces and punctuation before each position."""
    letters, gaps = "", dict[int, str]()
    for char in unicodedata.normalize("NFKC", name).casefold():
        # Symbols say something: `C++` is not `C`. Nor is `C#`, but `Team #1` is `Team 1`.
        is_sharp = char == "#" and letters and len(letters) not in gaps
        if unicodedata.category(char)[0] in "LMNS" or is_sharp:
            letters += char
        else:
            gaps[len(letters)] = gaps.get(len(letters), "") + char
    return letters, {at: gap for at, gap in gaps.items() if 0 < at < len(letters)}


def some(names: Iterable[str], most: int = 10) -> str:
    """A list for a message."""
    every = list(names)
    rest = f" and {len(every) - most} more" if len(every) > most else ""
    return ", ".join(every[:most]) + rest
