"""Replace one region inside a function or class, and leave the other regions there alone."""

import ast
import textwrap
from collections.abc import Collection

from grader.notebook.regions import marker
from grader.notebook.statements import parse

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def spliced(own: str, reference: str, replaced: Collection[int]) -> str | None:
    """Put some of the regions of a reference's statement into the student's version of it.

    `replaced` counts the statement's regions from 0. Gives None where the student has deleted the
    markers and one function holds both a region that is replaced and one that stays.
    """
    regions, own_regions = _between_markers(reference), _between_markers(own)
    if len(own_regions) == len(regions):
        pairs = {own_regions[at]: regions[at] for at in replaced}
        return _exchanged(own, reference, pairs)
    functions, own_functions = _definitions(reference), _definitions(own)
    pairs = {}
    for at in replaced:
        holders = [path for path, lines in functions.items() if regions[at].start in lines]
        path = max(holders, key=len, default=())
        if path not in own_functions:
            return None
        inside = {n for n, region in enumerate(regions) if region.start in functions[path]}
        if not inside <= set(replaced):
            return None
        pairs[own_functions[path]] = functions[path]
    return _exchanged(own, reference, pairs)


def _between_markers(source: str) -> list[range]:
    """Give the lines of each region, from its opening marker on. The last may have no end."""
    lines = source.split("\n")
    markers = [(at, found) for at, found in enumerate(map(marker, lines)) if found]
    ends = [*(at for at, _ in markers[1:]), len(lines)]
    return [range(at, end) for (at, found), end in zip(markers, ends, strict=False) if found.opens]


def _definitions(source: str) -> dict[tuple[str, ...], range]:
    """Give the lines of each function and class, by its name and the names of those around it."""
    found = {}

    def add(parent: ast.AST, path: tuple[str, ...]) -> None:
        for node in ast.iter_child_nodes(parent):
            if isinstance(node, _DEFINITIONS):
                first = min(part.lineno for part in (node, *node.decorator_list))
                found[*path, node.name] = range(first - 1, node.end_lineno or first)
                add(node, (*path, node.name))
            elif isinstance(node, ast.stmt):
                add(node, path)

    if tree := parse(source):
        add(tree, ())
    return found


def _exchanged(own: str, reference: str, pairs: dict[range, range]) -> str:
    """Give `own` with each range of its lines replaced by a range of the reference's."""
    lines, right = own.split("\n"), reference.split("\n")
    for old, new in sorted(pairs.items(), key=lambda pair: -pair[0].start):
        indent = _indent(lines[old.start : old.stop])
        body = textwrap.dedent("\n".join(right[new.start : new.stop]))
        lines[old.start : old.stop] = [textwrap.indent(body, indent)]
    return "\n".join(lines)


def _indent(lines: list[str]) -> str:
    """Give the indentation of the first line of code, or else of the first line."""
    code = (line for line in lines if line.strip()[:1] not in ("", "#"))
    first = next(code, lines[0])
    return first.removesuffix(first.lstrip())
