"""Choose the lines of code that are quoted beside a mark."""

from collections.abc import Iterable

from grader.model.report import Excerpt
from grader.notebook.answer_lines import answer_lines
from grader.notebook.file import Notebook
from grader.notebook.plan import Plan
from grader.notebook.regions import marker


def excerpts_of(regions: Iterable[int], plan: Plan, starter: Notebook) -> tuple[Excerpt, ...]:
    """Give the runs of lines that hold these regions' answers, without markers."""
    texts: dict[tuple[int, int], str] = {}
    for region in regions:
        span = plan.spans[region]
        # A step counts cells within its file, and a span over all the files.
        numbers = sorted({plan.steps[at].cell for at in span.steps})
        positions = dict(zip(numbers, span.cells, strict=False))
        for line in answer_lines(plan, starter, region):
            if line.step.cell in positions and not marker(line.text):
                texts[positions[line.step.cell], line.number] = line.text
    found: list[Excerpt] = []
    follows = False
    for (cell, number), text in sorted(texts.items()):
        follows = follows and (cell, number - 1) in texts
        if text.strip():
            found.append(Excerpt(cell, found.pop().first if follows else number, number))
            follows = True
    return tuple(found)
