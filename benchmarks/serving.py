"""`grader serve` as students meet it: one hand-in on an idle site, and a rush at the deadline."""

import csv
import os
import re
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import psutil

from benchmarks.measure import memory_of
from grader.model.assignment import Assignment
from grader.model.site import HandIn
from grader.notebook.file import Notebook, write_notebook
from grader.store.site import hand_ins
from grader.store.site.database import SiteStore
from grader.student.site_client import NoAnswer, Reply, SiteClient

RUSH_SECONDS = 60
KILLS_AT = (25, 90)
FULL_DISK = (45, 48)
"""From and until, in seconds after the rush began."""


class Site:
    """The real command, with a class that has been invited."""

    def __init__(self, assignment: Assignment, students: int, folder: Path) -> None:
        self.assignment, self.results = assignment, folder / "site"
        self._options = ["--course", assignment.course, "--results", self.results]
        self._environment = os.environ | {"GRADER_CACHE": str(folder / "cache")}
        self._environment.pop("PYTHONDONTWRITEBYTECODE", None)
        roster, links = folder / "roster.csv", folder / "links.csv"
        roster.write_text("id\n" + "".join(f"student{n}\n" for n in range(students)))
        self.run("invite", roster, "-o", links, *self._options)
        with links.open(encoding="utf-8-sig") as file:
            self.links = [row["link"] for row in csv.DictReader(file)]
        self.run("release", assignment.name, "--course", assignment.course)

    def run(self, *arguments: object, folder: Path | None = None, link: str = "") -> None:
        command = [sys.executable, "-m", "grader", *map(str, arguments)]
        environment = self._environment | {"GRADER_LINK": link}
        subprocess.run(command, env=environment, cwd=folder, check=True, capture_output=True)

    def start(self) -> None:
        command = [sys.executable, "-m", "grader", "serve", *self._options]
        self.process = psutil.Popen(command, env=self._environment, stdout=subprocess.PIPE)
        self.process.stdout.readline()

    @contextmanager
    def running(self) -> Iterator[None]:
        """It has been up for a while: its engines are warm, and every student has a row."""
        self.start()
        try:
            while len(self.grades()) < len(self.links):
                time.sleep(0.2)
            time.sleep(3)
            yield
        finally:
            self.process.terminate()
            self.process.communicate()

    def hand_in(self, student: int, notebook: Notebook) -> Reply:
        name, content = self.assignment.name, write_notebook(notebook)
        return SiteClient(self.links[student]).hand_in(name, f"{name}.ipynb", content)

    def stored(self) -> tuple[dict[int, HandIn], int]:
        """Give each student's last hand-in, and how many hand-ins still lack something."""
        with closing(SiteStore(self.results / ".site/site.sqlite")) as store, store.reading() as db:
            return hand_ins.last_of_each(db, self.assignment.name), len(hand_ins.unfinished(db))

    def settle(self) -> None:
        while self.stored()[1]:
            time.sleep(0.5)

    def grades(self) -> list[dict[str, str]]:
        return grades_in(self.results / self.assignment.name)


def grades_in(folder: Path) -> list[dict[str, str]]:
    if not (folder / "grades.csv").exists():
        return []
    with (folder / "grades.csv").open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def seconds_to_feedback(site: Site, student: int, notebook: Notebook) -> float:
    """Time one hand-in, from its first byte until its feedback has been read."""
    site.settle()
    started = time.perf_counter()
    client = SiteClient(site.links[student])
    reply = client.wait(site.hand_in(student, notebook), 600, lambda reply: None)
    seconds = time.perf_counter() - started
    if not re.search(r"Score: [\d.]+ of", reply.text):
        raise SystemExit(f"A hand-in got no score:\n{reply.text}")
    return seconds


def seconds_by_command(site: Site, student: int, notebook: Notebook) -> float:
    """Time the whole of `grader submit` in the released folder."""
    site.settle()
    name = site.assignment.name
    folder = site.assignment.course / "assignments" / name
    (folder / f"{name}.ipynb").write_bytes(write_notebook(notebook))
    started = time.perf_counter()
    site.run("submit", folder=folder, link=site.links[student])
    return time.perf_counter() - started


class Rush:
    """Everyone hands in within a minute. With `mishaps`, the server is killed and cannot write."""

    def __init__(self, site: Site, notebooks: Sequence[Notebook], mishaps: bool) -> None:
        self._site, self._notebooks = site, notebooks
        self.waits: list[float] = []
        """For each receipt, from the student's first try."""
        self.megabytes = 0.0
        self._started = time.monotonic()
        trouble = threading.Thread(target=self._mishaps if mishaps else None)
        trouble.start()
        with ThreadPoolExecutor(200) as pool:
            self.receipts = list(pool.map(self._hand_in, range(len(notebooks))))
        self.backlog = site.stored()[1]
        trouble.join()
        self.megabytes = memory_of(site.process.pid) / 1e6
        while any(each.awaits_feedback for each in site.stored()[0].values()):
            time.sleep(1)
        self.seconds_to_all_feedback = time.monotonic() - self._started
        site.settle()
        self.seconds_to_all_marks = time.monotonic() - self._started

    def _sleep_until(self, second: float) -> None:
        time.sleep(max(0.0, self._started + second - time.monotonic()))

    def _hand_in(self, student: int) -> Reply:
        self._sleep_until(RUSH_SECONDS * student / len(self._notebooks))
        started = time.perf_counter()
        for _ in range(20):
            with suppress(NoAnswer):
                receipt = self._site.hand_in(student, self._notebooks[student])
                self.waits.append(time.perf_counter() - started)
                return receipt
        raise SystemExit("The site did not come back.")

    def _mishaps(self) -> None:
        self._kill_at(KILLS_AT[0])
        self._sleep_until(FULL_DISK[0])
        before = self._site.process.rlimit(psutil.RLIMIT_FSIZE)
        self._site.process.rlimit(psutil.RLIMIT_FSIZE, (0, before[1]))
        time.sleep(FULL_DISK[1] - FULL_DISK[0])
        self._site.process.rlimit(psutil.RLIMIT_FSIZE, before)
        self._kill_at(KILLS_AT[1])

    def _kill_at(self, second: float) -> None:
        self._sleep_until(second)
        self._site.process.kill()
        self._site.process.communicate()
        self._site.start()
