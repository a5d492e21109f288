"""One run of one notebook: answering the grader's requests until it hangs up."""

import contextlib
import importlib
import os
import socket
import sys
import threading
from collections.abc import Callable, Iterable
from typing import IO, TYPE_CHECKING, Any

import msgspec
import numpy as np

from grader.notebook.plan import Step
from grader.protocol import wire
from grader.protocol.fits import CacheNotice, FindFits, FitGroup, MakeFits, Reason, TakeFits
from grader.protocol.messages import (
    NOT_PAUSED,
    Call,
    Callback,
    CallbackResult,
    Captured,
    Done,
    Failure,
    Forget,
    Pause,
    Reply,
    Request,
    Resume,
    Run,
    Setup,
    Shown,
    Signal,
)
from grader.runtime import checkpoint, clocks, libraries, side_effects
from grader.runtime.alarm import alarm
from grader.runtime.compat import seeding, workers
from grader.runtime.forking import fork_on_request
from grader.runtime.libraries.matplotlib.figures import Figures
from grader.runtime.libraries.matplotlib.inline import MAX_RENDERED, InlinePictures
from grader.runtime.libraries.sklearn.fitlog import FitRecorder
from grader.runtime.limitations import LIMITATIONS
from grader.runtime.lookups import Lookups
from grader.runtime.modules import find_modules_first
from grader.runtime.no_fit_cache import NoFitCache
from grader.runtime.output import Outputs, Stream
from grader.runtime.plain_display import NEVER_SHOWN, REPEATING_THE_TEXT, display_plainly
from grader.runtime.shared_data import SharedData
from grader.runtime.shell import Shell
from grader.runtime.surroundings import Surroundings
from grader.runtime.variables import Variables
from grader.runtime.visits import Visits

if TYPE_CHECKING:
    from grader.runtime.libraries.sklearn.fitcache import FitCache

_WITH_SKLEARN = ("scipy.io", "sklearn.linear_model", "sklearn.model_selection")
"""What answers are likely to import, where the assignment uses scikit-learn."""
_WARM_UP = """%%time
import sys, numpy as np, matplotlib.pyplot as plt
if "sklearn" in sys.modules:
    import sklearn.svm
    sklearn.svm.SVC().fit(np.eye(2), np.arange(2)).score(np.eye(2), np.arange(2))
plt.imshow(np.eye(2)); plt.contour(np.eye(2)); plt.scatter(0, 1, label="a"); plt.legend()
plt.title("$x$"); plt.colorbar(); plt.tight_layout(); display(np.eye(2))
"""


