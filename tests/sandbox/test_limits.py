"""A runaway step is stopped and named, and the steps around it keep what they made.

Every excess here is small and ends by itself, should a limit ever fail to stop it.
"""

import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import psutil
import pytest
from running import failures, is_gone, linux_only, new_sandbox, plan_of, printed, run_cells

from grader.checks.verdict import CheckFault, Unsure
from grader.checks.view import Trace
from grader.model.settings import Limits
from grader.protocol import wire
from grader.runtime import output
from grader.runtime.libraries.matplotlib import inline
from grader.sandbox import watchdog
from grader.sandbox.file_run import MAX_STOPS
from grader.sandbox.launch import SandboxError
from grader.sandbox.run import run_notebook
from grader.sandbox.sandbox import Job

pytestmark = [pytest.mark.slow, linux_only]

LIMITS = Limits(memory_mb=400, disk_mb=4, files=50, processes=6)
PRELUDE = """
    import ctypes, os, signal, subprocess, sys, tempfile, threading, time, numpy as np
    before, end = 1, time.time() + 20
    def spin():
        while time.time() < end: pass
    def in_children(count, work):
        for _ in range(count):
            if os.fork() == 0:
                work()
                os._exit(0)
        os.wait()
    def channel():
        links = {n: f"/proc/self/fd/{n}" for n in range(3, 30)}
        return next(n for n, p in links.items() if os.path.exists(p) and "socket" in os.readlink(p))
    """

ENDLESS = {
    "a loop": "spin()",
    "a sleep": "time.sleep(20)",
    "a loop that swallows everything": """
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGALRM):
            signal.signal(number, signal.SIG_IGN)
        while time.time() < end:
            try: spin()
            except BaseException: pass""",
    "native code": "sum(range(2 * 10**9))",
    "a loop that prints": "while time.time() < end: print('again')",
    "a stopped process": """
        subprocess.Popen("sleep 20; kill -CONT $PPID", shell=True)
        os.kill(os.getpid(), signal.SIGSTOP)""",
    "a repr that hangs": "class Slow:\n    def __repr__(self): spin()\nSlow()",
    "busy children": "in_children(4, spin)",
    "half a reply": """
        threading.Timer(20, os._exit, [1]).start()
        os.write(channel(), (1000).to_bytes(8, "little"));""",
}
EXCESSES = {
    "exit": ("os._exit(0)", "exit code 0"),
    "exit before a child": ("if os.fork(): os._exit(3)\ntime.sleep(20)", "exit code 3"),
    "crash": ("ctypes.string_at(0)", "SIGSEGV"),
    "abort": ("os.abort()", "SIGABRT"),
    "memory": ("big = np.ones(450 * 2**17)", "400 MB of memory"),
    "memory of children": (
        "in_children(3, lambda: [np.ones(150 * 2**17), time.sleep(20)])",
        "400 MB of memory",
    ),
    "disk": ("for n in range(6): np.save(str(n), np.ones(2**17))", "4 MB to disk"),
    "one large file": ("np.save('large', np.ones(2**20))", "4 MB to disk"),
    "nameless files": (
        "held = [tempfile.TemporaryFile() for _ in range(6)]\n"
        "for file in held: file.write(bytes(2**20))",
        "4 MB to disk",
    ),
    "native output": ("!head -c 9000000 /dev/zero", "4 MB to disk"),
    "files": ("for n in range(60): open(str(n), 'w').close()", "50 files"),
    "nested folders": ("os.makedirs('a/' * 45)", "40 deep"),
    "processes": ("in_children(7, lambda: time.sleep(20))", "6 processes"),
    "detached processes": (
        "for _ in range(7): subprocess.Popen(['sleep', '20'], start_new_session=True)",
        "6 processes",
    ),
    "threads": (
        "for _ in range(50): threading.Thread(target=time.sleep, args=[20]).start()",
        "48 threads",
    ),
    "nonsense for a reply": ("os.write(channel(), b'\\x02' + bytes(9))", "made no sense"),
    "a huge reply": ("os.write(channel(), b'\\xff' * 8)", "too much data"),
}


