"""The token goes to Canvas alone, and passing trouble is waited out."""

import logging
import os

import pytest
from loopback import Server, cut_short, drop_before, reply_with
from stand_in_canvas import TOKEN, as_json, throttle_403, throttle_429
from werkzeug.wrappers import Response

from grader.errors import GraderError
from grader.lms.canvas.address import parse_address
from grader.lms.canvas.connection import Connection, Refused

pytestmark = pytest.mark.slow

PLAIN = "https://canvas.example.edu/courses/12/assignments/345"


class Elsewhere(Server):
    def answer(self, request):
        return as_json({"id": 1})


@pytest.fixture
def elsewhere():
    server = Elsewhere()
    yield server
    server.close()


@pytest.mark.parametrize(
    "text",
    [
        f" {PLAIN}/\n",
        f"{PLAIN}?module_item_id=9#submit",
        f"{PLAIN}/submissions/4001",
        "canvas.example.edu/courses/12/assignments/345",
        "HTTPS://Canvas.Example.edu:443/api/v1/courses/12/assignments/345?access_token=secret",
        "https://canvas.example.edu/courses/12/gradebook/speed_grader?assignment_id=345&student_id=1",
    ],
)
def test_an_address_is_taken_as_the_browser_shows_it(text):
    assert str(parse_address(text)) == PLAIN


@pytest.mark.parametrize(
    "text",
    [
        "",
        "secret",
        "https://canvas.example.edu/courses/12",
        "https://canvas.example.edu/courses/12/quizzes/345",
        "https://me:secret@canvas.example.edu/courses/12/assignments/345",
        "https://canvas.example.edu:secret/courses/12/assignments/345",
        "https://[secret/courses/12/assignments/345",
        "ftp://canvas.example.edu/courses/12/assignments/345",
        "http://canvas.example.edu/courses/12/assignments/345",
        "http://127.0.0.1.example.edu/courses/12/assignments/345",
    ],
)
def test_any_other_address_is_refused_and_not_repeated(text):
    with pytest.raises(GraderError) as caught:
        parse_address(text)
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize("token", ["", "two words", "line\nbreak", '"quoted"', "1234~wrong"])
def test_a_bad_token_is_named_and_not_shown(instructor, monkeypatch, token):
    monkeypatch.setenv("CANVAS_TOKEN", token)
    with pytest.raises(GraderError, match="CANVAS_TOKEN") as caught:
        instructor.pull()
    assert not token or token not in str(caught.value)
    assert not instructor.folder.exists()


def test_neither_the_file_store_nor_a_log_gets_the_token(canvas, instructor, ada, caplog):
    caplog.set_level(logging.DEBUG)
    instructor.grade()
    instructor.push()
    assert {each.method for each in canvas.store.requests} == {"GET", "POST"}
    assert not canvas.store.heard("Authorization")
    assert "Bearer" not in caplog.text and "Authorization" in caplog.text
    assert TOKEN[-4:] not in caplog.text


@pytest.mark.parametrize("way", ["redirect", "next page"])
def test_the_api_is_not_followed_to_another_host(canvas, instructor, ada, elsewhere, way):
    place = f"{elsewhere.origin}/api/v1/courses/12/users"
    replies = {
        "redirect": reply_with(307, "", {"Location": place}),
        "next page": reply_with(200, "[]", {"Link": f'<{place}>; rel="next"'}),
    }
    canvas.fault("GET", "/users", replies[way])
    with pytest.raises(GraderError, match="not followed"):
        instructor.pull()
    assert not elsewhere.requests


def test_files_elsewhere_are_reached_without_the_token(canvas, instructor, ada, elsewhere):
    ada.attempts[0]["attachments"][0] |= {"url": f"{elsewhere.origin}/file", "size": 9}
    instructor.grade()
    canvas.store.fault("POST", "", reply_with(303, "", {"Location": f"{elsewhere.origin}/done"}))
    instructor.push()
    assert [each.path for each in elsewhere.requests] == ["/file", "/done"]
    assert not elsewhere.heard("Authorization")


def test_plain_http_is_not_used_for_a_canvas_that_has_https(elsewhere):
    secure = elsewhere.origin.replace("http:", "https:")
    with Connection(secure, TOKEN, print) as connection, pytest.raises(Refused, match="encryption"):
        connection.download(f"{elsewhere.origin}/file", 9)
    assert not elsewhere.requests


def test_a_proxy_gets_no_plain_request(instructor, ada, elsewhere, monkeypatch):
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", elsewhere.origin)
    assert "1 new file" in instructor.pull()
    assert not elsewhere.requests


def test_an_error_page_that_quotes_the_request_shows_no_token(canvas, instructor):
    canvas.fault("GET", "", lambda request, _: Response(request.headers["Authorization"], 400))
    with pytest.raises(GraderError, match=r"Bearer \[token\]"):
        instructor.pull()


def test_other_commands_keep_the_token_from_what_they_start(instructor, tmp_path):
    instructor.run("init", tmp_path / "course")
    assert "CANVAS_TOKEN" not in os.environ


def test_throttling_is_waited_out_for_longer_each_time(canvas, instructor, ada, waits):
    canvas.fault("GET", "/submissions", throttle_403, times=2)
    canvas.fault("GET", "/submissions", throttle_429)
    canvas.fault("GET", "/submissions", reply_with(429, "", {"Retry-After": "17"}))
    assert "1 with work" in instructor.pull()
    assert waits == [0.5, 1, 2, 17]


@pytest.mark.parametrize("fault", [drop_before, cut_short, reply_with(503)])
def test_a_read_that_breaks_is_repeated(canvas, instructor, ada, fault):
    canvas.fault("GET", "/submissions", fault, times=2)
    canvas.store.fault("GET", "", fault, times=2)
    instructor.pull()
    assert [file.read_bytes() for file in instructor.folder.rglob("*.ipynb")] == [b"first"]


@pytest.mark.parametrize(
    ("fault", "tries", "cause"),
    [
        (throttle_429, 12, "slow down"),
        (drop_before, 7, "No answer came from 127.0.0.1"),
        (reply_with(403, '{"status": "unauthorized"}'), 1, "does not allow"),
        (reply_with(401, '{"status": "unauthorized"}'), 1, "does not allow"),
        (reply_with(404), 1, "has no assignment"),
        (reply_with(200, "<html>Sign in</html>"), 1, "does not answer as Canvas"),
        (reply_with(200, "{}"), 1, "does not answer as Canvas"),
    ],
)
def test_trouble_that_lasts_ends_in_a_message(canvas, instructor, fault, tries, cause):
    canvas.fault("GET", "", fault, times=50)
    with pytest.raises(GraderError, match=cause):
        instructor.pull()
    assert len(canvas.requests) == tries


def test_pages_that_go_round_in_a_circle_end_in_a_message(canvas, instructor):
    link = {"Link": f'<{canvas.origin}/api/v1/courses/12/users>; rel="next"'}
    canvas.fault("GET", "/users", reply_with(200, '[{"id": 1}]', link), times=500)
    with pytest.raises(GraderError, match="does not end"):
        instructor.pull()
