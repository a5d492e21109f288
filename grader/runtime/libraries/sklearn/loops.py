"""The short way to a hit, for loops that pair plain settings with a few small arrays in every way.

Such a loop makes thousands of calls, and the general way to a hit would take most of its time. Here
each setting and each array is described once. Only a flat model's entry that has no warnings is
served, and nothing is changed until that is certain. Any other call goes the general way.
"""

import operator
from typing import Any

from msgspec import Struct

from grader.protocol.fits import KEY_BYTES
from grader.runtime.libraries.sklearn import effects, fitlog, libsvm
from grader.runtime.libraries.sklearn.allowed_calls import FITS, PREDICTIONS
from grader.runtime.libraries.sklearn.calls import Call
from grader.runtime.libraries.sklearn.descriptions import (
    Description,
    Kind,
    configured_output,
    digest_of,
    kind_of,
)
from grader.runtime.libraries.sklearn.entries import Flat, Hit
from grader.runtime.libraries.sklearn.finding import Finder
from grader.runtime.libraries.sklearn.fitcache import Fit, FitCache
from grader.runtime.libraries.sklearn.fitlog import FitRecorder
from grader.runtime.libraries.sklearn.fitted import HitSnapshot
from grader.runtime.libraries.sklearn.recent import notes_on
from grader.runtime.libraries.sklearn.steplog import Setting
from grader.runtime.libraries.sklearn.tables import Undescribable

_MOST_KEPT = 20_000
_digest = operator.itemgetter("digest")


class _Setting(Struct):
    """What `Description` and the fit log make of an estimator."""

    encoded: bytes
    ignores_seed: bool
    refits: bool
    recorded: Setting


class Loops:
    def __init__(self, cache: FitCache, recorder: FitRecorder) -> None:
        self._cache, self._recorder = cache, recorder
        self._settings: dict[object, _Setting] = {}
        self._data: dict[object, bytes] = {}

    def install(self) -> None:
        self._recorder.shortcut = self._answer

    def _answer(self, call: Call) -> Any:
        """Give the call's result, with all its effects and its record, or else None."""
        if call.kwargs or not (finder := self._cache.finder_for_loops()):
            return None
        if call.name in PREDICTIONS:
            return self._predict(call, finder)
        return self._fit(call, finder) if call.name in FITS else None

    def _fit(self, call: Call, finder: Finder) -> Any:
        cache, model, described = self._cache, call.model, None
        try:
            group = cache.groups.open_to(call, cache.step)
            if group is None or not group.is_flat:
                return None
            kind, state = kind_of(model), vars(model)
            setting = self._settings.get(key := kind.plain_state(state))
            data, rows = self._data_of(call, kind)
            if setting is None or setting.encoded not in group.settings:
                described = Description(call)
                setting = self._keep_setting(key, described)
                if not group.admits(call, described):
                    return None
            hit = finder.read(digest_of(setting.encoded, data), [model, *call.args])
        except Exception:  # The general way knows what to do.
            return None
        if not (hit and hit.memory and _is_plain(hit)):
            return None
        (changes,), done = hit.outcome.changes, hit.header.effects
        if setting.refits and not kind.is_replaced_by(changes, state):
            return None
        state.update(changes)
        if setting.ignores_seed:
            libsvm.unblur(model)
            done.draws, done.generators = libsvm.draws_of(model)
        cache.groups.enter(group, call, setting.encoded, described)
        cache.groups.add(group, hit.digest[KEY_BYTES:], setting.encoded)
        group.draws = False
        snapshot = HitSnapshot(model, hit.memory)
        cache.fits[model] = Fit(hit.digest, setting.encoded, group, is_hit=True, snapshot=snapshot)
        self._recorder.note_fit(model, setting.recorded, rows)
        return self._result_of(hit)

    def _predict(self, call: Call, finder: Finder) -> Any:
        try:
            fit = self._cache.fits[call.model]
            if not (fit.is_hit and fit.snapshot and fit.snapshot.matches(call.model)):
                return None
            data, rows = self._data_of(call, kind_of(call.model), fit.digest)
            hit = finder.read(digest_of(fit.digest, data), [*call.args])
        except Exception:
            return None
        if not (hit and _is_plain(hit)):
            return None
        self._recorder.note(call, rows, hit.outcome.result)
        return self._result_of(hit)

    def _result_of(self, hit: Hit) -> Any:
        if (done := hit.header.effects).draws or done.generators:
            done.repeat()
        effects.forget_shown_warnings()
        self._cache.saved_seconds += hit.header.seconds
        return hit.outcome.result

    def _data_of(self, call: Call, kind: Kind, fitted: bytes = b"") -> tuple[bytes, bytes]:
        """Give the description of a call's arguments, and the fingerprints of the first one's rows.

        Raises `KeyError` unless they are small arrays that have been described before.
        """
        notes = [*map(notes_on, call.args)]
        key = kind, call.function, configured_output(), *map(_digest, notes)
        if not kind.watch.is_untouched():
            raise Undescribable
        if (data := self._data.get(key)) is None:
            if len({*map(_digest, notes)}) < len(notes):  # They might be one array, or two.
                raise Undescribable
            _make_room(self._data)
            data = self._data[key] = Description(call, fitted).data
        return data, notes[0]["rows"]

    def _keep_setting(self, key: object, described: Description) -> _Setting:
        if not described.has_plain_settings:
            raise Undescribable
        recorded = fitlog.setting_of(described.models[0])
        _make_room(self._settings)
        new = _Setting(described.setting, described.ignores_seed, described.refits, recorded)
        return self._settings.setdefault(key, new)


def _is_plain(hit: Hit) -> bool:
    """Tell whether an entry is flat, and its call neither warns nor depends on chance."""
    done = hit.header.effects
    return type(hit.header.content) is Flat and not (done.warned or done.state)


def _make_room(kept: dict[object, Any]) -> None:
    if len(kept) >= _MOST_KEPT:
        kept.clear()
