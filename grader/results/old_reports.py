"""Read the fields that release 0.1.0 kept only as words in a report."""

import re
from datetime import datetime

from msgspec.structs import replace

from grader.intake.canvas import NAMES
from grader.model.report import Report
from grader.model.submission import Origin

_PULLED = re.compile(r"(https?://\S+), submission (\d+), attempt (\d+)(?:, was due (.+))?")
_EXCUSED = "Excused in Canvas."


def with_origin(report: Report) -> Report:
    """Fill in `origin` from the report's `source` and concerns."""
    if report.origin != Origin():
        return report
    excused = any(each.reason == _EXCUSED for each in (report.computed or report).concerns)
    return replace(report, origin=replace(_origin_in(report.source), excused=excused))


def _origin_in(source: str) -> Origin:
    if pulled := _PULLED.fullmatch(source):
        missed = datetime.fromisoformat(pulled[4]) if pulled[4] else None
        return Origin(pulled[1], int(pulled[2]), int(pulled[3]), missed_due=missed)
    for pattern in NAMES:
        if in_zip := pattern.fullmatch(source.rpartition("/")[2]):
            late = bool(in_zip.groupdict().get("late"))
            return Origin(attachment=int(in_zip["attachment"] or 0), flagged_late=late)
    return Origin()
