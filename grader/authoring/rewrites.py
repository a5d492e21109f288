"""Rewrite the reference in other ways that keep it right."""

import ast
import builtins
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

from msgspec.structs import replace

from grader.authoring.reshaping import reshaped
from grader.notebook.file import Notebook
from grader.notebook.places import is_module
from grader.notebook.regions import Region, find_regions, starter_of
from grader.notebook.statements import statements, words

_NEW_CELL = "\n# A new cell begins here.\n"
_FILL = """\
def _fill_{0}():
    {0}.flat[:] = _all_of_{0}.flat
_all_of_{0}, {0} = {0}, {0}.copy()
{0}.fill(0)"""


@dataclass(frozen=True)
class Rewrite:
    """A notebook that should get the marks of the one that it was made from."""

    text: str
    notebook: Notebook
    list_in: int | None = None
    """The region that gives a list for an array. Only its own marks count: later code may break."""


def rewrites_of(
    notebook: Notebook, read: Collection[str], arrays: Mapping[int, Collection[str]]
) -> list[Rewrite]:
    """Rewrite a notebook's answers in each way that changes anything.

    Checks `read` some names. `arrays` are those of them that hold NumPy arrays, by region.
    """
    split = reshaped(notebook, "split")
    found = [
        Rewrite("split into cells", split),
        Rewrite("split, without markers", reshaped(split, "delete-markers")),
        Rewrite("other temporary names", _renamed(notebook, read)),
        Rewrite("through a helper", _edited(notebook, lambda at, body: _in_helpers(body))),
        Rewrite(
            "filled in place",
            _edited(notebook, lambda at, body: _in_place(body, arrays.get(at, ()))),
        ),
    ]
    for region, names in arrays.items():
        for name in sorted(names):
            as_list = _as_list(notebook, region, name)
            found.append(Rewrite(f"`{name}` as a list", as_list, list_in=region))
    return [each for each in found if each.notebook != notebook]


def _edited(notebook: Notebook, edit: Callable[[int, str], str]) -> Notebook:
    """Give each top-level region a new body, which may go on in a further cell."""
    cells = list(notebook.cells)
    for position, region in reversed(list(enumerate(find_regions(notebook)))):
        if region.written or region.indent or not _tree(region.body):
            continue
        lines = cells[region.cell - 1].source.split("\n")
        lines[region.opening + 1 : region.closing] = [edit(position, region.body)]
        cells[region.cell - 1] = replace(cells[region.cell - 1], source="\n".join(lines))
    parts = (
        replace(cell, source=part)
        for cell in cells
        for part in ([cell.source] if is_module(cell.file) else cell.source.split(_NEW_CELL))
    )
    return Notebook(tuple(parts))


def _tree(source: str) -> ast.Module | None:
    """Parse plain Python. Code with magics is left as it is."""
    try:
        return ast.parse(source)
    except (SyntaxError, ValueError):
        return None


def _in_helpers(body: str) -> str:
    """Have each plain assignment get its value from a function."""
    lines = body.split("\n")
    for statement in reversed(statements(body)):
        match (_tree("\n".join(lines[statement.start : statement.end])) or ast.Module([], [])).body:
            case [ast.Assign([target], value)] if _can_move(value):
                helper = f"def _work_out():\n    return {ast.unparse(value)}"
                lines[statement.start : statement.end] = [
                    helper,
                    f"{ast.unparse(target)} = _work_out()",
                ]
    return "\n".join(lines)


def _can_move(value: ast.expr) -> bool:
    """Tell whether an expression means the same inside a function. `query("@x")` does not."""
    text = ast.unparse(value)
    return not re.search(r":=|\bawait\b|\b(locals|vars|eval|query)\(|~", text)


def _in_place(body: str, arrays: Collection[str]) -> str:
    """Leave each array empty, and fill it in a further cell that does not name it."""
    if not arrays or "plt." in body:
        return body
    emptied = "\n".join(_FILL.format(name) for name in sorted(arrays))
    filled = "\n".join(f"_fill_{name}()" for name in sorted(arrays))
    return f"{body}\n{emptied}{_NEW_CELL}{filled}"


def _as_list(notebook: Notebook, region: int, name: str) -> Notebook:
    ending = f"\n{name} = {name}.tolist()"
    return _edited(notebook, lambda at, body: body + ending if at == region else body)


def _renamed(notebook: Notebook, read: Collection[str]) -> Notebook:
    """Rename the variables that only the answers know of."""
    regions = [region for region in find_regions(notebook) if not region.written]
    nodes = [node for region in regions for node in _nodes(region)]
    told = {word for cell in starter_of(notebook).cells for word in words(cell.source)}
    # A name that is also a keyword, an attribute or part of a text cannot be replaced as a word.
    fixed = {getattr(node, field, None) for node in nodes for field in ("arg", "attr")}
    fixed |= {word for n in nodes if isinstance(n, ast.Constant) for word in words(repr(n.value))}
    fixed |= {
        word
        for n in nodes
        if isinstance(n, ast.Import | ast.ImportFrom)
        for word in words(ast.unparse(n))
    }
    fixed |= {word for region in regions if not _nodes(region) for word in words(region.body)}
    stored = {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    own = stored - told - fixed - {*read, *dir(builtins), "f", "r", "b"}
    cells = list(notebook.cells)
    for region in regions:
        lines = cells[region.cell - 1].source.split("\n")
        for at in range(region.opening + 1, region.closing):
            lines[at] = re.sub(r"\w+", lambda word: word[0] + "_mine" * (word[0] in own), lines[at])
        cells[region.cell - 1] = replace(cells[region.cell - 1], source="\n".join(lines))
    return Notebook(tuple(cells))


def _nodes(region: Region) -> list[ast.AST]:
    tree = _tree(region.body)
    return list(ast.walk(tree)) if tree else []
