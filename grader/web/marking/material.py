"""What a marker is shown beside an answer: the wording, the model answer, and figures."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from markupsafe import Markup
from msgspec.structs import replace

from grader.model.output import Output
from grader.model.report import Question, Report, ShownCell
from grader.notebook.regions import whole_question
from grader.render.cells import quoted_code, render_cells
from grader.results.guide import Guide

MAX_FIGURES = 8


@dataclass(frozen=True)
class Shown:
    """An answer, the student's or the reference's."""

    text: Markup | None
    outputs: list[Markup]
    figures: list[Markup]
    """Those that a written question asks about."""


def wording_of(guide: Guide | None, question: Question) -> Sequence[ShownCell]:
    return guide.wording.get(question.id, ()) if guide else ()


def wording_html(guide: Guide | None, question: Question) -> list[Markup]:
    if guide is None:
        return []
    asked = replace(guide.reference, cells=tuple(wording_of(guide, question)), problems=())
    return [cell.source for cell in render_cells(asked)]


def shown(report: Report, question_id: str, wording: Sequence[ShownCell]) -> Shown | None:
    question = next((each for each in report.questions if each.id == question_id), None)
    if question is None:
        return None
    own = [report.cells[at - 1] for at in question.cells if 0 < at <= len(report.cells)]
    text = quoted_code(question, report) if question.answer and not question.written else None
    if question.answer and question.written:
        images = {name: image for cell in own for name, image in cell.images.items()}
        cell = ShownCell("markdown", question.answer, images=images)
        text = render_cells(replace(report, cells=(cell,), problems=()))[0].source
    outputs = [output for cell in own for output in cell.outputs]
    # An answer that draws is about its own figure, unless its wording names another question.
    asked = _asked_about(report, question, wording, not any(map(_is_figure, outputs)))
    return Shown(text, _html(report, outputs), _html(report, asked if question.written else []))


def _asked_about(
    report: Report, question: Question, wording: Sequence[ShownCell], nearby: bool
) -> list[Output]:
    """Find the figures of the questions that the wording names, and of this question's own part."""

    def figures(cells: Sequence[int]) -> list[Output]:
        inside = (report.cells[at - 1] for at in cells if 0 < at <= len(report.cells))
        return [output for cell in inside for output in cell.outputs if _is_figure(output)]

    text = " ".join([question.title, *(cell.source for cell in wording)])
    named = set(re.findall(r"(?i)\b(?:questions? |q)(\d+[a-z]?)\b", text)) - {_number(question)}
    cells = {
        at
        for each in report.questions
        if named & {_number(each), each.id.lower().removeprefix("q")}
        for at in each.cells
    }
    if nearby and question.cells:
        first = question.cells[0]
        others = (at for q in report.questions if _number(q) != _number(question) for at in q.cells)
        cells.update(range(max((at for at in others if at < first), default=0) + 1, first))
        if not figures(sorted(cells)):
            cells.update([at for at in range(1, first) if figures([at])][-1:])
    return figures(sorted(cells - set(question.cells)))[-MAX_FIGURES:]


def _number(question: Question) -> str:
    """Give "1" for q1 and for q1d."""
    return whole_question(question.id.lower().removeprefix("q"))


def _is_figure(output: Output) -> bool:
    return any(media.startswith("image/") for media in output.rich)


def _html(report: Report, outputs: Sequence[Output]) -> list[Markup]:
    cell = ShownCell("raw", "", tuple(outputs))
    return render_cells(replace(report, cells=(cell,), problems=()))[0].outputs
