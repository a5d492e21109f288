"""A copy of each submission's files, for markers to download: submissions/DIGEST.zip."""

import hashlib
import io
import zipfile
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

from grader.store import json_files


def digest_of(files: Mapping[str, bytes]) -> str:
    listed = [(path, hashlib.sha256(content).digest()) for path, content in sorted(files.items())]
    return hashlib.sha256(ascii(listed).encode()).hexdigest()[:32] if files else ""


def copy_of(folder: Path, digest: str) -> Path | None:
    file = folder / f"submissions/{digest}.zip"
    return file if digest.isalnum() and file.is_file() else None


def count(folder: Path, digest: str) -> int:
    """Give the number of files in a copy. Those that were too large or unreadable are not in it."""
    with suppress(OSError, zipfile.BadZipFile):
        if copy := copy_of(folder, digest):
            with zipfile.ZipFile(copy) as archive:
                return len(archive.namelist())
    return 0


def read(folder: Path, digest: str) -> dict[str, bytes]:
    """Give the files of a copy, or none if it is lost or damaged."""
    with suppress(OSError, zipfile.BadZipFile):
        if copy := copy_of(folder, digest):
            with zipfile.ZipFile(copy) as archive:
                return {name: archive.read(name) for name in archive.namelist()}
    return {}


def keep(folder: Path, files: Mapping[str, bytes]) -> str:
    """Store the files, unless they are there. Returns their digest."""
    digest = digest_of(files)
    if files and not copy_of(folder, digest):
        content = io.BytesIO()
        with zipfile.ZipFile(content, "w") as archive:
            for path, each in files.items():
                archive.writestr(zipfile.ZipInfo(path), each)
        json_files.save(folder / f"submissions/{digest}.zip", content.getvalue())
    return digest


def discard(folder: Path, digest: str) -> None:
    if copy := copy_of(folder, digest):
        copy.unlink()


def keep_only(folder: Path, digests: Collection[str]) -> None:
    """Remove the copies of work that has been replaced, and what a kill left half written."""
    digit = "[0-9a-f]"
    for pattern in (f"{digit * 32}.zip", f".{digit * 16}.part"):
        for file in (folder / "submissions").glob(pattern):
            if file.stem not in digests:
                file.unlink(missing_ok=True)