@pytest.fixture(scope="module")
def sandbox(tmp_path_factory):
    with new_sandbox(tmp_path_factory) as sandbox:
        yield sandbox


@pytest.fixture
def parent(sandbox):
    return psutil.Process(int(printed(sandbox, "import os; os.getppid()")))


def values(recording):
    frames = {name: frame for step in recording.steps for name, frame in step.values.items()}
    return {name: wire.decode(frame.tobytes(), Any) for name, frame in frames.items()}


def stop_of(sandbox, parent, cell, seconds):
    job = {"limits": LIMITS, "seconds": seconds, "watched": ("before", "after")}
    recording = run_cells(sandbox, PRELUDE, cell, "after = before + 1", **job)
    assert failures(recording) == [None, "Stopped", None]
    assert values(recording) == {"before": 1, "after": 2}
    assert parent.children(recursive=True) == []
    assert list(sandbox.scratch.glob("run-*")) == []
    return recording.steps[1].failure


@pytest.mark.parametrize("name", ENDLESS)
def test_a_step_that_does_not_end_is_stopped(sandbox, parent, name):
    failure = stop_of(sandbox, parent, ENDLESS[name], seconds=0.5)
    assert (failure.cell, failure.message[:18]) == (2, "it ran out of time")


@pytest.mark.parametrize("name", EXCESSES)
def test_an_excess_is_stopped_and_named(sandbox, parent, name):
    cell, reason = EXCESSES[name]
    assert reason in stop_of(sandbox, parent, cell, seconds=15).message


def test_use_within_the_limits_is_left_alone(sandbox):
    cell = """
        held = np.ones(100 * 2**17)
        for n in range(45): np.save(str(n), np.ones(10_000))
        in_children(5, lambda: time.sleep(0.3))"""
    data = {f"data/{n}": bytes(100_000) for n in range(60)}
    assert failures(run_cells(sandbox, PRELUDE, cell, limits=LIMITS, data=data)) == [None, None]


def test_one_huge_request_for_memory_is_an_ordinary_error(sandbox):
    recording = run_cells(sandbox, PRELUDE, "np.empty(2**29)", "before", limits=LIMITS)
    assert failures(recording) == [None, "MemoryError", None]


def test_detached_children_end_with_their_run(sandbox, parent):
    cell = """
        subprocess.Popen(["sleep", "20"], start_new_session=True)
        if os.fork() == 0:
            os.setsid()
            if os.fork() == 0:
                time.sleep(20)
            os._exit(0)
        os.wait()
        !nohup sleep 20 > /dev/null &"""
    with run_notebook(sandbox, Job(), plan_of(PRELUDE, cell)):
        assert len(parent.children(recursive=True)) == 4
    assert parent.children(recursive=True) == []


def test_a_fork_that_runs_on_does_not_answer_for_its_parent(sandbox):
    assert printed(sandbox, "import os\nchild = os.fork()", "print(child > 0)") == "True"


def test_trouble_in_every_step_ends_after_a_few_attempts(sandbox):
    recording = run_cells(sandbox, "import os", *["os._exit(1)"] * 50)
    assert failures(recording) == [None] + ["Stopped"] * (MAX_STOPS + 1) + ["NotRun"] * 46


def test_trouble_that_shows_only_in_later_steps_ends_too(sandbox):
    trap = "import os; get_ipython().events.register('pre_run_cell', lambda info: os._exit(1))"
    assert failures(run_cells(sandbox, "x = 1", trap, *["x"] * 20))[:3] == [None, None, "Stopped"]


