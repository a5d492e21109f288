"""The templates that every page is made from, and the page that a student reads."""

import re
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from grader.model.report import Report
from grader.notebook.places import place
from grader.render.cells import code_behind_loss, render_cells
from grader.render.slip_days import slip_days_in_words
from grader.render.text import (
    STATUS_WORDS,
    counted,
    duration,
    figure,
    marked_by,
    number,
    so_far,
    visible_text,
)


@cache
def templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("grader.render"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters.update(
        number=number,
        figure=figure,
        counted=counted,
        status=STATUS_WORDS.get,
        prose=prose,
        visible=visible_text,
        duration=duration,
        so_far=so_far,
        marked_by=marked_by,
        code_behind_loss=code_behind_loss,
        slip_days=slip_days_in_words,
    )
    environment.globals.update(place=place)
    return environment


def prose(text: str) -> Markup:
    """A message as HTML, with its `names` set as code."""
    return Markup(re.sub(r"`([^`\n]+)`", r"<code>\1</code>", str(escape(text))))


def render_feedback(report: Report) -> str:
    """One self-contained page, with no script and no use of the network."""
    page = templates().get_template("feedback.html")
    return page.render(report=report, cells=render_cells(report))
