"""List the files in folders and zips. Nothing is extracted or run, and no link is followed."""

import io
import os
import stat
import threading
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from grader.errors import Unreadable
from grader.intake import file_names
from grader.log import log
from grader.notebook.file import OPENING_BYTES, opens_like_a_notebook

MB = 1_000_000
MAX_DEPTH = 32
MAX_NAME = 400
MAX_ZIP_MEMBERS = 100_000
MAX_UNPACKED_BYTES = 500 * MB
MAX_ZIP_NESTING = 2
MAX_ZIPS = 20

# What tools leave beside a student's work. These can be huge, and are never looked into.
TOOL_FOLDERS = frozenset(
    {".git", ".ipynb_checkpoints", "__MACOSX", "__pycache__", ".virtual_documents", ".venv"}
    | {"site-packages", "node_modules", ".Trash", ".Trashes"}
)
TOOL_FILES = frozenset({".DS_Store", "Thumbs.db", "desktop.ini"})
ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError)


class Refused(Unreadable):
    """A file that cannot be opened. The cause stands apart, as the file may get another path."""

    def __init__(self, path: str, cause: str) -> None:
        super().__init__(f"{path} {cause}.")
        self.cause = cause


@dataclass(frozen=True, slots=True)
class Entry:
    parts: tuple[str, ...]
    kind: Literal["file", "refused", "folder"]
    """`refused` is a link or anything else that is never read. A `folder` is empty or a tool's."""
    size: int = 0
    load: Callable[[int], bytes] | None = None
    """Gives so many bytes from its start."""
    refusal: str = ""
    holds_notebook: bool = False
    """Its content is a notebook's, though its name does not say so."""

    @property
    def is_notebook(self) -> bool:
        return self.holds_notebook or (self.kind != "folder" and file_names.is_notebook(self.name))

    @property
    def is_zip(self) -> bool:
        return file_names.suffix(self.name) == ".zip" and not self.holds_notebook

    @property
    def name(self) -> str:
        return self.parts[-1]

    @property
    def path(self) -> str:
        return "/".join(self.parts)

    def at(self, *parts: str) -> "Entry":
        """The same file under another path."""
        return Entry(parts, self.kind, self.size, self.load, self.refusal, self.holds_notebook)

    def read(self, limit: int) -> bytes:
        if self.load is None:
            raise Refused(self.path, self.refusal)
        if self.size > limit:
            raise Refused(self.path, f"is larger than the limit of {limit // MB} MB")
        try:
            return self.load(self.size)
        except ZIP_ERRORS as error:
            cause = getattr(error, "strerror", None) or "the zip that holds it is damaged"
            raise Refused(self.path, f"could not be read: {cause}") from error


LINK = "is a link to another file, and links are never followed. Hand in the file itself"


def on_disk(path: Path, ignore: Collection[str] = ()) -> list[Entry]:
    """A file, or all that a folder holds, under its own name. `ignore` holds absolute paths."""
    return list(_walk(str(path), (_text(path.name),), ignore))


def in_memory(name: str, content: bytes) -> Entry:
    return _file((name,), len(content), lambda count: content[:count])


def _walk(path: str, parts: tuple[str, ...], ignore: Collection[str]) -> Iterator[Entry]:
    if path in ignore or _is_litter(parts[-1]):
        log.info("Passed over %s.", path)
        return
    try:
        status = os.lstat(path)
        if stat.S_ISREG(status.st_mode):
            yield _file(parts, status.st_size, partial(_load_file, path, status.st_size))
        elif stat.S_ISLNK(status.st_mode) or _is_junction(status):
            yield Entry(parts, "refused", refusal=LINK)
        elif not stat.S_ISDIR(status.st_mode):
            yield Entry(parts, "refused", refusal="is not an ordinary file")
        elif len(parts) > MAX_DEPTH:
            yield Entry(parts, "refused", refusal=f"is more than {MAX_DEPTH} folders deep")
        else:
            names = [] if len(parts) > 1 and parts[-1] in TOOL_FOLDERS else os.listdir(path)
            if all(_is_litter(name) for name in names):
                yield Entry(parts, "folder")
            for name in sorted(names):
                yield from _walk(os.path.join(path, name), (*parts, _text(name)), ignore)
    except OSError as error:
        yield Entry(parts, "refused", refusal=f"could not be read: {error.strerror}")


def _file(parts: tuple[str, ...], size: int, load: Callable[[int], bytes]) -> Entry:
    try:
        opening = b"" if file_names.is_notebook(parts[-1]) or not size else load(OPENING_BYTES)
    except ZIP_ERRORS:  # Reading it for its use will say why.
        opening = b""
    return Entry(parts, "file", size, load, holds_notebook=opens_like_a_notebook(opening))


def _is_junction(status: os.stat_result) -> bool:
    """Windows's other kind of link to a folder."""
    return bool(getattr(status, "st_reparse_tag", 0) == 0xA0000003)


def _load_file(path: str, size: int, count: int) -> bytes:
    # A file may have been swapped for a link or a pipe since it was listed.
    careful = getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0)
    with open(path, "rb", opener=lambda name, flags: os.open(name, flags | careful)) as file:
        if os.fstat(file.fileno()).st_size != size:
            raise OSError(0, "it changed while the class was being graded")
        return file.read(count)


