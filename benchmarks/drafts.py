"""How well unedited drafts mark the course's rubric cases.

`python -m benchmarks.drafts FOLDER [ASSIGNMENT...]` drafts each assignment into a course in FOLDER,
with its checks, cases and settings set aside, and grades its cases with the draft. An answer is
right if its case intends full marks. A draft that FOLDER already has is used again.
Drafting skips its last step, `verify`, whose mutants take far longer than all the cases.
"""

import contextlib
import shutil
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from unittest import mock

from grader.authoring.cases import Case, load_cases
from grader.authoring.drafting.drafter import draft_assignment
from grader.authoring.drafting.trial import Trial
from grader.checks.suite import Suite
from grader.grading.engine import open_engine
from grader.grading.pipeline import grade_submission
from grader.grading.placing import place_checks
from grader.grading.variants import for_variants
from grader.model.assignment import Assignment, load_assignment
from grader.model.report import Report
from grader.model.rubric import Check

COURSE = Path(__file__).parent.parent
SAME = "same verdict"


def measure_draft(name: str, folder: Path) -> Iterator[tuple[str, str]]:
    """Give, for each answer of each case, how the draft marked it, and a line about it."""
    original = load_assignment(COURSE, name)
    with contextlib.closing(Suite(original.check_files, original.checks_folder)) as suite:
        checks = [each for each in place_checks(suite.checks(), original) if not each.written]
    if not (folder / "autograder_tests" / name).is_dir():
        _draft(original, folder)
    with (
        open_engine(load_assignment(folder, name), trusted=True, for_a_class=True) as engine,
        for_variants(engine) as quick,
    ):
        for case in load_cases(original):
            report = grade_submission(quick, case.submission)
            for question in dict.fromkeys(check.question for check in checks):
                own = [check for check in checks if check.question == question]
                regions = {region for check in own for region in check.regions}
                drafted = {c.question for c in engine.assignment.checks if regions & {*c.regions}}
                outcome, reasons = _outcome(case, own, report, drafted)
                yield outcome, f"{name} {case.name} {question}: {reasons}"


def _draft(original: Assignment, folder: Path) -> None:
    name, aside = original.name, shutil.ignore_patterns("cases")
    for part in (f"solutions/{name}", f"data/{name}"):
        if (COURSE / part).is_dir():
            shutil.copytree(COURSE / part, folder / part, ignore=aside, dirs_exist_ok=True)
    # The seed stays, so that the fits on the hidden data are found in the cache.
    home = folder / "solutions" / name
    (home / "assignment.toml").write_text(f'title = "{name}"\nseed = {original.settings.seed}\n')
    with mock.patch.object(Trial, "verify"):
        draft_assignment(home, folder, None, None, 1, _no_progress, lambda text: None)


@contextlib.contextmanager
def _no_progress(title: str, total: int) -> Iterator[Callable[[], None]]:
    yield lambda: None


def _outcome(case: Case, own: list[Check], report: Report, drafted: set[str]) -> tuple[str, str]:
    """Compare the verdict that a case intends for one question with those of the `drafted` ones."""
    points = sum(check.points for check in own)
    is_right = case.table.marks.get(own[0].question, points) > points - 0.011
    questions = [each for each in report.questions if each.id in drafted]
    doubts = {each.question: each.reason for each in report.concerns if each.question in drafted}
    reasons = [check.reason for each in questions for check in each.checks if check.reason]
    # A question that has lost points for good settles the verdict, whatever another leaves open.
    is_wrong = any(not each.has_full_marks and each.id not in doubts for each in questions)
    if doubts and not is_wrong:
        outcome = f"{'right' if is_right else 'wrong'}, waits"
        outcome += " as intended" * (case.table.status == "needs_review" and not is_right)
    elif is_wrong != is_right:
        outcome = SAME
    elif is_right:
        outcome = "right, marked down" if any(each.score for each in questions) else "right, at 0"
    else:
        outcome = "wrong, full marks"
    return outcome, " ".join(dict.fromkeys([*reasons, *doubts.values()]))


def main(folder: Path, names: list[str]) -> None:
    counts = Counter[str]()
    for name in names or sorted(path.name for path in (COURSE / "solutions").iterdir()):
        for outcome, line in measure_draft(name, folder):
            counts[outcome] += 1
            if outcome != SAME:
                print(f"{outcome:24} {line}", flush=True)
    for outcome, count in counts.most_common():
        print(f"{count:5} of {counts.total()}  {count / counts.total():6.1%}  {outcome}")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), sys.argv[2:])
