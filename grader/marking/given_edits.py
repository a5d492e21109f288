"""Undo a student's edits of a notebook's given code, such as another seed or size of a split."""

import ast
from collections.abc import Iterator

from msgspec.structs import replace

from grader.notebook.global_names import assigned_names
from grader.notebook.places import is_module
from grader.notebook.plan import Plan
from grader.notebook.statements import Statement, statements, tree_of


def with_given_code_restored(own: Plan, right: Plan) -> Plan:
    """Put back each given statement that is gone, where one of the student's does its job."""
    present = {each.fingerprint for step in own.steps for each in statements(step.source)}
    gone: dict[object, str] = {}
    for at, step in enumerate(right.steps):
        for each, source in _statements_of(step.source) if step.given else ():
            if each.fingerprint not in present and (job := _job_of(source)):
                gone.setdefault((_place_of(right, at), job), source)
    in_regions = {at for span in own.spans if span.marked for at in span.steps}
    steps = list(own.steps)
    for at, step in enumerate(steps):
        if step.given or at in in_regions or is_module(step.file):
            continue
        lines = step.source.split("\n")
        edits = [
            (each, given)
            for each, source in _statements_of(step.source)
            if (given := gone.pop((_place_of(own, at), _job_of(source)), None))
        ]
        for each, given in reversed(edits):
            lines[each.start : each.end] = [given]
        steps[at] = replace(step, source="\n".join(lines))
    return replace(own, steps=tuple(steps))


def _statements_of(source: str) -> Iterator[tuple[Statement, str]]:
    lines = source.split("\n")
    return ((each, "\n".join(lines[each.start : each.end])) for each in statements(source))


def _place_of(plan: Plan, step: int) -> tuple[str, int]:
    """Give a step's file, and how many regions lie before it."""
    return plan.steps[step].file, sum(span.end <= step for span in plan.spans)


def _job_of(source: str) -> object:
    """Give the names that a statement sets, or else the function that it calls."""
    match tree_of(source).body:
        case [ast.Expr(ast.Call(function))]:
            return ast.dump(function)
    return frozenset(assigned_names(source))