class Session:
    """Made once in the warm parent. Each fork then serves one notebook with its copy."""

    def __init__(self, modules: list[str]) -> None:
        _import(modules)
        if "sklearn" in sys.modules:
            _import(_WITH_SKLEARN)
        libraries.adapt_libraries()
        self._shell = Shell.start()
        display_plainly(self._shell, NEVER_SHOWN)
        self._figures, self._fits = Figures(), FitRecorder()
        self._fits.install()
        self._cache = _fit_cache(self._fits)
        workers.keep_joblib_in_process()
        workers.fork_workers()
        workers.fix_core_count()
        self._depth = self._cell = 0
        self._pictures = InlinePictures(self._shell)

    def warm_up(self) -> None:
        """Load fonts and fill caches now, rather than once in every fork."""
        errors = os.dup(2)
        self._shell.outputs = Outputs(lambda output: None)
        self._shell.run_step(Step(0, 0, _WARM_UP, ends_cell=True, given=True))
        self._pictures.end_cell()
        self._shell.reset()  # type: ignore[no-untyped-call]
        self._shell.release_event_loop()
        os.dup2(errors, 2)
        os.close(errors)

    def serve(
        self, requests_fd: int, replies_fd: int, when_confined: Callable[[], None] = lambda: None
    ) -> None:
        self._when_confined = when_confined
        self._connect(requests_fd, replies_fd)
        self._answer_requests()

    def _connect(self, requests_fd: int, replies_fd: int) -> None:
        self._requests = open(requests_fd, "rb", closefd=False)  # noqa: SIM115
        self._replies: IO[bytes] = open(replies_fd, "wb", closefd=False)  # noqa: SIM115
        self._pid, self._sending, self._asking = os.getpid(), threading.Lock(), threading.RLock()

    def _answer_requests(self) -> bytes:
        """Go on until the grader replies to a callback, or hangs up."""
        while True:
            try:
                frame = wire.receive(self._requests, sys.maxsize)
            except EOFError:
                os._exit(0)
            request: Request = wire.decode(frame, Request, sys.maxsize)
            if isinstance(request, CallbackResult):
                return request.content
            if isinstance(request, Pause):
                self._pause()
                continue
            reply = self._answer(request)
            if self._shared_data.is_in_the_way(reply.failure):
                reply = msgspec.structs.replace(reply, needs_own_data=True)
            self._send(reply)

    def _call_back(self, callback: Callback | FindFits) -> bytes:
        """Ask the grader. The call's alarm waits meanwhile, so that it cuts no message in two."""
        if os.getpid() != self._pid:
            raise RuntimeError("a function of the grader's cannot be used in another process")
        with self._asking, alarm(0):
            self._send(callback)
            return self._answer_requests()

    def _find_fits(self, request: FindFits) -> str:
        if os.getpid() != self._pid or threading.current_thread() is not threading.main_thread():
            return ""
        return os.fsdecode(self._call_back(request))

    def _give_notice(self, notice: CacheNotice) -> None:
        if os.getpid() == self._pid:
            with alarm(0):
                self._send(notice)

    def _answer(self, request: Request) -> Done:
        match request:
            case Setup():
                self._set_up(request)
            case Resume():
                self._resume(request)
            case Run():
                return self._run(request)
            case Call():
                return self._call(request)
            case Forget():
                self._visits.forget(request.visit)
            case MakeFits():
                self._cache.make(request.calls)
                return Done(saved_seconds=self._cache.saved_seconds)
            case TakeFits():
                self._send(Captured("", np.frombuffer(_within_a_frame(self._cache.take()), "u1")))
        return Done()

    def _send(self, reply: Reply) -> None:
        if os.getpid() != self._pid:  # A notebook's own fork must not answer in its place.
            os._exit(0)
        frame = wire.encode(reply)
        if isinstance(reply, Done) and not wire.fits(frame):
            frame = wire.encode(
                msgspec.structs.replace(reply, plots=(), fits=(), cut=(*reply.cut, "plots", "fits"))
            )
        with self._sending:
            wire.send(self._replies, frame)

    def _set_up(self, setup: Setup) -> None:
        self._setup, self._surroundings = setup, Surroundings(setup, self._signal)
        self._when_confined()
        outputs = self._shell.outputs = Outputs(lambda output: self._send(Shown(output)))
        sys.stdout, sys.stderr = Stream(outputs, "stdout"), Stream(outputs, "stderr")
        self._surroundings.imitate_a_laptop()
        self._pictures.renders_left = MAX_RENDERED
        if not setup.shown:
            self._go_unseen()
        self._shared_data = SharedData(setup.shared_data)
        self._figures.install()
        self._fits.start()
        find = self._find_fits if setup.has_fit_cache else None
        self._cache.start(find, setup.trusted, self._give_notice)
        if setup.modules:
            find_modules_first(self._surroundings.folder, setup.modules)
        self._watch(self._shell.user_ns)
        if setup.forking:
            self._own_files = checkpoint.descriptors()
            self._lookups = Lookups(self._surroundings.folder)

    def _pause(self) -> None:
        """Serve as a checkpoint, unless that cannot be. Each fork returns, to await `Resume`."""
        self._shell.release_event_loop()
        if obstacle := checkpoint.obstacle(self._own_files):
            self._send(Done(Failure(NOT_PAUSED, obstacle, 0)))
            return
        self._cache.take()  # No fork need report them.
        self._restore_generators = seeding.keep()
        self._send(Done(looked_for=self._lookups.take()))
        channel = fork_on_request(socket.socket(fileno=self._requests.fileno()))
        if channel is None:
            os._exit(0)
        self._connect(channel, channel)

    def _resume(self, request: Resume) -> None:
        self._surroundings.move(request)
        importlib.invalidate_caches()  # The folder may now hold other modules.
        self._shared_data.start_afresh()
        self._shell.outputs.claim()
        self._fits.start()
        self._shell.renumber(request.cells)
        self._cell = request.cells.get(self._cell, self._cell)
        if not request.shown:
            self._go_unseen()
        self._own_files = checkpoint.descriptors()
        if request.may_pause:
            self._lookups.listen_again()
        self._restore_generators()

    def _go_unseen(self) -> None:
        """Stop making what only a reader of the feedback would see."""
        self._setup = msgspec.structs.replace(self._setup, shown=False)
        self._pictures.renders_left = 0
        display_plainly(self._shell, REPEATING_THE_TEXT)

    def _watch(self, namespace: dict[str, Any]) -> None:
        setup = self._setup
        self._variables = Variables(
            namespace, setup.watched, setup.value_bytes, setup.answers_calls
        )
        self._visits = Visits(self._variables, self._call_back, setup.tracks_changes)

    def _signal(self, pid: int, number: int) -> None:
        if os.getpid() == self._pid:
            self._send(Signal(pid, int(number)))

    def _run(self, request: Run) -> Done:
        step = request.step
        self._figures.step = self._cache.step = request.index
        self._cache.count_afresh()
        if clocks.reads_a_clock(step.source):
            self._cache.stop(Reason.CLOCK)
        if step.file and not self._variables.snapshots:
            # In a step, as a package's `__init__.py` may hang or crash like any other code.
            folder, modules = self._surroundings.folder, self._setup.modules
            self._watch(self._shell.open_file(folder, step.file, modules, request.skip))
        before = self._state_of_surroundings()
        failure, traceback = (None, "") if request.skip else self._run_step(step)
        if os.getpid() != self._pid:
            os._exit(0)
        plots = self._figures.changes()
        if step.ends_cell:
            self._pictures.end_cell()
        cut = self._shell.outputs.finish_step(traceback, step.ends_cell)
        for name, frame in self._variables.changes(request.index, step.source):
            self._send(Captured(name, frame))
        return Done(
            failure,
            plots=plots,
            fits=self._fits.take(),
            limitations=self._shell.take_limitations(),
            saved_seconds=self._cache.saved_seconds,
            cut=("printed",) if cut else (),
            aliases=self._variables.aliases(),
            side_effects=side_effects.changed(before, self._state_of_surroundings()),
        )

    def _state_of_surroundings(self) -> dict[str, object]:
        is_reference = self._setup.watched is None
        return side_effects.surroundings(self._surroundings.folder) if is_reference else {}

    def _run_step(self, step: Step) -> tuple[Failure | None, str]:
        """Run a step, after the assignment's `before_each_cell` if it begins a cell."""
        begins_cell, self._cell = step.cell != self._cell, step.cell
        if begins_cell and (code := self._setup.before_each_cell):
            failure, traceback = self._shell.run_step(Step(step.cell, 0, code, False, given=True))
            if failure:
                message = f"{failure.message} (in `before_each_cell` of assignment.toml)"
                return msgspec.structs.replace(failure, message=message), traceback
        return self._shell.run_step(step)

    def _call(self, call: Call) -> Done:
        if not self._visits.has_begun(call.visit):
            # So that what one check draws at random does not depend on the checks before it.
            libraries.for_loaded("seed")
        self._depth += 1
        outermost = self._depth == 1
        if outermost:
            self._cache.count_afresh()
            self._figures.step += 1
            self._pictures.begin_call()
        changed = None
        try:
            with alarm(call.seconds):
                frame, changed, error = self._visits.call(call)
            self._send(Captured("", frame))
        except BaseException as stop:
            error = stop
        finally:
            self._depth -= 1
        failure = None if error is None else self._shell.failure(error)
        if not outermost:  # What it draws or prints belongs to the step or call that it is part of.
            return Done(failure, changed=changed)
        plots = self._figures.changes()
        pictures = self._pictures.end_call(wanted=call.renders and self._setup.shown)
        self._shell.outputs.finish_step()
        saved = self._cache.saved_seconds
        return Done(
            failure,
            plots=plots,
            fits=self._fits.take(),
            limitations=LIMITATIONS.take(error),
            saved_seconds=saved,
            pictures=pictures,
            changed=changed,
        )


def _import(modules: Iterable[str]) -> None:
    for name in modules:
        with contextlib.suppress(Exception):  # The notebook's own import will say why.
            importlib.import_module(name)


def _fit_cache(recorder: FitRecorder) -> "FitCache | NoFitCache":
    if "sklearn" not in sys.modules:
        return NoFitCache()
    from grader.runtime.libraries.sklearn.fitcache import FitCache

    cache = FitCache(recorder)
    clocks.add_to_reported_times(lambda: cache.saved_seconds)
    cache.install()
    return cache


def _within_a_frame(groups: list[FitGroup]) -> bytes:
    """Encode as many groups as can be sent at once."""
    room, kept = wire.MAX_FRAME - wire.MAX_HEAD, []
    for group in groups:
        size = len(group.calls) + sum(100 + len(entry) for entry in group.entries.values())
        if size <= room:
            room -= size
            kept.append(group)
    return wire.encode(kept)
