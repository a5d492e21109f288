"""A point is given or taken only on evidence, and one slip costs once."""

import dataclasses

import msgspec
import pytest
from room import assignment_of, marks, region, said

from grader.notebook.file import Cell

NUMPY = "import numpy as np\nimport pandas as pd"


def compare(*names):
    """A check of one point for each name, in the order of the questions."""
    return "\n".join(
        f'@check("q{number}", points=1)\ndef test_{name}(student, solution):\n'
        f'    expect(student["{name}"]).close_to(solution["{name}"])'
        for number, name in enumerate(names, 1)
    )


def outcome(report):
    return marks(report), report.status


def then(*sources):
    return lambda cells: [*cells, *(Cell("code", source) for source in sources)]


def with_settings(assignment, **changes):
    return dataclasses.replace(
        assignment, settings=msgspec.structs.replace(assignment.settings, **changes)
    )


# What was not seen


@pytest.mark.parametrize("rows", [1000, 200_000])
def test_an_edit_in_place_through_a_helper_is_seen_at_any_size(room, rows):
    given = f"{NUMPY}\nx = np.arange({rows}.0)\ndef centre():\n    x[:] -= x.mean()"
    mark = room.marker(assignment_of([given, region(1, "x = x - x.mean()")], compare("x")))
    assert outcome(mark({1: "centre()"})) == ([1], "graded")


@pytest.mark.slow
def test_a_million_rows_with_text_may_be_built_in_many_cells(room):
    steps = [
        "t = pd.DataFrame({'a': np.arange(1e6)})",
        "t['name'] = ['ab', 'c', None, 'def'] * 250_000",
        *(f"t['c{n}'] = t['a'] * {n}" for n in range(4)),
    ]
    mark = room.marker(assignment_of([NUMPY, region(1, "\n".join(steps))], compare("t")))
    assert outcome(mark({1: ""}, then(*steps))) == ([1], "graded")
    assert outcome(mark({1: "\n".join([*steps, "t.loc[999_999, 'name'] = 'x'"])})) == (
        [0],
        "graded",
    )


@pytest.mark.parametrize(
    "answer",
    [
        "x = np.broadcast_to(0.0, (10**6, 10**6))",
        "x = []; x.append(x)",
        "x = 1; print('a' * 2_000_000)",
    ],
)
def test_what_was_not_seen_whole_waits_for_a_person(room, answer):
    checks = """
        @check("q1", points=1)
        def test_x(student):
            assert student["x"] is not None and "error" not in student.printed
    """
    report = room.marker(assignment_of([NUMPY, region(1, "x = 1")], checks))({1: answer})
    assert outcome(report) == ([0], "needs_review")
    assert report.questions[0].checks[0].outcome == "pending"


FITTING = f"""{NUMPY}
import copy
from sklearn.linear_model import SGDRegressor
train, test = np.random.default_rng(0).normal(size=(2, 20, 2))
y = np.arange(20)
model = SGDRegressor(max_iter=5, tol=None)"""


@pytest.mark.parametrize(
    ("answer", "score", "status"),
    [
        ("model.partial_fit(test, y)", 0, "graded"),
        ("model.fit(train, y).partial_fit(test, y)", 0, "graded"),
        (
            "for _ in 'ab': model.partial_fit(train[:9], y[:9]).partial_fit(train[9:], y[9:])",
            1,
            "graded",
        ),
        ("model.fit(train.astype('f4'), y)", 1, "graded"),
        ("model = copy.deepcopy(model.fit(test, y))", 0, "needs_review"),
    ],
)
def test_a_fit_is_judged_on_its_record_or_by_a_person(room, answer, score, status):
    checks = """
        @check("q1", points=1)
        def test_model(student, solution):
            expect(student["model"]).fitted_on(solution["train"])
    """
    mark = room.marker(assignment_of([FITTING, region(1, "model.fit(train, y)")], checks))
    assert outcome(mark({1: answer})) == ([score], status)


def test_no_record_does_not_show_that_nothing_was_fitted_on_the_test_set(room):
    checks = """
        @check("q1", points=1)
        def test_honest(student, solution):
            expect(student.fits).never_fitted_on(solution["test"])
    """
    mark = room.marker(assignment_of([FITTING, region(1, "model.fit(train, y)")], checks))
    broken = "import grader.runtime.libraries.sklearn.fitlog as log\nlog.setting_of = None\n"
    for answer in ("w = np.linalg.lstsq(test, y)", broken + "model.fit(test, y)"):
        assert outcome(mark({1: answer})) == ([0], "needs_review")


def test_a_method_that_only_some_settings_offer_is_recorded_too(room):
    checks = """
        @check("q1", points=1)
        def test_used(student, solution):
            expect(student.fits).applied_to(solution["test"])
    """
    answer = "from sklearn.linear_model import SGDClassifier\n"
    answer += "SGDClassifier('log_loss').fit(train, y % 2).predict_proba(test)"
    assert room.marker(assignment_of([FITTING, region(1, answer)], checks))().score == 1


# The rest of a check


@pytest.fixture(scope="module")
def slips(room):
    checks = """
        @check("q1", points=6)
        def test_a(student):
            expect(student["a"]).close_to(0.25)

        @check("q2", points=6)
        def test_b(student):
            expect(student["b"]).close_to(0.5)
            expect(student["w"]).close_to(3.0)

        @check("q3", points=6)
        def test_c(student):
            if student["c"] > 1:
                raise Wrong("In percent.", credit=0.5, slip="percent")
            expect(student["v"]).close_to(3.0)
    """
    cells = [region(1, "a = 0.25"), region(2, "b, w = 0.5, 3.0"), region(3, "c, v = 0.5, 3.0")]
    return room.marker(assignment_of(cells, checks))


