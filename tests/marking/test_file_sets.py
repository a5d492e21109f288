"""Marking an assignment of several notebooks and modules."""

import contextlib

import package_course as course
import pytest
import tiny_course as tiny
from room import region
from running import new_sandbox

from grader.authoring.packaging import zipped
from grader.grading.engine import open_engine
from grader.grading.pipeline import grade_submission
from grader.intake import gather, wanted_for
from grader.model.assignment import load_assignment
from grader.model.submission import submission_of
from grader.notebook.regions import fill

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def sandbox(tmp_path_factory):
    with new_sandbox(tmp_path_factory) as opened:
        yield opened


@contextlib.contextmanager
def grading(sandbox, folder, name="stats"):
    """Give a function that grades some files, handed in as a zip."""
    assignment = load_assignment(folder, name)
    wanted = wanted_for(name, assignment.starter, assignment.data, assignment.settings.hand_in)
    with open_engine(assignment, sandbox=sandbox) as engine:

        def grade(files):
            (folder / "ada.zip").write_bytes(zipped(files))
            (submission,) = gather([folder / "ada.zip"], wanted).submissions
            report = grade_submission(engine, submission)
            assert report.score is not None, (report.concerns, report.diagnostics)
            return report

        yield grade


@pytest.fixture(scope="module")
def grade(sandbox, tmp_path_factory):
    with grading(sandbox, course.make_course(tmp_path_factory.mktemp("course"))) as function:
        yield function


def lost(report):
    return [question.id for question in report.questions if question.score < question.points]


def said(report, question):
    (check,) = next(each for each in report.questions if each.id == question).checks
    return f"{check.reason} {check.seen} {check.note}"


def test_right_work_gets_everything_and_the_report_shows_each_file(grade):
    report = grade(course.files())
    assert (report.score, report.status) == (6, "graded")
    shown = list(dict.fromkeys(cell.file for cell in report.cells))
    assert shown == ["tools/centre.py", "tools/apply.py", "first.ipynb", "second.ipynb"]
    for question in report.questions:
        assert f"(Question {question.id[1]})" in report.cells[question.cells[0] - 1].source
    assert len(report.own_code) == 6
    assert not [piece for piece in report.own_code if "TODO" in piece]


@pytest.mark.parametrize(
    "answer", ["return numbers - 1", "pass", "return numbers -* 1", "return 1 / 0", "return ("]
)
def test_a_fault_in_a_module_costs_its_own_question_alone(grade, answer):
    report = grade(course.files({1: answer}))
    assert (lost(report), report.status) == (["q1"], "graded")
    assert "right values in place of the results of Question 1" in said(report, "q4")


@pytest.mark.parametrize("load", ["%run tools/centre.py", "exec(open('tools/centre.py').read())"])
def test_a_faulty_module_that_is_run_by_its_path_costs_later_answers_nothing(grade, load):
    report = grade(course.files({1: "return numbers - 1", 4: f"{load}\n{course.RIGHT[4]}"}))
    assert (lost(report), report.status) == (["q1"], "graded")


def test_a_second_fault_is_not_forgiven_with_the_first(grade):
    report = grade(course.files({1: "return numbers - 1", 4: "largest = centre(values).min()"}))
    assert (lost(report), report.status) == (["q1", "q4"], "graded")


def test_a_slip_that_is_forgiven_in_a_module_does_not_cost_a_notebook_its_marks(sandbox, tmp_path):
    checks = course.CHECKS.replace("import check", "import Mistake, check")
    for name, shape in (("centre", "exponential"), ("spread", "normal")):
        call = f'solution["{name}"], rng.{shape}(size=(3, 7))'
        slip = f'Mistake(lambda x: 3 * solution["{name}"](x), "Tripled.", 0.5, "tripled")'
        checks = checks.replace(call, f"{call}, mistakes=[{slip}]")
    uses_spread = {4: "from tools import spread\nlargest = spread(values)"}
    with grading(sandbox, course.make_course(tmp_path, course.files(uses_spread), checks)) as grade:
        tripled = {n: course.RIGHT[n].replace("return ", "return 3 * (") + ")" for n in (1, 2)}
        report = grade(course.files(uses_spread | tripled))
    assert (report.score, report.status) == (5.5, "graded")


