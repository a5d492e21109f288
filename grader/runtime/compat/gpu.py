"""Telling whether a notebook that asks for a graphics card does the same work without one."""

import ast
import functools
import linecache
import re
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

from grader.protocol.limitations import Limitation
from grader.runtime.limitations import LIMITATIONS

_INCIDENTAL = re.compile(r"print|.*\.(cuda|to)|.*\b(cuda|cudnn)\..*")
"""Messages, moves to the card, and its own settings."""


def watched_query(query: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a function such as `is_available`, so that the student's reliance on it is recorded."""

    @functools.wraps(query)
    def asked(*args: Any, **kwargs: Any) -> Any:
        caller = sys._getframe(1)
        if LIMITATIONS.is_students(caller) and not _is_harmless(caller):
            LIMITATIONS.note(Limitation.GPU)
        return query(*args, **kwargs)

    return asked


def _is_harmless(caller: FrameType) -> bool:
    source = "".join(linecache.getlines(caller.f_code.co_filename))
    return caller.f_lineno in _harmless_lines(source)


@functools.lru_cache(maxsize=32)
def _harmless_lines(source: str) -> set[int]:
    """List the lines where an answer is only printed, or chooses between two like ways."""
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except SyntaxError:
        return set()
    harmless = [node.test for node in nodes if isinstance(node, ast.IfExp)]
    harmless += [node.test for node in nodes if isinstance(node, ast.If) and _ends_alike(node)]
    harmless += [node for node in nodes if isinstance(node, ast.Call) and _is_print(node)]
    return {line for node in harmless for line in range(node.lineno, (node.end_lineno or 0) + 1)}


def _ends_alike(choice: ast.If) -> bool:
    """Tell whether both branches set the same variables and call the same functions."""
    return _effects(choice.body) == _effects(choice.orelse)


def _effects(branch: list[ast.stmt]) -> set[str]:
    """Name what a branch sets and calls, and its other statements. `x = x.cuda()` is no effect."""
    effects = set()
    for node in (node for statement in branch for node in ast.walk(statement)):
        if isinstance(node, ast.Assign) and not _is_move(node):
            effects |= set(map(ast.unparse, node.targets))
        elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
            effects.add(ast.unparse(node.value.func))
        elif isinstance(node, ast.stmt) and not isinstance(node, ast.Assign | ast.If | ast.Pass):
            effects.add(type(node).__name__)
    return {each for each in effects if not _INCIDENTAL.fullmatch(each)}


def _is_move(assignment: ast.Assign) -> bool:
    value = assignment.value
    moves = value.elts if isinstance(value, ast.Tuple) else [value]
    targets = ast.unparse(assignment.targets[0])
    return all(
        isinstance(move, ast.Call)
        and isinstance(move.func, ast.Attribute)
        and move.func.attr in ("cuda", "to")
        and ast.unparse(move.func.value) in targets
        for move in moves
    )


def _is_print(call: ast.Call) -> bool:
    return ast.unparse(call.func) == "print"
