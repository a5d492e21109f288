"""Making a call for real in a trusted process, and seeing all that it does."""

import contextlib
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from sklearn.base import BaseEstimator

from grader.protocol.fits import Reason
from grader.runtime.libraries.sklearn import entries, fitlog, libsvm, options
from grader.runtime.libraries.sklearn.calls import Call
from grader.runtime.libraries.sklearn.descriptions import Description, kind_of
from grader.runtime.libraries.sklearn.effects import Observer
from grader.runtime.libraries.sklearn.entries import Header, Outcome
from grader.runtime.libraries.sklearn.fitlog import FitRecorder
from grader.runtime.libraries.sklearn.groups import Group, Groups
from grader.runtime.libraries.sklearn.notices import NOTICES
from grader.runtime.libraries.sklearn.tables import Undescribable

_ABSENT = object()
_BYTES_PER_SECOND = 100_000_000
"""An entry is not kept if it is larger than this for each second that its call takes."""


class Collector:
    def __init__(
        self,
        call: Call,
        described: Description,
        recorder: FitRecorder,
        groups: Groups,
        fitted: bytes = b"",
    ) -> None:
        self._recorder, self._groups = recorder, groups
        self._call, self._described, self._fitted = call, described, fitted
        self._before = [dict(vars(model)) for model in described.models]
        self._records = [*map(fitlog.record_of, described.models)]
        self._assigned: set[tuple[int, str]] = set()
        self._events: list[Any] = []
        self._trail: list[Any] = []
        self.observer = Observer()

    def perform(self) -> Any:
        recorder, groups = self._recorder, self._groups
        outer_events, recorder.trail = recorder.trail, self._events
        outer_trail, groups.trail = groups.trail, self._trail
        try:
            with self.observer.watching(), self._noting_assignments():
                return self._call.perform()
        finally:
            recorder.trail, groups.trail = outer_events, outer_trail
            if outer_events is not None and outer_trail is not None:
                outer_events += self._events
                outer_trail += self._trail

    def entry(self, result: Any, seconds: float, group: Group, digest: bytes) -> bytes | None:
        """Give the call's entry, unless a hit would not pay, or not do all that the call did."""
        header = Header(seconds, self.observer.effects)
        try:
            if not self.observer.is_repeatable or None in self._events or self._inputs_changed():
                raise Undescribable
            entry = entries.write(header, self._outcome(result, group), self._described, digest)
            if header.holds_frames and not options.builds_frames_as_usual():
                raise Undescribable(Reason.CONFIGURED)
        except Exception as error:  # Such as a result that cannot be pickled.
            NOTICES.give_for(error, self._call.model)
            return None
        return entry if len(entry) < seconds * _BYTES_PER_SECOND else None

    def _outcome(self, result: Any, group: Group) -> Outcome:
        models = self._described.models
        changes = [*map(self._changes, models, self._before)]
        if self._described.ignores_seed:
            libsvm.blur_fitted(vars(models[0]), changes[0])
        fits = defaultdict(list)
        for path, secret in self._trail:
            fits[path[len(group.path) :]].append(secret)
        now = zip(models, map(fitlog.record_of, models), self._records, strict=True)
        records = [(model, record) for model, record, earlier in now if record is not earlier]
        return Outcome(result, changes, self._stored_events(), dict(fits), records)

    def _stored_events(self) -> list[Any]:
        """Leave out how the model of a use was fitted. An SVM's digest does not say all of that."""
        own = fitlog.last_fit(self._call.model) if self._fitted else None
        events = [(None, None, *each[2:]) if each[:2] == own else each for each in self._events]
        # A pickle holds an object once, but equal objects each time.
        once: dict[bytes | None, bytes | None] = {}
        return [(use, *(once.setdefault(p, p) for p in parts)) for use, *parts in events]

    def _changes(self, model: Any, before: dict[str, Any]) -> dict[str, Any]:
        kind, state = kind_of(model), vars(model)
        changes = {
            name: value
            for name, value in state.items()
            if value is not before.get(name, _ABSENT)
            or (name not in kind.unfitted and (id(model), name) in self._assigned)
        }
        if not kind.is_replaced_by(changes, state) or not state.keys() >= {*kind.settings}:
            raise Undescribable
        return changes

    def _inputs_changed(self) -> bool:
        """Describe the call again, with its estimators as they were."""
        models = self._described.models
        after = [vars(model) for model in models]
        try:
            for model, before in zip(models, self._before, strict=True):
                model.__dict__ = before
            return Description(self._call, self._fitted).digest != self._described.digest
        finally:
            for model, state in zip(models, after, strict=True):
                model.__dict__ = state

    @contextlib.contextmanager
    def _noting_assignments(self) -> Iterator[None]:
        """After a second fit, nothing else tells what was set again from what was left over."""
        if not self._described.refits:
            yield
            return
        outer = BaseEstimator.__setattr__

        def note(model: Any, name: str, value: Any) -> None:
            self._assigned.add((id(model), name))
            outer(model, name, value)

        BaseEstimator.__setattr__ = note
        try:
            yield
        finally:
            if outer is object.__setattr__:
                del BaseEstimator.__setattr__
            else:
                BaseEstimator.__setattr__ = outer
