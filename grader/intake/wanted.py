"""What is looked for among a student's files, and how it is known by its content."""

import hashlib
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from grader.intake import file_names
from grader.intake.spelling import slug
from grader.notebook.file import Notebook
from grader.notebook.file_set import files_of, has_named_files
from grader.notebook.regions import without_feedback

RESEMBLES = 0.5
"""The share of the starter's lines, or of its variables, that marks a notebook as an answer."""


@dataclass(frozen=True)
class Content:
    """What a notebook says, without its outputs and metadata."""

    digest: bytes
    lines: frozenset[str]
    words: frozenset[str]
    variables: frozenset[str]
    """The names that it assigns, defines or quotes as code."""


@dataclass(frozen=True)
class Wanted:
    """The assignment whose answers are looked for."""

    name: str
    starter: Content
    files: Mapping[str, Content] = field(default_factory=dict)
    """Where it is a set of files, the starter of each."""
    given: frozenset[str] = frozenset()
    """The paths of the notebooks, modules and zips that students get and do not work in."""
    hand_in: tuple[str, ...] = ()

    def is_named(self, name: str) -> bool:
        return slug(self.name) in (slug(name), slug(file_names.original(name)))

    def resemblance(self, other: Content) -> float:
        lines, variables = self.starter.lines, self.starter.variables
        return max(
            len(lines & other.lines) / max(len(lines), 1),
            # A few common names, such as X and y, say nothing.
            len(variables & other.words) / max(len(variables), 4),
        )


def wanted_for(
    name: str, starter: Notebook, given: Collection[str] = (), hand_in: tuple[str, ...] = ()
) -> Wanted:
    files = files_of(starter) if has_named_files(starter) else {}
    starters = {file: content(each) for file, each in files.items()}
    looked_at = (path for path in given if path.endswith((".py", ".ipynb", ".zip")))
    return Wanted(name, content(starter), starters, frozenset(looked_at), hand_in)


def content(notebook: Notebook) -> Content:
    cells = [cell for cell in without_feedback(notebook).cells if cell.source.strip()]
    sources = (cell.source for cell in cells)
    kinds = "".join(cell.kind for cell in cells)
    text = "\n".join(
        line.rstrip() for source in sources for line in source.splitlines() if line.strip()
    )
    variables = re.findall(r"^(\w+) ?=|^def (\w+)|`(\w+)[`(]", text, re.MULTILINE)
    lines = (line.strip() for line in text.splitlines())
    return Content(
        digest=hashlib.sha256((kinds + text).encode()).digest(),
        lines=frozenset(line for line in lines if not line.startswith(("import ", "from ", "%"))),
        words=frozenset(re.findall(r"\w+", text)),
        variables=frozenset(map("".join, variables)),
    )
