"""Find the starter's comments that ask each question, which part answers whose markers are gone."""

import functools
from collections import defaultdict
from collections.abc import Iterator

from grader.notebook.file import Notebook
from grader.notebook.regions import marker

Place = tuple[int, int]
"""A cell, counted from 1, and a line in it, counted from 0."""


def places_of_prompts(notebook: Notebook, starter: Notebook) -> dict[int, list[Place]]:
    """Give, for each region, where in a notebook a comment shows that its answer may begin."""
    prompts, places = _prompts(starter), defaultdict[int, list[Place]](list)
    for number, cell in enumerate(notebook.cells, 1):
        is_first = True
        for line, text in _comments(cell.source) if cell.kind == "code" else ():
            if text in prompts:
                region, begins_cell = prompts[text]
                places[region].append((number, 0 if is_first and begins_cell else line))
                is_first = False
    return places


@functools.lru_cache(maxsize=16)
def _prompts(starter: Notebook) -> dict[str, tuple[int, bool]]:
    """Give each comment that stands with one region alone, and whether that is its cell's first."""
    found, count = defaultdict[str, set[tuple[int, bool] | None]](set), 0
    for cell in starter.cells:
        markers = enumerate(map(marker, cell.source.split("\n")))
        openings = [line for line, each in markers if each and each.opens]
        for line, text in _comments(cell.source) if cell.kind == "code" else ():
            nth = min(sum(opening < line for opening in openings), len(openings) - 1)
            found[text].add((count + nth, nth == 0) if openings else None)
        count += len(openings)
    return {text: only for text, each in found.items() if len(each) == 1 and (only := each.pop())}


def _comments(source: str) -> Iterator[tuple[int, str]]:
    for at, line in enumerate(source.split("\n")):
        if line.startswith("#") and not marker(line) and (words := line.lstrip("#").split()):
            yield at, " ".join(words).casefold()
