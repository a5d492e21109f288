"""Compare the spellings of the names of people, groups and columns."""

import re
import unicodedata
from enum import IntEnum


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
