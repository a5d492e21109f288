"""Find the lines that hold an answer, where its step is a whole class or function."""

import functools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from grader.notebook.file import Notebook
from grader.notebook.plan import Plan, Step
from grader.notebook.regions import find_regions, marker

_DEFINITION = re.compile(r"(?:async +def|def|class) +(\w+)")
_QUOTES = re.compile("'''|\"\"\"")
_DOCSTRING = re.compile("[rRuU]?(?:'''|\"\"\")")

Scope = tuple[str, ...]
"""The names of the classes and functions that a line is in, the outermost first."""


class Line(NamedTuple):
    step: Step
    number: int
    """Within its cell, counted from 1."""
    text: str


def answer_lines(plan: Plan, starter: Notebook, region: int) -> list[Line]:
    """Give a region's code or, if it is in a function or method, that one without its docstring."""
    span, (own, others) = plan.spans[region], _scopes_of_regions(starter)[region]
    found: list[Line] = []
    steps = [plan.steps[at] for at in span.steps]
    for step in steps if span.nested else ():
        scopes = _scopes(_cell_of(step, plan))
        for line in _lines(step):
            scope, is_docstring = scopes[line.number - 1]
            if scope[: len(own)] == own and scope not in others and not is_docstring:
                found.append(line)
    return found or [line for step in steps for line in _lines(step)]


def answer_code(plan: Plan, starter: Notebook) -> tuple[str, ...]:
    """Give the student's own code, without what stands outside the places for answers.

    What differs from the starter there is mostly that of another edition of it.
    """
    inside = {
        line.text
        for region in range(len(plan.spans))
        for line in _between_markers(answer_lines(plan, starter, region))
    }
    pieces = ([line for line in piece.split("\n") if line in inside] for piece in plan.own_code)
    return tuple(filter(str.strip, map("\n".join, pieces)))


def _between_markers(lines: Sequence[Line]) -> Sequence[Line]:
    """Keep all the lines, unless their markers are in pairs and have code between them."""
    markers = [(at, found) for at, line in enumerate(lines) if (found := marker(line.text))]
    if [found.opens for _, found in markers] != [True, False] * (len(markers) // 2):
        return lines
    pairs = zip(markers[::2], markers[1::2], strict=True)
    inside = [line for (first, _), (last, _) in pairs for line in lines[first + 1 : last]]
    return inside or lines


def _cell_of(step: Step, plan: Plan) -> str:
    """Put a step's cell together again. A class that does not parse may be several steps."""
    own = (each for each in plan.steps if (each.file, each.cell) == (step.file, step.cell))
    texts = {line.number: line.text for each in own for line in _lines(each)}
    return "\n".join(texts.get(number, "") for number in range(1, max(texts) + 1))


def _lines(step: Step) -> Iterator[Line]:
    for number, text in enumerate(step.source.split("\n"), step.offset + 1):
        yield Line(step, number, text)


@functools.lru_cache(maxsize=16)
def _scopes_of_regions(starter: Notebook) -> list[tuple[Scope, set[Scope]]]:
    """Give each region's scope in the starter, and the other scopes of its cell."""
    found = []
    for region in find_regions(starter):
        scopes = [scope for scope, _ in _scopes(starter.cells[region.cell - 1].source)]
        found.append((scopes[region.opening], set(scopes) - {scopes[region.opening]}))
    return found


@functools.lru_cache(maxsize=32)
def _scopes(source: str) -> list[tuple[Scope, bool]]:
    """Give each line's scope, and whether it is of a docstring. The code need not parse."""
    found: list[tuple[Scope, bool]] = []
    around: list[tuple[int, str]] = []
    quotes, is_docstring = "", False
    for line in source.split("\n"):
        text = line.lstrip()
        if not quotes:
            is_docstring = bool(_DOCSTRING.match(text))
            opening = marker(line)
            # Comments and closing brackets are often indented less than their function.
            if (text and text[0] not in "#)]}") or (opening and opening.opens):
                indent = len(line) - len(text)
                around = [each for each in around if each[0] < indent]
                if definition := _DEFINITION.match(text):
                    around.append((indent, definition[1]))
        found.append((tuple(name for _, name in around), is_docstring))
        for each in _QUOTES.findall(line) if quotes or not text.startswith("#") else ():
            quotes = "" if each == quotes else quotes or each
    return found
