"""The benchmark's parts for `grader serve`."""

import statistics
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from benchmarks import everyday, many_questions, peers, serving
from benchmarks.table import Target, heading, row
from grader.notebook.file import write_notebook

if TYPE_CHECKING:
    from benchmarks.parts import Setup

EARLIER = 20
"""Classmates who have handed in before those who are timed."""
TIMED = 10
TIMED_BY_OTTER = 3


def feedback(setup: "Setup", folder: Path) -> Iterator[Target]:
    assignment = everyday.write(folder / "course")
    notebooks = everyday.students(setup.numbers(0, EARLIER + TIMED + TIMED_BY_OTTER))
    site, timed = serving.Site(assignment, len(notebooks), folder), range(EARLIER, EARLIER + TIMED)
    with site.running():
        first = serving.seconds_to_feedback(site, 0, notebooks[0])
        for student in range(1, EARLIER):
            site.hand_in(student, notebooks[student])
        ours = [serving.seconds_to_feedback(site, each, notebooks[each]) for each in timed]
        last = range(timed.stop, len(notebooks))
        by_command = [serving.seconds_by_command(site, each, notebooks[each]) for each in last]
    sample = notebooks[EARLIER : EARLIER + TIMED_BY_OTTER]
    theirs = peers.Sample(assignment, sample, everyday.DONE, 1, has_slips=True)
    otter = peers.otter(setup.programs, theirs, folder / "otter").wall
    heading("From hand-in to feedback, on an idle site", "Seconds", "Sooner than `otter run`")
    for title, seconds in {
        f"`otter run`, the mean of {TIMED_BY_OTTER}": otter,
        "The first of a class": first,
        f"After {EARLIER} classmates, the median of {TIMED}": statistics.median(ours),
        "The slowest of those": max(ours),
        "`grader submit`, with its own start": statistics.median(by_command),
    }.items():
        row(title, f"{seconds:.2f}", f"{otter / seconds:.1f}×")
    ratio = otter / statistics.median(ours)
    yield "serve: feedback at least 10× sooner than `otter run`", f"{ratio:.1f}×", ratio >= 10


def rush(setup: "Setup", folder: Path) -> Iterator[Target]:
    assignment = everyday.write(folder / "course")
    notebooks = everyday.students(setup.numbers(0, 10 * setup.size))
    site, size = serving.Site(assignment, len(notebooks), folder), len(notebooks)
    with site.running():
        done = serving.Rush(site, notebooks, mishaps=False)
    slow = statistics.quantiles(done.waits, n=100, method="inclusive")[98]
    stored = sum(file.stat().st_size for file in site.results.rglob("*") if file.is_file())
    heading(f"{size} hand-ins in a minute", "Measured")
    row("Seconds to a receipt: median", f"{statistics.median(done.waits):.2f}")
    row("Seconds to a receipt: 99th percentile", f"{slow:.2f}")
    row("Hand-ins not yet graded at the last receipt", str(done.backlog))
    row("Seconds until all have feedback", f"{done.seconds_to_all_feedback:.0f}")
    row("Seconds until all have marks", f"{done.seconds_to_all_marks:.0f}")
    row("Memory of the site and its runs, MB", f"{done.megabytes:.0f}")
    row("Disk for each student, kB", f"{stored / size / 1000:.0f}")
    yield "rush: 99% of receipts within a second", f"{slow:.2f} s", slow < 1 and done.backlog > 0


def rough_rush(setup: "Setup", folder: Path) -> Iterator[Target]:
    """Add two kills and failing writes. The class is graded twice, so its work is light."""
    assignment = many_questions.write(folder / "course", questions=4)
    notebooks = [many_questions.student(assignment, n) for n in range(10 * setup.size)]
    site, size = serving.Site(assignment, len(notebooks), folder), len(notebooks)
    with site.running():
        done = serving.Rush(site, notebooks, mishaps=True)
    (folder / "class").mkdir()
    for number, notebook in enumerate(notebooks):
        (folder / f"class/student{number}.ipynb").write_bytes(write_notebook(notebook))
    where = ["--out", folder / "graded", "--course", assignment.course]
    site.run("grade", assignment.name, folder / "class", *where)
    by_grade, by_site = (
        {each["student"]: each for each in rows}
        for rows in (serving.grades_in(folder / "graded"), site.grades())
    )
    kept = {each.receipt for each in site.stored()[0].values()}
    same = sum(
        receipt.attempt == 1 and receipt.receipt in kept and by_site[own] == by_grade[own]
        for receipt in done.receipts
        for own in [receipt.student]
    )
    yield "rough-rush: one mark each, equal to `grader grade`'s", f"{same} of {size}", same == size
