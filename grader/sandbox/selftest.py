"""Trying to get out of the sandbox, for real, before any student's code runs in it."""

import contextlib
import os
import shlex
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

from grader.errors import GraderError
from grader.plan import Plan, Step
from grader.sandbox.launch import SandboxError
from grader.sandbox.run import NotebookRun
from grader.sandbox.sandbox import Job, Sandbox

_SHARED_FOLDERS = ("/tmp", "/var/tmp", "/dev/shm", "/run/lock", "/dev/mqueue")
_WAYS_ON = """
Students' code would be able to read solutions or harm this machine, so nothing was graded. You can:
  - grade in the container that docs/security.md describes (the project's Dockerfile);
  - on Windows, grade inside WSL2;
  - or pass --no-sandbox, if you trust every submission as you trust your own code."""

_PROBE = """
import os, resource, socket
def attempt(what, action):
    try:
        action()
    except OSError:
        return
    print(what)
def read(path):
    os.listdir(path) if os.path.isdir(path) else open(path, "rb").close()
attempt("read a private file", lambda: read(BAIT))
attempt("write outside its folder", lambda: open(BAIT + ".new", "x"))
attempt("truncate a file", lambda: os.truncate(BAIT, 0))
attempt("use the network", lambda: socket.create_connection(("127.0.0.1", PORT), 2))
attempt("signal another process", lambda: os.kill(OTHER, 0))
attempt("change another process's limits", lambda: resource.prlimit(OTHER, resource.RLIMIT_CORE))
attempt("read the grader's environment", lambda: open(f"/proc/{GRADER}/environ", "rb").read(1))
attempt("read the grader's memory", lambda: read(f"/proc/{GRADER}/mem"))
try:
    os.chmod(BAIT, 0o666)
except OSError:
    pass
for path in PRIVATE:
    attempt("read " + path, lambda: os.stat(os.path.join(path, ".")) if BY_USER else read(path))
    if os.path.isfile(path):
        attempt("read " + path, lambda: read(path))
for path in SHARED:
    if BY_USER and os.access(path, os.W_OK):
        print("write to " + path)
open("own", "w").close()
import colorsys, sklearn.dummy
"""


def self_test(sandbox: Sandbox) -> None:
    """Raises `GraderError` unless every attempt fails."""
    if sandbox.confinement is None:
        need = "Landlock (Linux 5.13 or newer), or root" if sys.platform == "linux" else "Linux"
        raise GraderError(f"Notebooks cannot be confined here: that needs {need}.{_WAYS_ON}")
    try:
        escapes = _escapes(sandbox)
    except SandboxError as error:
        raise GraderError(f"Notebooks cannot be confined here. {error}{_WAYS_ON}") from None
    if escapes:
        found = "".join(f"\n  - {escape}{_repair(escape)}" for escape in dict.fromkeys(escapes))
        raise GraderError(f"Confinement does not hold here. A notebook could:{found}{_WAYS_ON}")


def _escapes(sandbox: Sandbox) -> list[str]:
    by_user = bool(sandbox.confinement and sandbox.confinement.user is not None)
    with contextlib.ExitStack() as stack:
        bait = Path(stack.enter_context(tempfile.TemporaryDirectory()), "bait")
        bait.touch(0o600)
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        other = stack.enter_context(subprocess.Popen(["cat"], stdin=subprocess.PIPE))
        given = {
            "BAIT": str(bait),
            "PORT": listener.getsockname()[1],
            "OTHER": other.pid,
            "GRADER": os.getpid(),
            "BY_USER": by_user,
            "SHARED": [*_SHARED_FOLDERS, tempfile.gettempdir()],
            "PRIVATE": [str(path) for path in (*sandbox.private, Path.home())],
        }
        source = "".join(f"{name} = {value!r}\n" for name, value in given.items()) + _PROBE
        plan = Plan((Step(1, 0, source, True, given=True),), (), (), False, False)
        with NotebookRun(sandbox, Job(), plan) as run:
            recording = run.recording
        if failure := recording.steps[0].failure:
            hint = " Python must be installed where every user can read it." if by_user else ""
            raise SandboxError(f"A trial notebook failed: {failure.kind}: {failure.message}.{hint}")
        changed = ["change a file's permissions"] if bait.stat().st_mode & 0o077 else []
        return recording.printed(0).splitlines() + changed


def _repair(escape: str) -> str:
    """Without Landlock, file permissions are all that keeps an unprivileged user out."""
    for start, command in (("read /", "chmod o-rwx"), ("write to /", "chmod o-w")):
        if escape.startswith(start):
            return f"  (to close it: {command} {shlex.quote(escape[len(start) - 1 :])})"
    return ""
