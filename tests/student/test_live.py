"""`grader.feedback`, in a real kernel."""

import nbformat
import pytest
from jupyter_client.manager import run_kernel
from nbclient import NotebookClient
from released import public_checks_of
from room import assignment_of, marks, region

from grader.student.public_checks import FILE, pack_public_checks

pytestmark = pytest.mark.slow

GIVEN_PLOT = "plt.imshow(table, cmap='hot')\nplt.figure()\n"
CELLS = [
    "import matplotlib.pyplot as plt\nimport numpy as np\nfrom sklearn.svm import SVC",
    "table = np.arange(6.0).reshape(3, 2)\nlabels = np.array([0, 1, 1])",
    "half = None\n" + region(1, "half = table / 2"),
    region(2, "def draw(points):\n    plt.scatter(*points.T)"),
    region(3, "print(int(half.sum() * 2))"),
    GIVEN_PLOT + region(4, "plt.imshow(half, cmap='hot')"),
    region(5, "model = SVC().fit(table, labels)"),
    region(6, "last = 1"),
]
PUBLIC = """
    @check("q1", points=2)
    def test_half(student, solution):
        swapped = Mistake(solution["half"].T, "Swapped.", credit=1 / 2)
        expect(student["half"]).close_to(solution["half"], mistakes=[swapped])

    @check("q2", points=1)
    def test_draw(student, rng):
        points = rng.normal(size=(4, 2))
        expect(student["draw"].plots(points)).shows_points(points)

    @check("q3", points=1)
    def test_sum(student, own):
        expect(student.printed).states(int(own["half"].sum() * 2))

    @check("q4", points=1)
    def test_map(student):
        expect(student.plots).uses_colormap("hot")

    @check("q5", points=1)
    def test_model(student, solution):
        expect(student["model"]).fitted_on(solution["table"])
"""
HIDDEN = """
    @check("q5", points=3)
    def test_kernel(student):
        assert student["model"].kernel == "rbf"

    @check("q6", points=4)
    def test_last(student):
        assert student["last"]
"""
ASSIGNMENT = assignment_of(CELLS, {"test_public.py": PUBLIC, "test_hidden.py": HIDDEN})


def ask(question):
    return f"grader.feedback({question!r})"


# One session, in order. A name stands for the output of that cell.
SESSION = [
    *CELLS,
    "import grader",
    ("values from before the import", ask("q1")),
    ("a print from before the import", ask("q3")),
    CELLS[4],
    ("a print", ask("Question 3")),
    region(3, "int(half.sum() * 2)"),
    ("a last value", ask("3")),
    ("in the answer's cell", f"{region(3, 'print(7)')}\n{ask('q3')}"),
    CELLS[5],
    "print('something else')",
    ("a plot", ask("q4")),
    "\n" + GIVEN_PLOT + region(4, "plt.imshow(half)"),
    ("a wrong plot", ask("q4")),
    GIVEN_PLOT + region(4, ""),
    ("blank", ask("q4")),
    ("a call", ask("q2")),
    CELLS[6],
    ("public and hidden", ask("q5")),
    "model = SVC().fit(table[:2], labels[:2])",
    ("a model", ask("q5")),
    "half = half.T",
    ("a mistake", ask("q1")),
    region(3, "print(15)\n1 / 0"),
    ("an error", ask("q3")),
    ("hidden", ask("q6")),
    ("unknown", ask("q9")),
    region(3, "print(15)"),
    *(f"other = {n}" for n in range(60)),
    ("after many cells", ask("q3")),
    ("by the wrong name", 'grader.check("q3")'),
    region(6, ""),
    ("hidden and blank", ask("q6")),
    region(2, "def draw(points):\n    plt.scatter(*points.T + 1)"),
    ("a wrong drawing", ask("q2")),
    region(2, "def draw(points):\n    plt.scatter(*points.T + 1)\n    plt.show()"),
    ("a wrong drawing, shown", ask("q2")),
    CELLS[3],
    region(2, "def paint(points):\n    plt.scatter(*points.T)"),
    ("renamed", ask("q2")),
    region(2, ""),
    ("deleted", ask("q2")),
    "def draw(points):\n    plt.scatter(*points.T)",
    ("in a cell below", ask("q2")),
    CELLS[6],
    region(5, "model = SVC().fit(tabel, labels)"),
    ("an error over old values", ask("q5")),
    CELLS[6] + "\n1 / 0",
    ("all", "grader.feedback()"),
    ("untouched", "print(half.shape, plt.get_fignums())"),
    CELLS[2],
    region(3, "print(half.total())"),
    ("an error of its own", ask("q3")),
    "half = None\n" + region(1, ""),
    CELLS[4],
    ("after a blank", ask("q3")),
    "open('tools.py', 'w').write('A = 1')\nimport importlib, tools",
    "open('tools.py', 'w').write('A = 1')",
    ("a module saved again", ask("q2")),
    "open('tools.py', 'w').write('A = 20')",
    ("a changed module", ask("q2")),
    "importlib.reload(tools)",
    ("a reloaded module", ask("q2")),
]


