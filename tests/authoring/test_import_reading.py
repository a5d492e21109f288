"""Reading nbgrader's and otter's notebooks, and writing their tests as checks. Nothing is run."""

import json
import re

import pytest
from other_tools import answer, block, code, graded, question, raw, saved, text, write

from grader.authoring.importing.importer import read_draft
from grader.authoring.importing.names import place_test
from grader.authoring.importing.translation import translations_of
from grader.errors import GraderError
from grader.notebook.regions import find_regions, regions_of, starter_of

SOLVED = "def double(x):\n    ### BEGIN SOLUTION\n    return 2 * x\n    ### END SOLUTION"


def read(tmp_path, *cells):
    return read_draft(write(tmp_path / "source/lab/lab.ipynb", *cells))


def starter(draft):
    return "\n".join(cell.source for cell in starter_of(draft.notebooks[0].reference).cells)


def test_nbgraders_secrets_stay_out_of_the_starter(tmp_path):
    scheme = "Why?\n=== BEGIN MARK SCHEME ===\nTwo for symmetry\n=== END MARK SCHEME ==="
    draft = read(
        tmp_path,
        answer(SOLVED),
        graded("assert double(1) == 2", hidden="assert double(77) == 154"),
        answer("whole = 'cell is secret'"),
        text(scheme),
        text("It is symmetric.", grade=True, solution=True, points=2),
    )
    assert "assert double(1) == 2" in starter(draft)
    for secret in ("2 * x", "77", "secret", "symmetr"):
        assert secret not in starter(draft)
    assert [remark.text for remark in draft.remarks] == ["Two for symmetry"]
    assert [(each.title, each.points) for each in draft.notebooks[0].manual] == [("Why?", 2)]


def test_a_courses_own_delimiters_are_read(tmp_path):
    (tmp_path / "nbgrader_config.py").write_text(
        'c.ClearHiddenTests.begin_test_delimeter = "SECRET FROM"\n'
        "c.ClearHiddenTests.end_test_delimeter = 'SECRET TO'\n"
    )
    draft = read(tmp_path, answer(SOLVED), graded("# SECRET FROM\nassert 77\n# SECRET TO"))
    assert "77" not in starter(draft)
    assert draft.notebooks[0].tests[0].hidden


def test_pasted_pictures_stay_and_subfolders_become_data(tmp_path):
    picture = text("![](attachment:a.png)") | {"attachments": {"a.png": {"image/png": "aGk="}}}
    for name in ("in/values.csv", ".ipynb_checkpoints/lab-checkpoint.ipynb"):
        (path := tmp_path / "source/lab" / name).parent.mkdir(parents=True)
        path.write_text("1")
    draft = read(tmp_path, picture, answer(SOLVED))
    assert draft.data == {"in/values.csv": b"1"}
    assert [each.name for each in draft.notebooks[0].reference.cells[0].attachments] == ["a.png"]


def test_otters_markers_become_regions_with_their_prompts(tmp_path):
    solution = (
        "np.random.seed(1) # SEED\na, b = 31, 32 #SOLUTION\nprint(33) # IGNORE\ndef f():\n"
        "    # BEGIN SOLUTION NO PROMPT\n    return 34\n    # END SOLUTION\n"
        '    """ # BEGIN PROMPT\n    y = ...\n    return y\n    """; # END PROMPT'
    )
    own_start = code("import otter\ngrader = otter.Notebook(\n    'lab.ipynb')\nimport math")
    draft = read(tmp_path, own_start, code("# IGNORE\n35"), *question("q1", solution))
    assert starter(draft).split("\n") == [
        "import math",
        "About q1.",
        "np.random.seed(1)",
        "# TODO (Question 1) | a, b = ...",
        "",
        "# /TODO (Question 1)",
        "def f():",
        "    # y = ...",
        "    # return y",
        "    # TODO (Question 1)",
        "    pass",
        "    # /TODO (Question 1)",
    ]
    assert {"# IGNORE\n35", "print(33) # IGNORE"} < {remark.text for remark in draft.remarks}


