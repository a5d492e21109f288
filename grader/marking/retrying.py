"""Try each failed answer again with the reference's code for other answers, before points go.

This one experiment tells an answer's own fault from one that it inherited, whether through a
value, a function, a class, a module, a file or the state of a random generator.
"""

import functools
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from grader.checks.verdict import Verdict
from grader.marking.dependencies import names_needed, needs_of
from grader.marking.faults import charged_once
from grader.marking.given_edits import with_given_code_restored
from grader.marking.hybrid import Hybrid, differs, hybrid_of
from grader.marking.outcome import CheckOutcome, MarkedNotebook, Outcomes
from grader.marking.prepared import PreparedAssignment
from grader.marking.rests_on import RESTS_ON
from grader.marking.spans import span_of
from grader.model.rubric import Check, label_of
from grader.notebook.global_names import assigned_names, names_in_functions, needed_names
from grader.notebook.places import is_module
from grader.notebook.plan import Plan
from grader.notebook.statements import words
from grader.protocol.messages import Failure
from grader.protocol.recording import STOPPED

MAX_TOGETHER = 4
"""How many answers one run tries. More would make the cost of a bad notebook quadratic."""
MAX_SUSPECTS = 4
"""Among more answers than this, the one that misled another is not looked for."""
IN_DOUBT = "This may only have lost marks to a fault in another answer."

Regions = frozenset[int]
GIVEN_CODE = -1
"""Among regions, this stands for the student's edits of the given code."""


@dataclass(frozen=True)
class Experiment:
    """A run that nobody sees, and the checks to try on it."""

    plan: Plan
    until: int
    """The steps of one file are run up to here, unless a check looks further."""
    fatal: dict[int, Failure]
    checks: tuple[Check, ...]


@dataclass(frozen=True)
class _Trial:
    """What a check made of an answer, with the reference's code in some regions."""

    replaced: Regions
    remains: Regions
    """Those of them where some of the student's code had to stay."""
    outcome: CheckOutcome


def retried(
    assignment: PreparedAssignment,
    first: MarkedNotebook,
    run: Callable[[Experiment], Outcomes],
    released: MarkedNotebook | None = None,
) -> MarkedNotebook:
    """Give back the marks that were lost only to other answers. `run` gives sealed outcomes.

    On the hidden data, an answer need not do better than on the `released` data.
    """
    if not (assignment.follow_through and assignment.has_reference):
        return first
    if not any(outcome.lost for outcome in first.outcomes.values()):
        return first
    retry = _Retry(assignment, first, run, released)
    for check in first.outcomes:
        retry.settle(check)
    return MarkedNotebook(first.recording, retry.outcomes)


