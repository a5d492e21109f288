"""What an instructor is told when an assignment is wrong."""

import subprocess

import pytest
import tiny_course
from room import assignment_of, region

from grader.authoring.cases import load_cases
from grader.authoring.mutants import mutants_of
from grader.authoring.scaffold import make_assignment, make_course
from grader.authoring.verify import Verification
from grader.errors import GraderError
from grader.model.assignment import find_course, load_assignment
from grader.notebook.file import Cell, Notebook, write_notebook

CELLS = [region(1, "a = 1")]
CHECK = '@check("q1", points=1)\ndef test_a(student, solution):\n    {}\n'
SOUND = CHECK.format('expect(student["a"]).equals(solution["a"])')


@pytest.fixture
def course(tmp_path):
    return tiny_course.make_course(tmp_path)


@pytest.mark.parametrize(
    ("cells", "checks", "words"),
    [
        (CELLS, CHECK.format('student["b"]'), ["test_public.py, line 6", "no `b`"]),
        (CELLS, CHECK.format("assert False, 'No.'"), ["test_a fails the reference", "No."]),
        (CELLS, CHECK.format("a b"), ["test_public.py, line 6", "SyntaxError"]),
        (CELLS, "import nothing_like_this", ["test_public.py, line 4", "nothing_like_this"]),
        (CELLS, SOUND.replace("q1", "q7"), ["test_a", "no code region for q7"]),
        (CELLS, SOUND.replace("=1", "=-1"), ["test_public.py, line 4", "from 0 up"]),
        (CELLS, SOUND.replace("solution)", "answers)"), ["no fixture `answers`"]),
        (CELLS, "def test_a(): pass", ["test_a gives no points"]),
        (CELLS, "", ["has no checks"]),
        (CELLS, {"test_a.py": SOUND, "conftest.py": "1 / 0"}, ["conftest.py, line 4"]),
        (["\nb = 1 / 0", *CELLS], SOUND, ["trial.ipynb, cell 1, line 2", "ZeroDivisionError"]),
        (['open("x.csv")', *CELLS], SOUND, ["cell 1", "x.csv", "Put the file in data/trial"]),
        (["a = 1", region(1, "# later")], SOUND, ["cell 2", "is empty"]),
    ],
)
def test_a_fault_is_named_with_its_place(room, cells, checks, words):
    with pytest.raises(GraderError) as caught:
        room.marker(assignment_of(cells, checks))
    assert [each for each in words if each not in str(caught.value)] == []


@pytest.mark.parametrize(
    ("draw", "words"),
    [
        ("", "no `def draw"),
        ("def draw(rng, released, out):\n    1 / 0", "draw.py, line 2: ZeroDivisionError"),
        ("def draw(rng, released, out):\n    (out / 'y').touch()", "data/trial/y is missing"),
    ],
)
def test_a_fault_in_the_draw_is_named(room, draw, words):
    with pytest.raises(GraderError, match=words):
        room.marker(assignment_of(CELLS, SOUND, draw=draw or "pass"))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('title = "T"\nsead = 1', "unknown key `sead`. Did you mean `seed`?"),
        ('title = "T"\nseed = 1\n[limits]\nsecond = 5', "Did you mean `seconds`?"),
        ('title = "T"', "`seed` is missing"),
        ('title = "T"\nseed = "1"', "in `seed`"),
        ("title = T", "line 1"),
    ],
)
def test_a_fault_in_the_settings_names_the_key(course, text, words):
    (course / "solutions/tiny/assignment.toml").write_text(text)
    with pytest.raises(GraderError, match=r"solutions/tiny/assignment\.toml") as caught:
        load_assignment(course, "tiny")
    assert words in str(caught.value)


def test_settings_saved_on_windows_mean_the_same(course):
    clean, path = (
        load_assignment(course, "tiny").settings,
        course / "solutions/tiny/assignment.toml",
    )
    path.write_bytes(
        b"\xef\xbb\xbf" + path.read_bytes().replace(b"\r", b"").replace(b"\n", b"\r\n")
    )
    assert load_assignment(course, "Tiny").settings == clean