@pytest.mark.parametrize(
    ("total", "stated", "shares"),
    [
        ("", [None, None], [0.5, 0.5]),
        ("points: 5", [1, None, None], [1, 2, 2]),
        ("points: 5", [1, 1], [1, 1]),
        ("", [2, None], [2, 0]),
        ("", [0, None], [0, 1]),
        ("points: [3, 4]", [None, None], [3, 4]),
        ("points: {each: 2}", [None, None], [2, 2]),
    ],
)
def test_points_are_shared_as_otter_shares_them(tmp_path, total, stated, shares):
    config = '""" # BEGIN TEST CONFIG\npoints: {}\n""" # END TEST CONFIG\nx'
    tests = [saved(config.format(json.dumps(points)), "1") for points in stated]
    draft = read(tmp_path, *question("q1", "x = 1 # SOLUTION", *tests, config=total))
    assert [test.points for test in draft.notebooks[0].tests] == shares


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        ([code("x = 1")], "has no notebook with nbgrader's cell metadata"),
        ([answer("### BEGIN SOLUTION\nx = 1")], "cell 1: `### BEGIN SOLUTION` is never closed"),
        ([answer(SOLVED), code("# BEGIN SOLUTON\nx\n# END SOLUTION")], "cell 2: `# END SOLUTION`"),
        ([answer(SOLVED), code("# Begin Solution")], "cell 2: `# Begin Solution` has no partner"),
        ([answer(SOLVED), graded("1", points="many")], "cell 2 has 'many' as its points"),
        ([raw("# BEGIN QUESTION\nname: q1")] * 2, "cell 1: `# BEGIN QUESTION` is never closed"),
        ([raw("# BEGIN QUESTION\nname: [")], "cell 1 is not valid YAML"),
        ([raw("# BEGIN QUESTION")], "cell 1: give the question a name"),
        (block("TESTS"), "cell 1: `# BEGIN TESTS` needs `# BEGIN QUESTION`"),
        (question("q1", "# BEGIN SOLUTION\nx = 1"), "cell 4: `# BEGIN SOLUTION` is never closed"),
        (question("q1", "x = 1 # SOLUTION", code("x"), config="points: [1, 2]"), "lists 2 points"),
        (question("q1", "x = 1", code("x")), "marks no solution"),
    ],
)
def test_a_faulty_source_is_named(tmp_path, cells, words):
    with pytest.raises(GraderError, match=r"lab\.ipynb") as raised:
        read(tmp_path, *cells)
    assert words in str(raised.value)
    assert "grader import" not in str(raised.value)


def best_way(tmp_path, *cells):
    notebook = read(tmp_path, *cells).notebooks[0]
    assert all(place_test(test, notebook) for test in notebook.tests)
    return next(translations_of(notebook.tests[-1], notebook))


@pytest.mark.parametrize(
    ("test", "why"),
    [
        ("assert double(1) == 2", ""),
        ("try:\n    double(None)\nexcept TypeError as error:\n    assert str(error)", ""),
        ("import numpy as np\nnp.testing.assert_equal(double(1), 2)", ""),
        ("del double", "`del`"),
        ("factor = 3\nassert scaled(1) == 3", "it sets `factor`"),
        ("import numpy as np\nnp.random.seed(0)\ndouble(1)", "`.random`"),
        ("from unittest.mock import patch", "`unittest.mock.patch`"),
        ("assert _ == 2", "`_`"),
        ("%time double(1)", "`get_ipython`"),
    ],
)
def test_only_tests_tied_to_the_process_run_inside(tmp_path, test, why):
    given = code("factor = 2\ndef scaled(x):\n    return factor * x")
    way = best_way(tmp_path, given, answer(SOLVED), graded(test))
    assert why in way.inside_because
    assert bool(why) == bool(way.inside_because) == ("run_inside" in way.body)


def test_a_test_belongs_to_the_answer_that_it_uses(tmp_path):
    cells = [answer(SOLVED), answer("other = 1"), graded("assert other")]
    assert best_way(tmp_path, *cells, graded("assert double(1)")).test.question == "q1"


