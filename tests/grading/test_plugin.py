"""Checks under plain pytest."""

import subprocess
import sys

import pytest
import tiny_course

UNCONFINABLE = "import grader.sandbox.policy as policy\npolicy.confinement_on_offer = lambda: None"


@pytest.mark.slow
def test_a_students_notebook_is_not_run_where_it_cannot_be_confined(tmp_path):
    course = tiny_course.make_course(tmp_path / "course")
    (course / "conftest.py").write_text(UNCONFINABLE)
    (tmp_path / "ada.ipynb").write_bytes(tiny_course.answer())

    def run(*options):
        command = [
            sys.executable,
            "-m",
            "pytest",
            "autograder_tests/tiny",
            "-k",
            "centred",
            *options,
        ]
        return subprocess.run(command, cwd=course, capture_output=True, text=True, timeout=300)

    refused = run(f"--notebook={tmp_path / 'ada.ipynb'}")
    assert refused.returncode == 2 and "cannot be confined" in refused.stdout + refused.stderr
    assert run().returncode == 0
