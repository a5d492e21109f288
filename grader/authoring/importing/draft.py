"""An assignment as it was read from another tool, before its tests are made into checks."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from grader.notebook.file import Attachment, Cell, Notebook
from grader.notebook.regions import HINT, marker

NO_ANSWER = '"No model answer."'
"""Stands in a region that the source leaves empty, since a reference's region must hold code."""

_STUB = re.compile(r"(?:\s*pass|\s*\.\.\.|raise NotImplementedError(?:\(\))?)\s*")
_LABEL = re.compile(r"\w+ ?(?:\d[\w.]*|[A-Z])[.:]?(?: *\([^()]*\))?[.:]?")


@dataclass
class DraftCell:
    kind: Literal["code", "markdown", "raw"]
    source: str
    origin: int
    """Its number in the source notebook, counted from 1."""
    attachments: tuple[Attachment, ...] = ()
    test: str | None = None
    """For a test cell, all its code. `source` is then the part that students see."""


@dataclass
class OldTest:
    name: str
    """What the old tool calls it."""
    title: str
    code: str
    points: float
    hidden: bool
    after: int
    """It runs after this cell of the reference, counted from 1."""
    question: str = ""
    """Empty where the source does not say which answer it tests."""
    file: str = ""
    """Its notebook, if there are several."""
    keeps_place: bool = True
    """False where its place could not be found again in a notebook without markers."""
    region: int | None = None
    """Needed only where the question's id names no region."""
    output: str | None = None
    """What it must print, if it is a doctest."""
    message: str = ""
    """For a student who fails it."""
    all_or_nothing: bool = False
    """Its points are given only if the question's other tests pass too."""
    may_give_points: bool = False
    """A number in its last line is the points earned."""


@dataclass(frozen=True)
class ManualQuestion:
    question: str
    title: str
    points: float
    whole: bool = False
    """It has no region of its own, and is about the whole notebook."""
    file: str = ""


@dataclass
class DraftNotebook:
    file: str
    where: str
    """Its source, as messages name it."""
    cells: list[DraftCell] = field(default_factory=list)
    tests: list[OldTest] = field(default_factory=list)
    manual: list[ManualQuestion] = field(default_factory=list)

    @property
    def points(self) -> float:
        return sum(test.points for test in self.tests) + sum(each.points for each in self.manual)

    @property
    def reference(self) -> Notebook:
        return Notebook(tuple(Cell(c.kind, c.source, c.attachments) for c in self.cells))


@dataclass(frozen=True)
class Remark:
    """Something that was left out or changed."""

    summary: str
    text: str = ""
    """What was left out, to be kept for the instructor."""


@dataclass
class Draft:
    notebooks: list[DraftNotebook] = field(default_factory=list)
    data: dict[str, bytes] = field(default_factory=dict)
    remarks: list[Remark] = field(default_factory=list)
    before_each_cell: str = ""
    """Sets the seed that the old tool kept from students."""
    faults: list[str] = field(default_factory=list)
    """What makes marks differ from the old tool's."""
    errors: list[str] = field(default_factory=list)
    """Those that the given code raises even in the solution."""
    points: float = 0
    """The source's total."""
    autotests: Path | None = None
    """nbgrader's file of templates for AUTOTEST lines."""

    def remark(self, summary: str, text: str = "") -> None:
        self.remarks.append(Remark(summary, text))

    def leave_out(self, test: OldTest, notebook: DraftNotebook, why: str) -> None:
        summary = (
            f"{notebook.where}: {test.name} is left out, with its {test.points:g} points: {why}."
        )
        self.remark(summary, test.code)
        if test.points:
            self.faults.append(summary)


def code_region(number: str, body: Sequence[str], indent: str = "", hint: str = "") -> list[str]:
    """Put markers around lines of code. They take the code's indentation, or else `indent`."""
    body = [line for line in body if not marker(line)]
    code = [line for line in body if line.strip()[:1] not in ("", "#")]
    indent = indent_of(code[0]) if code else indent
    if all(map(_STUB.fullmatch, code)):
        body = [*(line for line in body if line.lstrip().startswith("#")), indent + NO_ANSWER]
    opening = f"{indent}# TODO (Question {number}){HINT + hint if hint else ''}"
    return [opening, *body, f"{indent}# /TODO (Question {number})"]


def text_region(number: str, body: Sequence[str]) -> list[str]:
    """Put markers around lines of Markdown."""
    return [
        f"<!-- TODO (Question {number}) -->",
        "",
        *(line for line in body if not marker(line)),
        "",
        f"<!-- /TODO (Question {number}) -->",
    ]


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


def title_in(text: str) -> str:
    """Take a title from the first words of a text. After a bare "Question 2", the next follow."""
    lines = (re.sub(r"<[^>]*>|[#*`¶\\\"]", "", line).strip(" _'\t") for line in text.split("\n"))
    title, *rest = [line for line in lines if re.search(r"[^\W\d_]", line)] or [""]
    if rest and _LABEL.fullmatch(title):
        title = f"{title.rstrip('.:')}: {rest[0]}"
    return title if len(title) <= 88 else f"{title[:85].rpartition(' ')[0]}..."
