"""Prepare the file for `grader export`, and say whose marks were left out."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from grader.errors import GraderError, some
from grader.intake.canvas import is_anonymous
from grader.intake.roster import read_roster
from grader.lms import gradebooks, moodle_feedback
from grader.lms.feedback_files import feedback_zip
from grader.lms.marks import FinalMark, read_marks, with_rows
from grader.results.folder import Results

MOST_NAMED = 200


@dataclass(frozen=True)
class Upload:
    content: bytes
    count: int
    """How many marks or feedback pages it holds."""
    notices: tuple[str, ...]


def prepare(
    folder: Path,
    to: str,
    *,
    roster: Path | None = None,
    column: str | None = None,
    unreviewed: bool = False,
    out_of: float | None = None,
) -> Upload:
    """The file to upload. A student without a final mark has no row, so keeps any grade."""
    results = Results(folder)
    marks = read_marks(results)
    notices = _about_the_unscored(marks, unreviewed=unreviewed)
    ready = {"graded", "needs_review"} if unreviewed else {"graded"}
    handed_in = [mark for mark in marks if mark.status != "missing"]
    if to == "canvas" and handed_in and all(is_anonymous(m.student) for m in handed_in):
        raise GraderError(
            "These submissions are anonymous, and Canvas refuses to import an anonymous "
            "assignment's marks until they are posted. No roster can change that. Send them with "
            "`grader push` after a `grader pull`, or enter them in SpeedGrader. Or post the "
            "assignment's marks in Canvas, which shows the names, then download the submissions "
            "again and grade those."
        )
    listed = read_roster(roster) if roster else None
    if to == "feedback":
        content, count = feedback_zip(results, marks, ready)
    elif to == "moodle-feedback":
        content, count = moodle_feedback.moodle_zip(results, handed_in, ready, listed, notices)
    else:
        # Matched before the unready are dropped, so that they still keep others off their rows.
        placed = with_rows(handed_in, listed, notices) if listed else handed_in
        chosen = [mark for mark in placed if mark.status in ready]
        content, count = (
            gradebooks.table(to, chosen, listed, column, out_of, notices) if chosen else (b"", 0)
        )
    if not count:
        raise GraderError("\n".join((f"{folder} has nothing to upload.", *notices)))
    return Upload(content, count, (*notices, *results.unopened_doubts()))


def _about_the_unscored(marks: list[FinalMark], *, unreviewed: bool) -> list[str]:
    counts = Counter(mark.status for mark in marks)
    waiting = (
        "Included, though still waiting for review ({count}): {names}."
        if unreviewed
        else "Left out, still waiting for review ({count}): {names}. Settle them with "
        "`grader review`, or add --unreviewed to upload their marks as they stand."
    )
    texts = {
        "needs_review": waiting,
        "error": "No mark, since grading failed ({count}): {names}.",
        "unreadable": "No mark, since the submission is unreadable ({count}): {names}.",
        "missing": "No mark, since nothing was handed in ({count}): {names}.",
        "excused": "Left out, excused ({count}): {names}.",
    }
    return [
        text.format(
            count=counts[status],
            names=some((mark.student.id for mark in marks if mark.status == status), MOST_NAMED),
        )
        for status, text in texts.items()
        if status in counts
    ]
