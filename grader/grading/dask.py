"""Grading on a Dask cluster. A worker shares no file with any other machine."""

import asyncio
import contextlib
import dataclasses
import logging
import secrets
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from urllib.parse import urlsplit

from distributed import (
    Client,
    KilledWorker,
    Reschedule,
    Scheduler,
    SchedulerPlugin,
    Worker,
    WorkerPlugin,
    get_worker,
)

from grader.cache.store import Cache, code_digest, library_versions
from grader.errors import GraderError
from grader.files import FileOnDisk, write_atomically, write_files
from grader.grading.data_files import KeptFiles, with_files
from grader.grading.engine import Engine, open_engine
from grader.grading.pipeline import grade_submission
from grader.grading.starting import Confine
from grader.marking.prepared import PreparedAssignment, pack, unpack_prepared
from grader.marking.report_builder import OUR_FAULT, unscored
from grader.model.report import Report
from grader.model.submission import Submission, Work, work_from
from grader.notebook.statements import imported_modules

IN_FLIGHT = 256
"""Notebooks sent out at once. Workers come and go, so their number at the start says little."""
ATTEMPTS = 3
_PAUSE_SECONDS = 1.0


class _Client(Client):
    def __del__(self) -> None:
        """Do nothing. Dask's own holds up the exit for a minute if the client never connected."""


