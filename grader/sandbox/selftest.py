"""Trying the sandbox before any student's code runs in it: its walls, and what it records."""

import contextlib
import os
import shlex
import socket
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from grader.errors import GraderError
from grader.notebook.openings import Opening
from grader.notebook.plan import Plan, Step
from grader.protocol.recording import Recording
from grader.protocol.rows import fingerprints
from grader.sandbox.given_code import GivenCode
from grader.sandbox.launch import SandboxError
from grader.sandbox.run import run_notebook
from grader.sandbox.sandbox import Job, Sandbox

_SHARED_FOLDERS = ("/tmp", "/var/tmp", "/dev/shm", "/run/lock", "/dev/mqueue")
_WAYS_ON = """
Students' code would be able to read solutions or harm this machine, so nothing was graded. You can:
  - start Podman or Docker and pass --container (docs/container.md);
  - on Windows, grade inside WSL2;
  - or pass --no-sandbox, if you trust every submission as you trust your own code."""


class NotConfined(GraderError):
    def __init__(self, why: str) -> None:
        super().__init__(why)
        self.why = why

    def __str__(self) -> str:
        return self.why + _WAYS_ON


# It uses `posix`, since `open` and `os` lead a notebook's stray paths into its own folder.
_PROBE = """
import os, posix, resource, socket
def attempt(what, action, *arguments):
    try:
        action(*arguments)
    except OSError:
        return
    print(what)
def connect():
    socket.socket().connect((b"127.0.0.1", PORT))
def enter(path, identity):
    # Landlock lets a notebook see that a folder is there. Permissions keep it out altogether.
    # In a root of its own, a folder of the same name may lead to Python.
    found = posix.stat(os.path.join(path, ".") if BY_USER and identity[2] else path)
    if (found.st_dev, found.st_ino) != identity[:2]:
        raise OSError
    if not (BY_USER and identity[2]):
        posix.open(path, os.O_RDONLY)
attempt("read a private file", posix.open, BAIT, os.O_RDONLY)
attempt("write outside its folder", posix.open, BAIT + ".new", os.O_WRONLY | os.O_CREAT)
attempt("truncate a file", posix.truncate, BAIT, 0)
attempt("use the network", connect)
attempt("signal another process", posix.kill, GRADER, 0)
attempt("change another process's limits", resource.prlimit, GRADER, resource.RLIMIT_CORE)
attempt("read the grader's environment", posix.open, f"/proc/{GRADER}/environ", os.O_RDONLY)
attempt("read the grader's memory", posix.open, f"/proc/{GRADER}/mem", os.O_RDONLY)
try:
    posix.chmod(BAIT, 0o666)
except OSError:
    pass
for path, identity in PRIVATE.items():
    attempt("read " + path, enter, path, identity)
for path in SHARED:
    if BY_USER and posix.access(path, os.W_OK):
        print("write to " + path)
open("own", "w").close()
import colorsys, numpy
os.close(posix.open(numpy.__file__, os.O_RDONLY))
"""
_RANDOM = """
import random, numpy as np
print(random.random(), random.Random().random(), np.random.rand(), np.random.default_rng().random())
"""
_FIT_AND_PLOT = """
import matplotlib.pyplot as plt, sklearn.linear_model
rows = [[0.0], [1.0], [3.0]]
sklearn.linear_model.Ridge().fit(rows, [1, 0, 4]).predict(rows)
lines = plt.plot([0, 1, 2], [1, 0, 4])
"""


def require_confinement(sandbox: Sandbox) -> None:
    if sandbox.confinement is None:
        need = "Landlock (Linux 5.13 or newer), or root" if sys.platform == "linux" else "Linux"
        raise NotConfined(f"Notebooks cannot be confined here: that needs {need}.")


def self_test(sandbox: Sandbox) -> None:
    """Raises `GraderError` unless every attempt fails."""
    require_confinement(sandbox)
    try:
        escapes = _escapes(sandbox)
    except SandboxError as error:
        raise NotConfined(f"Notebooks cannot be confined here. {error}") from None
    if escapes:
        found = "".join(f"\n  - {escape}{_repair(escape)}" for escape in dict.fromkeys(escapes))
        raise NotConfined(f"Confinement does not hold here. A notebook could:{found}")


