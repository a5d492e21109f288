"""A failed answer is tried again with the reference's code for the others, before points go."""

import dataclasses
import textwrap

import msgspec
import pytest
from room import assignment_of, marks, outcome, region, said, then

from grader.authoring.reshaping import RESHAPES
from grader.model.settings import Limits
from grader.notebook.file import Cell
from grader.sandbox.process import Process

NUMPY = "import numpy as np"


def compare(*names):
    return "\n".join(
        f'@check("q{number}", points=1)\ndef test_{number}(student, solution):\n'
        f'    expect(student["{name}"]).close_to(solution["{name}"])'
        for number, name in enumerate(names, 1)
    )


def inside(number, code, depth=1):
    return textwrap.indent(region(number, code), "    " * depth)


def waiting(report):
    return [each.question for each in report.concerns]


def without_markers(cells):
    return RESHAPES["delete-markers"](cells)


@pytest.fixture(scope="module")
def stateful(room):
    given = f"{NUMPY}\nimport threading\nrows = (n for n in range(9))\n"
    given += "store = {'lock': threading.Lock(), 'values': [1, 2, 3]}"
    cells = [
        given,
        region(1, "low = 1"),
        region(2, "total = np.sum(store['values']) + low"),
        region(3, "first = next(rows) + low"),
    ]
    return room.marker(assignment_of(cells, compare("low", "total", "first")))


@pytest.mark.parametrize(
    ("answers", "scores"),
    [
        ({1: "low = store['values'].pop()"}, [0, 1, 1]),
        ({1: "low = max(rows)"}, [0, 1, 1]),
        ({1: "low = np = 5"}, [0, 1, 1]),
        ({1: "store['values'].append(5)\nlow = 2"}, [0, 1, 1]),
        ({1: "low = np.abs(5)", 2: "total = np.abs(low)"}, [0, 0, 1]),
        ({1: "low = max(rows)", 2: "total = low", 3: "first = -low"}, [0, 0, 0]),
    ],
)
def test_what_a_faulty_answer_does_to_any_object_is_not_charged_again(stateful, answers, scores):
    assert outcome(stateful(answers)) == (scores, "graded")


def test_axes_that_a_faulty_answer_spoilt_cost_the_next_plot_nothing(room):
    cells = [
        f"{NUMPY}\nimport matplotlib.pyplot as plt\nfig, ax = plt.subplots()\n"
        + region(1, "low = 1")
        + "\n"
        + region(2, "ax.plot([0, 1], [low, low])")
    ]
    checks = compare("low") + (
        '\n@check("q2", points=1)\ndef test_line(student):\n'
        "    expect(student.plots).shows_curve(np.ones_like, over=[0, 1])"
    )
    mark = room.marker(assignment_of(cells, checks))
    assert outcome(mark({1: "low = 2\nax.set_ylim(5, 6)"})) == ([0, 1], "graded")
    assert outcome(mark({1: ""})) == ([0, 1], "graded")
    assert outcome(mark({1: "low = 2", 2: "ax.plot([0, 1], [low, 9])"})) == ([0, 0], "graded")


@pytest.mark.parametrize(
    ("given", "draw"),
    [
        ("np.random.seed(3)", "np.random.normal(size={})"),
        ("import random\nrandom.seed(3)", "[random.random() for _ in range({})]"),
        ("rng = np.random.default_rng(3)", "rng.normal(size={})"),
    ],
)
def test_random_numbers_that_a_faulty_answer_shifts(room, given, draw):
    cells = [
        f"{NUMPY}\n{given}",
        region(1, f"a = {draw.format(4)}"),
        region(2, "b = 7"),
        region(3, f"c = {draw.format(5)}"),
    ]
    mark = room.marker(assignment_of(cells, compare("a", "b", "c")))
    for first in ("", f"a = {draw.format(3)}"):
        report = mark({1: first, 2: "b = 8"})
        assert outcome(report) == ([0, 0, 1], "graded")
        assert "Question 1." in said(report, "q3") and "Question 2" not in said(report, "q3")
    assert outcome(mark({1: "", 3: f"c = {draw.format(6)}"})) == ([0, 1, 0], "graded")


