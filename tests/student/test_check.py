"""`grader check`, as a student and a CI job run it."""

import json
import shlex
import shutil
import subprocess
from xml.etree import ElementTree

import pytest
import tiny_course as tiny
import yaml
from released import public_checks_of, public_result_of, release_tiny
from room import assignment_of, region

from grader.notebook.file import write_notebook
from grader.notebook.regions import fill
from grader.render.feedback_notebook import feedback_notebook
from grader.render.public_result import render_text
from grader.student.own_work import find_notebook
from grader.student.public_checks import FILE, read_public_checks

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def released(room, tmp_path_factory):
    root = tmp_path_factory.mktemp("check")
    release_tiny(room, tiny.make_course(root / "course", written=True), root / "tiny")
    shutil.rmtree(root / "course")
    return root / "tiny"


@pytest.fixture
def folder(released, tmp_path):
    return shutil.copytree(released, tmp_path / "Übung 1")


@pytest.fixture
def check(room, released):
    return lambda notebook: public_result_of(room, read_public_checks(released), notebook)


def test_the_starter_fails_with_useful_words(check):
    public_result = check(tiny.starter(written=True))
    assert (public_result.status, public_result.report.score) == ("failed", 0)
    text = render_text(public_result)
    assert text.count("Not yet answered.") == 2
    assert "\nWarning: Question 2 has no answer yet.\n" in text
    assert "Question 4 has no answer yet." in text


def test_all_passed_says_what_was_not_checked(check):
    public_result = check(tiny.answer({2: "def spread(numbers):\n    return None"}, written=True))
    assert (public_result.status, public_result.warnings) == ("passed", ())
    assert render_text(public_result).splitlines()[-4:] == [
        "Score: 3 of 3",
        "Not checked here: 2 points that only the hidden checks can give (Question 2).",
        "Not checked here: 3 points that a person will mark (Question 4).",
        "Official grading also runs your notebook on a second data set.",
    ]


def test_the_root_cause_comes_first(check):
    text = render_text(check(tiny.answer({1: "centred = values - values.meen()"}, written=True)))
    assert text.splitlines()[2].startswith("Cell 3, line 2: AttributeError")
    assert "This cost marks in Question 1, Question 3." in text


def test_an_answer_that_rests_on_a_failed_one_says_so_and_keeps_its_error(room):
    cells = [region(1, "first = 1"), region(2, "second = first + 1")]
    checks = """
        @check("q1", points=2)
        def test_first(student):
            expect(student["first"]).equals(1, mistakes=[Mistake(5, "Five.", credit=1 / 2)])

        @check("q2", points=1)
        def test_second(student, own):
            expect(student["second"]).equals(own["first"] + 1)
    """
    assignment = assignment_of(cells, checks)
    for first, outcome in [
        ("first = 1", "failed"),
        ("first = 5", "blocked"),
        ("first = None", "blocked"),
    ]:
        notebook = fill(assignment.reference, {0: first, 1: "second = first.plus(1)"})
        public_result = public_result_of(
            room, public_checks_of(room, assignment), write_notebook(notebook)
        )
        (check,) = public_result.report.questions[1].checks
        assert check.outcome == outcome and "AttributeError" in check.seen
        assert ("rests on Question 1" in check.reason) == (outcome == "blocked")


def test_a_typed_in_answer_passes_with_a_warning(check):
    count = check(tiny.answer(written=True)).report.cells[6].outputs[0].text.split()[-1]
    public_result = check(tiny.answer({3: f"print({count})"}, written=True))
    assert public_result.status == "passed"
    assert [(w.question, "looks typed in" in w.reason) for w in public_result.warnings] == [
        ("q3", True)
    ]


def test_the_work_is_found_by_its_content_and_returned_feedback_is_not_it(check, folder):
    (folder / "my answers.json").write_bytes(tiny.answer(written=True))
    returned = feedback_notebook(check(tiny.answer(written=True)).report)
    (folder / "feedback.ipynb").write_bytes(returned)
    assert find_notebook(folder, read_public_checks(folder)) == folder / "my answers.json"
    public_result = check(returned)
    assert public_result.report.score is None
    assert "feedback notebook" in render_text(public_result)


