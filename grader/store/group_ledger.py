"""The decisions on an assignment's groups of equal answers, as they stand."""

from collections import defaultdict

from grader.model.facts import SAVED, GroupDecision


class GroupLedger:
    def __init__(self) -> None:
        self.holders: defaultdict[str, set[str]] = defaultdict(set)
        """By group, every id that has had an answer in it."""
        self.last_saves: dict[str, int] = {}
        """By group, the last save that changed its decision or whom that leaves out."""
        self.from_course: dict[str, GroupDecision] = {}
        """What the course's file had when it was last read."""
        self.opened: set[str] = set()
        """The doubts about checks that a marker has been shown."""
        self._stacks: dict[str, list[GroupDecision]] = {}

    def in_force(self, group: str) -> GroupDecision | None:
        stack = self._stacks.get(group)
        return stack[-1] if stack else None

    def all_in_force(self) -> list[GroupDecision]:
        return [stack[-1] for stack in self._stacks.values() if stack]

    def take(self, decision: GroupDecision) -> None:
        group = decision.group
        stack = self._stacks.setdefault(group, [])
        self.last_saves[group] = decision.save
        if decision.by != SAVED:
            stack[:] = stack[:-1] if decision.takes_back else [*stack, decision]
            return
        stack[:] = [each for each in stack if each.by != SAVED]
        self.from_course.pop(group, None)
        if not decision.takes_back:
            self.from_course[group] = decision
            # The decision may have gone into the course from this very class.
            if not (stack and stack[-1].says == decision.says):
                stack.append(decision)
