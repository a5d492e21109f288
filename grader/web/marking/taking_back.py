"""Take a decision back, and undo that. Each is stored as a decision that repeats what holds."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from msgspec.structs import replace

from grader.model.facts import Decision, now
from grader.results.answer_matching import Placed

Step = Literal["back", "forward"]


@dataclass
class Stack:
    """The decisions on one answer, as the steps back and forward have left them."""

    done: list[Decision] = field(default_factory=list)
    """The last is in force, and the one before it would be if that were taken back."""
    undone: list[Decision] = field(default_factory=list)
    """Those that were taken back since the last new decision, the latest step's last."""

    def next_for(self, step: Step) -> Decision | None:
        """Give the decision that this step would take back, or bring back."""
        own = self.done if step == "back" else self.undone
        return own[-1] if own else None


def stack_of(history: Sequence[Decision]) -> Stack:
    stack = Stack()
    for mark in history:
        if mark.step == "back" and stack.done:
            stack.undone.append(stack.done.pop())
        elif mark.step == "forward" and stack.undone:
            stack.done.append(stack.undone.pop())
        else:
            stack.done.append(mark)
            stack.undone.clear()
    return stack


def moved_together(placed: Placed, question: str | None, step: Step) -> dict[str | None, Decision]:
    """Give the decisions that a step on one page moves, by question.

    The marks that came with a decision on the whole submission go with it, and it with the last.
    """
    tops = {own: stack_of(history).next_for(step) for own, history in placed.histories.items()}
    top = tops.get(question)
    if top is None and question is None:  # Work without a score has only this page.
        top = next((each for each in tops.values() if each and each.with_whole), None)
    if top is None:
        return {}
    together = {own: each for own, each in tops.items() if each and each.save == top.save}
    is_last = together.keys() == {question, None}
    return together if question is None or is_last else {question: top}


def stepped(placed: Placed, question: str | None, step: Step, by: str) -> list[Decision]:
    """Give the decisions to store for one step. There are none if there is nothing to move."""
    marks = []
    for own, moved in moved_together(placed, question, step).items():
        before = stack_of(placed.histories[own]).done[-2:-1]
        holds = moved if step == "forward" else before[0] if before else _nothing_like(moved)
        marks.append(replace(holds, step=step, by=by, first_by=holds.author, at=now()))
    return sorted(marks, key=lambda mark: mark.question is None)


def _nothing_like(mark: Decision) -> Decision:
    """Make the lack of a decision, for the same answer."""
    cleared = replace(mark, score=None, items=(), waived=(), adjustment=0.0, comment="")
    return replace(cleared, action="withdraw", with_whole=False)
