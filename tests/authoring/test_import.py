"""`grader import`, from another tool's source to the marks of work begun on its starter."""

import re
import shutil
import tomllib

import pytest
import tiny_course as tiny
from other_tools import answer, code, graded, question, raw, saved, text, write

pytestmark = pytest.mark.slow

STUB = "# YOUR CODE HERE\nraise NotImplementedError()"
RIGHT = {
    "double": "def double(x):\n    return 2 * x",
    "quadruple": "def quadruple(x):\n    return double(double(x))",
    "pile": "import math\npile = [math.floor(1.5)]",
    "again": "pile = 'something else'",
}


def nbgrader_cells(work, hidden=False):
    """Give the source with `hidden`, and otherwise a student's copy."""

    def test(public, secret="", **settings):
        return graded(public, secret * hidden, **settings)

    return [
        code("from nose.tools import assert_equal\nvalues = open('in/values.txt').read()"),
        text("Double it."),
        answer(work["double"]),
        test('"""Small numbers"""\nassert_equal(double(1), 2)\nprint("Well done")'),
        test("", "def secret():\n    return 4242\nassert double(secret()) == 8484, 'not 8484'"),
        test("", "if double(-secret()) > 0:\n    raise ValueError('8484')", points=0.5),
        text("This is an error:"),
        code("1 / 0"),
        text("Now twice."),
        answer(work["quadruple"]),
        test("sum(quadruple(x) == 4 * x for x in (0, 1))", points=2),
        test(
            "from unittest.mock import patch\nwith patch('__main__.double') as fake:\n"
            "    quadruple(1)\nassert fake.called",
            name="uses_double",
        ),
        text("A pile."),
        answer(work["pile"]),
        test("import math\npile.append(2)\nassert pile == [1, 2]"),
        test(
            "def test_it():\n    assert len(pile) == 2\nif __name__ == '__main__':\n    test_it()",
            "assert pile",
        ),
        text("The same name again."),
        answer(work["again"]),
        test("### AUTOTEST pile" if hidden else "assert str(pile) == 'something else'"),
    ]


def import_and_verify(source, course):
    done = tiny.grader("import", source, "--course", course, "-j1")
    assert done.returncode == 0, done.stdout + done.stderr
    for command in (["release", "lab"], ["verify", "lab", "-j1"]):
        after = tiny.grader(*command, cwd=course)
        assert after.returncode == 0, after.stdout + after.stderr
    return done.stdout


def grade(course, students):
    for name, cells in students.items():
        write(course / "in" / name / "Lab 1.ipynb", *cells)
    done = tiny.grader("grade", "lab", "in", "--out", "out", "-j1", cwd=course)
    assert done.returncode == 0, done.stdout + done.stderr
    return tiny.grades(course / "out")


def released_text(course):
    files = (path for path in (course / "assignments").rglob("*") if path.is_file())
    return "".join(path.read_text() for path in files if path.suffix in (".py", ".ipynb", ".md"))


@pytest.fixture(scope="module")
def from_nbgrader(tmp_path_factory):
    folder = tmp_path_factory.mktemp("nbgrader")
    source = write(folder / "source/lab/Lab 1.ipynb", *nbgrader_cells(RIGHT, hidden=True)).parent
    second = [
        text("Plot it."),
        answer("print('a plot')", grade=True, points=3),
        text("Reflect on it all.", task=True, points=4),
        answer("def double(x):\n    return [x, x]"),
        graded("assert double(1) == [1, 1]", points=10),
    ]
    write(source / "Lab 2.ipynb", *second)
    (source / "in").mkdir()
    (source / "in/values.txt").write_text("1")
    return source, folder / "course", import_and_verify(source, folder / "course")


def test_work_on_nbgraders_starter_gets_nbgraders_marks(from_nbgrader):
    source, course, _ = from_nbgrader
    changes = {
        "right": {},
        "blank": dict.fromkeys(RIGHT, STUB),
        "unsigned": {"double": "def double(x):\n    return 2 * abs(x)"},
        "tripled": {"double": "def double(x):\n    return 3 * x"},
        "direct": {"quadruple": "def quadruple(x):\n    return 4 * x"},
        "untidy": {"pile": f"{RIGHT['pile']}\n{STUB}"},
        "longer": {"pile": "pile = [1, 1]"},
    }
    shutil.copytree(source, course / "in/right", ignore=shutil.ignore_patterns("Lab 1*", "in"))
    rows = grade(course, {name: nbgrader_cells(RIGHT | work) for name, work in changes.items()})
    scores = {name: float(row["score"]) for name, row in rows.items()}
    assert scores == {
        "right": 18.5,
        "blank": 0,
        "unsigned": 8,
        "tripled": 5.5,
        "direct": 7.5,
        "untidy": 8.5,
        "longer": 6.5,
    }
    assert float(rows["right"]["max_score"]) == 25.5
    for name in changes:
        asked = {each["question"] for each in tiny.report(course / "out", name)["concerns"]}
        assert asked <= {"q5", "q6", None}
    assert "8484" not in str(tiny.report(course / "out", "tripled"))


def test_the_command_lists_what_runs_inside_and_what_it_left_out(from_nbgrader):
    _, course, said = from_nbgrader
    notes = (course / "solutions/lab/import-notes.txt").read_text()
    assert re.findall(r"(\w+) runs in the student's process: it uses", notes) == ["uses_double"]
    assert "cell 8 raises ZeroDivisionError" in notes
    assert said.endswith("Points: 25.5 in the source, 25.5 here.\n")
    assert len(said.splitlines()) < 10
    assert "4242" not in released_text(course)


