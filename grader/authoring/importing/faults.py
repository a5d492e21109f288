"""Find what is wrong with a source: a marker that is misspelt, or a solution that fails."""

import ast

from grader.authoring.importing.draft import Draft, DraftNotebook
from grader.authoring.importing.running import run_statements
from grader.errors import GraderError
from grader.marking.explain import error_of, root_of
from grader.notebook.course_markers import standard_pairs
from grader.notebook.regions import marker
from grader.notebook.statements import imported_modules, tree_of
from grader.protocol.library_data import how_to_supply
from grader.protocol.limitations import Limitation
from grader.protocol.recording import STOPPED, Recording
from grader.sandbox.sandbox import Sandbox

_REPAIRS = {
    "ModuleNotFoundError": "Install the package beside the grader",
    "FileNotFoundError": "Put the file beside the notebook (for otter, list it under `files`)",
    "MemoryError": "Use less memory",
    STOPPED: "Make the cell lighter",
}


def require_paired_markers(notebook: DraftNotebook) -> None:
    """Refuse a line that looks like a marker, which the old tool would have given to students."""
    for cell in notebook.cells:
        lines = cell.source.split("\n")
        paired = {at for pair in standard_pairs(lines) if pair[1] < len(lines) for at in pair}
        for line in (line for at, line in enumerate(lines) if marker(line) and at not in paired):
            raise GraderError(
                f"{notebook.where}, cell {cell.origin}: `{line.strip()}` has no partner. Correct "
                "the spelling of both markers, and keep them in one kind of cell."
            )


def require_working_solution(notebook: DraftNotebook, draft: Draft, sandbox: Sandbox) -> None:
    """Raise `GraderError` for the solution's first real fault.

    An error in given code that nothing later trips over is a demonstration, or a test that the
    solution fails. That statement becomes a comment, since a reference must run through.
    """
    sources = [cell.source if cell.kind == "code" else "" for cell in notebook.cells]
    recording = run_statements(sources, draft, sandbox)
    steps = recording.plan.steps
    failed = [at for at, done in enumerate(recording.steps) if done.failure]
    for at in failed:
        root = root_of(recording, at)
        is_test = notebook.cells[steps[at].cell - 1].test is not None
        spreads = steps[root].cell != steps[at].cell and not is_test
        if spreads or _must_run(notebook, recording, at):
            lines = [f"{notebook.where}, {_fault(notebook, recording, root)}."]
            if failed[0] < root:
                lines.append(f"Before that, {_fault(notebook, recording, failed[0])}.")
            raise GraderError("\n".join([*lines, _repair(recording, root)]))
    for at in failed:
        summary = f"{notebook.where}, {_fault(notebook, recording, at)}. That is now a comment."
        draft.remark(summary, steps[at].source)
        draft.errors.append(summary)
    for at in reversed(failed):
        step, failure = steps[at], recording.steps[at].failure
        assert failure
        cell, old = notebook.cells[step.cell - 1], step.source.split("\n")
        lines = cell.source.split("\n")
        comment = [f"# This raises {failure.kind}:", *(f"# {line}" for line in old)]
        lines[step.offset : step.offset + len(old)] = comment
        cell.source = "\n".join(lines)


def _must_run(notebook: DraftNotebook, recording: Recording, at: int) -> bool:
    """Tell whether a failed statement is part of an answer, or lacks a package or a resource."""
    step, failure = recording.plan.steps[at], recording.steps[at].failure
    assert failure
    lines, end = notebook.cells[step.cell - 1].source.split("\n"), step.source.count("\n")
    if any(a <= step.offset + end and step.offset <= b for a, b in standard_pairs(lines)):
        return True
    imports = any(isinstance(node, ast.alias) for node in ast.walk(tree_of(step.source)))
    return failure.kind in ("MemoryError", STOPPED) or (
        imports and failure.kind == "ModuleNotFoundError"
    )


def _fault(notebook: DraftNotebook, recording: Recording, at: int) -> str:
    step, failure = recording.plan.steps[at], recording.steps[at].failure
    assert failure
    error = " ".join(error_of(failure).split())[:300].rstrip(".")
    return f"cell {notebook.cells[step.cell - 1].origin} raises {error}"


def _repair(recording: Recording, at: int) -> str:
    done = recording.steps[at]
    assert done.failure
    repair = _REPAIRS.get(done.failure.kind)
    if not repair and {Limitation.NETWORK, Limitation.FILE} & {*done.limitations}:
        modules = {name for step in recording.plan.steps for name in imported_modules(step.source)}
        return how_to_supply(modules, "the notebook's folder", ".")
    return f"{repair or 'Mend the solution'}, then import it again."
