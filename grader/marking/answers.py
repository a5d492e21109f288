"""What the code of an answer shows: that it is empty, or that the notebook holds several."""

import ast
import functools
import itertools
import types
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from grader.checks.view import Trace
from grader.notebook.global_names import assigned_names, needed_names
from grader.notebook.statements import parse, tree_of
from grader.protocol import wire

_NONE = np.frombuffer(wire.encode(None), np.uint8)


def has_rivals(student: Trace, name: str, chosen: int, steps: Sequence[int]) -> bool:
    """Tell whether a variable's value after step `chosen` is one of several that `steps` give it.

    A value that a later step builds on is work in progress, and no answer. Nor is None.
    """
    recording = student.recording
    changes = [at for at in steps if name in recording.steps[at].values]
    if (answer := student.last_change(name, chosen)) not in changes:
        return False
    finished = [
        at for at, then in itertools.pairwise(changes) if not _builds_on(student, name, at, then)
    ]
    finished = [
        at for at in (*finished, changes[-1]) if not np.array_equal(student.frame(name, at), _NONE)
    ]
    # Objects that look alike from here, such as two functions, may differ.
    is_object = b"object" in student.frame(name, chosen)[:40].tobytes()

    def differs(at: int) -> bool:
        if is_object:
            return (
                recording.plan.steps[at].source.strip()
                != recording.plan.steps[answer].source.strip()
            )
        return not student.has_same(name, at, student, chosen)

    return answer not in finished or any(map(differs, finished))


def _builds_on(student: Trace, name: str, earlier: int, later: int) -> bool:
    steps, derived = student.recording.plan.steps, {name}
    for step in steps[earlier + 1 : later]:
        if needed_names(step.source) & derived:
            derived |= assigned_names(step.source)
    source = steps[later].source
    return name not in assigned_names(source) or bool(needed_names(source) & derived)


def empty_functions(sources: Iterable[str]) -> set[str]:
    """Name the functions that this code leaves with no body but a docstring or a placeholder."""
    empty = set()
    for name, statement in _bindings(sources):
        empty.discard(name)
        if isinstance(statement, ast.FunctionDef) and all(map(_is_placeholder, statement.body)):
            empty.add(name)
    return empty


def left_as_dots(sources: Sequence[str], read: frozenset[str]) -> bool:
    """Tell whether this code is all `x = ...`, or leaves a variable that is `read` at that."""
    code = [statement for source in sources for statement in tree_of(source).body]
    last = dict(_bindings(sources))
    is_untouched = bool(code) and all(map(_sets_to_dots, code))
    return (is_untouched and all(map(parse, sources))) or any(
        _sets_to_dots(last[name]) for name in read & last.keys()
    )


def _sets_to_dots(statement: ast.stmt) -> bool:
    match statement:
        case ast.Assign(value=value) | ast.AnnAssign(value=value) | ast.Expr(value):
            return isinstance(value, ast.Constant) and value.value is ...
    return False


def overwritten_functions(sources: Iterable[str]) -> set[str]:
    """Name the functions that this code defines, and then assigns something else to."""
    defined, overwritten = set(), set()
    for name, statement in _bindings(sources):
        value = getattr(statement, "value", None)
        if isinstance(statement, ast.FunctionDef) or isinstance(value, ast.Lambda):
            defined.add(name)
            overwritten.discard(name)
        elif name in defined:
            overwritten.add(name)
    return overwritten


def _bindings(sources: Iterable[str]) -> Iterator[tuple[str, ast.stmt]]:
    return itertools.chain.from_iterable(map(_bindings_in, sources))


@functools.lru_cache(maxsize=256)
def _bindings_in(source: str) -> list[tuple[str, ast.stmt]]:
    found: list[tuple[str, ast.stmt]] = []
    for statement in tree_of(source).body:
        if isinstance(statement, ast.FunctionDef | ast.ClassDef):
            found.append((statement.name, statement))
            continue
        for node in ast.walk(statement):
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                found.append((node.id, statement))
    return found


def _is_placeholder(statement: ast.stmt) -> bool:
    match statement:
        case ast.Pass() | ast.Expr(ast.Constant()):
            return True
        case ast.Return(None | ast.Constant(value=None | types.EllipsisType())):
            return True
        case ast.Raise(ast.Name(kind) | ast.Call(ast.Name(kind))):
            return kind in ("NotImplementedError", "Exception")
    return _sets_to_dots(statement)
