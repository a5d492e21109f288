"""The way from a solved notebook to an assignment with checks."""

import contextlib
import dataclasses
import io
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from grader.authoring.drafting.answers import AnswerDrafter
from grader.authoring.drafting.claims import SAVED_INPUTS, DraftedQuestion, check_file, quoted
from grader.authoring.drafting.evidence import Evidence
from grader.authoring.drafting.questions import questions_of
from grader.authoring.drafting.source import read_source
from grader.authoring.drafting.trial import Trial
from grader.authoring.importing.trial import Progress
from grader.authoring.mutant_runs import LEAST_MUTANT_SECONDS
from grader.authoring.mutants import mutants_of
from grader.authoring.scaffold import (
    example_draw,
    name_after,
    new_seed,
    require_free_name,
    start_course,
)
from grader.errors import GraderError
from grader.files import Content, hold_files, write_files
from grader.grading.engine import Engine, open_engine
from grader.model.assignment import DRAW, Assignment, load_assignment
from grader.model.rubric import checks_folder_of
from grader.notebook.course_markers import OwnMarkers
from grader.notebook.file import Notebook
from grader.notebook.file_set import by_path, write_file
from grader.notebook.regions import HINT, find_regions

_NO_CHECKS_YET = b'from grader import written\ntest_all = written("all", "", points=0, whole=True)'
_DRAWN = (".csv", ".tsv", ".npy")


@dataclass
class Draft:
    """An assignment while it is drafted, and what the instructor is told of it."""

    name: str
    start: dict[str, Content]
    """The files that it started from, by their paths in a course."""
    is_new: bool
    questions: list[DraftedQuestion] = field(default_factory=list)
    saved_inputs: dict[str, np.ndarray] = field(default_factory=dict)
    added: dict[str, Content] = field(default_factory=dict)
    """Further files, and new versions of those that it started from."""
    notes: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    """What `verify` still objects to."""
    written: list[str] = field(default_factory=list)

    def files(self) -> dict[str, Content]:
        folder = checks_folder_of(self.name)
        names = "test_public.py", "test_hidden.py", SAVED_INPUTS
        for number in range(1, 100):
            if not any(f"{folder}/{name}" in self.start for name in names):
                break
            names = f"test_drafted_{number}.py", f"test_hidden_{number}.py", f"inputs_{number}.npz"
        public, hidden = (check_file(self.questions, each, names[2]) for each in (False, True))
        contents = public.encode(), hidden.encode(), self._saved(public + hidden)
        own = {f"{folder}/{n}": each for n, each in zip(names, contents, strict=True) if each}
        return self.start | self.added | own

    def _saved(self, checks: str) -> bytes:
        used = {key: each for key, each in self.saved_inputs.items() if quoted(key) in checks}
        np.savez(content := io.BytesIO(), **used)  # type: ignore[arg-type]
        return content.getvalue() if used else b""


def draft_assignment(
    source: Path,
    course: Path,
    name: str | None,
    markers: OwnMarkers,
    jobs: int,
    progress: Progress,
    tell: Callable[[str], None],
) -> Draft:
    """Write the draft into the course. If that raises `GraderError`, nothing was written."""
    draft = _start(source, course, name, markers)
    with (
        tempfile.TemporaryDirectory(prefix="grader-draft-") as scratch,
        _first_run(draft, source, Path(scratch).resolve(), tell) as (assignment, engine),
    ):
        _draft_questions(draft, assignment, engine, progress)
        _name_results_in_the_starter(draft, assignment)
        trial = Trial(
            draft.name, Path(scratch), engine, draft.files, draft.questions, jobs, progress
        )
        trial.drop_unsteady_checks()
        _add_a_draw(draft, assignment, trial, tell)
        trial.verify()
    draft.faults = trial.faults
    _accept(draft, trial.accepted_mutants)
    files = draft.files()
    new = {path: each for path, each in files.items() if draft.is_new or path not in draft.start}
    if not (course / "solutions").is_dir():
        start_course(course)
    write_files(course.resolve(), new)
    draft.written = list(new)
    return draft


def _start(source: Path, course: Path, name: str | None, markers: OwnMarkers) -> Draft:
    """Read a new assignment's source, or else the files of one that the course has."""
    home = course / "solutions" / source.name
    if source.name and home.is_dir() and (not source.exists() or source.samefile(home)):
        folders = (
            course / each / source.name for each in ("solutions", "autograder_tests", "data")
        )
        paths = {p.relative_to(course).as_posix(): p for each in folders for p in each.rglob("*")}
        own = {n: p for n, p in paths.items() if p.is_file() and "/cases/" not in n}
        return Draft(source.name, hold_files(own), is_new=False)
    if not source.exists():
        raise GraderError(f"{source} is no notebook, no folder and no assignment of this course.")
    name = name_after(source) if name is None else name
    require_free_name(course, name, "Give another --name")
    files, notes = read_source(source, name, markers)
    settings = f"title = {quoted(name)}\n\n# Of the hidden data and inputs.\nseed = {new_seed()}\n"
    settings += f"markers = [{', '.join(map(quoted, markers))}]\n" if markers else ""
    files[f"solutions/{name}/assignment.toml"] = settings.encode()
    return Draft(name, files, is_new=True, notes=notes)