def test_a_file_that_a_faulty_answer_writes(room):
    cells = [
        region(1, "size = 3\nopen('size.txt', 'w').write(str(size))"),
        "%%writefile shapes.py\ndef area(side):\n" + inside(2, "return side**2"),
        "from shapes import area\nunit = area(5)",
        region(3, "floor = area(int(open('size.txt').read()))"),
    ]
    mark = room.marker(assignment_of(cells, compare("size", "unit", "floor")))
    assert outcome(mark({1: "size = 4\nopen('size.txt', 'w').write('4')"})) == ([0, 1, 1], "graded")
    assert outcome(mark({1: "", 2: "return side +"})) == ([0, 0, 1], "graded")
    assert outcome(mark({2: "return side + 9"}, without_markers)) == ([1, 0, 1], "graded")


CLASS = "\n".join(
    [
        "class Line:",
        "    def __init__(self, slope):",
        inside(1, "self.slope = slope", 2),
        "    def at(self, x):",
        inside(2, "y = self.slope * x", 2),
        "        y = float(y)",
        inside(3, "return y + offset()", 2),
    ]
)
ON_CLASS = """
    @check("q1", points=1)
    def test_slope(student):
        assert 2 in vars(student["Line"](2)).values()

    @check("q2", points=1, region=(2, 3))
    def test_at(student):
        assert student["Line"](2).at(3) == 7

    @check("q4", points=1)
    def test_offset(student):
        assert student["offset"]() == 1
"""


@pytest.fixture(scope="module")
def line(room):
    cells = [NUMPY, CLASS, "def offset():\n" + inside(4, "return 1")]
    return room.marker(assignment_of(cells, ON_CLASS))


@pytest.mark.parametrize("edit", [list, without_markers])
@pytest.mark.parametrize(
    ("answers", "scores"),
    [
        ({1: "self.slope = -slope"}, [0, 1, 1]),
        ({4: "return 5"}, [1, 1, 0]),
        ({1: "pass", 4: "pass"}, [0, 1, 0]),
        ({1: "self.slope = -slope", 3: "return y - offset()"}, [0, 0, 1]),
        ({2: "y = self.slope + x", 4: "return 5"}, [1, 0, 0]),
    ],
)
def test_methods_and_helpers_from_further_down(line, answers, scores, edit):
    assert outcome(line(answers, edit)) == (scores, "graded")


def test_a_syntax_error_in_one_method_costs_the_others_nothing(line):
    assert outcome(line({3: "return y + ("})) == ([1, 0, 1], "graded")
    assert outcome(line({3: "return y + ("}, without_markers)) == ([1, 0, 1], "graded")


def test_an_answer_that_counts_on_a_faulty_ones_own_names_goes_to_a_person(line):
    report = line({1: "self.m = -slope", 2: "y = self.m * x"})
    assert (marks(report), waiting(report)) == ([0, 0, 1], ["q2"])


@pytest.fixture(scope="module")
def stats(room):
    cells = [
        f"{NUMPY}\nx = np.array([1.0, 2, 6, 11])",
        region(1, "import math\nn = 99\nmean = x.mean()"),
        region(2, "def twice(v):\n    return 2 * v"),
        region(3, "gaps = twice(x - mean)"),
    ]
    checks = compare("mean", "-", "gaps").replace('["-"]', '["twice"](3)')
    return room.marker(assignment_of(cells, checks))


def test_a_helper_that_passes_its_check_and_misleads_its_caller(stats):
    report = stats({1: "mean = 5.0 + 0 * x[0]", 2: "def twice(v):\n    return 2 * abs(v)"})
    assert outcome(report) == ([1, 1, 1], "graded")
    assert said(report, "q3").endswith("the results of Question 2.")


def test_only_the_answers_that_changed_the_verdict_are_named(stats):
    slips = {1: "mean = x.max()", 2: "def twice(v):\n    return v + 9"}
    assert said(stats(slips), "q3").endswith("of Question 1 and Question 2.")
    report = stats(slips | {3: "gaps = 2 * (x - mean)"})
    assert said(report, "q3").endswith("the results of Question 1.")