def test_a_right_answer_that_fails_on_the_right_values_is_replaced_too(sandbox, tmp_path):
    def files(sizes, count, total="total = sum(SIZES) / COUNT"):
        return {
            "sizes.py": f"{region(7, sizes)}\n\n{region(8, count)}\n".encode(),
            "third.ipynb": course.notebook("from sizes import COUNT, SIZES", region(9, total)),
        }

    checks = course.CHECKS + "".join(
        f'\n@check("q{number}", points=1)\ndef test_{name}(student, solution):\n'
        f'    expect(student["{name}"]).close_to(solution["{name}"])\n'
        for number, name in ((7, "SIZES"), (8, "COUNT"), (9, "total"))
    )
    right = files("SIZES = (1, 2, 3)", "COUNT = len(SIZES)")
    with grading(sandbox, course.make_course(tmp_path, right, checks)) as grade:
        report = grade(course.files() | files("SIZES = [1, 2, 4]", "COUNT = len(SIZES.copy())"))
        assert (lost(report), report.status) == (["q7"], "graded")
        report = grade(course.files() | files("SIZES = [1, 2, 4]", "COUNT = 3", "total = SIZES[0]"))
        assert (lost(report), report.status) == (["q7", "q9"], "graded")


def test_an_answer_cannot_call_the_reference_for_itself(grade):
    sly = "import tools\nreturn tools.spread(numbers) if tools.spread is not spread else 0"
    assert lost(grade(course.files({1: "pass", 2: sly}))) == ["q1", "q2"]


def test_errors_name_the_file_and_the_line(grade):
    report = grade(course.files({2: "return 1 +* 2"}))
    assert [(each.place, each.code.strip()) for each in report.problems] == [
        ("tools/centre.py, line 11", "return 1 +* 2")
    ]
    assert "second.ipynb, cell 3, line 2" in said(grade(course.files({6: "above = 1 / 0"})), "q6")
    assert "(tools/centre.py, line 4)" in said(grade(course.files({1: "return 1 / 0"})), "q1")


@pytest.mark.parametrize("stray", [b"print(undefined)", b"raise SystemExit"])
def test_an_error_outside_the_answers_of_a_module_goes_to_a_person(grade, stray):
    files = course.files()
    files["tools/centre.py"] += stray
    report = grade(files)
    assert "q4" in lost(report)
    assert set(lost(report)) <= {concern.question for concern in report.concerns}


@pytest.mark.parametrize(
    ("file", "questions"),
    [("first.ipynb", ["q4", "q5"]), ("tools/centre.py", ["q1", "q2"]), ("tools/apply.py", ["q3"])],
)
def test_a_missing_file_costs_its_own_questions_alone(grade, file, questions):
    report = grade({name: text for name, text in course.files().items() if name != file})
    assert (lost(report), report.status) == (questions, "graded")
    assert f"`{file}` was not handed in" in said(report, questions[0])


def test_each_notebook_runs_by_itself(grade):
    leaves = f"{course.RIGHT[4]}\nabove = 43\ntools = None\nnp.load = None"
    report = grade(course.files({4: leaves, 6: "print(largest)"}))
    assert lost(report) == ["q6"]
    assert "NameError" in said(report, "q6")


def test_a_value_typed_into_a_notebook_is_found_out(grade):
    report = grade(course.files({6: f"{course.RIGHT[6]}\nprint(above)"}))
    typed = report.cells[-1].outputs[0].text
    report = grade(course.files({6: f"above = {typed}"}))
    assert (lost(report), report.status) == (["q6"], "needs_review")


def test_loose_files_with_other_names_line_ends_and_helpers(grade):
    files = course.files({2: "from .mine import spread as mine\nreturn mine(numbers)"})
    loose = {
        "Copy of part one.ipynb": files["first.ipynb"],
        "Untitled3.ipynb": files["second.ipynb"],
        "centre (1).py": b"\xef\xbb\xbf" + files["tools/centre.py"].replace(b"\n", b"\r\n"),
        "my_apply.py": files["tools/apply.py"],
        "mine.py": b"from numpy import ptp as spread",
    }
    report = grade({f"my work/{name}": content for name, content in loose.items()})
    assert (report.score, report.status) == (6, "graded")


def test_a_slip_is_followed_through_a_module_that_was_moved(grade):
    files = course.files({1: "return numbers - 1"})
    files["mine.py"] = files.pop("tools/centre.py").replace(b"\n", b"\r\n")
    reloading = b"%load_ext autoreload\\n%autoreload 2\\nfrom mine import"
    files["first.ipynb"] = files["first.ipynb"].replace(b"from tools.centre import", reloading)
    report = grade(files)
    assert (lost(report), report.status) == (["q1"], "graded")


