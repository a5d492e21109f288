"""Send a check's calls to a notebook's process, and decode the replies."""

import contextlib
import hashlib
import itertools
import operator
import pickle
import secrets
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from grader.checks import turns
from grader.checks.attempt import current_attempt
from grader.checks.naming import named, sentence
from grader.checks.objects import lending, sympy_limits
from grader.checks.objects.mirrors import Mirrors
from grader.checks.objects.proxy import (
    Model,
    Remote,
    Whereabouts,
    linked_copy,
    make_remote,
    whereabouts,
)
from grader.checks.objects.raised import Raised, error_class, raised_by
from grader.checks.objects.tensors import TensorLink
from grader.checks.objects.transcript import Reply, Transcript
from grader.checks.verdict import CheckFault, OutOfLimits, Undecidable, Unsure, Verdict
from grader.protocol import expressions
from grader.protocol.arguments import changeable_parts, state_of
from grader.protocol.inside import run_code
from grader.protocol.limitations import Limitation
from grader.protocol.messages import (
    ERROR,
    GLOBALS,
    MOVED_ON,
    NOT_SENT,
    RESULT,
    Call,
    Callback,
    Done,
    Failure,
    Handle,
)
from grader.protocol.plots import Plot
from grader.protocol.recording import STOPPED
from grader.protocol.rows import OF_A_FIT
from grader.protocol.tensors import is_tensor
from grader.protocol.values import Builder, Unseen, can_change

Ask = Callable[[Call, Sequence[Call], Callable[[Callback], bytes]], Done]
"""Takes a call, the earlier calls that it depends on, and the function that answers callbacks."""

UNREPEATABLE = b"once "
"""How the id of a call begins whose reply holds for no other call."""
_VISITS = itertools.count(1)


