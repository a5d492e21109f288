"""Format marks, and escape students' text for spreadsheets and terminals."""

import re

from grader.model.report import ManualMark, Question

STATUS_WORDS = {
    "graded": "graded",
    "needs_review": "needs review",
    "unreadable": "unreadable",
    "missing": "missing",
    "error": "grader error",
    "excused": "excused",
}

# C0 and C1 controls but tab and newline, direction overrides, and lone surrogates.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")


def spreadsheet_text(text: str) -> str:
    """A cell that a spreadsheet shows, and does not evaluate."""
    return f"'{text}" if _FORMULA.match(text) else text


def visible_text(text: str) -> str:
    """The text with its control characters spelled out, as in `\\x1b`."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


def unicode_text(text: str) -> str:
    """Text that UTF-8 can hold. File names and Python strings may have lone surrogates."""
    return text.encode(errors="replace").decode()


def number(value: float | None) -> str:
    """A mark as people write it: 4, 4.5, or nothing."""
    return "" if value is None else f"{value:.4f}".rstrip("0").rstrip(".")


def so_far(question: Question) -> str:
    """Say what a question has earned, and how much of it waits for a person."""
    waiting = f"{number(question.waiting)} to be marked"
    if all(check.outcome == "pending" for check in question.checks):
        return f"{number(question.points)} to be marked"
    return f"{number(question.score)} of {number(question.points)} so far, {waiting}"


def marked_by(question: Question, ruling: ManualMark) -> str:
    """Say what part a person had in a mark."""
    computed = "" if question.written or ruling.computed is None else number(ruling.computed)
    instead = f", in place of the computed {computed}" if computed else ""
    stale = ", for an earlier version of this submission" if ruling.stale else ""
    if computed and ruling.computed == question.score:
        lead, instead = "Confirmed by a person", ""
    else:
        lead = "Marked by a person"
    lead += " for all who gave this answer" * ruling.by_group
    return f"{lead}{' for all who made this mistake' * ruling.by_rubric}{instead}{stale}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def duration(seconds: float) -> str:
    """Such as "2 days 3 hours". In whole minutes, as the late policy counts them."""
    hours, minutes = divmod(max(int(seconds // 60), 1), 60)
    days, hours = divmod(hours, 24)
    parts = ((days, "day"), (hours, "hour"), (minutes, "minute"))
    return " ".join(counted(count, unit) for count, unit in parts if count)


def figure(value: float) -> str:
    """Write what an open-ended task has scored, to four significant digits."""
    return f"{value:.4g}"
