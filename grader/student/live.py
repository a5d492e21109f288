"""`grader.feedback`: show the public checks of a live notebook's answers."""

import atexit
import contextlib
import functools
import random
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from IPython.core.getipython import get_ipython
from msgspec.structs import replace

from grader.checks.suite import Suite
from grader.errors import GraderError
from grader.grading.reference import open_references
from grader.marking.outcome import MarkedNotebook
from grader.marking.prepared import PreparedAssignment
from grader.marking.report_builder import build_report, questions_of
from grader.model.report import ReviewReason
from grader.model.rubric import checks_folder_of, label_of
from grader.model.submission import Student
from grader.notebook.file import Notebook
from grader.notebook.regions import whole_question
from grader.render.public_result import PublicResult, render_card, render_text
from grader.student.checking import VERDICTS, decided, verdicts_of
from grader.student.live_judge import JudgedAnswer, LiveJudge
from grader.student.live_module import LoadedModules
from grader.student.public_checks import PublicChecks, find_folder, read_public_checks
from grader.student.watching import Watcher

_FOOTER = "Checked against your variables as they are now. `grader check` runs the whole notebook."


@functools.cache
def watcher() -> Watcher:
    """Give the one watcher of this kernel's cells."""
    return Watcher(get_ipython(), sys.stdout)


@functools.cache
def _modules_in(folder: Path) -> LoadedModules:
    modules = LoadedModules(folder)
    shell: Any = get_ipython()
    shell.events.register("post_run_cell", lambda result: modules.note_imports())
    return modules


@functools.cache
def _suite_of(name: str, files: tuple[tuple[str, bytes], ...]) -> Suite:
    """Keep the checks for the next call, since to collect them takes longer than to run them."""
    suite = Suite(dict(files), checks_folder_of(name))
    atexit.register(suite.close)
    return suite


def watch() -> None:
    """Begin to watch cells, if this is a notebook in a released folder."""
    with contextlib.suppress(GraderError):
        if get_ipython():
            _modules_in(find_folder(Path()))
            watcher()


def show_feedback(asked: object = None) -> None:
    """Show the public checks of a question, or of all. It raises nothing, so "Run all" goes on."""
    shell: Any = get_ipython()
    try:
        if shell is None:
            raise GraderError("`grader.feedback` is for a notebook. Here, use `grader check`.")
        result = _check_all(asked, shell)
    except GraderError as error:
        print(error, file=sys.stderr)
        return
    card = render_card(result, _FOOTER, pictures=True)
    verdicts = None if result.report.score is None else verdicts_of(result.report)
    shell.display_pub.publish(
        {"text/html": card, "text/plain": render_text(result)},
        {VERDICTS: msgspec.to_builtins(verdicts)},
    )


def _check_all(asked: object, shell: Any) -> PublicResult:
    """Check each question that is asked about. "All" leaves out those of other notebooks."""
    folder = find_folder(Path(), Path(shell.starting_dir))
    public_checks = read_public_checks(folder)
    prepared, results = public_checks.prepared, []
    questions = _ids_of(asked, prepared)
    stale = [
        ReviewReason(_stale(name), code="stale-module") for name in _modules_in(folder).stale()
    ]
    suite = _suite_of(prepared.name, tuple(prepared.check_files.items()))
    with (
        watcher().paused(),
        _random_state_kept(),
        open_references(prepared, sandbox=None, cache=None, suite=suite) as (reference,),
    ):
        judge = LiveJudge(prepared, reference, folder, shell, watcher())
        for question in questions:
            answers = sorted({check.regions for check in questions_of(prepared)[question]})
            if asked is not None or judge.is_here(answers[0]):
                # Asked about alone, its answer may be the cell that ran last.
                judged = [judge.judge(each, may_be_last=len(questions) == 1) for each in answers]
                results.append(_result_of(public_checks, question, judged))
    result = _joined(results)
    return replace(result, warnings=(*stale, *result.warnings))


def _stale(module: str) -> str:
    return (
        f"`{module}` is newer than the one that this notebook has imported, so its cells still run "
        "the old code. Restart the kernel, and run all cells."
    )


def _ids_of(asked: object, prepared: PreparedAssignment) -> list[str]:
    """Give the ids that "q1a", "1A" or "Question 1a" stands for. "1" stands for all its parts."""

    def plain(name: object) -> str:
        return re.sub(r"^(question\s*|q(?=\d))", "", str(name).strip().lower())

    known = list(questions_of(prepared))
    if asked is None:
        return known
    exact = [name for name in known if plain(name) == plain(asked)]
    if found := exact or [name for name in known if whole_question(plain(name)) == plain(asked)]:
        return found
    raise GraderError(f"There is no question {asked!r}. Use one of: {', '.join(known)}.")


@contextlib.contextmanager
def _random_state_kept() -> Iterator[None]:
    """Keep the checks' calls from changing the random numbers that later cells get."""
    python, numpy = random.getstate(), np.random.get_state()
    try:
        yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)


def _result_of(
    public_checks: PublicChecks, question: str, answers: Sequence[JudgedAnswer]
) -> PublicResult:
    """Report on one question, as if the assignment had no other."""
    label, checks = label_of(question), questions_of(public_checks.prepared)[question]
    prepared = replace(public_checks.prepared, checks=tuple(checks))
    outcomes = {c: o for each in answers for c, o in each.outcomes.items() if c in checks}
    marked = MarkedNotebook(answers[-1].recording, outcomes)
    report = replace(build_report(prepared, Student(""), Notebook(()), marked), problems=())
    result = decided(PublicChecks(prepared, second_dataset=False), replace(report, source=label))
    is_withheld = any(each.withheld.intersection(checks) for each in answers)
    warnings = dict.fromkeys(warning for each in answers for warning in each.warnings if warning)
    return replace(
        result,
        # The warning says why, and that it can be mended.
        unchecked=tuple(u for u in result.unchecked if not (is_withheld and u.why == "undecided")),
        warnings=tuple(ReviewReason(f"{label}: {each}") for each in warnings),
    )


def _joined(results: Sequence[PublicResult]) -> PublicResult:
    """Make one result of those of several questions."""
    reports = [result.report for result in results]
    if unmarked := [result for result in results if result.report.score is None]:
        return unmarked[0]
    report = replace(
        reports[0],
        source=reports[0].source if len(reports) == 1 else "this notebook",
        score=round(sum(each.score or 0.0 for each in reports), 2),
        max_score=round(sum(each.max_score for each in reports), 2),
        questions=tuple(question for each in reports for question in each.questions),
    )
    return PublicResult(
        report,
        tuple(each for result in results for each in result.unchecked),
        tuple(each for result in results for each in result.warnings),
    )
