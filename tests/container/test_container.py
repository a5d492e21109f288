"""What `grader grade` asks of Podman, which a script stands in for."""

import csv
import json
import os
import sys
from pathlib import Path, PureWindowsPath

import package_course
import pytest
import tiny_course as tiny
from typer.testing import CliRunner

from grader.cli import app
from grader.cli.in_container import hand_over
from grader.container import program, run
from grader.errors import GraderError
from grader.model.assignment import load_assignment

# It notes each call, with the files of a build or of the course, and exits as it is told.
PODMAN = """
import json, os, pathlib, sys
here, verb = pathlib.Path(__file__).parent, sys.argv[1]
course = [a.split("source=")[1].split(",")[0] for a in sys.argv if "target=/private/course" in a]
files = {
    path.relative_to(folder).as_posix(): path.read_text("latin-1")
    for folder in (sys.argv[-1:] if verb == "build" else course)
    for path in pathlib.Path(folder).rglob("*") if path.is_file() and path.suffix != ".whl"
}
with open(here / "calls", "a") as log:
    print(json.dumps([sys.argv[1:], files]), file=log)
status = int(os.environ.get("STATUS_" + verb, 0))
if verb == "build" and not status:
    (here / sys.argv[3].split(":")[1]).touch()
sys.exit(not (here / sys.argv[3].split(":")[1]).exists() if verb == "image" else status)
"""


@pytest.fixture
def course(tmp_path, monkeypatch):
    """A machine that cannot confine, with the stand-in as its only program."""
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/podman").write_text(f"#!{sys.executable} -S\n{PODMAN}")
    (tmp_path / "bin/podman").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setattr(program, "confinement_on_offer", lambda: None)
    (tmp_path / "class").mkdir()
    (tmp_path / "class/ada.ipynb").write_bytes(tiny.answer())
    monkeypatch.chdir(tiny.make_course(tmp_path / "course"))
    return Path.cwd()


def grade(*arguments, submission="../class"):
    command = ["grade", "tiny", submission, "--out", "results", *arguments]
    return CliRunner().invoke(app, command, catch_exceptions=False)


def calls(verb):
    logged = map(json.loads, Path("../bin/calls").read_text().splitlines())
    return [(arguments, files) for arguments, files in logged if arguments[0] == verb]


def mounts(arguments):
    """Each source, and whether it can be written."""
    rows = csv.reader(each.removeprefix("--mount=") for each in arguments if "--mount=" in each)
    return {row[1].removeprefix("source="): "readonly" not in row for row in rows}


def test_the_class_is_graded_without_a_network_and_writes_only_results(course, tmp_path):
    odd = (tmp_path / "class").rename(tmp_path / 'a,readonly=false "b" $(c)')
    (tmp_path / "values.npy").write_text("mine")
    assert grade("--data", "..", "-j", "3", submission=str(odd)).exit_code == 0
    ((arguments, files),) = calls("run")
    assert {"--network=none", "--rm", "--jobs=3", "--out=results"} <= set(arguments)
    assert arguments[-3:] == ["--", "tiny", f"../{odd.name}"]
    writable = {source for source, can in mounts(arguments).items() if can}
    assert writable == {str(course / "results"), "notebook-grader-cache"}
    assert str(odd) in mounts(arguments)
    assert files["data/tiny/values.npy"] == "mine"
    assert {"data/tiny/draw.py", "autograder_tests/tiny/test_hidden.py"} <= files.keys()


@pytest.mark.slow
def test_the_image_has_the_courses_packages_and_is_built_once_for_them(course):
    (course / "data/tiny/tools.py").write_text("import hypothesis")
    grade(), grade()
    ((_, files),) = calls("build")
    assert "hypothesis==" in files["requirements.txt"]
    assert not [name for name, text in files.items() if "918273645" in text or "spread" in text]
    (course / "container-requirements.txt").write_text("xgboost\n")
    grade()
    assert calls("build")[1][1]["container-requirements.txt"] == "xgboost\n"


def test_a_set_of_files_loads_in_the_container_as_it_does_outside(tmp_path):
    outside = load_assignment(package_course.make_course(tmp_path / "outside"), "stats")
    run._copy_assignment(outside, tmp_path / "inside")
    inside = load_assignment(tmp_path / "inside", "stats")
    assert (inside.reference, inside.data) == (outside.reference, outside.data)


def test_a_students_link_is_not_followed(course, tmp_path):
    (tmp_path / "class/bo").symlink_to(course / "solutions")
    grade("../class/bo", submission="../class/ada.ipynb")
    ((arguments, _),) = calls("run")
    assert str(course / "solutions") not in mounts(arguments)
    assert arguments[-1] == "../class/bo"


def test_the_graders_status_is_passed_on(course, monkeypatch):
    monkeypatch.setenv("STATUS_run", "1")
    assert grade().exit_code == 1


@pytest.mark.parametrize(
    ("verb", "words"),
    [("info", "needs Podman or Docker"), ("build", "could not be built"), ("run", "status 125")],
)
def test_a_failure_of_the_program_is_named(course, monkeypatch, verb, words):
    monkeypatch.setenv(f"STATUS_{verb}", "125")
    with pytest.raises(GraderError, match=words):
        grade("--container")


def test_bad_calls_start_no_container(course):
    with pytest.raises(GraderError, match="cannot go with --no-sandbox"):
        grade("--container", "--no-sandbox")
    with pytest.raises(GraderError, match="nowhere does not exist"):
        grade(submission="nowhere")
    assert calls("build") == calls("run") == []


def test_a_drive_of_windows_becomes_a_folder():
    assert run._inside(PureWindowsPath(r"D:\ml\a b")) == "/private/host/D/ml/a b"


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give files away")
def test_results_go_to_the_folders_owner(tmp_path):
    (tmp_path / "reports").mkdir()
    (tmp_path / "reports/ada.json").touch()
    os.chown(tmp_path, 1234, 1235)
    hand_over(tmp_path)
    assert {(p.stat().st_uid, p.stat().st_gid) for p in tmp_path.rglob("*")} == {(1234, 1235)}
