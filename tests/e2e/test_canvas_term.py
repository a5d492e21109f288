"""Synthetic students go from a stand-in Canvas to marks and feedback on it, by real commands."""

import os
import signal
import subprocess
import sys
from datetime import timedelta

import pytest
import tiny_course
from loopback import cut_short, drop_after, drop_before
from stand_in_canvas import DUE, TOKEN, StandInCanvas, throttle_403, throttle_429
from tiny_course import grader

DEADLINE = '[deadline]\ndue = 2031-02-03 23:59:00\ntimezone = "UTC"\npercent_per_day = 10\n'
LOOK_FOR_TOKEN = """
import glob, os
found = [str(os.environ)]
for path in glob.glob("/proc/[0-9]*/environ"):
    if path.split("/")[2] in (str(os.getpid()), str(os.getppid())):
        try:
            found.append(open(path).read())
        except OSError:
            pass
print("Looked:", *found)
"""
# Each notebook, and its mark out of 5.
WORK = [
    (tiny_course.answer(after=[LOOK_FOR_TOKEN]), 5),
    (tiny_course.answer({2: "def spread(numbers):\n    return 0"}), 3),
    (tiny_course.answer({3: 'print("Above the mean:", -1)'}), 4),
]


@pytest.fixture
def canvas():
    canvas = StandInCanvas(points_possible=20.0)
    yield canvas
    canvas.close()


def test_a_class_through_throttling_dropped_connections_and_a_kill(canvas, tmp_path):
    course = tiny_course.make_course(tmp_path, settings=DEADLINE)
    expected, canvas.most_per_page = {}, 10
    for number in range(60):
        notebook, mark = WORK[number % 3]
        is_late, has_more_time = number % 10 == 0, number % 20 == 0
        person = canvas.enrol(f"Synthetic S{number:03}", due=DUE + timedelta(3 * has_more_time))
        canvas.hand_in(person, {"tiny.ipynb": notebook}, DUE + timedelta(hours=30 * is_late - 1))
        expected[person.id] = 4 * mark * (0.8 if is_late and not has_more_time else 1)
    environment = {"CANVAS_TOKEN": TOKEN}

    canvas.fault("GET", "/submissions$", throttle_403, skip=2)
    canvas.fault("GET", "/users$", drop_before, skip=1)
    canvas.store.fault("GET", "", cut_short, skip=20)
    pulled = grader("pull", canvas.address, "--out", "in", cwd=course, env=environment)
    assert pulled.returncode == 0, pulled.stderr
    assert "60 students, 60 with work, 60 new files" in pulled.stdout

    graded = grader("grade", "tiny", "in", "--out", "results", cwd=course, env=environment)
    assert graded.returncode == 0, graded.stderr

    def kill_once_written(request, answer):
        reply = answer()
        first.kill()
        return reply

    canvas.fault("PUT", "", drop_after, skip=2)
    canvas.fault("PUT", "", throttle_429, skip=4)
    canvas.fault("POST", "", throttle_403, skip=14)
    canvas.fault("PUT", "", kill_once_written, skip=10)
    canvas.fault("PUT", "", drop_after, skip=10)
    canvas.fault("PUT", "", drop_before, skip=10)
    push = ["push", "results", canvas.address, "--yes"]
    with subprocess.Popen(
        [sys.executable, "-m", "grader", *push],
        cwd=course,
        env=os.environ | environment,
        stdout=subprocess.DEVNULL,
    ) as first:
        first.wait(300)
    assert first.returncode == (1 if sys.platform == "win32" else -signal.SIGKILL)
    assert sum(len(person.comments) for person in canvas.people.values()) == 12

    pushed = grader(*push, cwd=course, env=environment)
    assert pushed.returncode == 0, pushed.stdout + pushed.stderr
    assert "Up to date in Canvas: 12 students" in pushed.stdout
    assert "Sent and checked: 48 students" in pushed.stdout

    assert not any(fault.times for fault in canvas.faults + canvas.store.faults)
    assert not canvas.seen("DELETE")
    for person in canvas.people.values():
        assert canvas.score(person) == pytest.approx(expected[person.id])
        assert len(person.comments) == 1
        assert f"Feedback for <bdi>{person.name}</bdi>" in canvas.attached(person)
        assert person.name in canvas.attached(person, ".ipynb")

    assert "Looked: environ(" in canvas.attached(canvas.people[4001])
    said = "".join(each.stdout + each.stderr for each in (pulled, graded, pushed))
    files = [file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()]
    assert TOKEN not in said and not any(TOKEN.encode() in content for content in files)
    assert not canvas.store.heard(TOKEN)
