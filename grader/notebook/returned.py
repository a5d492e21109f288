"""Recognise the feedback notebook that a student got back, which looks much like their work."""

import re
from collections.abc import Iterable

from grader.errors import Unreadable

BOX_CLASS = "grader-feedback"
"""On each cell that a feedback notebook adds. It is in the text, as editors drop metadata."""

_BOX = re.compile(rf'<div class="[^"]*\b{BOX_CLASS}\b')
_UNMARKED_OPENING = re.compile(r'<div class="alert alert-info">\s+# .*\s+Feedback for .*: \*\*')
"""Release 0.1.0 wrote no such class."""


class ReturnedFeedback(Unreadable):
    """The notebook is the grader's own output."""

    def __init__(self) -> None:
        super().__init__(
            "This is the feedback notebook that the grader returned, not your own. "
            "Make your changes in the notebook that you first handed in, and hand that in."
        )


def is_returned_feedback(sources: Iterable[str]) -> bool:
    """Tell by the cells' text. One box that a student pasted into their work does not count."""
    starts = [source[:2000].lstrip() for source in sources]
    boxes = sum(bool(_BOX.match(start)) for start in starts)
    has_nothing_else = boxes == len(starts) == 1
    return boxes > 1 or has_nothing_else or any(map(_UNMARKED_OPENING.match, starts))
