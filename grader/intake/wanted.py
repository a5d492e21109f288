"""Describe the assignment's files, so that a student's can be compared with them."""

import hashlib
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from grader.intake.file_names import original
from grader.intake.spelling import slug
from grader.notebook.file import Notebook
from grader.notebook.file_set import by_path, has_named_files
from grader.notebook.places import is_module
from grader.notebook.regions import without_feedback

RESEMBLES = 0.5
"""The share of a starter's lines, or of its names, that marks a file as an answer to it."""


@dataclass(frozen=True)
class Content:
    """What a notebook or a module says, without outputs and metadata."""

    digest: bytes
    lines: frozenset[str]
    words: frozenset[str]
    variables: frozenset[str]
    """The names that it assigns, defines or quotes as code."""

    @property
    def definitions(self) -> set[str]:
        found = (re.match(r"(?:def|class) ([^\W_]\w*)", line) for line in self.lines)
        return {each[1] for each in found if each}


@dataclass(frozen=True)
class Wanted:
    """The assignment whose answers are looked for."""

    name: str
    files: Mapping[str, Content]
    """The starter of each file. A lone notebook is a set of one, with the assignment's name."""
    distinctive: Mapping[str, Content]
    """What each starter has and no other does."""
    is_set: bool
    """The course names the files, and so do reports."""
    given: frozenset[str]
    """The paths of the notebooks, modules and zips that students get and do not work in."""
    hand_in: tuple[str, ...]

    def is_named(self, name: str) -> bool:
        return slug(self.name) in (slug(name), slug(original(name)))

    def resemblance(self, file: str, other: Content) -> float:
        """Give the share of what is distinctive of this file's starter that `other` has."""
        starter = self.distinctive[file]
        lines = len(starter.lines & other.lines) / max(len(starter.lines), 1)
        if is_module(file):  # One that only uses the same names, as a test does, is no copy.
            defined = starter.definitions
            return max(lines, len(defined & other.definitions) / max(len(defined), 1))
        # A few common names, such as X and y, say nothing.
        return max(lines, len(starter.variables & other.words) / max(len(starter.variables), 4))


def wanted_for(
    name: str, starter: Notebook, given: Collection[str] = (), hand_in: tuple[str, ...] = ()
) -> Wanted:
    files = {file: content(each) for file, each in by_path(starter, name).items()}
    distinctive = {file: _distinctive(file, files) for file in files}
    looked_at = frozenset(path for path in given if path.endswith((".py", ".ipynb", ".zip")))
    return Wanted(name, files, distinctive, has_named_files(starter), looked_at, hand_in)


def _distinctive(file: str, starters: Mapping[str, Content]) -> Content:
    own, others = starters[file], [each for name, each in starters.items() if name != file]
    lines = own.lines.difference(*(each.lines for each in others))
    variables = own.variables.difference(*(each.words for each in others))
    return replace(own, lines=lines or own.lines, variables=variables)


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
