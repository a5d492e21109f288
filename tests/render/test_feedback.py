import io
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markupsafe import Markup
from rich.console import Console
from synthetic_reports import SWAPPED, add, report, store, unscored

from grader.model.output import Output
from grader.model.report import Lateness, Problem, ReviewReason, ShownCell
from grader.render import markup
from grader.render.pages import render_feedback
from grader.render.terminal import print_report
from grader.render.text import spreadsheet_text
from grader.results.folder import Results

CRASH = Problem(2, 1, "NameError: name 'search' is not defined", "cv_error = search()", ("q1",))
TRICKY = "\x1b]0;title\x07[bold red]x[/] [/nothing] \x9b2J"


def notebook(*cells):
    return render_feedback(report(cells=cells)).partition('id="notebook"')[2]


def shown(**output):
    return notebook(ShownCell("code", "x", (Output(**output),)))


def printed(show):
    console = Console(file=io.StringIO(), width=120)
    show(console)
    return console.file.getvalue()


def test_the_root_cause_comes_first_and_diagnostics_never():
    crashed = report(q1=4, problems=(CRASH,), diagnostics="secret traceback")
    page = render_feedback(crashed)
    assert page.index("NameError") < page.index(SWAPPED) < page.index('class="line failing"')
    terminal = printed(lambda console: print_report(crashed, console))
    assert terminal.index("Cell 2, line 1: NameError") < terminal.index("Question 1, 4 of 6")
    assert SWAPPED in terminal and "Score: 8 of 10" in terminal
    assert "secret" not in page + terminal


def test_no_score_is_not_shown_as_zero_and_a_penalty_is_shown_apart():
    page = render_feedback(unscored())
    assert "No score" in page and "This is a PDF" in page and "0 of" not in page
    late = Lateness(datetime(2030, 1, 1, tzinfo=UTC), 90_040, 0.2)
    words = Markup(render_feedback(report(late=late))).striptags()
    assert "Late by 1 day 1 hour" in words and "earned 10, and 2 (20%) is taken off" in words


def test_markdown_has_formulas_and_tables_but_no_comments():
    source = "<!-- TODO (Question 4) -->\nIf $a<b$:\n$$\\frac{x_i}{2}$$\n\n|k|\n|-|\n|1|"
    page = notebook(ShownCell("markdown", source))
    assert "<mo>&lt;</mo>" in page and "<mfrac>" in page and "<td>1</td>" in page
    assert "TODO" not in page


def test_formulas_are_not_emphasis_and_code_is_no_formula():
    page = notebook(ShownCell("markdown", "$a*b$ and $c*d$, `$x$`, \\$5 or \\$6"))
    assert page.count("<math") == 2 and "<em>" not in page
    assert "<code>$x$</code>, $5 or $6" in page


def test_a_bad_formula_or_an_attachment_spoils_only_itself():
    page = notebook(ShownCell("markdown", "**Bold** $a^b^c$ ![sketch](attachment:a.png)"))
    assert "<strong>Bold</strong>" in page and "<code>a^b^c</code>" in page and "sketch" in page


def test_outputs_look_as_they_did_in_jupyter():
    assert "base64,AAAA" in shown(kind="display", rich={"image/png": "AAAA"})
    assert "<td>7</td>" in shown(kind="result", rich={"text/html": "<table><td>7</table>"})
    assert "<msqrt>" in shown(kind="result", rich={"text/latex": r"$\sqrt{2}$"})
    assert 'error">\n&lt;b&gt;</pre>' in shown(kind="error", text="\x1b[31m<b>\x1b[0m")
    assert "10%" not in shown(kind="stderr", text="10%\r100% done\r\n")
    diagram = {"text/html": "<style>.sk {}</style><div>SVC SVC Documentation</div>"}
    assert "SVC(C=1)" in shown(kind="result", text="SVC(C=1)", rich=diagram)


@pytest.mark.parametrize(
    "source",
    [
        "*a* " * 100_000,
        "<p>" + "".join(f"<b a={n}>" for n in range(1000)) + "<p>x" * 1000,
        "[a]: " + "x" * 10_000 + "\n\n" + "[a] " * 2000,
    ],
    ids=["long", "reopened tags", "repeated link"],
)
def test_markdown_that_would_grow_huge_is_shown_as_text(source):
    page = notebook(ShownCell("markdown", source), ShownCell("markdown", "*next*"))
    assert '<pre class="plain">' in page and "<em>next</em>" in page and len(page) < 100_000


