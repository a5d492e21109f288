"""Answer fits, predictions and scores from files, exactly as the real calls would answer them.

Every call takes one way. It is described, and looked up by the digest of its description. If it
cannot be described or is not found, it runs for real, and the calls inside it are looked up in
turn. A *use* is a prediction or a score. Its description names the model by the digest of its fit.
"""

import hashlib
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

from sklearn import model_selection

from grader.protocol.fits import KEY_BYTES, CacheNotice, FindFits, FitGroup, Reason
from grader.runtime.libraries.sklearn import effects, fitlog, libsvm, patches, rebuilding, unread
from grader.runtime.libraries.sklearn.allowed_calls import EVALUATIONS, FITS, USES
from grader.runtime.libraries.sklearn.calls import Call
from grader.runtime.libraries.sklearn.collecting import Collector
from grader.runtime.libraries.sklearn.descriptions import Description
from grader.runtime.libraries.sklearn.entries import Hit
from grader.runtime.libraries.sklearn.finding import Finder
from grader.runtime.libraries.sklearn.fitlog import FitRecorder
from grader.runtime.libraries.sklearn.fitted import Fit, FittedModels
from grader.runtime.libraries.sklearn.groups import Group, Groups
from grader.runtime.libraries.sklearn.keeping import Keeper
from grader.runtime.libraries.sklearn.notices import NOTICES
from grader.runtime.libraries.sklearn.tracebacks import hide_the_cache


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
        self._models = FittedModels()
        # The described call inside which the process now is.
        self._parent: Group | None = None
        self._parents_model: Any = None

    def install(self) -> None:
        """From here on, a change to scikit-learn's classes or modules turns the cache off."""
        for name in EVALUATIONS:
            real = getattr(model_selection, name)
            intercepted = self._recorder.wrap_function(real)
            # A pickle looks for a function in the module that defines it.
            for module in (model_selection, sys.modules[real.__module__]):
                setattr(module, name, intercepted)
        patches.start_watching()

    def start(
        self,
        find: Callable[[FindFits], str] | None,
        trusted: bool,
        tell: Callable[[CacheNotice], None] = lambda notice: None,
    ) -> None:
        """Begin a run. Without `find` the cache is off."""
        self._finder = Finder(find, self.groups, self._keeper.entries) if find else None
        self._models.makes_entries = trusted
        self._trusted, self._thread = trusted, threading.get_ident()
        NOTICES.send_to(tell)

    def stop(self, reason: Reason) -> None:
        """Make every call for real from here on. What has been collected can still be taken."""
        if self._finder:
            NOTICES.give(reason)
            self._models.load_all()  # Or a clock would see it done.
        self._finder = None

    def count_afresh(self) -> None:
        """Begin a step, or a check's call."""
        self.saved_seconds = 0.0
        NOTICES.forget_savings()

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
        finder, started = self._finder, time.perf_counter()
        try:
            if finder is None or call.model is self._parents_model:
                return call.perform()
            if threading.get_ident() != self._thread or self._recorder.is_in_a_fork:
                self._is_used_by_threads |= call.name in FITS or call.name == "partial_fit"
                return call.perform()
            if call.name in USES or call.name == "transform":
                return self._use(call, finder)
            return self._fit(call, finder)
        except BaseException as error:
            hide_the_cache(error)
            raise
        finally:
            effects.forget_shown_warnings()
            NOTICES.count_cost(time.perf_counter() - started - call.seconds if finder else 0.0)

    def _describe(self, call: Call, fitted: bytes = b"") -> Description | None:
        try:
            return Description(call, fitted)
        except Exception as error:  # The real call will say what is wrong, if anything is.
            NOTICES.give_for(error, call.model)
            return None

    def _is_untouched(self, call: Call, described: Description, group: Group) -> bool:
        """To look at all of scikit-learn costs several hits, so flat models do it once a group."""
        kind, watch = described.kind, patches.EVERYTHING
        if group.is_flat:
            watch = kind.scoring_watch if call.name == "score" else kind.watch
        if self._parent or watch.is_untouched():
            return True
        NOTICES.give(Reason.PATCHED)
        return False

    def _fit(self, call: Call, finder: Finder) -> Any:
        described = self._describe(call) if call.name in FITS else None
        group = self.groups.of(call, described, self._parent, self.step)
        if described is None or not self._is_untouched(call, described, group):
            result = call.perform()
            self.groups.add(group, _rough_name(call))
            group.choices.is_known = False
            return result
        state, digests = b"", [described.digest]
        if not (hit := finder.look_up(described, described.digest)):
            state = effects.generator_state() if described.unseeded or self._trusted else b""
            # Only the real call shows whether it depends on the generator, and so its digest.
            if described.unseeded:
                digests.append(hashlib.sha256(described.digest + state).digest())
            hit = finder.search(described, digests, group)
            if not (hit or self._trusted):
                hit = finder.have_made(described, digests, state, group)
        # Before the call, which may change its data. A search that has hit has no uses to report.
        is_reported = (
            not self._trusted
            and (not hit or (call.owner and described.has_plain_settings))
            and self._keeper.keep_tables(described, group)
        )
        entry: bytes | memoryview | None
        if hit:
            fit = Fit(hit.digest, described.setting, group, is_hit=True)
            result, entry = self._repeat_fit(call, hit, described, fit), hit.entry
        else:
            result, fit, entry = self._fit_for_real(call, described, group, digests, state)
            if call.owner:
                self._models.follow(described.models, fit)
        group.draws = fit.digest != described.digest
        self.groups.add(group, fit.digest[KEY_BYTES:], fit.setting)
        if is_reported:
            fit.uses = group.describe(fit.digest, described, state if group.draws else b"")
        if self._trusted and (kept := self._keeper.keep_entry(fit.digest, entry, group)):
            group.entries[fit.digest[:KEY_BYTES]] = kept
        return result

    def _fit_for_real(
        self, call: Call, described: Description, group: Group, digests: list[bytes], state: bytes
    ) -> tuple[Any, Fit, bytes | None]:
        is_collected = self._trusted and group.earlier is not None
        collector = (
            Collector(call, described, self._recorder, self.groups) if is_collected else None
        )
        outer, unused_before = (self._parent, self._parents_model), self._unused_draws
        saved_before, started = self.saved_seconds, time.thread_time()
        self._parent, self._parents_model = group, call.model
        self._models.is_inside_a_call = True
        try:
            result = (collector or call).perform()
        finally:
            self._parent, self._parents_model = outer
            if self._parent is None:
                self._models.leave_the_call()
        group.last_seconds = time.thread_time() - started
        group.real_seconds += group.last_seconds
        if described.ignores_seed and call.model.random_state is None:
            self._unused_draws += 1
        unused = self._unused_draws - unused_before
        has_drawn = bool(state) and effects.has_drawn(state, unused)
        fit, entry = Fit(digests[-1] if has_drawn else digests[0], described.setting, group), None
        is_named = described.unseeded or not has_drawn
        if collector and is_named:
            done = collector.observer.effects
            done.draws, done.state = (0, effects.generator_state()) if has_drawn else (unused, b"")
            seconds = group.last_seconds + self.saved_seconds - saved_before
            entry = collector.entry(result, seconds, group, fit.digest)
        fit.is_certain = entry is not None or not described.refits
        if collector and (collector.observer.used_entropy or not is_named):
            fit.is_certain = False
        if group.earlier is not None:
            group.keys.add(fit.digest[:KEY_BYTES])
        return result, fit, entry

    def _repeat_fit(self, call: Call, hit: Hit, described: Description, fit: Fit) -> Any:
        """Leave the models as the real fit would, and give its result."""
        model, changes = call.model, hit.outcome.changes
        if hit.unread_names:
            placeholder = self._models.placeholder(hit.unread_attributes, described.models)
            changes = [dict.fromkeys(hit.unread_names, placeholder)]
        for each, changed in zip(described.models, changes, strict=False):
            if described.refits and self._trusted:  # An outer call's `Collector` is to see this.
                for name, value in changed.items():
                    setattr(each, name, value)
            else:
                unread.attributes(each).update(changed)
        if described.ignores_seed:
            libsvm.unblur(unread.attributes(model), hit.header.effects)
        self._repeat_effects(hit, model, fit.group)
        fit.group.last_seconds = hit.header.seconds
        if hit.unread_names:
            fit.group.is_flat = hit.header.is_flat
            self._models.follow_unread(described.models, fit)
        elif call.owner:
            self._models.follow(described.models, fit)
        return model if hit.unread_names else hit.outcome.result

    def _use(self, call: Call, finder: Finder) -> Any:
        fit = self._models.fit_of(call.model)
        if fit and call.name == "transform" and (fit.group.is_flat or not self._parent):
            return call.perform()  # It is as quick as a hit.
        described = fit and self._describe(call, fit.digest)
        if not (fit and described and self._is_untouched(call, described, fit.group)):
            return call.perform()
        group, key = fit.group, described.digest[:KEY_BYTES]
        if (
            fit.uses is not None
            and key not in group.uses[described.data]
            and self._keeper.keep_tables(described, group)
        ):
            fit.uses.append(described.data)
            group.uses[described.data][key] = fit.setting, b""
        hit = finder.look_up(described, described.digest) if fit.is_certain else None
        if not hit and fit.is_hit:  # Others may have used the same model in other ways.
            hit = finder.search_use(described, group)
        entry: bytes | memoryview | None
        if hit:
            self._repeat_effects(hit, call.model, group)
            result, entry = hit.outcome.result, hit.entry
        else:
            result, entry = self._use_for_real(call, described, fit)
        if self._trusted and (kept := self._keeper.keep_entry(described.digest, entry, group)):
            group.uses[described.data][key] = fit.setting, kept
        return result

    def _use_for_real(
        self, call: Call, described: Description, fit: Fit
    ) -> tuple[Any, bytes | None]:
        group, entry = fit.group, None
        saved_before, started = self.saved_seconds, time.thread_time()
        if fit.is_certain and self._trusted and group.earlier is not None:
            collector = Collector(call, described, self._recorder, self.groups, fit.digest)
            unread.load(call.model)  # So that `fit.snapshot` sees what the call does to it.
            described.arrays += fit.snapshot.arrays if fit.snapshot else []
            state, began = effects.generator_state(), time.thread_time()
            result = collector.perform()
            seconds = time.thread_time() - began + self.saved_seconds - saved_before
            if self._models.fit_of(call.model) and not effects.has_drawn(state, 0):
                entry = collector.entry(result, seconds, group, described.digest)
        else:
            result = call.perform()
        # A quick fit is worth keeping for its predictions on a fine grid.
        group.real_seconds += time.thread_time() - started
        return result, entry

    def _repeat_effects(self, hit: Hit, model: Any, group: Group) -> None:
        """Do all else that the real call would do."""
        header = hit.header
        header.effects.repeat()
        self._unused_draws += header.effects.draws
        self.saved_seconds += header.seconds
        NOTICES.count_cost(-header.seconds)
        if (outcome := hit.outcome).events or outcome.fits:
            self._recorder.repeat(model, outcome.events, outcome.records)
            self.groups.add_inside(group, outcome.fits)


def _rough_name(call: Call) -> bytes:
    """Name a fit that cannot be described by what the fit log knows of it."""
    table = call.args[0] if call.args else call.kwargs.get("X")
    return hashlib.sha256(fitlog.outline(call.model, table)).digest()[KEY_BYTES:]
