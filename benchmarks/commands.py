"""What one person waits for: every command and marking page, on a small and a large input."""

import contextlib
import shutil
import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from benchmarks import many_questions, table
from benchmarks.courses import ROOT
from benchmarks.decisions import review_server, timed_request
from benchmarks.measure import measure
from benchmarks.table import Target
from grader.notebook.file import write_notebook

sys.path.append(str(ROOT / "tests/support"))
from stand_in_canvas import TOKEN, StandInCanvas

IRIS = "iris-regions"
TURNS = 7
"""The short iris-regions rows are medians of so many runs, made in turns."""
MOST_RUNS = {
    "check": 1 / 1.5,
    "grade one notebook": 1 / 1.5,
    "regrade with nothing to do": 1 / 8,
    "verify": 3,
    "second verify": 1,
}
"""The targets, as the most that each may take of the time of `nbconvert --execute`."""
QUESTIONS, DRAFTED, IMPORTED, STUDENTS = (2, 8), (1, 4), (1, 12), (10, 100)
PAGES = {
    "overview": "",
    "an answer": "mark?question=q1",
    "rubric": "rubric?question=q1",
    "groups": "groups?question=q1",
    "audit": "audit?question=q1",
    "class": "results/index.html",
}

Rows = Iterator[tuple[str, float]]
"""Titles, with seconds by the wall clock."""


class Terminal:
    """Runs commands in a folder, with a cache that is empty at first."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        own = {f"JUPYTER_{kind}_DIR": str(folder / "jupyter") for kind in ("CONFIG", "DATA")}
        self._environment = own | {
            "GRADER_CACHE": str(folder / "cache"),
            "CANVAS_TOKEN": TOKEN,
            "PYTHONPATH": str(ROOT),
        }

    def python(self, *arguments: object) -> float:
        return measure([sys.executable, "-m", *arguments], self.folder, self._environment).wall

    def grader(self, *arguments: object) -> float:
        return self.python("grader", *arguments)


def time_commands(setup: object, folder: Path) -> Iterator[Target]:
    terminal = Terminal(folder)
    yield from _against_nbconvert(terminal)
    table.heading("Command or page", "Small, large", "Small s", "Large s")
    for what, sizes, rows in (
        ("questions", QUESTIONS, _of_an_assignment),
        ("questions", DRAFTED, _of_draft),
        ("questions of three tests", IMPORTED, _of_import),
        ("students", STUDENTS, _of_a_class),
    ):
        small, large = (dict(rows(terminal, size)) for size in sizes)
        for title in small:
            inputs = f"{sizes[0]}, {sizes[1]} {what}"
            table.row(title, inputs, f"{small[title]:.3f}", f"{large[title]:.3f}")
    for title, *arguments in (
        ("--help",),
        ("init", "other"),
        ("new", "more", "--course", "other"),
    ):
        table.row(title, "", f"{terminal.grader(title, *arguments):.3f}", "")


def _against_nbconvert(terminal: Terminal) -> Iterator[Target]:
    notebook, course = ROOT / f"solutions/{IRIS}/{IRIS}.ipynb", ("--course", ROOT)
    took: defaultdict[str, list[float]] = defaultdict(list)
    for title in ("verify", "second verify"):
        took[title].append(terminal.grader("verify", IRIS, *course))
    terminal.grader("release", IRIS, *course, "--out", IRIS)
    own = shutil.copy(notebook, terminal.folder / IRIS)
    # Nothing is timed that happens once: a new kernel's caches, and the model answers.
    execute = "nbconvert", "--execute", "--to=notebook", "--output-dir=executed", own
    terminal.python(*execute)
    terminal.grader("grade", IRIS, own, *course, "--out", "iris-first")
    for turn in range(TURNS):
        grade = "grade", IRIS, own, *course, "--out", f"iris-{turn}"
        took["nbconvert --execute"].append(terminal.python(*execute))
        took["check"].append(terminal.grader("check", own))
        took["grade one notebook"].append(terminal.grader(*grade))
        took["regrade with nothing to do"].append(terminal.grader(*grade))
    seconds = {title: statistics.median(each) for title, each in took.items()}
    bare = seconds["nbconvert --execute"]
    table.heading(IRIS, "Wall s", "Against nbconvert --execute")
    table.row("nbconvert --execute", f"{bare:.2f}", "")
    for title, most in MOST_RUNS.items():
        share = seconds[title] / bare
        table.row(title, f"{seconds[title]:.2f}", _in_words(share))
        yield f"{IRIS}, {title}: {_in_words(most)}, or better", _in_words(share), share <= most


def _in_words(share: float) -> str:
    return f"{1 / share:.2f}× as fast" if share < 1 else f"{share:.2f}× as long"


def _of_an_assignment(terminal: Terminal, questions: int) -> Rows:
    assignment = many_questions.write(terminal.folder / "course", questions)
    name, course = assignment.name, ("--course", assignment.course)
    yield "verify", terminal.grader("verify", name, *course)
    yield "second verify", terminal.grader("verify", name, *course)
    yield "release", terminal.grader("release", name, *course, "--out", name)
    own = shutil.copy(assignment.course / assignment.path_of(""), terminal.folder / name)
    yield "check", terminal.grader("check", own)
    yield "bundle", terminal.grader("bundle", "gradescope", name, *course)
    yield "demo", terminal.grader("demo", name, *course)


def _of_draft(terminal: Terminal, questions: int) -> Rows:
    source = terminal.folder / f"drafted-{questions}.ipynb"
    source.write_bytes(write_notebook(many_questions.solved(questions)))
    yield "draft", terminal.grader("draft", source, "--course", "course")


def _of_import(terminal: Terminal, questions: int) -> Rows:
    source = terminal.folder / f"imported-{questions}.ipynb"
    many_questions.write_for_otter(source, questions)
    yield "import", terminal.grader("import", source, "--course", "course")


def _of_a_class(terminal: Terminal, students: int) -> Rows:
    """A week's work, from Canvas and back. Its stand-in answers at once, which Canvas does not."""
    assignment = many_questions.write(terminal.folder / "course", QUESTIONS[0])
    pulled, out, course = f"pulled-{students}", f"results-{students}", ("--course", "course")
    with contextlib.closing(StandInCanvas(points_possible=float(QUESTIONS[0]))) as canvas:
        for number in range(students):
            work = write_notebook(many_questions.student(assignment, number))
            canvas.hand_in(canvas.enrol(f"Synthetic {number}"), {f"{assignment.name}.ipynb": work})
        yield "pull", terminal.grader("pull", canvas.address, "--out", pulled)
        for title in ("grade", "regrade with nothing to do"):
            yield title, terminal.grader("grade", assignment.name, pulled, *course, "--out", out)
        yield from _of_pages(terminal.folder / out)
        yield "save-decisions", terminal.grader("save-decisions", out, *course)
        for to, file in (("nbgrader", "grades.csv"), ("feedback", "feedback.zip")):
            export = "export", out, "--to", to, "--output", f"{students}-{file}"
            yield f"export --to {to}", terminal.grader(*export)
        yield "gradebook", terminal.grader("gradebook", out, *course, "--out", f"term-{students}")
        yield "push", terminal.grader("push", out, canvas.address, "--yes")


def _of_pages(results: Path) -> Rows:
    started = time.perf_counter()
    with review_server(results) as home:
        timed_request(home)
        yield "review, to its first page", time.perf_counter() - started
        for title, path in PAGES.items():
            yield (
                f"page: {title}",
                statistics.median(timed_request(home + path)[0] for _ in range(3)),
            )