def test_an_unclosed_region_names_the_cell_and_the_repair(course):
    notebook = Notebook((Cell("code", ""), Cell("code", "# TODO (Question 2)\na = 1")))
    (course / "solutions/tiny/tiny.ipynb").write_bytes(write_notebook(notebook))
    with pytest.raises(GraderError, match=r"tiny\.ipynb, cell 2: .* Add `# /TODO \(Question 2\)`"):
        load_assignment(course, "tiny")


def test_the_course_is_found_from_below(course, monkeypatch):
    monkeypatch.chdir(course / "data/tiny")
    assert find_course() == course.resolve()
    with pytest.raises(GraderError, match="not a course"):
        find_course(course / "data")


def test_own_data_must_be_complete_and_nothing_else_is_taken(course, tmp_path_factory):
    own = tmp_path_factory.mktemp("own")
    (own / "answers.txt").write_text("private")
    with pytest.raises(GraderError, match=r"lacks values\.npy"):
        load_assignment(course, "tiny", own)
    (own / "values.npy").write_bytes(b"mine")
    assert load_assignment(course, "tiny", own).data == {"values.npy": b"mine"}


def write_cases(course, text):
    (course / "solutions/tiny/cases").mkdir(exist_ok=True)
    (course / "solutions/tiny/cases/all.toml").write_text(text)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('[a]\nregions.9 = ""', "no region 9"),
        ('[a]\nreplace = [["nowhere", ""]]', "no code cell holds `nowhere`"),
        ('[a]\nlike = "b"', "comes before"),
        ("[a]\nmark = {}", "Did you mean `marks`?"),
    ],
)
def test_a_fault_in_a_case_is_named(course, text, words):
    write_cases(course, text)
    with pytest.raises(GraderError, match=r"cases/all\.toml") as caught:
        load_cases(load_assignment(course, "tiny"))
    assert words in str(caught.value)


def results_of(room, assignment, with_kernels=False):
    with room.engine(assignment, trusted=True, renders=False) as engine:
        verification = Verification(assignment, engine)
        if not with_kernels:
            tried = [*verification.mutants, *verification.rewrites]
            verification.try_only({each.text for each in tried})
        return list(verification.results(2))


def faults(room, course, **options):
    results = results_of(room, load_assignment(course, "tiny"), **options)
    return "\n".join(f"{result.name}: {fault}" for result in results for fault in result.faults)


@pytest.mark.slow
def test_verify_passes_a_sound_rubric_and_runs_again_only_what_has_changed(
    room, course, monkeypatch
):
    write_cases(course, '[a]\nregions.1 = "centred = 1 / 0"\nmarks.q1 = 0\nsays = "ZeroDivision"')
    assignment = load_assignment(course, "tiny")
    first = results_of(room, assignment, with_kernels=True)
    assert [each for each in first if each.faults] == []
    with monkeypatch.context() as patch:
        patch.setattr(room.sandbox, "start", None)
        patch.setattr(subprocess, "Popen", None)
        assert set(results_of(room, assignment, with_kernels=True)) == set(first)
    write_cases(course, '[a]\nregions.1 = "centred = 1 / 0"\nmarks.q1 = 1')
    assert faults(room, course).startswith("solutions/tiny/cases/all.toml, [a]: q1 got 0, not 1")


@pytest.mark.slow
def test_verify_finds_each_kind_of_weakness(room, course):
    public = course / "autograder_tests/tiny/test_public.py"
    public.write_text(public.read_text().replace("expect(student.printed).states", "str"))
    write_cases(course, '[a]\nmarks.q1 = 1\nsays = "hello"\nstatus = "needs_review"')
    (course / "assignments/tiny").mkdir(parents=True)
    (course / "assignments/tiny/tiny.ipynb").write_bytes(tiny_course.answer())
    found = faults(room, course)
    for words in (
        "[a]: q1 got 2, not 1",
        'does not say "hello"',
        "status graded, not needs_review",
        "the starter gets 0: q3 got 1, not 0",
        "`centred > 0` to `centred <= 0`: It changes what cell 7 prints",
        "tiny.ipynb is out of date",
    ):
        assert words in found


