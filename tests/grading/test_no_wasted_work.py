"""Reruns, resuming, and sharing out the end of a class."""

import dataclasses
import signal
import subprocess
import sys
import threading
import time

import pytest
import tiny_course
from msgspec.structs import replace
from running import linux_only
from tiny_course import answer, grades, notebook

from grader.grading.batch import grade_class
from grader.grading.parallel import in_parallel
from grader.grading.pipeline import grade_submission
from grader.intake import gather, wanted_for
from grader.model.assignment import load_assignment
from grader.model.submission import submission_of
from grader.notebook.alignment import align
from grader.notebook.file import read_notebook
from grader.notebook.regions import fill
from grader.results.folder import Results
from grader.sandbox.file_run import FileRun
from grader.student.starter import starter_with_feedback


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    return tiny_course.make_course(tmp_path_factory.mktemp("course"))


@pytest.fixture
def engine(course, room):
    with room.engine(load_assignment(course, "tiny")) as opened:
        yield opened


@pytest.fixture
def started(engine, monkeypatch):
    """The job of each run that is started, and how many steps it is spared."""
    runs, start = [], FileRun._start

    def noting(run, count):
        process, checkpoint = start(run, count)
        runs.append((run._job, len(checkpoint.steps) if checkpoint else 0))
        return process, checkpoint

    monkeypatch.setattr(FileRun, "_start", noting)
    return runs


def executed(engine, folder, out):
    ran = []

    def grade(submission):
        ran.append(submission.student.id)
        return grade_submission(engine, submission)

    everyone = gather(
        [folder], wanted_for("tiny", read_notebook(tiny_course.starter()))
    ).submissions
    with Results(out).writing("tiny") as writer:
        list(grade_class(engine, everyone, grade, writer, 1))
    return ran


def test_a_rerun_executes_only_what_changed(engine, tmp_path):
    folder, out = tmp_path / "class", tmp_path / "out"
    folder.mkdir()
    for name in ("ada", "bo", "cy"):
        (folder / f"{name}.ipynb").write_bytes(answer(after=[f"name = {name!r}"]))
    assert executed(engine, folder, out) == ["ada", "bo", "cy"]
    assert executed(engine, folder, out) == []

    (folder / "di.ipynb").write_bytes((folder / "ada.ipynb").read_bytes())
    (folder / "bo.ipynb").write_bytes(answer({2: "spread = max"}))
    (out / "reports/cy.json").write_text("{")
    assert executed(engine, folder, out) == ["bo"]
    scores = {name: row["score"] for name, row in grades(out).items()}
    assert scores == {"ada": "5", "bo": "3", "cy": "5", "di": "5"}
    assert tiny_course.report(out, "di")["source"].endswith("di.ipynb")

    (folder / "ed.ipynb").write_bytes(answer({1: "import not_installed_yet"}))
    assert executed(engine, folder, out) == executed(engine, folder, out) == ["ed"]

    another_rubric = dataclasses.replace(
        engine, assignment=replace(engine.assignment, digest="another")
    )
    assert executed(another_rubric, folder, out)[:3] == ["ada", "bo", "cy"]


@pytest.mark.parametrize(("regions", "runs"), [({}, 2), ({1: "", 2: "", 3: ""}, 1)])
def test_the_hidden_data_is_used_only_if_there_is_a_mark_to_lose(engine, started, regions, runs):
    grade_submission(engine, submission_of("ada", notebook(regions)))
    assert len(started) == runs


@pytest.mark.parametrize(
    ("regions", "score"),
    [({}, 5), ({3: "print(198)"}, 4), ({2: "import os\nos._exit(1)"}, 3)],
    ids=["right", "typed in", "ends Python"],
)
def test_an_idle_core_begins_the_hidden_data_and_the_report_is_the_same(
    engine, monkeypatch, regions, score
):
    def report(name):
        return grade_submission(engine, submission_of(name, notebook(regions)))

    alone, start = report("ada"), FileRun._start
    hidden_has_begun = threading.Event()

    def released_waits(run, count):
        if run._job.data == engine.hidden.job.data:
            hidden_has_begun.set()
        assert hidden_has_begun.wait(60)
        return start(run, count)

    monkeypatch.setattr(FileRun, "_start", released_waits)
    (shared,) = in_parallel(report, ["ada"], 2, engine.idle.serve)
    assert shared.score == score
    assert (shared.questions, shared.cells) == (alone.questions, alone.cells)


