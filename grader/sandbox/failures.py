"""Holding what a notebook says of its own failure to what can be true."""

from msgspec.structs import replace

from grader.notebook.plan import Plan
from grader.protocol.messages import Done, Failure

_MAX_WORDS = 500


def with_checked_failure(plan: Plan, reply: Done, file: str, cell: int) -> Done:
    """The notebook says how and where it failed, and may name a place that it does not have."""
    if (told := reply.failure) is None:
        return reply
    steps = (s for s in plan.steps if (s.file, s.cell) == (told.file, told.cell) and s.source)
    lines = max((step.offset + step.source.count("\n") + 1 for step in steps), default=0)
    line = told.line if 0 < (told.line or 0) <= lines else None
    kind, message, name = (text[:_MAX_WORDS] for text in (told.kind, told.message, told.name))
    classes = tuple(text[:_MAX_WORDS] for text in told.classes[:20])
    file, cell = (told.file, told.cell) if lines else (file, cell)
    return replace(reply, failure=Failure(kind, message, cell, line, name, classes, file))
