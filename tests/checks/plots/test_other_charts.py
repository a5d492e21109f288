"""A chart that matplotlib did not draw passes if it is read and right, and never gets a final 0."""

import pytest
from room import Room, assignment_of, marks, outcome, region

pytestmark = pytest.mark.slow
pytest.importorskip("plotly")
pytest.importorskip("altair")

GIVEN = """
import matplotlib.pyplot as plt, numpy as np, pandas as pd
from IPython.display import HTML, SVG, Image, display
df = pd.read_csv("rain.csv")
grid = np.arange(6.0).reshape(2, 3) ** 2
"""
DATA = {"rain.csv": b"town,day,mm,wet\nAyr,1,3,no\nBath,2,9,yes\nCork,4,7,yes\nDeal,7,2,no\n"}
DRAW = """
    def draw(rng, released, out):
        (out / "rain.csv").write_text("town,day,mm,wet\\nEly,2,8,yes\\nHull,3,1,no\\nRye,9,4,no\\n")
"""
EXPECTED = {
    "points": ("plt.scatter(df.day, df.mm)", "shows_points(df[['day', 'mm']].values)"),
    "classes": (
        "plt.scatter(df.day, df.mm, c=df.wet == 'yes')",
        "shows_classes(df[['day', 'mm']].values, df.wet.values)",
    ),
    "values": ("plt.bar(df.town, df.mm)", "shows_values(df.town, df.mm)"),
    "histogram": ("plt.hist(df.mm, 5)", "shows_histogram(df.mm, bins=5)"),
    "matrix": ("plt.imshow(grid)", "shows_matrix(solution['grid'], x=range(3), y=range(2))"),
}
CHECK = """
    @check("q1", points=1)
    def test_chart(student, solution):
        df = solution["df"]
        expect({}).{}
"""
PX, ALT = "import plotly.express as px\n", "import altair as alt\n"
GO = "import plotly.graph_objects as go\n"
RIGHT, ASKED, WRONG = ([1], "graded"), ([0], "needs_review"), ([0], "graded")
ASTRAY = "plt.scatter(df.mm, df.mm)\n"


@pytest.fixture(scope="module")
def marker(room):
    """The libraries are loaded ahead here. In the tests below, each notebook imports them."""
    room = Room(room.stack, room.cache.folder, ["pandas", "plotly.express", "altair"])
    markers = {}

    def mark(kind, answer):
        reference, method = EXPECTED[kind]
        if kind not in markers:
            cells, check = [GIVEN, region(1, reference)], CHECK.format("student.plots", method)
            draw = DRAW if kind == "classes" else None
            markers[kind] = room.marker(assignment_of(cells, check, DATA, draw))
        return markers[kind]({1: answer})

    return mark


