"""Find the lines of a statement that a student wrote, where the starter gave the rest."""

import functools
from collections import Counter

from grader.notebook.file import Notebook
from grader.notebook.statements import statements


def own_lines(statement: str, starter: Notebook) -> str:
    """Give a statement without the lines of the starter's statement that it was made from.

    That may be a function or a class with a region inside, or given code that was edited.
    """
    lines = statement.split("\n")
    keys = list(map(_key, lines))
    said = Counter(filter(None, keys))
    closest = max(_given(starter), key=lambda given: (given & said).total(), default=Counter())
    shared = closest & said
    # One line in common, such as `else:`, is chance, unless it opens a definition.
    if shared.total() < 2 and not any(key.startswith(("def", "class")) for key in shared):
        return statement
    kept = []
    for line, key in zip(lines, keys, strict=True):
        if shared[key]:
            shared[key] -= 1
        elif key:
            kept.append(line)
    return "\n".join(kept)


@functools.lru_cache(maxsize=16)
def _given(starter: Notebook) -> list[Counter[str]]:
    """Count the lines of each of the starter's statements."""
    return [
        Counter(map(_key, cell.source.split("\n")[each.start : each.end]))
        for cell in starter.cells
        if cell.kind == "code"
        for each in statements(cell.source)
    ]


def _key(line: str) -> str:
    """Ignore the spaces and quotes that an editor may have changed."""
    return "".join(line.split()).replace("'", '"')
