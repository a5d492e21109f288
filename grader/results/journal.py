"""All that people have decided: marks.jsonl, which gains a line at each save, and its copy.

A save is one line, so it is there whole or not at all, and costs the same in a class of any size.
marks.json holds all the lines as one document, for scripts. It also makes good a lost marks.jsonl.
"""

import os
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from grader.errors import GraderError
from grader.results import store
from grader.results.decision import Decision
from grader.results.items import Item

FORMAT = 2


class Save(Struct, frozen=True):
    """A line of marks.jsonl, or the whole of marks.json."""

    format: int
    assignment: str
    marks: tuple[Decision, ...]
    items: tuple[Item, ...] = ()


class Journal:
    def __init__(self, folder: Path) -> None:
        self.file, self.copy = folder / "marks.jsonl", folder / "marks.json"
        self.assignment = ""
        self.last = 0
        """The number of the latest save."""
        self.marks: list[Decision] = []
        self.versions: list[Item] = []
        self.items: dict[str, Item] = {}
        """The latest version of each, in the order in which they were first written."""
        self.comments: dict[str | None, dict[str, str]] = {}
        """By question, each comment once, the most recently used last, with its first student."""
        self._histories: dict[str, list[Decision]] = {}
        self._stamp: store.Stamp = None
        self._read = 0
        self._last_line = b""

    def history(self, student_id: str) -> Sequence[Decision]:
        return self._histories.get(student_id, ())

    def was_replaced(self) -> bool:
        """Tell whether the file has been removed, cut or put back since it was read."""
        now = store.stamp(self.file)
        if self._stamp is None or now == self._stamp:
            return False
        if now is None or now[0] != self._stamp[0]:
            return True
        # Another command may have filled it again since, so that its size tells nothing.
        with self.file.open("rb") as file:
            file.seek(self._read - len(self._last_line))
            return file.read(len(self._last_line)) != self._last_line

    def catch_up(self) -> list[Save]:
        """Take in the lines that are new, and give them."""
        stamp = store.stamp(self.file)
        if stamp is None or stamp == self._stamp:
            return []
        with self.file.open("rb") as file:
            file.seek(self._read)
            lines = file.readlines()
        saves, read, last = [], self._read, self._last_line
        for line in lines:
            try:
                saves += [store.decoded(line, self.file, Save, FORMAT)] if line.strip() else []
            except store.DAMAGE as error:
                if line.endswith(b"\n"):
                    raise _damaged(self.file, error) from error
                break  # A kill cut this save short, so it was never confirmed.
            read, last = read + len(line), line if line.strip() else last + line
        for save in saves:
            self.take(save)
        self._stamp, self._read, self._last_line = stamp, read, last
        return saves

    def only_in_copy(self) -> Save | None:
        """Give what marks.json holds beyond these saves. All of it, if it has format 1."""
        try:
            copy = store.decoded(self.copy.read_bytes(), self.copy, Save, FORMAT)
        except FileNotFoundError:
            return None
        except store.DAMAGE as error:
            if self.last:
                return None
            raise _damaged(self.copy, error) from error
        if self.last:
            marks = tuple(each for each in copy.marks if each.save > self.last)
            items = tuple(each for each in copy.items if each.save > self.last)
            copy = replace(copy, marks=marks, items=items)
        return copy if copy.marks or copy.items else None

    def numbered(
        self, assignment: str, marks: Sequence[Decision], items: Sequence[Item] = (), after: int = 0
    ) -> Save:
        """Make the next save, with a number above `after` too."""
        number = max(self.last, after) + 1
        return Save(
            FORMAT,
            assignment,
            tuple(replace(each, save=number) for each in marks),
            tuple(replace(each, save=number) for each in items),
        )

    def append(self, save: Save) -> None:
        """Put a save on the disk. The caller holds the folder's lock, and has caught up."""
        try:
            with self.file.open("a+b", buffering=0) as file:
                file.truncate(self._read)
                file.seek(max(self._read - 1, 0))
                gap = b"" if file.read(1) in (b"", b"\n") else b"\n"
                try:
                    rest = memoryview(gap + store.compact(save) + b"\n")
                    while rest:
                        rest = rest[file.write(rest) :]
                    os.fsync(file.fileno())
                except OSError:
                    file.truncate(self._read)
                    raise
        except OSError as error:
            raise store.cannot_write(self.file, error) from error
        if not self._read:
            _flush_folder(self.file.parent)
        self._stamp = self._stamp and (self._stamp[0], -1, -1)  # A coarse clock may not have moved.

    def take(self, save: Save) -> None:
        """Apply a save in memory."""
        self.assignment = self.assignment or save.assignment
        self.marks += save.marks
        self.versions += save.items
        self.items.update((each.id, each) for each in save.items)
        for mark in save.marks:
            self._histories.setdefault(mark.student, []).append(mark)
            if mark.comment:
                used = self.comments.setdefault(mark.question, {})
                used[mark.comment] = used.pop(mark.comment, mark.student)
        self.last = max([self.last, *(m.save for m in save.marks), *(i.save for i in save.items)])

    def of_save(self, number: int) -> list[Decision]:
        start = bisect_left(self.marks, number, key=lambda mark: mark.save)
        return self.marks[start : bisect_right(self.marks, number, key=lambda mark: mark.save)]

    def write_copy(self, marks: Sequence[Decision]) -> None:
        if self.last:
            whole = Save(FORMAT, self.assignment, tuple(marks), tuple(self.versions))
            store.save(self.copy, store.encoded(whole))


def _flush_folder(folder: Path) -> None:
    """Make a new file's name outlast a power cut. Windows neither allows nor needs this."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _damaged(file: Path, error: Exception) -> GraderError:
    return GraderError(
        f"{file} is damaged ({error}). It holds the marks that people gave: repair or restore it, "
        "or move it away to go on with the marks that the folder's other files hold."
    )
