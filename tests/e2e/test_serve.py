"""`grader serve` as its users run it: the real commands, Chromium and JupyterLab."""

import csv
import hashlib
import io
import json
import os
import secrets
import subprocess
import sys
import zipfile
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import psutil
import pytest
import requests
from served_course import ROSTER, Visitor, soup, wait_for
from tiny_course import answer, grader, grades, make_course

from grader.web.listening import free_port

sync_api = pytest.importorskip("playwright.sync_api")
expect = sync_api.expect

PATIENCE = 120_000
DUE = datetime.now(UTC).replace(microsecond=0) + timedelta(days=3)
WRONG_SPREAD = {2: "def spread(numbers):\n    return np.max(numbers)"}


class Site:
    def __init__(self, course):
        self.course, self.results = course, course / "results/tiny"
        (course / "roster.csv").write_text(ROSTER + "ed,Ed Synthetic,,B,\n")
        assert grader("invite", "roster.csv", "-o", "links.csv", cwd=course).returncode == 0
        with open(course / "links.csv", encoding="utf-8-sig") as file:
            self.links = {row["student"]: row["link"] for row in csv.DictReader(file)}

    def start(self):
        command = [sys.executable, "-m", "grader", "serve", "--jobs", "2"]
        self.process = subprocess.Popen(command, cwd=self.course, stdout=subprocess.PIPE, text=True)
        self.instructor = self.process.stdout.readline().split()[0]

    def stop(self, kill=False):
        self.process.kill() if kill else self.process.terminate()
        self.process.communicate(timeout=60)
        return self.process.returncode

    def unpack_starter(self, student, into):
        visitor = Visitor(self.links[student])

        def starter():
            response = visitor.get("/assignments/tiny/starter.zip")
            return response.status_code == 200 and response.content

        zipfile.ZipFile(io.BytesIO(wait_for(starter))).extractall(into)
        return into / "tiny"

    def row(self, student, **expected):
        def is_there():
            row = (self.results / "grades.csv").exists() and grades(self.results).get(student)
            return row and expected.items() <= row.items() and row

        return wait_for(is_there)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    settings = f"[deadline]\ndue = {DUE.isoformat()}\npercent_per_day = 10\n"
    running = Site(make_course(tmp_path_factory.mktemp("course"), True, settings))
    running.start()
    Visitor(running.instructor).post("/staff/assignments/tiny/opening", how="now")
    yield running
    assert running.stop() == 0


@contextmanager
def page_at(browser, address, width=1300):
    with browser.new_context(viewport={"width": width, "height": 800}) as context:
        context.set_default_timeout(PATIENCE)
        page = context.new_page()
        page.goto(address)
        yield page


def press(page, words):
    """Follow a link or a button, to a page that must fit the screen."""
    with page.expect_navigation():
        page.locator("a, button").filter(has_text=words).first.click()
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), page.url


@pytest.mark.parametrize(("student", "width"), [("ada", 390), ("bo", 1300)])
def test_a_term_from_the_invitation_to_an_answered_regrade(site, browser, student, width):
    name = f"{student.title()} Synthetic"
    with (
        page_at(browser, site.links[student], width) as own,
        page_at(browser, site.instructor, width) as staff,
    ):
        assert site.links[student].rpartition("/")[2] not in own.url
        press(own, "Tiny")
        work = answer(WRONG_SPREAD, written=True)
        own.set_input_files("[type=file]", {"name": "tiny.ipynb", "mimeType": "", "buffer": work})
        press(own, "Hand in")
        expect(own.locator("#digest")).to_have_text(hashlib.sha256(work).hexdigest())
        expect(own.locator("#feedback")).to_contain_text("3 of 3 points", timeout=PATIENCE)
        site.row(student, status="needs_review")

        press(staff, "Tiny")
        expect(staff.locator("#stuck")).to_contain_text("Question 2")
        press(staff, "to mark")
        press(staff, "1 waiting")
        staff.fill("#decision .score", "2")
        with staff.expect_navigation():
            staff.keyboard.press("Enter")
        press(staff, "Course")
        press(staff, "Tiny")
        press(staff, "Publish the marks")

        press(own, "Tiny")
        expect(own.locator("#mark b")).to_have_text("5 of 8")
        own.click("summary")
        own.select_option("select", "q2")
        own.fill("textarea", "Is <b>max</b> not enough?")
        press(own, "Send the request")

        staff.reload()
        expect(staff.locator(".request.notice")).to_contain_text(name)
        expect(staff.locator(".request.notice")).to_contain_text("Is <b>max</b> not enough?")
        press(staff, "Question 2: 0 of 2")
        staff.fill("#decision .score", "1")
        with staff.expect_navigation():
            staff.keyboard.press("Enter")
        press(staff, "Course")
        press(staff, "Tiny")
        staff.fill("[name=reply]", "Half of it is there.")
        press(staff, "Send the reply")

        own.reload()
        expect(own.locator(".request")).to_contain_text("Half of it is there.")
        expect(own.locator("#mark b")).to_have_text("6 of 8")
        press(own, "Read the feedback")
        expect(own.locator("main")).to_contain_text("The spread of any numbers")
        press(staff, "Withdraw the marks")
    site.row(student, status="graded", score="6")


