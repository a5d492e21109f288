"""The tutorial, followed to the letter."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from tiny_course import grades

from grader.notebook.file import Cell, Notebook, write_notebook

TUTORIAL = (Path(__file__).parents[2] / "docs/tutorial.md").read_text(encoding="utf-8")
BLOCKS = re.findall(r"(?s)(?:<!-- (\S+) -->\n)?```(\w+)\n(.*?)```", TUTORIAL)


@pytest.mark.skipif(sys.platform != "linux", reason="`grader grade` needs confinement")
def test_the_commands_lead_to_a_graded_class(tmp_path):
    folder = tmp_path
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for file, language, text in BLOCKS:
        if file.endswith(".ipynb"):
            parts = (part.split("\n", 1) for part in text.split("# %%")[1:])
            cells = tuple(Cell(kind.strip(" []") or "code", body.strip()) for kind, body in parts)
            (folder / file).write_bytes(write_notebook(Notebook(cells)))
        elif file:
            (folder / file).parent.mkdir(exist_ok=True)
            (folder / file).write_text(text, encoding="utf-8")
        for line in text.splitlines() if language == "console" else ():
            done = subprocess.run(
                line, shell=True, cwd=folder, env={**os.environ, "PATH": path}, capture_output=True
            )
            assert done.returncode == 0, f"{line}\n{(done.stdout + done.stderr).decode()}"
    scores = {name: row["score"] for name, row in grades(folder / "results/ridge").items()}
    assert scores == {
        "all-right": "8",
        "with-a-scaler": "8",
        "default-alpha": "6",
        "untouched-starter": "0",
    }
    drafted = (folder / "autograder_tests/ridge/test_public.py").read_text(encoding="utf-8")
    [quoted] = [text for file, language, text in BLOCKS if language == "python" and not file]
    assert quoted in drafted
    assert (folder / "data/ridge/draw.py").exists()


def test_it_takes_four_commands():
    commands = "".join(text for _, language, text in BLOCKS if language == "console")
    assert re.findall(r"(?m)^grader (\w+)", commands) == ["draft", "release", "demo", "grade"]
