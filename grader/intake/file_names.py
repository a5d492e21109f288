"""Read a file's name: its stem, its suffix, and the mark of a copy."""

import re
from pathlib import PurePosixPath

from grader.intake.spelling import slug

NOT_WORK = frozenset(
    {".csv", ".tsv", ".xlsx", ".xls", ".npy", ".npz", ".mat", ".pkl", ".parquet", ".md"}
    | {".toml", ".yml", ".yaml", ".cfg", ".ini", ".lock", ".log", ".pyc", ".sh"}
)
"""The suffixes of data and settings, which lie beside the work without being anybody's."""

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