@linux_only
@pytest.mark.parametrize("released", [True, False])
def test_every_run_is_spared_the_given_code(engine, started, released, monkeypatch):
    from_the_top, start = [], engine.sandbox.start

    def noting(job, forking=False):
        from_the_top.append(forking)
        return start(job, forking)

    monkeypatch.setattr(engine.sandbox, "start", noting)
    starter = starter_with_feedback(engine.assignment) if released else engine.assignment.starter
    own = fill(starter, {0: "centred = 1 / 0", 1: "spread = max", 2: tiny_course.RIGHT[3]})
    report = grade_submission(engine, submission_of("ada", own))
    first_answer = align(own, engine.assignment.starter).spans[0].steps[0]
    spared = [count for job, count in started if job.watched]
    assert len(spared) == 4 and spared[0] == spared[2] == first_answer
    assert sum(from_the_top) == 2  # Once for each data set, though there are experiments on both.
    assert spared[1] > first_answer  # They are spared the reference's first answer too.
    assert all(count for _, count in started)  # The reference too, for its function.
    alone = grade_submission(dataclasses.replace(engine, given={}), submission_of("ada", own))
    assert (report.questions, report.cells) == (alone.questions, alone.cells)


def test_a_slow_item_holds_up_no_other_and_few_are_taken_ahead():
    taken, released = [], threading.Event()

    def work(number):
        assert number or released.wait(60)
        return number

    results = in_parallel(work, (taken.append(n) or n for n in range(50)), 2)
    for count in range(1, 50):
        assert next(results) != 0
        assert len(taken) <= count + 4
    released.set()
    assert list(results) == [0]


@linux_only
@pytest.mark.slow
def test_a_run_goes_on_after_a_kill_and_after_ctrl_c(course, tmp_path):
    folder, out, log, gate = (tmp_path / name for name in ("class", "out", "log", "gate"))
    folder.mkdir()
    log.touch()
    gate.touch()
    names = ["a", "b", "c", "d"]
    for name in names:
        cell = f"""
import posix, time
posix.write(posix.open({str(log)!r}, posix.O_WRONLY | posix.O_APPEND), b"{name}")
for _ in range(1200):
    if b"{name}" in posix.read(gate := posix.open({str(gate)!r}, 0), 9):
        break
    posix.close(gate)
    time.sleep(0.05)"""
        (folder / f"{name}.ipynb").write_bytes(answer(after=[cell]))
    command = ["grade", "tiny", folder, "--out", out, "--jobs", 1, "--no-sandbox"]

    for let_through, held, number in (("a", "b", signal.SIGKILL), ("bc", "d", signal.SIGINT)):
        gate.write_text(let_through)
        with subprocess.Popen(
            [sys.executable, "-m", "grader", *map(str, command)],
            cwd=course,
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as process:
            deadline = time.monotonic() + 120
            while not (
                held in log.read_text() and (out / f"feedback/{let_through[-1]}.html").exists()
            ):
                assert process.poll() is None, process.stderr.read()
                if time.monotonic() > deadline:
                    process.kill()
                    pytest.fail(f"{held} was never begun")
                time.sleep(0.02)
            process.send_signal(number)
            said = process.communicate(timeout=30)[1]
        assert (
            sorted(path.stem for path in out.glob("reports/*.json")) == names[: names.index(held)]
        )
    assert process.returncode == 130 and "run the same command again" in said
    assert list(grades(out)) == ["a", "b", "c"]

    gate.write_text("d")
    assert tiny_course.grader(*command, cwd=course).returncode == 0
    assert {name: row["score"] for name, row in grades(out).items()} == dict.fromkeys(names, "5")
    assert log.read_text() == "aab" + "bbccd" + "dd"

    again = [sys.executable, "-X", "importtime", "-m", "grader", *map(str, command)]
    said = subprocess.run(again, cwd=course, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in said.splitlines()}
    assert "grader.grading.batch" in imported
    assert imported.isdisjoint({"grader.sandbox.launch", "numpy", "pytest", "jinja2"})
