"""A notebook at the moment when one question was finished: what `student` and `solution` are."""

import bisect
import contextlib
import functools
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from grader.checks import coerce
from grader.checks.code import Code
from grader.checks.naming import named
from grader.checks.objects.conversation import Ask, Conversation
from grader.checks.other_libraries import other_libraries
from grader.checks.plots.drawn import plots_drawn
from grader.checks.sklearn.fits import Fits
from grader.checks.verdict import CheckFault, Unsure, Wrong
from grader.notebook.global_names import is_typed_in, names_in_functions, needed_names
from grader.notebook.places import place
from grader.protocol.plots import Plot
from grader.protocol.recording import Recording
from grader.protocol.values import DELETED, can_change

PRINTED, PLOTS, FITS, HANDED_IN = "<printed>", "<plots>", "<fits>", "<handed in>"


class Trace:
    """One run of a notebook, and a way to call into it."""

    def __init__(self, recording: Recording, ask: Ask, students: bool) -> None:
        self.recording, self.ask, self.students = recording, ask, students
        self._changes: defaultdict[str, list[int]] = defaultdict(list)
        for step, done in enumerate(recording.steps):
            for name in done.values:
                self._changes[name].append(step)

    @functools.cached_property
    def shared_names(self) -> set[str]:
        """Give the variables that the notebook's functions use, and that a call could change."""
        return {n for step in self.recording.plan.steps for n in names_in_functions(step.source)}

    def last_change(self, name: str, at: int) -> int | None:
        """Find the step that gave `name` the value that it has after step `at`."""
        steps = self._changes.get(name, [])
        count, plan = bisect.bisect_right(steps, at), self.recording.plan.steps
        if not count or plan[steps[count - 1]].file != plan[min(at, len(plan) - 1)].file:
            return None
        frame = self.recording.steps[steps[count - 1]].values[name]
        return None if frame.size < 40 and frame.tobytes() == DELETED else steps[count - 1]

    def frame(self, name: str, at: int) -> np.ndarray:
        """Give the value as it was sent, which is equal for equal values. Empty for none."""
        step = self.last_change(name, at)
        return np.empty(0, np.uint8) if step is None else self.recording.steps[step].values[name]

    def has_same(self, name: str, at: int, other: "Trace", other_at: int) -> bool:
        return np.array_equal(self.frame(name, at), other.frame(name, other_at))

    def value(self, name: str, at: int) -> Any:
        """Build a fresh copy of a variable, apart from any check."""
        if self.last_change(name, at) is None:
            raise KeyError(name)
        return Conversation(self.ask, students=False).decode(self.frame(name, at), name, at)


def changes_of(recording: Recording, step: int) -> set[str]:
    """Name the variables that a step changed, with `PRINTED`, `PLOTS` and `FITS` if it has any."""
    done = recording.steps[step]
    extras = {PRINTED: recording.printed(step), PLOTS: done.plots, FITS: done.fits}
    return {*done.values, *(key for key, some in extras.items() if some)}


@dataclass(frozen=True)
class ReadPoint:
    at: int
    """Variables are read as they were after this step."""
    since: int
    """Figures and fits count from this step on."""
    printing: tuple[int, ...] = ()


@dataclass
class AccessLog:
    """What one try of a check has looked at in one notebook, filled in as it runs."""

    conversation: Conversation
    watched: frozenset[str] | None = None
    read: set[str] = field(default_factory=set)
    built_on: set[str] = field(default_factory=set)
    steps: set[int] = field(default_factory=set)
    """Those after which it looked."""
    places: dict[tuple[str, int], int] = field(default_factory=dict)
    """Each variable that was read, and after which step, with the reference's step."""
    printed: list[str] = field(default_factory=list)
    has_read_code: bool = False
    followed: dict[str, None] = field(default_factory=dict)
    """Earlier results of the student's own that differ from the reference's."""
    copies: dict[tuple[str, int | None], dict[int, Any]] = field(default_factory=dict)
    """The values handed out, so that a name gives the same list or array each time."""
    answers: dict[str, tuple[Any, Callable[[], Any]]] = field(default_factory=dict)
    """Each answer that was read, with a way to get the reference's."""


