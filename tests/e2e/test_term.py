"""Slip days and feedback notebooks, through the real commands."""

import shutil
import zipfile

import nbformat
import pytest
from tiny_course import answer, grader, grades, make_course

POLICY = '[deadline]\ndue = 2031-02-03 23:59:00\ntimezone = "UTC"\npercent_per_day = 20\n'


@pytest.mark.slow
def test_two_assignments_share_one_allowance(tmp_path):
    make_course(tmp_path, settings=POLICY)
    for part in ("solutions", "autograder_tests", "data"):
        shutil.copytree(tmp_path / part / "tiny", tmp_path / part / "next")
    home = tmp_path / "solutions/next"
    (home / "tiny.ipynb").rename(home / "next.ipynb")
    (home / "assignment.toml").write_text(
        f'title = "Next"\nseed = 1\n{POLICY.replace("-03", "-10")}'
    )
    (tmp_path / "course.toml").write_text("slip_days = 2")
    (tmp_path / "ada.ipynb").write_bytes(answer())

    def grade(name, day):
        (tmp_path / "times.csv").write_text(f"ID,Submitted at\nada,2031-02-{day} 12:00\n")
        arguments = [name, "ada.ipynb", "--roster", "times.csv", "--out", f"results/{name}"]
        done = grader("grade", *arguments, cwd=tmp_path)
        return done.stdout + done.stderr

    assert "Mean 5," in grade("tiny", "04")
    assert "ada (40% to 20%)" in grade("next", "12")
    assert "next: all final" in grader("gradebook", "results", cwd=tmp_path).stdout
    assert "results/next for ada (20% to 0%)" in grade("tiny", "03")
    assert grades(tmp_path / "results/next")["ada"]["score"] == "5"

    grader("export", "results/next", "--to", "feedback", "-o", "feedback.zip", cwd=tmp_path)
    with zipfile.ZipFile(tmp_path / "feedback.zip") as archive:
        assert archive.namelist() == ["ada.html", "ada.ipynb"]
        notebook = nbformat.reads(archive.read("ada.ipynb").decode(), 4)
    assert "2 slip days were spent on it" in notebook.cells[0].source
    assert "Above the mean" in notebook.cells[-2].outputs[0].text
    assert "Question 3: 1 of 1" in notebook.cells[-1].source
