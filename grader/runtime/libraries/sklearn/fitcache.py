"""Answer fits and predictions from files, exactly as the real calls would answer them.

A call is described, and looked up by the digest of its description. If it cannot be described or
is not found, it runs for real, and the calls inside it are looked up in turn.
"""

import hashlib
import sys
import threading
import time
import weakref
from collections.abc import Callable
from typing import Any

from msgspec import Struct
from sklearn import model_selection

from grader.protocol.fits import KEY_BYTES, FindFits, FitGroup
from grader.runtime.libraries.sklearn import effects, fitlog, libsvm, patches, rebuilding
from grader.runtime.libraries.sklearn.allowed_calls import EVALUATIONS, FITS, PREDICTIONS
from grader.runtime.libraries.sklearn.calls import Call
from grader.runtime.libraries.sklearn.collecting import Collector
from grader.runtime.libraries.sklearn.descriptions import Description
from grader.runtime.libraries.sklearn.entries import Header, Hit
from grader.runtime.libraries.sklearn.finding import Finder
from grader.runtime.libraries.sklearn.fitlog import FitRecorder
from grader.runtime.libraries.sklearn.fitted import AnySnapshot, Glance, HitSnapshot, Snapshot
from grader.runtime.libraries.sklearn.groups import Group, Groups
from grader.runtime.libraries.sklearn.keeping import Keeper
from grader.runtime.libraries.sklearn.tables import Undescribable
from grader.runtime.libraries.sklearn.tracebacks import hide_the_cache


class Fit(Struct):
    """A fit that has been made, by a hit or for real."""

    digest: bytes
    setting: bytes
    group: Group
    entry: bytes | None = None
    is_hit: bool = False
    is_certain: bool = True
    """Its name says all: the model holds nothing from an earlier fit, or from unnamed chance."""
    uses: list[bytes] | None = None
    """Where its predictions are described, for a clean process to make."""
    snapshot: AnySnapshot | None = None