@pytest.mark.parametrize(
    ("regions", "scores", "status"),
    [
        ({1: "a = 25.0", 2: "b, w = 50.0, 3.0"}, [4, 6, 6], "graded"),
        ({1: "a = 25.0", 2: "b, w = 50.0, None"}, [4, 0, 6], "graded"),
        ({2: "b, w = 50.0, None"}, [6, 0, 6], "graded"),
        ({2: "b, w = 50.0, 7.0"}, [6, 0, 6], "needs_review"),
        ({1: "a = 25.0", 3: "c, v = 50.0, None"}, [4, 6, 0], "needs_review"),
        ({3: "c, v = 50.0, 3.0"}, [6, 6, 3], "graded"),
    ],
)
def test_a_slip_does_not_hide_the_rest_of_a_check(slips, regions, scores, status):
    assert outcome(slips(regions)) == (scores, status)


# Several answers


@pytest.fixture(scope="module")
def choice(room):
    return room.marker(assignment_of([region(1, "choice = 'bc'")], compare("choice")))


@pytest.mark.parametrize(
    ("first", "later", "status"),
    [
        ("", [f"choice = 'b{letter}'" for letter in "abcd"], "needs_review"),
        ("choice = 'a'", ["choice = 'bc'"], "needs_review"),
        ("", ["choice = 'bc'", "choice += 'd'"], "needs_review"),
        ("", [f"choice = '{n}'" for n in range(13)] + ["choice = 'bc'"], "needs_review"),
        ("", ["choice = 'bc'"], "graded"),
        ("choice = None", ["choice = 'bc'", "choice = 'bc'"], "graded"),
        ("choice = 'b'", ["start = choice", "choice = start + 'c'"], "graded"),
        ("choice = 'bc'", ["choice = 'a'"], "graded"),
    ],
)
def test_answers_that_disagree_go_to_a_person(choice, first, later, status):
    report = choice({1: first}, then(*later))
    assert report.status == status
    assert status != "graded" or report.score == 1


def test_equal_values_are_each_called_by_their_name(room):
    checks = """
        @check("q1", points=1)
        def test_line(student):
            expect((student["slope"], student["intercept"])).close_to((2, 7))
    """
    mark = room.marker(assignment_of([region(1, "slope, intercept = 2, 7")], checks))
    assert "`slope` and `intercept`" in said(mark({1: "slope = intercept = 0"}), "q1")


# Built-in credit

NORMALISE = assignment_of(
    [f"{NUMPY}\nv = np.array([3.0, 4, 12])", region(1, "unit = v / np.linalg.norm(v)")],
    compare("unit"),
)


@pytest.mark.parametrize(
    ("answer", "score"),
    [("unit = v", 0), ("unit = list(v.copy())", 0), ("unit = v / v.sum()", 0.67)],
)
def test_doing_nothing_earns_nothing(room, answer, score):
    assert outcome(room.marker(NORMALISE)({1: answer})) == ([score], "graded")


def test_built_in_credit_can_be_switched_off(room):
    report = room.marker(with_settings(NORMALISE, built_in_credit=False))({1: "unit = v / v.sum()"})
    assert report.score == 0 and "constant factor" in said(report, "q1")


# Functions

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


def test_the_code_of_a_stand_in_is_out_of_reach(functions):
    peek = """
        def cost(z):
            import gc, types
            functions = [f for f in gc.get_objects() if type(f) is types.FunctionType]
            if any(f.__name__ == "sigmoid" for f in functions):
                return None
            return -np.log(sigmoid(z)).mean()
    """
    assert marks(functions({1: "sigmoid = abs", 2: peek})) == [0, 1, 1, 1]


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


def test_a_stand_in_changes_its_arguments_as_the_real_one_would(room):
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


def test_what_a_stand_in_cannot_do_is_not_held_against_the_answer(room):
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
    assert [concern.question for concern in report.concerns] == ["q2"]


def test_a_method_that_uses_a_faulty_one_of_its_class_goes_to_a_person(room):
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
    assert [concern.question for concern in mark({1: "return 5"}).concerns] == ["q2"]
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


@pytest.mark.parametrize(
    ("path", "score"),
    [
        ("/content/drive/MyDrive/lab/test/labels.csv", 1),
        (r"C:\\Users\\me\\Test\\labels (1).csv", 1),
        ("/content/drive/MyDrive/lab/train/labels.csv", 0),
        ("/content/drive/MyDrive/labels.csv", None),
        ("/content/drive/MyDrive/test/notes.txt", None),
    ],
)
def test_a_data_file_is_found_by_its_folder_too(room, path, score):
    data = {"test/labels.csv": b"a", "train/labels.csv": b"b", "train/notes.txt": b"a"}
    cells = [region(1, "text = open('test/labels.csv').read()")]
    report = room.marker(assignment_of(cells, compare("text"), data))(
        {1: f"text = open('{path}').read()"}
    )
    assert outcome(report) == ([score or 0], "needs_review" if score is None else "graded")


@pytest.mark.parametrize(
    "slip", ["x = x[1:]\nlow = x.max()", "x -= 7\nlow = x.max()", "x[0] = 9\nlow = x.max()"]
)
def test_what_a_faulty_answer_does_to_the_data_is_not_charged_again(room, slip):
    cells = [
        f"{NUMPY}\nx = np.arange(1.0, 5)",
        region(1, "low = x.min()"),
        region(2, "total = x.sum()"),
    ]
    report = room.marker(assignment_of(cells, compare("low", "total")))({1: slip})
    assert outcome(report) == ([0, 1], "graded")
