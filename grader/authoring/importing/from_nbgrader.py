"""Reading nbgrader's `source/ASSIGNMENT` folder."""

import contextlib
import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from grader.authoring.importing.draft import (
    Draft,
    DraftCell,
    DraftNotebook,
    ManualQuestion,
    OldTest,
    code_region,
    indent_of,
    text_region,
    title_in,
)
from grader.authoring.importing.faults import require_paired_markers
from grader.authoring.importing.nbgrader_config import Config, read_nbgrader_config
from grader.authoring.importing.source import (
    SourceCell,
    add_data,
    files_in,
    is_points,
    read_cells,
    split_at_blocks,
)
from grader.errors import GraderError
from grader.notebook.file import read_notebook, write_notebook
from grader.notebook.regions import find_regions

_AUTOTESTS = "autotests.yml"


def is_for_nbgrader(cells: Sequence[SourceCell]) -> bool:
    marked = any(cell.kind == "code" and "BEGIN SOLUTION" in cell.source for cell in cells)
    return marked or has_nbgraders_metadata(cells)


def has_nbgraders_metadata(cells: Sequence[SourceCell]) -> bool:
    return any(_settings(cell).get(key) for cell in cells for key in ("grade", "solution", "task"))


def read_nbgrader(folder: Path, notebooks: Sequence[Path]) -> Draft:
    """Read these notebooks of a folder. Its other files are the data."""
    draft, numbers, config = Draft(), itertools.count(1), read_nbgrader_config(folder)
    draft.autotests = next(
        filter(Path.is_file, (folder / _AUTOTESTS, config.root / _AUTOTESTS)), None
    )
    withheld = [path for path in files_in(folder) if config.withholds(path, folder)]
    for path in withheld:
        draft.remark(f"{path} is left out, as nbgrader withholds it.")
    for path in (path for path in notebooks if path not in withheld):
        reader = _Reader(draft, path, numbers, config)
        for cell in read_cells(path):
            reader.read(cell)
        draft.points += reader.notebook.points
        _add_notebook(draft, reader.notebook)
    for notebook in draft.notebooks if len(draft.notebooks) > 1 else ():
        notebook.tests = [replace(test, file=notebook.file) for test in notebook.tests]
        notebook.manual = [replace(each, file=notebook.file) for each in notebook.manual]
    for path in files_in(folder):
        if path in (*notebooks, *withheld, draft.autotests):
            continue
        name = path.relative_to(folder).as_posix()
        if path.suffix == ".ipynb" and is_for_nbgrader(read_cells(path)):
            draft.remark(f"{path} is left out: it is a notebook with answers of its own.")
        elif path.suffix == ".ipynb":  # Without its outputs, as nbgrader releases it.
            draft.data[name] = write_notebook(read_notebook(path.read_bytes()))
        else:
            add_data(draft, name, path)
    return draft


def _add_notebook(draft: Draft, notebook: DraftNotebook) -> None:
    """Add a notebook to those that students work in or, with nothing to answer, to the data."""
    require_paired_markers(notebook)
    if notebook.manual and not find_regions(notebook.reference, notebook.where):
        region = text_region(notebook.manual[-1].question.removeprefix("q"), [])
        notebook.cells.append(DraftCell("markdown", "\n".join(region), len(notebook.cells)))
    if find_regions(notebook.reference, notebook.where):
        draft.notebooks.append(notebook)
        return
    draft.data[notebook.file] = write_notebook(notebook.reference)
    for test in notebook.tests:
        draft.leave_out(test, notebook, "the notebook has no answer cell")


def _settings(cell: SourceCell) -> dict[str, Any]:
    found = cell.metadata.get("nbgrader")
    return found if isinstance(found, dict) else {}


