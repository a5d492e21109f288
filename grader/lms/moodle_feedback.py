"""The zip of feedback pages that Moodle hands out to their students."""

import io
import re
import zipfile

from grader.errors import some
from grader.intake.roster import Roster
from grader.lms.marks import FinalMark, with_rows
from grader.render.feedback_notebook import feedback_notebook
from grader.render.pages import render_feedback
from grader.results.folder import Results


def moodle_zip(
    results: Results,
    marks: list[FinalMark],
    ready: set[str],
    roster: Roster | None,
    notices: list[str],
) -> tuple[bytes, int]:
    """The zip, and the number of pages in it. An unreadable submission's page says why it is."""
    folders: dict[str, list[FinalMark]] = {}
    for mark in marks:
        # The download's own number: for a group's work Moodle wants the group's, not a member's.
        if folder := mark.student.ids.get("moodle_folder"):
            folders.setdefault(folder, []).append(mark)
    others = [mark for mark in marks if "moodle_folder" not in mark.student.ids]
    unknown, ungrouped = [], []
    for mark in with_rows(others, roster, notices) if roster else others:
        number = mark.student.ids.get("moodle")
        if number and (mark.student.group or (mark.row and mark.row.student.group)):
            ungrouped.append(mark.student.id)
        elif number:
            folders.setdefault(f"{mark.student.name}_{number}", []).append(mark)
        else:
            unknown.append(mark.student.id)
    if ungrouped:
        notices.append(
            "Left out, since Moodle's download gives their group no number, and Moodle would take "
            f"their own for another group's: {some(ungrouped, 200)}. Attach their pages by hand."
        )
    if unknown:
        notices.append(
            f"Left out, since they did not come from Moodle: {some(unknown, 200)}. "
            "Give the grading worksheet as --roster."
        )
    pages: dict[str, list[str]] = {}
    for folder, members in folders.items():
        if len({(mark.status, mark.score, mark.comments) for mark in members}) > 1:
            notices.append(
                f"Left out: {folder}. Its members' marks or comments differ, and Moodle would "
                "send one page to all of them."
            )
        elif members[0].status in {*ready, "unreadable"}:
            pages.setdefault(members[0].report_id, []).append(_member(folder))
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        # Rendered afresh: after a kill, a stored page may be older than the mark that is uploaded.
        for report in results.reports():
            for name in pages.get(report.student.id, ()):
                archive.writestr(f"{name}.html", render_feedback(report))
                archive.writestr(f"{name}.ipynb", feedback_notebook(report))
    count = sum(map(len, pages.values()))
    return content.getvalue(), count


def _member(folder: str) -> str:
    name, _, number = folder.rpartition("_")
    plain = re.sub(r'[_/\\:*?"<>|\x00-\x1f]', " ", name).lstrip(".~ ")[:100] or "Participant"
    return f"{plain}_{number}_assignsubmission_file_/feedback"
