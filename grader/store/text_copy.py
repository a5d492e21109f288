"""The plain-text copy of all that people have decided, from which a lost database is rebuilt.

marks.jsonl gains a line at each save. marks.json holds the same as one document, for scripts.
"""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from msgspec import UNSET, Struct, UnsetType
from msgspec.structs import replace

from grader.errors import GraderError
from grader.model.facts import Audit, ByPeople, Decision, Exclusion, GroupDecision, Item, Rename
from grader.store import json_files

FORMAT = 2
LINES, DOCUMENT = "marks.jsonl", "marks.json"


class Marks(Struct, frozen=True):
    """A line of marks.jsonl, or the whole of marks.json."""

    format: int
    assignment: str
    marks: tuple[Decision, ...]
    items: tuple[Item, ...] = ()
    renamed: tuple[Rename, ...] | UnsetType = UNSET
    groups: tuple[GroupDecision, ...] | UnsetType = UNSET
    left_out: tuple[Exclusion, ...] | UnsetType = UNSET
    audits: tuple[Audit, ...] | UnsetType = UNSET

    def facts(self) -> list[ByPeople]:
        marks: Iterable[Decision] = self.marks
        if self.format == 1:  # It had only marks.json, and numbered no save.
            marks = (replace(mark, save=number) for number, mark in enumerate(marks, 1))
        facts: list[ByPeople] = [*(self.renamed or ()), *self.items, *marks]
        return [*facts, *(self.groups or ()), *(self.left_out or ()), *(self.audits or ())]


def marks_of(assignment: str, facts: Sequence[ByPeople]) -> Marks:
    return Marks(
        FORMAT,
        assignment,
        tuple(each for each in facts if isinstance(each, Decision)),
        tuple(each for each in facts if isinstance(each, Item)),
        tuple(each for each in facts if isinstance(each, Rename)) or UNSET,
        tuple(each for each in facts if isinstance(each, GroupDecision)) or UNSET,
        tuple(each for each in facts if isinstance(each, Exclusion)) or UNSET,
        tuple(each for each in facts if isinstance(each, Audit)) or UNSET,
    )


def read_lines(folder: Path) -> Iterator[Marks]:
    """Give each line of marks.jsonl. A last one that a kill cut short was never confirmed."""
    file = folder / LINES
    for line in json_files.content_of(file).splitlines(keepends=True):
        try:
            if line.strip():
                yield json_files.decoded(line, file, Marks, FORMAT)
        except json_files.DAMAGE as error:
            if line.endswith(b"\n"):
                raise _damaged(file, error) from error


def read_document(folder: Path, is_needed: bool) -> Marks | None:
    """Read marks.json. Damage to it matters only where nothing else has the marks."""
    file = folder / DOCUMENT
    try:
        return json_files.decoded(file.read_bytes(), file, Marks, FORMAT)
    except FileNotFoundError:
        return None
    except json_files.DAMAGE as error:
        if is_needed:
            raise _damaged(file, error) from error
        return None


class TextCopy:
    """Writes marks.jsonl. Used under the folder's lock."""

    def __init__(self, folder: Path) -> None:
        self._file = folder / LINES
        self._stamp: json_files.Stamp = None
        self._last = 0
        """The last save in the file, as it was at `_stamp`."""

    def update(
        self, assignment: str, saves: Mapping[int, Sequence[ByPeople]], anew: bool = False
    ) -> None:
        """Make the file hold these saves: by adding the last, if only that is lacking."""
        if json_files.stamp(self._file) != self._stamp:
            self._look()
        last = max(saves, default=0)
        if not saves or (last == self._last and not anew):
            return
        if last == self._last + 1 and self._stamp and not anew:
            self._append(json_files.compact(marks_of(assignment, saves[last])) + b"\n")
        else:
            lines = (json_files.compact(marks_of(assignment, each)) for each in saves.values())
            json_files.save(self._file, b"\n".join(lines) + b"\n")
        self._stamp, self._last = json_files.stamp(self._file), last

    def _look(self) -> None:
        """Find the file's last save. A file that does not end in a whole line gets -1."""
        self._stamp, lines = json_files.stamp(self._file), json_files.content_of(self._file)
        try:
            line = lines.removesuffix(b"\n").rpartition(b"\n")[2] if lines[-1:] == b"\n" else b""
            facts = json_files.decoded(line, self._file, Marks, FORMAT).facts()
            self._last = max((each.save for each in facts), default=-1)
        except json_files.DAMAGE:
            self._last = -1

    def _append(self, line: bytes) -> None:
        try:
            with self._file.open("ab") as file:
                file.write(line)
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            raise json_files.cannot_write(self._file, error) from error


def _damaged(file: Path, error: Exception) -> GraderError:
    return GraderError(
        f"{file} is damaged ({error}). It holds marks that people gave: repair or restore it, "
        "or move it away to go on with the marks that the folder's other files hold."
    )
