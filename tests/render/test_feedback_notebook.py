"""Feedback as a notebook."""

import random
from datetime import UTC, datetime
from html.parser import HTMLParser

import nbformat
import pytest
from markdown_it import MarkdownIt
from msgspec.structs import replace
from synthetic_reports import SWAPPED, report, unscored

from grader.model.output import Output
from grader.model.report import (
    CheckResult,
    Lateness,
    ManualMark,
    Problem,
    Question,
    ShownCell,
    SlipDays,
)
from grader.model.submission import Student
from grader.render.feedback_notebook import feedback_notebook
from grader.render.inert_markdown import inert, literal

PIXEL = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk"
    "+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)
PARSER = MarkdownIt("commonmark").enable("table")
PARSER.validateLink = lambda address: True  # As the least careful viewer would.
ACTIVE = [
    "<script>marker()</script>",
    "<img src=x onerror=marker()>",
    '<b onclick="marker()">bold</b>',
    '<a href="javascript:marker()">link</a>',
    "[link](javascript:marker())",
    "[link]( <javascript:marker()> )",
    "[link](&#106;avascript:marker())",
    "[link]\n\n[link]: javascript:marker()",
    "<javascript:marker()>",
    "![far](https://example.invalid/marker.png)",
    "![far][it]\n\n[it]: https://example.invalid/marker.png",
    '<iframe src="https://example.invalid/marker"></iframe>',
    "<svg onload=marker()></svg>",
    "<style>.marker {}</style>",
]


class Page(HTMLParser):
    """What a page says, and all in it that could run or load something."""

    def __init__(self, html):
        super().__init__()
        self.text, self.active = "", []
        self.feed(html)

    def handle_data(self, data):
        self.text += data

    def handle_starttag(self, tag, attrs):
        self.text += "\n" * (tag == "br")
        if tag in ("script", "iframe", "svg", "style"):
            self.active.append(tag)
        for name, value in attrs:
            loads = name == "src" and not value.startswith("data:image/")
            if name.startswith("on") or loads or (value or "").strip().startswith("javascript:"):
                self.active.append(f"{name}={value}")


def cells_of(final):
    notebook = nbformat.reads(feedback_notebook(final).decode(), nbformat.NO_CONVERT)
    nbformat.validate(notebook)
    return notebook.cells


def said(cell):
    return Page(PARSER.render(cell.source)).text


def test_marks_follow_their_answer_and_the_rest_come_first():
    opening, unplaced, heading, code, marks = cells_of(report(q1=4))
    assert "Feedback for ada: 8 of 10" in said(opening)
    assert "Question 2: 4 of 4" in said(unplaced)
    assert (heading.source, code.source) == ("# Search", "cv_error = search()")
    assert code.execution_count == 2
    assert "Question 1: 4 of 6" in said(marks)
    assert SWAPPED in said(marks)


def test_all_that_a_check_and_a_person_said_is_there():
    check = CheckResult(
        "Title", 6, 2, "partial", "Reason `a_b`.", "Seen $1, $2.", "Help *me*.", "Note.", figure=0.5
    )
    check = replace(check, pictures=(f"data:image/png;base64,{PIXEL}",))
    question = Question("q", "Q", 6, 5, (check,), (2,), ruling=ManualMark(2, "Well\nargued."))
    cells = cells_of(report(questions=(question,), comment="See me.", penalty=0, score=5))
    assert "See me." in said(cells[0])
    for words in ("Reason a_b.", "Seen $1, $2.", "Help *me*.", "Note.", "0.5", "Well\nargued."):
        assert words in said(cells[-1])
    assert "in place of the computed 2" in said(cells[-1])
    assert PIXEL in cells[-1].source


def test_lateness_slip_days_and_waiting_are_explained():
    due = datetime(2031, 2, 3, 23, 59, tzinfo=UTC)
    late = Lateness(due, 3 * 86_400, 0.1, SlipDays(2, 2, 0, 0.3))
    text = said(cells_of(report(late=late, written="Because."))[0])
    assert "9 of 12 (provisional)" in text
    assert "2 slip days were spent on it, which leaves 0 of 2." in text
    assert "earned 10, and 1 (10%) is taken off" in text
    assert "Question 3: A written answer waits for a person." in text


@pytest.mark.parametrize("status", ["missing", "unreadable", "error"])
def test_work_without_a_score_gets_no_marks(status):
    (only,) = cells_of(unscored(status=status))
    assert "No score" in said(only)
    assert "Question 1" not in said(only)