class FitCache:
    def __init__(self, recorder: FitRecorder) -> None:
        self.step = 0
        self.saved_seconds = 0.0
        self._recorder = recorder
        recorder.intercept = self._intercept
        self._finder: Finder | None = None
        self._trusted = self._is_used_by_threads = False
        self._thread = self._unused_draws = 0
        self.groups, self._keeper = Groups(self._has_unseen_fits), Keeper()
        self.fits = weakref.WeakKeyDictionary[Any, Fit]()
        self._passing_fits = weakref.WeakKeyDictionary[Any, Fit]()
        """Those of models that are not flat, known only until the outermost call ends."""
        # The described call inside which the process now is.
        self._parent: Group | None = None
        self._parents_model: Any = None

    def install(self) -> None:
        """From here on, a change to scikit-learn's classes or modules turns the cache off."""
        self._recorder.install()
        for name in EVALUATIONS:
            real = getattr(model_selection, name)
            intercepted = self._recorder.wrap_function(real)
            # A pickle looks for a function in the module that defines it.
            for module in (model_selection, sys.modules[real.__module__]):
                setattr(module, name, intercepted)
        patches.start_watching()

    def start(self, find: Callable[[FindFits], str] | None, trusted: bool) -> None:
        """Begin a run. Without `find` the cache is off."""
        self._finder = Finder(find, self.groups, self._keeper.entries) if find else None
        self._trusted, self._thread = trusted, threading.get_ident()

    def stop(self) -> None:
        """Make every call for real from here on. What has been collected can still be taken."""
        self._finder = None

    def take(self) -> list[FitGroup]:
        """Give the groups since the last call that had to be made for real."""
        self._keeper.clear()
        return self.groups.take()

    def make(self, calls: bytes) -> None:
        """Make the calls that a student's process has described, as far as they can be made."""
        self.step += 1
        rebuilding.make(calls)

    def _has_unseen_fits(self) -> bool:
        return self._is_used_by_threads or self._recorder.is_used_by_forks()

    def _intercept(self, call: Call) -> Any:
        # With the cache and without, so that a notebook is shown the same warnings.
        effects.forget_shown_warnings()
        try:
            finder = self._finder
            if finder is None or call.model is self._parents_model:
                return call.perform()
            if threading.get_ident() != self._thread or self._recorder.is_in_a_fork:
                self._is_used_by_threads |= call.name in FITS or call.name == "partial_fit"
                return call.perform()
            if call.name in PREDICTIONS or call.name == "transform":
                return self._predict(call, finder)
            return self._fit(call, finder)
        except BaseException as error:
            hide_the_cache(error)
            raise
        finally:
            effects.forget_shown_warnings()

    def _fit(self, call: Call, finder: Finder) -> Any:
        try:
            described = Description(call) if call.name in FITS else None
        except Exception:  # The real call will say what is wrong, if anything is.
            described = None
        group = self.groups.of(call, described, self._parent, self.step)
        if described is None or not (self._parent or _is_untouched(described, group)):
            result = call.perform()
            self.groups.add(group, _rough_name(call))
            group.choices.is_known = False
            return result
        if not (hit := finder.look_up(described, described.digest)):
            state = effects.generator_state() if described.unseeded or self._trusted else b""
            # Only the real call shows whether it depends on the generator, and so its name.
            digests = [described.digest]
            if described.unseeded:
                digests.append(hashlib.sha256(described.digest + state).digest())
            hit = finder.search(described, digests, group)
            if not (hit or self._trusted):
                hit = finder.have_made(described, digests, state, group)
        if hit:
            result = self._repeat(hit, described, group)
            fit = Fit(hit.digest, described.setting, group, hit.entry, is_hit=True)
        else:
            result, fit = self._fit_for_real(call, described, group, digests, state)
        group.draws = fit.digest != described.digest
        if group.choices.holds_grid and not group.parent:
            finder.last_search_seconds = hit.header.seconds if hit else group.last_seconds
        self.groups.add(group, fit.digest[KEY_BYTES:], fit.setting)
        if self._trusted and fit.entry and self._keeper.keep_entry(fit.digest, fit.entry, group):
            group.entries[fit.digest[:KEY_BYTES]] = fit.entry
        if call.owner:
            self._follow(described, fit, hit)
        return result

    def _fit_for_real(
        self, call: Call, described: Description, group: Group, digests: list[bytes], state: bytes
    ) -> tuple[Any, Fit]:
        is_reported = not self._trusted and self._keeper.keep_tables(described, group)
        is_collected = self._trusted and group.earlier is not None
        collector = (
            Collector(call, described, self._recorder, self.groups) if is_collected else None
        )
        outer, unused_before = (self._parent, self._parents_model), self._unused_draws
        saved_before, started = self.saved_seconds, time.thread_time()
        self._parent, self._parents_model = group, call.model
        try:
            result = (collector or call).perform()
        finally:
            self._parent, self._parents_model = outer
            if self._parent is None and self._passing_fits:
                self._passing_fits.clear()
        seconds = time.thread_time() - started
        group.real_seconds += seconds
        group.last_seconds = seconds
        if described.ignores_seed and call.model.random_state is None:
            self._unused_draws += 1
        unused = self._unused_draws - unused_before
        has_drawn = bool(state) and effects.has_drawn(state, unused)
        fit = Fit(digests[-1] if has_drawn else digests[0], described.setting, group)
        if collector and (described.unseeded or not has_drawn):
            done = collector.observer.effects
            done.draws, done.state = (0, effects.generator_state()) if has_drawn else (unused, b"")
            header = Header(seconds + self.saved_seconds - saved_before, done)
            fit.entry = collector.entry(header, result, group, fit.digest)
        fit.is_certain = fit.entry is not None or not described.refits
        if collector and (
            collector.observer.used_entropy or (has_drawn and not described.unseeded)
        ):
            fit.is_certain = False
        if (key := fit.digest[:KEY_BYTES]) not in group.keys and group.earlier is not None:
            group.keys.add(key)
            if is_reported and group.described:
                told = rebuilding.DescribedFit(
                    fit.setting, described.data, state if has_drawn else b""
                )
                group.described.fits.append(told)
                fit.uses = told.uses
        return result, fit

    def _follow(self, described: Description, fit: Fit, hit: Hit | None) -> None:
        """Remember a model as its fit has left it, so that its predictions have a name."""
        model, fit.entry = described.models[0], None
        memory = hit.memory if hit and described.has_plain_settings else None
        try:
            fit.snapshot = HitSnapshot(model, memory) if memory else Snapshot(model)
        except Undescribable:
            fit.group.is_flat = False
            self.fits.pop(model, None)
            if self._parent:
                fit.snapshot, self._passing_fits[model] = Glance(described.models), fit
        else:
            fit.group.is_flat = True
            self.fits[model] = fit

    def _predict(self, call: Call, finder: Finder) -> Any:
        try:
            # A flat model's `transform` is as quick as a hit.
            fit = self._passing_fits.get(call.model) if self._parent else None
            fit = fit or (self.fits[call.model] if call.name != "transform" else None)
            if fit is None:
                raise Undescribable
            described, snapshot = Description(call, fit.digest), fit.snapshot
            is_known = (
                snapshot and snapshot.matches(call.model) and described.kind.watch.is_untouched()
            )
        except Exception:
            is_known = False
        if not (is_known and fit and snapshot):
            return call.perform()
        group, digest = fit.group, described.digest
        if fit.uses is not None and self._keeper.keep_tables(described, group):
            fit.uses.append(described.data)
        entry: bytes | None
        if fit.is_certain and (hit := finder.look_up(described, digest)):
            result, entry = self._repeat(hit, described, group), hit.entry
        else:
            started = time.thread_time()
            if fit.is_certain and self._trusted and group.earlier is not None:
                result, entry = self._predict_for_real(call, described, fit, snapshot)
            else:
                result, entry = call.perform(), None
            # A quick fit is worth keeping for its predictions on a fine grid.
            group.real_seconds += 0 if fit.is_hit else time.thread_time() - started
        if self._trusted and entry and self._keeper.keep_entry(digest, entry, group):
            group.uses[described.data][digest[:KEY_BYTES]] = fit.setting, entry
        return result

    def _predict_for_real(
        self, call: Call, described: Description, fit: Fit, snapshot: AnySnapshot
    ) -> tuple[Any, bytes | None]:
        described.arrays += snapshot.arrays
        collector = Collector(call, described, self._recorder, self.groups, fit.digest)
        state, started = effects.generator_state(), time.thread_time()
        result = collector.perform()
        header = Header(time.thread_time() - started, collector.observer.effects)
        if not snapshot.matches(call.model) or effects.has_drawn(state, 0):
            return result, None
        return result, collector.entry(header, result, fit.group, described.digest)

    def _repeat(self, hit: Hit, described: Description, group: Group) -> Any:
        """Do all that the real call would do, and give its result."""
        outcome, done = hit.outcome, hit.header.effects
        for model, changes in zip(described.models, outcome.changes):  # noqa: B905
            if described.refits and self._trusted:  # An outer call's `Collector` is to see this.
                for name, value in changes.items():
                    setattr(model, name, value)
            else:
                vars(model).update(changes)
        if described.ignores_seed:
            libsvm.unblur(described.models[0])
            done.draws, done.generators = libsvm.draws_of(described.models[0])
        if done.draws or done.generators or done.state or done.warned:
            done.repeat()
            self._unused_draws += done.draws
        self.saved_seconds += hit.header.seconds
        if outcome.inside:
            self._recorder.repeat(outcome.inside.events, outcome.records)
            self.groups.add_inside(group, outcome.inside.fits)
        return outcome.result


def _is_untouched(described: Description, group: Group) -> bool:
    """To look at all of scikit-learn costs several hits, so a loop of flat models does it once."""
    return (described.kind.watch if group.is_flat else patches.EVERYTHING).is_untouched()


def _rough_name(call: Call) -> bytes:
    """Name a fit that cannot be described by what the fit log knows of it."""
    table = call.args[0] if call.args else call.kwargs.get("X")
    return hashlib.sha256(fitlog.outline(call.model, table)).digest()[KEY_BYTES:]