@dataclass(frozen=True)
class NotebookView:
    trace: Trace
    point: ReadPoint
    log: AccessLog
    point_of: Callable[[str], ReadPoint]
    """The same point of another question."""
    like: "NotebookView | None" = None
    """The reference at the same point."""
    steps: Mapping[str, int] = field(default_factory=dict)
    """Names that are read after another step than the point's."""
    replaced: frozenset[str] = frozenset()
    """Names for which the reference's value stands in."""
    earlier: bool = False
    """This is what the question starts from, not its answer."""

    def __contains__(self, name: str) -> bool:
        return self.trace.last_change(name, self._step_for(name)) is not None

    def __getitem__(self, name: str) -> Any:
        like = self.like
        if like and name in self.replaced:
            return like[name]
        if name not in self:
            raise self._not_defined(name)
        value = self._value(name)
        if like and name in like:
            right = functools.partial(like.trace.value, name, like._step_for(name))
            if not self.earlier:
                self.log.answers[name] = value, right
            elif not self.trace.has_same(
                name, self._step_for(name), like.trace, like._step_for(name)
            ):
                self.log.followed[name] = None
                value = coerce.conform(value, right(), f"`{name}`")
                self.log.answers.setdefault(name, (value, right))
        return named(value, f"`{name}`") if self.trace.students else value

    def get(self, name: str, default: Any = None) -> Any:
        """Give a variable that students may use but need not, or else `default`."""
        if name in self or name in self.replaced:
            with contextlib.suppress(Wrong):
                return self[name]
        return default

    def is_typed_in(self, name: str) -> bool:
        """Tell whether the answer sets a variable only to a value that is written out."""
        steps = self.trace.recording.plan.steps
        return is_typed_in(name, (steps[at].source for at in self._own_steps()))

    def code(self, name: str = "") -> Code:
        """Give the answer's code, or that of one function, class or `Class.method`, for rules."""
        if (owner := name.partition(".")[0]) and owner not in self:
            raise self._not_defined(owner)
        self.log.has_read_code = True
        code = Code(self.trace.recording.plan, self.point.printing, self.point.at, name)
        return named(code, f"`{name}`" if name else "the answer")

    def at(self, question: str) -> "NotebookView":
        """Give the same view of another question."""
        like = self.like and self.like.at(question)
        point = self.point_of(question)
        self.log.steps.add(point.at)
        return replace(self, point=point, like=like, steps={})

    def after_cell(self, cell: int) -> "NotebookView":
        """Give the view after a cell of the reference, counted from 1, wherever that now stands.

        In a set of files, the cells are those of the question's own notebook.
        """
        plan = self.trace.recording.plan
        ends = plan.cell_ends
        if plan.steps and (file := plan.steps[self.point.at].file):
            ends = tuple(end for end in ends if plan.steps[end - 1].file == file)
        if ends and not 1 <= cell <= len(ends):
            raise CheckFault(f"The reference has no cell {cell}.")
        at = ends[cell - 1] - 1 if ends else self.point.at
        self.log.steps.add(at)
        like = self.like and self.like.after_cell(cell)
        return replace(self, point=replace(self.point, at=at), like=like, steps={})

    def run(self, code: str) -> Any:
        """Run code inside the notebook's process, and give the value of a last expression."""
        self.log.read |= needed_names(code) & (self.log.watched or needed_names(code))
        return self.log.conversation.run(code, self.point.at)

    def file(self, name: str) -> bytes:
        """Give the content of a file that was handed in, or else that the notebook wrote."""
        if (content := self.trace.recording.plan.beside.get(name)) is not None:
            self.log.read.add(HANDED_IN)
            return content
        path = f"__import__('pathlib').Path({name!r})"
        written = self.log.conversation.run(
            f"{path}.read_bytes() if {path}.is_file() else None", self.point.at
        )
        if isinstance(written, bytes):
            return written
        if not self.trace.students:
            raise CheckFault(
                f"The reference has no `{name}`. List it under `hand_in`, or write it."
            )
        raise Wrong(
            f"`{name}` was not handed in.",
            help="Hand it in under exactly that name.",
            code=f"not-handed-in:{name}",
        )

    @property
    def printed(self) -> str:
        """Give the text that the answer printed or displayed."""
        self.log.read.add(PRINTED)
        self._require_whole("printed", self.point.printing, "prints")
        self.log.printed.append("".join(map(self.trace.recording.printed, self.point.printing)))
        return self.log.printed[-1]

    @property
    def plots(self) -> tuple[Plot, ...]:
        """Give each pair of axes that the answer drew on, without what given code drew there."""
        self.log.read.add(PLOTS)
        self._require_whole("plots", self._own_steps(), "draws")
        point = self.point
        plots = plots_drawn(self.trace.recording, point.since, point.at, self._own_steps())
        self.log.conversation.drawings.append(plots)
        return plots

    @property
    def fits(self) -> Fits:
        """Give what the answer fitted on what, and applied to what."""
        self.log.read.add(FITS)
        self._require_whole("fits", self._own_steps(), "fits")
        steps = self.trace.recording.steps
        fits = Fits(tuple(log for step in self._own_steps() for log in steps[step].fits))
        if not self.like:
            return fits
        own, right = (
            other_libraries(v.trace.recording.plan, v._own_steps()) for v in (self, self.like)
        )
        return fits.beside(self.like.fits, uses_other_library=bool(own - right))

    def step_of(self, name: str) -> int:
        """Give the step after which a variable is read."""
        return self.steps.get(name, self.point.at)

    def _own_steps(self) -> list[int]:
        steps = self.trace.recording.plan.steps
        return [at for at in range(self.point.since, self.point.at + 1) if not steps[at].given]

    def _require_whole(self, record: str, steps: Sequence[int], verb: str) -> None:
        if any(record in self.trace.recording.steps[step].cut for step in steps):
            raise Unsure(f"The answer {verb} more than could be kept.")

    def _step_for(self, name: str) -> int:
        log = self.log
        if log.watched is not None and name not in log.watched:
            raise CheckFault(f'`{name}` was not recorded. Spell it out in the check: "{name}".')
        (log.built_on if self.earlier else log.read).add(name)
        step = self.step_of(name)
        log.steps.add(step)
        if self.like and not self.earlier:
            log.places[name, step] = self.like.step_of(name)
        return step

    def _value(self, name: str) -> Any:
        at, conversation = self._step_for(name), self.log.conversation
        if conversation.has_changed and name in self.trace.shared_names and not self.earlier:
            return conversation.variable(name, at)
        first = self.trace.recording.steps[at].aliases.get(name, name)
        step = self.trace.last_change(first, at)
        for seen_at, value in self.log.copies.setdefault((first, step), {}).items():
            # An object is met anew at each step, where the names that it uses may have changed.
            if seen_at == at or can_change(value):
                return value
        value = conversation.decode(self.trace.frame(name, at), name, at)
        return self.log.copies[first, step].setdefault(at, value)

    def _not_defined(self, name: str) -> BaseException:
        if not self.trace.students or (self.like and name not in self.like):
            return CheckFault(
                f"The reference has no `{name}` when this question is "
                f"{'begun' if self.earlier else 'finished'}. Correct the name, or define it."
            )
        step = self.steps.get(name)
        if step is not None and (failure := self.trace.recording.steps[step].failure):
            return Wrong(
                f"`{name}` is not defined, because the code that sets it stops with an error.",
                seen=f"{place(failure.file, failure.cell)}: {failure.kind}: {failure.message}",
                code=f"not-set:{name}",
            )
        hint = "Use the name that the question gives, spelt exactly so."
        return Wrong(f"`{name}` is not defined.", help=hint, code=f"not-defined:{name}")
