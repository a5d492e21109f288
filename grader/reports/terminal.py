"""Reports and the close of a run, in the terminal."""

import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from grader.report import CheckResult, Question, Report
from grader.reports.text import STATUS_WORDS, counted, duration, number, visible_text

if TYPE_CHECKING:
    from grader.reports.rows import Row

_LISTED = 10
_OUTCOMES = {
    "passed": "green",
    "partial": "yellow",
    "failed": "red",
    "blocked": "yellow",
    "pending": "cyan",
    "error": "magenta",
}


def print_report(report: Report, console: Console) -> None:
    """The root cause, then the marks and hints. Nothing that is for the instructor alone."""
    labels: dict[str | None, str] = {each.id: each.label for each in report.questions}
    _say(console, report.title, "bold")
    for problem in report.problems:
        place = f"Cell {problem.cell}" + (f", line {problem.line}" if problem.line else "")
        console.print()
        _say(console, f"{place}: {problem.error}", "bold red")
        _say(console, problem.code.strip(), indent=4)
        if problem.blocked:
            blocked = ", ".join(labels.get(each, each) for each in problem.blocked)
            _say(console, f"This cost marks in {blocked}.", indent=2)
    if report.score is not None:
        console.print()
        for question in report.questions:
            _print_question(question, console)
    console.print()
    for concern in report.concerns:
        label = labels.get(concern.question)
        _say(console, f"{label}: {concern.reason}" if label else concern.reason, "yellow")
    _say(console, report.comment)
    if report.score is None:
        _say(console, f"No score: {STATUS_WORDS[report.status]}", "bold")
        return
    if report.late and report.penalty:
        _say(console, f"Late by {duration(report.late.seconds)}: {number(report.penalty)} off")
    waiting = " (a person has yet to look)" if report.status == "needs_review" else ""
    _say(console, f"Score: {number(report.score)} of {number(report.max_score)}{waiting}", "bold")


def print_summary(
    rows: Sequence["Row"],
    console: Console,
    folder: Path,
    earlier: Mapping[str, Sequence[str]],
    damaged: Sequence[str],
) -> None:
    """The close of a run. `earlier` says what became of earlier runs' students."""
    from grader.reports.overview import review_queue, totals

    whole = totals(rows)
    statuses = ", ".join(f"{n:,} {STATUS_WORDS[status]}" for status, n in whole.statuses.items())
    _say(console, counted(len(rows), "student") + (f": {statuses}" if rows else ""), "bold")
    if whole.scores:
        mean, median, most = map(number, (whole.mean, whole.median, whole.max_score))
        _say(console, f"Mean {mean}, median {median}, of {most}")
    for what, students in earlier.items():
        if students:
            _say(console, f"{what}: {_some(students, _LISTED)}", "yellow")

    queue = review_queue(rows)
    if queue:
        console.print()
        _say(console, f"Waiting for a person ({sum(row.queued for row in rows):,})", "bold yellow")
    for reason, members in queue[:_LISTED]:
        who = _some([row.id for row in members], 3)
        _say(console, " ".join(f"{who}: {reason}".split()), indent=2)
    if len(queue) > _LISTED:
        _say(console, f"and {counted(len(queue) - _LISTED, 'more reason')}", "dim", indent=2)
    for name in damaged:
        _say(console, f"{folder / name} is damaged or stray, and has no row.", "red")

    console.print()
    _say(console, f"Class     {folder / 'index.html'}")
    _say(console, f"Grades    {folder / 'grades.csv'}")
    _say(console, f"Feedback  {folder / 'feedback'}")
    if queue:
        _say(console, f"Review    grader review {shlex.quote(str(folder))}")


def _some(names: Sequence[str], most: int) -> str:
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def _print_question(question: Question, console: Console) -> None:
    ruling = question.ruling
    if not ruling and any(check.outcome == "pending" for check in question.checks):
        _say(console, f"{question.label}, {number(question.points)} to be marked", "bold cyan")
    else:
        score = question.score or 0.0
        colour = "green" if score >= question.points else "yellow" if score else "red"
        marks = f"{number(score)} of {number(question.points)}"
        _say(console, f"{question.label}, {marks}", f"bold {colour}")
    for check in question.checks:
        if not (ruling and check.outcome == "pending"):
            _print_check(check, console)
    if ruling:
        _say(console, f"Marked by a person. {ruling.comment}".strip(), "cyan", indent=2)


def _print_check(check: CheckResult, console: Console) -> None:
    _say(console, f"{check.outcome:<8} {check.title}", _OUTCOMES[check.outcome], indent=2)
    _say(console, check.reason, indent=11)
    _say(console, check.seen and f"Seen: {check.seen}", indent=11)
    _say(console, check.help and f"Try: {check.help}", indent=11)
    _say(console, check.note, "dim", indent=11)


def _say(console: Console, text: str, style: str = "", indent: int = 0) -> None:
    # A Text is never read as markup. Lines at the margin are not wrapped, so paths stay whole.
    line = Text(visible_text(text), style)
    if text and indent:
        console.print(Padding(line, (0, 0, 0, indent), expand=False))
    elif text:
        console.print(line, soft_wrap=True)