class _Retry:
    """The experiments on one run of a student's work."""

    def __init__(
        self,
        assignment: PreparedAssignment,
        first: MarkedNotebook,
        run: Callable[[Experiment], Outcomes],
        released: MarkedNotebook | None,
    ) -> None:
        self._assignment, self._recording = assignment, first.recording
        self._run, self._released = run, released
        self._plan, self._right = first.recording.plan, assignment.reference_runs[0].recording.plan
        self.outcomes = dict(first.outcomes)
        self._unsettled = list(first.outcomes)
        self._trials: dict[tuple[Regions, Check], _Trial] = {}
        self._needed = names_needed(first.recording)
        self._needs = needs_of(assignment.dependencies, first.recording)
        # A fault in a region that nobody marks can only be charged to the answers that use it.
        asked = {r for check in assignment.checks if not check.whole for r in check.regions}
        self._answers = frozenset(r for r in asked if self._right.spans[r].steps)
        self._differing = frozenset(r for r in self._answers if differs(self._plan, self._right, r))
        self._by_a_person = self._differing.difference(*(each.regions for each in first.outcomes))

    @functools.cached_property
    def _restored(self) -> Plan:
        return with_given_code_restored(self._plan, self._right)

    @functools.cached_property
    def _results(self) -> list[frozenset[str]]:
        return _results_of(self._assignment)

    def settle(self, check: Check) -> None:
        """Decide one check. Those before it must have been decided."""
        self._unsettled.remove(check)
        if not self._may_gain(check):
            return
        trials = []
        for trial in self._trials_of(check):
            trials.append(trial)
            if self._credit(check, trial) >= self._goal(check):
                break
        if trials:
            self.outcomes = charged_once(self.outcomes | {check: self._decided(check, trials)})

    def _trials_of(self, check: Check) -> Iterator[_Trial]:
        """Replace the failed answers that it uses, then all others, then edited given code too."""
        others = self._others(check)
        failed = others & self._failed()
        if used := failed & self._uses(check):
            yield self._try(check, used)
        if (others - used) & self._differing:
            yield (trial := self._try(check, others))
            # A right answer of the student's may differ in form from the reference's.
            if failed != used and not self._is_fair(check, trial):
                yield self._try(check, failed)
        until, is_open_ended = self._until(check), self.outcomes[check].verdict.below_threshold
        if self._restored.steps[:until] != self._plan.steps[:until] and not is_open_ended:
            yield self._try(check, others | {GIVEN_CODE})

    def _decided(self, check: Check, trials: list[_Trial]) -> CheckOutcome:
        """Choose between an answer's own outcome and those of its trials."""
        own, failed = self.outcomes[check], self._others(check) & self._failed()
        fair = [t for t in trials if failed <= t.replaced and self._is_fair(check, t)]
        best = max(trials, key=lambda trial: self._credit(check, trial))
        if self._credit(check, best) > own.verdict.credit:
            settled = fair or self._credit(check, best) >= self._goal(check)
            return self._taken(check, best) if settled else _in_doubt(self._taken(check, best))
        if (failed and not fair) or self._repeats_an_undefined_name(check, trials):
            return _in_doubt(own)
        if own.on_own_results and self._uses_an_undecided_answer(check):
            return _in_doubt(own)
        if failed and self._has_a_truer_reason(check, fair[0]):
            return self._taken(check, fair[0])
        # Two answers may come to the same only because one of them began with a wrong input.
        return replace(own, observed=own.observed.also(fair[0].outcome.observed)) if failed else own

    def _uses_an_undecided_answer(self, check: Check) -> bool:
        """Tell whether an input was not understood. The answer may be right for its form."""
        return any(
            self._uses(check).intersection(other.regions)
            for other, outcome in self.outcomes.items()
            if outcome.verdict.unsure or outcome.verdict.review_code == RESTS_ON
        )

    def _repeats_an_undefined_name(self, check: Check, trials: list[_Trial]) -> bool:
        """Tell whether an earlier answer paid for the same misspelt name or forgotten import."""
        own = self.outcomes[check]
        if not own.lacks_a_name or any(trial.outcome.error != own.error for trial in trials):
            return False
        earlier = (each for c, each in self.outcomes.items() if c.regions[-1] < check.regions[0])
        return any(each.lost and each.error == own.error for each in earlier)

    def _has_a_truer_reason(self, check: Check, trial: _Trial) -> bool:
        """Tell whether the error or diagnosis that an answer got came from another answer."""
        own, tried = self.outcomes[check], trial.outcome
        if tried.verdict.error or self._credit(check, trial) != own.verdict.credit:
            return False
        if own.error or own.verdict.error:
            return own.error != tried.error or bool(own.verdict.error)
        diagnosed = own.verdict.named and not (own.on_own_results or own.verdict.review)
        return diagnosed and own.verdict.code != tried.verdict.code

    def _is_fair(self, check: Check, trial: _Trial) -> bool:
        """Tell whether a trial is evidence against an answer, and did not itself get in its way."""
        own, tried, failed = self.outcomes[check], trial.outcome, self._failed()
        verdict = tried.verdict
        if GIVEN_CODE in trial.replaced:  # The answer may well count on the student's edit.
            return False
        if trial.remains & failed & self._uses(check) or tried.blocked:
            return False
        if (verdict.error and not own.verdict.error) or (verdict.review and not own.verdict.review):
            return False
        if not tried.error or tried.error == own.error:
            return True
        # The answer may count on the form that a failed one gave to its result. A blank gave none.
        used = trial.replaced & self._uses(check) & self._differing
        return bool(own.error) and not any(self._plan.spans[region].steps for region in used)

    def _taken(self, check: Check, trial: _Trial) -> CheckOutcome:
        """Give a trial's outcome as the answer's, with a note that says what was replaced."""
        own, tried = self.outcomes[check], trial.outcome
        labels = [] if self._released else self._labels(self._culprits(check, trial), check)
        what = " and ".join(labels) or "other answers"
        note = f"Marked with right values in place of the results of {what}."
        verdict = replace(tried.verdict, note="" if tried.unanswered else note, note_code="retried")
        if verdict.credit < 1 and own.error == tried.error:
            verdict = replace(verdict, seen=own.verdict.seen)
        failure = own.failure if own.error == tried.error else None
        return replace(tried, verdict=verdict, at=own.at, read=own.read, failure=failure)

    def _culprits(self, check: Check, trial: _Trial) -> Regions:
        """Find the answers whose replacement changed the verdict, by leaving each one out."""

        def is_enough(regions: Regions) -> bool:
            other = self._try(check, regions)
            same = (other.outcome.verdict.code, other.outcome.error) == found
            return same and self._credit(check, other) == self._credit(check, trial)

        found = trial.outcome.verdict.code, trial.outcome.error
        suspects = trial.replaced & (self._differing | {GIVEN_CODE})
        for likely in ({GIVEN_CODE}, self._failed(), self._uses(check)):
            fewer = suspects & likely
            if fewer and fewer < suspects and is_enough(fewer):
                suspects = fewer
        if len(self._labels(suspects, check)) > MAX_SUSPECTS:
            return frozenset()
        for regions in dict.fromkeys(each.regions for each in self._assignment.checks):
            fewer = suspects.difference(regions)
            if fewer and fewer < suspects and is_enough(fewer):
                suspects = fewer
        return suspects

    def _labels(self, regions: Regions, but: Check) -> list[str]:
        """Name the questions of some regions: where one has several, those that lost marks."""
        names: list[str] = []
        for region in sorted(regions):
            asked = [c for c in self._assignment.checks if region in c.regions and not c.whole]
            lost = [c for c in asked if c in self.outcomes and self.outcomes[c].lost]
            names += (c.question for c in lost or asked if c.question != but.question)
        edits = ["your changes to the given code"] if GIVEN_CODE in regions else []
        return [*edits, *map(label_of, dict.fromkeys(names))]

    def _try(self, check: Check, replaced: Regions) -> _Trial:
        """Run the experiment, unless that has been done. It also tries the next failed answers."""
        if (replaced, check) not in self._trials:
            along = [each for each in self._unsettled if self._may_share(check, each, replaced)]
            checks = (check, *along[: MAX_TOGETHER - 1])
            until = max(map(self._until, checks))
            plan = self._restored if GIVEN_CODE in replaced else self._plan
            hybrid = hybrid_of(plan, self._right, replaced - {GIVEN_CODE}, self._results, until)
            fatal = self._left_out(hybrid, check, replaced)
            experiment = Experiment(hybrid.plan, hybrid.steps_before(until), fatal, checks)
            for each, outcome in self._run(experiment).items():
                if self._saw_only_the_reference(each, outcome, replaced):
                    outcome = self.outcomes[each]
                self._trials[replaced, each] = _Trial(replaced, hybrid.remains, outcome)
        return self._trials[replaced, check]

    def _saw_only_the_reference(
        self, check: Check, outcome: CheckOutcome, replaced: Regions
    ) -> bool:
        """Tell whether a check looked at nothing but the results of replaced answers."""
        theirs = {name for region in replaced - {GIVEN_CODE} for name in self._results[region]}
        theirs = theirs.difference(*(self._results[region] for region in check.regions))
        return bool(outcome.read) and outcome.read <= theirs and not outcome.lost

    def _left_out(self, hybrid: Hybrid, check: Check, replaced: Regions) -> dict[int, Failure]:
        """Give the steps that had to be stopped. A loop that may be a helper's is tried again."""
        stopped = {at: why for at, why in self._recording.fatal.items() if why.kind == STOPPED}
        if replaced <= self._failed() & self._uses(check):
            own_steps = span_of(self._plan, check.regions).steps
            stopped = {at: why for at, why in stopped.items() if at not in own_steps}
        return {
            at: why
            for at, origin in enumerate(hybrid.origins)
            for own_step, why in stopped.items()
            if origin == own_step
            and not (hybrid.plan.steps[at].given or self._plan.steps[own_step].given)
        }

    def _may_share(self, check: Check, other: Check, replaced: Regions) -> bool:
        """Tell whether a run for one check is likely to be the one that another needs."""
        files = {self._plan.spans[each.regions[0]].file for each in (check, other)}
        if len(files) > 1 or not self._may_gain(other) or not replaced.isdisjoint(other.regions):
            return False
        return other.regions == check.regions or replaced <= self._uses(other) & self._failed()

    def _credit(self, check: Check, trial: _Trial) -> float:
        """Give a trial's credit, where a slip that was charged before costs nothing."""
        return charged_once(self.outcomes | {check: trial.outcome})[check].verdict.credit

    def _goal(self, check: Check) -> float:
        return self._released.outcomes[check].verdict.credit if self._released else 1.0

    def _may_gain(self, check: Check) -> bool:
        outcome = self.outcomes[check]
        if outcome.verdict.credit >= self._goal(check):
            return False
        made_up = {r for c, other in self.outcomes.items() if other.made_up for r in c.regions}
        if made_up & self._uses(check):
            return False
        span = span_of(self._plan, check.regions)
        below = range(span.end, self._until(check))
        is_elsewhere = not span.steps and any(not self._plan.steps[at].given for at in below)
        return not outcome.unanswered or is_elsewhere

    def _failed(self) -> Regions:
        """Give the regions with a fault, also a forgiven one, and those that a person may fail."""
        faulty = (c for c, outcome in self.outcomes.items() if outcome.faulty or outcome.faults)
        regions = {region for check in faulty for region in check.regions}
        return self._differing & regions | self._by_a_person

    def _uses(self, check: Check) -> Regions:
        """Give the regions whose results the code shows this answer to use, or that it lies in."""
        beside = {at for at in range(len(self._needs)) if self._shares_a_statement(check, at)}
        used = beside.union(*(self._needs[region] for region in check.regions))
        return frozenset(used - set(check.regions))

    def _others(self, check: Check) -> Regions:
        """Give all the regions whose code runs before this answer is judged."""
        plan, right = self._plan, self._right
        file, until = plan.spans[check.regions[0]].file, self._until(check)
        own_results = {name for r in check.regions for name in self._results[r]}
        read, failed = self.outcomes[check].read, self._failed()
        known = {name for step in plan.steps for name in assigned_names(step.source)}
        lacking = {n for at in span_of(plan, check.regions).steps for n in self._needed[at]} - known

        def would_answer(region: int) -> bool:
            """Tell whether the reference would supply what this answer is judged on, or lacks."""
            steps = right.spans[region].steps
            sets = {name for at in steps for name in assigned_names(right.steps[at].source)}
            is_later = region > check.regions[-1] and not self._shares_a_statement(check, region)
            if is_later and read & own_results & sets:
                return True
            # A check may look at another region's result too, and find a fault that its own missed.
            judged = read & self._results[region] - own_results
            return region not in failed and bool(judged or sets & lacking)

        def runs_before(region: int) -> bool:
            place = plan.spans[region]
            if place.file != file:
                return is_module(place.file)
            return region < check.regions[-1] or place.start < until or region in self._uses(check)

        # In an open-ended task, all the work that is not wrong has a share in the figure.
        is_open_ended = self.outcomes[check].verdict.below_threshold
        among = failed - self._by_a_person if is_open_ended else self._answers
        others = among.difference(check.regions)
        return frozenset(at for at in others if runs_before(at) and not would_answer(at))

    def _shares_a_statement(self, check: Check, region: int) -> bool:
        steps = span_of(self._right, check.regions).steps
        return not set(steps).isdisjoint(self._right.spans[region].steps)

    def _until(self, check: Check) -> int:
        """Give the step up to which the work must run for a check to see all that it looks at."""
        plan, outcome = self._plan, self.outcomes[check]
        span = span_of(plan, check.regions)
        if is_module(plan.spans[check.regions[0]].file):
            return span.within.stop
        earlier = plan.steps[span.within.start : span.end]
        undefined = outcome.read.union(*(self._needed[at] for at in span.steps))
        undefined -= {name for step in earlier for name in assigned_names(step.source)}
        later = range(span.end, span.within.stop)
        ends = [span.end, outcome.at + 1, *(at + 1 for at in outcome.steps_read if at in later)]
        ends += (at + 1 for at in later if assigned_names(plan.steps[at].source) & undefined)
        # What stands between this region and the next may be part of the answer.
        starts = (place.start for place in plan.spans if place.steps and place.start >= max(ends))
        return min([*starts, span.within.stop])


def _results_of(assignment: PreparedAssignment) -> list[frozenset[str]]:
    """Give the names that each region is to make: those that the task, checks or later code use."""
    right, told = assignment.reference_runs[0].recording.plan, set(assignment.watched or ())
    for cell in assignment.starter.cells:
        code = [cell.source] if cell.kind == "code" else re.findall("`([^`]*)`", cell.source)
        told.update(*map(words, code))
    results = []
    for span, made in zip(right.spans, assignment.dependencies.results, strict=True):
        used, assigned = set(told), set[str]()
        for at, step in enumerate(right.steps):
            if step.file != span.file:
                used |= words(step.source) if is_module(span.file) else set()
                continue
            used |= names_in_functions(step.source)
            if at >= span.end:
                used |= needed_names(step.source) - assigned
                assigned |= assigned_names(step.source)
        results.append(made & used)
    return results


def _in_doubt(outcome: CheckOutcome) -> CheckOutcome:
    """Leave to a person an answer that could not be tried fairly."""
    verdict = Verdict(unsure=True) if outcome.verdict.error else outcome.verdict
    return replace(outcome, verdict=verdict.with_review(IN_DOUBT, RESTS_ON))
