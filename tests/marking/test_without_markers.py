"""Answers whose markers are gone are told apart by the starter's comments, and by their names."""

import textwrap

import pytest
from room import assignment_of, marks, outcome, region, said

from grader.authoring.reshaping import RESHAPES
from grader.notebook.file import Cell

GIVEN = "import matplotlib.pyplot as plt\nrain = [31, 12, 58]"
ASKED = ["# The total", "# The wettest month", "# The rain as a line", "# And once more, in red"]
RIGHT = ["print(sum(rain))", "print(max(rain))", "plt.plot(rain)", "plt.plot(rain, 'r')"]
CHECKS = "".join(
    f'@check("q{number}", points=1)\ndef test_{number}(student):\n    expect(student.{line}\n'
    for number, line in enumerate(
        ["printed).states(101)", "printed).states(58)"]
        + ["plots).shows_values([0, 1, 2], [31, 12, 58])"] * 2,
        1,
    )
)


@pytest.fixture(scope="module")
def weather(room):
    pairs = enumerate(zip(ASKED, RIGHT, strict=True), 1)
    cells = [f"{asked}\n{region(number, code)}" for number, (asked, code) in pairs]
    mark = room.marker(assignment_of([GIVEN, *cells], CHECKS))

    def marked(answers, asked=ASKED):
        codes = [answers.get(number, code) for number, code in enumerate(RIGHT, 1)]
        cells = [GIVEN, *map("\n".join, zip(asked, codes, strict=True))]
        return mark(edit=lambda _: [Cell("code", source) for source in cells])

    return marked


def test_a_wrong_answer_does_not_pass_on_another_questions_output(weather):
    assert outcome(weather({})) == ([1, 1, 1, 1], "graded")
    assert outcome(weather({3: "plt.plot([7, 7, 9])"})) == ([1, 1, 0, 1], "graded")
    assert outcome(weather({4: "plt.plot([7, 7, 9])"})) == ([1, 1, 1, 0], "graded")
    assert [each.question for each in weather({4: ""}).concerns] == ["q4"]


def test_an_error_belongs_to_the_answer_below_its_comment(weather):
    report = weather({1: "print(rain[0])", 2: "print(rain.max())"}, [a.upper() for a in ASKED])
    assert outcome(report) == ([0, 0, 1, 1], "graded")
    assert "error" not in said(report, "q1") and "AttributeError" in said(report, "q2")


def test_what_jupyter_would_never_run_earns_no_final_mark(weather):
    report = weather({1: "rian\nprint(sum(rain))"}, [""] * 4)
    assert "q1" in {each.question for each in report.concerns}


def test_a_count_stands_out_beside_a_table_or_an_array_of_text(weather):
    table = "import pandas as pd\nt = pd.DataFrame({'m': list('xyzuv'), 'a': range(5), 'b': range(9, 14)})"  # noqa: E501
    assert marks(weather({1: f"{table}\nprint(t)\nprint('Total', sum(rain))"}))[0] == 1
    shown = "type('T', (), {'__repr__': lambda self: f'<Total>\\n{sum(rain)}'})()"
    assert marks(weather({1: shown}))[0] == 1


def test_a_faulty_value_under_a_name_of_the_students_own_is_not_charged_twice_in_silence(room):
    cells = [GIVEN, region(1, "a = 1"), region(2, "b = min(rain)"), "c = 0", region(3, "c = b + 1")]
    checks = "".join(
        f'@check("q{n}", points=1)\ndef test_{n}(student, solution):\n'
        f'    assert student["{name}"] == solution["{name}"]\n'
        for n, name in enumerate("abc", 1)
    )
    own = [GIVEN, "a = 1", "low = max(rain)\nb = low", "c = 0", "c = low + 1"]
    report = room.marker(assignment_of(cells, checks))(
        edit=lambda _: [Cell("code", s) for s in own]
    )
    assert [each.question for each in report.concerns] == ["q3"]


def test_each_function_answers_its_own_question(room):
    def function(name, number):
        return f"def {name}():\n" + textwrap.indent(region(number, f"return {number}"), "    ")

    checks = "".join(
        f'@check("q{n}", points=1)\ndef test_{n}(student):\n    assert student["{name}"]() == {n}\n'
        for n, name in enumerate("fgh", 1)
    )
    cells = [GIVEN, "\n".join(function(name, n) for n, name in enumerate("fgh", 1))]
    mark = room.marker(assignment_of(cells, checks))
    report = mark({1: "return 1 / 0", 2: "pass", 3: "return ("}, RESHAPES["delete-markers"])
    assert outcome(report) == ([0, 0, 0], "graded")
    assert "ZeroDivisionError" in said(report, "q1") and "SyntaxError" in said(report, "q3")
    assert "Not yet answered" in said(report, "q2")
