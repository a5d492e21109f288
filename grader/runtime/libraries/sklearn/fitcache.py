"""Fits and predictions answered from files, exactly as the real calls would answer them.

A call is described, and looked up by the digest of its description. If it cannot be described or
is not found, it runs for real, and the calls inside it are looked up in turn.
"""

import contextlib
import hashlib
import threading
import time
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

import msgspec
import sklearn
from sklearn import model_selection

from grader.cache.fitpack import FitPack
from grader.protocol.fits import MAX_CALLS_BYTES, FindFits, FitGroup
from grader.runtime.libraries.sklearn import (
    effects,
    entries,
    fitlog,
    libsvm,
    patches,
    shortcuts,
    tables,
)
from grader.runtime.libraries.sklearn.collecting import Collector
from grader.runtime.libraries.sklearn.descriptions import Call, Description, kind_of
from grader.runtime.libraries.sklearn.entries import Header, Outcome
from grader.runtime.libraries.sklearn.fitlog import FitRecorder
from grader.runtime.libraries.sklearn.fitted import Snapshot
from grader.runtime.libraries.sklearn.groups import Group, Groups
from grader.runtime.libraries.sklearn.names import EVALUATIONS
from grader.runtime.libraries.sklearn.rebuilding import Builder, DescribedFit, DescribedGroup
from grader.runtime.libraries.sklearn.tables import Undescribable

_FITS = frozenset({"fit", "fit_transform", "fit_predict", *EVALUATIONS})
_PREDICTIONS = frozenset({"predict", "predict_proba", "predict_log_proba", "decision_function"})
_HALF = 16
_MAX_KEPT_BYTES = 200_000_000
_BYTES_PER_SECOND = 100_000_000
"""An entry is not kept if it is larger than this for each second that its call takes."""
_ASKS_INSIDE = 2


class _Fitted(NamedTuple):
    """A flat model as its fit left it."""

    snapshot: Snapshot
    digest: bytes
    group: Group
    setting: bytes
    is_certain: bool
    """It holds nothing from an earlier fit."""
    uses: list[bytes] | None
    """Where its predictions are described, for a clean process to make."""


class _Made(NamedTuple):
    result: Any
    digest: bytes
    entry: bytes | None
    is_certain: bool = True


