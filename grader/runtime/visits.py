"""Run a check's calls on the notebook's objects, with its variables as they were at a step."""

import contextlib
import io
import itertools
import pickle
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from grader.protocol.arguments import changeable_parts, overwrite, state_of
from grader.protocol.messages import ERROR, GLOBALS, RESULT, Call, Callback, Handle
from grader.protocol.tensors import is_tensor
from grader.protocol.values import can_change
from grader.runtime import libraries
from grader.runtime.callbacks import Borrowed, borrowed
from grader.runtime.copying import copied
from grader.runtime.objects import Description
from grader.runtime.variables import Snapshot, Variables


class MovedOn(BaseException):
    """An object has no copy, and may not be as it was after the step that a check asks about."""


class NotSent(BaseException):
    """The arguments of a call could not be made again here."""


@dataclass
class _Visit:
    """What one try of a check has done so far."""

    memo: dict[int, Any] = field(default_factory=dict)
    objects: dict[object, list[Any]] = field(default_factory=dict)
    """By the id of the call that gave them."""
    handles: dict[int, Handle] = field(default_factory=dict)
    """How the grader first came to know each object, by its id."""
    namespaces: dict[int, dict[str, Any]] = field(default_factory=dict)
    borrowed: dict[int, Borrowed] = field(default_factory=dict)
    generators: tuple[Any, Any] = (
        random.Random(0).getstate(),
        np.random.RandomState(0).get_state(),
    )
    """The state of the global random generators."""


