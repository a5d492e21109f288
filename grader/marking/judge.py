"""Judging one run of a notebook, check by check."""

import functools
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from grader.checks.attempt import CheckAttempt
from grader.checks.fixtures import CheckInputs
from grader.checks.sealing import sealed
from grader.checks.suite import Suite
from grader.checks.verdict import PASSED, Unsure, Verdict
from grader.checks.view import HANDED_IN, PLOTS, PRINTED, AccessLog, ReadPoint, Trace, changes_of
from grader.marking import answers, explain
from grader.marking.dependencies import needs_of
from grader.marking.faults import REST_UNSEEN, charged_once, combined
from grader.marking.grouping.observing import observe
from grader.marking.outcome import CheckOutcome, Observed, Outcomes
from grader.marking.prepared import PreparedAssignment, Reach
from grader.marking.rests_on import unchecked_failures, with_failed_inputs
from grader.marking.spans import QuestionSpan, other_steps, span_of, steps_of_other_answers
from grader.marking.views import Views
from grader.model.rubric import Check
from grader.notebook.global_names import assigned_names, used_names

MAX_READINGS = 12
"""How many other cells are tried for an answer. With more, a person looks."""
MAX_PICTURES = 3
MAX_FAULTS = 20
"""How many faults with partial credit one check goes on past."""


@dataclass(frozen=True)
class _Reading:
    """What a check makes of the notebook at one point."""

    verdict: Verdict
    faults: tuple[Verdict, ...]
    log: AccessLog


