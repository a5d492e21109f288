"""Describe an answer's code: loosely by what it calls, or exactly but for layout and comments."""

import ast
import functools
import re
import textwrap
from collections.abc import Collection, Iterable, Sequence

from grader.notebook.global_names import assigned_names, used_names
from grader.notebook.plan import Plan
from grader.notebook.statements import parse

_LOOPS = (ast.For, ast.While, ast.comprehension)
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_CALLED_UNNAMED = re.compile(r"__\w+__|forward")
_ONLY_SHOWS = re.compile(
    "print|display|format|head|show|figure|subplots|tight_layout|savefig|grid|legend"
    "|(set_)?(title|[xy]label|[xy]ticks|[xy]ticklabels|[xy]lim)"
)
_BOOKKEEPING = re.compile(
    "range|len|enumerate|zip|int|float|str|list|tuple|append|items|copy|(as)?array|astype|tolist"
    "|(zeros|ones|empty)(_like)?|reshape|ravel|flatten|squeeze|reset_index"
)


def shape_of(pieces: Sequence[str], tried: Collection[str] = ()) -> tuple[str, ...]:
    """Count the loops of some code, and list the functions of others that it calls.

    That shows its method. Its arithmetic shows in what it produces. Where the check `tried` only
    some of its functions, as when a class answers several questions, the others do not count.
    """
    nodes = _reached([tree for piece in pieces if (tree := _tree_of(piece))], tried)
    own = {node.name for node in nodes if isinstance(node, ast.FunctionDef | ast.ClassDef)}
    renamed = {node.asname: node.name for node in nodes if isinstance(node, ast.alias)}
    called = {
        renamed.get(name, name) for name in _called(nodes) - own if not _BOOKKEEPING.fullmatch(name)
    }
    if any(isinstance(node, ast.MatMult) for node in nodes):
        called.add("@")
    loops = sum(isinstance(node, _LOOPS) for node in nodes)
    counted = [f"{loops} loop{'s' * (loops > 1)}"] if loops else []
    return (*counted, *sorted(called))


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
    return sorted(_called(ast.walk(tree)))


def _reached(trees: Sequence[ast.AST], tried: Collection[str]) -> list[ast.AST]:
    """Give the nodes of the code, less the functions that nothing which was tried leads to."""
    everything = [node for tree in trees for node in ast.walk(tree)]
    functions = [node for node in everything if isinstance(node, _FUNCTIONS)]
    if not any(each.name in tried for each in functions):
        return everything
    unused = [e for e in functions if not (e.name in tried or _CALLED_UNNAMED.fullmatch(e.name))]
    while True:
        left_out = {node for function in unused for node in ast.walk(function)}
        nodes = [node for node in everything if node not in left_out]
        named = {getattr(node, "attr", None) or getattr(node, "id", "") for node in nodes}
        if not any(each.name in named for each in unused):
            return nodes
        unused = [each for each in unused if each.name not in named]


def _called(nodes: Iterable[ast.AST]) -> set[str]:
    functions = (node.func for node in nodes if isinstance(node, ast.Call))
    names = {getattr(each, "attr", None) or getattr(each, "id", "") for each in functions}
    return {name for name in names if name and not _ONLY_SHOWS.fullmatch(name)}


@functools.lru_cache(maxsize=256)
def _tree_of(code: str) -> ast.Module | None:
    """Parse code that may be indented, as a region inside a function is."""
    if tree := parse(textwrap.dedent(code)):
        return tree
    match parse(f"if 1:\n{code}"):
        case ast.Module([ast.If(body=body), *rest]):
            return ast.Module([*body, *rest], [])
    return None
