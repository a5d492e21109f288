"""The folders of one run: its own, and one that it can only read."""

import contextlib
import errno
import os
import shutil
import stat
import tempfile
from collections.abc import Collection, Mapping
from pathlib import Path

from grader.files import write_files
from grader.protocol.messages import Forking
from grader.runtime.checkpoint import FOLDER_LINK
from grader.runtime.folder import remove_tree
from grader.sandbox.shelf import Shelf

SHARED_BYTES = 4_000_000
"""A data file of this size is shared by all runs. Each has its own copy of a smaller one."""


class Home:
    def __init__(self, within: Path, shelf: Shelf) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="run-", dir=within))
        self.folder, self.inbox = self.path / "notebook", self.path / "inbox"
        self.shared: tuple[str, ...] = ()
        """The read-only files that the folder links to."""
        self._shelf = shelf
        self.folder.mkdir(0o700)
        self.inbox.mkdir(0o700)

    def add_data(self, data: Mapping[str, bytes | Path], sharing: bool) -> None:
        write_files(self.folder, {n: b"" if isinstance(d, Path) else d for n, d in data.items()})
        for name, source in data.items():
            if not isinstance(source, Path):
                continue
            if sharing and source.stat().st_size >= SHARED_BYTES:
                self.shared += (str(self._shelf.copy_of(source, Path(name).name)),)
                (self.folder / name).unlink()
                (self.folder / name).symlink_to(self.shared[-1])
            else:
                shutil.copyfile(source, self.folder / name)

    def add_helpers(self, helpers: Mapping[str, bytes]) -> None:
        for name, content in helpers.items():
            try:
                write_files(self.folder, {name: content})
            except OSError as error:
                # A student's file never replaces the data: marking reports such a namesake.
                if error.errno in (errno.ENOSPC, errno.EDQUOT):
                    raise

    def copy(self, other: "Home") -> None:
        shutil.copytree(other.folder, self.folder, symlinks=True, dirs_exist_ok=True)
        self.shared = other.shared

    def change_helpers(
        self, old: Mapping[str, bytes], new: Mapping[str, bytes], data: Collection[str]
    ) -> None:
        for name in old:
            if name not in data and old[name] != new.get(name):
                (self.folder / name).unlink()
        self.add_helpers({name: new[name] for name in new if new[name] != old.get(name)})

    def make_room_for_forks(self) -> Forking:
        (self.path / "folder").symlink_to(FOLDER_LINK)
        self.path.chmod(0o300)  # So that given code cannot come across its forks' folders.
        return Forking(str(self.path / "folder"), str(self.path))

    def give_to(self, user: int) -> None:
        """Let this user alone into the folder, and read the inbox."""
        for path in (self.folder, *self.folder.rglob("*")):
            os.chown(path, user, user, follow_symlinks=False)
        for path in (self.path, self.inbox):
            os.chown(path, -1, user)
            path.chmod(0o750)

    def lend(self, file: Path) -> Path:
        """Put a file that is never changed in the inbox, and give its place there."""
        lent = self.inbox / file.name
        if file.stat().st_mode & stat.S_IROTH:  # The run may have a user of its own.
            with contextlib.suppress(OSError):  # It is on another file system.
                os.link(file, lent)
        if not lent.exists():
            os.link(self._shelf.copy_of(file, file.name), lent)
        return lent

    def remove(self) -> None:
        with contextlib.suppress(OSError):
            self.path.chmod(0o700)
        remove_tree(self.path)
