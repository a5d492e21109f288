"""Propose answer regions for a solved notebook that has no markers."""

import ast
import re
from collections.abc import Iterator

from msgspec.structs import replace

from grader.notebook.course_markers import holds_work
from grader.notebook.file import Cell, Notebook
from grader.notebook.global_names import defined_names, used_names
from grader.notebook.statements import tree_of

_VERBS = (
    "add append apply assign build calculate change check choose combine compare complete compute "
    "construct convert count create define delete determine display divide draw drop estimate "
    "evaluate extract fill filter find fit generate get give group implement initiali[sz]e make "
    "merge multiply normali[sz]e perform place plot predict present print rank remove rename "
    "replace reshape return scale select set show simulate solve sort split standardi[sz]e "
    "store train transform use visuali[sz]e write"
)
_TASK = re.compile(
    rf"(?:^|[.:!)] |, and )[\W\d_]*(?:(?:now|then|next|first|finally|please),? )?"
    rf"(?:{_VERBS.replace(' ', '|')})\b"
    r"|^[\W_]*(?:exercise|question|task|problem|step \d|todo)\b|\?[\s*_]*$|\byour (?:task|turn)\b",
    re.IGNORECASE | re.MULTILINE,
)
_ASKS_FOR_PROSE = re.compile(r"\b(?:why|explain|discuss|comment on|interpret|justify)\b", re.I)
_ANSWER_LABEL = re.compile(r"[\s#>*_]*(?:answer|solution)\b[\s:.*_]*", re.IGNORECASE)
_LOADS = re.compile(r"\b(?:open|genfromtxt|load\w*|(?:read|fetch|make)_\w+|seed)\(")


def with_proposed_regions(notebook: Notebook) -> Notebook:
    """Put markers around the code that follows each task, and the prose that follows a question.

    Where no code follows a task, all code but imports and loading is an answer.
    """
    proposed = _with_regions(notebook, has_tasks=True)
    return proposed if proposed != notebook else _with_regions(notebook, has_tasks=False)


def _with_regions(notebook: Notebook, has_tasks: bool) -> Notebook:
    cells, task, number = list[Cell](), "", 0
    is_numbered, follows_text, defined = False, False, set[str]()
    for cell in notebook.cells:
        if cell.kind != "code" and _is_prose_answer(cell.source, task, follows_text):
            number += 1
            opening, closing = (f"<!-- {slash}TODO (Question {number}) -->" for slash in ("", "/"))
            cell, task = replace(cell, source=f"{opening}\n\n{cell.source}\n\n{closing}"), ""
        elif _task_in(cell) or not has_tasks:
            task, is_numbered, defined = _task_in(cell), False, set() if has_tasks else defined
        elif cell.kind != "code" and (is_numbered or cell.source.lstrip().startswith("#")):
            task = task if _ANSWER_LABEL.fullmatch(cell.source) else ""
        if cell.kind == "code" and (task or not has_tasks):
            if spans := list(_answers_in(cell, defined, has_tasks)):
                number, is_numbered = number + (not is_numbered), True
                cell = _marked(cell, spans, number)
            defined |= defined_names(cell.source)
        follows_text = cell.kind != "code"
        cells.append(cell)
    return Notebook(tuple(cells))


def _opening_comments(source: str) -> list[str]:
    lines = source.split("\n")
    return lines[: next((n for n, line in enumerate(lines) if line.strip()[:1] not in "#"), None)]


def _task_in(cell: Cell) -> str:
    """Give the text of a cell that sets a task. In code, that is a comment which says so."""
    if cell.kind != "code":
        return cell.source if _TASK.search(cell.source) else ""
    comments = "\n".join(_opening_comments(cell.source))
    return comments if re.match(r"[\W_]*(exercise|question|task)\b", comments, re.I) else ""


def _is_prose_answer(text: str, task: str, follows_text: bool) -> bool:
    if not task or not text.strip() or _ANSWER_LABEL.fullmatch(text):
        return False
    if _ANSWER_LABEL.match(text):
        return True
    is_asked = _ASKS_FOR_PROSE.search(task) or (follows_text and task.rstrip("*_ \n")[-1:] == "?")
    return bool(is_asked) and not text.lstrip().startswith("#") and not _TASK.search(text)


def _answers_in(cell: Cell, defined: set[str], follows_a_task: bool) -> Iterator[tuple[int, int]]:
    """Give the lines of each answer, from 0. `defined` are the functions that the task has so far.

    Of a function only the body is an answer, and code that tries it out stays given.
    """
    body = tree_of(cell.source).body
    if not holds_work(cell) or cell.source.lstrip().startswith("%%"):
        return
    definitions = [node for node in body if isinstance(node, ast.FunctionDef | ast.ClassDef)]
    if bodies := [span for node in definitions for span in _bodies(node)]:
        yield from bodies
    elif not (defined and (follows_a_task or defined & used_names(cell.source))):
        while body and _is_setup(body[0]):
            body = body[1:]
        while body and isinstance(body[-1], ast.Assert):
            body = body[:-1]
        if body:
            lines = cell.source.split("\n")
            start = body[0].lineno - 1
            while start and lines[start - 1].strip()[:1] in "#" and not _task_in(cell):
                start -= 1  # A comment above an answer may give it away.
            yield start, body[-1].end_lineno or len(lines)


def _bodies(node: ast.stmt) -> Iterator[tuple[int, int]]:
    if isinstance(node, ast.ClassDef):
        yield from (span for method in node.body for span in _bodies(method))
    elif isinstance(node, ast.FunctionDef) and node.body[0].lineno > node.lineno:
        has_docstring = ast.get_docstring(node) is not None
        head = [node, *ast.walk(node.args), *node.body[:has_docstring]]
        if node.body[has_docstring:]:
            ends = [each.end_lineno or 0 for each in head[1:] if hasattr(each, "end_lineno")]
            first = node.body[has_docstring].lineno - 1
            is_plain = has_docstring or max(ends, default=0) <= node.lineno
            yield (max([node.lineno, *ends]) if is_plain else first), node.end_lineno or first


def _is_setup(node: ast.stmt) -> bool:
    """Tell an import, a magic, or a statement that loads data or writes it out."""
    match node:
        case ast.Import() | ast.ImportFrom() | ast.Expr(ast.Constant(str())):
            return True
        case ast.Assign(value=ast.Constant(str(text))):
            return "/" in text or "." in text or " " in text
        case ast.Assign(value=ast.List([ast.Constant(str()), *_])):
            return True
        case ast.Assign(value=value) if not any(
            isinstance(part, ast.Name) and part.id not in ("np", "pd") for part in ast.walk(value)
        ):
            if sum(isinstance(part, ast.Constant) for part in ast.walk(value)) > 5:
                return True
    return isinstance(node, ast.Assign | ast.Expr | ast.With) and bool(
        _LOADS.search(ast.unparse(node))
    )


def _marked(cell: Cell, spans: list[tuple[int, int]], number: int) -> Cell:
    lines = cell.source.split("\n")
    for start, end in reversed(spans):
        first = next(line for line in lines[start:end] if line.strip()[:1] not in "#")
        indent = first[: len(first) - len(first.lstrip())]
        lines[end:end] = [f"{indent}# /TODO (Question {number})"]
        lines[start:start] = [f"{indent}# TODO (Question {number})"]
    return replace(cell, source="\n".join(lines))
