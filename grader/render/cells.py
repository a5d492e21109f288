"""Render a notebook's cells and outputs as sanitised HTML."""

import base64
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from html import escape
from itertools import groupby

from markupsafe import Markup

from grader.model.output import Output
from grader.model.report import Question, Report, ShownCell
from grader.notebook.file import image_name
from grader.notebook.places import place
from grader.render import markup

MAX_FORMATTED = 150_000
"""The effort spent on formatting one notebook. The rest is shown as plain text."""
MAX_IMAGES = 20_000_000
"""The characters of all the images in one notebook's Markdown, however often each is shown."""
MAX_QUOTED = 10_000
"""The longest answer that is repeated beside its mark. Any answer's cell is linked there."""

_INTERACTIVE = Markup(
    '<p class="unshown">An interactive output, such as a plotly or altair chart, is here. '
    "It cannot be shown on this page.</p>"
)
_TOO_LARGE = Markup('<p class="unshown">An output is here that is too large to show.</p>')
_INLINE_IMAGE = re.compile(r"data:image/[\w+]{1,20};base64,[A-Za-z0-9+/=]{200,}")
_UNSEEN_HTML = re.compile(r"(?is)<(script|style)\b.*?(?:</\1>|\Z)|<(?!img\b)[^<>]*>")


@dataclass(frozen=True)
class CellView:
    position: int
    """Among all the report's cells, counted from 1."""
    file: str
    number: int
    """Within its file."""
    kind: str
    source: Markup
    outputs: list[Markup]
    labels: list[str]
    """The questions that it answers."""
    stopped: bool


def render_cells(report: Report) -> list[CellView]:
    formatter = _Formatter()
    return [formatter.cell(report, at, cell) for at, cell in enumerate(report.cells, 1)]


def code_behind_loss(question: Question, report: Report) -> Markup | None:
    """Give the student's code for a question that lost points. Those that wait are not lost."""
    is_lost = round((question.score or 0) + question.waiting - question.points, 2) < 0
    if is_lost and not question.written and question.answer:
        return quoted_code(question, report, MAX_QUOTED)
    return None


def quoted_code(question: Question, report: Report, most: float = math.inf) -> Markup | None:
    """Give an answer's code with its cells' line numbers, unless it has over `most` characters."""
    pieces = [
        (
            each,
            "\n".join(report.cells[each.cell - 1].source.split("\n")[each.first - 1 : each.last]),
        )
        for each in question.excerpts
        if each.cell <= len(report.cells)
    ]
    if not pieces:
        unnumbered = Markup('<div class="unnumbered">{}</div>')
        return (
            unnumbered.format(markup.code(question.answer))
            if len(question.answer) <= most
            else None
        )
    if sum(len(text) for _, text in pieces) > most:
        return None
    parts, several = [], len({each.cell for each, _ in pieces}) > 1
    for cell, own in groupby(pieces, lambda piece: piece[0].cell):
        if several:
            parts.append(Markup('<p class="place">{}</p>').format(place(*report.place_of(cell))))
        failing = {each.line for each in report.problems if report.position_of(each) == cell}
        parts += (markup.code(text, failing, each.first) for each, text in own)
    return Markup().join(parts)


class _Formatter:
    def __init__(self) -> None:
        self._room = MAX_FORMATTED
        self._image_room = MAX_IMAGES

    def cell(self, report: Report, position: int, cell: ShownCell) -> CellView:
        problems = [
            problem for problem in report.problems if report.position_of(problem) == position
        ]
        if cell.kind == "code":
            failing = frozenset(problem.line for problem in problems)
            fits = self._take(len(cell.source))
            source = markup.code(cell.source, failing) if fits else markup.plain(cell.source)
        elif cell.kind == "markdown":
            source = self._markdown(cell.source, cell.images)
        else:
            source = markup.plain(cell.source)
        outputs: list[Markup] = []
        for shown in map(self._output, cell.outputs):
            # One chart often comes as several outputs: its library, its box and its data.
            if shown != _INTERACTIVE or outputs[-1:] != [shown]:
                outputs.append(shown)
        return CellView(
            position=position,
            file=cell.file,
            number=report.place_of(position)[1],
            kind=cell.kind,
            source=source,
            outputs=outputs,
            labels=[question.label for question in report.questions if position in question.cells],
            stopped=bool(problems),
        )

    def _output(self, output: Output) -> Markup:
        rich = output.rich
        for media in ("image/png", "image/jpeg"):
            if media in rich:
                return _image(media, rich[media])
        if svg := rich.get("image/svg+xml"):
            # As an image, SVG can run no script and load nothing.
            return _image("image/svg+xml", base64.b64encode(svg.encode(errors="replace")).decode())
        # An estimator's diagram is a heap of words without its style sheet. Its text is better.
        html = rich.get("text/html", "")
        if _needs_script(rich):
            return _INTERACTIVE
        if rich and not (output.text or any(rich.values())):
            return _TOO_LARGE
        styled = "<style" in html and "<table" not in html[:2000] and output.text
        if html and not styled and self._take(len(html) // 10 + html.count("<")):
            clean = markup.html(html)
            if clean:
                return self._charged(clean)
        if text := rich.get("text/markdown") or rich.get("text/latex"):
            return self._markdown(text)
        return markup.stream(output.text or html, output.kind)

    def _markdown(self, text: str, linked: Mapping[str, str] | None = None) -> Markup:
        images, room = dict(linked or {}), self._image_room

        def set_aside(found: re.Match[str]) -> str:
            images[name := f"pasted-image-{len(images)}"] = found[0]
            return name

        def image_at(link: str) -> str:
            image = images.get(image_name(link), "")
            if len(image) > self._image_room:
                return ""
            self._image_room -= len(image)
            return image

        # Colab pastes an image into the text itself, which would then be too long to format.
        text = _INLINE_IMAGE.sub(set_aside, text)
        if len(text) > markup.MAX_MARKDOWN or not self._take(50 + len(text)):
            return markup.plain(text)
        html = markup.markdown(text, image_at) if images else markup.markdown_without_images(text)
        self._room -= (len(html) - (room - self._image_room)) // 20
        return html

    def _charged(self, html: Markup) -> Markup:
        self._room -= len(html) // 20
        return html

    def _take(self, characters: int) -> bool:
        if characters > self._room:
            return False
        self._room -= characters
        return True


def _needs_script(rich: Mapping[str, str]) -> bool:
    """Tell whether an output shows nothing unless a script or another page is loaded."""
    html = rich.get("text/html", "")
    active = any(media.startswith("application/") for media in rich)
    return (active or "<script" in html or "<iframe" in html) and not (
        _UNSEEN_HTML.sub("", html).strip() or rich.get("text/markdown") or rich.get("text/latex")
    )


def _image(media: str, data: str) -> Markup:
    source = escape(f"data:{media};base64,{data}")  # Many times quicker than `Markup.format`.
    return Markup(f'<img class="figure" alt="Figure" src="{source}">')
