"""Read and write the JSON files of a results folder."""

import json
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import Struct

from grader.errors import GraderError
from grader.files import write_atomically
from grader.model.report import FORMAT, Report

T = TypeVar("T")
S = TypeVar("S", bound=Struct)
Stamp = tuple[int, int, int] | None
DAMAGE = (msgspec.DecodeError, UnicodeDecodeError)


class _Versioned(Struct):
    format: int


def report_files(folder: Path) -> list[Path]:
    # macOS leaves `._NAME.json` beside each file on disks that are not its own.
    files = (folder / "reports").glob("[!.]*.json")
    return sorted(files, key=lambda file: file.name[: -len(".json")])


def content_of(file: Path) -> bytes:
    """Empty if the file is absent."""
    try:
        return file.read_bytes()
    except FileNotFoundError:
        return b""


def read_report(file: Path) -> Report | None:
    """None if the file is absent or damaged."""
    try:
        return decoded(content_of(file), file, Report, FORMAT)
    except DAMAGE:
        return None


def decoded(content: bytes, file: Path, kind: type[T], newest: int) -> T:
    """Raises one of `DAMAGE`, or `GraderError` for a format after `newest`."""
    version = msgspec.json.decode(content, type=_Versioned).format
    if version > newest:
        raise GraderError(
            f"{file} has format {version}, and this release reads up to format {newest}. "
            "Upgrade notebook-grader, or use another folder."
        )
    return msgspec.json.decode(content, type=kind)


def compact(value: Struct) -> bytes:
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:  # File names and Python strings may have lone surrogates.
        text = json.dumps(msgspec.to_builtins(value), ensure_ascii=False, separators=(",", ":"))
        return text.encode(errors="replace")


def as_stored(value: S) -> S:
    """Give a value as it will be read back, to compare it with one that was."""
    return msgspec.json.decode(compact(value), type=type(value))


def encoded(value: Struct) -> bytes:
    return msgspec.json.format(compact(value), indent=1) + b"\n"


def save(file: Path, content: bytes) -> None:
    """Write the file, unless it has this content already."""
    try:
        if not (file.is_file() and file.read_bytes() == content):
            write_atomically(file, content)
    except OSError as error:
        raise cannot_write(file, error) from error


def cannot_write(file: Path, error: OSError) -> GraderError:
    return GraderError(
        f"Cannot write {file}: {error.strerror}. Nothing stored before is lost. Free some "
        "space or close the program that has the file open, and try again."
    )


def stamp(file: Path) -> Stamp:
    """Changes whenever the file is replaced."""
    try:
        status = file.stat()
    except FileNotFoundError:
        return None
    return status.st_ino, status.st_mtime_ns, status.st_size
