"""Read and write .ipynb files. Only the cells' text counts: no id, metadata or saved output.

Images that were pasted into Markdown are kept, but only to be shown.
"""

import base64
import json
import posixpath
import re
from collections.abc import Iterator
from typing import Any, Literal
from urllib.parse import unquote

from msgspec import Struct

from grader.errors import Unreadable
from grader.files import is_lfs_pointer
from grader.notebook.returned import ReturnedFeedback, is_returned_feedback

MAX_BYTES = 100_000_000
MAX_CELLS = 1_000
MAX_CODE_CHARACTERS = 500_000
OPENING_BYTES = 4096

_OTHER_LANGUAGES = {"r", "julia", "octave", "matlab", "scala", "java", "javascript", "c++"}
_SECRET_TAG = re.compile(
    r"(?:\w+_|hide-)?solutions?(?:[-_ ]\w+)?|answers?|hidden[-_ ]?tests?|mark[-_ ]?scheme"
    r"|(?:instructor|teacher)s?(?:[-_ ]only)?",
    re.IGNORECASE,
)
_IMAGE_TYPES = {
    "png": "image/png",
    "jpg": "image/jpeg",
    "jpeg": "image/jpeg",
    "gif": "image/gif",
    "webp": "image/webp",
    "svg": "image/svg+xml",
}
_BASE64 = re.compile(r"[A-Za-z0-9+/=\r\n]+")
_IMAGE_LINK = re.compile(
    r"""\]\(\s{0,9}(?:<([^<>\n]{1,300})>|((?:[^\s()]|\([^\s()]{0,30}\)){1,300}+))
    | \bsrc\s{0,9}=\s{0,9}(?:"([^"]{1,300})"|'([^']{1,300})'|([^\s"'>]{1,300}))
    | ^\ {0,3}\[[^\]\n]{1,300}\]:\ {0,9}(\S{1,300})""",
    re.VERBOSE | re.MULTILINE | re.IGNORECASE,
)
_OPENING = re.compile(
    r'\s*\{(\s*"cells"\s*:\s*\[\s*\{\s*"attachments"|.*"(cell_type|nbformat|kernelspec)"\s*:)', re.S
)
_SAVE_AGAIN = "Hand in the .ipynb file itself, as Jupyter saves it or Colab downloads it."


class Attachment(Struct, frozen=True):
    """An image that is stored in a Markdown cell."""

    name: str
    media: str
    base64: str


class Cell(Struct, frozen=True, omit_defaults=True):
    kind: Literal["code", "markdown", "raw"]
    source: str
    attachments: tuple[Attachment, ...] = ()
    file: str = ""
    """Its notebook or module, by path. Empty where the assignment is one notebook."""


class Notebook(Struct, frozen=True):
    """The cells of a notebook, or of all an assignment's files in turn. A module is one cell."""

    cells: tuple[Cell, ...]


def read_notebook(content: bytes) -> Notebook:
    """The cells of an .ipynb file of format 3 or 4. Raises `Unreadable`.

    nbformat's reader is not used: it refuses notebooks over ids and metadata that we ignore.
    """
    if len(content) > MAX_BYTES:
        raise Unreadable(f"The file is over {MAX_BYTES // 10**6} MB. Clear its outputs and save.")
    try:
        document = json.loads(content)
    except (ValueError, RecursionError):
        raise Unreadable(f"{_what_it_is(content)} {_SAVE_AGAIN}") from None
    stored = _stored_cells(document)
    if len(stored) > MAX_CELLS:
        raise Unreadable(f"The notebook has more than {MAX_CELLS:,} cells.")
    cells = tuple(_cell(cell, number) for number, cell in enumerate(stored, 1))
    if is_returned_feedback(cell.source for cell in cells):
        raise ReturnedFeedback
    if sum(len(cell.source) for cell in cells if cell.kind == "code") > MAX_CODE_CHARACTERS:
        raise Unreadable(f"The notebook has more than {MAX_CODE_CHARACTERS:,} characters of code.")
    language = str(_dig(document, "metadata", "kernelspec", "language")).lower()
    if language in _OTHER_LANGUAGES and not any("import " in cell.source for cell in cells):
        raise Unreadable(f"The notebook is written in {language.title()}, not Python.")
    return Notebook(cells)


def opens_like_a_notebook(opening: bytes) -> bool:
    """Tell a notebook from other JSON, and from other files, by its first `OPENING_BYTES`."""
    return bool(_OPENING.match(opening.decode(json.detect_encoding(opening), "ignore")))


def solution_cells(content: bytes) -> frozenset[int]:
    """List the cells, counted from 1, that a readable notebook's metadata marks as secret."""

    def is_secret(metadata: object) -> bool:
        tags = _dig(metadata, "tags")
        tagged = isinstance(tags, list) and any(_SECRET_TAG.fullmatch(str(tag)) for tag in tags)
        return tagged or bool(_dig(metadata, "nbgrader", "solution"))

    cells = enumerate(_stored_cells(json.loads(content)), 1)
    return frozenset(number for number, cell in cells if is_secret(_dig(cell, "metadata")))


