"""The comment that a push leaves, and how a later push knows it.

Canvas itself is the record of what was sent: the attachments' name holds the mark and a digest of
the feedback. So no kill, lost folder or second computer can make a push forget a comment.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass

from grader.lms.canvas.records import CanvasSubmission

_NAME = re.compile(r"feedback-(-?[0-9]+(?:\.[0-9]+)?)-[0-9a-f]{10}")
_OPENING = "Mark: "
FOR_THE_GROUP = "This is the group's mark."
"""Canvas's API does not say which comments are a group's, so ours do."""


@dataclass(frozen=True)
class SentComment:
    id: int
    name: str
    points: float
    removable: bool
    """It is on the latest attempt, and has no word of a person's in it."""
    shared: bool
    """Each member of a group has a copy, and to delete one deletes them all."""


def attachment_name(points: str, digest: str) -> str:
    """Give the name of the attached files, without a suffix."""
    return f"feedback-{points}-{digest[:10]}"


def comment_text(mark: str, name: str, remarks: Collection[str]) -> str:
    attached = f"Your feedback is attached ({name}). If Canvas does not show it, download it."
    return " ".join((f"{_OPENING}{mark}.", *remarks, attached))


def sent_comments(submission: CanvasSubmission, students: Collection[int]) -> list[SentComment]:
    """Find what earlier pushes left, oldest first. A student's copy of it does not count.

    Any other author does: one may have left the course, and anonymous grading hides colleagues.
    """
    found = []
    for comment in sorted(submission.submission_comments, key=lambda each: each.id):
        text = comment.comment or ""
        generated = text.startswith(_OPENING) and bool(_NAME.search(text))
        places = [*(file.display_name for file in comment.attachments), text * generated]
        named = next(filter(None, map(_NAME.search, places)), None)
        if named and comment.author_id not in students:
            current = not submission.submitted_at or comment.created_at >= submission.submitted_at
            removable = generated and current and not comment.edited_at
            shared = FOR_THE_GROUP in text
            found.append(SentComment(comment.id, named[0], float(named[1]), removable, shared))
    return found
