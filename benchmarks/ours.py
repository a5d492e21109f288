"""`grader grade` as an instructor runs it: confined, on both data sets, with feedback pages."""

import contextlib
import itertools
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from distributed import LocalCluster

from benchmarks.courses import ROOT, write_class
from benchmarks.measure import Cost, measure
from grader.model.assignment import Assignment
from grader.notebook.file import Notebook
from grader.results.folder import Results


@dataclass(frozen=True)
class Graded:
    cost: Cost
    outcomes: dict[str, object]
    """For each notebook's digest: its status, and every check's mark and words."""

    def agrees_with(self, other: "Graded") -> int:
        return sum(other.outcomes[work] == outcome for work, outcome in self.outcomes.items())


class Grader:
    """Its cache is empty at first. Each run has a new results folder."""

    def __init__(self, assignment: Assignment, folder: Path) -> None:
        self._assignment, self._folder, self._runs = assignment, folder, itertools.count()

    def grade(self, notebooks: list[Notebook], *options: str, every: float = 2.0) -> Graded:
        """`every` is the time between looks at the memory."""
        assignment, run = self._assignment, self._folder / f"run-{next(self._runs)}"
        command = [sys.executable, "-m", "grader", "grade", assignment.name]
        command += [str(write_class(notebooks, run / "class")), "--out", str(run / "results")]
        command += ["--course", str(assignment.course), *options]
        cost = measure(command, ROOT, {"GRADER_CACHE": str(self._folder / "cache")}, every)
        outcomes: dict[str, object] = {
            report.work_digest: (report.status, report.score, report.questions, report.problems)
            for report in Results(run / "results").reports()
            if report.score is not None
        }
        # Equal notebooks would be run once, which would flatter us.
        if not len(outcomes) == len(list(run.glob("results/feedback/*.html"))) == len(notebooks):
            raise SystemExit(f"{len(notebooks)} notebooks gave {len(outcomes)} distinct reports.")
        return Graded(cost, outcomes)


@contextlib.contextmanager
def two_workers() -> Iterator[str]:
    """Gives the scheduler's address."""
    with LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None) as cluster:
        yield cluster.scheduler_address
        # The workers are still clearing the assignment away, and would log being cut short.
        time.sleep(3)