class Conversation:
    def __init__(self, ask: Ask, students: bool) -> None:
        self.students = students
        self.calls = 0
        self.has_changed = False
        """A call may have changed the notebook's objects, so that copies may be out of date."""
        self.gave_none = ""
        """The label of the latest call that returned None."""
        self.error_while_drawing: Verdict | None = None
        self.has_drawn = False
        self.drawings: list[tuple[Plot, ...]] = []
        """The plots that the check was given, each time that it asked for some."""
        self.limitations: set[Limitation] = set()
        self.pictures: list[str] = []
        """What `plots_of` had drawn, as PNG in base64, if the attempt asks for that."""
        self.transcript = Transcript()
        self._mirrors = Mirrors()
        self.tensors = TensorLink(self._mirrors)
        self._objects: dict[Handle, Remote] = {}
        self.lent: list[Any] = []
        self._ask, self._visit = ask, next(_VISITS)
        self._thread = threading.get_ident()
        self._state, self._repeatable = b"", True
        self._made = Counter[bytes]()
        self._earlier: list[Call] = []
        """What a process must be asked again, if it was spared these calls by stored replies."""
        self._noted: set[bytes] = set()
        self._moved: dict[int, tuple[Any, Handle]] = {}
        self._numbers: dict[int, int] = {}
        self._interrupted: BaseException | None = None

    def decode(self, frame: np.ndarray, name: str, at: int) -> Any:
        """Build the value that a variable had after a step."""
        try:
            return self._builder(name, at, at, name).read(frame)
        except Unseen as why:
            raise Unsure(f"`{name}` {why}.") from None

    def variable(self, name: str, at: int) -> Any:
        """Fetch a variable from the process, as this conversation's calls have left it."""
        where = Whereabouts(self, Handle(name, at, -1), at, name, ())
        return self.do(where, f"`{name}`", None, (make_remote(where, "variable", (), None),), {})

    def run(self, code: str, at: int) -> Any:
        """Run code on the notebook's own variables, as they were after a step."""
        where = Whereabouts(self, Handle(GLOBALS, at, -1), at, "the check's code", ())
        result, done = self._exchange(
            where, "", run_code, (code, make_remote(where, "globals", (), None)), {}
        )
        if done.failure:
            error = raised_by(done.failure, "the answer", self.students)
            if self.students and isinstance(error, AssertionError) and isinstance(error, Raised):
                error.verdict = Verdict(
                    reason="The answer is not right.", seen=done.failure.message, code="not-right"
                )
            raise error
        return result

    def do(
        self,
        where: Whereabouts,
        label: str,
        function: Callable[..., Any] | None,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
    ) -> Any:
        """Apply a function in the notebook. `label` is what messages call the result."""
        result, done = self._exchange(where, label, function, args, kwargs)
        if done.failure:
            raise raised_by(done.failure, label, self.students, result)
        if result is None and function is operator.call:
            self.gave_none = label
        return named(result, label) if self.students and label else result

    def plots_of(
        self, where: Whereabouts, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[Plot, ...]:
        """Call a function and give what it drew, even if it then raised an error."""
        label = f"`{where.label}`"
        _, done = self._exchange(where, label, operator.call, args, kwargs)
        self.pictures += done.pictures
        self.has_drawn |= bool(done.plots)
        self.drawings.append(done.plots)
        if "plots" in done.cut:
            raise Unsure(f"{label} draws more than could be read.")
        if done.failure:
            error = raised_by(done.failure, label, self.students)
            if not (done.plots and self.students and isinstance(error, Raised)):
                raise error
            self.error_while_drawing = error.verdict
        return named(done.plots, label)

    def handle_of(self, value: Any) -> Handle | None:
        """Give the handle of a value whose original is in this notebook's process."""
        if (where := whereabouts(value)) and where.conversation is self:
            return where.handle
        if (original := self._mirrors.original_of(value)) is not None:
            return original._whereabouts.handle
        return self._moved[id(value)][1] if id(value) in self._moved else None

    def lend(self, value: Any) -> int:
        """Let the notebook use something of ours through callbacks, and give its number."""
        self._repeatable = False
        if id(value) not in self._numbers:
            self._numbers[id(value)] = len(self.lent)
            self.lent.append(value)
        return self._numbers[id(value)]

    @turns.taken_back()
    def answer(self, callback: Callback) -> bytes:
        """Do what the notebook asks with something that it was lent, and pickle the outcome."""
        try:
            builder = self._builder("an argument", callback.id, -1, "an argument")
            args, kwargs = builder.read(callback.arguments)
            known = list(filter(can_change, self._changeable(args, kwargs)))
            before = list(map(state_of, known))
            result = lending.use(self.lent[callback.number], callback.operation, args, kwargs)
            changes = [(at, part) for at, part in enumerate(known) if state_of(part) != before[at]]
            return self._pickled((result, None, changes))
        except Unseen as why:
            self._interrupted = Unsure(f"A value that was passed to the check {why}.")
        except (Unsure, Undecidable, CheckFault) as interruption:
            self._interrupted = interruption
        except Exception as error:  # It is the notebook's to catch, as it would be beside it.
            kinds = (kind for kind in type(error).__mro__ if kind.__module__ == "builtins")
            with contextlib.suppress(TypeError):
                return pickle.dumps((None, next(kinds)(str(error)), []))
            return pickle.dumps((None, ValueError(str(error)), []))
        return pickle.dumps((None, RuntimeError("the grader could not answer"), []))

    def _pickled(self, value: Any) -> bytes:
        return lending.pickled(value, self.handle_of, self.lend, self.tensors)

    def _exchange(
        self,
        where: Whereabouts,
        label: str,
        function: Callable[..., Any] | None,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
    ) -> tuple[Any, Done]:
        subject = f"`{where.label}`"
        if self.students and threading.get_ident() != self._thread:  # Replies would be mixed up.
            raise CheckFault(f"A check cannot use {subject} from a thread that it starts.")
        self._mirrors.push()
        self.tensors.in_this_call = []
        try:
            request = self._pickled((function, args, kwargs))
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            raise CheckFault(f"The arguments of {subject} cannot be sent: {error}") from error
        known = self._changeable(args, kwargs)
        if (attempt := current_attempt()) and self.students and function is operator.call:
            attempt.arguments = [*args[1:], *kwargs.values()]
        key = hashlib.sha256(b"%b %d %b" % (self._state, where.at, request)).digest()
        call_id = key + b"%d" % self._made[key]
        if not self._repeatable:  # The reply depends on what our own functions do.
            call_id = UNREPEATABLE + secrets.token_bytes(16)
        call = Call(
            self._visit,
            call_id,
            where.handle.name,
            where.at,
            request,
            renders=bool(self.students and attempt and attempt.wants_pictures),
        )
        with turns.given_up():
            done = self._ask(call, self._earlier, self.answer)
        self.calls += 1
        self.limitations.update(done.limitations)
        if self._interrupted:
            raise self._interrupted
        self._require_finished(done.failure, subject)

        made: list[Any] = []
        name = label.removeprefix("what `").removesuffix("` returns").strip("`")
        name += "(...)" if function is operator.call else ""
        builder = self._builder(call.name, call.id, where.at, name, known, made)
        try:
            result, changes = builder.read(
                done.values.get("", b""), lambda tree: _reply(tree, builder, known)
            )
        except Unseen as why:
            raise Unsure(sentence(f"{label or subject} {why}.")) from None
        arguments = (*args[1:], *kwargs.values()) if function is operator.call else None
        afterwards, frame = [after for _, after in changes], done.values.get("", b"")
        self.transcript.add(Reply(label, arguments, result, afterwards, done.failure, frame))
        self.transcript.calls += function in (operator.call, run_code)
        self.transcript.ran_code |= function is run_code
        is_attribute = function is getattr and can_change(result) and not made
        changed = done.changed is not False and function not in (getattr, None)
        if changed:
            self._state, self.has_changed = call.id, True
        if made and function is not getattr:  # The same call again makes other objects.
            self._made[key] += 1
        if (
            done.changed is not None
            and (changed or made or is_attribute or done.failure)
            and call.id not in self._noted
        ):
            self._noted.add(call.id)
            self._earlier.append(call)
        for argument, after in changes:
            if issubclass(type(after), Remote):
                self._moved[id(argument)] = argument, after._whereabouts.handle
            lending.take_change(argument, after, subject)
        if is_attribute:
            kept = replace(
                where, handle=Handle(call.name, call.id + RESULT, 0), label=name, classes=()
            )
            self._mirrors.add(result, make_remote(kept, "attribute", (), None))
        if changed and function not in (iter, next, len):
            self._mirrors.pull()
        if done.failure:
            kept = replace(where, handle=Handle(call.name, call.id + ERROR, 0), classes=())
            result = make_remote(kept, "error", (), None)
        return result, done

    def _require_finished(self, failure: Failure | None, subject: str) -> None:
        """Raise `Unsure` for a call that ended for a reason of ours."""
        if failure is None:
            return
        if failure.kind in (STOPPED, "MemoryError") and not self.students:
            raise CheckFault(f"The reference's {subject} was stopped: {failure.message}")
        if failure.kind in (STOPPED, "MemoryError"):
            raise OutOfLimits(subject)
        if failure.kind == MOVED_ON:
            raise Unsure(f"{subject} could not be seen as it was when the question was finished.")
        if failure.kind == NOT_SENT:
            why = "" if self.students else f" {failure.message}"
            raise Unsure(f"The check's arguments could not be passed to {subject}.{why}")

    def _changeable(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any]:
        return changeable_parts(
            [*args, *kwargs.values()], lambda v: bool(self.handle_of(v)) or lending.stays_here(v)
        )

    def _builder(
        self,
        variable: str,
        origin: int | bytes,
        at: int,
        label: str,
        known: Sequence[Any] = (),
        made: list[Any] | None = None,
    ) -> Builder:
        """Make the builder for one message. The objects in it are added to `made`."""

        sympy_limits.guard_parser()

        def of_object(tree: Any, builder: Builder, depth: int) -> Any:
            match tree:
                case ["object", int(position), str(kind), list(classes), list(methods), details]:
                    handle = Handle(variable, origin, max(position, 0))
                    where = Whereabouts(self, handle, at, label, tuple(map(str, classes[:20])))
                    copied = builder.value(details, depth + 1)
                    remote = make_remote(where, kind[:80], tuple(map(str, methods)), copied)
                    if made is not None:
                        made.append(remote)
                    if type(copied) is dict and is_tensor(copied.get("numbers")):
                        return self.tensors.received(remote, copied)
                    return self._objects.setdefault(handle, remote)
                case ["again", [str(name), int() | bytes() as first, int(position)], inner]:
                    fresh = builder.value(inner, depth)
                    known_as = self._objects.get(Handle(name, first, position), fresh)
                    # A model's copied attributes are those of when it was first met.
                    if issubclass(type(known_as), Model) and issubclass(type(fresh), Model):
                        for part in ("attributes", "set_since_fit", *OF_A_FIT):
                            object.__setattr__(known_as, part, getattr(fresh, part))
                    return known_as
                case ["subclass", contents, original]:
                    copy, remote = builder.value(contents, depth), builder.value(original, depth)
                    linkable = issubclass(type(remote), Remote) and type(copy) in _BUILT_IN
                    return linked_copy(copy, remote) if linkable else copy
                case ["expression", parts]:
                    sympy_limits.limit_work()
                    expression = expressions.make(builder.value(parts, depth + 1))
                    sympy_limits.guard_parser()
                    return expression
                case ["error class", list(classes)]:
                    return error_class(tuple(map(str, classes[:20])))
                case ["yours", int(number)]:
                    return self.lent[number]
            raise ValueError("not a description")

        return Builder(of_object, known)


_BUILT_IN = (float, int, str, bytes, dict, list, tuple, set, frozenset)


def _reply(tree: Any, builder: Builder, known: list[Any]) -> tuple[Any, list[tuple[Any, Any]]]:
    """Build a call's result, and each argument that it changed with what that holds now."""
    changes = [(known[position], builder.value(contents)) for position, contents in tree[0]]
    return builder.value(tree[1]), changes
