"""The way from another tool's assignment to one of ours."""

import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

from grader.authoring.importing.already_public import allow_what_was_public
from grader.authoring.importing.autotests import expand_autotests
from grader.authoring.importing.check_files import check_files
from grader.authoring.importing.draft import Draft, OldTest
from grader.authoring.importing.faults import require_working_solution
from grader.authoring.importing.from_nbgrader import (
    has_nbgraders_metadata,
    is_for_nbgrader,
    read_nbgrader,
)
from grader.authoring.importing.from_otter import is_for_otter, read_otter
from grader.authoring.importing.layout import Allowances, assignment_files
from grader.authoring.importing.nose_tools import add_nose_stand_in
from grader.authoring.importing.source import read_cells
from grader.authoring.importing.translation import Translation
from grader.authoring.importing.trial import Progress, Trial
from grader.authoring.scaffold import name_after, new_seed, require_free_name, start_course
from grader.cache.store import open_cache
from grader.errors import GraderError
from grader.files import write_files
from grader.grading.starting import imported_ahead, start_sandbox
from grader.notebook.file import Notebook
from grader.notebook.regions import find_regions, starter_of
from grader.notebook.statements import common_libraries

_SOURCES = "Name nbgrader's source/ASSIGNMENT folder, or an otter master notebook."


@dataclass(frozen=True)
class Imported:
    name: str
    files: list[str]
    draft: Draft
    tests: list[Translation]
    allowances: Allowances
    faults: list[str]
    """What the instructor must mend before the assignment can be used."""

    @property
    def points(self) -> float:
        manual = (each for notebook in self.draft.notebooks for each in notebook.manual)
        return sum(each.test.points for each in self.tests) + sum(each.points for each in manual)


def points_line(source: float, ours: float) -> str:
    return f"Points: {round(source, 2):g} in the source, {round(ours, 2):g} here."


def import_assignment(
    source: Path, course: Path, name: str | None, jobs: int, progress: Progress
) -> Imported:
    """Write `source` into the course. If that raises `GraderError`, nothing was written."""
    draft = read_draft(source)
    name, seed = name_after(source) if name is None else name, new_seed()
    require_free_name(course, name, "Give another --name")
    cells = (cell for each in draft.notebooks for cell in starter_of(each.reference).cells)
    code = (c.source for each in draft.notebooks for c in each.reference.cells if c.kind == "code")
    modules = imported_ahead(Notebook(tuple(cells)), draft.data, common_libraries(code), ())
    with (
        tempfile.TemporaryDirectory(prefix="grader-import-") as scratch,
        open_cache() as cache,
        start_sandbox(modules, cache) as starting,
    ):
        trial = Trial(name, seed, draft, Path(scratch).resolve(), cache, starting.tested())
        try:
            tests = _working_tests(source, trial, progress)
        except GraderError as error:
            ending = f"Nothing was written. {points_line(draft.points, 0)}"
            raise GraderError(f"{error}\n{ending}") from None
        manual = [question for notebook in draft.notebooks for question in notebook.manual]
        checks = allow_what_was_public(draft, check_files(tests, manual))
        allowances, faults = trial.verify(checks, jobs, progress)
    files = assignment_files(name, seed, draft, checks, allowances)
    if not (course / "solutions").is_dir():
        start_course(course)
    write_files(course.resolve(), files)
    return Imported(name, list(files), draft, tests, allowances, [*draft.faults, *faults])


def _working_tests(source: Path, trial: Trial, progress: Progress) -> list[Translation]:
    """Run the solution, and give the tests that it passes."""
    draft = trial.draft
    with progress("Running the solution and its tests", len(draft.notebooks) + 1) as advance:
        for notebook in draft.notebooks:
            expand_autotests(notebook, draft, trial.sandbox)
            require_working_solution(notebook, draft, trial.sandbox)
            advance()
        tests = trial.translate_tests()
        advance()
    if not tests and any(notebook.tests for notebook in draft.notebooks):
        fault = f"{source} passes none of its own tests. Name the copy with the solutions in it."
        raise GraderError("\n".join([fault, *draft.errors[:1], *draft.faults[:1]]))
    for each in (each for each in tests if each.inside_because):
        name = ": ".join(filter(None, [each.test.file, each.test.name]))
        draft.remark(f"{name} runs in the student's process: {each.inside_because}.")
    return tests


def _add_practice_checks(source: Path, draft: Draft) -> None:
    """Give an assignment with nothing to mark a check, for no points, that each answer runs."""
    for notebook in draft.notebooks:
        regions = find_regions(notebook.reference)
        for number, cell in {
            each.number: each.cell for each in regions if not each.written
        }.items():
            question = f"q{number}" if number[0].isdigit() else number
            file = notebook.file if len(draft.notebooks) > 1 else ""
            test = OldTest(question, "The answer runs", "pass", 0, False, cell, question, file)
            notebook.tests.append(test)
    if not any(notebook.tests for notebook in draft.notebooks):
        raise GraderError(f"{source} has no code to answer and no points. Give a question some.")


def _in_natural_order(path: Path) -> str:
    """Sort `part2` before `part10`."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), path.name)


def read_draft(source: Path) -> Draft:
    """Read an assignment of either tool's. Raises `GraderError`."""
    if not source.exists():
        raise GraderError(f"{source} does not exist. {_SOURCES}")
    paths = (
        sorted(source.glob("[!.]*.ipynb"), key=_in_natural_order) if source.is_dir() else [source]
    )
    notebooks = {path: read_cells(path) for path in paths}
    otters = [path for path, cells in notebooks.items() if is_for_otter(cells)]
    nbgraders = [path for path, cells in notebooks.items() if is_for_nbgrader(cells)]
    if source.is_dir() and any(map(has_nbgraders_metadata, notebooks.values())):
        otters = []  # A course that has changed tools may have left the other's marks behind.
    if len(otters) > 1:
        raise GraderError(f"{source} holds several otter notebooks. Name one, such as {otters[0]}.")
    if not (otters or nbgraders):
        raise GraderError(
            f"{source} has no notebook with nbgrader's cell metadata or otter's "
            f"`# BEGIN QUESTION` cells. {_SOURCES}"
        )
    folder = source if source.is_dir() else source.parent
    draft = read_otter(otters[0]) if otters else read_nbgrader(folder, nbgraders)
    if not any(find_regions(each.reference, each.where) for each in draft.notebooks):
        raise GraderError(f"{source} marks no solution. It may be the students' copy. {_SOURCES}")
    if not any(notebook.tests or notebook.manual for notebook in draft.notebooks):
        _add_practice_checks(source, draft)
    add_nose_stand_in(draft)
    return draft