def test_nothing_is_overwritten(from_nbgrader):
    source, course, _ = from_nbgrader
    before = (course / "solutions/lab/assignment.toml").read_bytes()
    done = tiny.grader("import", source, "--name", "LAB", cwd=course)
    assert done.returncode == 2
    assert "exists already" in done.stderr
    assert (course / "solutions/lab/assignment.toml").read_bytes() == before


def test_a_missing_package_is_named_and_nothing_is_written(tmp_path):
    cells = code("import no_such_package"), answer("x = 1"), graded("assert x")
    source = write(tmp_path / "lab/lab.ipynb", *cells).parent
    done = tiny.grader("import", source, "--course", tmp_path / "course")
    assert done.returncode == 2
    assert re.search(r"lab.ipynb, cell 1 raises .*no_such_package.*\nInstall", done.stderr)
    assert not (tmp_path / "course").exists()


def test_work_on_otters_starter_gets_otters_marks(tmp_path):
    free = '""" # BEGIN TEST CONFIG\npoints: 0\n""" # END TEST CONFIG\n'
    source = write(
        tmp_path / "lab.ipynb",
        text("```otter\n# ASSIGNMENT CONFIG\ngenerate:\n  seed: 7\n```"),
        code("import numpy as np\nnp.random.random(5);"),
        *question(
            "q1",
            "draw = np.random.randint(10**6) # SOLUTION",
            saved(f"{free}np.isfinite(draw)", "True"),
            saved("# HIDDEN\ndraw", "585903"),
            config="points: 2",
        ),
        *question(
            "greeting",
            "def greet(name):\n    print('Hello', name) # SOLUTION\n    return 3 # SOLUTION",
            saved("greet('Bo')", "Hello Bo\n3"),
            saved("# HIDDEN\ngreet('Zygmunt')", "Hello Zygmunt\n3"),
            config="points: 4\nall_or_nothing: true",
        ),
        *question("q3", "limit = 5 # SOLUTION\nlabel = 'a'", saved("label", "'a'")),
        *question("q4", text("**SOLUTION:** Luck."), config="manual: true\npoints: 3"),
        raw("A raw cell."),
    )
    course = tmp_path / "course"
    assert "Weak spots" in import_and_verify(source, course)
    settings = tomllib.loads((course / "solutions/lab/assignment.toml").read_text())
    assert settings["starter_marks"] == {"q3": 1}
    assert any("5" in mutant for mutant in settings["accepted_mutants"])
    assert not re.search("Zygmunt|585903|Luck", released_text(course))

    def work(draw, greet):
        answers = {"q1": f"draw = {draw}", "greeting": f"def greet(name):\n    {greet}"}
        cells = [code("import otter\ngrader = otter.Notebook('lab.ipynb')")]
        cells.append(code("import numpy as np\nnp.random.random(5);"))
        for name, source in (answers | {"q3": "limit = ...\nlabel = 'a'"}).items():
            cells += [text(f"About {name}."), code(source), code(f"grader.check('{name}')")]
        return [*cells, text("About q4."), text("Chance."), code("grader.export()")]

    rows = grade(
        course,
        {
            "right": work("np.random.randint(1000000)", "print(f'Hello {name}'); return 3"),
            "blank": work("...", "..."),
            "public": work("np.random.randint(2)", "print('Hello Bo'); return 3"),
        },
    )
    assert {name: float(row["score"]) for name, row in rows.items()} == {
        "right": 7,
        "blank": 1,
        "public": 1,
    }
    assert float(rows["right"]["max_score"]) == 10
    assert [each["question"] for each in tiny.report(course / "out", "public")["concerns"]] == [
        "q4"
    ]


def test_a_name_used_by_two_answers_in_a_row_costs_a_right_student_nothing(tmp_path):
    def cells(hidden):
        first, second = (graded("", f"assert result == {n}" * hidden) for n in (11, 22))
        return [text("Two sums."), answer("result = 5 + 6"), first, answer("result = 22"), second]

    done = tiny.grader("import", write(tmp_path / "lab/lab.ipynb", *cells(True)), cwd=tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    assert float(grade(tmp_path, {"right": cells(False)})["right"]["score"]) == 2


def test_a_solution_among_the_data_is_listed_as_something_to_mend(tmp_path):
    source = write(tmp_path / "lab/lab.ipynb", answer("x = 1"), graded("assert x == 1")).parent
    (source / "key.py").write_text("### BEGIN SOLUTION\nx = 1\n### END SOLUTION")
    (source / "requirements.txt").write_text("numpy")
    done = tiny.grader("import", source, cwd=tmp_path)
    assert done.returncode == 1
    assert "`grader release` refuses: data/lab/key.py" in done.stdout
    assert "grader import" not in done.stdout
    assert "requirements.txt is left" in (tmp_path / "solutions/lab/import-notes.txt").read_text()


def test_the_students_copy_is_refused(tmp_path):
    cells = answer(STUB), graded("assert x == 1"), text("Why?", task=True, points=1)
    done = tiny.grader("import", write(tmp_path / "lab/lab.ipynb", *cells), cwd=tmp_path)
    assert done.returncode == 2
    assert "passes none of its own tests" in done.stderr
    assert not (tmp_path / "solutions").exists()
