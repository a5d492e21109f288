"""The page that a student reads."""

from grader.report import Report
from grader.reports.cells import render_cells
from grader.reports.pages import templates


def render_feedback(report: Report) -> str:
    """One self-contained page, with no script and no use of the network."""
    page = templates().get_template("feedback.html")
    return page.render(report=report, cells=render_cells(report))
