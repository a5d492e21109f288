import io
import re
import shutil
import subprocess
import zipfile
import zlib
from importlib import metadata
from pathlib import Path

import numpy as np
import pytest
import tiny_course as tiny
import yaml
from released import files_in, public_checks_of, public_result_of, release_tiny
from room import assignment_of, region

from grader.authoring.release import stale_files
from grader.checks.view import Trace
from grader.errors import GraderError
from grader.files import write_files
from grader.grading.prepare import prepare
from grader.model.assignment import load_assignment
from grader.notebook.file import write_notebook
from grader.notebook.regions import fill
from grader.student.public_checks import FILE, read_public_checks


@pytest.fixture
def course(tmp_path):
    return tiny.make_course(tmp_path / "course", written=True)


def append(path, text):
    with path.open("a", encoding="utf-8") as file:
        file.write(text)


def stored(public_checks, name):
    recording = public_checks.prepared.reference_runs[0].recording
    return Trace(recording, None, students=False).value(name, len(recording.steps))


@pytest.mark.slow
def test_two_releases_are_the_same_bytes(room, course, tmp_path):
    # Another process, with other hashes and a cache of its own.
    env = {"GRADER_CACHE": str(tmp_path / "cache"), "PYTHONHASHSEED": "12345"}
    done = tiny.grader("release", "tiny", cwd=course, env=env)
    assert done.returncode == 0, done.stderr
    again = release_tiny(room, course, tmp_path / "again")
    assert files_in(course / "assignments/tiny") == files_in(again)


def test_no_file_holds_a_secret(room, course, tmp_path):
    out = release_tiny(room, course, tmp_path / "out")
    files = files_in(out)
    files[FILE] = zlib.decompress(files[FILE])
    with zipfile.ZipFile(next(out.glob("checks/*.whl"))) as wheel:
        files |= {name: wheel.read(name) for name in wheel.namelist()}
    own = {f"grader/{name}" for name in ("grading/hidden_data.py", "marking/hidden_run.py")}
    assert not [
        name for name in files.keys() - own if "authoring/template/" in name or "hidden" in name
    ]
    prepared = prepare(load_assignment(course, "tiny"), room.sandbox, room.cache)
    secrets = [
        *(line.strip() for code in tiny.RIGHT.values() for line in code.split("\n")),
        *("To compare shapes", "918273645", "test_spread", "The spread of any", "rng.exponential"),
        *(prepared.digest, prepared.reference_runs[1].key),
    ]
    for secret in [*map(str.encode, secrets), prepared.reference_runs[1].files["values.npy"][-64:]]:
        assert not [name for name, content in files.items() if secret in content], secret
    public = read_public_checks(out).prepared
    assert (public.seed, public.has_reference, public.points) == (0, False, 8)
    assert "spread" not in public.watched
    reference_run = public.reference_runs[0]
    assert not any(
        [
            *reference_run.calls,
            *reference_run.recording.outputs,
        ]
    )
    assert reference_run.key not in {each.key for each in prepared.reference_runs}


def test_the_wheel_installs_and_the_pins_are_this_machines(room, course, tmp_path):
    reference = tiny.notebook(before=["import hypothesis"], written=True)
    (course / "solutions/tiny/tiny.ipynb").write_bytes(write_notebook(reference))
    out = release_tiny(room, course, tmp_path / "out")
    text = (out / "requirements.txt").read_text()
    pins = dict(re.findall(r"(\S+)[<=]=(\S+)", text + (out / "checks/constraints.txt").read_text()))
    assert {"numpy", "scikit-learn", "joblib", "hypothesis"} <= pins.keys()
    assert f"scikit-learn=={metadata.version('scikit-learn')}" in text
    assert all(metadata.version(name) == version for name, version in pins.items())
    wheel = out / re.search(r"\S+\.whl", text)[0]
    zipfile.ZipFile(io.BytesIO(wheel.read_bytes())).extractall(tmp_path / "site")
    (installed,) = metadata.distributions(path=[str(tmp_path / "site")])
    assert installed.entry_points["grader"].value == "grader.cli:main"
    assert {file.as_posix() for file in installed.files} == files_in(tmp_path / "site").keys()
    assert (tmp_path / "site/grader/render/templates/public_result.html").exists()


