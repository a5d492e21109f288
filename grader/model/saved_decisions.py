"""Read and write `solutions/NAME/decisions.toml`: decisions on groups, kept for later classes."""

import json
from collections.abc import Mapping
from typing import Annotated

from msgspec import Meta, Struct

from grader.model.assignment import Assignment, read_toml
from grader.model.facts import SAVED, GroupDecision

_HEAD = """\
# Decisions on groups of equal answers, from `grader save-decisions`. `grade` and `verify` use them.
# `share` is the part of the question's points that the answer earns. Without it, the computed mark
# stands. Students read `reason`. Delete a table to drop its decision.
"""


class SavedDecision(Struct, frozen=True, forbid_unknown_fields=True):
    question: str
    share: Annotated[float, Meta(ge=0, le=1)] | None = None
    reason: str = ""
    example: str = ""
    """One answer of the group, where the instructor chose to keep one."""


def path_of(assignment: Assignment) -> str:
    return f"solutions/{assignment.name}/{SAVED}"


def read_saved(assignment: Assignment) -> dict[str, SavedDecision]:
    """Give them by group. Raises `GraderError` for a file that cannot be read."""
    where = path_of(assignment)
    if not (assignment.course / where).exists():
        return {}
    return read_toml(assignment.course, where, dict[str, SavedDecision])


def as_decisions(saved: Mapping[str, SavedDecision]) -> dict[str, GroupDecision]:
    return {
        group: GroupDecision(
            group=group, question=each.question, share=each.share, reason=each.reason, by=SAVED
        )
        for group, each in saved.items()
    }


def as_toml(saved: Mapping[str, SavedDecision]) -> str:
    tables = [_HEAD]
    for group, each in sorted(saved.items(), key=lambda pair: (pair[1].question, pair[0])):
        fields = {name: getattr(each, name) for name in each.__struct_fields__}
        lines = (f"{name} = {_toml(v)}\n" for name, v in fields.items() if v not in (None, ""))
        tables.append(f"[{_toml(group)}]\n{''.join(lines)}")
    return "\n".join(tables)


def _toml(value: str | float) -> str:
    """JSON's numbers and strings are TOML's too, but for one control character."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