def test_a_notebook_has_one_allowance_and_macros_are_not_expanded():
    page = notebook(*[ShownCell("markdown", "word " * 3000)] * 30)
    assert 15 < page.count('<pre class="plain">') < 30
    assert "<math" not in notebook(ShownCell("markdown", r"$\def\a{\a\a}\a$"))


@settings(derandomize=True, max_examples=80, deadline=None)
@given(st.lists(st.sampled_from(["'''", '"""', "\n", "\n\n", "#", "<b>", "x = ", "\\", " ", "%t"])))
def test_highlighting_keeps_every_line_of_the_code(parts):
    source = "".join(parts).rstrip()
    lines = markup.code(source).split(Markup('<span class="line">'))[1:]
    found = ["".join(line.striptags().split()) for line in lines]
    assert found == ["".join(line.split()) for line in source.split("\n")]


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r=1", " =1", "＝1"])
def test_spreadsheet_formulas_become_text(text):
    assert spreadsheet_text(text) == "'" + text
    assert spreadsheet_text("a" + text) == "a" + text


def test_student_text_does_nothing_in_a_terminal(tmp_path):
    tricky = report(TRICKY, problems=(Problem(1, 1, TRICKY),), concerns=(ReviewReason(TRICKY),))
    with Results(tmp_path).writing("demo") as writer:
        add(writer, tricky)
    for show in (
        lambda console: print_report(tricky, console),
        writer.print_summary,
    ):
        assert r"\x1b]0;title\x07[bold red]x[/] [/nothing] \x9b2J" in printed(show)


def test_the_summary_counts_and_says_what_to_open(tmp_path):
    with Results(tmp_path).writing("demo") as writer:
        for each in (report("a"), report("b", q1=0), report("c", q1=5), unscored("d")):
            add(writer, each)
    summary = printed(writer.print_summary)
    assert "4 students: 3 graded, 1 unreadable" in summary
    assert "Mean 7.7, median 9, of 10" in summary and "d: This is a PDF" in summary
    assert f"grader review {tmp_path}" in summary and str(tmp_path / "index.html") in summary


def test_the_summary_groups_the_queue_and_names_work_that_was_replaced(tmp_path):
    store(tmp_path, report("alex"), report("bo"), report("cy"), unscored("s0", "missing"))
    with Results(tmp_path).writing("demo") as writer:
        essays = [report(f"s{n}", written="Variance.") for n in range(20)]
        for each in (*essays, unscored("zed"), report("alex", work_digest="other"), report("bo")):
            add(writer, each)
    assert printed(writer.print_summary).splitlines()[2:8] == [
        "Kept from earlier runs: cy",
        "Other work than in the run before: alex",
        "",
        "Waiting for a person (21)",
        "  zed: This is a PDF, not a notebook.",
        "  s0, s1, s10 and 17 more: Question 3: A written answer waits for a person.",
    ]


def test_one_cause_is_one_entry_in_the_queue_wherever_it_was_met(tmp_path):
    with Results(tmp_path).writing("demo") as writer:
        for student, place in (("ada", "cell 3, line 2"), ("bo", "cell 12")):
            reason = ReviewReason(f"It ran out of memory ({place}).", code="out-of-memory")
            add(writer, report(student, concerns=(reason,)))
    entry = "  ada, bo: Such as: It ran out of memory (cell 3, line 2)."
    assert entry in printed(writer.print_summary).splitlines()


def test_an_image_pasted_as_text_is_shown_and_one_from_the_web_is_not_fetched():
    image = "data:image/png;base64," + "A" * 50_000
    page = notebook(ShownCell("markdown", f"*a* ![]({image}) ![](https://example.org/a.png)"))
    assert f'src="{image}"' in page and "<em>a</em>" in page
    assert "example.org" not in page and "cannot be shown" in page


def test_images_are_bounded_and_stay_images():
    images = {"big": "data:image/png;base64," + "A" * 1_000_000, "bad": 'data:image/"><script>'}
    page = notebook(ShownCell("markdown", "![](bad) " + "![](big) " * 100, images=images))
    assert page.count(images["big"]) == 19 and '"><script>' not in page


def test_a_long_formula_can_break_between_its_terms():
    terms = " + ".join([r"\frac{a + b}{2}"] * 6)
    for formula in (rf"$$y = \left({terms}\right)$$", rf"\begin{{align}}y &= {terms}\end{{align}}"):
        page = notebook(ShownCell("markdown", formula))
        assert page.count("<wbr>") == page.count("<mfrac>") == 6