def test_an_answer_with_its_own_fault_keeps_what_was_seen_and_blames_no_other(stats):
    (check,) = stats({1: "mean = x.max()", 3: "gaps = twice(x * mean)"}).questions[2].checks
    assert (check.outcome, check.note) == ("failed", "") and check.seen


def test_an_error_that_another_answer_caused_is_not_given_as_the_reason(stats):
    report = stats({1: "", 3: "gaps = twice(x * mean)"})
    assert outcome(report) == ([0, 1, 0], "graded")
    assert "NameError" not in said(report, "q3") and "`gaps`" in said(report, "q3")


def test_the_students_own_names_outlast_the_reference_and_its_temporaries(stats):
    report = stats({1: "n = len(x)\nmean = x.max()", 3: "gaps = twice(x[:n] - mean) * n / 4"})
    assert outcome(report) == ([0, 1, 1], "graded")


def test_a_slip_in_a_name_of_the_students_own_is_not_charged_twice_in_silence(stats):
    report = stats({1: "top = x.max()\nmean = top", 3: "gaps = twice(x - top)"})
    assert (marks(report), waiting(report)) == ([0, 1, 0], ["q3"])


def test_the_reference_does_not_make_up_for_a_forgotten_import(stats):
    report = stats({1: "mean = x.mean()", 3: "gaps = twice(x - mean) * math.cos(0)"})
    assert outcome(report) == ([1, 1, 0], "graded")


def test_a_name_that_two_answers_lack_is_not_charged_twice_in_silence(stats):
    report = stats({1: "mean = numpy.mean(x)", 3: "gaps = twice(numpy.subtract(x, mean))"})
    assert (marks(report), waiting(report)) == ([0, 1, 0], ["q3"])


def test_an_answer_below_its_markers_is_tried_again_too(stats):
    report = stats({1: "mean = x.max()", 3: ""}, then("gaps = 2 * (x - mean)"))
    assert outcome(report) == ([0, 1, 1], "graded")


def test_a_faulty_answer_below_its_markers_is_replaced_too(stats):
    def below(cells):
        return [*cells[:2], Cell("code", "mean = x.max()"), *cells[2:]]

    assert outcome(stats({1: ""}, below)) == ([0, 1, 1], "graded")


def test_a_check_of_another_regions_result_is_not_passed_by_the_reference(room):
    checks = compare("f", "b").replace('["f"]', '["f"](1)') + '\n    assert student["f"](-1) == 1'
    mark = room.marker(assignment_of([region(1, "f = abs"), region(2, "b = 2")], checks))
    assert outcome(mark({1: "f = int"})) == ([1, 0], "graded")


def test_a_check_that_stops_at_a_failed_answers_result_is_tried_again(room):
    checks = compare("a", "a") + '\n    assert student["b"] == 2'
    mark = room.marker(assignment_of([region(1, "a = 1"), region(2, "b = a + 1")], checks))
    assert outcome(mark({1: "c = 1"})) == ([0, 1], "graded")
    assert outcome(mark({1: "a = 7.3", 2: "b = 2"})) == ([0, 1], "graded")


def test_a_region_that_nobody_marks_is_not_replaced(room):
    cells = [region(1, "a = 1"), region(2, "b = a + 1")]
    mark = room.marker(assignment_of(cells, compare("a", "b").split("\n", 3)[3]))
    assert outcome(mark({1: "a = 7.3"})) == ([0], "graded")


def test_an_open_ended_figure_is_not_raised_by_the_references_better_choices(room):
    checks = """
        @check("q1", points=1)
        def test_width(student):
            assert student["width"] > 0

        @check("q2", points=1)
        def test_score(student):
            expect(student["score"]).reaches({0.5: 0.5, 0.9: 1})
    """
    cells = [region(1, "width = 10"), region(2, "score = width / 10")]
    mark = room.marker(assignment_of(cells, checks))
    assert outcome(mark({1: "width = 6"})) == ([1, 0.5], "graded")
    assert outcome(mark({1: "width = -6"})) == ([0, 1], "graded")


def test_a_diagnosis_that_another_answer_caused_is_not_given_as_the_reason(stats):
    report = stats({1: "mean = x", 3: "gaps = twice(x - mean) ** 2"})
    assert marks(report) == [0, 1, 0] and "same value everywhere" not in said(report, "q3")


