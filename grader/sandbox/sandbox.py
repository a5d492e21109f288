"""A source of confined processes, each in a folder of its own."""

import contextlib
import dataclasses
import secrets
import sys
import tempfile
import threading
import weakref
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from msgspec.structs import replace

from grader.cache.fitstore import FitStore
from grader.model.settings import Limits
from grader.protocol.messages import Setup
from grader.runtime.folder import remove_tree
from grader.sandbox import policy
from grader.sandbox.fits import ClassFits
from grader.sandbox.home import Home
from grader.sandbox.launch import Launcher, SandboxError
from grader.sandbox.process import Process, Stopped
from grader.sandbox.shelf import Shelf

_STARTING_SECONDS = 300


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
    fits: ClassFits | None = None
    trusted: bool = False
    """The code is as trusted as the person running it, so the results of its fits can be kept."""
    gives_fits: bool = False
    """Other runs may gain by its fits. Never where it holds values that it did not work out."""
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

    def class_fits(
        self, store: FitStore | None, limits: Limits, seconds: float
    ) -> ClassFits | None:
        """Serve a store's fits to runs with these limits, and add to it from clean processes."""
        if store is None:
            return None
        job = Job(limits=limits, seconds=seconds, shown=False, trusted=True)
        fits: ClassFits = ClassFits(
            store, lambda: self.start(dataclasses.replace(job, fits=fits)), seconds
        )
        return fits

    def start(self, job: Job) -> Process:
        if self.closed:
            raise SandboxError("Grading was interrupted.")
        home, confinement = Home(self.scratch, self._shelf), self.confinement
        # Without confinement, nothing would keep one notebook from changing a file for all.
        shared = home.add_data(job.data, sharing=bool(confinement) and job.shares_data)
        home.add_helpers(job.helpers)
        if confinement:
            readable = (*confinement.readable, *shared, str(home.inbox))
            confinement = replace(confinement, readable=readable)
        if confinement and confinement.user is not None and sys.platform == "linux":
            confinement = replace(confinement, user=(user := _unused_user()))
            home.give_to(user)
        process = Process(self._launcher.launch(), home, job.limits)
        if job.fits:
            process.find_fits = job.fits.find
        with self._lock:
            self._processes.add(process)
        setup = Setup(
            str(home.folder),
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
            has_fit_cache=job.fits is not None,
            trusted=job.trusted,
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
