"""Record what each cell of a live notebook printed, drew and fitted, for `grader.feedback`."""

import contextlib
import functools
import itertools
import sys
import traceback
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from matplotlib.artist import Artist

from grader.marking.outcome import Outcomes
from grader.model.output import Output
from grader.notebook.regions import marker_numbers
from grader.protocol.messages import FitLog
from grader.protocol.plots import Plot
from grader.runtime.libraries.matplotlib.figures import Figures
from grader.runtime.libraries.sklearn.fitlog import FitRecorder

_LINES = 1_000_000
_KEPT_CELLS = 50
"""Of those with the same markers, so that no amount of other work pushes an answer out."""
_KEPT_CHARACTERS = 200_000


@dataclass
class CellRun:
    source: str
    base: int
    """What is printed or drawn gets a stamp: this, plus the line of the cell that did it."""
    outputs: list[tuple[int, Output]] = field(default_factory=list)
    characters: int = 0
    plots: dict[int, Plot] = field(default_factory=dict)
    fits: list[FitLog] = field(default_factory=list)
    markers: set[str] = field(default_factory=set)
    outcomes: Outcomes = field(default_factory=dict)
    """What `feedback` last made of the answers in this run."""


@dataclass(frozen=True)
class CellError:
    kind: str
    message: str
    line: int
    """The line of the cell that was running, counted from 1. It is 0 if the cell never began."""


class Watcher:
    def __init__(self, shell: Any, stdout: Any) -> None:
        self.runs: dict[str, CellRun] = {}
        """The latest run of each source since watching began, oldest first."""
        self.errors: dict[str, CellError] = {}
        """What stopped each source when it last ran."""
        self._cell_of: dict[str, str] = {}
        self._source_of: dict[str, str] = {}
        self._shell = shell
        self.figures, self.fits = Figures(), FitRecorder()
        self._current: CellRun | None = None
        self._stdout, self._write = stdout, stdout.write
        self._namespace, self._bases = shell.user_global_ns, itertools.count(_LINES, _LINES)
        self._stamp_artists()
        self.figures.install()
        self.fits.install()
        self._format = shell.display_formatter.format  # With what `Figures` has added.
        shell.display_formatter.format = self._formatted
        shell.events.register("pre_run_cell", self._begin)
        shell.events.register("post_run_cell", self._end)
        self._note_error(shell.last_execution_result)

    def now(self, source: str) -> str:
        """Give what the cell that held `source` has held since: nothing, if it was deleted.

        Only some editors, such as JupyterLab, say which cell they run and which were deleted.
        """
        return self._source_of.get(self._cell_of.get(source, ""), source)

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """Brings the running cell's record up to date, and keeps the checks' own doings out."""
        self._collect()
        current, self._current = self._current, None
        try:
            yield
        finally:
            self._collect()
            self._current = current

    def _begin(self, info: Any) -> None:
        self._collect()
        source = info.raw_cell.strip()
        request = getattr(self._shell, "parent_header", {}).get("metadata", {})
        self._source_of |= dict.fromkeys(request.get("deletedCells", ()), "")
        if cell := request.get("cellId"):
            self._cell_of[source], self._source_of[cell] = cell, source
        self._current = CellRun(source, next(self._bases), markers=marker_numbers(source))
        self.errors.pop(source, None)
        self.runs.pop(source, None)
        self.runs[source] = self._current
        alike = [run for run in self.runs.values() if run.markers == self._current.markers]
        for run in alike[:-_KEPT_CELLS]:
            del self.runs[run.source]
        # For each cell anew: IPython puts its own `write` in and takes it out again.
        if self._stdout.write != self._written:
            self._write, self._stdout.write = self._stdout.write, self._written

    def _end(self, result: Any) -> None:
        self._collect()
        self._note_error(result)
        self._current = None
        if self._stdout.write == self._written:
            self._stdout.write = self._write

    def _note_error(self, result: Any) -> None:
        error = result and (result.error_before_exec or result.error_in_exec)
        if error is not None and result.info:
            frames = traceback.walk_tb(error.__traceback__)
            line = next((line for frame, line in frames if frame.f_globals is self._namespace), 0)
            stop = CellError(type(error).__name__, str(error)[:500], line)
            self.errors[result.info.raw_cell.strip()] = stop

    def _collect(self) -> None:
        plots, fits = self.figures.changes(), self.fits.take()
        if self._current:
            self._current.plots |= {plot.number: plot for plot in plots}
            self._current.fits += fits

    def _stamp(self) -> int:
        frames = traceback.walk_stack(sys._getframe())
        lines = [line for frame, line in frames if frame.f_globals is self._namespace]
        return self._current.base + lines[-1] if self._current and lines else 0

    def _stamp_artists(self) -> None:
        """`Figures` reports the stamp as the step that drew the artist."""
        real = Artist.__init__

        @functools.wraps(real)
        def init(artist: Artist) -> None:
            real(artist)
            vars(artist)["_grader_step"] = self._stamp()

        Artist.__init__ = init  # type: ignore[method-assign,assignment]

    def _written(self, text: str) -> Any:
        self._keep(Output("stdout", text))
        return self._write(text)

    def _formatted(self, *args: Any, **kwargs: Any) -> Any:
        """Every `display` and every cell's last value comes through here."""
        data, metadata = self._format(*args, **kwargs)
        rich = {k: v for k, v in data.items() if k.startswith("text/") and isinstance(v, str)}
        self._keep(Output("display", rich.pop("text/plain", ""), rich))
        return data, metadata

    def _keep(self, output: Output) -> None:
        if self._current and self._current.characters < _KEPT_CHARACTERS:
            self._current.characters += 1 + len(output.text) + sum(map(len, output.rich.values()))
            self._current.outputs.append((self._stamp(), output))