class FitCache:
    def __init__(self, recorder: FitRecorder) -> None:
        self.step = 0
        self.saved_seconds = 0.0
        self._recorder = recorder
        recorder.intercept = self._intercept
        self._find: Callable[[FindFits], str] | None = None
        self._trusted = self._timing = self._is_used_by_threads = False
        self._thread = 0
        self._groups = Groups(self._has_unseen_fits)
        self._paths: set[str] = set()
        self._kept: dict[bytes, bytes] = {}
        self._sources: list[Callable[[bytes], bytes | None]] = [self._kept.get]
        self._kept_bytes = self._unused_draws = 0
        self._fitted = weakref.WeakKeyDictionary[Any, _Fitted]()
        self._parent: Group | None = None
        self._parents_model: Any = None

    def install(self) -> None:
        """From here on, a change to scikit-learn's classes or modules turns the cache off."""
        self._recorder.install()
        for name in EVALUATIONS:
            real = getattr(model_selection, name)
            shortcuts.replace_everywhere(real, self._recorder.wrap_function(real))
        shortcuts.install()
        patches.start_watching()

    def start(self, find: Callable[[FindFits], str] | None, trusted: bool, timing: bool) -> None:
        """Begin a run. Without `find` the cache is off.

        A `timing` run takes no shortcuts, and adds what its hits once took to `saved_seconds`.
        Time limits come from it, so that they suit a notebook that gains nothing from the cache.
        """
        self._find, self._trusted, self._timing = find, trusted, timing
        self._thread = threading.get_ident()
        shortcuts.SWITCH.is_on = find is not None and not timing

    def take(self) -> list[FitGroup]:
        """Give the groups since the last call that had to be made for real."""
        self._kept.clear()
        self._kept_bytes = 0
        return self._groups.take()

    def make(self, calls: bytes) -> None:
        """Make the calls that a student's process has described, as far as they can be made."""
        try:
            group = msgspec.msgpack.decode(calls, type=DescribedGroup)
        except msgspec.DecodeError:
            return
        self.step += 1
        for fit in group.fits:
            # What failed or was refused is missing from the group, which then has another name.
            with contextlib.suppress(Exception):
                builder = Builder(group)
                model = builder.model(fit.setting)
                if fit.generator:
                    effects.set_generator_state(fit.generator)
                _make(model, _FITS, *builder.arguments(fit.data))
                for use in fit.uses:
                    _make(model, _PREDICTIONS, *Builder(group).arguments(use))

    def _has_unseen_fits(self) -> bool:
        return self._is_used_by_threads or self._recorder.is_used_by_forks()

    def _intercept(self, *parts: Any) -> Any:
        # With the cache and without, so that a notebook is shown the same warnings.
        effects.forget_shown_warnings()
        try:
            call = Call(*parts)
            if self._find is None or call.name == "transform" or call.model is self._parents_model:
                return call.perform()
            if threading.get_ident() != self._thread or self._recorder.is_in_a_fork():
                self._is_used_by_threads = True
                return call.perform()
            return self._predict(call) if call.name in _PREDICTIONS else self._fit(call)
        finally:
            effects.forget_shown_warnings()

    def _fit(self, call: Call) -> Any:
        described, state = None, b""
        try:
            if call.name in _FITS:
                described = Description(call)
                if described.unseeded or self._trusted:
                    state = effects.generator_state()
        except Exception:  # The real call will say what is wrong, if anything is.
            described = None
        group = self._groups.of(call, described, self._parent, self.step)
        if described is None or not (self._parent or _is_untouched(described, group)):
            result = call.perform()
            self._groups.add(group, _rough_name(call))
            group.choices.is_known = False
            return result
        digests = [described.digest]
        if described.unseeded:
            digests.append(hashlib.sha256(described.digest + state).digest())
        fit = self._describe_for_others(described, group)
        made = self._look_up(described, group, digests) or (
            self._ask(described, group, digests) and self._look_up(described, group, digests)
        )
        made = made or self._fit_for_real(call, described, group, digests, state)
        group.draws = made.digest != described.digest
        is_new = self._groups.add(group, made.digest[_HALF:], described.setting)
        self._keep(group, made)
        if group.earlier is not None:
            group.keys.add(made.digest[:_HALF])
        if fit and is_new and group.described:
            fit.generator = state if group.draws else b""
            group.described.fits.append(fit)
        if call.owner:
            self._follow(call.model, described, group, made, fit.uses if fit else None)
        return made.result

    def _fit_for_real(
        self, call: Call, described: Description, group: Group, digests: list[bytes], state: bytes
    ) -> _Made:
        collector = (
            Collector(call, described) if self._trusted and group.earlier is not None else None
        )
        outer, unused_before = (self._parent, self._parents_model), self._unused_draws
        saved_before, started = self.saved_seconds, time.thread_time()
        self._parent, self._parents_model = group, call.model
        try:
            result = (
                collector.perform(self._recorder, self._groups) if collector else call.perform()
            )
        finally:
            self._parent, self._parents_model = outer
        seconds = time.thread_time() - started
        group.real_seconds += seconds
        if described.ignores_seed and call.model.random_state is None:
            self._unused_draws += 1
        unused = self._unused_draws - unused_before
        has_drawn = bool(state) and effects.has_drawn(state, unused)
        digest, entry = digests[-1] if has_drawn else digests[0], None
        if collector and (described.unseeded or not has_drawn):
            done = collector.observer.effects
            done.draws, done.state = (0, effects.generator_state()) if has_drawn else (unused, b"")
            header = Header(seconds + self.saved_seconds - saved_before, self._timing, done)
            entry = collector.entry(header, result, group, digest[_HALF:])
            if entry and len(entry) > header.seconds * _BYTES_PER_SECOND:
                entry = None
        return _Made(result, digest, entry, entry is not None or not described.refits)

    def _predict(self, call: Call) -> Any:
        try:
            fitted = self._fitted[call.model]
            described = Description(call, fitted.digest)
            if not (fitted.snapshot.matches(call.model) and described.kind.watch.is_untouched()):
                raise Undescribable
        except Exception:
            fitted = None
        if fitted is None:
            return call.perform()
        group, digest = fitted.group, described.digest
        if fitted.uses is not None and self._describe_for_others(described, group):
            fitted.uses.append(described.data)
        made = self._look_up(described, group, [digest]) if fitted.is_certain else None
        if made is None:
            if not (self._trusted and fitted.is_certain and group.earlier is not None):
                return call.perform()
            made = self._predict_for_real(call, described, fitted)
        if self._trusted and made.entry and self._has_room(group, made):
            group.uses[described.data][digest[:_HALF]] = fitted.setting, made.entry
        return made.result

    def _predict_for_real(self, call: Call, described: Description, fitted: _Fitted) -> _Made:
        described.arrays += fitted.snapshot.arrays
        collector, state = Collector(call, described, fitted.digest), effects.generator_state()
        started = time.thread_time()
        result, entry = collector.perform(self._recorder, self._groups), None
        header = Header(time.thread_time() - started, self._timing, collector.observer.effects)
        if fitted.snapshot.matches(call.model) and not effects.has_drawn(state, 0):
            entry = collector.entry(header, result, fitted.group, described.digest[_HALF:])
        return _Made(result, described.digest, entry)

    def _look_up(self, described: Description, group: Group, digests: list[bytes]) -> _Made | None:
        for digest in digests:
            key = digest[:_HALF]
            for get in self._sources:
                if entry := get(key):
                    header, contents = entries.read_header(entry, digest[_HALF:])
                    if (header.is_timed or not self._timing) and header.effects.can_repeat():
                        outcome = entries.read_outcome(header, contents, described.inputs)
                        if not described.refits or _replaces_all(described, outcome):
                            self._repeat(described, group, header, outcome)
                            return _Made(outcome.result, digest, entry)
        return None

    def _repeat(
        self, described: Description, group: Group, header: Header, outcome: Outcome
    ) -> None:
        for model, changes in zip(described.models, outcome.changes, strict=True):
            if described.refits and self._trusted:  # An outer call's `Collector` is to see this.
                for name, value in changes.items():
                    setattr(model, name, value)
            else:
                vars(model).update(changes)
        done = header.effects
        if described.ignores_seed:
            model = described.models[0]
            libsvm.unblur(model)
            done.draws, done.generators = (1, 0) if model.random_state is None else (0, 1)
        done.repeat()
        self._unused_draws += done.draws
        self.saved_seconds += header.seconds
        if outcome.inside:
            self._recorder.repeat(outcome.inside.events, outcome.records)
            self._groups.add_inside(group, outcome.inside.fits)

    def _ask(self, described: Description, group: Group, digests: list[bytes]) -> bool:
        """Ask for a file at the 1st, 2nd, 4th, 8th... setting that misses. Tell if one came."""
        if described.setting in group.missed or group.earlier is None or self._find is None:
            return False
        count = len(group.missed) + 1
        if not count & (count - 1) and not (group.parent and count > _ASKS_INSIDE):
            likely = {None: digests, False: digests[:1], True: digests[-1:]}[group.draws]
            for digest in likely:
                path = self._find(FindFits(digest[:_HALF], self._groups.done()))
                if path and path not in self._paths:
                    with contextlib.suppress(OSError):  # The cache was cut down meanwhile.
                        self._sources.insert(0, FitPack(path).get)
                        self._paths.add(path)
                        return True
        group.missed.add(described.setting)
        return False

    def _describe_for_others(self, described: Description, group: Group) -> DescribedFit | None:
        """Keep a student's call as it is now. A clean process makes the inner ones by itself."""
        kept = group.described
        if self._trusted or kept is None or group.parent or group.earlier is None:
            return None
        for digest, table in described.tables.items():
            if digest not in kept.tables:
                if self._kept_bytes + tables.size_of(described.arrays) > MAX_CALLS_BYTES:
                    group.described = None
                    return None
                kept.tables[digest] = tables.as_plain(table)
                self._kept_bytes += len(kept.tables[digest]) + 2 * _HALF + 8
        self._kept_bytes += len(described.setting) + len(described.data) + _HALF
        self._kept_bytes += effects.STATE_BYTES if described.unseeded else 0
        if self._kept_bytes > MAX_CALLS_BYTES:
            group.described = None
            return None
        return DescribedFit(described.setting, described.data)

    def _keep(self, group: Group, made: _Made) -> None:
        if self._trusted and made.entry and self._has_room(group, made):
            group.entries[made.digest[:_HALF]] = made.entry

    def _has_room(self, group: Group, made: _Made) -> bool:
        """Half of the room is kept for outermost calls, which end last and save most."""
        key, entry = made.digest[:_HALF], made.entry or b""
        if key not in self._kept:
            if self._kept_bytes + len(entry) > _MAX_KEPT_BYTES // (2 if group.parent else 1):
                return False
            self._kept[key] = entry
            self._kept_bytes += len(entry)
        return True

    def _follow(
        self,
        model: Any,
        described: Description,
        group: Group,
        made: _Made,
        uses: list[bytes] | None,
    ) -> None:
        try:
            snapshot = Snapshot(model)
        except Undescribable:
            group.is_flat = False
            self._fitted.pop(model, None)
        else:
            group.is_flat = True
            fitted = _Fitted(snapshot, made.digest, group, described.setting, made.is_certain, uses)
            self._fitted[model] = fitted


