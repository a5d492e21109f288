"""Reading an otter master notebook."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from grader.authoring.importing.draft import (
    Draft,
    DraftCell,
    DraftNotebook,
    ManualQuestion,
    code_region,
    text_region,
    title_in,
)
from grader.authoring.importing.faults import require_paired_markers
from grader.authoring.importing.otter_code import (
    unless_graded,
    with_regions,
    without_ignored_lines,
    without_otters_calls,
)
from grader.authoring.importing.otter_first_format import (
    IGNORED_CELL,
    in_present_format,
    is_in_first_format,
)
from grader.authoring.importing.otter_settings import apply_settings, table, with_config_file
from grader.authoring.importing.otter_tests import read_config, read_tests
from grader.authoring.importing.source import SourceCell, is_points, read_cells
from grader.errors import GraderError
from grader.notebook.regions import marker

_BOUNDARY = re.compile(r"\s*#\s+(begin|end)\s+(question|prompt|solution|tests)", re.IGNORECASE)
_ASSIGNMENT_CONFIG = re.compile(r"\s*#\s+assignment\s+config", re.IGNORECASE)
_FENCE = re.compile(r"^ *```otter *\n(.*?)^ *``` *$", re.DOTALL | re.MULTILINE)


def is_for_otter(cells: Sequence[SourceCell]) -> bool:
    return _is_in_present_format(cells) or is_in_first_format(cells)


def read_otter(path: Path) -> Draft:
    """Read a master notebook, and the files that its settings name."""
    draft, cells = Draft(), read_cells(path)
    is_present = _is_in_present_format(cells)
    cells = list(_unfenced(cells) if is_present else in_present_format(cells, str(path)))
    configs = [c for c in cells if c.kind == "raw" and _ASSIGNMENT_CONFIG.match(c.source)]
    config: dict[str, Any] = {}
    for cell in configs:
        config |= read_config(cell.source, f"{path}, cell {cell.number}")
    config = with_config_file(draft, path, config)
    reader = _Reader(draft, path, doctests=table(config, "tests").get("ok_format", True))
    for cell in (cell for cell in cells if cell not in configs):
        reader.read(cell)
    draft.notebooks.append(reader.finish())
    require_paired_markers(draft.notebooks[0])
    apply_settings(draft, path, config)
    draft.points = draft.notebooks[0].points
    return draft


def _is_in_present_format(cells: Sequence[SourceCell]) -> bool:
    return any(cell.kind == "raw" and _BOUNDARY.match(cell.source) for cell in _unfenced(cells))


def _unfenced(cells: Sequence[SourceCell]) -> Iterator[SourceCell]:
    """Make a raw cell of each `otter` fence in Markdown."""
    for cell in cells:
        parts = _FENCE.split(cell.source) if cell.kind == "markdown" else [cell.source]
        for at, part in enumerate(parts):
            if len(parts) == 1 or part.strip():
                yield replace(cell, kind="raw" if at % 2 else cell.kind, source=part.strip("\n"))


@dataclass
class _Question:
    config: dict[str, Any]
    id: str
    start: int
    """How many of the reference's cells come before it."""
    end: int = 0
    prose: list[str] = field(default_factory=list)
    tests: list[SourceCell] = field(default_factory=list)
    text_answer: DraftCell | None = None
    text: list[str] = field(default_factory=list)

    @property
    def number(self) -> str:
        return self.id.removeprefix("q")

    @property
    def title(self) -> str:
        return title_in("\n".join(self.prose)) or str(self.config["name"])


