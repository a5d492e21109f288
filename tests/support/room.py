"""Marking notebooks in this process, against an assignment that a test spells out."""

import contextlib
import textwrap
from pathlib import Path

from grader.cache.store import Cache
from grader.grading.engine import open_engine
from grader.grading.pipeline import grade_submission
from grader.grading.prepare import prepare
from grader.model.assignment import Assignment
from grader.model.settings import Settings
from grader.model.submission import submission_of
from grader.notebook.file import Cell, Notebook
from grader.notebook.regions import fill
from grader.sandbox.launch import Launcher
from grader.sandbox.sandbox import Sandbox

HEADER = "import numpy as np\nimport pytest\nfrom grader import *\n"


def region(number, code):
    return (
        f"# TODO (Question {number})\n{textwrap.dedent(code).strip()}\n# /TODO (Question {number})"
    )


def assignment_of(cells, checks, data=None, draw=None):
    """`checks` is the text of one public file, or files by name."""
    files = {"test_public.py": checks} if isinstance(checks, str) else checks
    return Assignment(
        Path("course"),
        "trial",
        Settings("Trial", 555444333),
        Notebook(tuple(Cell("code", source) for source in cells)),
        {name: (HEADER + textwrap.dedent(text)).encode() for name, text in files.items()},
        data or {},
        draw and textwrap.dedent(draw).encode(),
    )


class Room:
    def __init__(self, stack, folder, modules=("sklearn",)):
        self.stack, self.cache = stack, Cache(folder)
        launcher = Launcher(folder, modules=modules)
        self.sandbox = stack.enter_context(Sandbox(launcher, confined=False))

    @contextlib.contextmanager
    def closing_its_engines(self):
        with contextlib.ExitStack() as self.stack:
            yield

    def engine(self, assignment, **options):
        options = {"for_a_class": True} | options
        return open_engine(assignment, cache=self.cache, sandbox=self.sandbox, **options)

    def marker(self, assignment, **options):
        """Gives a function from new code for regions, counted from 1, to a Report."""
        # The speed-ups are not first tried on the reference: `test_proof.py` is about that.
        prepared = prepare(assignment, self.sandbox, self.cache)
        engine = self.stack.enter_context(self.engine(prepared, strict=False))

        def mark(regions=None, edit=lambda cells: cells):
            bodies = {at - 1: textwrap.dedent(code) for at, code in (regions or {}).items()}
            cells = edit(list(fill(assignment.reference, bodies).cells))
            return grade_submission(
                engine, submission_of("synthetic", Notebook(tuple(cells))), **options
            )

        return mark


@contextlib.contextmanager
def open_room(folder):
    with contextlib.ExitStack() as stack:
        yield Room(stack, folder)


def marks(report):
    assert report.status != "error", report.diagnostics
    return [question.score for question in report.questions]


def said(report, question):
    checks = next(each for each in report.questions if each.id == question).checks
    return " ".join(f"{c.reason} {c.seen} {c.help} {c.note}" for c in checks)


def outcome(report):
    return marks(report), report.status


def then(*sources):
    return lambda cells: [*cells, *(Cell("code", source) for source in sources)]