def test_a_test_that_needs_hidden_code_takes_it_along_and_is_hidden(tmp_path):
    cells = [answer(SOLVED), graded("", hidden="limit = 77"), graded("assert double(limit)")]
    way = best_way(tmp_path, *cells)
    assert "limit = 77" in way.body
    assert way.hidden


def test_text_that_spans_lines_is_not_indented(tmp_path):
    way = best_way(tmp_path, answer(SOLVED), graded('assert double("""a\nb""") == "a\\nba\\nb"'))
    exec(f"if True:\n{way.body}", scope := {"notebook": {"double": lambda x: 2 * x}})
    assert "double" in scope


def test_a_solution_that_looks_like_a_stub_is_kept(tmp_path):
    solution = "def f(x):\n    if x:\n        return None # SOLUTION\n    return 1"
    cells = read(tmp_path, *question("q1", solution)).notebooks[0].cells
    assert "        return None\n" in cells[-1].source


def test_what_nbgrader_withholds_is_no_data(tmp_path):
    (tmp_path / "nbgrader_config.py").write_text(
        "c = get_config()\nc.CourseDirectory.ignore = ['key*']\n"
        "c.CourseDirectory.ignore += ['staff']\nc.CourseDirectory.ignore.append('draft.ipynb')\n"
        "c.CourseDirectory.include = ['*.csv', '*.ipynb']\n"
    )
    folder = write(tmp_path / "source/lab/draft.ipynb", answer("secret = 1")).parent
    for name in ("key.csv", "in/key2.csv", "staff/marks.csv", "notes.md", "in/open.csv"):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text("1")
    write(folder / "lab.ipynb", answer(SOLVED))
    draft = read_draft(folder)
    assert list(draft.data) == ["in/open.csv"]
    assert [each.file for each in draft.notebooks] == ["lab.ipynb"]


def test_a_list_of_withheld_files_that_is_computed_is_not_guessed(tmp_path):
    (tmp_path / "nbgrader_config.py").write_text("c.CourseDirectory.ignore = secrets()")
    with pytest.raises(GraderError, match="not known what students may get"):
        read(tmp_path, answer(SOLVED))


def test_tests_above_a_misspelt_opening_stay_hidden(tmp_path):
    draft = read(tmp_path, answer(SOLVED), graded("# BEGIN HIDEN\nassert 77\n# END HIDDEN TESTS"))
    assert "77" not in starter(draft)
    assert draft.notebooks[0].tests[0].hidden


def otter(tmp_path, config, *cells):
    return read(tmp_path, raw(f"# ASSIGNMENT CONFIG\n{config}"), *cells)


def test_the_starter_has_the_students_seed(tmp_path):
    config = "seed: {variable: chance, autograder_value: 8642, student_value: 11}"
    given = code("chance = 8642\nnp.random.seed(8642) # SEED")
    draft = otter(tmp_path, config, given, *question("q1", "x = 1 # SOLUTION"))
    assert "chance = 11" in starter(draft)
    assert "8642" not in starter(draft)
    assert draft.before_each_cell == "chance = 8642"


@pytest.mark.parametrize(
    ("each", "by_tests", "by_hand"), [("null", 6, []), (0, 0, [6]), (2, 2, [4])]
)
def test_a_person_gives_only_the_points_that_tests_leave(tmp_path, each, by_tests, by_hand):
    test = saved(f'""" # BEGIN TEST CONFIG\npoints: {each}\n""" # END TEST CONFIG\nx', "1")
    draft = read(
        tmp_path, *question("q1", "x = 1 # SOLUTION", test, config="manual: true\npoints: 6")
    )
    assert draft.points == 6
    assert draft.notebooks[0].tests[0].points == by_tests
    assert [each.points for each in draft.notebooks[0].manual] == by_hand


def test_points_are_scaled_to_those_possible(tmp_path):
    cells = [
        c
        for n in (1, 3)
        for c in question(f"q{n}", "x = 1 # SOLUTION", code("x"), config=f"points: {n}")
    ]
    draft = otter(tmp_path, "generate: {points_possible: 100}", *cells)
    assert [test.points for test in draft.notebooks[0].tests] == [25, 75]
    assert draft.points == 100


