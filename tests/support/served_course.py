"""Runs the tiny course's site in this process, and uses it as a browser or a program would."""

import time
from contextlib import contextmanager
from urllib.parse import urljoin

import pytest
import requests
from bs4 import BeautifulSoup
from tiny_course import make_course

from grader.model.facts import now
from grader.model.site import Opening
from grader.service.home import Home
from grader.service.people import enrol, staff_member
from grader.service.rosters import enrol_roster
from grader.service.service import open_service
from grader.store.site import hand_ins, people
from grader.web.address import link_of
from grader.web.listening import Listening, free_port
from grader.web.server import serving

ROSTER = """\
id,name,email,section,group
ada,Ada Synthetic,ada@example.edu,A,
bo,Bo Synthetic,bo@example.edu,B,
cy,Cy Synthetic,cy@example.edu,A,Red
di,Di Synthetic,di@example.edu,A,Red
"""
STAFF = [("Ines", "instructor", ""), ("Mo", "marker", ""), ("Sam", "marker", "a")]


def wait_for(condition, seconds=120):
    """Ask less often as time passes, since asking takes the processor from what is awaited."""
    started = time.monotonic()
    while not (found := condition()):
        waited = time.monotonic() - started
        assert waited < seconds, "It never came to that."
        time.sleep(min(0.02 + waited / 10, 0.3))
    return found


def soup(response):
    return BeautifulSoup(response.text, "html.parser")


def text_of(response, selector="main"):
    return " ".join(
        " ".join(each.get_text(" ") for each in soup(response).select(selector)).split()
    )


class Visitor:
    """One person with a browser's cookies, and a link for programs."""

    def __init__(self, link):
        self.link, self.session = link, requests.Session()
        self.address, _, self.secret = link.rpartition("/link/")
        self.session.trust_env = False
        self.session.get(link).raise_for_status()
        self.token = soup(self.get("/me")).select_one("[name=csrf_token]")["value"]

    def get(self, path, **options):
        return self.session.get(urljoin(self.address, path), timeout=120, **options)

    def post(self, path, files=None, **fields):
        data = {"csrf_token": self.token, **fields}
        return self.session.post(urljoin(self.address, path), data, files=files, timeout=120)

    def api(self, path, content=None):
        method, key = "GET" if content is None else "POST", f"Bearer {self.secret}"
        address = f"{self.address}/api/{path}"
        return self.session.request(method, address, data=content, headers={"Authorization": key})

    def hand_in(self, content, name="tiny.ipynb", assignment="tiny"):
        response = self.api(f"assignments/{assignment}/hand-ins?file={name}", content)
        assert response.status_code == 201, response.text
        return response.json()

    def feedback(self, receipt):
        def arrived():
            reply = self.api(f"receipts/{receipt['receipt']}").json()
            return not reply["is_waiting"] and reply

        return wait_for(arrived)


class RunningSite:
    def __init__(self, service):
        self.service, self.course = service, service.home.course
        self.results, self.desk = service.home.results / "tiny", service.desks["tiny"]

    def person(self, own):
        with self.service.store.reading() as connection:
            return next(each for each in people.everyone(connection) if each.student.id == own)

    def visitor(self, own):
        return Visitor(link_of(self.person(own), self.service.address))

    def settle(self):
        """Wait until every hand-in has its feedback and mark, and the files show it."""

        def is_done():
            with self.service.store.reading() as connection:
                last = hand_ins.last_of_each(connection, "tiny").values()
                busy = hand_ins.unfinished(connection) or any(map(self.desk.is_being_graded, last))
            rows = self.desk.version and len(self.desk.book.rows())
            with self.service.store.reading() as connection:
                is_whole = rows and rows >= len(people.students(connection))
            return (
                is_whole and not busy and self.desk.lateness_changes == self.desk.lateness_counted
            )

        wait_for(is_done)
        self.desk.book.write_all()


@contextmanager
def running_site(
    folder, roster=ROSTER, is_open=True, written=False, settings="", port=0, **options
):
    """A folder that has a course already is served as it is."""
    is_new = not (folder / "solutions").exists()
    if is_new:
        make_course(folder, written, settings)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("grader.service.staffing.TICK_SECONDS", 0.1)
        patch.setattr("cheroot.wsgi.Server.expiration_interval", 0.05)  # A stop waits this long.
        # It takes seconds, and each engine tests its own confinement. The real command keeps it.
        patch.setattr("grader.service.service._require_confinement", lambda workshop: None)
        with open_service(Home.of(folder), jobs=2, **options) as service:
            if not service.history:
                enrol(service.store, [staff_member(*each) for each in STAFF], "Ines")
                if roster:
                    (folder / "roster.csv").write_text(roster, encoding="utf-8")
                    enrol_roster(service.store, folder / "roster.csv", "Ines")
                if is_open:
                    service.change(Opening(now()), "Ines", "tiny")
            with serving(service, Listening(port=port or free_port())):
                yield RunningSite(service)
