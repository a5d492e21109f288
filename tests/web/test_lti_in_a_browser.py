"""A whole assignment through an LMS's frame, in Chromium with third-party cookies blocked."""

import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack, closing, contextmanager

import pytest
from loopback import drop_after, drop_before
from lti_platform import INSTRUCTOR, LEARNER, Platform, User
from served_course import wait_for
from tiny_course import answer, make_course

from grader.web.listening import free_port

sync_api = pytest.importorskip("playwright.sync_api")
pytestmark = pytest.mark.slow


@contextmanager
def served(course, port):
    """Give the server's process, and the instructor's link."""
    command = [sys.executable, "-m", "grader", "serve", "--port", str(port), "--jobs", "1"]
    with subprocess.Popen(command, cwd=course, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server, server.stdout.readline().split()[0]
        finally:
            server.terminate()


@pytest.fixture
def browser(tmp_path):
    preferences = tmp_path / "profile/Default/Preferences"
    preferences.parent.mkdir(parents=True)
    preferences.write_text(json.dumps({"profile": {"cookie_controls_mode": 1}}))
    chromium = shutil.which("chromium") or pytest.skip("no Chromium is installed")
    with sync_api.sync_playwright() as playwright:
        launch = playwright.chromium.launch_persistent_context
        with launch(tmp_path / "profile", executable_path=chromium) as context:
            context.set_default_timeout(120_000)
            yield context


def sends_cookie(page, lms):
    """Try one that asks to be sent everywhere, as the first party and in another site's frame."""
    probe = {"name": "probe", "value": "1", "secure": True, "sameSite": "None"}
    page.context.add_cookies([probe | {"domain": "localhost", "path": "/"}])
    page.goto(f"{lms.origin}/first")
    page.goto(f"{lms.origin.replace('localhost', '127.0.0.1')}/other")
    page.set_content(f'<iframe src="{lms.origin}/third"></iframe>')
    return {each: "probe" in lms.seen("GET", each)[0].cookies for each in ("first", "third")}


def test_from_linking_to_marks_that_arrive_once(tmp_path, browser):
    course, port = make_course(tmp_path / "course"), free_port()
    site = f"http://127.0.0.1:{port}"
    work = {"ada": answer(), "bo": answer({2: "def spread(numbers):\n    return 0"})}
    page = browser.pages[0]
    frame = page.frame_locator("iframe")

    def launch(subject):
        page.goto(f"{lms.origin}/course/{subject}/0")
        with browser.expect_page() as opened:
            # By key: a click is lost if Chromium has yet to place the frame's own process.
            frame.get_by_text("Open in a new tab").press("Enter")
        return opened.value

    with ExitStack() as stack:
        lms = stack.enter_context(closing(Platform(site)))
        lms.users = {own: User(f"{own.title()} Synthetic", LEARNER) for own in (*work, "cy")}
        lms.users["tess"] = User("Tess Synthetic", INSTRUCTOR)
        server, link = stack.enter_context(served(course, port))

        assert sends_cookie(page, lms) == {"first": True, "third": False}
        page.goto(link)
        page.get_by_role("link", name="LMS").click()
        page.get_by_text("Register by hand").click()
        for name, value in lms.details.items():
            page.fill(f"#platform [name={name}]", value)
        page.get_by_role("button", name="Register").click()
        page.goto(f"{lms.origin}/course/tess/choose")
        code = frame.locator("#said").inner_text().split()[-1].rstrip(".")
        page.goto(f"{site}/staff/lms")
        page.locator(".asking", has_text=code).get_by_role("button", name="Link").click()
        page.goto(f"{lms.origin}/course/tess/choose")
        frame.get_by_role("button", name="Link Tiny").press("Enter")
        frame.get_by_text("Linked Tiny").wait_for()
        launch("tess").get_by_role("button", name="Open now").click()

        for subject, content in work.items():
            with launch(subject) as tab:
                file = {"name": "tiny.ipynb", "mimeType": "text/plain", "buffer": content}
                tab.set_input_files("[name=work]", file)
                tab.get_by_role("button", name="Hand in").click()
                tab.wait_for_selector("#feedback")
                assert tab.inner_text("#me") == lms.users[subject].name
        assert not lms.seen("POST", "/scores")

        def kill_after(request, answer):
            answer()
            os.kill(server.pid, signal.SIGKILL)
            drop_before(request, answer)

        for fault in (drop_before, drop_after, kill_after):
            lms.fault("POST", "/scores", fault)
        tab = launch("tess")
        tab.get_by_role("button", name="Publish the marks").click()
        server.wait(120)
        stack.enter_context(served(course, port))

        def all_sent():
            tab.goto(f"{site}/staff/lms")
            tab.wait_for_timeout(300)
            return "2 sent" in tab.inner_text(".linked")

        wait_for(all_sent)
        tab.get_by_role("link", name="Tiny").click()
        assert "Cy Synthetic" in tab.locator("tr", has_text="Not sent").inner_text()
    assert [lms.received(each) for each in ("ada", "bo", "cy")] == [[5], [3], []]