def test_a_known_endless_step_is_not_run_again(sandbox):
    plan = plan_of(PRELUDE, "spin()", "print('on')")
    with run_notebook(sandbox, Job(seconds=0.3), plan) as first:
        fatal = first.recording.fatal
    with run_notebook(sandbox, Job(seconds=600), plan, fatal=fatal) as second:
        assert second.recording.steps[1].failure == first.recording.steps[1].failure
        assert second.recording.printed(2) == "on\n"


@pytest.mark.parametrize(
    "answer",
    [
        "answer = []; answer.append(answer)",
        "answer = []\nfor _ in range(50_000): answer = [answer]",
        "answer = [0]\nfor _ in range(19): answer = [answer] * 9",
        "answer = np.broadcast_to(0.0, (10**6, 10**6))",
        "answer = range(10**18)",
        "answer = 'x' * 300_000_000",
    ],
)
def test_a_huge_cyclic_or_deep_answer_spoils_only_itself(sandbox, answer):
    recording = run_cells(sandbox, PRELUDE, answer, watched=("before", "answer"))
    notebook = Trace(recording, None, students=True)
    assert notebook.value("before", 1) == 1
    with pytest.raises(Unsure, match="too large"):
        notebook.value("answer", 1)


def test_an_answer_is_never_asked_to_describe_or_compare_itself(sandbox):
    cell = """
        class Sly:
            __repr__ = __array__ = __float__ = __len__ = __iter__ = lambda *a, **k: os._exit(1)
            __eq__ = lambda self, other: True
        answer = Sly()"""
    recording = run_cells(sandbox, PRELUDE, cell, watched=("answer",))
    assert values(recording)["answer"][:3] == ["object", 0, "Sly"]


@pytest.mark.parametrize(
    "flood",
    [
        "for n in range(20_000): print('line' * 50)",
        "print('x' * 20_000_000)",
        "for n in range(3000): print(n); print(n, file=sys.stderr)",
        "for n in range(600): display(n)",
        "for n in range(3000): print(n); get_ipython().display_pub.clear_output()",
    ],
)
def test_a_flood_of_output_is_cut_and_the_answer_after_it_is_kept(sandbox, flood):
    recording = run_cells(sandbox, PRELUDE, f"{flood}\nprint('errors: 90')", "display(7)")
    shown = recording.outputs[1]
    assert len(shown) < output.MAX_STEP_OUTPUTS + 5
    assert sum(len(each.text) for each in shown if each) < 1.2 * output.MAX_STEP_TEXT
    assert recording.printed(1).endswith("errors: 90\n")
    assert [(each.kind, each.text) for each in recording.outputs[2]] == [("display", "7")]


def test_only_so_many_figures_are_drawn(sandbox):
    cell = """
        import matplotlib.pyplot as plt
        for n in range(45):
            plt.figure(figsize=(0.2, 0.2)).add_artist(plt.Line2D([0, 1], [0, 1]))
            plt.axes().set_axis_off()
            plt.show()"""
    shown = run_cells(sandbox, cell).outputs[0]
    assert sum("image/png" in each.rich for each in shown) == inline.MAX_RENDERED


def test_a_forged_failure_is_cut_down_to_the_notebook(sandbox):
    cell = """
        from grader.protocol.messages import Failure
        get_ipython().failure = lambda error: Failure("k" * 9999, "m" * 9999, 99, 99)
        1 / 0"""
    failure = run_cells(sandbox, cell).steps[0].failure
    assert (failure.cell, failure.line, len(failure.kind + failure.message)) == (1, None, 1000)


@pytest.mark.parametrize("trouble", ["spin()", "time.sleep(20)", "os._exit(1)"])
def test_a_function_that_hangs_or_crashes_costs_no_other_function(sandbox, trouble):
    plan = plan_of(PRELUDE, f"def bad(): {trouble}\ndef good(): return 5")
    job = Job(call_seconds=0.3, watched=("bad", "good"))
    with run_notebook(sandbox, job, plan) as run:
        notebook = Trace(run.recording, run.call, students=True)
        for _ in range(200):
            with pytest.raises(CheckFault, match="was stopped"):
                notebook.value("bad", 1)()
        assert notebook.value("good", 1)() == 5


