"""Start confined processes, each in a folder of its own."""

import contextlib
import dataclasses
import secrets
import sys
import threading
import weakref
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from msgspec.structs import replace

from grader.cache.fitstore import FitStore
from grader.log import log
from grader.model.output import Output
from grader.model.settings import Limits
from grader.notebook.plan import Step
from grader.protocol.confinement import Confinement
from grader.protocol.messages import Done, Resume, Setup
from grader.runtime.clocks import reads_a_clock
from grader.sandbox import policy
from grader.sandbox.fits import ClassFits
from grader.sandbox.home import Home
from grader.sandbox.launch import Child, ForkServer, Launcher, SandboxError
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


@dataclass(frozen=True)
class Checkpoint:
    """A process that has run some given code, and stays so for runs to be forked from."""

    process: Process
    server: ForkServer
    within: Path
    """Where its forks' folders go."""
    steps: tuple[Step, ...]
    done: tuple[Done, ...]
    outputs: tuple[tuple[Output | None, ...], ...]
    helpers: Mapping[str, bytes]
    looked_for: frozenset[str]
    """The names of the files and folders that its steps have asked for."""


class Sandbox:
    def __init__(self, launcher: Launcher, *, confined: bool) -> None:
        """Take over a launcher.

        With `confined`, the best confinement on offer is used, which may be none: see `self_test`.
        """
        self._launcher, self.scratch, self.private = launcher, launcher.scratch, launcher.private
        hidden = (*self.private, self.scratch)
        self.confinement = policy.choose_confinement(hidden) if confined else None
        self.closed = False
        self._processes = weakref.WeakSet[Process]()
        self._lock = threading.Lock()
        self._shelf = Shelf(self.scratch)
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

    @property
    def can_fork_runs(self) -> bool:
        """Tell whether a run can be forked from another, and still be confined to its folder."""
        has_own_user = self.confinement and self.confinement.user is not None
        return self._launcher.forks and self._launcher.for_many and not has_own_user

    def start(self, job: Job, forking: bool = False) -> Process:
        """A `forking` process is confined less, and is for given code alone."""
        home = self._new_home(self.scratch)
        # Without confinement, nothing would keep one notebook from changing a file for all.
        home.add_data(job.data, sharing=bool(self.confinement) and job.shares_data)
        home.add_helpers(job.helpers)
        confinement = self._confinement_to(home)
        if confinement and confinement.user is not None and sys.platform == "linux":
            confinement = replace(confinement, user=(user := _unused_user()))
            home.give_to(user)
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
            shared_data=home.shared,
            shown=job.shown,
            has_fit_cache=_may_use_fit_cache(job),
            trusted=job.trusted,
            before_each_cell=job.before_each_cell,
            modules=job.modules,
            forking=home.make_room_for_forks() if forking else None,
        )
        process = self._set_up(self._launcher.launch(), home, job, setup)
        process.seconds = 0.0
        return process

    def resume(self, checkpoint: Checkpoint, job: Job, cells: dict[int, int] | None) -> Process:
        """Fork a run whose notebook has these numbers for the checkpoint's `cells`.

        With None, the fork is for more given code. Raises `OSError` if the checkpoint is gone.
        """
        home = self._new_home(checkpoint.within)
        try:
            home.copy(checkpoint.process.home)
            home.change_helpers(checkpoint.helpers, job.helpers, job.data)
            child = checkpoint.server.fork()
        except OSError:
            home.remove()
            raise
        confinement = None if cells is None else self._confinement_to(home)
        request = Resume(str(home.folder), confinement, job.shown, cells or {}, cells is None)
        process = self._set_up(child, home, job, request)
        process.count_from(checkpoint.process)
        return process

    def _new_home(self, within: Path) -> Home:
        if self.closed:
            raise SandboxError("Grading was interrupted.")
        return Home(within, self._shelf)

    def _confinement_to(self, home: Home) -> Confinement | None:
        if self.confinement is None:
            return None
        readable = (*self.confinement.readable, *home.shared, str(home.inbox))
        return replace(self.confinement, readable=readable)

    def _set_up(self, child: Child, home: Home, job: Job, request: Setup | Resume) -> Process:
        process = Process(child, home, job.limits)
        if job.fits:
            process.find_fits, process.may_offer_fits = job.fits.find, job.gives_fits
        with self._lock:
            self._processes.add(process)
        try:
            process.ask(request, _STARTING_SECONDS)
        except Stopped as stop:
            problem = self._launcher.complaints().rpartition("\n")[2] or stop
            raise SandboxError(f"A process could not be set up: {problem}") from None
        return process


def _may_use_fit_cache(job: Job) -> bool:
    if job.fits and has_module_with_clock(job):
        log.info("The fit cache does not help a run where a module reads a clock.")
        return False
    return job.fits is not None


def has_module_with_clock(job: Job) -> bool:
    """Tell whether a module in the run's folder reads a clock. Any step might call it."""
    files = (*job.data.items(), *job.helpers.items())
    modules = (content for name, content in files if name.endswith(".py"))
    sources = (each.read_bytes() if isinstance(each, Path) else each for each in modules)
    return any(reads_a_clock(source.decode(errors="replace")) for source in sources)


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
