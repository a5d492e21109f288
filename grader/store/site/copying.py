"""Copy databases that are in use, for a backup or to restore one."""

import sqlite3
from contextlib import closing
from pathlib import Path

from sqlalchemy import func, select

from grader.errors import GraderError
from grader.store.database import BUSY_SECONDS
from grader.store.site import schema
from grader.store.site.database import SiteStore

_ROWS_AT_ONCE = 20
"""A row may hold a whole hand-in."""


def copy_site(source: SiteStore, target: SiteStore) -> None:
    """Put one state of `source` in the place of all that `target` holds."""
    tables = schema.metadata.sorted_tables
    with source.snapshot() as reading, target.writing() as writing:
        for table in reversed(tables):
            writing.execute(table.delete())
        for table in tables:
            rows = reading.execute(table.select().execution_options(yield_per=_ROWS_AT_ONCE))
            for some in rows.mappings().partitions():
                writing.execute(table.insert(), [dict(row) for row in some])
            counted = table.autoincrement_column
            if counted is not None and writing.dialect.name == "postgresql":
                sequence = func.pg_get_serial_sequence(table.name, counted.name)
                writing.execute(select(func.setval(sequence, func.max(counted))))


def copy_sqlite(source: Path, target: Path) -> None:
    try:
        with (
            closing(sqlite3.connect(source, timeout=BUSY_SECONDS)) as reading,
            closing(sqlite3.connect(target)) as writing,
        ):
            reading.backup(writing)
    except sqlite3.Error as error:
        raise GraderError(f"Cannot copy {source}: {error}.") from error