def write_notebook(notebook: Notebook) -> bytes:
    """Make a format 4.5 file without outputs. Equal notebooks give equal bytes."""
    from nbformat import v4  # Slow to import, and grading writes no notebook.

    new: dict[str, Any] = {
        "code": v4.new_code_cell,
        "markdown": v4.new_markdown_cell,
        "raw": v4.new_raw_cell,
    }
    cells = [
        new[cell.kind](cell.source, id=f"cell-{number}", **_stored_attachments(cell))
        for number, cell in enumerate(notebook.cells, 1)
    ]
    metadata = {
        "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
        "language_info": {"name": "python"},
    }
    document = v4.new_notebook(cells=cells, metadata=metadata, nbformat_minor=5)
    return f"{v4.writes(document)}\n".encode()


def pack_cells(notebook: Notebook) -> bytes:
    """Make the least that `read_notebook` reads back: for passing on, not for a person's file."""
    cells = [
        {"cell_type": cell.kind, "source": cell.source, **_stored_attachments(cell)}
        for cell in notebook.cells
    ]
    return json.dumps({"cells": cells}).encode()


def linked_images(markdown: str) -> list[str]:
    """List the names of the attachments and the paths of the files that this shows as images."""
    links = (next(filter(None, found)) for found in _IMAGE_LINK.findall(markdown))
    return list(dict.fromkeys(image_name(link) for link in links if not link.startswith("data:")))


def image_name(link: str) -> str:
    """Give the attachment's name or the file's path that an image's link stands for."""
    return posixpath.normpath(unquote(link.removeprefix("attachment:")))


def as_attachment(name: str, content: bytes) -> Attachment | None:
    """Make an attachment of a file, if its name is that of an image."""
    media = _IMAGE_TYPES.get(name.rpartition(".")[2].lower())
    return Attachment(name, media, base64.b64encode(content).decode()) if media else None


def _stored_attachments(cell: Cell) -> dict[str, Any]:
    stored = {each.name: {each.media: each.base64} for each in cell.attachments}
    return {"attachments": stored} if stored else {}


def _attachments(stored: object) -> Iterator[Attachment]:
    """Read a cell's images. A damaged one is passed over, since no mark depends on it."""
    for name, bundle in stored.items() if isinstance(stored, dict) else ():
        for media in _IMAGE_TYPES.values():
            data = _dig(bundle, media)
            text = "".join(map(str, data)) if isinstance(data, list) else data
            if isinstance(text, str) and name.isprintable() and _BASE64.fullmatch(text):
                yield Attachment(name, media, "".join(text.split()))
                break


def _what_it_is(content: bytes) -> str:
    start = content[:1000].lstrip(b"\xef\xbb\xbf \t\r\n").lower()
    if not start:
        return "The file is empty."
    if is_lfs_pointer(start):
        return "The file is a Git LFS pointer, not the notebook: `git lfs pull` fetches that."
    if start.startswith(b"%pdf"):
        return "The file is a PDF, not a notebook."
    if start.startswith(b"<"):
        return "The file is an HTML page, not a notebook."
    if start.startswith(b"pk"):
        return "The file is a zip archive or an Office document, not a notebook."
    if b"\n<<<<<<< " in content:
        return "The notebook holds an unresolved git merge conflict."
    if start.startswith(b"{"):
        return "The notebook is cut short or damaged: it is not complete JSON in UTF-8."
    return "The file is not a notebook."


def _dig(document: object, *keys: str) -> Any:
    for key in keys:
        document = document.get(key) if isinstance(document, dict) else None
    return document


def _stored_cells(document: object) -> list[Any]:
    sheets = _dig(document, "worksheets")
    lists = [_dig(sheet, "cells") for sheet in (sheets if isinstance(sheets, list) else [document])]
    if not all(isinstance(cells, list) for cells in lists):
        raise Unreadable(f"The file is JSON, but not a notebook: it has no cells. {_SAVE_AGAIN}")
    return [cell for cells in lists for cell in cells]


def _cell(stored: object, number: int) -> Cell:
    kind = _dig(stored, "cell_type")
    source = _dig(stored, "source") or _dig(stored, "input") or ""
    if isinstance(source, list) and all(isinstance(line, str) for line in source):
        source = "".join(source)
    if not isinstance(source, str) or not isinstance(kind, str):
        raise Unreadable(f"Cell {number} of the notebook is damaged. {_SAVE_AGAIN}")
    # JSON can spell half a surrogate pair, which no later encoder would take.
    source = source.encode(errors="replace").decode().replace("\r\n", "\n").replace("\r", "\n")
    if kind == "code":
        return Cell("code", source)
    if kind in ("markdown", "heading"):
        return Cell("markdown", source, tuple(_attachments(_dig(stored, "attachments"))))
    return Cell("raw", source)
