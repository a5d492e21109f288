"""Record what an answer produced, from what its check has read. No student's code runs for it."""

import hashlib
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np

from grader.cache.store import digest
from grader.checks.attempt import CheckAttempt
from grader.checks.display import as_passed
from grader.checks.fixtures import CheckInputs
from grader.checks.objects.transcript import Reply
from grader.checks.verdict import Unsure
from grader.checks.view import FITS, HANDED_IN, PLOTS, PRINTED
from grader.log import suppress_and_log
from grader.marking.explain import EMPTY_FUNCTION
from grader.marking.grouping import records
from grader.marking.grouping.code import calls_in
from grader.marking.grouping.previews import preview_of, previews_of
from grader.marking.grouping.values import Contents, TooManyParts
from grader.marking.outcome import CheckOutcome, Observed
from grader.marking.prepared import Reach
from grader.marking.spans import QuestionSpan
from grader.model.produced import Preview, Produced
from grader.notebook.statements import words
from grader.protocol.messages import Failure
from grader.protocol.recording import NOT_RUN, STOPPED, Recording

MAX_BYTES = 8_000_000
"""A larger value is hashed byte for byte, and not shown."""
MAX_SHOWN = 4
"""Of the things that one check read."""
USUAL_RTOL, FINEST_RTOL, WIDEST_RTOL = 1e-5, 1e-9, 1e-2
AS_THE_REFERENCE = "as the reference"

_NOTHING: Any = object()
_NOT_THE_ANSWERS = (STOPPED, NOT_RUN, "MemoryError")


def observe(
    outcome: CheckOutcome,
    span: QuestionSpan,
    inputs: CheckInputs,
    attempt: CheckAttempt,
    reach: Reach,
) -> Observed:
    """Describe the answer that a check has judged. `reach` is what it reads of a right one."""
    recording = inputs.student.trace.recording
    with suppress_and_log("An answer is grouped by its code", Exception, Unsure):
        if outcome.unanswered:
            # Code that leaves the result as it was given may still have worked it out.
            is_blank = not span.steps or outcome.verdict.code == EMPTY_FUNCTION.code
            return Observed(is_whole=is_blank)
        is_limited = inputs.student.log.conversation.limitations or any(
            recording.steps[at].limitations for at in span.steps
        )
        if outcome.crashed and outcome.failure:
            is_own = not (is_limited or outcome.blocked or outcome.verdict.review)
            return _of_error(outcome.failure, recording, is_own)
        with np.errstate(all="ignore"):
            observer = _Observer(outcome, inputs, attempt, reach)
            return observer.observed(is_whole=not (is_limited or outcome.read_in_doubt))
    return Observed(is_whole=False)


def _of_error(failure: Failure, recording: Recording, is_own: bool) -> Observed:
    cause = digest(_cause_of(failure, recording))
    shown = Produced("The error", cause, True, _preview_of_error(failure), is_error=True)
    return Observed((cause,), is_own and failure.kind not in _NOT_THE_ANSWERS, (shown,))


def _cause_of(failure: Failure, recording: Recording) -> list[str]:
    """Give an error's words and, unless those name what is missing, what its line calls."""
    cause = [failure.kind, records.without_places(failure.message)]
    for step in () if failure.name or failure.kind == "AttributeError" else recording.plan.steps:
        lines, at = step.source.split("\n"), (failure.line or 0) - 1 - step.offset
        if (step.file, step.cell) == (failure.file, failure.cell) and 0 <= at < len(lines):
            cause += calls_in(lines[at])
    return cause


def _preview_of_error(failure: Failure) -> Preview:
    return preview_of(f"{failure.kind}: {failure.message}")


