"""The Markdown cells that a feedback notebook adds to a student's own: marks and comments."""

from collections.abc import Iterator

from grader.model.report import CheckResult, Problem, Question, Report
from grader.notebook.places import place
from grader.notebook.returned import BOX_CLASS
from grader.render.inert_markdown import image, literal, prose
from grader.render.slip_days import slip_days_in_words
from grader.render.text import STATUS_WORDS, duration, figure, marked_by, number, so_far

_SIGNS = {"passed": "✓", "partial": "◐", "failed": "✗", "blocked": "–", "pending": "…"}
_UNBROKEN_SPACE = "\u00a0"
_NOT_FINAL = {
    "excused": "You are excused from this assignment",
    "missing": "Nothing was handed in",
    "unreadable": "This submission could not be read",
    "error": "Grading failed, through no fault of yours",
}


def opening(report: Report) -> str:
    """Give the first cell: the score, all that concerns the whole work, and a table of marks."""
    student = report.student
    group = " and group" if student.group and report.status != "missing" else ""
    if report.score is None:
        score = f"No score: {STATUS_WORDS[report.status]}"
    else:
        provisional = " (provisional)" if report.status == "needs_review" else ""
        score = f"{number(report.score)} of {number(report.max_score)}{provisional}"
    parts = [
        f"# {literal(report.title)}",
        f"Feedback for {literal(student.name or student.id)}{group}: **{score}**",
        *_not_final(report),
    ]
    if report.comment:
        parts.append(f"**Comment:** {prose(report.comment)}")
    if report.score is not None:
        parts += [*_lateness(report), _table(report)]
    if report.cells:
        parts.append(
            "Below is your work as it ran afresh from the top, with the marks after each answer. "
            "The number beside a code cell is its place in the file that you handed in."
        )
    return _box("info", *parts)


def marks_of(question: Question) -> str:
    parts = [f"### {literal(question.label)}: {_score(question)}"]
    shown: tuple[str, ...] = ()
    for check in question.final_checks:
        parts.append("<br>".join(_check(check, alone=len(question.checks) == 1)))
        if check.pictures and check.pictures != shown:
            parts.append("What your code drew:<br>" + " ".join(map(image, check.pictures)))
        shown = check.pictures
    if ruling := question.ruling:
        said = map(prose, filter(None, [*ruling.lines, ruling.comment]))
        parts.append("<br>".join([f"**{marked_by(question, ruling)}**", *said]))
    if question.waiting or question.score is None:
        return _box("info", *parts)
    full, some = question.score >= question.points, question.score > 0
    return _box("success" if full else "warning" if some else "danger", *parts)


def stopped(report: Report, problem: Problem) -> str:
    parts = [f"**Stopped at {literal(place(problem.file, problem.cell, problem.line))}**"]
    if problem.code:
        parts.append(f"<code>{literal(problem.code.strip())}</code>")
    parts.append(literal(problem.error))
    if labels := report.lost_to(problem):
        parts.append(f"This cost marks in {literal(', '.join(labels))}.")
    return _box("danger", "<br>".join(parts))


def _box(colour: str, *paragraphs: str) -> str:
    """Jupyter and nbconvert colour such a box. Other viewers show its text plainly."""
    # Jupyter's own orange on orange is hard to read.
    ink = ' style="color: #5c3a00; background-color: #fdf2d9"' if colour == "warning" else ""
    return "\n\n".join(
        [f'<div class="alert alert-{colour} {BOX_CLASS}"{ink}>', *paragraphs, "</div>"]
    )


def _not_final(report: Report) -> Iterator[str]:
    if report.concerns or report.status != "graded":
        lead = _NOT_FINAL.get(report.status, "A person will look at this, and the score may change")
        labels = {each.id: f"{each.label}: " for each in report.questions}
        reasons = (labels.get(each.question or "", "") + each.reason for each in report.concerns)
        yield "<br>".join([f"**{lead}.**", *map(prose, reasons)])


def _lateness(report: Report) -> Iterator[str]:
    if (late := report.late) is None or report.score is None:
        return
    cost = "Nothing is taken off."
    if report.penalty:
        cost = (
            f"Your answers earned {number(report.score + report.penalty)}, and "
            f"{number(report.penalty)} ({number(round(100 * late.fraction, 1))}%) is taken off."
        )
    due = f"It was due {late.due.strftime('%d %b %Y, %H:%M %Z').strip()}."
    words = filter(None, [due, literal(slip_days_in_words(report)), cost])
    yield f"**Late by {duration(late.seconds)}.** {' '.join(words)}"


def _table(report: Report) -> str:
    rows = ["| Question | Mark | Answer in |", "|:--|:--|:--|"]
    for question in report.questions:
        where = place(*report.place_of(question.cells[0])) if question.cells else ""
        rows.append(f"| {literal(question.label)} | {_score(question)} | {literal(where)} |")
    return "\n".join(rows)


def _score(question: Question) -> str:
    if question.score is None:
        return "no mark"
    if question.waiting:
        return so_far(question)
    return f"{number(question.score)} of {number(question.points)}"


def _check(check: CheckResult, alone: bool) -> Iterator[str]:
    earned = f"{number(check.score)} of {number(check.points)}"
    if check.outcome == "pending":
        earned = f"{number(check.points)} to be marked"
    title = f"{_SIGNS.get(check.outcome, '!')} <b>{prose(check.title)}</b>"
    yield title if alone else f"{title} ({earned})"
    if check.figure is not None and figure(check.figure) not in check.seen:
        yield f"*Reached:* {figure(check.figure)}"
    said = (("", check.reason), ("*Seen:* ", check.seen), ("*Try:* ", check.help), ("", check.note))
    for lead, text in said:
        if text is check.seen and "\n" in text:
            yield f"{lead}<br><code>{literal(text.replace(' ', _UNBROKEN_SPACE))}</code>"
        elif text:
            yield lead + prose(text)
