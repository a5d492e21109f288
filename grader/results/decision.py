"""A person's decision, and which answer of a report it is for."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from msgspec import Struct

from grader.model.report import Question, Report
from grader.results.items import short_digest, title_of

Action = Literal["mark", "accept", "withdraw"]
UNKNOWN_WORK = "unreadable"
"""How `work` begins where there was no digest, so that nothing can be compared."""


class Decision(Struct, frozen=True, kw_only=True):
    """One decision. The latest for a student and an answer is the one in force."""

    student: str
    question: str | None
    """Its id at the time. None for the submission as a whole."""
    action: Action
    """Give a mark, let the computed mark stand, or take back the decision before."""
    score: float | None = None
    """With `items` or `waived`, only what they came to at the time."""
    items: tuple[str, ...] = ()
    """The rubric items that were applied."""
    waived: tuple[str, ...] = ()
    """The diagnosed mistakes that were taken off."""
    adjustment: float = 0.0
    """What was added to the items' sum."""
    comment: str = ""
    at: datetime
    by: str = ""
    shared: bool = False
    """Given to several students at once."""
    with_whole: bool = False
    """Given together with a decision on the whole submission."""
    save: int = 0
    """Counts the saves of a folder."""

    # What the person had before them, so that a later change is noticed.
    work: str
    title: str = ""
    answer: str = ""
    """A digest of its text. Empty where the submission could not be read."""
    twins: tuple[str, ...] = ()
    """The titles of the other questions that had the same answer."""
    points: float | None = None
    computed: float | None = None
    concerns: tuple[str, ...] = ()

    @property
    def follows_items(self) -> bool:
        return bool(self.items or self.waived)

    def is_by_items_on(self, question: Question) -> bool:
        """Items that were added to a computed mark come to nothing once that mark is gone."""
        return self.follows_items and (question.score is not None or self.computed is None)


@dataclass(frozen=True)
class Placed:
    """A student's decisions, by the ids that their questions have now."""

    histories: dict[str | None, list[Decision]]
    """Oldest first. None stands for the submission as a whole."""
    unplaced: list[Decision]
    """Those that would be in force, if their answer were still there."""

    def in_force(self, question: str | None) -> Decision | None:
        history = self.histories.get(question)
        return history[-1] if history and history[-1].action != "withdraw" else None

    def may_be_mixed_up(self, question: Question) -> bool:
        """Tell whether an unplaced mark names this question, and no decision since has done so."""
        history = self.histories.get(question.id, [])
        title = title_of(question)
        if any(mark.title in ("", title) for mark in history):
            return False
        by_title = any(mark.title == title != "" for mark in self.unplaced)
        return by_title or (not history and any(m.question == question.id for m in self.unplaced))


_BLANK = short_digest([])


def work_of(report: Report) -> str:
    """What changes when the submission does. A file that cannot be read may have no digest."""
    return report.work_digest or f"{report.status} {report.submitted_at or ''}".strip()


def is_same_work(seen: str, report: Report) -> bool:
    """Tell whether a report is of the work that was seen. A name without images goes by text."""
    return seen in (work_of(report), work_of(report).partition("+")[0])


def answer_of(question: Question) -> str:
    """Name the answer to a question of a computed report."""
    return "" if question.score is None else short_digest(question.answer.split())


def twins_of(question: Question, computed: Report) -> tuple[str, ...]:
    """Give the titles of the other questions with this answer, such as a bare "Yes"."""
    answer = answer_of(question)
    others = (each for each in computed.questions if each.id != question.id)
    return tuple(title_of(each) for each in others if answer and answer_of(each) == answer)


def has_lost_its_double(mark: Decision, question: Question, computed: Report) -> bool:
    """Tell whether one has gone of several questions that had the same title and answer."""
    return mark.twins.count(mark.title) > twins_of(question, computed).count(title_of(question))


def has_marks(history: Sequence[Decision]) -> bool:
    return any(mark.action != "withdraw" for mark in {m.question: m for m in history}.values())


def is_known_by_id_alone(mark: Decision, question: Question) -> bool:
    """Tell whether only its id ties a mark to a question, which may be another by now."""
    titles = {mark.title, title_of(question)}
    return len(titles) > 1 and "" not in titles and not _is_known_by_text(mark, question)


def place(computed: Report, history: Sequence[Decision]) -> Placed:
    """Find the answer that each decision was for. Questions may have gone, or changed ids."""
    homes = [(mark, _question_of(mark, computed)) for mark in history]
    # A mark that has followed its question to a new id outweighs one that only has that id.
    taken = {
        home.id
        for mark, home in homes
        if home and home.id != mark.question and not is_known_by_id_alone(mark, home)
    }
    histories: dict[str | None, list[Decision]] = {}
    homeless: dict[str | None, Decision] = {}
    for mark, home in homes:
        homeless.pop(mark.question, None)
        if mark.question is None:
            histories.setdefault(None, []).append(mark)
        elif home and not (home.id in taken and is_known_by_id_alone(mark, home)):
            histories.setdefault(home.id, []).append(mark)
        elif mark.action == "mark" or mark.comment:
            homeless[mark.question] = mark
    return Placed(histories, list(homeless.values()))


def _question_of(mark: Decision, computed: Report) -> Question | None:
    if mark.question is None:
        return None
    others = set(mark.twins) - {mark.title}
    possible = [each for each in computed.questions if title_of(each) not in others]
    if mark.answer and is_same_work(mark.work, computed):
        # In the same work, another text is another answer, whatever its id and title.
        possible = [each for each in possible if answer_of(each) in ("", mark.answer)]
    titled = [each for each in possible if mark.title and title_of(each) == mark.title]
    alike = [each for each in possible if _is_known_by_text(mark, each)]
    for fitting in ([each for each in titled if each in alike], titled, alike):
        own = [each for each in fitting if each.id == mark.question]
        if own or len(fitting) == 1:
            return (own or fitting)[0]
    return next((each for each in possible if each.id == mark.question), None)


def _is_known_by_text(mark: Decision, question: Question) -> bool:
    return not mark.twins and mark.answer not in ("", _BLANK) and mark.answer == answer_of(question)