@pytest.mark.parametrize(
    ("file", "text", "words"),
    [
        ("autograder_tests/tiny/test_public.py", "# centred=values-values.mean()", "Question 1"),
        ("data/tiny/notes.txt", "return np.max(numbers) - np.min(numbers)", "Question 2"),
        ("data/tiny/README.md", "Drawn with 918_273_645.", "holds the hidden seed"),
        ("data/tiny/old.txt", tiny.HIDDEN, "the hidden check `test_spread`"),
    ],
)
def test_a_leak_stops_the_release(room, course, tmp_path, file, text, words):
    append(course / file, text)
    with pytest.raises(GraderError, match=words) as refusal:
        release_tiny(room, course, tmp_path / "out")
    assert file in str(refusal.value)
    assert not (tmp_path / "out").exists()


def test_an_answer_left_in_the_starter_goes_out_only_on_purpose(room, course, tmp_path):
    path, scratch = course / "solutions/tiny/tiny.ipynb", [tiny.RIGHT[1]]
    path.write_bytes(tiny.answer(after=scratch, written=True))
    with pytest.raises(GraderError, match="cell 9, outside the answer regions"):
        release_tiny(room, course, tmp_path / "out")
    allowed = {1: f"{tiny.RIGHT[1]}  # not secret"}
    path.write_bytes(tiny.answer(allowed, after=scratch, written=True))
    assert (release_tiny(room, course, tmp_path / "out") / "tiny.ipynb").exists()


def test_a_public_check_cannot_lean_on_a_hidden_file(room, course, tmp_path):
    (course / "autograder_tests/tiny/hidden_limit.txt").write_text("1")
    reads = '\nopen(__file__.replace("test_public.py", "hidden_limit.txt")).close()\n'
    append(course / "autograder_tests/tiny/test_public.py", reads)
    with pytest.raises(GraderError, match="must work without the hidden files"):
        release_tiny(room, course, tmp_path / "out")


def test_a_new_release_drops_what_is_no_longer_public(room, course):
    out, checks = course / "assignments/tiny", course / "autograder_tests/tiny"
    (course / "data/tiny/extra.csv").write_text("1,2\n")
    (course / "data/tiny/README.md").write_text("## The data\n\nSynthetic.\n")
    release_tiny(room, course, out)
    assert (out / "README.md").read_text().endswith("Synthetic.\n")
    (out / "mine.txt").write_text("kept")

    def stale():
        assignment = load_assignment(course, "tiny")
        return stale_files(assignment, public_checks_of(room, assignment))

    assert stale() == []
    (course / "data/tiny/extra.csv").unlink()
    (checks / "test_written.py").rename(checks / "test_hidden_written.py")
    append(checks / "test_public.py", "# New.\n")
    assert stale() == ["assignments/tiny/checks/test_public.py", f"assignments/tiny/{FILE}"]
    release_tiny(room, course, out)
    assert stale() == []
    assert not {"extra.csv", "checks/test_written.py"} & files_in(out).keys()
    assert (out / "mine.txt").exists()


NEEDS_FILES = """
import sqlite3
from pathlib import Path
from grader import check
from .tools import limit

HERE = Path(__file__).parent

@check("q1", points=1)
def test_files(student):
    assert [path.read_text() for path in HERE.glob("samples/*.txt")] == ["seen"] and limit()
    sqlite3.connect(f"file:{HERE / 'native.db'}?mode=ro", uri=True).close()
    if student["centred"] is None:
        from .advice import WORDS
        raise AssertionError(WORDS)
"""
TOOLS = """
from pathlib import Path

def limit():
    return (Path(__file__).parent / "limit.txt").read_text()

def answers():
    return (Path(__file__).parent / "answers.csv").read_text()
"""


def test_only_what_the_public_checks_need_goes_out(room, course, tmp_path):
    needed = {"test_files.py": NEEDS_FILES, "tools.py": TOOLS, "advice.py": "WORDS = 'Set it.'"}
    needed |= {"limit.txt": "3", "samples/a.txt": "seen", "native.db": ""}
    private = {
        "answers.csv": "kept-from-students",
        "test_answers.txt": "kept-from-students",
        "model_answer.py": f"# kept-from-students\n{tiny.RIGHT[1]}",
    }
    files = {name: text.encode() for name, text in (needed | private).items()}
    write_files(course / "autograder_tests/tiny", files)
    out = files_in(release_tiny(room, course, tmp_path / "out"))
    assert {name for name in files if f"checks/{name}" in out} == needed.keys()
    assert b"kept-from-students" not in zlib.decompress(out[FILE])


