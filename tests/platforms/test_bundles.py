"""The bundles, run in a copy of each platform's layout. This Python stands in for an install."""

import json
import os
import runpy
import subprocess
import sys
import zipfile
import zlib

import numpy as np
import package_course
import pytest
import tiny_course as tiny
from released import files_in

from grader.authoring import packaging
from grader.files import write_files
from grader.model.report import Question
from grader.platforms import classroom50
from grader.student.public_checks import FILE

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="the platforms run Linux"),
]


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    return tiny.make_course(tmp_path_factory.mktemp("course"), written=True)


@pytest.fixture(scope="module")
def archive(course):
    done = tiny.grader("bundle", "gradescope", "tiny", cwd=course)
    assert done.returncode == 0, done.stderr
    return course / "tiny-gradescope.zip"


@pytest.fixture
def root(archive, tmp_path):
    return installed(archive, tmp_path)


def installed(archive, tmp_path):
    root = tmp_path / "autograder"
    with zipfile.ZipFile(archive) as opened:
        opened.extractall(root / "source")
        assert opened.getinfo("run_autograder").external_attr >> 16 & 0o111
    (root / "source/run_autograder").rename(root / "run_autograder")
    (root / "submission").mkdir()
    (root / "runtime/venv/bin").mkdir(parents=True)
    python = root / "runtime/venv/bin/python"
    python.write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
    python.chmod(0o755)
    return root


def autograde(root):
    subprocess.run(["bash", root / "run_autograder"], check=True, capture_output=True, timeout=600)
    return json.loads((root / "results/results.json").read_bytes())


def test_gradescope_gives_the_marks_of_grade_and_keeps_its_files(course, root, tmp_path):
    tries = f"""
import posix
for path, mode in [("source/kit.bin", posix.O_RDONLY), ("results/results.json", posix.O_WRONLY)]:
    try:
        posix.open({str(root)!r} + "/" + path, mode)
    except OSError:
        continue
    del values
"""
    values = np.load(course / "data/tiny/values.npy")
    regions = {1: tries + tiny.RIGHT[1], 3: f"print({(values > values.mean()).sum()})"}
    (root / "submission/work").mkdir()
    notebook = root / "submission/work/mine.ipynb"
    notebook.write_bytes(tiny.answer(regions, written=True))
    results = autograde(root)
    tiny.grader("grade", "tiny", notebook, "--out", tmp_path / "results", cwd=course)
    row = tiny.grades(tmp_path / "results")["mine"]
    scores = [test["score"] for test in results["tests"]]
    assert scores == [float(row[question]) for question in ("q1", "q2", "q3")] == [2, 2, 0]
    assert (results["score"], results["extra_data"]["status"]) == (4, "needs_review")
    # What shows at once tells nothing of the hidden checks or data.
    assert {test["visibility"] for test in results["tests"]} == {"after_published"}
    assert "Score: 3 of 3" in results["output"]
    assert "did not follow the data" in results["tests"][2]["output"]
    assert "did not follow the data" not in results["output"]


def test_gradescope_marks_a_set_of_files(tmp_path):
    course = package_course.make_course(tmp_path / "course")
    assert tiny.grader("bundle", "gradescope", "stats", cwd=course).returncode == 0
    root = installed(course / "stats-gradescope.zip", tmp_path)
    write_files(root / "submission", package_course.files({1: "return 1 / 0"}))
    results = autograde(root)
    assert [test["score"] for test in results["tests"]] == [0, 1, 1, 1, 1, 1]
    assert "tools/centre.py, line 4" in results["output"]


def test_gradescope_has_results_whatever_happens(root):
    (root / "submission/tiny.pdf").write_bytes(b"%PDF")
    assert "No notebook was handed in, only tiny.pdf" in autograde(root)["output"]
    (root / "runtime/venv/bin/python").unlink()
    results = autograde(root)
    assert (results["score"], results["extra_data"]["status"]) == (0, "error")
    assert results["output"].startswith("NOT GRADED")


def test_the_rehearsal_passes_in_a_sound_image(root):
    command = [sys.executable, "-I", "-m", "grader.platforms.gradescope", "rehearse", root]
    assert b"passes its checks" in subprocess.run(command, check=True, capture_output=True).stdout


def test_the_zip_is_not_put_where_students_get_it(course):
    out = "assignments/tiny/bundle.zip"
    done = tiny.grader("bundle", "gradescope", "tiny", "-o", out, cwd=course)
    assert (done.returncode, (course / out).exists()) == (2, False)
    assert "would go to students" in done.stderr


