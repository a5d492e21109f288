"""`grade --scheduler`, on a real scheduler and two workers on loopback."""

import contextlib
import os
import socket
import subprocess
import sys
import time

import numpy as np
import package_course
import psutil
import pytest
import sweep_course
import tiny_course
from distributed import Client
from running import is_gone, linux_only
from tiny_course import grader, grades, report

from grader.cache.store import library_versions
from grader.errors import GraderError
from grader.files import write_files
from grader.grading import dask
from grader.notebook.file import write_notebook

pytestmark = [pytest.mark.slow, linux_only]


def until(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


class Cluster:
    """Each process has a folder and a cache of its own."""

    def __init__(self, stack, folder):
        self.stack, self.folder = stack, folder
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        self.address = f"tcp://127.0.0.1:{port}"
        self.scheduler = self.start("scheduler", "scheduler", "--port", port)
        self.workers = [self.add_worker(name) for name in ("one", "two")]
        self.client = Client(self.address, timeout=120, set_as_default=False)
        stack.callback(self.client.close, timeout=5)
        self.client.wait_for_workers(2, timeout=120)

    def add_worker(self, name):
        return self.start(name, "worker", self.address, "--nthreads", 1, "--no-nanny")

    def start(self, name, kind, *arguments):
        home = self.folder / name
        home.mkdir()
        process = subprocess.Popen(
            [
                *(sys.executable, "-m", f"distributed.cli.dask_{kind}", *map(str, arguments)),
                *("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"),
            ],
            cwd=home,
            env={**os.environ, "GRADER_CACHE": str(home / "unused"), "TMPDIR": str(home)},
            stderr=self.stack.enter_context((home / "log").open("w")),
        )
        self.stack.callback(process.wait)
        self.stack.callback(process.kill)
        return process

    def is_clean(self):
        living = [psutil.Process(each.pid) for each in self.workers if each.poll() is None]
        homes = [process.cwd() for process in living]
        # Unlike `rglob`, this passes over a folder that is removed meanwhile.
        walked = [files for home in homes for _, _, files in os.walk(self.folder / home)]
        kept = [name for files in walked for name in files if name.endswith(".fits")]
        return not kept and not any(process.children() for process in living)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with contextlib.ExitStack() as stack:
        yield Cluster(stack, tmp_path_factory.mktemp("cluster"))


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    return sweep_course.make_course(tmp_path_factory.mktemp("course"))


@contextlib.contextmanager
def grading(course, folder, out, cluster):
    command = ["grade", "sweep", folder, "--out", out, "--scheduler", cluster.address]
    with subprocess.Popen(
        [sys.executable, "-m", "grader", *map(str, command)],
        cwd=course,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def add(folder, name, *cells):
    folder.mkdir(exist_ok=True)
    (folder / f"{name}.ipynb").write_bytes(write_notebook(sweep_course.notebook(after=cells)))


def napping(cluster):
    """The worker on which a notebook has said that it is asleep."""
    for worker, name in zip(cluster.workers, ("one", "two"), strict=True):
        if worker.poll() is None and any("asleep" in f for *_, f in os.walk(cluster.folder / name)):
            return worker
    return None


def nap(seconds):
    return f"import time\nopen('asleep', 'w').close()\ntime.sleep({seconds})"


def outcome(results, student):
    return {key: value for key, value in report(results, student).items() if key != "seconds"}


def test_a_set_of_files_is_marked_on_the_cluster(cluster, tmp_path):
    course = package_course.make_course(tmp_path / "course")
    write_files(tmp_path / "class/ada", package_course.files({1: "pass"}))
    options = ["--out", tmp_path / "results", "--scheduler", cluster.address]
    assert grader("grade", "stats", tmp_path / "class", *options, cwd=course).returncode == 0
    assert report(tmp_path / "results", "ada")["score"] == 5


def test_large_data_travels_to_the_workers(cluster, tmp_path):
    course = tiny_course.make_course(tmp_path / "course")
    np.save(course / "data/tiny/values.npy", np.random.default_rng(0).normal(size=600_000))
    (course / "data/tiny/draw.py").write_text(tiny_course.DRAW.replace("400", "600_000"))
    write_files(tmp_path / "class", {"ada.ipynb": tiny_course.answer()})
    options = ["--out", tmp_path / "results", "--scheduler", cluster.address]
    assert grader("grade", "tiny", tmp_path / "class", *options, cwd=course).returncode == 0
    assert report(tmp_path / "results", "ada")["score"] == 5


def test_reports_are_the_same_here_without_the_cache_and_on_a_cluster_that_loses_a_worker(
    course, cluster, tmp_path
):
    folder = sweep_course.write_class(tmp_path / "class")
    add(folder, "sleeper", nap(1))
    add(folder, "reader", f"import posix\nposix.open({str(cluster.folder / 'one/log')!r}, 0)")
    with grading(course, folder, tmp_path / "there", cluster) as process:
        victim = until(lambda: process.poll() is not None or napping(cluster))
        assert process.poll() is None, process.stderr.read()
        family = psutil.Process(victim.pid).children(recursive=True)
        victim.kill()
        assert process.wait(240) == 0, process.stderr.read()
    assert family and all(map(is_gone, family))
    assert until(cluster.is_clean, 30)

    marks = {name: row["score"] for name, row in grades(tmp_path / "there").items()}
    assert marks == dict.fromkeys(marks, "3") | {"shuffled": marks["shuffled"], "crash": "1"}
    assert len(marks) == 9
    assert "PermissionError" in str(report(tmp_path / "there", "reader")["problems"])
    for out, *options in (["here"], ["uncached", "--no-cache"]):
        done = grader("grade", "sweep", folder, "--out", tmp_path / out, *options, cwd=course)
        assert done.returncode == 0, done.stderr
        for student in marks:
            ours, theirs = (outcome(tmp_path / each, student) for each in (out, "there"))
            del ours["inputs_digest"], theirs["inputs_digest"]  # It takes in the next.
            assert (ours.pop("rubric_digest") == theirs.pop("rubric_digest")) == (not options)
            assert ours == theirs


def test_a_killed_grader_leaves_nothing_on_the_cluster(course, cluster, tmp_path):
    add(tmp_path / "class", "sleeper", nap(30))
    with grading(course, tmp_path / "class", tmp_path / "out", cluster) as process:
        until(lambda: napping(cluster))
        assert not cluster.is_clean()
        process.kill()
    assert until(cluster.is_clean, 20)
    kept = cluster.client.run_on_scheduler(lambda dask_scheduler: [*dask_scheduler.worker_plugins])
    assert not [name for name in kept if name.startswith("grader")]


def test_a_lost_scheduler_ends_the_run_and_gives_no_mark(course, cluster, tmp_path):
    add(tmp_path / "class", "sleeper", nap(30))
    with grading(course, tmp_path / "class", tmp_path / "out", cluster) as process:
        until(lambda: napping(cluster))
        cluster.scheduler.kill()
        assert process.wait(120) == 2
        said = process.stderr.read()
    assert "run the same command again" in said and "Traceback" not in said
    assert not list((tmp_path / "out/reports").glob("*.json"))


@pytest.mark.parametrize("scheme", ["", "http://"])
def test_a_wrong_address_is_named(course, tmp_path, scheme):
    add(tmp_path / "class", "ada")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"{scheme}127.0.0.1:{closed.getsockname()[1]}"
        done = grader(
            *("grade", "sweep", tmp_path / "class", "--out", tmp_path / "out"),
            *("--scheduler", address),
            cwd=course,
            env={"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "0.2s"},
        )
    assert done.returncode == 2
    assert f"Cannot reach a Dask scheduler at {address}" in done.stderr
    assert "Traceback" not in done.stderr
    assert not (tmp_path / "out").exists()


def test_a_worker_with_other_libraries_grades_nothing(tmp_path):
    versions = library_versions() | {"scikit-learn": "0.1"}
    plugin = dask.GraderWorkerPlugin(
        dask.WorkerPayload(b"", {}, {}, "always", (), "another", versions)
    )
    plugin.setup(type("Worker", (), {"local_directory": tmp_path}))
    with pytest.raises(GraderError, match=r"it has scikit-learn [\d.]+, not 0\.1\. Install"):
        plugin.engine()