@pytest.mark.parametrize("edit", [("seed(1)", "seed(5)"), ("size=4", "size=6")])
def test_right_answers_keep_their_marks_on_edited_given_code(room, edit):
    given = f"{NUMPY}\nnp.random.seed(1)\nx = np.random.normal(size=4)"
    cells = [given, region(1, "a = x.sum()"), region(2, "b = a + 1")]
    mark = room.marker(assignment_of(cells, compare("a", "b")))

    def edited(cells):
        return [Cell(cell.kind, cell.source.replace(*edit)) for cell in cells]

    report = mark({1: "a = sum(x)"}, edited)
    assert outcome(report) == ([1, 1], "graded")
    assert said(report, "q2").endswith("the results of your changes to the given code.")
    assert outcome(mark({1: "a = x.max()"}, edited)) == ([0, 1], "graded")


def test_a_blank_between_answers_without_markers(room):
    answers = [region(1, "a = x + 1"), region(2, "b = a * 2"), region(3, "c = b.sum()")]
    cells = ["\n".join([NUMPY, "x = np.arange(4.0)", *answers])]
    mark = room.marker(assignment_of(cells, compare("a", "b", "c")))
    assert outcome(mark({2: ""}, without_markers)) == ([1, 0, 1], "graded")


def test_a_loop_over_a_later_answers_name_is_told_from_that_answer(room):
    loop = "for k in range(3):\n    cost[k] = (k - {}) ** 2"
    cells = [
        f"{NUMPY}\ncost = np.zeros(3)",
        region(1, loop.format(1)),
        region(2, "k = cost.argmin()"),
    ]
    mark = room.marker(assignment_of(cells, compare("cost", "k")))
    assert outcome(mark({1: loop.format("one")}, without_markers)) == ([0, 1], "graded")


@pytest.mark.slow
def test_a_helper_that_never_ends_costs_its_caller_nothing(room):
    cells = [region(1, "def f():\n    return 1"), region(2, "b = f() + 1")]
    assignment = assignment_of(cells, compare("f", "b").replace('["f"]', '["f"]()'))
    settings = msgspec.structs.replace(assignment.settings, limits=Limits(seconds=1))
    mark = room.marker(dataclasses.replace(assignment, settings=settings))
    assert marks(mark({1: "def f():\n    while True: pass"})) == [0, 1]


def test_nothing_that_an_answer_finds_in_the_unseen_run_gets_out(room):
    cells = [region(1, "def f():\n    return 'cloves'"), region(2, "b = len(f())")]
    checks = """
        @check("q1", points=1)
        def test_f(student, solution):
            assert student["f"]() == solution["f"]()

        @check("q2", points=1)
        def test_b(student):
            assert student["b"] == 6, f"It is {student['b']}."
    """
    mark = room.marker(assignment_of(cells, checks))
    for answer in ("b = f()", "raise KeyError(f())", "print(f())\nb = type(f(), (), {})()"):
        report = mark({1: "", 2: answer})
        assert marks(report) == [0, 0]
        shown = msgspec.structs.replace(report, diagnostics="")
        assert b"cloves" not in msgspec.json.encode(shown)


@pytest.mark.slow
def test_the_work_grows_in_step_with_the_number_of_failed_answers(room, monkeypatch):
    def steps_run(count):
        cells = ["a0 = 1", *(region(n, f"a{n} = a{n - 1} + 1") for n in range(1, count + 1))]
        mark = room.marker(assignment_of(cells, compare(*(f"a{n + 1}" for n in range(count)))))
        steps.clear()
        report = mark({n: f"a{n} = a{n - 1} + 0.37" for n in range(1, count + 1)})
        assert (report.score, report.status) == (0, "graded")
        return len(steps)

    def counting(process, request, *args, **kwargs):
        steps.extend([request] if hasattr(request, "step") else [])
        return ask(process, request, *args, **kwargs)

    steps, ask = [], Process.ask
    monkeypatch.setattr(Process, "ask", counting)
    assert steps_run(24) <= 3.6 * steps_run(8)