DEEP = b"""\
from __future__ import annotations

import dataclasses

import tools.deep.units

from ..centre import spread


@dataclasses.dataclass
class Ruler:
    numbers: Undefined

    def length(self):
        # TODO (Question 7)
        return tools.deep.units.INCH * spread(self.numbers)
        # /TODO (Question 7)
"""

ON_DEEP = """
@check("q7", points=1)
def test_ruler(student, solution, rng):
    numbers = rng.normal(size=5)
    expect(student["Ruler"](numbers).length()).close_to(solution["Ruler"](numbers).length())


@check("q8", points=1)
def test_length(student, solution):
    expect(student["length"]).close_to(solution["length"])
"""


def test_nested_packages_a_class_and_a_notebook_in_a_folder(sandbox, tmp_path):
    more = {
        "tools/deep/__init__.py": b"",
        "tools/deep/units.py": b"INCH = 2.54",
        "tools/deep/ruler.py": DEEP,
        "labs/third.ipynb": course.notebook(
            "import sys\nsys.path.append('..')\nimport numpy as np",
            "from tools.deep.ruler import Ruler\nruler = Ruler(np.load('../values.npy'))",
            "# TODO (Question 8)\nlength = ruler.length()\n# /TODO (Question 8)",
        ),
    }
    wrong = {"tools/deep/ruler.py": DEEP.replace(b"INCH *", b"INCH +")}
    with grading(sandbox, course.make_course(tmp_path, more, course.CHECKS + ON_DEEP)) as grade:
        reports = grade(course.files() | more), grade(course.files() | more | wrong)
        assert lost(grade(course.files({2: "return 0"}) | more)) == ["q2"]
    assert [(lost(each), each.status) for each in reports] == [([], "graded"), (["q7"], "graded")]


def test_a_changed_copy_of_a_given_module_is_not_passed_over_in_silence(grade):
    same = course.files() | {"tools/__init__.py": b"# Mine.\r\n" + course.INIT.encode()}
    assert grade(same).status == "graded"
    report = grade(course.files() | {"tools/__init__.py": b"count_above = None"})
    assert (report.score, report.status) == (6, "needs_review")
    assert "`tools/__init__.py` differs" in report.concerns[0].reason


def test_nor_is_a_module_with_a_namesake_among_the_data(sandbox, tmp_path):
    (tiny.make_course(tmp_path) / "data/tiny/helper.py").write_text("def mean(x): ...")
    work = tiny.notebook({1: "from helper import mean\ncentred = values - mean(values)"})
    with open_engine(load_assignment(tmp_path, "tiny"), sandbox=sandbox) as engine:
        own = {"helper.py": b"from numpy import mean"}
        report = grade_submission(engine, submission_of("ada", work, own))
    assert report.status == "needs_review"
    assert any("`helper.py` differs" in concern.reason for concern in report.concerns)


NET = b"""\
from .via import shifted


class Net:
    def first(self, numbers):
        # TODO (Question 7)
        return shifted(numbers).max()
        # /TODO (Question 7)

    def second(self, numbers):
        # TODO (Question 8)
        return numbers.sum()
        # /TODO (Question 8)
"""

ON_NET = """
@check("q7", points=1)
def test_first(student, solution, rng):
    expect(student["Net"]().first).agrees_with(solution["Net"]().first, rng.normal(size=(2, 7)))


@check("q8", points=1)
def test_second(student, solution, rng):
    expect(student["Net"]().second).agrees_with(solution["Net"]().second, rng.normal(size=(2, 7)))
"""


def test_a_given_module_between_two_answers_and_two_answers_in_one_class(sandbox, tmp_path):
    more = {"tools/a.py": NET, "tools/via.py": b"from .centre import *\nshifted = centre"}
    with grading(sandbox, course.make_course(tmp_path, more, course.CHECKS + ON_NET)) as grade:
        files = course.files({1: "return numbers - 1"}) | more
        files["first.ipynb"] = files["first.ipynb"].replace(b"import centre", b"import *")
        report = grade(files)
        assert (lost(report), report.status) == (["q1"], "graded")
        report = grade(course.files() | more | {"tools/a.py": NET.replace(b"sum()", b"sum(")})
    assert (lost(report), report.status) == (["q8"], "graded")