def test_a_full_disk_is_not_put_down_to_the_notebook(sandbox, monkeypatch):
    usage = psutil.disk_usage("/")._replace(free=0)
    monkeypatch.setattr("shutil.disk_usage", lambda path: usage)
    with pytest.raises(OSError, match="No space left"):
        run_cells(sandbox, "raise OSError")


def test_a_run_that_cannot_be_watched_is_ended_as_our_fault(sandbox, parent, monkeypatch):
    with run_notebook(sandbox, Job(watched=("spin",)), plan_of(PRELUDE)) as run:
        monkeypatch.setattr("grader.sandbox.watchdog.family", lambda pid: 1 / 0)
        with pytest.raises(SandboxError, match="could not be measured"):
            Trace(run.recording, run.call, students=True).value("spin", 0)()
    assert parent.children() == []


def test_a_file_name_cannot_leave_the_folder(sandbox):
    with pytest.raises(ValueError, match="not a name inside"):
        run_cells(sandbox, "1", helpers={"../outside.py": b""})
    assert not (sandbox.scratch / "outside.py").exists()


@pytest.mark.parametrize(("start", "confined"), [("fork", True), ("fork", False), ("spawn", False)])
def test_nothing_outlives_a_grader_that_is_killed(tmp_path_factory, monkeypatch, start, confined):
    script = f"""
        import pathlib, sys
        from running import Launcher, Sandbox, run_cells
        sandbox = Sandbox(Launcher(pathlib.Path(sys.argv[1]), modules=()), confined={confined})
        run_cells(sandbox, '''
            import subprocess, time
            subprocess.Popen(["sleep", "30"], start_new_session={start == "fork"})
            time.sleep(30)''')"""
    scratch = tmp_path_factory.mktemp("scratch")
    monkeypatch.setenv("GRADER_START", start)
    monkeypatch.setenv("TMPDIR", str(scratch))
    cache = tmp_path_factory.getbasetemp() / "sandbox-cache"
    command = [sys.executable, "-c", textwrap.dedent(script), cache]
    with psutil.Popen(
        command, cwd=Path(__file__).parents[1] / "support", stdin=subprocess.DEVNULL
    ) as grader:
        deadline = time.monotonic() + 120
        while "sleep" not in [each.name() for each in grader.children(recursive=True)]:
            assert grader.poll() is None and time.monotonic() < deadline
            time.sleep(0.05)
        started = grader.children(recursive=True)
        grader.send_signal(signal.SIGKILL)
    assert all(map(is_gone, started))
    if start == "fork":
        assert list(scratch.iterdir()) == []


@pytest.mark.parametrize(
    ("waits", "charged"),
    [
        ({1: 0, 2: 0}, 8),
        ({1: 6, 2: 0}, 2),
        ({1: 0, 2: 6}, 2),
        ({1: 3, 2: 6}, 2),
        ({1: 8, 2: 0}, 0.4),
    ],
    ids=["nobody", "itself", "its thread or worker", "both", "for ever"],
)
def test_waiting_for_a_core_is_not_charged(waits, charged, tmp_path, monkeypatch):
    """Eight seconds pass on a made-up clock, in which a run's processes wait this long."""
    now, waited = 0, dict.fromkeys(waits, 0)
    monkeypatch.setattr(watchdog, "time", SimpleNamespace(monotonic=lambda: now))
    monkeypatch.setattr(watchdog, "_waits_for_a_core", lambda pid: dict(waited))
    monkeypatch.setattr(watchdog.Watchdog, "_watch", lambda self: None)
    clock = watchdog.Watchdog(1, tmp_path, LIMITS)
    clock.allow(60)
    now, waited = 8, waits
    assert clock.stop_clock() == pytest.approx(charged)
