"""Describe an answer's code: loosely by what it uses, or exactly but for layout and comments."""

import ast
import functools
import textwrap
from collections.abc import Iterable, Iterator, Sequence

from grader.notebook.alignment import Plan
from grader.notebook.global_names import assigned_names, used_names
from grader.notebook.statements import parse

_LOOPS = (ast.For, ast.While, ast.comprehension)
_ONLY_SHOWS = ("print", "display")
_OPERATORS = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.USub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.FloorDiv: "//",
    ast.Mod: "%",
    ast.Pow: "**",
    ast.MatMult: "@",
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.Gt: ">",
    ast.LtE: "<=",
    ast.GtE: ">=",
    ast.And: "and",
    ast.BitAnd: "&",
    ast.Or: "or",
    ast.BitOr: "|",
    ast.If: "if",
    ast.IfExp: "if",
    ast.Try: "try",
}


def shape_of(pieces: Sequence[str]) -> tuple[str, ...]:
    """List the functions, attributes, operators and numbers that code uses, and count its loops.

    Variables' names, the order of steps, comments and printed words play no part.
    """
    trees = [_tree_of(piece) for piece in pieces]
    nodes = [node for tree in trees if tree for node in ast.walk(tree)]
    own = {node.name for node in nodes if isinstance(node, ast.FunctionDef | ast.ClassDef)}
    used = {word for node in nodes for word in _words_of(node)} - {*own, *_ONLY_SHOWS}
    loops = sum(isinstance(node, _LOOPS) for node in nodes)
    counted = [f"{loops} loop{'s' * (loops > 1)}"] if loops else []
    return (*counted, *sorted(used))


def exactly(pieces: Iterable[str]) -> list[str]:
    return [ast.unparse(tree) if (tree := _tree_of(each)) else each.strip() for each in pieces]


def helpers_of(plan: Plan, steps: Iterable[int]) -> list[int]:
    """Find the student's own steps outside every region that these steps make use of."""
    in_regions = {at for span in plan.spans for at in span.steps}
    spare = [at for at, step in enumerate(plan.steps) if not step.given and at not in in_regions]
    found: list[int] = []
    waiting = list(steps)
    while spare and waiting:
        used = used_names(plan.steps[waiting.pop()].source)
        new = [at for at in spare if used & assigned_names(plan.steps[at].source)]
        found, waiting = found + new, waiting + new
        spare = [at for at in spare if at not in new]
    return sorted(found)


def calls_in(line: str) -> list[str]:
    """Name what one line calls. A line that does not parse by itself stands for itself."""
    if (tree := _tree_of(line)) is None:
        return ["".join(line.split())]
    called = (node.func for node in ast.walk(tree) if isinstance(node, ast.Call))
    names = {getattr(each, "attr", None) or getattr(each, "id", "") for each in called}
    return sorted(names.difference(_ONLY_SHOWS))


@functools.lru_cache(maxsize=256)
def _tree_of(code: str) -> ast.Module | None:
    """Parse code that may be indented, as a region inside a function is."""
    if tree := parse(textwrap.dedent(code)):
        return tree
    match parse(f"if 1:\n{code}"):
        case ast.Module([ast.If(body=body), *rest]):
            return ast.Module([*body, *rest], [])
    return None


def _words_of(node: ast.AST) -> Iterator[str]:
    match node:
        case ast.Attribute(attr=name) | ast.Call(func=ast.Name(name)) | ast.alias(name):
            yield name
        case ast.keyword(str(name)):
            yield f"{name}="
        case ast.Constant(bool(value)):
            yield str(value)
        case ast.Constant(int(value) | float(value)) if abs(value) < 1e300:
            yield f"{value:.12g}"
        case _ if type(node) in _OPERATORS:
            yield _OPERATORS[type(node)]
