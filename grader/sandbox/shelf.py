"""Files that many runs read and none may change."""

import os
import shutil
import threading
from pathlib import Path


class Shelf:
    """Holds one copy of each file, where a confined run can be allowed to see it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._copies: dict[tuple[Path, str, int, int], Path] = {}
        self._lock = threading.Lock()

    def copy_of(self, source: Path, name: str) -> Path:
        status = source.stat()
        version = source, name, status.st_size, status.st_mtime_ns
        with self._lock:
            if version not in self._copies:
                # A folder for each, so that it keeps its name, and a name that nobody can guess.
                folder = self._folder / f"shelf-{os.urandom(8).hex()}"
                folder.mkdir()
                folder.chmod(0o711)
                copy = Path(shutil.copyfile(source, folder / name))
                copy.chmod(0o444)
                self._copies[version] = copy
            return self._copies[version]
