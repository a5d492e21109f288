"""The rows as they were last made, so that opening a folder need not read every report."""

from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from grader.cache.store import code_digest
from grader.errors import GraderError
from grader.results import store
from grader.results.rows import Row

_NAME = ".rows"


class Known(Struct, frozen=True, array_like=True):
    """A row, and the files that were current with it and with the marks."""

    row: Row
    report: store.Stamp
    page: store.Stamp


class _Cached(Struct, frozen=True):
    code: str
    marks: store.Stamp
    known: list[Known]


def read_rows(folder: Path, marks: store.Stamp) -> list[Known]:
    """Give the rows whose files are untouched. None count once the marks or the grader differ."""
    with suppress(OSError, *store.DAMAGE):
        cached = msgspec.msgpack.decode((folder / _NAME).read_bytes(), type=_Cached)
        if (cached.code, cached.marks) == (code_digest(), marks):
            return [
                each
                for each in cached.known
                if each.page
                and each.report == store.stamp(folder / f"reports/{each.row.stem}.json")
                and each.page == store.stamp(folder / f"feedback/{each.row.stem}.html")
            ]
    return []


def write_rows(folder: Path, marks: store.Stamp, known: list[Known]) -> None:
    with suppress(GraderError):  # They will be made again.
        store.save(folder / _NAME, msgspec.msgpack.encode(_Cached(code_digest(), marks, known)))
