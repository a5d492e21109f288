"""The package as others get it: from a wheel or a git URL, and used outside the checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest
import tiny_course
from running import linux_only
from tiny_course import grades

from grader.model.assignment import assignment_names, load_assignment
from grader.notebook.regions import find_regions

ROOT = Path(__file__).parents[2]


def run(*command, cwd=None):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built from the source distribution, so that neither can hold a solution unseen."""
    out = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", out, ROOT)
    return next(out.glob("*.whl"))


def installed(folder, what):
    """A new environment that borrows this one's libraries, but not its copy of the package."""
    venv.create(folder, symlinks=True)
    python = folder / "bin/python"
    site = Path(sysconfig.get_path("purelib", vars={"base": folder}))
    (site / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    options = ["--no-deps", "--no-build-isolation", "--ignore-installed", "--no-index"]
    run(python, "-m", "pip", "install", *options, what, cwd=folder)
    where = run(python, "-c", "import grader; print(grader.__file__)", cwd=folder)
    assert Path(where.strip()).is_relative_to(site)
    return folder / "bin/grader"


def test_no_distribution_holds_a_solution_a_hidden_check_or_a_seed(wheel, tmp_path):
    shutil.unpack_archive(next(wheel.parent.glob("*.tar.gz")), tmp_path)
    zipfile.ZipFile(wheel).extractall(tmp_path / "wheel")
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    everything = "\n".join(path.read_text("utf-8", "replace") for path in files)
    assert "def expect(" in everything
    for name in assignment_names(ROOT):
        assignment = load_assignment(ROOT, name)
        assert not [path for path in files if name in path.parts or path.stem == name]
        assert str(assignment.settings.seed) not in everything
        answers = [region.body for region in find_regions(assignment.reference)]
        checks = assignment.check_files
        hidden = [
            checks[file].decode() for file in checks if "hid" in file and file.endswith(".py")
        ]
        lines = [line.strip() for text in answers + hidden for line in text.splitlines()]
        assert not [line for line in lines if len(line) > 55 and line in everything]


@linux_only
def test_a_wheel_alone_makes_and_grades_a_course(wheel, tmp_path):
    grader, course = installed(tmp_path / "venv", wheel), tmp_path / "course"
    run(grader, "init", course, cwd=tmp_path)
    for command in ("release example", "verify", "demo"):
        run(grader, *command.split(), cwd=course)
    run(grader, "grade", "example", "demo/example/synthetic-submissions", "--out", "o", cwd=course)
    rows = grades(course / "o")
    assert [rows[name]["score"] for name in ("all-right", "no-square-root")] == ["10", "8.5"]


@linux_only
@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_an_install_from_a_git_url_grades_a_course(tmp_path):
    clone, names = tmp_path / "clone", ["-c", "user.name=t", "-c", "user.email=t@example.org"]
    shutil.copytree(ROOT / "grader", clone / "grader", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, clone)
    for command in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "A copy"]):
        run("git", *names, *command, cwd=clone)
    grader = installed(tmp_path / "venv", f"git+{clone.as_uri()}")
    course = tiny_course.make_course(tmp_path / "course")
    os.mkdir(tmp_path / "in")
    (tmp_path / "in/right.ipynb").write_bytes(tiny_course.answer())
    (tmp_path / "in/blank.ipynb").write_bytes(tiny_course.starter())
    run(grader, "grade", "tiny", "in", "--out", "out", "--course", course, cwd=tmp_path)
    scores = {name: row["score"] for name, row in grades(tmp_path / "out").items()}
    assert scores == {"right": "5", "blank": "0"}
