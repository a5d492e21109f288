"""Find a question's answer among the cells that a live notebook has run."""

import re
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass

from grader.marking.prepared import PreparedAssignment
from grader.notebook.file import Cell, Notebook
from grader.notebook.file_set import align_files
from grader.notebook.global_names import altered_names, assigned_names
from grader.notebook.plan import Plan, Step
from grader.notebook.regions import find_regions, is_feedback_line, marker_numbers
from grader.notebook.statements import words
from grader.student.starter import starter_with_ids
from grader.student.watching import CellError, CellRun, Watcher


@dataclass(frozen=True)
class LiveAnswer:
    """What a kernel knows of an answer. The defaults are those of one that stands in a module."""

    code: str
    blank: bool
    runs: Sequence[CellRun] = ()
    """Of the cells that hold it."""
    others: Set[int] = frozenset()
    """The stamps of their lines that are given code, or other answers."""
    found: bool = True
    """Some cell is taken to hold it."""
    unwatched: bool = False
    """What it printed, drew and fitted is not known."""
    error: CellError | None = None
    """What stopped its cell, if anything did."""
    crashed: bool = False
    """That happened in one of its own lines."""
    finished: bool = True
    """Its own lines ran to their end."""
    left_over: Set[str] = frozenset()
    """Variables that only an earlier version of it has set."""
    set_since: Set[str] = frozenset()
    """Variables that cells of the student's own have set since it ran."""
    changed_since: Set[str] = frozenset()
    """Variables that any cell may have changed since it ran."""


class History:
    """The cells that have run, the latest first, taken as cells of one of the notebooks."""

    def __init__(
        self, prepared: PreparedAssignment, inputs: Sequence[str], watcher: Watcher, file: str
    ) -> None:
        self._watcher, self._file = watcher, file
        self._sources = [
            source
            for source in dict.fromkeys(source.strip() for source in reversed(inputs))
            if not all(is_feedback_line(line) for line in source.split("\n") if line.strip())
        ]
        self._given = {cell.source.strip() for cell in prepared.starter.cells}
        self._starters = prepared.starter, starter_with_ids(prepared)
        self._numbers = {region.number for region in find_regions(prepared.starter)}
        self._plans: dict[str, Plan] = {}

    def answer(self, regions: set[int], may_be_last: bool) -> LiveAnswer:
        """Find an answer by its markers. Without them, it may be the cell that ran last."""
        watcher = self._watcher
        versions = [source for source in self._sources if self._marked(source, regions)]
        latest = {
            next((s for s in versions if self._marked(s, {region})), "") for region in regions
        } - {""}
        cells = list(dict.fromkeys(watcher.now(s) for s in versions if s in latest))
        blank = bool(cells) and not any(self._has_answer(source, regions) for source in cells)
        if not cells and may_be_last:
            cells = [source for source in self._sources[:1] if not marker_numbers(source)]
        runs = [watcher.runs[source] for source in cells if source in watcher.runs]
        errors = {source: watcher.errors[source] for source in cells if source in watcher.errors}
        newer = self._sources[: self._sources.index(versions[0])] if versions else []
        steps = {source: self._own_steps(source, regions) for source in cells}
        return LiveAnswer(
            "\n".join(step.source for source in reversed(cells) for step in steps[source]),
            blank,
            runs,
            {run.base + line for run in runs for line in self._other_lines(run.source, regions)},
            found=bool(cells),
            unwatched=not blank and (not cells or len(runs) < len(cells)),
            error=next(iter(errors.values()), None),
            crashed=any(e.line in _lines(step) for s, e in errors.items() for step in steps[s]),
            finished=all(e.line > self._last_line(source, regions) for source, e in errors.items()),
            left_over=self._left_over([s for s in versions if s not in cells], cells),
            set_since={
                name
                for source in newer
                if not (marker_numbers(source) or source in self._given)
                for name in assigned_names(source)
            },
            changed_since={n for s in newer for n in assigned_names(s) | altered_names(s)},
        )

    def lines_run(self) -> int:
        """Count the lines of the notebook's starter that have run here."""
        own = (cell.source for cell in self._starters[1].cells if cell.file == self._file)
        known = {line.strip() for source in own for line in source.split("\n")}
        return len(known & {line.strip() for each in self._sources for line in each.split("\n")})

    def _plan(self, source: str) -> Plan:
        if source not in self._plans:
            starter = self._starters[bool(marker_numbers(source) - self._numbers)]
            self._plans[source] = align_files(
                Notebook((Cell("code", source.replace("\r\n", "\n"), file=self._file),)), starter
            )
        return self._plans[source]

    def _marked(self, source: str, regions: set[int]) -> set[int]:
        """Give those of the regions whose markers a cell has."""
        return {at for at in regions if "TODO" in source and self._plan(source).spans[at].marked}

    def _has_answer(self, source: str, regions: set[int]) -> bool:
        if marked := self._marked(source, regions):
            return any(self._plan(source).spans[at].steps for at in marked)
        return any(not step.given for step in self._plan(source).steps)

    def _own_steps(self, source: str, regions: set[int]) -> list[Step]:
        """Give a cell's steps that stand between the regions' markers."""
        plan, marked = self._plan(source), self._marked(source, regions)
        own = {step for at in marked for step in plan.spans[at].steps}
        return [plan.steps[step] for step in sorted(own)]

    def _last_line(self, source: str, regions: set[int]) -> int:
        ends = (_lines(step)[-1] for step in self._own_steps(source, regions))
        return max(ends, default=source.count("\n") + 1)

    def _other_lines(self, source: str, regions: set[int]) -> Iterator[int]:
        # Under a cell magic, everything happens on the first line.
        if source.startswith("%%") or not self._marked(source, regions):
            return
        plan = self._plan(source)
        places = (span for at, span in enumerate(plan.spans) if span.marked and at not in regions)
        taken = {step for place in places for step in place.steps}
        for at, step in enumerate(plan.steps):
            if step.source and (step.given or at in taken):
                yield from _lines(step)

    def _left_over(self, earlier: Sequence[str], cells: Sequence[str]) -> set[str]:
        others = (source for source in self._sources if source not in earlier)
        kept = {name for source in others for name in assigned_names(source)}
        kept |= {word for source in cells for word in words(re.sub("#.*", "", source))}
        return {name for source in earlier for name in assigned_names(source)} - kept


def _lines(step: Step) -> range:
    """Give a step's lines in its cell, counted from 1."""
    return range(step.offset + 1, step.offset + step.source.count("\n") + 2)