class Judge:
    """Runs an assignment's checks on one run of a notebook."""

    def __init__(
        self,
        assignment: PreparedAssignment,
        suite: Suite,
        student: Trace,
        solution: Trace,
        data: Callable[[], Path],
        unseen: bool = False,
    ) -> None:
        """Of an `unseen` run, as of a hidden check, a verdict keeps only its fixed words."""
        self._unseen = unseen
        self._assignment, self._suite = assignment, suite
        self._student, self._solution = student, solution
        self._plan = student.recording.plan
        self._outcomes: Outcomes = {}
        self._views = Views(assignment, student, solution, data, self._outcomes)
        self.read: dict[Check, set[str]] = {}
        """The variables that each check looked at, on either side."""
        self._steps_read: defaultdict[Check, set[int]] = defaultdict(set)
        self._on_own_results: set[Check] = set()
        self._tries: dict[int, tuple[CheckInputs, CheckAttempt]] = {}
        """Of the check that is being judged: the one that got furthest, at each read point."""

    def run_checks(
        self, only: Collection[Check] | None = None, others: Outcomes | None = None
    ) -> Outcomes:
        """Judge every check that is not a written question. They come in the notebook's order.

        `others` are the outcomes of earlier answers that this run does not hold.
        """
        self._outcomes.update(others := others or {})
        asked = only or self._assignment.checks
        checks = [check for check in asked if not check.written]
        checks.sort(key=lambda check: check.regions[-1])
        # Hidden checks come last: a function could keep their inputs, for a public one to show.
        for check in sorted(checks, key=lambda check: check.hidden):
            outcome = self._judge(check)
            self._outcomes[check] = replace(
                outcome,
                verdict=sealed(outcome.verdict) if self._unseen else outcome.verdict,
                steps_read=frozenset(self._steps_read[check]),
                on_own_results=check in self._on_own_results,
                observed=self._observed(check, outcome),
            )
        outcomes = charged_once(others | {check: self._outcomes[check] for check in checks})
        if self._assignment.follow_through and not self._assignment.has_reference:
            recording = self._student.recording
            outcomes = with_failed_inputs(
                outcomes | unchecked_failures(asked, recording),
                needs_of(self._assignment.dependencies, recording),
            )
        return {check: outcomes[check] for check in checks}

    def inputs(self, check: Check) -> CheckInputs:
        """Give the view that decided a check, after `run_checks`."""
        span, at = span_of(self._plan, check.regions), self._outcomes[check].at
        final = at in span.steps or at < span.end
        return self._views.inputs(check, span, span.final(at) if final else span.point(at))

    def _judge(self, check: Check) -> CheckOutcome:
        recording, span = self._student.recording, span_of(self._plan, check.regions)
        if (file := self._plan.spans[check.regions[0]].file) in self._plan.missing:
            return CheckOutcome(explain.missing(file), span.end - 1, unanswered=True)
        sound = [step for step in span.steps if not explain.is_own_failure(recording, step)]
        point = span.final(sound[-1] if sound else None)
        reading = self._read(check, span, point)
        read = frozenset(reading.log.read)
        outcome = CheckOutcome(reading.verdict, point.at, faults=reading.faults, read=read)
        # What stood before an empty or broken region is not a partly right answer to it.
        stands = HANDED_IN in read or (not span.steps and reading.verdict.credit == 1)
        if not (sound or stands):
            outcome = CheckOutcome(Verdict(), point.at, read=read)
        elif not span.steps and PLOTS in read and self._was_drawn_for_another(check):
            review = "The place for this answer is empty, but the plot above it may answer it too."
            outcome = replace(outcome, verdict=outcome.verdict.with_review(review, "drawn-above"))
        elif self._is_empty(span, read):
            outcome = CheckOutcome(explain.EMPTY_FUNCTION, point.at, unanswered=True, read=read)
        if outcome.lost and reading.log.conversation.has_drawn and not self._is_sealed(check):
            inputs = self._views.inputs(check, span, point)
            self._suite.run(check, inputs, CheckAttempt(wants_pictures=True))
            pictures = tuple(inputs.student.log.conversation.pictures[-MAX_PICTURES:])
            outcome = replace(outcome, verdict=replace(outcome.verdict, pictures=pictures))
        if outcome.lost:
            outcome = self._looking_elsewhere(check, span, point, outcome)
        if outcome.verdict.credit > 0 or outcome.unanswered or HANDED_IN in read:
            return outcome
        return replace(self._explained(check, span, point, outcome), read=read)

    def _was_drawn_for_another(self, check: Check) -> bool:
        """Tell whether the region before this one asks for a plot too."""
        right = self._solution.recording
        before = range(*span_of(right.plan, check.regions).previous)
        return any(right.steps[at].plots for at in before)

    def _observed(self, check: Check, outcome: CheckOutcome) -> Observed:
        tries, self._tries = self._tries, {}
        if not (tries and self._assignment.has_reference):
            return Observed()
        inputs, attempt = tries.get(outcome.at) or next(iter(tries.values()))
        reach = self._assignment.reach.get(check.id, Reach())
        observed = observe(outcome, span_of(self._plan, check.regions), inputs, attempt, reach)
        return replace(observed, produced=()) if self._unseen else observed

    def _is_sealed(self, check: Check) -> bool:
        return self._unseen or check.hidden

    def _looking_elsewhere(
        self, check: Check, span: QuestionSpan, point: ReadPoint, outcome: CheckOutcome
    ) -> CheckOutcome:
        """Look for a better answer in other cells. Where there are several, ask a person."""
        recording, first = self._student.recording, outcome
        others = [at for at in other_steps(self._plan, span) if not recording.steps[at].failure]
        # What another question's cell prints or draws is the answer to that one.
        taken = steps_of_other_answers(self._plan, span)
        taken -= {at for at in taken if outcome.read & recording.steps[at].values.keys()}
        others = [at for at in others if at not in taken]
        changing = [
            step
            for step in others
            if span.point(step) != point and outcome.read & changes_of(recording, step)
        ]
        for step in changing[:MAX_READINGS]:
            if outcome.lost:
                reading = self._read(check, span, span.point(step))
                if reading.verdict.credit > outcome.verdict.credit or (
                    reading.verdict.review
                    and not (outcome.verdict.credit or outcome.verdict.review)
                ):
                    read = first.read | reading.log.read
                    outcome = CheckOutcome(reading.verdict, step, faults=reading.faults, read=read)
        steps = sorted({*others, *(at for at in span.steps if not recording.steps[at].failure)})
        doubt = ""
        if outcome.lost and len(changing) > MAX_READINGS:
            doubt = "Too many cells could hold this answer for all of them to be tried."
        elif outcome is not first and self._readings_disagree(check, span, outcome, steps):
            doubt = "The notebook holds more than one answer to this, and they do not agree."
        if not doubt:
            return outcome
        verdict = replace(outcome.verdict, review=doubt, review_code="several-answers")
        return replace(outcome, verdict=verdict, read_in_doubt=True)

    def _readings_disagree(
        self, check: Check, span: QuestionSpan, outcome: CheckOutcome, steps: list[int]
    ) -> bool:
        if any(answers.has_rivals(self._student, name, outcome.at, steps) for name in outcome.read):
            return True
        # What several cells print must hold up as if one cell had printed it all.
        printing = tuple(at for at in steps if self._student.recording.printed(at))
        if PRINTED not in outcome.read or len(printing) < 2:
            return False
        together = replace(span.point(outcome.at), printing=printing)
        return self._read(check, span, together).verdict.credit < outcome.verdict.credit

    def _explained(
        self, check: Check, span: QuestionSpan, point: ReadPoint, outcome: CheckOutcome
    ) -> CheckOutcome:
        """Find the plainest true cause of an answer that earns nothing."""
        recording, review = self._student.recording, outcome.verdict.review
        if answers.left_as_dots(self._sources(span), outcome.read) and not outcome.read_in_doubt:
            return CheckOutcome(explain.LEFT_AS_DOTS, point.at, unanswered=True)
        if failed := [step for step in span.steps if recording.steps[step].failure]:
            step = next((at for at in failed if explain.is_own_failure(recording, at)), failed[0])
            right = self._read(check, span, span.final(step)).verdict.credit == 1
            root = explain.root_of(recording, step)
            verdict = explain.of_failure(recording, step, was_right=right and root == step)
            return CheckOutcome(
                verdict.with_review(review, outcome.verdict.review_code),
                step,
                failure=recording.steps[root].failure or recording.steps[step].failure,
                crashed=True,
                blocked=root not in span.steps,
            )
        if review:
            return outcome
        if not span.steps:
            return CheckOutcome(explain.NOT_ANSWERED, point.at, unanswered=True)
        for name, step in self._left_from_before(check, span, point, outcome.read):
            if self._plan.steps[step].given:
                return CheckOutcome(explain.still_as_given(name), point.at, unanswered=True)
            review = f"The answer does not set `{name}`, so its result may have another name."
            outcome = replace(outcome, verdict=outcome.verdict.with_review(review, "not-set-here"))
        if lost := sorted(outcome.read & answers.overwritten_functions(self._sources(span))):
            return replace(outcome, verdict=explain.overwritten(lost[0]), faults=())
        return replace(outcome, made_up=outcome.verdict.degenerate and self._skipped_fitting(check))

    def _sources(self, span: QuestionSpan) -> list[str]:
        return [self._plan.steps[at].source for at in span.steps]

    def _is_empty(self, span: QuestionSpan, read: frozenset[str]) -> bool:
        """Tell whether all that the check looks at in this answer is functions without a body."""
        sources = self._sources(span)
        answered = read & {name for source in sources for name in assigned_names(source)}
        return bool(answered) and answered <= answers.empty_functions(sources)

    def _left_from_before(
        self, check: Check, span: QuestionSpan, point: ReadPoint, read: frozenset[str]
    ) -> Iterator[tuple[str, int]]:
        """Give each result that the answer never mentions, and the earlier step that set it."""
        mentioned = {name for source in self._sources(span) for name in used_names(source)}
        results = {n for r in check.regions for n in self._assignment.dependencies.results[r]}
        for name in sorted(read & results - mentioned):
            step = self._student.last_change(name, point.at)
            if step is not None and step not in span.steps:
                yield name, step

    def _skipped_fitting(self, check: Check) -> bool:
        """Tell whether an answer fits nothing where the reference does."""

        def fits(trace: Trace) -> bool:
            steps = span_of(trace.recording.plan, check.regions).steps
            return any(len(log.events) for at in steps for log in trace.recording.steps[at].fits)

        return fits(self._solution) and not fits(self._student)

    def _read(self, check: Check, span: QuestionSpan, point: ReadPoint) -> _Reading:
        """Run a check at one point. Where it builds on the student's own results, say so."""
        reading = self._run_through(check, span, lambda: self._views.inputs(check, span, point))
        verdict, log = reading.verdict, reading.log
        if error := log.conversation.error_while_drawing:
            error = sealed(error) if self._is_sealed(check) else error
            verdict = explain.with_error_after_drawing(verdict, error)
        if not log.followed or verdict.error:
            return replace(reading, verdict=verdict)

        def on_the_reference() -> CheckInputs:
            inputs = self._views.inputs(check, span, point)
            replaced = frozenset(log.built_on | inputs.own.replaced)
            return replace(inputs, own=replace(inputs.own, replaced=replaced))

        # What agrees with the reference is right, whatever it was built on.
        doubted = verdict.credit < 1 and log.read
        if doubted and self._run_through(check, span, on_the_reference).verdict.credit == 1:
            return _Reading(replace(PASSED, figure=verdict.figure), (), log)
        if verdict.credit < 1 and (name := self._never_updated(check.regions[0], log)):
            review = f"The given code that sets `{name}` was changed, so another name may hold it."
            verdict = verdict.with_review(review, "given-code-changed")
        self._on_own_results.add(check)
        if any(o.lost for c, o in self._outcomes.items() if c.regions[0] < check.regions[0]):
            *others, last = (f"`{name}`" for name in log.followed)
            names = f"{', '.join(others)} and {last}" if others else last
            verdict = replace(verdict, note=f"Marked against your own {names}.", note_code="on-own")
        return replace(reading, verdict=verdict)

    def _run_through(
        self, check: Check, span: QuestionSpan, make_inputs: Callable[[], CheckInputs]
    ) -> _Reading:
        """Run a check to its end. After a fault that leaves credit, run it again past that."""
        faults: list[Verdict] = []
        found: set[str] = set()
        read = self.read.setdefault(check, set())
        while True:
            inputs = make_inputs()
            attempt = CheckAttempt(
                self._assignment.built_in_credit,
                functools.partial(self._views.starting_values, span),
                waived=frozenset(found),
            )
            verdict, rest = self._suite.run(check, inputs, attempt)
            log = inputs.student.log
            read |= (
                log.read | log.built_on | inputs.solution.log.read | inputs.solution.log.built_on
            )
            self._steps_read[check] |= log.steps
            if verdict is not PASSED:
                found.add(verdict.reason)
                faults.append(sealed(verdict) if self._is_sealed(check) else verdict)
            if rest == "unseen":
                faults.append(REST_UNSEEN)
            elif rest == "can be run" and len(faults) >= MAX_FAULTS:
                faults.append(Unsure("The check found too many faults to go on.").verdict)
            elif rest == "can be run":
                continue
            verdict = replace(combined(faults), figure=attempt.figure)
            self._tries.setdefault(inputs.student.point.at, (inputs, attempt))
            return _Reading(verdict, tuple(faults), log)

    def _never_updated(self, region: int, log: AccessLog) -> str:
        """Name a variable that given code would have set again, had it been left alone."""
        right, plan = self._solution.recording.plan, self._plan
        for earlier in (
            at for at in range(region) if plan.spans[at].file == plan.spans[region].file
        ):
            given = right.steps[right.spans[earlier].end : right.spans[region].start]
            own = plan.steps[plan.spans[earlier].start : plan.spans[region].end]
            names = {name for step in given if step.given for name in assigned_names(step.source)}
            names -= {name for step in own for name in assigned_names(step.source)}
            if stale := sorted(names & log.followed.keys()):
                return stale[0]
        return ""