def test_a_file_that_is_no_notebook_gets_no_score(check):
    public_result = check(b"%PDF-1.7")
    assert (public_result.status, public_result.report.score, public_result.points) == (
        "unreadable",
        None,
        8,
    )
    assert "The file is a PDF" in render_text(public_result)


def test_spawned_in_an_ascii_locale_with_a_helper_and_a_renamed_notebook(folder):
    (folder / "mine.py").write_text("def less(values):\n    return values - values.mean()\n")
    regions = {1: "import mine\ncentred = mine.less(values)", 3: 'print("größer ✓", 1)'}
    (folder / "Lösung.ipynb").write_bytes(tiny.answer(regions, written=True))
    env = {"GRADER_START": "spawn", "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    page = folder / "page.html"
    done = tiny.grader(
        "check", "--html", page, cwd=folder / "checks", env=env | {"PYTHONIOENCODING": "ascii"}
    )
    assert (done.returncode, done.stderr) == (1, "")
    assert r"Seen: gr\xf6\xdfer \u2713 1" in done.stdout
    assert "Score: 2 of 3" in done.stdout
    assert done.stdout.endswith("page.html\n")
    assert "größer ✓ 1" in page.read_text("utf-8")


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_a_push_gives_a_summary_annotations_and_junit(folder, tmp_path):
    (folder / "tiny.ipynb").write_bytes(tiny.answer({3: "x = 1\nprint(y)"}, written=True))
    for command in (
        "init --bare -b main ../remote.git",
        "init -b main",
        "add .",
        "-c user.name=s -c user.email=s@example.org -c commit.gpgsign=false commit -m work",
        "push ../remote.git main",
        "clone ../remote.git ../clone",
    ):
        subprocess.run(["git", *command.split()], cwd=folder, check=True, capture_output=True)
    clone, summary = tmp_path / "clone", tmp_path / "summary.md"
    assert list(clone.glob("checks/*.whl"))
    workflow = yaml.safe_load((clone / ".github/workflows/check.yml").read_bytes())
    *_, step, upload = workflow["jobs"]["check"]["steps"]
    env = {"GITHUB_STEP_SUMMARY": str(summary), "GITHUB_WORKSPACE": str(clone)}
    done = tiny.grader(*shlex.split(step["run"])[1:], cwd=clone, env=env)
    assert done.returncode == 1, done.stderr

    lines = (clone / "tiny.ipynb").read_text().split("\n")
    at = next(at for at, line in enumerate(lines, 1) if "print(y)" in line)
    stopped = f"::error file=tiny.ipynb,line={at},title=The notebook stopped%2C cell 7::Cell 7"
    assert stopped in done.stdout
    assert "Public checks: 2 of 3 points." in summary.read_text("utf-8")
    kept = clone / upload["with"]["path"]
    suite = ElementTree.parse(kept / "junit.xml").find("testsuite")
    assert [suite.get(key) for key in ("tests", "failures", "skipped")] == ["4", "1", "2"]
    assert "only the hidden checks can give" in (kept / "feedback.html").read_text("utf-8")


def test_json_from_another_folder_with_the_data_spoilt(folder, tmp_path):
    (folder / "values.npy").write_bytes(b"")
    (folder / "tiny.ipynb").write_bytes(tiny.answer(written=True))
    done = tiny.grader("check", folder / "tiny.ipynb", "--format", "json", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    keys = ("status", "score", "checked_points", "max_score")
    assert [result[key] for key in keys] == ["passed", 3, 3, 8]


def test_a_wrong_call_says_what_to_do(folder, tmp_path):
    (folder / FILE).write_bytes((folder / FILE).read_bytes()[:-9])
    for arguments, cwd, words in [
        ([], tmp_path, "No assignment was found"),
        (["--html", "tiny.ipynb"], folder, "would be overwritten"),
        (["--html", "."], folder, "is a folder. Name a file"),
        ([], folder, "is damaged"),
    ]:
        done = tiny.grader("check", *arguments, cwd=cwd)
        assert (done.returncode, done.stdout) == (2, "")
        assert words in done.stderr