class _Reader:
    """Builds the notebook of the draft, cell by cell."""

    def __init__(self, draft: Draft, path: Path, doctests: bool) -> None:
        self._draft, self._doctests = draft, doctests
        self._notebook = DraftNotebook(path.name, str(path))
        self._open: list[tuple[str, int]] = []
        self._question: _Question | None = None
        self._questions: list[_Question] = []

    def read(self, cell: SourceCell) -> None:
        place = f"{self._notebook.where}, cell {cell.number}"
        if IGNORED_CELL.match(cell.source):
            self._draft.remark(f"{place} is left out, as otter ignores it.", cell.source)
        elif cell.kind == "raw" and (found := _BOUNDARY.match(cell.source)):
            self._read_boundary(found[1].upper(), found[2].upper(), cell, place)
        elif self._question and self._open[-1][0] == "TESTS":
            if cell.kind != "code":
                raise GraderError(f"{place} is among tests, but is no code. Move it out.")
            self._question.tests += [cell] if cell.source.strip() else []
        else:
            source, ignored = without_ignored_lines(cell.source, place)
            if ignored:
                self._draft.remark(f"{place}: lines that otter ignores are left out.", ignored)
            self._read_content(replace(cell, source=source), place)

    def finish(self) -> DraftNotebook:
        """Close the last question, which otter does not insist on, and give out the points."""
        if self._question:
            self._end_question(self._question, self._open[0][1])
        for question in self._questions:
            self._add_points(question)
        return self._notebook

    def _read_boundary(self, side: str, name: str, cell: SourceCell, place: str) -> None:
        names = [opened for opened, _ in self._open]
        if side == "BEGIN" and names == ([] if name == "QUESTION" else ["QUESTION"]):
            self._open.append((name, cell.number))
            if name == "QUESTION":
                self._begin_question(read_config(cell.source, place), place)
        elif side == "END" and names[-1:] == [name] and self._question:
            self._open.pop()
            if name == "QUESTION":
                self._end_question(self._question, cell.number)
        elif names and (side == "BEGIN" or name in names):
            opened, number = self._open[-1]
            raise GraderError(
                f"{self._notebook.where}, cell {number}: `# BEGIN {opened}` is never closed. "
                f"Add a raw cell with `# END {opened}`, or correct its spelling."
            )
        else:
            missing = "QUESTION" if side == "BEGIN" else name
            raise GraderError(
                f"{place}: `# {side} {name}` needs `# BEGIN {missing}` above it. "
                "Add that, or correct its spelling."
            )

    def _begin_question(self, config: dict[str, Any], place: str) -> None:
        name = re.sub(r"[^\w.]+", "_", str(config.get("name") or "").lower()).strip("_.")
        name = re.sub(r"^(?:q(?:uestion)?_?)?(?=\d)|^(?=(q|student|status|score)$)", "q", name)
        if not name:
            raise GraderError(f"{place}: give the question a name, as in `name: q1`.")
        question = _Question(config, name, len(self._notebook.cells))
        for earlier in list(self._questions):
            # otter runs all the tests of one name at the last place, with the last settings.
            if earlier.tests and earlier.config["name"] == config["name"]:
                question.tests, earlier.tests = earlier.tests, []
                if not earlier.config.get("manual"):
                    question.id = earlier.id
                    self._questions.remove(earlier)
        taken = {each.id for each in self._questions}
        others = (f"{name}_{count}" for count in itertools.count(2))
        question.id = next(id for id in itertools.chain([question.id], others) if id not in taken)
        self._questions.append(question)
        self._question = question

    def _read_content(self, cell: SourceCell, place: str) -> None:
        question, source = self._question, cell.source
        block = self._open[-1][0] if self._open else ""
        tags = cell.metadata.get("tags") or ()
        if cell.kind == "code":
            source, calls = without_otters_calls(source)
            if calls:
                self._draft.remark(f"{place}: its use of otter is left out.", calls)
            source = with_regions(source, question.number if question else "0", place)
            if "otter_ignore" in tags or table(cell.metadata, "otter").get("ignore"):
                source = unless_graded(source)
        elif question and block == "SOLUTION" and "otter_include" not in tags:
            self._read_text_answer(question, cell, place)
            return
        elif question:
            question.prose.append(source)
        self._add(DraftCell(cell.kind, source, cell.number, cell.attachments))

    def _read_text_answer(self, question: _Question, cell: SourceCell, place: str) -> None:
        if not question.config.get("manual"):
            self._draft.remark(f"{place} is left out: a solution that nobody marks.", cell.source)
            return
        question.text_answer = question.text_answer or self._add(
            DraftCell("markdown", "", cell.number)
        )
        question.text.append(cell.source)
        question.text_answer.attachments += cell.attachments
        answer = "\n\n".join(question.text)
        question.text_answer.source = "\n".join(text_region(question.number, [answer]))

    def _end_question(self, question: _Question, origin: int) -> None:
        own, self._question = self._notebook.cells[question.start :], None
        has_region = any(marker(line) for cell in own for line in cell.source.split("\n"))
        if question.config.get("manual") and not has_region:
            kind = own[-1].kind if own and own[-1].kind == "code" else "markdown"
            region = (code_region if kind == "code" else text_region)(question.number, [])
            self._add(DraftCell(kind, "\n".join(region), origin))
        question.end = len(self._notebook.cells)

    def _add_points(self, question: _Question) -> None:
        """Add a question's tests. A person gives only the points that those leave over."""
        notebook, config = self._notebook, question.config
        place = f"{notebook.where}: {config['name']}"
        tests = read_tests(question.tests, config, self._doctests, question.end, notebook.where)
        by_hand = 0.0
        if config.get("manual"):
            total = config["points"] if is_points(config.get("points")) else 0 if tests else 1
            by_hand = max(round(total - sum(test.points for test in tests), 9), 0)
        if by_hand:
            notebook.manual.append(ManualQuestion(question.id, question.title, by_hand))
        elif config.get("manual"):
            self._draft.remark(f"{place} has no points besides its tests', so no person marks it.")
        elif not tests:
            self._draft.remark(f"{place} has no tests, so no points.")
        for position, test in enumerate(tests, 1):
            test.question = f"{question.id}_tests" if by_hand else question.id
            test.title = test.title or question.title + f" (test {position})" * (len(tests) > 1)
        notebook.tests += tests

    def _add(self, cell: DraftCell) -> DraftCell:
        self._notebook.cells.append(cell)
        return cell
