"""Who is served, and how. Every server here listens on loopback."""

import json
import shutil
import socket
import ssl
import subprocess
import sys
import time
from urllib.error import HTTPError
from urllib.parse import urlencode, urlsplit
from urllib.request import HTTPSHandler, ProxyHandler, Request, build_opener

import pytest
from reviewer import Reviewer, form_tokens, text_of
from synthetic_reports import grades, report, store

from grader.errors import GraderError
from grader.results import background
from grader.web.marking import server
from grader.web.marking.queues import alias
from grader.web.marking.server import Listening, serving


def fetch(address, form=None, headers=(), context=None):
    web = build_opener(ProxyHandler({}), HTTPSHandler(context=context))
    request = Request(address, form and urlencode(form).encode(), dict(headers))
    try:
        with web.open(request, timeout=60) as response:
            return response.status, response.read().decode()
    except HTTPError as error:
        with error:
            return error.code, error.read().decode()


def test_nothing_is_shown_without_a_valid_link_or_beside_the_results(tmp_path):
    store(tmp_path, report())
    client = Reviewer(tmp_path).client
    with client.get("/token/results/feedback/ada.html") as served:
        assert served.status_code == 200
    for address in (
        "/",
        "/wrong/",
        "/wrong",
        "/mark",
        "/toke/",
        "/é/",
        "/wrong/results/grades.csv",
    ):
        for response in (client.get(address), client.post(address)):
            assert response.status_code == 404 and "not a valid marking link" in response.text
            assert not any(word in text_of(response) for word in ("token", "ada", "synthetic"))
    for name in ("reports/ada.json", "marks.jsonl", "feedback/../grades.csv"):
        assert client.get(f"/token/results/{name}").status_code == 404
    elsewhere = client.get("/token/", headers={"Host": "elsewhere.example"})
    assert elsewhere.status_code == 400 and "ada" not in text_of(elsewhere)


@pytest.mark.parametrize(
    ("listening", "cause"),
    [
        (Listening("0.0.0.0"), "without HTTPS"),
        (Listening(""), "without HTTPS"),
        (Listening("marks.example", 8000, url="https://marks.example"), "without HTTPS"),
        (Listening(port=8000, url="http://marks.example"), "like https://"),
        (Listening(url="https://marks.example"), "needs --port"),
        (Listening(certificate="absent.pem"), "cannot be used for HTTPS"),
        (Listening(key="key.pem"), "needs --cert"),
    ],
)
def test_serving_others_in_the_clear_is_refused(tmp_path, monkeypatch, listening, cause):
    monkeypatch.setattr(server, "listen", lambda *_: pytest.fail("It would have listened."))
    store(tmp_path, report())
    with pytest.raises(GraderError, match=cause), serving(tmp_path, listening):
        pass


@pytest.mark.slow
def test_the_server_listens_on_loopback_and_explains_a_refusal(tmp_path):
    with pytest.raises(GraderError, match="not a results folder"), serving(tmp_path):
        pass
    store(tmp_path, report())
    with serving(tmp_path) as served:
        assert served.address[0] == "127.0.0.1"
    with (
        socket.create_server(("127.0.0.1", 0)) as taken,
        pytest.raises(GraderError, match="Give another with --port"),
        serving(tmp_path, Listening(port=taken.getsockname()[1])),
    ):
        pass
    with pytest.raises(GraderError, match="not a name"), serving(tmp_path, markers=[" "]):
        pass


@pytest.mark.slow
def test_a_link_lasts_while_its_marker_is_named_and_until_links_are_renewed(tmp_path):
    store(tmp_path, report())
    with serving(tmp_path, markers=["Ann", "Bo <Li>"]) as first:
        assert ">Bo &lt;Li&gt;<" in fetch(first.links["Bo <Li>"])[1]

    def works(name, served):
        return fetch(f"http://127.0.0.1:{served.address[1]}{urlsplit(first.links[name]).path}")[0]

    with serving(tmp_path, markers=["ann"]) as second:
        assert (works("Ann", second), works("Bo <Li>", second)) == (200, 404)
    with serving(tmp_path, markers=["Ann"], new_links=True) as third:
        assert works("Ann", third) == 404
    (kept,) = tmp_path.glob(".links-*")
    assert sys.platform == "win32" or kept.stat().st_mode & 0o077 == 0


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl makes the certificate")
def test_https_with_a_certificate_and_under_the_name_of_a_proxy(tmp_path):
    certificate, key, folder = tmp_path / "cert.pem", tmp_path / "key.pem", tmp_path / "out"
    making = "openssl req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key]
    subprocess.run([*making.split(), *names], check=True, capture_output=True)
    store(folder, report())
    with serving(folder, Listening(certificate=certificate, key=key), ["Ann"]) as served:
        trusting = ssl.create_default_context(cafile=certificate)
        assert served.links["Ann"].startswith("https://127.0.0.1:")
        assert ">ada<" in fetch(served.links["Ann"], context=trusting)[1]
    port = served.address[1]
    with serving(folder, Listening(port=port, url="https://marks.example/hw3/"), ["Ann"]) as served:
        passed_on = served.links["Ann"].replace(
            "https://marks.example/hw3", f"http://127.0.0.1:{port}"
        )
        status, page = fetch(passed_on, headers={"Host": "marks.example"})
        assert status == 200 and 'href="/' not in page


@pytest.mark.slow
def test_the_class_page_and_marks_json_follow_when_markers_pause(tmp_path, monkeypatch):
    monkeypatch.setattr(background, "QUIET_SECONDS", 0.02)
    store(tmp_path, report(written="Bias."))
    with serving(tmp_path, markers=["Ann"]) as served:
        address = f"{served.links['Ann']}mark?question=essay&student={alias('ada')}"
        fetch(address, {"action": "mark", "score": "2", **form_tokens(fetch(address)[1])})
        for _ in range(600):
            is_current = "Nothing is waiting" in (tmp_path / "index.html").read_text("utf-8")
            if is_current and (tmp_path / "marks.json").exists():
                break
            time.sleep(0.05)
        assert json.loads((tmp_path / "marks.json").read_bytes())["marks"][0]["by"] == "Ann"
    assert grades(tmp_path)["ada"]["essay"] == "2"