def test_the_command_hands_in_and_other_commands_read_the_results(site, tmp_path):
    folder = site.unpack_starter("ed", tmp_path)
    (folder / "tiny.ipynb").write_bytes(
        answer(written=True, after=["import grader\ngrader.submit()"])
    )
    refused = grader("submit", cwd=folder, env={"GRADER_LINK": site.links["ed"] + "0"})
    assert (refused.returncode, "Nothing was handed in" in refused.stderr) == (2, True)
    done = grader("submit", cwd=folder, env={"GRADER_LINK": site.links["ed"]})
    assert "as attempt 1 of Ed Synthetic" in done.stdout and "Score: 3 of 3" in done.stdout
    site.row("ed", score="5")
    assert grader("gradebook", "results", cwd=site.course).returncode == 0
    assert "Ed Synthetic" in (site.course / "results/term.csv").read_text("utf-8")
    second = grader("serve", cwd=site.course)
    assert (second.returncode, "already running" in second.stderr) == (2, True)


def test_jupyterlab_sends_what_is_on_the_screen(site, browser, tmp_path):
    pytest.importorskip("jupyterlab")
    folder, port, token = site.unpack_starter("cy", tmp_path), free_port(), secrets.token_hex(8)
    notebook = json.loads(
        answer(written=True, after=["# Typed, and", "import grader\ngrader.submit()"])
    )
    (folder / "tiny.ipynb").write_text(json.dumps(notebook))
    homes = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "XDG_CONFIG_HOME")
    command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", f"--port={port}"]
    command += [f"--IdentityProvider.token={token}", "--ip=127.0.0.1", "--LabApp.news_url=None"]
    command += ["--LabApp.extension_manager=readonly"]
    environment = os.environ | {name: str(tmp_path / name) for name in homes}
    address = f"http://127.0.0.1:{port}/lab/tree/tiny.ipynb?token={token}"
    with subprocess.Popen(command, cwd=folder, env=environment) as lab:
        try:
            wait_for(
                lambda: any(e.laddr.port == port for e in psutil.Process(lab.pid).net_connections())
            )
            with page_at(browser, address) as page:
                page.get_by_text("| Idle").wait_for()
                page.locator(".cm-line", has_text="# Typed, and").click()
                page.keyboard.press("End")
                page.keyboard.type(" never saved.")
                page.locator(".cm-line", has_text="grader.submit()").click()
                page.keyboard.press("Control+Enter")
                page.locator(".jp-Stdin-input").fill(site.links["cy"])
                page.keyboard.press("Enter")
                page.get_by_text("Public checks: 3 of 3 points.").wait_for()
                receipt = page.locator(".jp-OutputArea-output a").last.get_attribute("href")
                page.click("[data-command='docmanager:save']")
                wait_for(lambda: "Public checks" in (folder / "tiny.ipynb").read_text("utf-8"))
        finally:
            lab.terminate()
    assert "# Typed, and never saved." in Visitor(site.links["di"]).get(f"{receipt}/file").text
    secret = site.links["cy"].rpartition("/")[2]
    assert secret not in (folder / "tiny.ipynb").read_text("utf-8")
    again = grader("submit", "--no-wait", cwd=folder, env=environment)
    assert "as attempt 2 of Cy Synthetic" in again.stdout


def test_each_receipt_ends_in_one_mark_through_a_full_disk_and_a_kill(site):
    ed, limits = Visitor(site.links["ed"]), psutil.Process(site.process.pid)
    before = ed.hand_in(answer(WRONG_SPREAD, written=True))
    unlimited = limits.rlimit(psutil.RLIMIT_FSIZE)
    limits.rlimit(psutil.RLIMIT_FSIZE, (0, unlimited[1]))
    refused = ed.api("assignments/tiny/hand-ins?file=tiny.ipynb", answer({1: "lost"}))
    assert refused.status_code == 503 and "receipt" not in refused.json()
    limits.rlimit(psutil.RLIMIT_FSIZE, unlimited)
    last = ed.hand_in(answer({3: "print(-1)"}, written=True))
    assert last["attempt"] == before["attempt"] + 1
    site.stop(kill=True)
    with pytest.raises(requests.ConnectionError):
        ed.get("/")

    site.start()
    assert "Score: 2 of 3" in ed.feedback(last)["text"]
    assert "Score: 3 of 3" in ed.feedback(before)["text"]
    site.row("ed", score="4")
    staff = Visitor(site.instructor)
    page = "/staff/assignments/tiny/students/5"
    wait_for(lambda: "being graded" not in staff.get(page).text)
    marks = soup(staff.get(page)).select("#attempts td.n")
    assert [each.text for each in marks[:2]] == ["4", "3"]