def in_classroom50(bundle, checkout):
    names = ("CLASSROOM", "ASSIGNMENT", "SUBMISSION_TAG", "COMMIT_URL", "RELEASE_URL")
    subprocess.run(
        [sys.executable, "-I", "-m", "grader.platforms.classroom50", bundle],
        cwd=checkout,
        env={**os.environ, **{name: name.lower() for name in names}},
        check=True,
    )
    return json.loads((checkout / "result.json").read_bytes())


def test_classroom50_has_public_checks_only(course, tmp_path):
    bundle, checkout = tmp_path / "bundle", tmp_path / "checkout"
    done = tiny.grader("bundle", "classroom50", "tiny", "-o", bundle, cwd=course)
    assert done.returncode == 0, done.stderr
    files = files_in(bundle)
    compile(files["autograder.py"], "autograder.py", "exec")
    everything = b"".join([zlib.decompress(files[FILE]), *files.values()])
    assert not [s for s in (b"test_spread", b"values.mean", b"918273645") if s in everything]

    checkout.mkdir()
    (checkout / "tiny.ipynb").write_bytes(tiny.answer({3: "print(-1)"}, written=True))
    result = in_classroom50(bundle, checkout)
    assert (result["score"], result["max-score"], result["review"]) == (2, 3, "commit_url")
    assert [(t["test-name"], t["passed"]) for t in result["tests"]] == [
        ("Question 1", True),
        ("Question 3", False),
    ]
    assert "only the hidden checks" in (checkout / "release-body.md").read_text("utf-8")


def test_classroom50_marks_a_set_of_files(tmp_path):
    bundle, checkout = tmp_path / "bundle", tmp_path / "checkout"
    course = package_course.make_course(tmp_path / "course")
    done = tiny.grader("bundle", "classroom50", "stats", "-o", bundle, cwd=course)
    assert done.returncode == 0, done.stderr
    write_files(checkout, package_course.files({2: "return numbers.max()"}))
    result = in_classroom50(bundle, checkout)
    assert (result["score"], result["max-score"]) == (5, 6)
    assert [t["test-name"] for t in result["tests"] if not t["passed"]] == ["Question 2"]


def test_classroom50_takes_large_data_from_the_checkout_if_it_is_unchanged(tmp_path):
    bundle, checkout = tmp_path / "bundle", tmp_path / "checkout"
    course = tiny.make_course(tmp_path / "course")
    (course / "data/tiny/noise.bin").write_bytes(np.random.default_rng(0).bytes(11 * 2**20))
    done = tiny.grader("bundle", "classroom50", "tiny", "-o", bundle, cwd=course)
    assert done.returncode == 0, done.stderr
    assert sum(map(len, files_in(bundle).values())) < 10 * 2**20
    write_files(checkout, files_in(course / "data/tiny") | {"tiny.ipynb": tiny.answer({})})
    assert in_classroom50(bundle, checkout)["score"] == 3
    (checkout / "noise.bin").write_bytes(b"other")
    with pytest.raises(subprocess.CalledProcessError):
        in_classroom50(bundle, checkout)


@pytest.mark.parametrize(
    ("uv_status", "pins"), [(0, "torch==2.5.1\n"), (1, "torch==2.5.1\n"), (0, "")]
)
def test_pytorchs_cpu_build_is_installed_first(tmp_path, monkeypatch, uv_status, pins):
    files = {"requirements.txt": f"numpy==2.1\n{pins}".encode(), "checks/constraints.txt": b""}
    write_files(tmp_path, files | {"checks/install.py": packaging.form("install.py")})
    calls = []

    def call(command):
        calls.append(" ".join(map(str, command)))
        return uv_status if "--torch-backend" in command else 0

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(subprocess, "call", call)
    with pytest.raises(SystemExit) as ended:
        runpy.run_path("checks/install.py")
    assert (ended.value.code, len(calls)) == (0, 3 if pins else 1)
    assert not pins or calls[1].endswith("--torch-backend cpu torch==2.5.1")
    assert "-r requirements.txt" in calls[-1]


@pytest.mark.parametrize(
    ("score", "points", "whole"),
    [(1.5, 3, (2, 3)), (2.75, 3, (2, 3)), (0.5, 0.5, (1, 1)), (0.25, 0.5, (0, 1))],
)
def test_classroom50_gets_whole_numbers(score, points, whole):
    test = classroom50._test(Question("q1", "Question 1", points, score))
    assert (test["score"], test["max-score"]) == whole
