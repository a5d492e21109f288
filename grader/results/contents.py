"""Hash the contents of a submission's files, so that a change to any is noticed."""

import hashlib
from collections.abc import Mapping

from grader.errors import Unreadable
from grader.intake.entries import in_zip
from grader.log import suppress_and_log
from grader.notebook.file import pack_cells, read_notebook

MAX_UNPACKED_BYTES = 100_000_000


def contents_digest(files: Mapping[str, bytes]) -> str:
    """File names, zipping and a notebook's saved outputs play no part.

    It is empty for a lone file, which the report's `work_digest` covers.
    """
    contents = [each for path, content in files.items() for each in _unpacked(path, content)]
    if len(contents) < 2:
        return ""
    digests = sorted(hashlib.sha256(_as_compared(*each)).digest() for each in contents)
    return hashlib.sha256(b"".join(digests)).hexdigest()[:32]


def _unpacked(path: str, content: bytes) -> list[tuple[str, bytes]]:
    with suppress_and_log(f"{path} is compared as it is, not unzipped", Unreadable):
        if path.lower().endswith(".zip"):
            entries = [each for each in in_zip(content, path) if each.kind == "file"]
            if sum(each.size for each in entries) <= MAX_UNPACKED_BYTES:
                return [(each.path, each.read(each.size)) for each in entries]
    return [(path, content)]


def _as_compared(path: str, content: bytes) -> bytes:
    with suppress_and_log(f"{path} is compared byte by byte", Unreadable):
        if ".ipynb" in path.lower():
            return pack_cells(read_notebook(content))
    return content
