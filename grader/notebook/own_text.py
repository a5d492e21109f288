"""Find the cells in which a student wrote text: prose, comments, strings or images."""

import ast
import io
import re
import tokenize
from collections import Counter
from collections.abc import Iterable, Iterator

from grader.notebook.file import Cell, Notebook
from grader.notebook.regions import FEEDBACK_SETUP, PLACEHOLDER, marker
from grader.notebook.statements import parse

_SHOWS_TEXT = {"print", "pprint", "display", "Markdown", "HTML", "Latex", "Math", "write"}
_LINE_MAGIC = re.compile(r"!|%[a-z]+\b(?!.*[\"'#])")
_QUESTION = re.compile(r"\(Question *[\w.]+ *\)")


def cells_with_own_text(notebook: Notebook, given: Iterable[Cell]) -> tuple[int, ...]:
    """List the cells, counted from 1, with text that the `given` cells do not account for."""
    known = Counter(text for cell in given for text in _texts(cell))
    added_by_release = {*_texts(Cell("code", FEEDBACK_SETUP)), PLACEHOLDER}
    found = []
    for position, cell in enumerate(notebook.cells, 1):
        texts = Counter(text for text in _texts(cell) if text not in added_by_release)
        # Counted, since a copy of a given line may answer a question with several choices.
        if texts - known:
            found.append(position)
        known -= texts
    return tuple(found)


def _texts(cell: Cell) -> list[str]:
    """Give a cell's text line by line. Code that cannot be parsed may be prose, so all counts."""
    tree = parse(cell.source) if cell.kind == "code" else None
    passages = [*_comments(cell.source), *_strings(tree)] if tree else [cell.source]
    lines = (" ".join(line.split()) for passage in passages for line in passage.split("\n"))
    # A released starter may say "Question 1a" in a marker where the reference says "Question 1".
    return [_QUESTION.sub("(Question)", line) if marker(line) else line for line in lines if line]


def _comments(source: str) -> list[str]:
    try:
        tokens = list(tokenize.generate_tokens(io.StringIO(source).readline))
    except (tokenize.TokenError, SyntaxError):  # A magic need not be made of Python's tokens.
        return re.findall("#.*", source)
    return [token.string for token in tokens if token.type == tokenize.COMMENT]


def _strings(tree: ast.Module) -> Iterator[str]:
    """Give the strings that may be read as text, which a setting such as `kernel="rbf"` is not."""
    shown = {node for part in _shown_expressions(tree) for node in ast.walk(part)}
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and isinstance(text := node.value, str):
            is_one_word = text.isascii() and len(text.split()) == 1
            if (node in shown or not is_one_word) and not _LINE_MAGIC.match(text):
                yield text


def _shown_expressions(tree: ast.Module) -> Iterator[ast.expr]:
    """Give what is printed, and the strings that stand alone or are a variable's whole value."""
    for node in ast.walk(tree):
        match node:
            case ast.Expr(ast.Constant() as value) | ast.Assign(value=ast.Constant() as value):
                yield value
            case ast.Call(ast.Name(name) | ast.Attribute(attr=name)) if name in _SHOWS_TEXT:
                yield from node.args
