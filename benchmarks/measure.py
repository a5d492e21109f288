"""What a command costs, with all the processes that it starts. Linux only."""

import contextlib
import os
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil


@dataclass(frozen=True)
class Cost:
    wall: float
    cpu: float
    megabytes: float
    """The peak of the summed proportional set sizes, so a shared page counts once."""


def measure(
    command: Sequence[object], folder: Path, environment: Mapping[str, str], every: float = 2.0
) -> Cost:
    """Ends the benchmark if the command fails. Looking at memory, `every` seconds, slows it."""
    words, peak, over = [*map(str, command)], 0, threading.Event()
    settings = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}

    def sample(pid: int) -> None:
        nonlocal peak
        while not over.wait(every):
            peak = max(peak, memory_of(pid))

    with tempfile.TemporaryFile("w+") as log:
        started = time.perf_counter()
        process = subprocess.Popen(
            words, cwd=folder, env={**settings, **environment}, stdout=log, stderr=log
        )
        threading.Thread(target=sample, args=[process.pid], daemon=True).start()
        _, status, usage = os.wait4(process.pid, 0)
        wall, process.returncode = time.perf_counter() - started, os.waitstatus_to_exitcode(status)
        over.set()
        if process.returncode:
            log.seek(0)
            raise SystemExit(f"{' '.join(words)} failed:\n{log.read()[-3000:]}")
    return Cost(wall, usage.ru_utime + usage.ru_stime, peak / 1e6)


def memory_of(pid: int) -> int:
    total = 0
    with contextlib.suppress(psutil.Error):
        root = psutil.Process(pid)
        for process in (root, *root.children(recursive=True)):
            with contextlib.suppress(psutil.Error):
                total += process.memory_full_info().pss
    return total
