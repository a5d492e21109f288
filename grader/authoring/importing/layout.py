"""Laying a draft out as the files of an assignment."""

import json
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from grader.authoring.importing.draft import Draft, Remark
from grader.notebook.file import write_notebook

REMARKS = "import-notes.txt"


@dataclass(frozen=True)
class Allowances:
    """What `verify` would object to in the old tests, and is told to let pass."""

    accepted_mutants: Sequence[str] = ()
    wrong_rewrites: Sequence[str] = ()
    starter_marks: Mapping[str, float] = field(default_factory=dict)


def assignment_files(
    name: str, seed: int, draft: Draft, checks: Mapping[str, bytes], allowances: Allowances
) -> dict[str, bytes]:
    """Give each file by its path in the course."""
    own = {"assignment.toml": _settings(name, seed, draft, allowances).encode()}
    for notebook in draft.notebooks:
        file = f"{name}.ipynb" if len(draft.notebooks) == 1 else notebook.file
        own[file] = write_notebook(notebook.reference)
    if draft.remarks:
        own[REMARKS] = _notes(draft.remarks).encode(errors="replace")
    folders = {"solutions": own, "autograder_tests": checks, "data": draft.data}
    return {
        f"{folder}/{name}/{file}": content
        for folder, files in folders.items()
        for file, content in files.items()
    }


def _settings(name: str, seed: int, draft: Draft, allowances: Allowances) -> str:
    parts = [
        f"title = {_toml(name)}\nseed = {seed}",
        "# As in the old tool, an answer that builds on a wrong one fails with it.\n"
        "# Remove this line to have one slip cost once.\nfollow_through = false",
    ]
    if draft.before_each_cell:
        parts.append(
            f"# otter's secret seed.\nbefore_each_cell = {_toml(draft.before_each_cell)}\n"
            "hide_before_each_cell = true"
        )
    if marks := allowances.starter_marks:
        table = ", ".join(f"{_toml(question)} = {points:g}" for question, points in marks.items())
        parts.append(
            "# The imported tests give these points for no work. Tighten them, and remove this.\n"
            f"starter_marks = {{ {table} }}"
        )
    if allowances.accepted_mutants:
        parts.append(
            "# The imported tests do not notice these faults. They are not known to be right:\n"
            "# add a check for each that matters, and remove its line.\n"
            + _list("accepted_mutants", allowances.accepted_mutants)
        )
    if allowances.wrong_rewrites:
        parts.append(
            "# The imported tests refuse these other ways to write the solution. If one is right,\n"
            "# loosen the check and remove its line.\n"
            + _list("wrong_rewrites", allowances.wrong_rewrites)
        )
    return "\n\n".join(parts) + "\n"


def _list(key: str, texts: Sequence[str]) -> str:
    return "\n".join([f"{key} = [", *(f"    {_toml(text)}," for text in texts), "]"])


def _toml(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _notes(remarks: Sequence[Remark]) -> str:
    parts = [
        "\n\n".join(filter(None, [remark.summary, textwrap.indent(remark.text, "    ")]))
        for remark in remarks
    ]
    return "\n\n".join(["What `grader import` left out or changed.", *parts]) + "\n"
