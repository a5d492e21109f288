"""What a student is told about their slip days."""

from grader.model.report import Report
from grader.render.text import counted


def slip_days_in_words(report: Report) -> str:
    """Say what was spent on this work and what is left. Empty where there is nothing to say."""
    days = report.late.slip_days if report.late else None
    if days is None or days.left is None:
        return ""
    if days.spent:
        verb = "was" if days.spent == 1 else "were"
        spent = counted(days.spent, "slip day")
        text = f"{spent} {verb} spent on it, which leaves {days.left} of {days.allowance}."
    elif days.left:
        text = (
            "No slip day was spent on it, since that would not have lowered the penalty. "
            f"That leaves {days.left} of {days.allowance}."
        )
    else:
        text = f"The allowance of {counted(days.allowance, 'slip day')} was spent on earlier work."
    if report.student.group:  # An LMS may show one member's page to the whole group.
        name = report.student.name or report.student.id
        text += f" This count is for {name}: each member of a group has their own."
    return text
