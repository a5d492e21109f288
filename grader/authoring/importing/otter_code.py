"""Turning otter's markers inside a code cell into regions."""

import ast
import re
import textwrap
from dataclasses import dataclass, field

from IPython.core.inputtransformer2 import TransformerManager

from grader.authoring.importing.draft import code_region, indent_of
from grader.errors import GraderError
from grader.notebook.statements import statements, tree_of

_SOLUTION_LINE = re.compile(r"(?P<code>.*?)\s*# ?SOLUTION(?P<silent> NO PROMPT)?\b.*")
_ASSIGNMENT = re.compile(r"""\s*((?:[\w.]+(?:\[.*?\])*(?:, *)?)+) *=(?!=)""")
_BLOCK = re.compile(r"#+ ?(?P<side>BEGIN|END) (?P<name>SOLUTION|PROMPT|IGNORE)\b")
_USES_OTTER = re.compile(
    r"import otter\s*(?:#|$)|from otter\b|\w+ *= *otter\.Notebook\("
    r"|grader\.(?:check|check_all|export|to_pdf|run_plugin|add_plugin_files)\("
)
_LABEL = re.compile(r"## *solution *##\s*", re.IGNORECASE)


@dataclass
class _Answer:
    """Solution lines that follow each other, and what otter shows students in their place."""

    indent: str
    lines: list[str] = field(default_factory=list)
    prompt: list[str] = field(default_factory=list)


def without_ignored_lines(source: str, place: str) -> tuple[str, str]:
    """Give a cell without the lines that otter ignores, and those lines."""
    kept, ignored = list[str](), list[str]()
    for name, lines in _blocks(source, ("IGNORE",), place):
        is_ignored = name or lines[0].rstrip().endswith("# IGNORE")
        (ignored if is_ignored else kept).extend(lines)
    return "\n".join(kept), "\n".join(ignored)


def without_otters_calls(source: str) -> tuple[str, str]:
    """Give a cell without the statements that use otter itself, and those statements."""
    lines, taken = source.split("\n"), list[str]()
    for each in reversed(statements(source) if source.strip() else ()):
        if _USES_OTTER.match(lines[each.start]):
            taken[:0] = lines[each.start : each.end]
            del lines[each.start : each.end]
    return "\n".join(lines), "\n".join(taken)


def unless_graded(source: str) -> str:
    """Make a cell run in a student's Jupyter, and not in grading."""
    if source.lstrip().startswith("%%"):
        source = TransformerManager().transform_cell(source)
    lines = source.strip("\n").split("\n")
    match tree_of("\n".join(lines)).body:
        case []:
            return source
        case [*_, ast.Expr(ast.Constant())]:
            pass
        case [*_, ast.Expr(value, col_offset=0) as last]:  # Jupyter shows no value from an `if`.
            lines[last.lineno - 1 : last.end_lineno] = [f"sys.displayhook({ast.unparse(value)})"]
    guard = 'import os, sys\n\nif "NOTEBOOK_GRADER" not in os.environ:  # Grading skips this.\n'
    return guard + textwrap.indent("\n".join(lines), "    ")


def with_regions(source: str, number: str, place: str) -> str:
    """Put each run of solution lines in a region, with otter's prompt as a comment."""
    parts: list[str | _Answer] = []

    def answer_at(line: str) -> _Answer:
        last = parts[-1] if parts else None
        if not (isinstance(last, _Answer) and indent_of(line).startswith(last.indent)):
            parts.append(last := _Answer(indent_of(line)))
        return last

    for name, lines in _blocks(source, ("SOLUTION", "PROMPT"), place):
        line, body = lines[0], lines[1:-1]
        if name == "SOLUTION":
            answer_at(next(filter(str.strip, body), line)).lines += body
        elif name == "PROMPT":
            answer_at(line).prompt += body
        elif found := _SOLUTION_LINE.fullmatch(line):
            answer = answer_at(line)
            answer.lines.append(found["code"])
            if not found["silent"] and (target := _ASSIGNMENT.match(line)):
                answer.prompt.append(f"{indent_of(line)}{target[1]} = ...")
        elif not _LABEL.fullmatch(line):
            parts.append(line)
    return "\n".join(
        part if isinstance(part, str) else "\n".join(_region(part, number)) for part in parts
    )


def _region(answer: _Answer, number: str) -> list[str]:
    prompt = textwrap.dedent("\n".join(answer.prompt)).strip("\n").split("\n")
    if len(prompt) == 1:
        return code_region(number, answer.lines, answer.indent, hint=prompt[0].strip())
    comments = [f"{answer.indent}# {line}".rstrip() for line in prompt]
    return [*comments, *code_region(number, answer.lines, answer.indent)]


def _blocks(source: str, names: tuple[str, ...], place: str) -> list[tuple[str, list[str]]]:
    """Give each block of these names with its markers, and each other line with no name."""
    found: list[tuple[str, list[str]]] = []
    opened = ""
    for line in source.split("\n"):
        match = _BLOCK.search(line)
        side, name = match.groups() if match and match["name"] in names else ("", "")
        if opened and (side, name) == ("BEGIN", opened):
            break
        if opened:
            found[-1][1].append(line)
            opened = "" if (side, name) == ("END", opened) else opened
        elif side == "END":
            raise GraderError(
                f"{place}: `{line.strip()}` closes nothing. Add `# BEGIN {name}` above it, "
                "or correct its spelling."
            )
        else:
            found.append((opened := name, [line]))
    if opened:
        raise GraderError(
            f"{place}: `# BEGIN {opened}` is never closed. "
            f"Add `# END {opened}`, or correct its spelling."
        )
    return found
