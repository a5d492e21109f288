"""Keep a results folder's files current while a site has it open."""

import threading
import time

from grader.errors import GraderError
from grader.results.gradebook import Gradebook

QUIET_SECONDS = 2.0
REST_FACTOR = 20
"""Rewriting the class's files is followed by a rest this many times as long."""


def write_when_quiet(book: Gradebook, over: threading.Event) -> None:
    """Keep the files current. index.html and marks.json grow with the class, and await a pause."""
    before, rested_at = book.ledger.last_save, 0.0
    while not over.wait(QUIET_SECONDS):
        last = book.ledger.last_save
        try:
            while book.has_unwritten_students and not over.is_set():
                book.write_students(QUIET_SECONDS)
            if last == before and book.is_behind and (started := time.monotonic()) > rested_at:
                book.write_all()
                rested_at = started + REST_FACTOR * (time.monotonic() - started)
        except (GraderError, OSError) as error:
            book.trouble = str(error)
        before = last
