"""Read a CSV or xlsx file as rows of text."""

import csv
import io
import re
import zipfile
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

from grader.errors import GraderError
from grader.intake.entries import MB

MAX_TABLE_BYTES = 200 * MB
MAX_COLUMNS = 2000

Rows = Iterator[list[str]]


def candidate_tables(path: Path) -> Iterator[Rows]:
    """Each way to read the file as a table: one for each sheet, or for each separator."""
    try:
        if path.stat().st_size > MAX_TABLE_BYTES:
            raise GraderError(f"{path} is larger than the limit of {MAX_TABLE_BYTES // MB} MB.")
        data = path.read_bytes()
    except OSError as error:
        raise GraderError(f"{path} could not be read: {error.strerror}.") from error
    if data.startswith(b"PK\x03\x04"):
        yield from _sheets(data, path)
    elif data.startswith(b"\xd0\xcf\x11\xe0"):
        raise GraderError(f"{path} is an old or locked Excel file. Save it as .xlsx or CSV.")
    else:
        from bs4 import UnicodeDammit

        text = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
        for separator in ",;\t|":
            yield _lines(text, separator, path)


def _lines(text: str, separator: str, path: Path) -> Rows:
    # A Moodle worksheet holds each student's online text, however long.
    csv.field_size_limit(MAX_TABLE_BYTES)
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            yield [cell.strip() for cell in row]
    except csv.Error as error:
        raise GraderError(
            f"{path}, line {reader.line_num}: {error}. Look for a quote that is never closed."
        ) from error


def _sheets(data: bytes, path: Path) -> Iterator[Rows]:
    import openpyxl

    try:
        members = zipfile.ZipFile(io.BytesIO(data)).infolist()
        if sum(member.file_size for member in members) > MAX_TABLE_BYTES:
            raise ValueError(f"it unpacks to more than the limit of {MAX_TABLE_BYTES // MB} MB")
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
    except Exception as error:  # openpyxl lets the errors of each library below it through.
        raise _damaged(path, error) from error
    for sheet in book.worksheets:
        yield _cells(sheet, path)


def _cells(sheet: Any, path: Path) -> Rows:
    # Some programs state a sheet's size wrongly, which would cut the class short.
    sheet.reset_dimensions()
    try:
        for row in sheet.iter_rows():
            yield [_shown(cell) for cell in row[:MAX_COLUMNS]]
    except Exception as error:
        raise _damaged(path, error) from error


def _damaged(path: Path, error: Exception) -> GraderError:
    return GraderError(f"{path} cannot be read as a workbook ({error}). Save it as .xlsx or CSV.")


def _shown(cell: Any) -> str:
    """A cell as the spreadsheet shows it: 42 in the format 0000 is the id 0042."""
    value = cell.value
    if isinstance(value, datetime):
        has_clock = "h" in cell.number_format.lower()
        return value.isoformat(" ") if has_clock else value.date().isoformat()
    if isinstance(value, int | float) and float(value).is_integer():
        padded = re.fullmatch("0+", cell.number_format)
        return str(int(value)).zfill(len(cell.number_format) if padded else 0)
    return "" if value is None else str(value).strip()