@contextlib.contextmanager
def connect(address: str, tell: Callable[[str], None]) -> Iterator[Client]:
    if not address.strip():
        raise GraderError("--scheduler is empty. Give an address such as tls://HOST:8786.")
    # Whatever Dask would log about a lost connection, the error that ends the run says once.
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL + 1)
    try:
        client = _Client(address.strip(), set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise GraderError(
            f"Cannot reach a Dask scheduler at {address}: {error}\nGive the address that it "
            "printed when it started. For tls://, set the certificates as in docs/cluster.md."
        ) from None
    with contextlib.closing(client):
        parts = urlsplit(str(client.scheduler_info()["address"]))
        if parts.scheme == "tcp" and parts.hostname not in ("127.0.0.1", "::1", "localhost"):
            tell(f"{address} has no TLS: whoever can reach it can read solutions and marks.")
        yield client


@contextlib.contextmanager
def on_cluster(
    client: Client,
    engine: Engine,
    confine: Confine,
    private: Sequence[Path],
    tell: Callable[[str], None],
) -> Iterator[Callable[[Submission], Report]]:
    """Send the assignment to every worker, now or later, and give the way to grade there."""
    name, cache = f"grader-{secrets.token_hex(8)}", engine.cache
    keys = [each.key for each in engine.assignment.reference_runs]
    payload = WorkerPayload(
        pack(engine.assignment),
        _large_files(engine.assignment),
        cache.files_of_fits(keys) if cache.keeps_fits else None,
        confine,
        tuple(str(path.resolve()) for path in (*private, cache.folder)),
        code_digest(),
        library_versions() | _versions_used_by(engine.assignment),
    )
    try:
        client.register_plugin(_Sweeper(name, client.id), name=name)
        client.register_plugin(GraderWorkerPlugin(payload), name=name)
    except (ImportError, AttributeError) as error:
        raise GraderError(
            f"The cluster cannot load the grader: {error}. Install this release of "
            "notebook-grader[dask] for the scheduler and every worker."
        ) from None
    del payload
    if not client.nthreads():
        tell("The cluster has no worker yet. Grading begins when one joins.")

    def attempt(submission: Submission, work: Work) -> Report:
        sent = dataclasses.replace(submission, read=None)
        try:
            report: Report = client.submit(grade_on_worker, name, sent, work, pure=False).result()
        except KilledWorker as error:
            return unscored(engine.assignment, submission.student, "error", OUR_FAULT, str(error))
        except (CancelledError, OSError):
            raise GraderError(
                "The connection to the Dask scheduler was lost. What was graded is stored: "
                "run the same command again to go on."
            ) from None
        return report

    def grade(submission: Submission) -> Report:
        assert submission.read
        work = submission.read()
        # Saved outputs never count, and can be most of a file.
        work = work_from(work.filename, work.cells(), work.helpers)
        # A worker that is being shut down may still answer, with an error.
        for _ in range(ATTEMPTS - 1):
            if (report := attempt(submission, work)).status != "error":
                return report
            time.sleep(_PAUSE_SECONDS)
        return attempt(submission, work)

    yield grade


def _large_files(assignment: PreparedAssignment) -> dict[str, bytes]:
    """Read each once, though both data sets may have it."""
    files = (file for run in assignment.reference_runs for file in run.files.values())
    distinct = {file.digest: file for file in files if isinstance(file, FileOnDisk)}
    return {digest: bytes(file) for digest, file in distinct.items()}


class _Sweeper(SchedulerPlugin):
    """Takes the solution off the cluster when the grader leaves, even if it was killed."""

    def __init__(self, name: str, client: str) -> None:
        self._name, self._client = name, client

    def remove_client(self, scheduler: Scheduler, client: str) -> None:
        if client == self._client:
            scheduler.remove_plugin(self._name)
            if self._name in scheduler.worker_plugins:
                scheduler.loop.add_callback(scheduler.unregister_worker_plugin, None, self._name)


@dataclass(frozen=True)
class WorkerPayload:
    prepared: bytes
    files: dict[str, bytes]
    """The large data files, by digest. A worker empties this once they are on its disk."""
    fits: dict[str, bytes] | None
    """The files of the fit caches, or None where there is to be no cache."""
    confine: Confine
    private: tuple[str, ...]
    """The sender's own folders, in case the worker can see them."""
    code: str
    versions: dict[str, str]


def grade_on_worker(plugin_name: str, submission: Submission, work: Work) -> Report:
    worker = get_worker()
    plugin = worker.plugins[plugin_name]
    assert isinstance(plugin, GraderWorkerPlugin)
    try:
        engine = plugin.engine()
    except (GraderError, OSError) as error:
        raise GraderError(f"On the Dask worker {worker.address}: {error}") from None
    return grade_submission(
        engine, dataclasses.replace(submission, read=lambda: work), for_markers=True
    )


class GraderWorkerPlugin(WorkerPlugin):
    """Holds one engine for each worker, opened for its first notebook."""

    def __init__(self, payload: WorkerPayload) -> None:
        self._payload = payload

    def setup(self, worker: Worker) -> None:
        self._home = Path(worker.local_directory)
        self._lock, self._stack = threading.Lock(), contextlib.ExitStack()
        self._engine: Engine | None = None
        self._closed = False

    async def teardown(self, worker: Worker) -> None:
        await asyncio.to_thread(self._close)

    def engine(self) -> Engine:
        with self._lock:
            if self._engine is None:
                if self._closed:  # Dask runs the task elsewhere, or nobody waits for it.
                    raise Reschedule
                self._engine = self._open()
            return self._engine

    def _open(self) -> Engine:
        payload = self._payload
        _require_the_same_software(payload)
        with contextlib.ExitStack() as stack:
            folder = tempfile.TemporaryDirectory(prefix="grader-", dir=self._home)
            cache = Cache(Path(stack.enter_context(folder)), keeps_fits=payload.fits is not None)
            write_files(cache.folder, payload.fits or {})
            kept = KeptFiles(cache)
            for digest, content in payload.files.items():
                write_atomically(kept.path_of(digest), content)
            opening = open_engine(
                with_files(unpack_prepared(payload.prepared), kept.keep),
                confine=payload.confine,
                private=[Path(path) for path in payload.private],
                cache=cache,
                for_a_class=True,
            )
            engine = stack.enter_context(opening)
            self._stack = stack.pop_all()
        payload.files.clear()
        return engine

    def _close(self) -> None:
        with self._lock:
            self._closed = True
            self._stack.close()


def _require_the_same_software(payload: WorkerPayload) -> None:
    """Raise `GraderError` if this worker has other versions, which may give other marks."""
    ours = {name: _version(name) for name in payload.versions} | library_versions()
    others = [
        f"{name} {ours[name]}, not {version}"
        for name, version in payload.versions.items()
        if version != ours[name]
    ]
    if others or payload.code != code_digest():
        raise GraderError(
            f"it has {'; '.join(others) or 'another release of notebook-grader'}. Install the "
            "same versions as on the machine that runs `grader grade`, and restart the worker."
        )


def _versions_used_by(assignment: PreparedAssignment) -> dict[str, str]:
    """Give the version of each package that the reference or a check imports."""
    code = [step.source for step in assignment.reference_runs[0].recording.plan.steps]
    code += [
        text.decode(errors="replace")
        for n, text in assignment.check_files.items()
        if n.endswith(".py")
    ]
    modules = {name.partition(".")[0] for source in code for name in imported_modules(source)}
    providers = metadata.packages_distributions()
    return {name: _version(name) for module in modules for name in providers.get(module, ())}


def _version(package: str) -> str:
    return next((each.version for each in metadata.distributions(name=package)), "missing")