class Visits:
    def __init__(
        self, variables: Variables, ask: Callable[[Callback], bytes], tracks_changes: bool = False
    ) -> None:
        """`ask` sends a callback to the grader, and gives the reply."""
        self._variables, self._ask, self._tracks_changes = variables, ask, tracks_changes
        self._visits: dict[int, _Visit] = {}
        self._inside: tuple[int, int] | None = None
        self._first_visitor: dict[int, int] = {}
        self._callbacks = itertools.count()

    def has_begun(self, visit: int) -> bool:
        return visit in self._visits

    def forget(self, visit: int) -> None:
        self._visits.pop(visit, None)

    def call(self, call: Call) -> tuple[np.ndarray, bool | None, BaseException | None]:
        """Give the result with the arguments that changed, whether anything else did, any error."""
        visit = self._visits.setdefault(call.visit, _Visit())
        with self._globals_as_after(call.visit, call.at):
            ours: list[Any] = []
            function, args, kwargs = self.load(call.request, call.visit, ours)
            known = _changeable(args, kwargs, ours)
            before, world = list(map(state_of, known)), self._world(ours)
            result, error = None, None
            try:
                result = function(*args, **kwargs) if function else args[0]
            except (Exception, SystemExit) as raised:
                error = raised
            changed = [at for at, part in enumerate(known) if state_of(part) != before[at]]
            same = world is not None and world == self._world(ours)
        description = Description(self._variables.max_bytes, known, call.visit, visit.handles)
        describer = description.describer
        frame = description.frame(
            lambda: [
                [[at, describer.contents(known[at])] for at in changed],
                describer.tree(result),
            ]
        )
        if description.objects:
            visit.objects[call.id] = description.objects
        for position, thing in enumerate(description.objects):
            visit.handles.setdefault(id(thing), Handle(call.name, call.id, position))
        if function is getattr and can_change(result):
            visit.objects[call.id + RESULT] = [result]
        if error:
            visit.objects[call.id + ERROR] = [error]
        return frame, not same if self._tracks_changes else None, error

    def load(self, content: bytes, visit: int, ours: list[Any] | None = None) -> Any:
        """Unpickle what the grader sent. Our own objects among it are added to `ours`."""

        def find(reference: Any) -> Any:
            if len(reference) == 2:
                number, operations = reference
                made = self._visits.setdefault(visit, _Visit()).borrowed
                if number not in made:
                    made[number] = borrowed(self._call_back, visit, number, operations)
                return made[number]
            found = self._find(Handle(*reference), visit)
            if reference[2] >= 0:
                self._visits[visit].handles.setdefault(id(found), Handle(*reference))
            if ours is not None:
                ours.append(found)
            return found

        unpickler = _Unpickler(io.BytesIO(content))
        unpickler.find = find
        try:
            return unpickler.load()
        except Exception as error:
            raise NotSent(f"{type(error).__name__}: {error}") from None

    def _find(self, handle: Handle, number: int) -> Any:
        visit, snapshots = self._visits[number], self._variables.snapshots
        if isinstance(handle.origin, bytes):
            return visit.objects[handle.origin][handle.position]
        if handle.name == GLOBALS:
            return self._variables.namespace
        if handle.position < 0:
            return self._variables.namespace.get(handle.name)
        at = handle.origin
        snapshot = snapshots[at]
        if handle.name in snapshot.copies:
            return copied(snapshot.copies[handle.name], visit.memo)[1][handle.position]
        real = snapshot.objects[handle.name][handle.position]
        self._require_untouched(handle.name, real, at, number)
        return real

    def _require_untouched(self, name: str, real: Any, at: int, number: int) -> None:
        """Raise `MovedOn` if a later cell or another check may have changed an uncopied object."""
        snapshots = self._variables.snapshots
        later = [snapshot for step, snapshot in snapshots.items() if step > at]
        miscopied = name in snapshots[at].miscopied
        # A function that uses it can be called from any later cell.
        in_reach = miscopied and name in self._variables.shared and bool(later)
        visited = self._first_visitor.setdefault(id(real), number) != number
        if in_reach or any(name in snapshot.needed for snapshot in later):
            raise MovedOn
        if visited and (miscopied or isinstance(real, Iterator)):
            raise MovedOn

    @contextlib.contextmanager
    def _globals_as_after(self, number: int, at: int) -> Iterator[None]:
        """Set the notebook's variables back to a step, and keep the visit's changes to itself."""
        if self._inside == (number, at):
            yield
            return
        visit, namespace = self._visits[number], self._variables.namespace
        if at not in visit.namespaces:
            snapshot = self._variables.snapshots.get(at, Snapshot({}, {}, {}, set(), set()))
            for name in self._variables.shared & snapshot.miscopied:
                self._require_untouched(name, snapshot.namespace[name], at, number)
            visit.namespaces[at] = dict(snapshot.namespace)
            for name in self._variables.shared & snapshot.copies.keys():
                visit.namespaces[at][name] = copied(snapshot.copies[name], visit.memo)[0]
        latest, outer, self._inside = dict(namespace), self._inside, (number, at)
        # What a later cell defines stays: a function may use a helper from further down.
        namespace.update(visit.namespaces[at])
        generators = _swap_generators(visit.generators)
        try:
            yield
        finally:
            visit.namespaces[at], self._inside = dict(namespace), outer
            visit.generators = _swap_generators(generators)
            for name in namespace.keys() - latest.keys():
                del namespace[name]
            namespace.update(latest)

    def _world(self, ours: list[Any]) -> bytes | None:
        """Digest all that a call could change besides its arguments. None where nobody asks."""
        # A tensor's graph leads to parameters that no digest of it would show.
        if not self._tracks_changes or any(is_tensor(each) and each.grad_fn for each in ours):
            return None
        shared = [self._variables.namespace.get(name) for name in sorted(self._variables.shared)]
        return state_of(
            [
                ours,
                shared,
                random.getstate(),
                np.random.get_state(),
                libraries.for_loaded("random_state"),
            ]
        )

    def _call_back(
        self, visit: int, number: int, operation: str, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        description = Description(self._variables.max_bytes, visit=visit)
        frame, origin = description.of((args, kwargs)), b"callback %d" % next(self._callbacks)
        if description.objects:
            self._visits.setdefault(visit, _Visit()).objects[origin] = description.objects
        known = list(filter(can_change, _changeable(args, kwargs, description.objects)))
        reply = self._ask(Callback(visit, number, operation, origin, frame))
        result, error, changes = self.load(reply, visit)
        for position, contents in changes:
            overwrite(known[position], contents)
        if error:
            raise error
        return result


def _swap_generators(new: tuple[Any, Any]) -> tuple[Any, Any]:
    old = random.getstate(), np.random.get_state()
    random.setstate(new[0])
    np.random.set_state(new[1])
    return old


def _changeable(args: tuple[Any, ...], kwargs: dict[str, Any], ours: list[Any]) -> list[Any]:
    ids = set(map(id, ours))
    return changeable_parts(
        [*args, *kwargs.values()], lambda value: id(value) in ids or isinstance(value, Borrowed)
    )


class _Unpickler(pickle.Unpickler):
    find: Callable[[Any], Any]

    def persistent_load(self, pid: Any) -> Any:
        return self.find(pid)
