"""A point is given or taken only on evidence, and one slip costs once."""

import dataclasses

import msgspec
import pytest
from room import assignment_of, outcome, region, said, then

NUMPY = "import numpy as np\nimport pandas as pd"


def compare(*names):
    """A check of one point for each name, in the order of the questions."""
    return "\n".join(
        f'@check("q{number}", points=1)\ndef test_{name}(student, solution):\n'
        f'    expect(student["{name}"]).close_to(solution["{name}"])'
        for number, name in enumerate(names, 1)
    )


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


def test_a_check_that_only_chooses_among_faults_has_no_rest(room):
    checks = "".join(
        f'@check("q{number}", points=2)\ndef test_{name}(student):\n'
        f'    if student["{name}"] == 1:\n        return\n'
        f'    if student["{name}"] == 60:\n        raise Wrong("Minutes.", credit=0.5, slip="m")\n'
        '    raise Wrong("Not the time.")\n'
        for number, name in enumerate("ab", 1)
    )
    mark = room.marker(assignment_of([region(1, "a = 1"), region(2, "b = 1")], checks))
    assert outcome(mark({1: "a = 60", 2: "b = 60"})) == ([1, 2], "graded")


def test_a_factor_that_all_parts_of_a_result_share_is_named(room):
    cells = [NUMPY, region(1, "pair = 7.0, np.array([1.0, 3, 8])")]
    report = room.marker(assignment_of(cells, compare("pair")))({1: "pair = 21.0, [3, 9, 24]"})
    assert report.score == 0.67 and "constant factor" in said(report, "q1")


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


# Data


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
