"""Make mutants: the reference with one small fault in a region."""

import ast
import copy
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any, Literal

from msgspec.structs import replace

from grader.notebook.file import Notebook
from grader.notebook.places import place_in
from grader.notebook.regions import find_regions
from grader.notebook.statements import parse

Fault = Literal["dropped", "indices", "comparison", "extreme", "total", "constant"]

_PAIRS = [("min", "max"), ("argmin", "argmax"), ("idxmin", "idxmax"), ("minimum", "maximum")]
_NAMES = {**dict(_PAIRS), **{b: a for a, b in _PAIRS}, "mean": "sum", "sum": "mean"}
_OPERATORS: dict[type, type] = {
    ast.Eq: ast.NotEq,
    ast.NotEq: ast.Eq,
    ast.Lt: ast.GtE,
    ast.GtE: ast.Lt,
    ast.Gt: ast.LtE,
    ast.LtE: ast.Gt,
    ast.In: ast.NotIn,
    ast.NotIn: ast.In,
}
# How a plot looks is nobody's mark, and any seed is as good as another.
_NO_MATTER = frozenset({
    "alpha", "figsize", "fontsize", "linewidth", "linewidths", "lw", "markersize", "ms", "s",
    "zorder", "random_state", "seed", "default_rng", "RandomState",
})  # fmt: skip


@dataclass(frozen=True)
class Mutant:
    text: str
    """Where it is and what was changed."""
    notebook: Notebook
    region: int
    """Its position, counted from 0."""
    fault: Fault


def mutants_of(reference: Notebook, unchecked: Collection[int] = ()) -> list[Mutant]:
    """Make the mutants of every region of code but those at the `unchecked` positions."""
    found: dict[Notebook, Mutant] = {}
    for position, region in enumerate(find_regions(reference)):
        cell = reference.cells[region.cell - 1]
        tree = None if region.written or position in unchecked else parse(cell.source)
        for node in _nodes(tree) if tree else ():
            if not region.opening + 1 < getattr(node, "lineno", 0) <= region.closing:
                continue
            for fault, new in _changes(node):
                cells = list(reference.cells)
                cells[region.cell - 1] = replace(cell, source=_spliced(cell.source, node, new))
                old = ast.unparse(node).partition("\n")[0]
                change = f"`{old}` dropped" if new == "pass" else f"`{old}` to `{new}`"
                mutant = Mutant(
                    f"{place_in(reference, region.cell, node.lineno)}: {change}",
                    Notebook(tuple(cells)),
                    position,
                    fault,
                )
                found.setdefault(mutant.notebook, mutant)
    return list(found.values())


def _nodes(node: Any) -> Iterator[Any]:
    yield node
    for child in ast.iter_child_nodes(node):
        name = getattr(child, "arg", "")
        if isinstance(child, ast.Call):
            name = getattr(child.func, "attr", "")
        if name not in _NO_MATTER and not isinstance(child, ast.JoinedStr):
            yield from _nodes(child)


def _changes(node: ast.AST) -> Iterator[tuple[Fault, str]]:
    changed: Any = copy.deepcopy(node)
    match node:
        case ast.Expr(value=ast.Constant()):
            return
        case ast.Assign() | ast.AugAssign() | ast.Expr() | ast.Return():
            yield "dropped", "pass"
        case ast.Subscript(slice=ast.Tuple(elts=[_, _])):
            changed.slice.elts.reverse()
            yield "indices", ast.unparse(changed)
        case ast.Compare(ops=[operator]) if type(operator) in _OPERATORS:
            changed.ops = [_OPERATORS[type(operator)]()]
            yield "comparison", ast.unparse(changed)
        case ast.Attribute(attr=name) if name in _NAMES:
            changed.attr = _NAMES[name]
            yield "total" if name in ("mean", "sum") else "extreme", ast.unparse(changed)
        case ast.Name(id="min" | "max" as name):
            yield "extreme", _NAMES[name]
        case ast.Constant(value=bool(value)):
            yield "constant", repr(not value)
        case ast.Constant(value=int(value)):
            yield "constant", repr(value + 1)
        case ast.Constant(value=float(value)):
            yield "constant", repr(2 * value or 1.0)


def _spliced(source: str, node: Any, new: str) -> str:
    lines = source.encode().split(b"\n")  # Columns count bytes.
    head, tail = (
        lines[node.lineno - 1][: node.col_offset],
        lines[node.end_lineno - 1][node.end_col_offset :],
    )
    lines[node.lineno - 1 : node.end_lineno] = [head + new.encode() + tail]
    return b"\n".join(lines).decode()