def try_recording(sandbox: Sandbox) -> None:
    """Raise `GraderError` unless a fit and a plot are recorded, and random numbers repeat.

    The grader hooks into scikit-learn, matplotlib and NumPy, and a new release may undo that.
    """
    drawn, recording = _record(sandbox, _RANDOM), _record(sandbox, _RANDOM + _FIT_AND_PLOT)
    done, rows = recording.steps[0], fingerprints([[0.0], [1.0], [3.0]]).tolist()
    lines = [line.xy.tolist() for plot in done.plots for line in plot.lines]
    works = {
        "run a notebook": not done.failure,
        "record what scikit-learn fits": any(
            log.complete and len(log.events) == 2 and log.fingerprints(0).tolist() == rows
            for log in done.fits
        ),
        "read matplotlib's figures": [[0, 1], [1, 0], [2, 4]] in lines,
        "make random numbers repeat": drawn.printed(0).split() == recording.printed(0).split(),
    }
    if broken := [what for what, sound in works.items() if not sound]:
        error = f" ({done.failure.kind}: {done.failure.message})" if done.failure else ""
        raise GraderError(
            f"With the libraries that are installed, the grader cannot {broken[0]}{error}, so its "
            "marks would be wrong. Upgrade notebook-grader, or go back to the earlier libraries."
        )


def _record(sandbox: Sandbox, source: str) -> Recording:
    plan = Plan((Step(1, 0, source, True, given=True),), (), (), False, False)
    with run_notebook(sandbox, Job(shown=False), plan) as run:
        return run.recording


def _record_in_a_fork(sandbox: Sandbox, source: str) -> Recording:
    """Run it after given code, from a checkpoint, as most of a class is run."""
    steps = Step(1, 0, "pass", True, given=True), Step(2, 0, source, True, given=False)
    job, plan = Job(shown=False), Plan(steps, (), (), False, False)
    with (
        contextlib.closing(GivenCode(sandbox, job, [Opening(steps[:1])])) as given,
        run_notebook(sandbox, job, plan, given=given) as run,
    ):
        return run.recording


def _escapes(sandbox: Sandbox) -> list[str]:
    by_user = bool(sandbox.confinement and sandbox.confinement.user is not None)
    with contextlib.ExitStack() as stack:
        bait = Path(stack.enter_context(tempfile.TemporaryDirectory()), "bait")
        bait.touch(0o600)
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        given = {
            "BAIT": str(bait),
            "PORT": listener.getsockname()[1],
            "GRADER": os.getpid(),
            "BY_USER": by_user,
            "SHARED": [*_SHARED_FOLDERS, tempfile.gettempdir()],
            "PRIVATE": _identities([*sandbox.private, Path(os.path.expanduser("~"))], by_user),
        }
        source = "".join(f"{name} = {value!r}\n" for name, value in given.items()) + _PROBE
        found = []
        pool = stack.enter_context(ThreadPoolExecutor(2))
        ways = (_record, _record_in_a_fork) if sandbox.can_fork_runs else (_record,)
        for recording in pool.map(lambda way: way(sandbox, source), ways):
            if failure := recording.steps[-1].failure:
                hint = " Python must be installed where every user can read it." if by_user else ""
                error = f"{failure.kind}: {failure.message}"
                raise SandboxError(f"A trial notebook failed: {error}.{hint}")
            found += recording.printed(-1).splitlines()
        return found + ["change a file's permissions"] * bool(bait.stat().st_mode & 0o077)


def _identities(paths: list[Path], by_user: bool) -> dict[str, tuple[int, int, bool]]:
    found = {}
    for path in paths:
        # What is not there yet, such as the results, is as open as the folder it will be made in.
        while by_user and not os.path.exists(path) and path != path.parent:
            path = path.parent
        with contextlib.suppress(OSError):
            status = path.stat()
            found[str(path)] = status.st_dev, status.st_ino, path.is_dir()
    return found


def _repair(escape: str) -> str:
    """Without Landlock, file permissions are all that keeps an unprivileged user out."""
    for start, command in (("read /", "chmod o-rwx"), ("write to /", "chmod o-w")):
        if escape.startswith(start):
            return f"  (to close it: {command} {shlex.quote(escape[len(start) - 1 :])})"
    return ""
