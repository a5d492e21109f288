"""File names for student ids, which may be any text."""

import hashlib
import re
import unicodedata

_UNSAFE = re.compile(r'[\x00-\x1f\x7f-\x9f<>:"/\\|?*\u200b-\u200f\u202a-\u202e\u2060-\u206f\ufeff]')
_DEVICE = re.compile(r"(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9¹²³]) *(\.|$)", re.IGNORECASE)
_TAGGED = re.compile(r"~[0-9a-f]{16}$")
_MAX_BYTES = 200


def is_ordinary(student_id: str) -> bool:
    """Whether the id can name a file as it is, on Linux, macOS and Windows."""
    return (
        0 < len(unicodedata.normalize("NFD", student_id).encode()) <= _MAX_BYTES
        and student_id == student_id.strip()
        and not student_id.startswith((".", "-"))
        and not _UNSAFE.search(student_id)
        and not _DEVICE.match(student_id)
        and not _TAGGED.search(folded(student_id))
    )


def tagged(student_id: str) -> str:
    """A safe name that belongs to this id alone."""
    readable = re.sub(r"\W+", "_", student_id)[:32]
    return f"{readable}~{hashlib.sha256(student_id.encode()).hexdigest()[:16]}"


def folded(name: str) -> str:
    """Equal for names that a disk which ignores case or normal form takes for one."""
    return unicodedata.normalize("NFD", unicodedata.normalize("NFD", name).upper().casefold())


def belongs(stem: str, student_id: str) -> bool:
    """Whether a file of this name is this student's, and not a stray copy of it."""
    return stem == tagged(student_id) or folded(stem) == folded(student_id)
