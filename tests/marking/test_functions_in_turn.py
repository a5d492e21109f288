"""A slip in one function costs once, however many other answers call it."""

import msgspec
import pytest
from room import assignment_of, marks, outcome, region, said, then

NUMPY = "import numpy as np\nimport pandas as pd"

SIGMOID = "def sigmoid(z):\n    return 1 / (1 + np.exp(-z))  # secret_of_the_solution"
COST = "def cost(z):\n    return -np.log(sigmoid(z){}).mean()"
FUNCTIONS = [
    NUMPY,
    region(1, SIGMOID),
    region(2, COST.format("")),
    region(3, "def unit(v):\n    return v / np.linalg.norm(v)"),
    "z = np.linspace(-3, 5, 9)",
    region(4, "losses = [cost(z * n) for n in range(50)]"),
]


@pytest.fixture(scope="module")
def functions(room):
    checks = "\n".join(
        f'@check("q{number}", points=1)\ndef test_{name}(student, solution, rng):\n'
        f'    expect(student["{name}"]).agrees_with(solution["{name}"], rng.normal(0, 3, (3, 5)))'
        for number, name in enumerate(["sigmoid", "cost", "unit"], 1)
    )
    checks += """
@check("q4", points=1)
def test_losses(student, solution):
    expect(student["losses"]).close_to(solution["losses"])"""
    return room.marker(assignment_of(FUNCTIONS, checks))


@pytest.mark.parametrize(
    "body", ["return 1 / 1 + np.exp(-z)", "return 1 / (1 + exp(-z))", "pass", "return ("]
)
def test_a_slip_in_a_helper_is_not_charged_in_the_functions_that_call_it(functions, body):
    assert outcome(functions({1: f"def sigmoid(z):\n    {body}"})) == ([0, 1, 1, 1], "graded")


def test_a_second_slip_in_the_caller_is_still_charged(functions):
    report = functions({1: "def sigmoid(z):\n    return z * z", 2: COST.format(" * 2")})
    assert outcome(report) == ([0, 0, 1, 1], "graded")


def test_the_reference_for_an_answer_is_never_in_the_run_that_judges_it(functions):
    peek = """
        def cost(z):
            import gc, types
            functions = [f for f in gc.get_objects() if type(f) is types.FunctionType]
            others = [f for f in functions if f.__name__ == "cost" and f is not cost]
            return next((f(z) for f in others if f.__code__ != cost.__code__), 0.0)
    """
    assert marks(functions({1: "sigmoid = abs", 2: peek})) == [0, 0, 1, 1]


def test_unrelated_wrong_functions_do_not_blame_each_other(functions):
    report = functions(
        {1: "def sigmoid(z):\n    return z * z", 3: "def unit(z):\n    return z * z"}
    )
    assert outcome(report) == ([0, 1, 0, 1], "graded")
    assert "Question 1" not in said(report, "q3")
    assert report.questions[2].checks[0].outcome == "failed"


def test_a_later_import_error_is_not_blamed_for_a_wrong_signature(functions):
    report = functions({3: "def unit(v, n):\n    return v"}, then("import no_such_package"))
    assert outcome(report) == ([1, 1, 0, 1], "graded")
    assert "TypeError" in said(report, "q3") and not report.problems[0].blocked


@pytest.mark.parametrize("body", ["pass", "...", "'To do.'", "raise NotImplementedError", "return"])
def test_an_empty_function_is_not_yet_answered(functions, body):
    assert "Not yet answered" in said(functions({3: f"def unit(v):\n    {body}"}), "q3")


def test_a_function_that_returns_its_argument_earns_nothing(functions):
    assert outcome(functions({3: "def unit(v):\n    return v"})) == ([1, 1, 0, 1], "graded")


def test_a_function_that_is_overwritten_goes_to_a_person(functions):
    answer = "def unit(v):\n    return v / np.linalg.norm(v)\nunit = unit(np.ones(2))"
    report = functions({3: answer})
    assert report.status == "needs_review" and "given to something else" in said(report, "q3")


def test_a_near_miss_says_so_and_goes_to_a_person(functions):
    report = functions({2: COST.format(" + 1e-5")})
    assert outcome(report) == ([1, 0, 1, 1], "needs_review")
    assert "close to the right value" in said(report, "q2")


def test_a_helper_that_changes_its_arguments_wrongly_costs_its_caller_nothing(room):
    cells = [NUMPY, region(1, "def step(w):\n    w -= 1"), region(2, "w = np.ones(2)\nstep(w)")]
    checks = """
        @check("q1", points=1)
        def test_step(student):
            student["step"](w := np.ones(1))
            assert w[0] == 0

        @check("q2", points=1)
        def test_w(student):
            assert not student["w"].any()
    """
    report = room.marker(assignment_of(cells, checks))({1: "def step(w):\n    w += 1"})
    assert outcome(report) == ([0, 1], "graded")


def test_a_helper_that_does_not_print_costs_its_caller_nothing(room):
    cells = [region(1, "def show(n):\n    print(n)\n    return n"), region(2, "shown = show(7)")]
    checks = """
        @check("q1", points=1)
        def test_show(student):
            assert student["show"](1) == 1

        @check("q2", points=1)
        def test_shown(student):
            expect(student.printed).states(7)
    """
    report = room.marker(assignment_of(cells, checks))({1: "def show(n):\n    return 0"})
    assert outcome(report) == ([0, 1], "graded")


def test_a_method_that_uses_a_faulty_one_of_its_class_keeps_its_marks(room):
    def method(name, number, body):
        return f"    def {name}(self):\n" + "\n".join(
            f"        {line}" for line in region(number, body).split("\n")
        )

    source = "\n".join(
        ["class M:", method("a", 1, "return 1"), method("b", 2, "return self.a() + 1")]
    )
    checks = """
        @check("q1", points=1)
        def test_a(student):
            assert student["M"]().a() == 1

        @check("q2", points=1)
        def test_b(student):
            assert student["M"]().b() == 2
    """
    mark = room.marker(assignment_of([source], checks))
    assert outcome(mark({1: "return 5"})) == ([0, 1], "graded")
    assert outcome(mark({2: "return 5"})) == ([1, 0], "graded")


@pytest.mark.parametrize(
    "keep", ["kept.append(x)", "open('log', 'a').write(str(x)); kept = open('log').read()"]
)
def test_a_function_cannot_show_the_inputs_of_a_hidden_check(room, keep):
    checks = {
        "test_hidden.py": '@check("q1", points=1)\ndef test_a(student): student["f"](777.125)',
        "test_public.py": '@check("q2", points=1)\ndef test_b(student): student["f"](1)',
    }
    mark = room.marker(assignment_of([region(1, "f = abs"), region(2, "b = 1")], checks))
    answer = f"def f(x, kept=[]):\n    {keep}\n    raise ValueError(kept)"
    report = mark({1: answer})
    assert "ValueError" in said(report, "q2")
    assert "777" not in msgspec.json.encode(report).decode()
