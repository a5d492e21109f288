"""One version of an assignment: a frozen copy of its folders, and its engines while they are warm.

The copy is what stays in service while the course is edited, also over a restart.
"""

import contextlib
import functools
import os
import shutil
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from grader.authoring.packaging import zipped
from grader.authoring.public import make_public_checks
from grader.authoring.release import release
from grader.cache.store import Cache, code_digest, digest
from grader.files import FileOnDisk, digest_of_file, write_atomically
from grader.grading.engine import Engine, open_engine
from grader.grading.pipeline import grade_submission
from grader.intake import wanted_for
from grader.marking.prepared import PreparedAssignment
from grader.model.assignment import load_assignment
from grader.model.report import Report
from grader.model.submission import Submission, submission_of
from grader.sandbox.policy import secrets_of
from grader.service.home import Home
from grader.student.public_checks import PublicChecks

_PARTS = ("solutions", "autograder_tests", "data")

Grade = Callable[[Submission], Report]


class Stopped(Exception):
    """The site is stopping. That says nothing about an assignment, so it is no `GraderError`."""


@dataclass(frozen=True)
class Workshop:
    """What all the engines of a site are opened with."""

    home: Home
    cache: Cache
    scheduler: str | None
    tell: Callable[[str], None]
    stopping: threading.Event

    @property
    def private(self) -> list[Path]:
        return [self.home.results, *secrets_of(self.home.course)]

    def require_running(self) -> None:
        """Call this before each slow step, which a stop would have to wait for."""
        if self.stopping.is_set():
            raise Stopped


@dataclass
class Engines:
    official: Engine
    public_checks: PublicChecks
    mark: Grade
    check: Grade
    """Runs the public checks alone, in an engine that holds no solution and no hidden data."""
    stack: contextlib.ExitStack
    users: int = 0


def source_files(course: Path, name: str) -> dict[str, Path]:
    """List the files that an assignment is made of, by their paths in the course."""
    found: list[Path] = []
    for part in _PARTS:
        for parent, folders, names in os.walk(course / part / name, followlinks=True):
            folders[:] = [each for each in folders if not each.startswith((".", "__"))]
            found += (Path(parent, each) for each in names if each[0] != "." and each[-1] != "~")
    return {path.relative_to(course).as_posix(): path for path in sorted(found)}


def freeze(home: Home, name: str) -> str:
    """Copy an assignment as it is in the course now, unless that is done. Names the version."""
    files = {
        relative: FileOnDisk(str(path), path.stat().st_size, digest_of_file(path))
        for relative, path in source_files(home.course, name).items()
    }
    version = digest({relative: file.digest for relative, file in files.items()})[:16]
    folder = home.versions / name / version
    if not folder.exists():
        draft = folder.with_name(".draft")
        shutil.rmtree(draft, ignore_errors=True)
        (draft / "solutions" / name).mkdir(parents=True)
        for relative, file in files.items():
            write_atomically(draft / relative, file)
        draft.rename(folder)
    return version


class Version:
    def __init__(self, workshop: Workshop, name: str, version: str) -> None:
        """Read a frozen copy. Raises `GraderError` for whatever is wrong with it."""
        self.id, self._workshop = version, workshop
        self.folder = workshop.home.versions / name / version
        self.assignment = own = load_assignment(self.folder, name)
        self.wanted = wanted_for(name, own.starter, own.data, own.settings.hand_in)
        self.used_at = time.monotonic()
        self._engines: Engines | None = None
        self._opening, self._counting = threading.Lock(), threading.Lock()

    @property
    def is_warm(self) -> bool:
        return self._engines is not None

    @contextlib.contextmanager
    def engines(self) -> Iterator[Engines]:
        """Lend the engines, and open them first if need be."""
        with self._opening:
            with self._counting:
                engines = self._engines
                if engines:
                    engines.users += 1
            if engines is None:
                engines = self._engines = self._open()
        try:
            yield engines
        finally:
            with self._counting:
                self.used_at = time.monotonic()
                engines.users -= 1
                is_last = not engines.users and engines is not self._engines
            if is_last:
                engines.stack.close()

    def cool(self, at_once: bool = False) -> None:
        """Close the engines once nobody uses them. Whoever comes next opens new ones."""
        with self._counting:
            engines, self._engines = self._engines, None
            may_close = engines is not None and (at_once or not engines.users)
        if engines and may_close:
            engines.stack.close()

    @property
    def starter(self) -> Path:
        """Name the zip that students get. It is there once the engines have opened."""
        return self.folder / f"starter-{code_digest()}.zip"  # It holds this release's wheel.

    def _open(self) -> Engines:
        shop = self._workshop
        shop.require_running()
        with contextlib.ExitStack() as stack:
            opening = functools.partial(open_engine, cache=shop.cache, for_a_class=True)
            # With a cluster, this machine runs the reference alone.
            official = stack.enter_context(
                opening(
                    self.assignment,
                    confine="where possible" if shop.scheduler else "always",
                    private=shop.private,
                    tell=shop.tell,
                )
            )
            shop.require_running()
            public_checks = make_public_checks(official)
            shop.require_running()
            self._write_starter(public_checks)
            shop.require_running()
            on_site = _with_official_limits(public_checks.prepared, official.assignment)
            public = stack.enter_context(opening(on_site, sandbox=official.sandbox))
            mark: Grade = functools.partial(grade_submission, official, for_markers=True)
            check: Grade = functools.partial(grade_submission, public)
            if shop.scheduler:
                from grader.grading import dask

                client = stack.enter_context(dask.connect(shop.scheduler, shop.tell))
                mark, check = (
                    stack.enter_context(
                        dask.on_cluster(client, each, "always", shop.private, shop.tell)
                    )
                    for each in (official, public)
                )
            else:  # So that the first student finds the given code run.
                check(submission_of("starter", on_site.starter))
            shown = replace(public_checks, prepared=on_site)
            return Engines(official, shown, mark, check, stack.pop_all(), users=1)

    def _write_starter(self, public_checks: PublicChecks) -> None:
        """Raises `GraderError` if a secret would go out."""
        if self.starter.exists():
            return
        with tempfile.TemporaryDirectory(prefix="grader-starter-") as scratch:
            release(self.assignment, public_checks, Path(scratch, self.assignment.name))
            paths = (path for path in Path(scratch).rglob("*") if path.is_file())
            files = {path.relative_to(scratch).as_posix(): path.read_bytes() for path in paths}
        for earlier in self.folder.glob("starter-*.zip"):
            earlier.unlink()
        write_atomically(self.starter, zipped(files))


def _with_official_limits(
    public: PreparedAssignment, official: PreparedAssignment
) -> PreparedAssignment:
    """Stop a run where official grading would, and let it share that grading's data and fits.

    A released folder has wider limits, since it runs on machines that nobody has timed.
    """
    released = official.reference_runs[0]
    return replace(
        public,
        limits=replace(public.limits, seconds=official.seconds),
        call_seconds=official.call_seconds,
        reference_runs=(replace(public.reference_runs[0], key=released.key, files=released.files),),
    )