def _is_untouched(described: Description, group: Group) -> bool:
    """To look at all of scikit-learn costs several hits, so a loop of flat models does it once."""
    return (described.kind.watch if group.is_flat else patches.EVERYTHING).is_untouched()


def _replaces_all(described: Description, outcome: Outcome) -> bool:
    """Whether nothing is left of an earlier fit. A real one might keep or delete what is."""
    return all(
        kind_of(model).unfitted.issuperset(vars(model).keys() - changes.keys())
        for model, changes in zip(described.models, outcome.changes, strict=True)
        if changes
    )


def _rough_name(call: Call) -> bytes:
    """Name a fit that cannot be described by what the fit log knows of it."""
    table = call.args[0] if call.args else call.kwargs.get("X")
    return hashlib.sha256(fitlog.outline(call.model, table)).digest()[_HALF:]


def _make(
    model: Any, allowed: frozenset[str], name: str, output: str, args: Any, kwargs: Any
) -> None:
    if name not in allowed:
        raise Undescribable
    is_function = name in EVALUATIONS
    owner = None if is_function else next(c for c in type(model).__mro__ if name in vars(c))
    function = getattr(owner or model_selection, name)
    call = Call(function, name, owner, model, args, kwargs)
    with sklearn.config_context(transform_output=output):
        Description(call, b"" if allowed is _FITS else b"fitted")
        call.perform()