@pytest.mark.parametrize(
    ("kind", "answer", "expected"),
    [
        ("points", PX + "px.scatter(df, 'day', 'mm').show(renderer='browser')", RIGHT),
        ("points", GO + "f = go.Figure()\nf.add_scatter(x=df.day, y=df.mm);", RIGHT),
        ("points", "f = df.plot.scatter('day', 'mm', backend='plotly')", RIGHT),
        ("points", PX + "px.scatter(df, 'mm', 'day')", ASKED),
        ("points", PX + "px.scatter(df, 'day', 'mm', range_x=[50, 60])", ASKED),
        ("points", PX + "px.scatter(df, 'day', 'mm', opacity=0)", ASKED),
        ("points", PX + "f = px.scatter_3d(df, 'day', 'mm', 'mm')", ASKED),
        ("points", ALT + "c = alt.Chart(df).mark_circle().encode(x='day', y='mm')", RIGHT),
        (
            "points",
            ALT + "alt.Chart(df).mark_point().encode(x='day', y='mm').transform_filter('false')",
            ASKED,
        ),
        ("classes", PX + "px.scatter(df, 'day', 'mm', color='wet')", RIGHT),
        ("classes", PX + "px.scatter(df, 'day', 'mm')", ASKED),
        ("classes", ALT + "alt.Chart(df).mark_point().encode(x='day', y='mm', color='wet')", RIGHT),
        ("values", PX + "px.bar(df, 'mm', 'town')", RIGHT),
        ("values", PX + "px.line(df, 'town', 'mm')", RIGHT),
        ("values", PX + "px.bar(df, 'town', 'day')", ASKED),
        (
            "values",
            ALT + "c = alt.Chart(df).encode(x='town', y='mm')\nc.mark_bar() + c.mark_line()",
            RIGHT,
        ),
        ("histogram", PX + "px.histogram(df, 'mm', nbins=5)", RIGHT),
        ("histogram", PX + "px.histogram(df, 'mm', nbins=5, cumulative=True)", ASKED),
        ("matrix", PX + "px.imshow(grid)", RIGHT),
        ("matrix", PX + "px.imshow(grid[::-1])", ASKED),
        ("matrix", "pd.DataFrame(grid).style.background_gradient()", ASKED),
        ("points", ASTRAY + "SVG('<svg xmlns=\"http://www.w3.org/2000/svg\"/>')", ASKED),
        ("points", "display(HTML('<canvas></canvas>'))", ASKED),
        ("points", "display({'application/vnd.bokehjs_exec.v0+json': ''}, raw=True)", ASKED),
        ("points", "import PIL.Image\npicture = PIL.Image.new('L', (9, 9))", ASKED),
        ("points", "df.day + df.mm", WRONG),
        ("points", ASTRAY + "plt.show()\ndisplay(df, HTML('<b>Rain</b>'))", WRONG),
        (
            "points",
            ASTRAY + "import sklearn.svm, tqdm.auto\ntqdm.auto.tqdm([])\nsklearn.svm.SVC()",
            WRONG,
        ),
    ],
)
def test_a_chart_gets_its_mark(marker, kind, answer, expected):
    assert outcome(marker(kind, answer)) == expected


def test_a_chart_that_a_function_makes_counts_too(room):
    cells = [GIVEN, region(1, "def chart(x, y):\n    plt.plot(x, y)")]
    check = CHECK.format(
        "student['chart'].plots([1, 2, 5], [3, 1, 4])", "shows_values([1, 2, 5], [3, 1, 4])"
    )
    mark = room.marker(assignment_of(cells, check, DATA))

    def judged(imports, body):
        return outcome(mark({1: f"{imports}def chart(x, y):\n    {body}"}))

    assert judged(PX, "return px.line(x=x, y=y)") == RIGHT
    assert judged(PX, "px.line(x=y, y=y).show()") == ASKED
    table = "pd.DataFrame({'x': x, 'y': y})"
    assert judged(ALT, f"return alt.Chart({table}).mark_line().encode(x='x', y='y')") == RIGHT
    assert judged("", "display(HTML('<img>'))") == ASKED
    assert judged("", "plt.plot(x, x)") == WRONG


def test_an_earlier_chart_is_neither_credited_to_a_later_answer_nor_doubts_it(room):
    first = PX + "first = px.scatter(df, 'day', 'mm')"
    check = CHECK.format("student.plots", EXPECTED["points"][1])
    checks = check.replace("q1", "q2") + check.replace("test_chart", "test_first")
    cells = [GIVEN, region(1, first), "size = 3", region(2, EXPECTED["points"][0])]
    mark = room.marker(assignment_of(cells, checks, DATA))
    assert outcome(mark({2: ASTRAY})) == ([1, 0], "graded")
    assert marks(mark({2: "first.update_layout(title='Rain');"})) == [1, 0]


def test_a_check_that_reads_plots_itself_is_unsure_of_such_a_chart(room):
    check = """
        @check("q1", points=1)
        def test_line(student):
            if len(student.plots[0].lines[0].xy) != 4:
                raise Wrong("Draw every day.")
    """
    mark = room.marker(assignment_of([GIVEN, region(1, "plt.plot(df.mm)")], check, DATA))
    assert marks(mark()) == [1]
    assert outcome(mark({1: "HTML('<svg/>')"})) == ASKED
