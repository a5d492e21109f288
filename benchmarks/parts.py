"""The comparisons. Each prints its rows, and yields its targets.

No student is in two classes, and so none is timed on a cache that their own work has filled.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from benchmarks import (
    decisions,
    everyday,
    large_file,
    one_cell,
    peers,
    pytorch,
    serving_parts,
    svm_kfold,
)
from benchmarks.courses import ROOT
from benchmarks.measure import Cost
from benchmarks.ours import Graded, Grader, two_workers
from benchmarks.table import Target, cost_row
from grader.model.assignment import Assignment, load_assignment
from grader.notebook.file import Notebook

EMPTY = "nothing"
LARGE_MEGABYTES = 200


@dataclass
class Setup:
    size: int
    sample: int
    """How many notebooks nbgrader grades: five times as many of one cell, half of svm-kfold."""
    peers_folder: Path

    @cached_property
    def programs(self) -> Path:
        return peers.install(self.peers_folder)

    def numbers(self, year: int, size: int = 0) -> range:
        """Number a class. Each year has the same mix of methods and slips, by other students."""
        return range(10_000 * year, 10_000 * year + (size or self.size))


def _one_cell(setup: Setup, folder: Path) -> Iterator[Target]:
    assignment = one_cell.write(folder / "course")
    ours = Grader(assignment, folder)
    first, second = (one_cell.students(setup.numbers(year)) for year in range(2))
    sample = peers.Sample(assignment, second[: 5 * setup.sample], one_cell.DONE, setup.size, False)
    theirs = _nbgrader(setup, sample, folder), _otter(setup, sample, folder)
    cost_row("one-cell", EMPTY, ours.grade(first).cost, theirs)
    warm = ours.grade(second).cost
    yield _faster("one-cell", cost_row("one-cell", _after(setup.size), warm, theirs), 25)
    large = ours.grade(one_cell.students(setup.numbers(2, 10 * setup.size))).cost
    cost_row(f"one-cell, {10 * setup.size} students", _after(2 * setup.size), large)
    yield from _scaling(f"one-cell, {setup.size} to {10 * setup.size} students", warm, large)


def _everyday(setup: Setup, folder: Path) -> Iterator[Target]:
    assignment = everyday.write(folder / "course")
    ours = Grader(assignment, folder)
    first, second = (everyday.students(setup.numbers(year)) for year in range(2))
    sample = peers.Sample(assignment, second[: setup.sample], everyday.DONE, setup.size, True)
    theirs = (_nbgrader(setup, sample, folder),)
    ratio = cost_row("everyday", EMPTY, ours.grade(first).cost, theirs)
    yield _faster("everyday, from an empty cache", ratio, 20)
    ratio = cost_row("everyday", _after(setup.size), ours.grade(second).cost, theirs)
    yield _faster("everyday, warm", ratio, 45)


def _own_settings(setup: Setup, folder: Path) -> Iterator[Target]:
    assignment = everyday.write(folder / "course")
    ours, earlier = Grader(assignment, folder), everyday.students(setup.numbers(0))
    mixed = everyday.students(setup.numbers(2), own_settings=True)
    sample = peers.Sample(assignment, mixed[: setup.sample], everyday.DONE, setup.size, True)
    theirs = _nbgrader(setup, sample, folder), _otter(setup, sample, folder)
    cost_row("everyday", EMPTY, ours.grade(earlier).cost, theirs)
    title, cached = "everyday, a quarter with their own settings", ours.grade(mixed)
    yield _faster(title, cost_row(title, _after(setup.size), cached.cost, theirs), 5)
    # Folds by hand, and a slip.
    yield from _same_marks("everyday", ours, cached, uncached=mixed[2:4], remote=mixed[:8])


def _svm_kfold(setup: Setup, folder: Path) -> Iterator[Target]:
    """nbgrader is timed on plain loops alone. The other ways make the same fits, and do more."""
    assignment = load_assignment(ROOT, "svm-kfold")
    ours, reference = Grader(assignment, folder), assignment.reference
    classes = {
        way: svm_kfold.students(reference, setup.numbers(year), searches)
        for year, (way, searches) in enumerate(svm_kfold.WAYS.items(), 1)
    }
    theirs = (_nbgrader(setup, _plain_loops(setup, assignment), folder),)
    one_of_each = tuple(searches[0] for searches in svm_kfold.WAYS.values())
    earlier = svm_kfold.students(reference, setup.numbers(0, 2 * len(classes)), one_of_each)
    cost_row(
        f"svm-kfold, {len(earlier)} students, two of each way", EMPTY, ours.grade(earlier).cost
    )
    for number, (way, notebooks) in enumerate(classes.items()):
        title, cache = f"svm-kfold, {way}", _after(len(earlier) + number * setup.size)
        yield _faster(title, cost_row(title, cache, ours.grade(notebooks).cost, theirs), 40)


def _shuffling(setup: Setup, folder: Path) -> Iterator[Target]:
    assignment = load_assignment(ROOT, "svm-kfold")
    ours, reference = Grader(assignment, folder), assignment.reference
    mixed = svm_kfold.students(reference, setup.numbers(2), shuffling=True)
    sample = _plain_loops(setup, assignment)
    theirs = _nbgrader(setup, sample, folder), _otter(setup, sample, folder)
    earlier = svm_kfold.students(reference, setup.numbers(0, 10))
    cost_row(f"svm-kfold, {len(earlier)} students", EMPTY, ours.grade(earlier).cost)
    title, cached = "svm-kfold, a tenth shuffle", ours.grade(mixed)
    yield _faster(title, cost_row(title, _after(len(earlier)), cached.cost, theirs), 8)
    # cross_val_score, and GridSearchCV with a crash.
    uncached = [mixed[2], mixed[7]]
    yield from _same_marks("svm-kfold", ours, cached, uncached=uncached, remote=mixed[1:11])


def _plain_loops(setup: Setup, assignment: Assignment) -> peers.Sample:
    numbers, searches = setup.numbers(1, (setup.sample + 1) // 2), svm_kfold.NEW_MODELS
    notebooks = svm_kfold.students(assignment.reference, numbers, searches)
    return peers.Sample(assignment, notebooks, svm_kfold.DONE, setup.size, True)


def _pytorch(setup: Setup, folder: Path) -> Iterator[Target]:
    assignment, notebooks = pytorch.write(folder / "course"), pytorch.students(setup.numbers(0))
    sample = peers.Sample(assignment, notebooks[: setup.sample], pytorch.DONE, setup.size, True)
    theirs = (_nbgrader(setup, sample, folder),)
    ratio = cost_row("pytorch", EMPTY, Grader(assignment, folder).grade(notebooks).cost, theirs)
    yield _faster("pytorch", ratio, 7)


def _memory(setup: Setup, folder: Path) -> Iterator[Target]:
    """Compare the peak with a large data file and with a tiny one, two notebooks at a time."""
    peaks = {}
    for megabytes in (0.1, LARGE_MEGABYTES):
        home = folder / f"{megabytes}-megabytes"
        ours = Grader(large_file.write(home / "course", megabytes), home)
        for year, cache in enumerate((EMPTY, _after(6))):
            notebooks = large_file.students(setup.numbers(year, 6))
            cost = ours.grade(notebooks, "--jobs=2", every=0.05).cost
            cost_row(f"a data file of {megabytes} MB, 6 students", cache, cost)
            peaks[megabytes, year] = cost.megabytes
    added = max(peaks[LARGE_MEGABYTES, year] - peaks[0.1, year] for year in range(2))
    ratio = added / 2 / LARGE_MEGABYTES
    asked = f"A {LARGE_MEGABYTES} MB file adds at most 1.5× its size for each running notebook"
    yield asked, f"{ratio:.2f}×", ratio <= 1.5


def _decisions(setup: Setup, folder: Path) -> Iterator[Target]:
    (few, quick), (many, slow) = decisions.measure_decisions().items()
    asked = f"A marker's decision with {many:,} students: at most 2× that with {few}"
    measured = f"{slow / quick:.2f}× ({1000 * slow:.0f} and {1000 * quick:.0f} ms)"
    yield asked, measured, slow <= 2 * quick
    _, wait, _ = decisions.measure_edit()
    asked = f"Another marker's wait while an item is edited among {many:,} students: under 1 s"
    yield asked, f"{wait:.2f} s", wait < 1


PARTS: dict[str, Callable[[Setup, Path], Iterator[Target]]] = {
    "one-cell": _one_cell,
    "everyday": _everyday,
    "svm-kfold": _svm_kfold,
    "pytorch": _pytorch,
    "own-settings": _own_settings,
    "shuffling": _shuffling,
    "memory": _memory,
    "decisions": _decisions,
    "serve": serving_parts.feedback,
    "rush": serving_parts.rush,
    "rough-rush": serving_parts.rough_rush,
}


def _after(students: int) -> str:
    return f"what {students} other students left"


def _nbgrader(setup: Setup, sample: peers.Sample, folder: Path) -> Cost:
    cost = peers.nbgrader(setup.programs, sample, folder / "nbgrader")
    cost_row(f"{sample.assignment.name}, nbgrader, scaled from {len(sample.notebooks)}", "", cost)
    return cost


def _otter(setup: Setup, sample: peers.Sample, folder: Path) -> Cost:
    """It gets one notebook: no target depends on it."""
    one = replace(sample, notebooks=sample.notebooks[:1])
    cost = peers.otter(setup.programs, one, folder / "otter")
    cost_row(f"{sample.assignment.name}, otter, scaled from 1", "", cost)
    return cost


def _same_marks(
    title: str, ours: Grader, cached: Graded, uncached: list[Notebook], remote: list[Notebook]
) -> Iterator[Target]:
    runs = {"with --no-cache": ours.grade(uncached, "--no-cache")}
    with two_workers() as address:
        runs["on two Dask workers"] = ours.grade(remote, "--scheduler", address)
    for where, graded in runs.items():
        same, count = graded.agrees_with(cached), len(graded.outcomes)
        yield f"{title}: the same marks and words {where}", f"{same} of {count}", same == count


def _faster(title: str, ratio: float, target: int) -> Target:
    return f"{title}: at least {target}× nbgrader", f"{ratio:.1f}×", ratio >= target


def _scaling(title: str, small: Cost, large: Cost) -> Iterator[Target]:
    for what, ratio, most in (
        ("time", large.wall / small.wall, 11),
        ("memory", large.megabytes / small.megabytes, 1.3),
    ):
        yield f"{title}: at most {most}× the {what}", f"{ratio:.2f}×", ratio <= most