@contextlib.contextmanager
def _first_run(
    draft: Draft, source: Path, scratch: Path, tell: Callable[[str], None]
) -> Iterator[tuple[Assignment, Engine]]:
    """Run the reference with all its variables kept, and keep it alive for experiments."""
    placeholder = {f"{checks_folder_of(draft.name)}/test_no_checks_yet.py": _NO_CHECKS_YET}
    write_files(scratch / "first", draft.start | placeholder)
    with contextlib.ExitStack() as stack:
        try:
            assignment = load_assignment(scratch / "first", draft.name)
            opening = open_engine(assignment, strict=False, other_code=(), tell=tell)
            first = stack.enter_context(opening)
        except GraderError as error:
            raise GraderError(_about_the_source(str(error), draft, source)) from None
        # An experiment may never end. The reference's process gets four times this.
        seconds = max(LEAST_MUTANT_SECONDS / 4, first.assignment.reference_runs[0].seconds)
        prepared = replace(first.assignment, call_seconds=seconds)
        with open_engine(
            prepared, cache=first.cache, sandbox=first.sandbox, strict=False
        ) as engine:
            yield assignment, engine


def _about_the_source(message: str, draft: Draft, source: Path) -> str:
    """Have a message name the instructor's own files, as the assignment's do not exist yet."""
    if draft.is_new:
        home, folder = f"solutions/{draft.name}", source if source.is_dir() else source.parent
        message = message.replace(f"{home}/{draft.name}.ipynb", str(source))
        message = message.replace(home, str(folder)).replace(f"data/{draft.name}", str(folder))
    return f"Nothing was written. {message}"


def _draft_questions(
    draft: Draft, assignment: Assignment, engine: Engine, progress: Progress
) -> None:
    checks = [check for check in engine.assignment.checks if not check.whole]
    checked, ids = {r for check in checks for r in check.regions}, {c.question for c in checks}
    questions = [
        dataclasses.replace(each, id=f"{each.id}_drafted", needs_positions=True)
        if each.id in ids
        else each
        for each in questions_of(assignment.reference)
        if checked.isdisjoint(each.positions)
    ]
    if not questions:
        raise GraderError(f"Every region of {draft.name} has a check already.")
    with progress(f"Drafting {draft.name}", len(questions)) as advance:
        drafter = AnswerDrafter(Evidence(engine), questions, mutants_of(assignment.reference))
        for question in questions:
            draft.questions.append(drafter.draft(question))
            advance()
    draft.saved_inputs = drafter.speller.saved


def _name_results_in_the_starter(draft: Draft, assignment: Assignment) -> None:
    """Put each name that the task does not give into its region's opening line."""
    cells, regions = list(assignment.reference.cells), find_regions(assignment.reference)
    for drafted in (each for each in draft.questions if each.new_names):
        names = ", ".join(f"`{name}`" for name in drafted.new_names)
        if not draft.is_new:
            drafted.notes.append(f"Name {names} in the task.")
            continue
        region = regions[drafted.question.positions[0]]
        lines = cells[region.cell - 1].source.split("\n")
        hint = " ".join(filter(None, [region.hint, f"Define {names}."]))
        lines[region.opening] = f"{region.indent}# TODO (Question {region.number}){HINT}{hint}"
        cells[region.cell - 1] = replace(cells[region.cell - 1], source="\n".join(lines))
        drafted.notes.append(f"The task does not name {names}, so the starter now does.")
    before = by_path(assignment.reference, draft.name)
    for path, notebook in by_path(Notebook(tuple(cells)), draft.name).items():
        if notebook != before[path]:
            draft.added[f"solutions/{draft.name}/{path}"] = write_file(path, notebook)


def _add_a_draw(
    draft: Draft, assignment: Assignment, trial: Trial, tell: Callable[[str], None]
) -> None:
    path = f"data/{draft.name}/{DRAW}"
    if assignment.draw is None and any(name.endswith(_DRAWN) for name in assignment.data):
        tell("Trying hidden data")
        draft.added[path] = example_draw()
        if fault := trial.fault_of_the_draw():
            del draft.added[path]
            draft.notes.append(f"There is no {DRAW}: with rows drawn again, {fault}.")


def _accept(draft: Draft, mutants: list[str]) -> None:
    """List the surviving mutants in assignment.toml or, if that is the instructor's, in a note."""
    if not mutants:
        return
    path = f"solutions/{draft.name}/assignment.toml"
    listed = "\n".join(["accepted_mutants = [", *(f"    {quoted(m)}," for m in mutants), "]"])
    if draft.is_new:
        why = (
            "# No check notices these changes. Add one for each that matters, and remove its line."
        )
        draft.added[path] = bytes(draft.start[path]) + f"\n{why}\n{listed}\n".encode()
    else:
        draft.faults.append(f"No check notices these. Tighten one, or put in {path}:\n{listed}")
