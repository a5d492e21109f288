"""Reading another tool's notebooks and data files, with the metadata and outputs that it uses."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from grader.authoring.importing.draft import Draft
from grader.errors import GraderError, Unreadable
from grader.files import is_lfs_pointer
from grader.model.assignment import DRAW, MAX_DATA_BYTES
from grader.notebook.file import Attachment, read_notebook


@dataclass(frozen=True)
class SourceCell:
    kind: Literal["code", "markdown", "raw"]
    source: str
    number: int
    metadata: dict[str, Any]
    output: str
    """The text that was saved with it."""
    attachments: tuple[Attachment, ...]


def read_cells(path: Path) -> list[SourceCell]:
    """Read a notebook's cells. Raises `GraderError`."""
    content = path.read_bytes()
    try:
        cells = read_notebook(content).cells
    except Unreadable as error:
        reason = str(error).partition(" Hand in")[0]
        raise GraderError(
            f"{path}: {reason} Import a Python notebook that Jupyter opens."
        ) from None
    document = json.loads(content)
    stored = [cell for sheet in document.get("worksheets", [document]) for cell in sheet["cells"]]
    found = []
    for number, (cell, raw) in enumerate(zip(cells, stored, strict=True), 1):
        try:
            metadata, output = dict(raw.get("metadata") or {}), _saved_text(raw)
        except (AttributeError, TypeError, ValueError):
            raise GraderError(
                f"{path}, cell {number} is damaged. Open the notebook in Jupyter and save it."
            ) from None
        found.append(SourceCell(cell.kind, cell.source, number, metadata, output, cell.attachments))
    return found


def _saved_text(cell: dict[str, Any]) -> str:
    return "".join(
        "".join(output.get("text") or output.get("data", {}).get("text/plain", ""))
        for output in cell.get("outputs", ())
        if output.get("name") != "stderr"
    )


def files_in(path: Path) -> list[Path]:
    """List a file, or the files under a folder, without checkpoints and other hidden ones."""
    found = [path] if path.is_file() else []
    for parent, folders, names in os.walk(path, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith((".", "__"))]
        found += [Path(parent, name) for name in names if not name.startswith(".")]
    return sorted(found)


def add_data(draft: Draft, name: str, path: Path) -> None:
    """Add a file to those that students get."""
    if name == DRAW:
        raise GraderError(
            f"{path}: here that name is for the hidden data's maker. Rename the file."
        )
    if name == "requirements.txt":
        text = path.read_text("utf-8", "replace")
        draft.remark(f"{path} is left out: `grader release` writes its own.", text)
        return
    if path.stat().st_size + sum(map(len, draft.data.values())) > MAX_DATA_BYTES:
        raise GraderError(f"{path} takes the data over {MAX_DATA_BYTES // 10**6:,} MB. Use less.")
    draft.data[name] = path.read_bytes()
    if is_lfs_pointer(draft.data[name]):
        raise GraderError(f"{path} is a Git LFS pointer, not the file. Run `git lfs pull`.")


def split_at_blocks(source: str, begin: str, end: str, place: str) -> list[tuple[bool, list[str]]]:
    """Cut a cell at the lines that hold `begin` and `end`. True marks the parts between them.

    A part between them starts with its opening line. nbgrader accepts an `end` without a `begin`.
    If that is the cell's first marker, its `begin` may be misspelt, so all above it is kept secret.
    """
    parts: list[tuple[bool, list[str]]] = [(False, [])]
    for line in source.split("\n"):
        inside, lines = parts[-1]
        if begin in line and inside:
            break
        if begin in line:
            parts.append((True, [line]))
        elif end not in line:
            lines.append(line)
        elif inside:
            parts.append((False, []))
        elif len(parts) == 1:
            parts = [(True, ["", *lines]), (False, [])]
    if parts[-1][0]:
        raise GraderError(
            f"{place}: `{parts[-1][1][0].strip()}` is never closed. "
            f"Add `{end}`, or correct its spelling."
        )
    return parts


def is_points(value: object) -> bool:
    return type(value) in (int, float) and 0 <= value < float("inf")  # type: ignore[operator]