class _Observer:
    """Goes through what one try of a check has read, and what it would have read had it gone on."""

    def __init__(
        self, outcome: CheckOutcome, inputs: CheckInputs, attempt: CheckAttempt, reach: Reach
    ) -> None:
        self._outcome, self._attempt, self._reach = outcome, attempt, reach
        self._student, self._solution = inputs.student, inputs.solution
        self._log = inputs.student.log
        # A check that is too lax must not hide, among its passes, those that differ.
        widest = WIDEST_RTOL if outcome.lost else USUAL_RTOL
        self._rtol = max(FINEST_RTOL, min(widest, *attempt.tolerances or [USUAL_RTOL]))
        self._digests: list[str] = []
        self._shown: list[tuple[bool | None, Callable[[], Produced]]] = []
        self._is_whole, self._has_objects = True, False

    def observed(self, is_whole: bool) -> Observed:
        names = self._log.read | set(self._reach.names)
        transcript = self._log.conversation.transcript
        self._variables(names)
        self._replies()
        if PRINTED in names:
            self._printed()
        if PLOTS in names or self._log.conversation.drawings:
            self._plots(PLOTS in names)
        if FITS in names and self._outcome.lost:
            self._fits()
        if HANDED_IN in names:
            self._digests.append(digest(self._student.trace.recording.plan.beside))
        is_unseen = self._has_objects and (transcript.ran_code or not transcript.replies)
        # Two functions that fail alike on the first input may differ on the next.
        is_cut_short = transcript.calls < self._reach.calls and not self._outcome.error
        is_about_code = self._log.has_read_code or not self._digests
        is_whole &= self._is_whole and not (is_unseen or is_cut_short or is_about_code)
        # What differs comes first. Of the rest, the last is the likeliest to have ended the check.
        differing = [make for differs, make in self._shown if differs]
        unknown = [make for differs, make in self._shown if differs is None]
        alike = [make for differs, make in self._shown if differs is False]
        chosen = [*differing, *unknown[-MAX_SHOWN:], *alike[:1]][:MAX_SHOWN]
        return Observed(
            (digest(self._digests, transcript.rest.digest(), list(self._log.followed)),),
            is_whole,
            tuple(make() for make in chosen),
            transcript.calls,
            frozenset(names).union(*map(words, {each.label for each in transcript.replies})),
        )

    def _variables(self, names: set[str]) -> None:
        own, right = self._student, self._solution
        places = dict(self._log.places)
        for name in names - {name for name, _ in places}:
            if name.isidentifier():
                places[name, own.step_of(name)] = right.step_of(name)
        for (name, at), right_at in sorted(places.items(), key=lambda each: each[0]):
            frame, right_frame = own.trace.frame(name, at), right.trace.frame(name, right_at)
            label = f"`{name}`"
            if not frame.size:
                # The result may stand under another name, right or wrong.
                self._is_whole &= not right_frame.size
                self._digests.append(f"no {name}")
            elif frame.size > 1000 and np.array_equal(frame, right_frame):
                self._add_same(label)
            elif frame.size > MAX_BYTES:
                self._digests.append(hashlib.sha256(frame.data).hexdigest())
            else:
                is_there = 0 < right_frame.size <= MAX_BYTES
                other = right.trace.value(name, right_at) if is_there else _NOTHING
                self._add(label, own.trace.value(name, at), other, frame)
            if self._outcome.lost and own.is_typed_in(name):
                self._digests.append(f"{name} is typed in")

    def _replies(self) -> None:
        """Pair each reply with the reference's to the call of the same name and number."""
        rights: dict[str, list[Reply]] = {}
        for reply in self._solution.log.conversation.transcript.replies:
            rights.setdefault(reply.label, []).append(reply)
        counts = Counter[str]()
        for reply in self._log.conversation.transcript.replies:
            right = next(iter(rights.get(reply.label, [])[counts[reply.label] :]), None)
            counts[reply.label] += 1
            if reply.failure:
                self._add_failure(reply, reply.failure, right)
                continue
            other = _NOTHING if right is None or right.failure else right.result
            self._add(reply.label, reply.result, other, reply.frame, reply, right)
            if reply.changed:
                label = f"The arguments after {reply.label.removeprefix('what ')}"
                self._add(label, reply.changed, right.changed if right else _NOTHING, reply.frame)

    def _add_failure(self, reply: Reply, failure: Failure, right: Reply | None) -> None:
        if not self._outcome.lost:  # The check asked for an error, in any words.
            self._digests.append(failure.kind)
            return
        self._digests.append(name := digest(_cause_of(failure, self._student.trace.recording)))
        own = _preview_of_error(failure)
        differs = None if right is None or right.failure else True
        self._shown.append(
            (differs, lambda: Produced(_label_of(reply), name, differs, own, is_error=True))
        )

    def _printed(self) -> None:
        text = "".join(self._log.printed or [self._student.printed])
        self._digests.append(name := digest(records.of_printed(text, self._attempt.any_wording)))
        right = self._solution.trace.recording.printed
        own, other = map(preview_of, (text, "".join(map(right, self._solution.point.printing))))
        self._shown.append((None, lambda: Produced("What it printed", name, None, own, other)))

    def _plots(self, in_the_notebook: bool) -> None:
        drawings = self._log.conversation.drawings
        if in_the_notebook and PLOTS not in self._log.read:
            _ = self._student.plots
        plots = [plot for drawing in drawings for plot in drawing]
        self._is_whole &= not any(plot.unread for plot in plots)
        self._is_whole &= all(drawings) or not self._outcome.verdict.unsure
        name = Contents(records.of_plots(plots, self._outcome.lost)).digest(self._rtol)
        self._digests.append(name)
        self._shown.append((None, lambda: Produced("What it drew", name, is_drawing=True)))

    def _fits(self) -> None:
        fits = self._student.fits
        self._is_whole &= not fits.missing and all(log.complete for log in fits.logs)
        self._digests.append(digest(records.of_fits(fits)))

    def _add_same(self, label: str) -> None:
        self._digests.append(AS_THE_REFERENCE)
        self._shown.append((False, lambda: Produced(label, AS_THE_REFERENCE, False)))

    def _add(
        self,
        label: str,
        value: Any,
        right: Any,
        frame: Any,
        call: Reply | None = None,
        right_call: Reply | None = None,
    ) -> None:
        try:
            contents = Contents(value)
            is_same = right is not _NOTHING and contents.is_close_to(Contents(right), self._rtol)
        except TooManyParts:
            self._digests.append(hashlib.sha256(frame).hexdigest())
            return
        if contents.is_one_object:  # It shows in what the check then does with it.
            self._has_objects = True
            self._digests.append("an object")
            return
        self._has_objects |= contents.has_objects
        if is_same:  # Unlike a grid, this has no edges for right answers to fall either side of.
            self._add_same(label)
            return
        self._digests.append(name := contents.digest(self._rtol))

        def produced() -> Produced:
            title = _label_of(call) if call else label
            if right is _NOTHING or (right_call and _label_of(right_call) != title):
                return Produced(title, name, None, preview_of(value))
            return Produced(title, name, True, *previews_of(value, right, self._rtol))

        if value is not None or right is not _NOTHING:
            self._shown.append((None if right is _NOTHING else True, produced))


def _label_of(reply: Reply) -> str:
    label = reply.label or "The check's code"
    return label if reply.arguments is None else f"{label} for {as_passed(reply.arguments)[:200]}"
