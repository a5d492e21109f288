"""A source of confined processes, each in a folder of its own."""

import contextlib
import errno
import os
import secrets
import shutil
import sys
import tempfile
import threading
import weakref
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from msgspec.structs import replace

from grader.files import write_files
from grader.model.settings import Limits
from grader.protocol.messages import Setup
from grader.runtime.folder import remove_tree
from grader.sandbox import policy
from grader.sandbox.launch import Launcher, SandboxError
from grader.sandbox.process import Process, Stopped
from grader.sandbox.shelf import Shelf

_STARTING_SECONDS = 300
SHARED_BYTES = 4_000_000
"""A data file of this size is shared by all runs. Each has its own copy of a smaller one."""


@dataclass(frozen=True)
class Job:
    """What a run needs besides its code."""

    data: Mapping[str, bytes | Path] = field(default_factory=dict)
    shares_data: bool = True
    """Large files may be read-only links."""
    helpers: Mapping[str, bytes] = field(default_factory=dict)
    limits: Limits = field(default_factory=Limits)
    seconds: float = 60.0
    watched: tuple[str, ...] | None = ()
    """The variables to report. None for all, which is for the reference."""
    value_bytes: int | None = None
    """A larger value is not recorded. By default, this follows the memory limit."""
    shown: bool = True
    fit_cache: Path | None = None
    collect_fits: bool = False
    """Add to `fit_cache`. Only for code that is as trusted as the person running it."""
    call_seconds: float = 10.0
    """For all the calls that one check makes."""
    answers_calls: bool = True
    """Checks will call into it, so it keeps its objects as they were after each step."""
    before_each_cell: str = ""
    tracks_changes: bool = False
    """Say of each call whether it changed anything, so that the replies can be used again."""
    modules: tuple[str, ...] = ()
    """Those of the `helpers` that are the assignment's own."""
    replaced: Mapping[str, dict[str, bytes]] = field(default_factory=dict)
    """For some of `modules`, pickles of the reference's values to put in at their import."""


class Sandbox:
    def __init__(
        self,
        cache: Path,
        *,
        confined: bool,
        private: Sequence[Path] = (),
        modules: Sequence[str] = (),
    ) -> None:
        """`private` stays unreadable even if it lies inside Python's folders.

        With `confined`, the best confinement on offer is used, which may be none: see `self_test`.
        `modules` are imported ahead of every run.
        """
        cache.mkdir(0o700, parents=True, exist_ok=True)
        self.scratch = Path(tempfile.mkdtemp(prefix="grader-")).resolve()
        self.private = tuple(path.resolve() for path in (*private, cache))
        hidden = (*self.private, self.scratch)
        self.confinement = policy.choose_confinement(hidden) if confined else None
        self.closed = False
        self._processes = weakref.WeakSet[Process]()
        self._lock = threading.Lock()
        self._shelf = Shelf(self.scratch)
        path = policy.import_path(hidden)
        self._launcher = Launcher(self.scratch, cache.resolve(), path, modules)
        if self.confinement and self.confinement.user is not None:
            self.scratch.chmod(0o711)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self.closed = True
        with self._lock:
            for process in self._processes:
                process.kill()
        self._launcher.close()
        remove_tree(self.scratch)

    def start(self, job: Job) -> Process:
        if self.closed:
            raise SandboxError("Grading was interrupted.")
        folder = Path(tempfile.mkdtemp(prefix="run-", dir=self.scratch))
        shared = self._lay_out_data(job, folder)
        for name, content in job.helpers.items():
            try:
                write_files(folder, {name: content})
            except OSError as error:
                # A student's file never replaces the data: marking reports such a namesake.
                if error.errno in (errno.ENOSPC, errno.EDQUOT):
                    raise
        confinement = self.confinement
        if confinement:
            confinement = replace(confinement, readable=(*confinement.readable, *shared))
        if confinement and confinement.user is not None and sys.platform == "linux":
            confinement = replace(confinement, user=(user := _unused_user()))
            for path in (folder, *folder.rglob("*")):
                os.chown(path, user, user, follow_symlinks=False)
        process = Process(self._launcher.launch(), folder, job.limits)
        with self._lock:
            self._processes.add(process)
        setup = Setup(
            str(folder),
            confinement,
            memory_bytes=job.limits.memory_mb * 2**20,
            file_bytes=(job.limits.disk_mb + 1) * 2**20,
            cpu_seconds=round(2 * job.seconds) + 600,
            value_bytes=job.value_bytes or job.limits.value_bytes,
            answers_calls=job.answers_calls,
            tracks_changes=job.tracks_changes,
            watched=job.watched,
            data_names=tuple(job.data),
            shared_data=shared,
            shown=job.shown,
            fit_cache=str(job.fit_cache) if job.fit_cache and job.fit_cache.exists() else None,
            collect_fits=job.collect_fits,
            before_each_cell=job.before_each_cell,
            modules=job.modules,
            replaced=dict(job.replaced),
        )
        try:
            process.ask(setup, _STARTING_SECONDS)
        except Stopped as stop:
            problem = self._launcher.complaints().rpartition("\n")[2] or stop
            raise SandboxError(f"A process could not be set up: {problem}") from None
        process.seconds = 0.0
        return process

    def _lay_out_data(self, job: Job, folder: Path) -> tuple[str, ...]:
        """Put the data in a run's folder, and list the shared files that it links to."""
        write_files(folder, {n: b"" if isinstance(d, Path) else d for n, d in job.data.items()})
        shared = []
        for name, source in job.data.items():
            if not isinstance(source, Path):
                continue
            # Without confinement, nothing would keep one notebook from changing it for all.
            if self.confinement and job.shares_data and source.stat().st_size >= SHARED_BYTES:
                shared.append(str(self._shelf.copy_of(source)))
                (folder / name).unlink()
                (folder / name).symlink_to(shared[-1])
            else:
                shutil.copyfile(source, folder / name)
        return tuple(shared)


def _unused_user() -> int:
    """A user for one run alone, so that runs cannot reach each other."""
    first, count = 2**30, 2**30
    # In a rootless container, only the mapped users exist.
    with contextlib.suppress(OSError, ValueError):
        ranges = [line.split() for line in Path("/proc/self/uid_map").read_text().splitlines()]
        end = max(int(inside) + int(length) for inside, _, length in ranges)
        if end < 2**31:
            first, count = 20_000, 40_000
    return first + secrets.randbelow(count)
