"""What markers are shown of the assignment itself: model-answers.json. No student may see it."""

from pathlib import Path

from msgspec import Struct

from grader.model.report import Report, ShownCell
from grader.store import json_files

NAME = "model-answers.json"
FORMAT = 1


class Guide(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    reference: Report
    """The reference, graded as a submission is."""
    wording: dict[str, tuple[ShownCell, ...]]
    """By question, the starter's cells that ask it."""

    def is_of(self, rubric_digest: str) -> bool:
        """Tell whether it is whole, and was made for the assignment as it now is."""
        return self.reference.score is not None and self.reference.rubric_digest == rubric_digest


def read_guide(folder: Path) -> Guide | None:
    return guide_from(json_files.content_of(folder / NAME))


def guide_from(content: bytes) -> Guide | None:
    """None if it is empty or damaged. Grading makes it again."""
    try:
        return json_files.decoded(content, Path(NAME), Guide, FORMAT)
    except json_files.DAMAGE:
        return None