def test_a_set_of_files_is_one_notebook_with_a_heading_for_each():
    shown = (
        ShownCell("code", "def loss(): ...", file="pkg/__init__.py"),
        ShownCell("markdown", "Train", file="train.ipynb"),
        ShownCell("code", "1 / 0", (Output("error", "ZeroDivisionError"),), file="train.ipynb"),
    )
    problem = Problem(2, 1, "ZeroDivisionError", "1 / 0", ("q2",), "train.ipynb")
    questions = (Question("q1", "First", 6, 6, cells=(1,)), Question("q2", "Next", 4, 0, (), (3,)))
    cells = cells_of(report(cells=shown, problems=(problem,), questions=questions))[1:]
    assert [cell.get("execution_count") or said(cell).strip().split("\n")[0] for cell in cells] == [
        "File: pkg/__init__.py",
        1,
        "First: 6 of 6",
        "File: train.ipynb",
        "Train",
        2,
        "Stopped at train.ipynb, cell 2, line 1",
        "Next: 0 of 4",
    ]


def test_nothing_that_is_for_the_instructor_is_in_the_file():
    final = report(diagnostics="SECRET", source="SECRET", rubric_digest="SECRET")
    final = replace(final, student=Student("ada", ids={"sis": "SECRET"}), work_digest="SECRET")
    assert b"SECRET" not in feedback_notebook(final)
    assert feedback_notebook(final) == feedback_notebook(final)


def test_outputs_keep_only_what_can_be_looked_at():
    outputs = (
        Output("display", "<Figure>", {"image/png": PIXEL}),
        Output("result", "table", {"text/html": "<table><tr><td onclick=x()>1</td></tr></table>"}),
        Output(
            "display", "", {"application/javascript": "x()", "text/html": "<script>x()</script>"}
        ),
        Output("display", "broken", {"image/png": '"><b>'}),
    )
    cells = cells_of(report(cells=(ShownCell("code", "show()", outputs),), questions=()))
    figure, table, script, broken = (each.data for each in cells[1].outputs)
    assert figure["image/png"] == PIXEL
    assert "<td>1</td>" in table["text/html"]
    assert list(script) == list(broken) == ["text/plain"]
    assert "needs a script" in script["text/plain"]


@pytest.mark.parametrize(
    "text",
    [
        "# Why\n\n* $a < b$ and $$\\frac{1}{2}$$\n* [docs](https://example.invalid/a?b=1&c=2)",
        "<!-- TODO (Question 4) -->\nTo compare.\n<!-- /TODO (Question 4) -->",
        "```python\nfor x in xs[1:]:\n    print(table[x](3))\n```",
        "| a | b |\n|--|--|\n| 1<br>2 | <b>3</b> | <https://example.invalid/a>",
    ],
)
def test_ordinary_markdown_is_kept_as_it_is(text):
    assert inert(text) == text


def test_pasted_images_are_shown():
    address = f"data:image/png;base64,{PIXEL}"
    source = f'![a](attachment:a.png) <img width=9 src="a.png"> ![b]({address}) ![c](gone.png)'
    shown = ShownCell("markdown", source, images={"a.png": address})
    text = cells_of(report(cells=(shown,), questions=()))[1].source
    assert (text.count(PIXEL), text.count("cannot be shown")) == (3, 1)


def test_no_mixture_of_markup_stays_active_and_literal_text_stays_itself():
    assert all(Page(PARSER.render(each)).active for each in ACTIVE)
    pieces = [*ACTIVE, *"`<>![]()\\$_*&\"'| \n", "\n\n", "```", "<b>", "<div>", "> ", "<!--"]
    draw = random.Random(1)
    for _ in range(400):
        text = "".join(draw.choices(pieces, k=draw.randint(1, 6)))
        assert not Page(PARSER.render(inert(text))).active, text
        assert Page(PARSER.renderInline(f"x {literal(text)} x")).text == f"x {text} x"


@pytest.mark.slow
def test_nothing_runs_in_the_page_that_nbconvert_makes():
    from nbconvert import HTMLExporter

    text = "\n\n".join(ACTIVE)
    media = ("text/html", "text/markdown", "text/latex", "image/svg+xml", "application/javascript")
    outputs = (Output("stdout", text), *(Output("display", text, {each: text}) for each in media))
    shown = (ShownCell("markdown", text), ShownCell("raw", text), ShownCell("code", text, outputs))
    check = CheckResult(text, 6, 0, "failed", text, text, text, text, pictures=(text,))
    final = report(
        name=text,
        title=text,
        comment=text,
        cells=tuple(replace(cell, file=text) for cell in shown),
        problems=(Problem(3, 1, text, text, ("q",), text),),
        questions=(Question("q", text, 6, 0, (check,), (3,), ruling=ManualMark(0, text)),),
    )
    notebook = nbformat.reads(feedback_notebook(final).decode(), 4)
    html, _ = HTMLExporter(template_name="basic").from_notebook_node(notebook)
    assert "marker()" in Page(html).text
    assert Page(html).active == []