def test_nothing_of_anyones_is_overwritten(room, course, tmp_path):
    worked = release_tiny(room, course, tmp_path / "worked")
    (worked / "tiny.ipynb").write_bytes(tiny.answer(written=True))
    (tmp_path / "other").mkdir()
    (tmp_path / "other/README.md").write_text("Mine.")
    before = files_in(tmp_path)
    for out, words in [
        (worked, "has been worked in"),
        (tmp_path / "other", "would be overwritten"),
        (course / "solutions/tiny", "the course's own files"),
        (course, "the course's own files"),
    ]:
        with pytest.raises(GraderError, match=words):
            release_tiny(room, course, out)
    assert files_in(tmp_path) == before


def test_a_value_read_only_from_the_student_is_released_as_its_form(room):
    cells = ["given = 3", region(1, "import numpy\nbest, row = 41 * given, numpy.arange(given)")]
    checks = """
        @check("q1", points=1)
        def test_best(student, solution):
            expect(student["best"] + student["row"].sum()).equals(42 * solution["given"])
    """
    assignment = assignment_of(cells, checks)
    public_checks = public_checks_of(room, assignment)
    assert (stored(public_checks, "given"), stored(public_checks, "best")) == (3, 0)
    assert np.array_equal(stored(public_checks, "row"), [0, 0, 0])
    assert (
        public_result_of(room, public_checks, write_notebook(assignment.reference)).status
        == "passed"
    )


def test_calls_to_the_reference_are_recorded_or_left_undecided(room):
    cells = [region(1, "def scale(x, by=2):\n    return by * x"), region(2, "point = 5")]
    public = """
        @check("q1", points=2)
        def test_scale(student, solution, rng):
            right = solution["scale"]
            thrice = Mistake(lambda x: right(x, 3), "Three times.", credit=1 / 2)
            expect(student["scale"]).agrees_with(right, rng.normal(size=3), mistakes=[thrice])

        @check("q2", points=1)
        def test_point(student, solution):
            assert solution["scale"](student["point"]) > 0
    """
    hidden = """
        @check("q1", points=4)
        def test_more(student, solution):
            expect(student["scale"]).agrees_with(solution["scale"], [1000])
    """
    assignment = assignment_of(cells, {"test_public.py": public, "test_hidden.py": hidden})
    public_checks = public_checks_of(room, assignment)
    assert len(public_checks.prepared.reference_runs[0].calls) == 3 + 3 + 1

    other = fill(assignment.reference, {0: "def scale(x):\n    return 3 * x", 1: "point = 6"})
    public_result = public_result_of(room, public_checks, write_notebook(other))
    assert public_result.report.questions[0].checks[0].reason == "Three times."
    assert (public_result.report.score, public_result.report.max_score, public_result.points) == (
        1,
        2,
        7,
    )
    waiting = [(each.question, each.why, each.points) for each in public_result.unchecked]
    assert waiting == [("q1", "hidden", 4), ("q2", "undecided", 1)]


def test_workflows_have_least_privilege_and_one_step_has_a_secret(room, course, tmp_path):
    out = release_tiny(room, course, tmp_path / "out")
    ours = Path(__file__).parents[2] / ".github/workflows"
    paths = [*out.glob(".github/workflows/*"), *ours.iterdir()]
    assert len(paths) == 2
    for path in paths:
        assert yaml.safe_load(path.read_bytes())["permissions"] == {"contents": "read"}
    assert [path.read_text().count("secrets.") for path in paths] == [1, 0]
    steps = yaml.safe_load(paths[0].read_bytes())["jobs"]["check"]["steps"]
    (trusted,) = (step for step in steps if "secrets." in str(step.get("env")))
    assert "grader submit" in trusted["run"] and "grader check" not in trusted["run"]
    job = yaml.safe_load((out / ".gitlab-ci.yml").read_bytes())["check"]
    assert f"--junit {job['artifacts']['reports']['junit']}" in job["script"][-1]
    if shutil.which("actionlint"):
        subprocess.run(["actionlint", *paths], check=True)
