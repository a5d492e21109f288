"""Sort a class's answers into their groups."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from grader.results.rows import Answer, Row


@dataclass
class Group:
    key: str
    answer: Answer
    """Of one member. What the checks made of it is the same for all."""
    members: list[Row] = field(default_factory=list)
    waiting: int = 0
    undecided: int = 0
    """How many have no person's decision, of their own or for the group."""

    @property
    def is_full(self) -> bool:
        return not self.answer.written and not self.answer.failed


def groups_of(rows: Sequence[Row]) -> dict[str, list[Group]]:
    """Give each question's groups, the largest first."""
    found: dict[str, dict[str, Group]] = {}
    for row in rows:
        for answer in row.answers:
            if not answer.group or answer.score is None:
                continue
            groups = found.setdefault(answer.id, {})
            if (group := groups.get(answer.group)) is None:
                group = groups[answer.group] = Group(answer.group, answer)
            group.members.append(row)
            group.waiting += answer.waiting
            group.undecided += answer.marker is None
    return {
        question: sorted(groups.values(), key=lambda each: (-len(each.members), each.key))
        for question, groups in found.items()
    }