@pytest.fixture(scope="module")
def shown(room, tmp_path_factory):
    folder = tmp_path_factory.mktemp("live")
    (folder / FILE).parent.mkdir()
    (folder / FILE).write_bytes(pack_public_checks(public_checks_of(room, ASSIGNMENT)))
    named = [each if isinstance(each, tuple) else ("", each) for each in SESSION]
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(s) for _, s in named])
    NotebookClient(notebook, allow_errors=True, timeout=300).execute(cwd=folder)
    return {name: cell.outputs for (name, _), cell in zip(named, notebook.cells, strict=True)}


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("values from before the import", "Public checks: 2 of 2 points."),
        ("a print from before the import", "cell again"),
        ("a print", "Public checks: 1 of 1 point."),
        ("a last value", "Public checks: 1 of 1 point."),
        ("in the answer's cell", "The number that is printed is not right."),
        ("a plot", "Public checks: 1 of 1 point."),
        ("a wrong plot", ">viridis</code>"),
        ("blank", "Not yet answered."),
        ("a call", "Public checks: 1 of 1 point."),
        ("a model", "only some of the rows"),
        ("a mistake", "Swapped."),
        ("an error", "stopped with an error (ZeroDivisionError)"),
        ("after many cells", "Public checks: 1 of 1 point."),
        ("by the wrong name", "Public checks: 1 of 1 point."),
        ("hidden and blank", "no answer between its TODO lines"),
        ("a wrong drawing", 'src="data:image/png;base64,iVBOR'),
        ("a wrong drawing, shown", 'src="data:image/png;base64,iVBOR'),
        ("renamed", "<code>draw</code> is left over"),
        ("deleted", "Not yet answered."),
        ("in a cell below", "Public checks: 1 of 1 point."),
        ("an error over old values", "No points could be checked here."),
        ("an error of its own", "The answer stops with an error (AttributeError)."),
        ("after a blank", "This answer rests on Question 1,"),
        ("a changed module", "<code>tools.py</code> is newer than the one"),
        ("all", "Swapped."),
        ("all", "Question 5: The cell stopped with an error (ZeroDivisionError)"),
        ("hidden", "4 points that only the hidden checks can give"),
    ],
)
def test_feedback(shown, name, words):
    (card,) = [output for output in shown[name] if output.get("name") != "stdout"]
    assert words in card.data["text/html"]


def test_only_a_sound_answer_is_green(shown):
    names = ("a print", "an error", "an error over old values", "deleted", "hidden", "all")
    green = [name for name in names if "solid #2e9e63" in shown[name][-1].data["text/html"]]
    assert green == ["a print"]
    assert "Warning" not in shown["hidden"][-1].data["text/html"]


def test_a_hidden_check_does_not_spoil_the_public_one_beside_it(shown):
    card = shown["public and hidden"][-1].data["text/html"]
    assert "✓" in card and "✗" not in card and "solid #2e9e63" in card
    assert "3 points that only the hidden checks can give" in card


def test_a_module_that_is_up_to_date_gets_no_warning(shown):
    for name in ("a module saved again", "a reloaded module"):
        assert "tools.py" not in shown[name][-1].data["text/html"]


def test_an_unknown_question_does_not_stop_the_notebook(shown):
    assert shown["unknown"][0].text.startswith("There is no question 'q9'. Use one of: q1, q2")


def test_the_checks_leave_the_session_as_it_was(shown):
    assert [output.text for output in shown["untouched"]] == ["(2, 3) []\n"]


def test_it_does_nothing_in_official_grading(room):
    report = room.marker(ASSIGNMENT)({3: f"import grader\n{ask('q3')}\nprint(15)\ngrader.check(9)"})
    assert marks(report) == [2, 1, 1, 1, 4, 4]
    assert report.questions[2].answer == "print(15)"
    assert [output.text for output in report.cells[4].outputs] == ["15\n"]


def test_an_editor_that_names_its_cells_gets_no_marks_for_a_deleted_one(room, tmp_path):
    (tmp_path / FILE).parent.mkdir()
    (tmp_path / FILE).write_bytes(pack_public_checks(public_checks_of(room, ASSIGNMENT)))
    with run_kernel(cwd=str(tmp_path)) as client:

        def run(code, **metadata):
            request = client.session.msg("execute_request", {"code": code, "silent": False})
            client.shell_channel.send(request | {"metadata": metadata})

        def card(**metadata):
            run(ask("q1"), **metadata)
            while (message := client.get_iopub_msg(timeout=120))["msg_type"] != "display_data":
                pass
            return message["content"]["data"]["text/plain"]

        run("\n".join(["import grader", *CELLS[:2]]))
        run(CELLS[2], cellId="a")
        assert "Score: 2 of 2" in card()
        assert "Not yet answered." in card(deletedCells=["a"])
        run(CELLS[2], cellId="b")
        assert "Score: 2 of 2" in card()
        run("# Nothing.", cellId="b")
        assert "Not yet answered." in card()
