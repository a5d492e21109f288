"""Record which rows each estimator was fitted on and applied to."""

import contextlib
import functools
import os
import pickle
import sys
import tempfile
import threading
import types
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import IO, Any

import numpy as np
from IPython.core.getipython import get_ipython

from grader.protocol.messages import FitLog
from grader.protocol.rows import fingerprints
from grader.protocol.values import is_a
from grader.runtime.libraries import when_imported
from grader.runtime.libraries.sklearn import foreign
from grader.runtime.libraries.sklearn.calls import Call
from grader.runtime.libraries.sklearn.recent import notes_on
from grader.runtime.libraries.sklearn.steplog import SIMPLE, Event, Setting, StepLog, parameters_of
from grader.runtime.libraries.sklearn.unread import attributes

_FITS = ("fit", "fit_transform", "fit_predict", "partial_fit")
_USES = ("predict", "predict_proba", "predict_log_proba", "decision_function", "transform")
# What happens inside these is the student's doing. Inside other estimators it is machinery.
CONTAINERS = ("sklearn.pipeline", "sklearn.model_selection", "sklearn.compose")
_LABELLING = ("predict", "decision_function")
_RECORDED = frozenset({*SIMPLE, type(None)})
_UNREADABLE = bytes(8)
"""One fingerprint in place of one for each row, so that it matches no data that could be read."""

Record = tuple[Setting, bytes, bytes, bytes]
"""A fit's settings, and the fingerprints of its rows, their targets and their weights."""

_fitted = weakref.WeakKeyDictionary[Any, Record]()
"""Each estimator's last fit."""


def data_fitted_on(model: object) -> list[np.ndarray | None]:
    """Give the fingerprints of a model's rows, targets and weights, or None where not known."""
    record = record_of(model)
    data = record[1:] if record else (b"", b"", b"")
    return [np.frombuffer(each, np.uint64) if each else None for each in data]


def set_since_fit(model: object) -> list[str]:
    """Name the simple parameters that are no longer those with which a model was fitted."""
    with contextlib.suppress(KeyError, TypeError):
        then, now = map(parameters_of, (_fitted[model][0], setting_of(model)))
        return [n for n, old in then.items() if old != now.get(n) and repr(old) != repr(now.get(n))]
    return []


def record_of(model: object) -> Record | None:
    try:
        return _fitted.get(model)
    except TypeError:  # It has no hash, as a dataclass has none.
        return None


def last_fit(model: object) -> tuple[Setting, bytes]:
    record = record_of(model)
    return record[:2] if record else (setting_of(model), b"")


def outline(model: object, table: object) -> bytes:
    """Give what is recorded of a fit: the estimator's class and simple parameters, and the rows."""
    try:
        return repr(setting_of(model)).encode(errors="replace") + _rows(table)
    except Exception:  # It is no estimator, or keeps its parameters in a way of its own.
        return type(model).__name__.encode(errors="replace")


def is_wrapper_of(wrapper: Any, method: object) -> bool:
    is_ours = isinstance(wrapper, types.FunctionType) and wrapper.__globals__ is globals()
    return is_ours and wrapper.__wrapped__ is method


class _Busy(threading.local):
    inside = False
    foreign: tuple[object, ...] = ()
    """The foreign estimators whose methods are running."""


