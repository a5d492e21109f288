"""A student's feedback as a notebook: their work as it ran, with the marks beside the answers.

It is made when it is exported or pushed, so it is never older than the marks, and grading does
not wait for nbformat.
"""

import base64
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from grader.model.output import Output
from grader.model.report import Report, ShownCell
from grader.notebook.file import image_name
from grader.render import markup, notebook_marks
from grader.render.cells import MAX_IMAGES
from grader.render.inert_markdown import image, inert, literal
from grader.render.text import visible_text

Json = dict[str, Any]

_METADATA = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python"},
}
_BASE64 = re.compile(r"[A-Za-z0-9+/=\n]+")
_EMPTY_TAGS = re.compile(r"<(?!img\b)[^<>]*>")
_LEFT_OUT = "An output is here that needs a script, or is too large to show."


def feedback_notebook(report: Report) -> bytes:
    """Make the .ipynb file for a final report. Equal reports give equal bytes."""
    import nbformat  # Slow to import.

    cells = [cell | {"id": f"cell-{at}"} for at, cell in enumerate(_cells(report), 1)]
    document = nbformat.from_dict(
        {"nbformat": 4, "nbformat_minor": 5, "metadata": _METADATA, "cells": cells}
    )
    nbformat.validate(document)
    return f"{nbformat.v4.writes(document)}\n".encode(errors="replace")


def _cells(report: Report) -> Iterator[Json]:
    added = _added_cells(report)
    yield from map(_markdown, added[0])
    images = _Images()
    file, number = "", 0
    for position, cell in enumerate(report.cells, 1):
        if cell.file != file:
            file, number = cell.file, 0
            yield _markdown(f"---\n\n# File: <code>{literal(file)}</code>")
        number += 1
        if cell.kind == "code":
            yield _code(cell, number)
        elif cell.kind == "markdown":
            yield _markdown(images.shown_in(cell))
        else:  # nbconvert would copy a raw cell into its page as HTML.
            yield _markdown(f"<pre>{literal(cell.source)}</pre>")
        yield from map(_markdown, added[position])


def _added_cells(report: Report) -> dict[int, list[str]]:
    """Give our own cells, by the student's cell that they follow. Those under 0 come first."""
    added: dict[int, list[str]] = defaultdict(list, {0: [notebook_marks.opening(report)]})

    def add(position: int, text: str) -> None:
        added[position if 0 < position <= len(report.cells) else 0].append(text)

    for problem in report.problems:
        add(report.position_of(problem), notebook_marks.stopped(report, problem))
    for question in report.questions if report.score is not None else ():
        add(max(question.cells, default=0), notebook_marks.marks_of(question))
    return added


class _Images:
    """Puts images into Markdown, up to a limit: one may be linked to any number of times."""

    def __init__(self) -> None:
        self._room = MAX_IMAGES

    def shown_in(self, cell: ShownCell) -> str:
        def image_at(link: str) -> str:
            address = cell.images.get(image_name(link), "")
            if len(address) > self._room:
                return ""
            self._room -= len(address)
            return address

        return inert(cell.source, image_at)


def _markdown(source: str) -> Json:
    return {"cell_type": "markdown", "metadata": {}, "source": source}


def _code(cell: ShownCell, number: int) -> Json:
    return {
        "cell_type": "code",
        "metadata": {},
        "source": cell.source,
        "execution_count": number,
        "outputs": [_output(each) for each in cell.outputs],
    }


def _output(output: Output) -> Json:
    if output.kind in ("stdout", "stderr", "error"):
        name = "stdout" if output.kind == "stdout" else "stderr"
        return {"output_type": "stream", "name": name, "text": output.text}
    data = _inert_data(output.rich)
    text = visible_text(output.text) or ("" if data else _LEFT_OUT)
    return {"output_type": "display_data", "metadata": {}, "data": {"text/plain": text} | data}


def _inert_data(rich: dict[str, str]) -> dict[str, str]:
    """Choose one form of an output that can only be looked at. There may be none."""
    for media in ("image/png", "image/jpeg"):
        if _BASE64.fullmatch(rich.get(media, "")):
            return {media: rich[media]}
    if svg := rich.get("image/svg+xml"):
        encoded = base64.b64encode(svg.encode(errors="replace")).decode()
        return {"text/html": image(f"data:image/svg+xml;base64,{encoded}")}
    html = rich.get("text/html", "")
    # Without its style sheet, an estimator's diagram is a heap of words. A table does without.
    needs_style = "<style" in html and "<table" not in html[:2000]
    clean = "" if needs_style else str(markup.html(html) or "")
    if _EMPTY_TAGS.sub("", clean).strip():
        return {"text/html": clean}
    if text := rich.get("text/markdown") or rich.get("text/latex"):
        return {"text/markdown": inert(text)}
    return {}