def test_a_repeated_name_is_one_question_with_the_last_settings(tmp_path):
    first = question("q1", "x = 1 # SOLUTION", code("x"), config="points: 9")
    second = question("q1", "y = 1 # SOLUTION", code("y"), config="points: 4")
    namesake = question("Q1", "z = 1 # SOLUTION", code("z"))[:-1]  # Nor is it closed.
    tests = read(tmp_path, *first, *second, *namesake).notebooks[0].tests
    assert [(test.question, test.points) for test in tests] == [("q1", 2), ("q1", 2), ("q1_2", 1)]


@pytest.mark.parametrize(("grading", "printed"), [("1", ""), (None, "2\n")])
def test_a_cell_that_otter_skips_runs_only_for_students(
    tmp_path, monkeypatch, capsys, grading, printed
):
    skipped = code("x = 1\nx + 1") | {"metadata": {"tags": ["otter_ignore"]}}
    cell = read(tmp_path, skipped, *question("q1", "x = 1 # SOLUTION")).notebooks[0].cells[0]
    monkeypatch.setattr("os.environ", {"NOTEBOOK_GRADER": grading} if grading else {})
    monkeypatch.setattr("sys.displayhook", print)
    exec(cell.source, {})
    assert capsys.readouterr().out == printed


def test_otters_first_format_is_read(tmp_path):
    def asked(words, settings):
        return text(f"{words}\n\n```\nBEGIN QUESTION\n{settings}\n```")

    draft = read(
        tmp_path,
        text("```\nBEGIN ASSIGNMENT\ngenerate:\n  seed: 5\n```"),
        asked("**Question 1.**\nCount the oars.", "name: q1\npoints: 3"),
        code("oars = 88 # SOLUTION"),
        saved("## Test ##\noars > 0", "True"),
        saved("# HIDDEN TEST\noars", "88"),
        asked("Why so many?", "name: q2\nmanual: true\npoints: 2"),
        text("**SOLUTION:** Wind."),
        text("**SOLUTION** Tides, outside any question."),
        text("The end."),
    )
    assert not re.search("88|Wind|Tides|BEGIN", starter(draft))
    assert starter(draft).endswith("The end.")
    assert [(t.title, t.code, t.hidden, t.points) for t in draft.notebooks[0].tests] == [
        ("Question 1: Count the oars. (test 1)", "oars > 0", False, 1.5),
        ("Question 1: Count the oars. (test 2)", "oars", True, 1.5),
    ]
    assert (draft.points, "seed(5)" in draft.before_each_cell) == (5, True)


@pytest.mark.parametrize(
    ("test", "output", "line"),
    [
        ("bool(x > 0)", "True", "assert x > 0"),
        ("x == 1 and isinstance(x, int)", "np.True_", "assert x == 1 and isinstance(x, int)"),
        ("x", "True", 'assert shown(x) == "True"'),
        ("x + 1", "np.int64(2)", 'assert shown(x + 1) == "2"'),
    ],
)
def test_a_doctest_becomes_a_plain_assertion(tmp_path, test, output, line):
    way = best_way(tmp_path, *question("q1", "x = 1 # SOLUTION", saved(test, output)))
    assert way.body.split("\n")[-1].strip() == line


def test_a_test_is_titled_by_its_task(tmp_path):
    cells = text("### Part 2\nDouble a number."), answer(SOLVED), graded("assert 1", name="cell-9f")
    assert read(tmp_path, *cells).notebooks[0].tests[0].title == "Part 2: Double a number."


def test_a_folder_with_the_marks_of_both_tools_is_nbgraders(tmp_path):
    cells = text("```\nBEGIN QUESTION\nname: q1\n```"), answer(SOLVED), graded("1", points=5)
    assert read_draft(write(tmp_path / "lab/lab.ipynb", *cells).parent).points == 5


def test_a_question_named_q_has_a_region(tmp_path):
    notebook = read(tmp_path, *question("q", "x = 1 # SOLUTION", code("x"))).notebooks[0]
    assert regions_of(notebook.tests[0].question, find_regions(notebook.reference)) == (0,)