class _Reader:
    """Builds one notebook of the draft. Each answer cell becomes a question."""

    def __init__(self, draft: Draft, path: Path, numbers: Iterator[int], config: Config) -> None:
        self.notebook = DraftNotebook(path.name, str(path))
        self._draft, self._numbers, self._config = draft, numbers, config
        self._heading = self._task = ""

    def read(self, cell: SourceCell) -> None:
        settings, self._place = _settings(cell), f"{self.notebook.where}, cell {cell.number}"
        source = self._without_mark_scheme(cell.source)
        is_answer = settings.get("solution") or self._config.delimiters("solution")[0] in source
        if settings.get("grade") and not settings.get("solution") and cell.kind == "code":
            self._read_test(cell, source)
            return
        source, hidden = self._without(source, "test")
        if hidden:
            self._draft.remark(f"{self._place}: hidden tests in no test cell are left out.", hidden)
        number = str(next(self._numbers)) if is_answer or settings.get("task") else ""
        if is_answer:
            source = self._with_regions(source, cell.kind == "code", number)
            self._task = self._heading
        elif cell.kind == "markdown":
            self._heading = title_in(source) or self._heading
        self.notebook.cells.append(DraftCell(cell.kind, source, cell.number, cell.attachments))
        by_hand = settings.get("task") or settings.get("grade")
        if by_hand and (points := self._points(cell)):
            number = number or str(next(self._numbers))
            title = self._heading or f"Question {number}"
            self.notebook.manual.append(
                ManualQuestion(f"q{number}", title, points, whole=not is_answer)
            )
        elif by_hand:
            self._draft.remark(
                f"{self._place} is worth 0 points, so no person is asked to mark it."
            )

    def _read_test(self, cell: SourceCell, source: str) -> None:
        public, hidden = self._without(source, "test")
        public, answers = self._without(public, "solution")
        lines = source.split("\n")
        delimiters = [*self._config.delimiters("test"), *self._config.delimiters("solution")]
        code = "\n".join(line for line in lines if not any(text in line for text in delimiters))
        name = str(_settings(cell).get("grade_id") or f"cell {cell.number}")
        commented = re.match(r"""\s*(?:#(?!.*AUTOTEST)|"{3}|'{3})""", public)
        self.notebook.tests.append(
            OldTest(
                name,
                (title_in(public) if commented else "") or self._task or name,
                code,
                self._points(cell),
                hidden=bool(hidden or answers),
                after=len(self.notebook.cells),
                may_give_points=True,
            )
        )
        self.notebook.cells.append(DraftCell("code", public, cell.number, test=code))

    def _split(self, source: str, block: str) -> list[tuple[bool, list[str]]]:
        return split_at_blocks(source, *self._config.delimiters(block), self._place)

    def _without(self, source: str, block: str) -> tuple[str, str]:
        """Give a cell without the blocks of one kind, and their contents."""
        parts = self._split(source, block)
        kept = [line for inside, lines in parts if not inside for line in lines]
        taken = [line for inside, lines in parts if inside for line in lines[1:]]
        return "\n".join(kept), "\n".join(taken).strip("\n")

    def _without_mark_scheme(self, source: str) -> str:
        source, scheme = self._without(source, "mark_scheme")
        if scheme:
            self._draft.remark(f"{self._place}: its mark scheme is taken out.", scheme)
        return source

    def _with_regions(self, source: str, is_code: bool, number: str) -> str:
        parts = self._split(source, "solution")
        if len(parts) == 1:  # The whole cell is the answer, but a cell magic must stay first.
            lines = parts[0][1]
            start = 1 if is_code and source.startswith("%%") else 0
            parts = [(False, lines[:start]), (True, ["", *lines[start:]])]
        written: list[str] = []
        for inside, lines in parts:
            if inside and is_code:
                written += code_region(number, lines[1:], indent_of(lines[0]))
            else:
                written += text_region(number, lines[1:]) if inside else lines
        return "\n".join(written)

    def _points(self, cell: SourceCell) -> float:
        points = _settings(cell).get("points", 0)
        with contextlib.suppress(TypeError, ValueError):
            if is_points(number := float(points or 0)):  # Old versions saved them as text.
                return number
        raise GraderError(f"{self._place} has {points!r} as its points. Give a number from 0 up.")
