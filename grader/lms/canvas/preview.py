"""Describe a push before the instructor confirms it."""

from grader.lms.canvas.plan import Change, PushPlan
from grader.lms.canvas.summary import listed
from grader.render.text import counted, number


def preview(plan: PushPlan) -> list[str]:
    """List each change, then who is left alone and why, then what holds for all."""
    assignment = plan.setting.assignment
    possible = number(assignment.points_possible)
    pending = [change for change in plan.changes if not change.is_made]
    rows = sorted(row for change in pending for row in _rows(change))
    lines = [f'"{assignment.name}" at {plan.setting.address}, out of {possible}', ""]
    if rows:
        table = [("Student", "In Canvas", "New", "Feedback"), *rows]
        width = max(len(row[0]) for row in table)
        lines += [f"{who:<{width}}  {old:>9}  {new:>7}  {what}" for who, old, new, what in table]
        lines.append("")
    lines += left_alone(plan)
    if made := sum(len(change.members) for change in plan.changes if change.is_made):
        lines.append(f"Up to date in Canvas: {counted(made, 'student')}.")
    if not pending:
        return lines

    late = [label for change in pending if change.canvas_deducts for label in change.labels]
    lines += listed({"Sent without our late penalty, since Canvas takes off its own": late})
    excused = [label for change in pending if change.comment for label in change.excused]
    lines += listed({"These stay excused, but Canvas shows them their group's comment": excused})
    ours = number(pending[0].members[0].marks[0].max_score)
    if ours != possible:
        lines.append(f"Marks out of {ours} are scaled to Canvas's {possible}.")
    if not assignment.post_manually:
        lines.append("Students see their marks and feedback at once.")
    else:
        lines.append("Marks and feedback stay hidden until you post the grades in Canvas.")
        posted = [m.label for change in pending for m in change.members if m.submission.posted_at]
        lines += listed({"Posted already, so these see the change at once": posted})
    return lines


def left_alone(plan: PushPlan) -> list[str]:
    """Name everyone who is held, under the reason."""
    reasons: dict[str, list[str]] = {}
    for label, reason in sorted(plan.held.items()):
        grade = f" (has {plan.grades[label]})" if label in plan.grades else ""
        reasons.setdefault(f"Not sent, {reason}", []).append(label + grade)
    return listed(reasons)


def _rows(change: Change) -> list[tuple[str, str, str, str]]:
    if change.comment:
        feedback = "replaces our earlier comment" if change.outdated else "new comment"
    else:
        feedback = "our earlier comment is removed" if change.outdated else "there already"
    if change.group:
        feedback += ", for the group"
    return [
        (member.label, number(member.submission.entered_score) or "-", change.points, feedback)
        for member in change.members
    ]
