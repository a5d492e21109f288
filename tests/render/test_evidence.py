"""Beside each lost point, a student sees what was judged, and nothing of a hidden check."""

import pytest
from markupsafe import Markup
from released import public_checks_of, public_result_of
from room import assignment_of, region, then

from grader.notebook.file import write_notebook
from grader.notebook.regions import fill
from grader.render import ci
from grader.render.pages import render_feedback
from grader.render.public_result import render_text

pytestmark = pytest.mark.slow

CELLS = [
    "import matplotlib.pyplot as plt\nimport numpy as np",
    region(1, "points = np.arange(8.0).reshape(4, 2) ** 2"),
    "plt.plot([0, 1])\nplt.show()\n" + region(2, "plt.scatter(*points.T)") + "\nplt.title('a')",
    region(3, "def draw(xy):\n    plt.scatter(*xy.T)"),
    region(4, "def double(x):\n    return 2 * x"),
    region(5, "value = 1"),
]
BOTH = """
    @check("q3", points=1)
    def test_draw(student, rng):
        xy = rng.normal(size=(4, 2))
        expect(student["draw"].plots(xy)).shows_points(xy)

    @check("q4", points=1)
    def test_double(student, solution):
        expect(student["double"]).agrees_with(solution["double"], [0, INPUT])
"""
PUBLIC = """
    @check("q1", points=1)
    def test_points(student, solution):
        expect(student["points"]).close_to(solution["points"])

    @check("q2", points=1)
    def test_plot(student, own):
        expect(student.plots).shows_points(own["points"])

    @check("q5", points=2)
    def test_sure(student):
        assert student["value"]

    @check("q5", points=3)
    def test_unsure(student):
        if student["value"] != 1:
            raise Unsure("It could not be read.")
"""
ASSIGNMENT = assignment_of(
    CELLS,
    {
        "test_public.py": PUBLIC + BOTH.replace("INPUT", "4321"),
        "test_hidden.py": BOTH.replace("INPUT", "87654"),
    },
)
WRONG = {
    2: "plt.scatter(*points.T[::-1] + 9)",
    3: "def draw(xy):\n    plt.scatter(*xy.T + 5)",
    4: "def double(x):\n    return x * x",
    5: "value = 2",
}


@pytest.fixture(scope="module")
def mark(room):
    return room.marker(ASSIGNMENT)


@pytest.fixture(scope="module")
def wrong(mark):
    return mark(WRONG)


def test_the_answers_own_figure_stands_beside_the_lost_point(wrong):
    given, own = [o.rich["image/png"] for o in wrong.cells[2].outputs if "image/png" in o.rich]
    marks = render_feedback(wrong).partition('id="notebook"')[0]
    assert own in marks and given not in marks


def test_only_a_public_check_shows_its_figure_and_inputs(wrong):
    assert [len(check.pictures) for check in wrong.questions[2].checks] == [1, 0]
    page = render_feedback(wrong)
    assert wrong.questions[2].checks[0].pictures[0] in page
    words = Markup(page).striptags()
    assert "for (4321)" in words and "87654" not in words


def test_a_hidden_check_shows_the_figure_that_the_notebook_drew_with_the_function(mark):
    report = mark({3: WRONG[3]}, then("draw(points)"))
    (own,) = [o.rich["image/png"] for o in report.cells[-1].outputs if "image/png" in o.rich]
    public, hidden = report.questions[2].checks
    assert hidden.pictures == (f"data:image/png;base64,{own}",) != public.pictures


def test_an_answers_code_stands_beside_its_mark_only_if_it_lost_points(wrong):
    cards = render_feedback(wrong).partition('id="notebook"')[0].split('id="question-')[1:]
    assert ["Your code" in card for card in cards] == [False, True, True, True, False]
    assert "return x * x" in Markup(cards[3]).striptags()


@pytest.mark.parametrize("regions", [{}, {1: "", 2: "plt.scatter([1, 2], [5, 3])\nlen(points)"}])
def test_no_figure_is_shown_that_passed_or_was_not_the_one_judged(mark, regions):
    assert not any(c.pictures for q in mark(regions).questions for c in q.checks)


def test_an_unsure_check_waits_and_the_rest_of_its_question_counts(room, wrong):
    assert "2 of 5 so far, 3 to be marked" in render_feedback(wrong)
    notebook = write_notebook(fill(ASSIGNMENT.reference, {4: WRONG[5]}))
    result = public_result_of(room, public_checks_of(room, ASSIGNMENT), notebook)
    text = render_text(result)
    assert "Question 5, 2 of 2" in text and "It could not be read." in text
    assert "3 points that the checks could not judge" in text
    assert not result.is_all_clear and "pictures" not in ci.render_json(result)


@pytest.mark.parametrize(
    "bundle",
    [
        {"application/vnd.plotly.v1+json": {"data": []}},
        {"text/html": "<style>a {}</style><div></div><script>1<2</script>", "text/plain": "Chart"},
    ],
)
def test_a_chart_that_needs_a_script_is_said_to_be_there(mark, bundle):
    page = render_feedback(mark({5: f"value = 1\ndisplay({bundle!r}, raw=True)"}))
    assert page.count("It cannot be shown on this page.") == 1 and "<script" not in page


def test_a_figure_that_the_function_shows_itself_is_kept(mark):
    report = mark({3: WRONG[3] + "\n    plt.show()"})
    assert [len(check.pictures) for check in report.questions[2].checks] == [1, 0]