@pytest.mark.slow
def test_verify_finds_a_check_that_takes_one_form_only(room, course):
    public = course / "autograder_tests/tiny/test_public.py"
    strict = 'assert type(student["centred"]) is not list\n    expect(student["centred"])'
    public.write_text(public.read_text().replace('expect(student["centred"])', strict))
    assert "`centred` as a list: q1 got 0, not 2" in faults(room, course)
    with (course / "solutions/tiny/assignment.toml").open("a") as settings:
        settings.write('wrong_rewrites = ["as a list"]')
    assert faults(room, course) == ""


@pytest.mark.slow
def test_verify_finds_a_slip_that_is_charged_twice(room, course):
    with (course / "autograder_tests/tiny/test_public.py").open("a") as public:
        public.write(
            '@check("q2", points=1)\ndef test_again(student):\n'
            '    assert abs(student.at("q1")["centred"].sum()) < 1e-6'
        )
    assert "One slip costs points in q1 and q2" in faults(room, course)


@pytest.mark.slow
def test_verify_finds_a_hidden_draw_with_the_same_answer(room, course):
    (course / "data/tiny/draw.py").write_text(
        "import numpy as np\n"
        "def draw(rng, released, out):\n"
        '    np.save(out / "values.npy", 2 * np.load(released / "values.npy"))'
    )
    found = faults(room, course)
    assert "q3 has the same answer" in found
    assert "q1 has the same answer" not in found


def test_mutants_stay_inside_regions_and_cover_each_kind():
    source = "given = 1\n" + region(1, "é = min(m[i, j] < 2, plot(lw=3))")
    mutants = mutants_of(Notebook((Cell("code", source),)))
    assert {m.notebook.cells[0].source.split("\n")[2] for m in mutants} == {
        "pass",
        "é = max(m[i, j] < 2, plot(lw=3))",
        "é = min(m[j, i] < 2, plot(lw=3))",
        "é = min(m[i, j] >= 2, plot(lw=3))",
        "é = min(m[i, j] < 3, plot(lw=3))",
    }
    assert all(m.notebook.cells[0].source.startswith("given = 1\n") for m in mutants)


def test_new_assignments_get_fresh_seeds_and_overwrite_nothing(tmp_path):
    (tmp_path / "README.md").write_text("Mine")
    make_course(tmp_path)
    make_assignment(tmp_path, "second")
    assert len({load_assignment(tmp_path, n).settings.seed for n in ("example", "second")}) == 2
    assert (tmp_path / "README.md").read_text() == "Mine"
    for name in ("Second", "../up", ""):
        with pytest.raises(GraderError):
            make_assignment(tmp_path, name)
    with pytest.raises(GraderError, match="a course already"):
        make_course(tmp_path)


@pytest.mark.slow
def test_thresholds_may_lie_above_the_reference(room):
    checks = CHECK.format('expect(student["a"]).reaches({0.5: 0.5, 2: 1})')
    assignment = assignment_of(CELLS, checks)
    mark = room.marker(assignment)
    assert [mark({1: f"a = {figure}"}).score for figure in (0, 1, 3)] == [0, 0.5, 1]
    results = results_of(room, assignment)
    assert [each.name for each in results if each.faults] == []
    assert "the reference gets its marks again, on all data" in [each.name for each in results]


def test_a_threshold_does_not_excuse_another_fault_of_the_reference(room):
    checks = CHECK.format('expect(student["a"]).reaches({0.5: 0.5, 2: 1})\n    assert False, "No."')
    with pytest.raises(GraderError, match="fails the reference"):
        room.marker(assignment_of(CELLS, checks))
