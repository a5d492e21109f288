"""Mark what the old tool showed students, so that `release` does not take it for a leak."""

import ast
import re
from collections.abc import Mapping

from grader.authoring.importing.draft import Draft, DraftNotebook
from grader.authoring.public import public_files
from grader.authoring.solution_signs import SHOWN_ON_PURPOSE
from grader.model.rubric import is_hidden
from grader.notebook.regions import find_regions, starter_of
from grader.notebook.statements import tree_of

_TELLING = re.compile(r"(?!(?:import|from|def|class)\s|#).{20,}")


def allow_what_was_public(draft: Draft, checks: Mapping[str, bytes]) -> dict[str, bytes]:
    """Mark what the old tool showed students too as not secret, and give the checks so marked.

    `release` would otherwise take it for a copy of a solution or of a hidden check.
    """
    texts = [cell.source for each in draft.notebooks for cell in starter_of(each.reference).cells]
    shown = _squeezed("".join([*texts, *(text.decode() for text in public_files(checks).values())]))
    for notebook in draft.notebooks:
        _allow_lines(notebook, shown)
    return {
        name: _allow_functions(text.decode(), shown).encode() if is_hidden(name) else text
        for name, text in checks.items()
    }


def _allow_functions(source: str, shown: str) -> str:
    lines = source.split("\n")
    for node in (each for each in ast.walk(ast.parse(source)) if isinstance(each, ast.FunctionDef)):
        text = "".join(lines[node.lineno - 1 : node.end_lineno])
        if node.name.startswith("test") and _squeezed(text) in shown:
            lines[node.lineno - 1] += f"  {SHOWN_ON_PURPOSE}"
    return "\n".join(lines)


def _allow_lines(notebook: DraftNotebook, shown: str) -> None:
    for region in find_regions(notebook.reference):
        cell = notebook.cells[region.cell - 1]
        mark = f"<!-- {SHOWN_ON_PURPOSE} -->" if region.written else SHOWN_ON_PURPOSE
        for at in range(region.opening + 1, region.closing):
            lines = cell.source.split("\n")
            text = lines[at].strip().partition("  #")[0]
            if _TELLING.match(text) and _squeezed(text) in shown:
                lines[at] += f"  {mark}"
                if region.written or _tree(cell.source) == _tree("\n".join(lines)):
                    cell.source = "\n".join(lines)


def _squeezed(text: str) -> str:
    return "".join(text.split()).replace("'", '"')


def _tree(source: str) -> str:
    return ast.dump(tree_of(source))