class FitRecorder:
    def __init__(self) -> None:
        self.intercept: Callable[[Call], Any] = Call.perform
        """Makes each call that is not another estimator's machinery."""
        self.trail: list[Event | None] | None = None
        """While it is a list, each event is added to it, and None for one that was lost."""
        self._busy = _Busy()
        self._has_heard_from_forks = False
        self._wrapped: set[type] = set()
        self._predictors: set[str] = set()
        """The names of the classes that can predict."""
        self.is_in_a_fork = False
        """Whether this process is one that the notebook has started."""
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=lambda: setattr(self, "is_in_a_fork", True))
        self._from_children: IO[bytes] | None = None
        self._log = StepLog()

    def install(self) -> None:
        """Wrap the estimators that exist, and those that are imported later."""
        when_imported(lambda library: self._wrap_sklearn(), ["sklearn"])
        if shell := get_ipython():
            foreign.ClassFinder(self._wrap_class).install(shell)

    def _wrap_sklearn(self) -> None:
        from sklearn.base import BaseEstimator

        def on_subclass(cls: type, /, **kwargs: Any) -> None:
            super(BaseEstimator, cls).__init_subclass__(**kwargs)  # type: ignore[misc]
            self._wrap_class(cls)

        BaseEstimator.__init_subclass__ = classmethod(on_subclass)
        waiting = [BaseEstimator]
        while waiting:
            self._wrap_class(waiting[-1])
            waiting += waiting.pop().__subclasses__()

    def start(self) -> None:
        """Begin a run, or go on in a fork of one, whose models stay known."""
        if self._from_children:
            self._from_children.close()
        self.is_in_a_fork = False
        self._from_children = tempfile.TemporaryFile(mode="a+b", buffering=0)  # noqa: SIM115
        self._log = StepLog()

    def take(self) -> tuple[FitLog, ...]:
        """What happened since the last call."""
        for event in self._childrens_events():
            self._add(event)
        log, self._log = self._log, StepLog()
        return log.finished(self._predictors)

    def repeat(self, model: Any, events: Sequence[Any], records: Sequence[tuple[Any, Any]]) -> None:
        """Record what happened inside a call on a model when another process made it."""
        for event in events:
            self._add(event if event[0] else (*last_fit(model), event[2], event[3]))
        if records:
            _fitted.update(records)

    def note(self, call: Call, rows: bytes, result: Any) -> None:
        """Record a call that has been made on the rows with these fingerprints."""
        model = call.model
        try:
            if call.name in _FITS:
                self._note_fit(call, rows)
            else:
                self._add((*last_fit(model), rows, _predictions(model, call.name, result)))
        except Exception:  # The record must never break a notebook, but is then not whole.
            self._log.is_complete = False
            with contextlib.suppress(TypeError):
                _fitted.pop(model, None)
            if self.trail is not None:
                self.trail.append(None)

    def _note_fit(self, call: Call, rows: bytes) -> None:
        model, setting = call.model, setting_of(call.model)
        self._add((setting, rows, None, None))
        if call.name == "partial_fit" and (earlier := record_of(model)):
            _fitted[model] = setting, _added(earlier[1], rows), b"", b""
        elif type(model).__hash__ is not None:
            _fitted[model] = setting, rows, _given(call, 1, "y"), _given(call, 2, "sample_weight")

    def is_used_by_forks(self) -> bool:
        return self._has_heard_from_forks or self._has_childrens_events()

    def wrap_function(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """Let the calls of a function such as `cross_val_score` be intercepted too."""

        @functools.wraps(function)
        def intercepted(*args: Any, **kwargs: Any) -> Any:
            if self._busy.inside or not (args or "estimator" in kwargs):
                return function(*args, **kwargs)
            model = args[0] if args else kwargs.pop("estimator")
            name, caller = function.__name__, sys._getframe().f_back
            return self.intercept(Call(function, name, None, model, args[1:], kwargs, caller))

        return intercepted

    def _wrap_class(self, cls: type) -> None:
        if hasattr(cls, "predict"):
            self._predictors.add(cls.__name__)
        for owner in cls.__mro__[:-1]:
            is_foreign = foreign.is_foreign(owner)
            if owner in self._wrapped or (not is_foreign and "_label" in owner.__module__):
                continue
            self._wrapped.add(owner)
            wrap = self._wrap_foreign if is_foreign else self._wrap
            for name in (*_FITS, *_USES) if is_foreign else (*_FITS, *_USES, "score"):
                method = vars(owner).get(name)
                if isinstance(method, types.FunctionType):
                    setattr(owner, name, wrap(method, name, owner))
                elif method and hasattr(method, "fn"):  # From `available_if`.
                    method.fn = wrap(method.fn, name, owner)

    def _wrap(self, method: Callable[..., Any], name: str, owner: type) -> Callable[..., Any]:
        busy, container = self._busy, owner.__module__.startswith(CONTAINERS)

        @functools.wraps(method)
        def recorded(model: Any, /, *args: Any, **kwargs: Any) -> Any:
            if busy.inside:
                return method(model, *args, **kwargs)
            call = Call(method, name, owner, model, args, kwargs, sys._getframe().f_back)
            if name == "score":  # It is the prediction inside it that is recorded.
                return self.intercept(call)
            rows = _rows(args[0] if args else kwargs.get("X"))
            busy.inside = not container
            try:
                result = self.intercept(call)
            finally:
                busy.inside = False
            self.note(call, rows, result)
            return result

        return recorded

    def _wrap_foreign(self, method: Callable[..., Any], name: str, owner: type) -> Any:
        """Only record the calls. Those that they make of scikit-learn go their usual way."""
        busy = self._busy

        @functools.wraps(method)
        def recorded(model: Any, /, *args: Any, **kwargs: Any) -> Any:
            outer = busy.foreign
            if busy.inside or (outer and _is_machinery(model, outer)):
                return method(model, *args, **kwargs)
            rows = b""
            with contextlib.suppress(Exception):  # The record is then not whole.
                rows = _rows(foreign.table_among(args, kwargs))
            busy.foreign = (*outer, model)
            try:
                result = method(model, *args, **kwargs)
            finally:
                busy.foreign = outer
            self.note(Call(method, name, owner, model, args, kwargs), rows, result)
            return result

        return recorded

    def _add(self, event: Event) -> None:
        if self.trail is not None:
            self.trail.append(event)
        if not self.is_in_a_fork:
            self._log.add(event)
        elif self._from_children:
            self._from_children.write(pickle.dumps(event))

    def _has_childrens_events(self) -> bool:
        return bool(self._from_children and os.fstat(self._from_children.fileno()).st_size)

    def _childrens_events(self) -> Iterator[Event]:
        if self._from_children and self._has_childrens_events():
            self._has_heard_from_forks = True
            with open(self._from_children.fileno(), "rb", closefd=False) as file:
                file.seek(0)
                try:
                    while file.peek(1):
                        yield pickle.load(file)
                except Exception:  # A worker was ended while it wrote.
                    self._log.is_complete = False
            self._from_children.truncate(0)


def _is_machinery(model: object, outer: tuple[object, ...]) -> bool:
    """Tell whether a call is only part of another, as those of a hand-written forest's trees."""
    is_sklearns = is_a(model, "sklearn.base", "BaseEstimator")
    return not is_sklearns or any(model is each for each in outer)


def _rows(table: Any) -> bytes:
    notes = notes_on(table)
    return notes.get("rows") or notes.setdefault("rows", fingerprints(table).tobytes())


def _given(call: Call, position: int, name: str) -> bytes:
    """Give the fingerprints of an argument that has a value for each row, if there is one."""
    value = call.args[position] if len(call.args) > position else call.kwargs.get(name)
    return b"" if value is None else _rows(foreign.readable(value)) or _UNREADABLE


def _predictions(model: Any, method: str, result: Any) -> bytes | None:
    if type(result) is not np.ndarray or result.ndim != 1 or method not in _LABELLING:
        return None
    if method == "decision_function":
        result = getattr(model, "classes_", np.array([-1, 1]))[(result > 0).astype(int)]
    return result.astype(np.float64).tobytes() if result.dtype.kind in "biuf" else None


def _added(earlier: bytes, batch: bytes) -> bytes:
    """Add a batch to the rows that a model has seen. Another pass over the same rows adds none."""
    if not (earlier and batch):
        return b""
    old, new = np.frombuffer(earlier, np.uint64), np.frombuffer(batch, np.uint64)
    return earlier + new[~np.isin(new, old)].tobytes()


@functools.cache
def _parameter_names(cls: Any) -> tuple[str, ...]:
    return foreign.parameter_names(cls) if foreign.is_foreign(cls) else (*cls._get_param_names(),)


def setting_of(model: Any) -> Setting:
    cls: Any = type(model)
    names = _parameter_names(cls)
    values = tuple(map(attributes(model).get, names))
    if not _RECORDED.issuperset(map(type, values)):
        values = tuple(value if type(value) in SIMPLE else None for value in values)
    return cls.__name__, names, values
