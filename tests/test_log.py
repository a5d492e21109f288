"""`--verbose` says what was passed over, to the instructor alone."""

import logging

import pytest
import tiny_course
import typer
from synthetic_downloads import answer, intake, put

from grader.cache.fitstore import FitStore
from grader.cache.store import Cache
from grader.cli import app
from grader.log import suppress_and_log


def test_every_command_has_the_option():
    for command in typer.main.get_command(app).commands.values():
        assert "verbose" in [each.name for each in command.params], command.name


def test_only_the_named_errors_are_passed_over(caplog):
    caplog.set_level(logging.INFO, "grader")
    with suppress_and_log("Nothing was kept", OSError):
        raise PermissionError("read-only")
    with pytest.raises(KeyError), suppress_and_log("Nothing was kept", OSError):
        raise KeyError
    assert caplog.messages == ["Nothing was kept (PermissionError: read-only)"]


def test_a_notebook_that_logs_everything_gets_none_of_our_lines(caplog, tmp_path):
    caplog.set_level(logging.DEBUG)
    assert Cache(tmp_path).read("absent") == b""
    assert not caplog.messages


def test_files_that_are_not_graded_are_named(caplog, tmp_path):
    caplog.set_level(logging.INFO, "grader")
    files = {"ada/a.ipynb": answer("ada"), "ada/a.pdf": "", "bo.ipynb": answer("bo"), "._x": ""}
    intake(put(tmp_path / "class", files))
    assert "ada: took a.ipynb, and passed over a.pdf." in caplog.text and "._x" in caplog.text


def test_a_cache_entry_that_fails_to_load_is_logged(caplog, tmp_path):
    caplog.set_level(logging.INFO, "grader")
    (tmp_path / "index").write_bytes(b"damaged")
    assert not FitStore(tmp_path / "index").is_whole()
    assert "No index of fits was read" in caplog.text


@pytest.mark.slow
def test_the_lines_go_to_standard_error_and_to_no_page(tmp_path):
    course = tiny_course.make_course(tmp_path / "course")
    files = {"ada/a.ipynb": tiny_course.answer(), "ada/\x1b[2Jnotes.csv": ""}
    work, out = put(tmp_path / "in", files), tmp_path / "out"
    told = tiny_course.grader("grade", "tiny", work, "--course", course, "--out", out, "--verbose")
    assert "took a.ipynb, and passed over \\x1b[2Jnotes.csv." in told.stderr
    assert "passed over" not in told.stdout + (out / "feedback/ada.html").read_text("utf-8")
