"""What `grader submit` and `grader.submit()` decide before anything is sent."""

import io
import json
import sys
import types
import zipfile
from contextlib import closing

import pytest
from loopback import Server, drop_after, reply_with
from released import release_tiny
from tiny_course import answer, make_course
from werkzeug.wrappers import Response

from grader.errors import GraderError
from grader.model.submission import Work
from grader.student import live_submit, site_client, submitting
from grader.student.public_checks import read_public_checks


def saved(*cells):
    listed = [{"cell_type": "code", "execution_count": n, "source": [code]} for n, code in cells]
    return [json.dumps({"cells": listed}).encode()]


@pytest.mark.parametrize(
    ("file", "ran", "is_unsaved"),
    [
        (saved((1, "a = 1"), (2, "b = 2")), ["a = 1", "b = 2"], False),
        (saved((1, "a = 1"), (2, "b = 2")), ["a = 1", "b = 2", "a = 3", "b = 2"], True),
        (saved((3, "a = 3"), (2, "b = 2")), ["a = 1", "b = 2", "a = 3"], False),
        (saved((None, "a = 1")), ["a = 1", "import grader", 'grader.feedback("q1")'], False),
        (saved((7, "a = 1")), ["a = 2"], True),
    ],
)
def test_code_that_ran_after_the_last_save_and_is_not_in_it_is_unsaved(file, ran, is_unsaved):
    assert live_submit._has_unsaved_cells(file, ["", *ran, "grader.submit()"]) == is_unsaved


def test_colab_sends_the_notebook_on_screen_and_not_the_folders(room, tmp_path, monkeypatch):
    folder = release_tiny(room, make_course(tmp_path / "course"), tmp_path / "out")
    on_screen = json.loads(answer())
    messages = types.SimpleNamespace(blocking_request=lambda *_, **__: {"ipynb": on_screen})
    monkeypatch.setitem(sys.modules, "google.colab", types.ModuleType("google.colab"))
    monkeypatch.setitem(sys.modules, "google.colab._message", messages)
    work = live_submit._work_on_screen(folder, read_public_checks(folder), None)
    assert json.loads(work.notebook) == on_screen


def test_a_notebook_with_modules_goes_as_one_zip_of_the_same_bytes():
    work = Work("lab.ipynb", b"{}", {"lib/mine.py": b"x = 1"})
    name, content = submitting.as_one_file("lab", work)
    assert (name, content) == submitting.as_one_file("lab", work)
    assert zipfile.ZipFile(io.BytesIO(content)).namelist() == ["lab.ipynb", "lib/mine.py"]


@pytest.mark.parametrize(
    ("link", "words"),
    [
        ("https://grader.example.edu/", "not a personal link"),
        ("file:///link/abc", "not a personal link"),
        ("https://[broken/link/abc", "not a personal link"),
        ("http://grader.example.edu/link/abc", "not https"),
    ],
)
def test_a_link_that_is_not_safe_to_use_is_refused(link, words):
    with pytest.raises(GraderError, match=words):
        site_client.SiteClient(link)


def test_a_refusal_while_waiting_leaves_the_receipt_standing():
    fields = dict.fromkeys(site_client.Reply.__struct_fields__, "r") | {"is_waiting": True}
    with closing(Server()) as server:
        server.answer = lambda request: Response("", 401)
        client = site_client.SiteClient(f"{server.origin}/link/abc")
        reply = client.wait(site_client.Reply(**fields), 5, pytest.fail)
    assert reply.progress.startswith("It is handed in, but")


def test_without_a_receipt_it_says_so_and_the_secret_follows_no_redirect(monkeypatch):
    monkeypatch.setattr(site_client.time, "sleep", lambda seconds: None)
    server = Server()
    server.answer = lambda request: Response("<html>A captive portal</html>")
    server.fault("POST", "hand-ins", drop_after)
    server.fault("POST", "hand-ins", reply_with(302, headers={"Location": "/elsewhere"}))
    try:
        with pytest.raises(GraderError, match="You have no receipt"):
            site_client.SiteClient(f" {server.origin}/link/abc\n").hand_in("lab", "a.ipynb", b"{}")
        assert len(server.seen("POST")) == 3
        assert "Authorization" not in server.seen("GET", "elsewhere")[0].headers
    finally:
        server.close()
