"""Writing the count of slip days into a term's reports, whenever it may have changed."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from grader.errors import GraderError, some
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
    return list(whole.values()), _recount(Term(course, frozenset(whole.values())))


@contextmanager
def slip_days_kept_current(
    assignment: Assignment, out: Path, tell: Callable[[str], None]
) -> Iterator[None]:
    """Around a run of grading: count the term's slip days again once the run has ended."""
    course, out = assignment.course.resolve(), out.resolve()
    before = term_of(out)
    term = Term(course, before.folders if before else frozenset([out]))
    had_allowance = bool(before and before.noted_allowance)
    # A container is given a bare copy of the course, and the command outside it does the count.
    is_copy = had_allowance and not term.allowance and term != before
    if is_copy or not (before or assignment.settings.deadline):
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
        return _recount(term, just_graded=out)
    except GraderError as error:
        return _left_uncounted(term, out, error)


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
        f"Late work waits for slip days to be counted: {some(waiting, _LISTED)}. "
        f"{HOW_TO_COUNT}\n{cause}"
    ]


def _recount(term: Term, just_graded: Path | None = None) -> list[str]:
    """Bring every report up to date, and say which penalties that changed."""
    spending = term.spending()
    term.save(term.folders)
    lines = []
    for name, folder in sorted(by_assignment(term.folders).items()):
        outdated = {
            each.student.id: (each.late, late)
            for each in hand_ins(folder)
            if each.late and (late := spending.get((name, each.student.id))) and late != each.late
        }
        _write(folder, {student: new for student, (_, new) in outdated.items()})
        changed = {
            student: (old, new)
            for student, (old, new) in outdated.items()
            if old.fraction != new.fraction
        }
        if changed:
            lines.append(_in_words(folder, changed, may_be_out=folder != just_graded))
    return lines


def _write(folder: Path, late: Mapping[str, Lateness]) -> None:
    def change(report: Report) -> Report:
        return with_lateness(report, late[report.student.id])

    if late:
        Results(folder).amend(late, change)


def _in_words(
    folder: Path, changed: Mapping[str, tuple[Lateness, Lateness]], may_be_out: bool
) -> str:
    who = (
        f"{student} ({number(100 * old.fraction)}% to {number(100 * new.fraction)}%)"
        for student, (old, new) in changed.items()
    )
    text = f"Slip days changed the late penalty in {shown(folder)} for {some(who, _LISTED)}."
    # What waited for its first count could not be exported.
    waited = all(old.slip_days and old.slip_days.left is None for old, _ in changed.values())
    if may_be_out and not waited:
        text += " If those marks have gone out, export or push them again."
    return text
