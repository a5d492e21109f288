"""Telling from the code alone that an answer does not come from the data.

Official grading finds out for sure, on a hidden draw. This can only warn, so in doubt it is silent.
"""

import ast
import re
from collections.abc import Collection, Iterator

from msgspec import Struct

from grader.notebook.alignment import Plan
from grader.notebook.statements import tree_of

_LOADS_DATA = re.compile(r"open|genfromtxt|load\w*|(read|fetch|make)_\w+")
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


class DataUse(Struct, frozen=True):
    """Of the answer to one region."""

    uses_data: bool
    derived: tuple[str, ...]
    """The variables that it leaves with values from the data."""
    constant: tuple[str, ...]
    """Those that it sets without the data."""


def trace_data(plan: Plan, files: Collection[str]) -> list[DataUse]:
    """For each region. `files` are the names of the data files."""
    derived, modules, file = set[str](), set[str](), ""
    states: list[frozenset[str]] = []
    sets: list[set[str]] = []
    uses: list[bool] = []
    for step in plan.steps:
        if step.file != file:
            derived, file = set(), step.file
        sets.append(set())
        uses.append(False)
        for statement in tree_of(step.source).body:
            nodes = list(ast.walk(statement))
            modules |= {n.asname or n.name for n in nodes if isinstance(n, ast.alias)}
            reads = any(_reads_data(node, derived, files) for node in nodes)
            if isinstance(statement, _DEFINITIONS):
                (derived.add if reads else derived.discard)(statement.name)
                continue
            stored = {name for node in nodes for name in _stored(node)} - modules
            sets[-1] |= stored
            uses[-1] |= reads
            if reads:
                derived |= (stored | {name for node in nodes for name in _passed(node)}) - modules
            elif isinstance(statement, ast.Assign):
                derived -= stored
        states.append(frozenset(derived))

    def use(steps: tuple[int, ...]) -> DataUse:
        names = set().union(*(sets[at] for at in steps))
        after = states[steps[-1]] if steps else frozenset()
        return DataUse(
            any(uses[at] for at in steps),
            tuple(sorted(names & after)),
            tuple(sorted(names - after)),
        )

    return [use(place.steps) for place in plan.spans]


def looks_typed(answer: str, own: DataUse, reference: DataUse) -> bool:
    unused = reference.uses_data and not own.uses_data
    return bool(re.search(r"\d", answer) and (unused or set(own.constant) & set(reference.derived)))


def _reads_data(node: ast.AST, derived: set[str], files: Collection[str]) -> bool:
    match node:
        case ast.Name(name, ast.Load()):
            return name in derived
        case ast.Constant(str(text)):
            return text.endswith(tuple(files))
        case ast.Call(ast.Name(name) | ast.Attribute(_, name)):
            return bool(_LOADS_DATA.fullmatch(name))
    return False


def _stored(node: ast.AST) -> Iterator[str]:
    if isinstance(getattr(node, "ctx", None), ast.Store):
        yield from _root(node)


def _passed(node: ast.AST) -> Iterator[str]:
    """What a call may change in place: `model` in `model.fit(...)`, `table` in `fill(table)`."""
    match node:
        case ast.Call(ast.Attribute(owner)):
            yield from _root(owner)
        case ast.Expr(ast.Call(ast.Name(name), arguments)) if name not in ("print", "display"):
            for argument in arguments:
                yield from _root(argument)


def _root(node: ast.AST) -> Iterator[str]:
    while isinstance(node, ast.Subscript | ast.Attribute):
        node = node.value
    if isinstance(node, ast.Name):
        yield node.id
