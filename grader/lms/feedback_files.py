"""Feedback as plain files, for any LMS: a page and a notebook for each student."""

import io
import zipfile
from collections.abc import Container

from grader.lms.marks import FinalMark
from grader.render.feedback_notebook import feedback_notebook
from grader.render.pages import render_feedback
from grader.results.folder import Results


def feedback_zip(
    results: Results, marks: list[FinalMark], ready: Container[str]
) -> tuple[bytes, int]:
    """Give the zip, and the number of students in it. `ready` holds the statuses that go out."""
    # The feedback on an unreadable submission says why it is.
    going = {m.report_id for m in marks if m.status in ready or m.status == "unreadable"}
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for report in results.reports():
            if report.student.id in going:
                stem = results.feedback_path(report.student.id).stem
                archive.writestr(f"{stem}.html", render_feedback(report))
                archive.writestr(f"{stem}.ipynb", feedback_notebook(report))
    return content.getvalue(), len(going)
