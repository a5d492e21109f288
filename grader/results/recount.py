"""Writing the count of slip days into a term's reports, whenever it may have changed."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from grader.errors import GraderError
from grader.intake.names import some
from grader.model.assignment import Assignment, assignment_names
from grader.model.course import course_settings
from grader.model.report import Lateness, Report
from grader.render.text import number
from grader.results.folder import Results
from grader.results.slip_days import uncounted, with_lateness
from grader.results.term import HOW_TO_COUNT, Term, by_assignment, hand_ins, shown, term_of

_LISTED = 20


def join(course: Path, folders: Sequence[Path]) -> tuple[list[Path], list[str]]:
    """Make these folders one term and count its slip days. Gives its folders, and what changed.

    An assignment that is not among them keeps the folder that it had in their term.
    """
    before = list(filter(None, map(term_of, folders)))
    if not (course_settings(course).slip_days or any(each.noted_allowance for each in before)):
        return list(folders), []
    linked = {each for term in before for each in term.folders} - {*folders}
    given = by_assignment(folders)
    kept = [each for each in sorted(linked) if given.keys().isdisjoint(by_assignment([each]))]
    whole = by_assignment([*folders, *kept])
    if strangers := sorted(whole.keys() - set(assignment_names(course))):
        raise GraderError(
            f"{course} has no assignment {some(strangers)}, so it cannot say how slip days are "
            "spent there. Leave those results out, or name their course with --course DIR."
        )
    changes = _recount(Term(course, frozenset(whole.values())))
    return list(whole.values()), [_to_export_again(*each) for each in changes.items()]


@contextmanager
def slip_days_kept_current(
    assignment: Assignment, out: Path, tell: Callable[[str], None]
) -> Iterator[None]:
    """Around a run of grading: count the term's slip days again once the run has ended."""
    course, out = assignment.course.resolve(), out.resolve()
    before = term_of(out)
    term = Term(course, before.folders if before else frozenset([out]))
    had_allowance = bool(before and before.noted_allowance)
    deadline = assignment.settings.deadline
    # A container is given a bare copy of the course, and the command outside it does the count.
    is_copy = had_allowance and not term.allowance and term != before
    if is_copy or not (before or (deadline and deadline.takes_slip_days)):
        yield
        return
    if term.allowance and not before:
        term.save([out])  # First, so that what a killed run leaves cannot be exported uncounted.
    try:
        yield
    finally:
        if any(each.assignment == assignment.name for each in hand_ins(out, skip_damaged=True)):
            term.save([out])
            if term.allowance or had_allowance:
                for line in _after_grading(term, out):
                    tell(f"\n{line}")


def _after_grading(term: Term, out: Path) -> list[str]:
    try:
        term.require_whole()
        changes = _recount(term)
    except GraderError as error:
        return _left_uncounted(term, out, error)
    lines = [_to_export_again(folder, each) for folder, each in changes.items() if folder != out]
    if out in changes:
        own = some(changes[out], _LISTED)
        lines.insert(0, f"Slip days then changed the late penalty for {own}.")
    return lines


def _left_uncounted(term: Term, out: Path, cause: GraderError) -> list[str]:
    late = {
        each.student.id: uncounted(each.late, term.allowance)
        for each in hand_ins(out, skip_damaged=True)
        if each.late
    }
    _write(out, late)
    if not (waiting := [student for student, each in late.items() if each.slip_days]):
        return [f"{cause} {HOW_TO_COUNT}"]
    return [
        f"Late work waits for slip days to be counted: {some(waiting, _LISTED)}. {cause} "
        f"{HOW_TO_COUNT}"
    ]


def _recount(term: Term) -> dict[Path, list[str]]:
    """Bring every report up to date. Gives each folder's changed penalties, in words."""
    spending = term.spending()
    term.save(term.folders)
    changes: dict[Path, list[str]] = {}
    for name, folder in sorted(by_assignment(term.folders).items()):
        outdated = {}
        for each in hand_ins(folder):
            late = spending.get((name, each.student.id))
            if each.late and late and late != each.late:
                outdated[each.student.id] = late
                if late.fraction != each.late.fraction:
                    change = f"{_percent(each.late)} to {_percent(late)}"
                    changes.setdefault(folder, []).append(f"{each.student.id} ({change})")
        _write(folder, outdated)
    return changes


def _write(folder: Path, late: Mapping[str, Lateness]) -> None:
    def change(report: Report) -> Report:
        return with_lateness(report, late[report.student.id])

    if late:
        Results(folder).amend(late, change)


def _to_export_again(folder: Path, changes: Sequence[str]) -> str:
    return (
        f"Slip days changed the late penalty in {shown(folder)} for {some(changes, _LISTED)}. "
        "If those marks have gone out, export or push them again."
    )


def _percent(late: Lateness) -> str:
    return f"{number(100 * late.fraction)}%"
