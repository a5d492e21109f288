"""Changes without which a draft's notebook could not be a reference, or be released."""

import ast
import re
from collections.abc import Mapping

from grader.authoring.importing.draft import NO_ANSWER, Draft, DraftNotebook
from grader.authoring.importing.running import run_statements
from grader.authoring.public import public_files
from grader.authoring.solution_signs import SHOWN_ON_PURPOSE
from grader.errors import GraderError
from grader.marking.explain import error_of
from grader.model.rubric import is_hidden
from grader.notebook.alignment import Step
from grader.notebook.regions import find_regions, marker, starter_of
from grader.notebook.statements import statements, tree_of
from grader.protocol.messages import Failure
from grader.protocol.recording import STOPPED
from grader.sandbox.sandbox import Sandbox

_REPAIRS = {
    "ModuleNotFoundError": "Install the package beside the grader",
    "FileNotFoundError": "Put the file beside the notebook (for otter, list it under `files`)",
    "MemoryError": "Use less memory",
    STOPPED: "Make the cell lighter",
}
_TELLING = re.compile(r"(?!(?:import|from|def|class)\s|#).{20,}")


def comment_out_failures(notebook: DraftNotebook, draft: Draft, sandbox: Sandbox) -> None:
    """Make a comment of each statement that fails even in the solution."""
    sources = [cell.source if cell.kind == "code" else "" for cell in notebook.cells]
    recording = run_statements(sources, draft, sandbox)
    faults = []
    for step, done in zip(recording.plan.steps, recording.steps, strict=True):
        place = f"{notebook.where}, cell {notebook.cells[step.cell - 1].origin}"
        if done.failure:
            fault = f"raises {error_of(done.failure)}".partition("\n")[0].rstrip(".")
            if repair := _repair(step, done.failure):
                raise GraderError(f"{place} {fault}. {repair}, then import it again.")
            draft.remark(f"{place}: a statement that {fault} is now a comment.", step.source)
            faults.append((step, done.failure.kind))
    for step, error in reversed(faults):
        cell, old = notebook.cells[step.cell - 1], step.source.split("\n")
        lines = cell.source.split("\n")
        why = f"# This raises {error}:"
        lines[step.offset : step.offset + len(old)] = [why, *(f"# {line}" for line in old)]
        cell.source = "\n".join(lines)
    for region in reversed(find_regions(notebook.reference)):
        if not region.written and not statements(region.body):
            lines = notebook.cells[region.cell - 1].source.split("\n")
            lines.insert(region.closing, region.indent + NO_ANSWER)
            notebook.cells[region.cell - 1].source = "\n".join(lines)


def _repair(step: Step, failure: Failure) -> str:
    """Say what the instructor must do, where a comment in the statement's place would not do."""
    if failure.kind in _REPAIRS and not step.source.lstrip().startswith(("%", "!")):
        return f"{_REPAIRS[failure.kind]} or remove that line"
    return "Mend the solution" if any(map(marker, step.source.split("\n"))) else ""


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