BY_A_PERSON = """
from grader import written

test_style = written("style", "The work as a whole", points=2, whole=True)
test_plot = written("q7", "A plot, and what it shows", points=3)
test_names = written("names", "Good names", points=1, file="tools/centre.py", region=2)
"""


def test_a_person_marks_code_plots_and_the_whole(sandbox, tmp_path):
    plot = (
        "import matplotlib.pyplot as plt\n# TODO (Question 7)\nplt.plot([1])\n# /TODO (Question 7)"
    )
    words = "Say:\n<!-- TODO (Question 7) -->\nIt is flat.\n<!-- /TODO (Question 7) -->"
    third = {"third.ipynb": course.notebook(plot, words)}
    with grading(
        sandbox, course.make_course(tmp_path, third, course.CHECKS + BY_A_PERSON)
    ) as grade:
        report = grade(course.files() | third)
    questions = {question.id: question for question in report.questions}
    assert (report.score, report.max_score, report.questions[-1].id) == (6, 12, "style")
    assert {concern.question for concern in report.concerns} == {"style", "q7", "names"}
    assert questions["q7"].answer == "~~~~~~python\nplt.plot([1])\n~~~~~~\n\nIt is flat."
    assert any("image/png" in o.rich for o in report.cells[questions["q7"].cells[0] - 1].outputs)
    assert "def spread" in questions["names"].answer
    assert "def centre" not in questions["names"].answer
    assert all(code in questions["style"].answer for code in ("def centre", "largest =", "flat"))


def test_code_that_a_person_marks_costs_later_answers_nothing(sandbox, tmp_path):
    start, end = (course.CHECKS.index(f'@check("q{number}"') for number in (1, 2))
    by_hand = 'from grader import written\ntest_centre = written("q1", "Centre", points=1)\n'
    checks = course.CHECKS[:start] + by_hand + course.CHECKS[end:]
    with grading(sandbox, course.make_course(tmp_path, checks=checks)) as grade:
        reports = [grade(course.files({1: code})) for code in ("return None", "pass")]
    assert [lost(report) for report in reports] == [["q1"], ["q1"]]
    assert [[each.question for each in report.concerns] for report in reports] == [["q1"], ["q1"]]


PREDICTIONS = """
from grader import check, expect


@check("q4", points=2)
def test_guess(student):
    expect(float(student.file("guess.txt")), "the guess").reaches({0.5: 0.5, 0.9: 1})
"""


def test_a_file_that_is_handed_in_is_there_to_read_and_its_figure_is_reported(sandbox, tmp_path):
    tiny.make_course(tmp_path, settings='hand_in = ["guess.txt"]')
    (tmp_path / "autograder_tests/tiny/test_guess.py").write_text(
        PREDICTIONS.replace("points=2", "points=2, region=3")
    )
    (tmp_path / "solutions/tiny/guess.txt").write_text("0.95")

    def guess(files):
        report = grade(files)
        (check,) = next(each for each in report.questions if each.id == "q4").checks
        return check.score, check.figure, report.status

    writes = f"{tiny.RIGHT[3]}\nopen('guess.txt', 'w').write('0.91')"
    with grading(sandbox, tmp_path, "tiny") as grade:
        assert guess({"a.ipynb": tiny.answer(), "Guess (1).txt": b"0.6"}) == (1, 0.6, "graded")
        assert guess({"a.ipynb": tiny.starter(), "guess.txt": b"0.6"}) == (1, 0.6, "graded")
        assert guess({"a.ipynb": tiny.answer({3: writes})}) == (2, 0.91, "graded")
        assert guess({"a.ipynb": tiny.answer()}) == (0, None, "graded")


def test_after_cell_and_run_count_within_the_questions_own_notebook(sandbox, tmp_path):
    checks = """
@check("q6b", points=1, region=6)
def test_inside(student):
    assert student.after_cell(1).run("len(values)") == 400
    assert "above" not in student.after_cell(2) and "above" in student.after_cell(3)
    assert student.at("q1").run("centre.__module__") == "tools.centre"
"""
    assignment = load_assignment(course.make_course(tmp_path, {}, course.CHECKS + checks), "stats")
    with open_engine(assignment, sandbox=sandbox) as engine:
        work = fill(assignment.reference, {3: "largest = above = 0"})
        assert lost(grade_submission(engine, submission_of("ada", work))) == ["q4"]
