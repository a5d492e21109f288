"""Print a report in the terminal."""

from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from grader.model.report import CheckResult, Question, Report
from grader.render.text import STATUS_WORDS, duration, figure, number, so_far, visible_text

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
    say(console, report.title, "bold")
    for problem in report.problems:
        console.print()
        say(console, f"{problem.place}: {problem.error}", "bold red")
        say(console, problem.code.strip(), indent=4)
        if problem.blocked:
            blocked = ", ".join(labels.get(each, each) for each in problem.blocked)
            say(console, f"This cost marks in {blocked}.", indent=2)
    if report.score is not None:
        console.print()
        for question in report.questions:
            _print_question(question, console)
    console.print()
    for concern in report.concerns:
        label = labels.get(concern.question)
        say(console, f"{label}: {concern.reason}" if label else concern.reason, "yellow")
    say(console, report.comment)
    if report.score is None:
        say(console, f"No score: {STATUS_WORDS[report.status]}", "bold")
        return
    if report.late and report.penalty:
        say(console, f"Late by {duration(report.late.seconds)}: {number(report.penalty)} off")
    waiting = " (a person has yet to look)" if report.status == "needs_review" else ""
    say(console, f"Score: {number(report.score)} of {number(report.max_score)}{waiting}", "bold")


def _print_question(question: Question, console: Console) -> None:
    ruling = question.ruling
    if question.waiting:
        say(console, f"{question.label}, {so_far(question)}", "bold cyan")
    else:
        score = question.score or 0.0
        colour = "green" if score >= question.points else "yellow" if score else "red"
        marks = f"{number(score)} of {number(question.points)}"
        say(console, f"{question.label}, {marks}", f"bold {colour}")
    for check in question.final_checks:
        _print_check(check, console)
    if ruling:
        say(console, f"Marked by a person. {ruling.words}".strip(), "cyan", indent=2)


def _print_check(check: CheckResult, console: Console) -> None:
    say(console, f"{check.outcome:<8} {check.title}", _OUTCOMES[check.outcome], indent=2)
    if check.figure is not None and figure(check.figure) not in check.seen:
        say(console, f"Reached: {figure(check.figure)}", indent=11)
    say(console, check.reason, indent=11)
    say(console, check.seen and f"Seen: {check.seen}", indent=11)
    say(console, check.help and f"Try: {check.help}", indent=11)
    say(console, check.note, "dim", indent=11)


def say(console: Console, text: str, style: str = "", indent: int = 0) -> None:
    # A Text is never read as markup. Lines at the margin are not wrapped, so paths stay whole.
    line = Text(visible_text(text), style)
    if text and indent:
        console.print(Padding(line, (0, 0, 0, indent), expand=False))
    elif text:
        console.print(line, soft_wrap=True)
