"""Running scikit-learn with and without the fit cache in this process, and comparing."""

import contextlib
import dataclasses
import gc
import random
import sys
import tempfile
import types
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import base
from threadpoolctl import threadpool_limits

from grader.cache import fitpack
from grader.protocol.fits import Reason
from grader.runtime.libraries.sklearn import (
    allowed_calls,
    collecting,
    descriptions,
    fitcache,
    fitlog,
    groups,
    patches,
    unread,
)

_OURS = str(Path(fitlog.__file__).parent)
_TIMES = ("fit_time", "score_time", "refit_time_")


@contextlib.contextmanager
def installed():
    """Give a `Lab`. Afterwards scikit-learn is as it was."""
    gc.collect()  # What other tests left could warn in the middle of a run.
    recorder = fitlog.FitRecorder()
    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory() as folder:
        patch.setattr(groups, "WORTH_SECONDS", 1e-9)
        patch.setattr(collecting, "_BYTES_PER_SECOND", 1e15)
        recorder.install()
        fitcache.FitCache(recorder).install()
        try:
            with threadpool_limits(1):  # As in a sandbox.
                yield Lab(recorder, Path(folder))
        finally:
            _uninstall()


def _uninstall():
    sys.meta_path[:] = [each for each in sys.meta_path if type(each).__module__ != patches.__name__]
    del base.BaseEstimator.__init_subclass__
    for owner in patches._originals:
        for name, value in [*vars(owner).items()]:
            if type(value).__name__ == "_AvailableIfDescriptor":
                value.fn = _unwrapped(value.fn)
            elif name == "__getattribute__" and unread.is_hook(value):
                delattr(owner, name)
            elif _unwrapped(value) is not value:
                setattr(owner, name, _unwrapped(value))
    patches._originals.clear()
    patches.EVERYTHING.__init__()
    descriptions._kinds.clear()
    allowed_calls.named.cache_clear()


def _unwrapped(value):
    is_ours = isinstance(value, types.FunctionType) and value.__code__.co_filename.startswith(_OURS)
    return value.__wrapped__ if is_ours else value


@dataclasses.dataclass
class Run:
    seen: tuple
    """All that the notebook and its checks could see."""
    groups: list
    real: list
    """The names of the calls that were made for real."""
    asked: list
    done: set
    saved_seconds: float
    reasons: set
    is_slower: bool

    @property
    def real_fits(self):
        return [name for name in self.real if "fit" in name or "." not in name]


@dataclasses.dataclass
class Lab:
    """Plays the grader: it serves a group to a run that has made those before it."""

    recorder: fitlog.FitRecorder
    folder: Path

    def real(self, action, **options):
        return self.run(action, None, **options).seen

    def stored(self, action, **options):
        """Give the groups of a reference."""
        return self.run(action, [], trusted=True, **options).groups

    def made(self, reported, stored=()):
        """Give the groups that a clean process makes of a student's."""
        made = []
        for group in reported:
            run = self.run(lambda calls=group.calls: self.cache.make(calls), stored, trusted=True)
            made += run.groups
        return made

    def run(self, action, stored, trusted=False, rule="default"):
        asked, real, paths, notices = [], [], {}, []

        def find(request):
            asked.append(request)
            for number, group in enumerate(stored):
                if request.key in group.keys and set(group.after) <= set(request.done):
                    if number not in paths:
                        paths[number] = Path(tempfile.mkdtemp(dir=self.folder), "pack")
                        fitpack.write(paths[number], group.entries)
                    return str(paths[number])
            return ""

        def counted(call):
            def spy(*args, **kwargs):
                real.append(f"{type(call.model).__name__}.{call.name}" if call.owner else call.name)
                return spy.__wrapped__(*args, **kwargs)

            spy.__wrapped__, call.function = call.function, spy
            return intercept(call)

        cache = self.cache = fitcache.FitCache(self.recorder)
        intercept, self.recorder.intercept = self.recorder.intercept, counted
        self.recorder._has_heard_from_forks = False
        self.recorder.start()
        cache.start(None if stored is None else find, trusted, notices.append)
        seen = (*_observe(action, rule), [*map(_events, self.recorder.take())])
        done = set(cache.groups.done())
        groups, reasons = cache.take(), {notice.reason for notice in notices}
        told = reasons - {Reason.SLOWER}, Reason.SLOWER in reasons
        return Run(seen, groups, real, asked, done, cache.saved_seconds, *told)


def _events(log):
    arrays = [log.fingerprints(at).tobytes() for at in range(len(log.bounds) - 1)] + [None]
    events = [(repr(log.uses[use]), *(arrays[at] for at in rest)) for use, *rest in log.events]
    return log.complete, events


def _observe(action, rule):
    """Give the result or error, the warnings, and the next random numbers."""
    np.random.seed(0)
    with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings(record=True) as caught:
        patch.setattr(np.random.bit_generator, "randbits", random.Random(1).getrandbits)
        warnings.resetwarnings()
        warnings.simplefilter(rule)
        try:
            result = action()
        except Exception as error:
            result = "failed", type(error), str(error)
        draws = np.random.normal(), np.random.default_rng().random()
    warned = [(each.category, str(each.message), each.filename, each.lineno) for each in caught]
    return exactly(result), warned, draws


def exactly(value):
    """Describe a value to the last bit, with which of its parts are one, or share memory."""
    numbers, kept, arrays = {}, [], []

    def visit(value):
        kind = type(value)
        if isinstance(value, type | types.FunctionType | np.ufunc):
            return value.__name__
        if type(value).__name__ == "Interval":  # A constant, which a pickle copies.
            return repr(value)
        if isinstance(value, np.generic):
            return kind, value.tobytes()
        if isinstance(value, str | bytes | int | float | slice | range | np.dtype | None):
            return kind, repr(value)
        if isinstance(value, tuple):
            return kind, [*map(visit, value)]
        if isinstance(value, set | frozenset):
            return kind, sorted(map(repr, value))
        if id(value) in numbers:
            return "same", numbers[id(value)]
        numbers[id(value)] = len(numbers)
        kept.append(value)
        return kind, inside(value)

    def inside(value):
        if isinstance(value, np.ma.MaskedArray):
            return visit(value.tolist())
        if isinstance(value, np.ndarray):
            shared = [n for n, other in arrays[-30:] if np.shares_memory(value, other)]
            arrays.append((len(numbers), value))
            is_raw = not (value.dtype.hasobject or value.dtype.names)
            cells = value.tobytes() if is_raw else visit(value.tolist())
            strides = [s for s, n in zip(value.strides, value.shape, strict=True) if n > 1]
            layout = (strides, shared) if is_raw and value.size else None
            return value.dtype, value.shape, layout, value.flags.writeable, cells
        if isinstance(value, pd.DataFrame | pd.Series):
            return repr(value.dtypes), visit([*value.index]), repr(value.to_dict())
        if sparse.issparse(value):
            return value.shape, visit(value.toarray())
        if isinstance(value, list):
            return [*map(visit, value)]
        if isinstance(value, dict):
            return [(visit(k), visit(v)) for k, v in value.items() if not str(k).endswith(_TIMES)]
        if isinstance(value, base.BaseEstimator):
            state = dict(sorted(vars(value).items()))
            state.pop("_stop_words_id", None)  # An address.
            return visit(state), [np.array(e).tolist() for e in fitlog.data_fitted_on(value)]
        reduced = value.__reduce_ex__(4)
        return reduced if isinstance(reduced, str) else visit(reduced[1:3])

    return visit(value)


def has_failed(seen):
    return seen[0][0] is tuple and seen[0][1][0] == exactly("failed")