def in_zip(source: Path | bytes, name: str) -> list[Entry]:
    """What a zip holds. A download is opened by its path, a student's own zip from memory."""
    # Counted before the directory is parsed, since parsing is what costs time and memory.
    if isinstance(source, bytes) and source.count(b"PK\x01\x02") > MAX_ZIP_MEMBERS:
        raise Refused(name, f"holds more than the limit of {MAX_ZIP_MEMBERS:,} files")
    try:
        archive = zipfile.ZipFile(io.BytesIO(source) if isinstance(source, bytes) else source)
    except ZIP_ERRORS as error:
        raise Refused(name, "is not a zip that can be opened. It may be cut short") from error
    lock = threading.Lock()

    def load(member: zipfile.ZipInfo, size: int) -> bytes:
        with lock, archive.open(member) as file:
            return file.read(size)

    entries = []
    for member in archive.infolist():
        parts = _member_parts(member)
        tools = [depth for depth, part in enumerate(parts) if part in TOOL_FOLDERS]
        if not parts or _is_litter(parts[-1]) or parts[0] == "__MACOSX":
            log.info("Passed over %s in %s.", member.filename, name)
            continue
        if tools:
            entries.append(Entry(parts[: min(tools[0] + 1, MAX_DEPTH)], "folder"))
        elif member.filename.endswith(("/", "\\")):
            entries.append(Entry(parts[:MAX_DEPTH], "folder"))
        elif refusal := _member_refusal(member, parts):
            entries.append(Entry(parts[:MAX_DEPTH], "refused", refusal=refusal))
        else:
            entries.append(_file(parts, member.file_size, partial(load, member)))
    parents = {entry.parts[:depth] for entry in entries for depth in range(len(entry.parts))}
    kept = [entry for entry in entries if entry.kind != "folder" or entry.parts not in parents]
    return sorted(dict.fromkeys(kept), key=lambda entry: entry.parts)


def unpack(files: Iterable[Entry]) -> list[Entry]:
    """Replace each of a student's zips by what it holds, or by the reason why it was refused."""
    budget, zips = MAX_UNPACKED_BYTES, 0
    limit = f"{MAX_ZIPS} of them, {MAX_ZIP_NESTING} deep, {MAX_UNPACKED_BYTES // MB} MB in all"
    unpacked = list(files)
    for nesting in range(MAX_ZIP_NESTING + 1):
        packed, unpacked = unpacked, []
        for entry in packed:
            if entry.kind != "file" or not entry.is_zip:
                unpacked.append(entry)
                continue
            try:
                if nesting == MAX_ZIP_NESTING or zips == MAX_ZIPS or entry.size > budget:
                    raise Refused(entry.path, f"is over the limit for zips: {limit}")
                budget, zips = budget - entry.size, zips + 1
                members = in_zip(entry.read(MAX_UNPACKED_BYTES), entry.path)
                unpacked += [member.at(*entry.parts, *member.parts) for member in members]
            except Refused as error:
                unpacked.append(Entry(entry.parts, "refused", refusal=error.cause))
    return unpacked


def _member_parts(member: zipfile.ZipInfo) -> tuple[str, ...]:
    # Names are UTF-8 with or without the flag that says so, since macOS and Info-ZIP leave it out.
    stored = member.filename.encode("utf-8" if member.flag_bits & 0x800 else "cp437")
    parts = stored.replace(b"\\", b"/").split(b"/")
    names = (part.decode(errors="backslashreplace") for part in parts)
    return tuple(_text(name[-MAX_NAME:]) for name in names if name not in ("", ".", ".."))


def _member_refusal(member: zipfile.ZipInfo, parts: tuple[str, ...]) -> str:
    if stat.S_ISLNK(member.external_attr >> 16):
        return LINK
    if len(parts) > MAX_DEPTH:
        return f"is more than {MAX_DEPTH} folders deep"
    if member.flag_bits & 0x1:
        return "is protected by a password"
    # zipfile puts no bound on how far one block of bzip2 or LZMA expands.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        return "is compressed in an unusual way. Use an ordinary (deflate) zip"
    return ""


def _is_litter(name: str) -> bool:
    return name in TOOL_FILES or name.startswith(("._", "~$"))


def _text(name: str) -> str:
    """A name that can be printed and stored, and is spelled the same on macOS as elsewhere."""
    return unicodedata.normalize("NFC", name.encode(errors="replace").decode())


Items = dict[str, list[Entry]]
"""What a folder holds, by the name of each file or folder at its top."""


def by_top(entries: Iterable[Entry]) -> dict[str, list[Entry]]:
    """Entries under the first part of their path."""
    groups: dict[str, list[Entry]] = {}
    for entry in entries:
        groups.setdefault(entry.parts[0], []).append(entry)
    return groups


def inside(entries: Iterable[Entry]) -> list[Entry]:
    """Entries without the first part of their path."""
    return [entry.at(*entry.parts[1:]) for entry in entries if len(entry.parts) > 1]
