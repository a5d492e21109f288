"""Following a slip through: a second run, with the reference's results in place of faulty ones.

It shows whether the later answers would have been right. Values are put in as copies. Functions
stay in a process of the reference's, so their code never enters the student's.
"""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import PurePosixPath

from msgspec.structs import replace

from grader.checks.verdict import Verdict
from grader.marking.dependencies import Dependencies, trace_dependencies
from grader.marking.outcome import CheckOutcome, MarkedNotebook, Outcomes
from grader.marking.prepared import PreparedAssignment, ReferenceRun
from grader.marking.spans import span_of
from grader.marking.unfair import unfairly_tried
from grader.model.rubric import Check, label_of
from grader.notebook.alignment import Plan, Step
from grader.notebook.file import MAX_CODE_CHARACTERS
from grader.notebook.names import (
    altered_names,
    assigned_names,
    needed_names,
    updated_names,
    used_names,
)
from grader.notebook.places import is_module
from grader.notebook.statements import strings
from grader.protocol.messages import Done, Failure
from grader.protocol.recording import Recording

_UNDO = '__import__("grader.runtime.undo", fromlist="_").'
_SET_ASIDE, _PUT_BACK = _UNDO + "set_aside({}, globals(), {})", _UNDO + "put_back({}, globals())"

Fetch = Callable[[str, int], bytes | None]
"""Gives the pickle that stands for the reference's variable after a step, if it can be had."""


def _regions_to_replace(judged: MarkedNotebook, dependencies: Dependencies) -> set[int]:
    """Choose the regions that lost marks, but for made-up results and what was built on those."""
    outcomes = judged.outcomes.items()
    made_up = {region for check, outcome in outcomes if outcome.made_up for region in check.regions}

    def is_faulty(outcome: CheckOutcome, region: int) -> bool:
        # A slip that costs nothing a second time is still in the result, for all that use it.
        return bool(outcome.lost or outcome.faults) or _trips_given_code(judged.recording, region)

    return {
        region
        for check, outcome in outcomes
        for region in check.regions
        if is_faulty(outcome, region) and not made_up & {region, *dependencies.needs[region]}
    }


def _not_yet_marked(assignment: PreparedAssignment) -> set[int]:
    """Give the regions of code that only a person marks. Any of them may prove to be faulty."""
    spans = assignment.reference_runs[0].recording.plan.spans
    checked = {r for check in assignment.checks if not check.written for r in check.regions}
    asked = {r for check in assignment.checks if not check.whole for r in check.regions}
    return {r for r in asked - checked if spans[r].steps and assignment.has_reference}


def _trips_given_code(recording: Recording, region: int) -> bool:
    """Tell whether the given code after a region fails. A right result may be in another form."""
    plan = recording.plan
    file = plan.spans[region].file
    end = min((place.start for place in plan.spans[region + 1 :] if place.file == file), default=0)
    between = range(plan.spans[region].end, end)
    return any(plan.steps[at].given and recording.steps[at].failure for at in between)


def _names_in(recording: Recording, region: int, find: Callable[[str], set[str]]) -> set[str]:
    plan = recording.plan
    return {name for at in plan.spans[region].steps for name in find(plan.steps[at].source)}


def _earlier_names_used(
    assignment: PreparedAssignment, reference_run: ReferenceRun, recording: Recording, region: int
) -> set[str]:
    """Name the variables from before a region that its answer could spoil, such as the data."""
    right = reference_run.recording.plan
    earlier = right.steps[
        right.steps_of(right.spans[region].file).start : right.spans[region].start
    ]
    names = {name for step in earlier for name in assigned_names(step.source)}
    # Without markers, regions may share their steps. What any of them makes is not spoilt.
    for span, results in zip(recording.plan.spans, assignment.dependencies.results, strict=True):
        if span.start == recording.plan.spans[region].start:
            names -= results
    return names & _names_in(recording, region, used_names)


def _beyond_imports(recording: Recording, substituted: set[int]) -> set[int]:
    """Give the regions of files that load a faulty module by its path, as `%run` does.

    Right values are put into a module only where it is imported.
    """
    plan = recording.plan
    faulty = {PurePosixPath(plan.spans[region].file).name for region in substituted}
    paths = tuple(filter(is_module, faulty))
    files = {
        step.file
        for step in (plan.steps if paths else ())
        if any(text.endswith(paths) for text in strings(step.source))
    }
    return {region for region, span in enumerate(plan.spans) if span.file in files}


def _may_gain(check: Check, outcome: CheckOutcome, substituted: set[int], needs: set[int]) -> bool:
    """Tell whether a check could do better with these regions replaced. It `needs` some."""
    if outcome.unanswered or substituted.intersection(check.regions[:-1]):
        return False
    # A crash may come from any earlier region, by ways that the code does not show.
    earlier = set(range(check.regions[0]))
    return not substituted.isdisjoint(earlier if outcome.failure else earlier & needs)


@dataclass(frozen=True)
class FollowThrough:
    """The second run: its plan has a step of ours wherever values may be put in."""

    plan: Plan
    fatal: dict[int, Failure]
    _reference_run: ReferenceRun
    _substituted: set[int]
    _hopeful: list[Check]
    _untestable: set[int]
    """The regions that may fail in the second run too, through no fault of their own."""
    _after: dict[int, int]
    _before: dict[int, int]

    def better_of(self, first: MarkedNotebook, again: MarkedNotebook, fair: bool) -> MarkedNotebook:
        """Keep the better outcome of each check that could gain.

        Unless the second run was `fair`, with stand-ins that did all that the real things do, it
        is no evidence against an answer.
        """
        fair = fair and len(again.recording.fatal) == len(self.fatal)
        outcomes = dict(first.outcomes)
        untestable = self._untestable | unfairly_tried(first.recording, again.recording)
        for check in self._hopeful:
            second = again.outcomes[check]
            tried = fair and check.regions[-1] not in untestable
            if second.lost and (not tried or second.verdict.unsure or second.verdict.error):
                outcomes[check] = _in_doubt(first.outcomes[check], second)
            else:
                stood_in = any(self._reference_run.stand_ins[r] for r in self._substituted)
                outcomes[check] = _better(check, outcomes, second, self._substituted, stood_in)
        return MarkedNotebook(first.recording, outcomes)

    def substitute(self, fetch: Fetch, index: int, done: list[Done]) -> dict[int, dict[str, bytes]]:
        """Give the values to put in before a step, by region."""
        substitutes = {}
        for region, span in enumerate(self.plan.spans):
            if index == self._before[region] and any(r < region for r in self._substituted):
                substitutes[-1 - region] = self._missed(region, done)
            failed = any(done[step].failure for step in span.steps if step < len(done))
            if index == self._after[region] and (region in self._substituted or failed):
                substitutes[region] = self._right_values(fetch, region)
        return {key: values for key, values in substitutes.items() if values}

    def for_modules(self, fetch: Fetch) -> dict[str, dict[str, bytes]]:
        """Give the values to put into each module wherever another file imports it."""
        modules: dict[str, dict[str, bytes]] = {}
        for region in sorted(self._substituted):
            if is_module(file := self.plan.spans[region].file):
                modules.setdefault(file, {}).update(self._right_values(fetch, region))
        return modules

    def _right_values(self, fetch: Fetch, region: int) -> dict[str, bytes]:
        reference = self._reference_run
        fetched = {name: fetch(name, step) for name, step in reference.stand_ins[region].items()}
        return reference.substitutes[region] | {n: value for n, value in fetched.items() if value}

    def _missed(self, region: int, done: list[Done]) -> dict[str, bytes]:
        """Give what given code would have worked out, had it not failed on an earlier answer."""
        since = span_of(self.plan, [region]).previous[1]
        failed = [self.plan.steps[at] for at in range(since, len(done)) if done[at].failure]
        names = {name for step in failed if step.given for name in assigned_names(step.source)}
        return {n: value for n, value in self._reference_run.derived[region].items() if n in names}


def plan_rerun(
    assignment: PreparedAssignment,
    reference_run: ReferenceRun,
    judged: MarkedNotebook,
    goals: MarkedNotebook | None,
) -> FollowThrough | None:
    """Plan the second run, if a check could gain by it. Credit above that of `goals` is no gain."""
    recording, dependencies = judged.recording, assignment.dependencies
    substituted = _regions_to_replace(judged, dependencies) | _not_yet_marked(assignment)
    if not (substituted and assignment.follow_through):
        return None
    # The student's code need not be the reference's, so either may show what an answer uses.
    pairs = zip(dependencies.needs, trace_dependencies(recording).needs, strict=True)
    needs = [{*theirs, *own} for theirs, own in pairs]
    spans = recording.plan.spans
    for span, needed in zip(spans, needs, strict=True):
        # A module is also reached in ways that no code here shows, as through a given module.
        needed |= {
            r for r in substituted if is_module(spans[r].file) and spans[r].file != span.file
        }
    spoilt = {r: _earlier_names_used(assignment, reference_run, recording, r) for r in substituted}
    untestable = _beyond_imports(recording, substituted)
    for region, names in spoilt.items():
        altered = names & _names_in(recording, region, altered_names)
        updated = names & _names_in(recording, region, updated_names)
        for later in range(region + 1, len(needs)):
            read = _names_in(recording, later, needed_names)
            if altered & read:
                needs[later].add(region)
            if updated & read:  # It may count on the change, which the second run undoes.
                untestable.add(later)
    hopeful = [
        check
        for check, outcome in judged.outcomes.items()
        if outcome.verdict.credit < (goals.outcomes[check].verdict.credit if goals else 1)
        and _may_gain(check, outcome, substituted, needs[check.regions[-1]])
    ]
    if not hopeful:
        return None
    plan = recording.plan
    ends = [_end_of(recording, region, reference_run) for region in range(len(plan.spans))]
    pauses = sorted({*ends, *(place.start for place in plan.spans)})

    def pause(position: int) -> int:
        return position + pauses.index(position)

    def moved(step: int) -> int:
        return step + sum(position <= step for position in pauses)

    steps = list(plan.steps)
    for position in reversed(pauses):
        previous = plan.steps[position - 1] if position else Step(1, 0, "", True, True)
        code = [_PUT_BACK.format(r) for r in spoilt if ends[r] == position]
        code += [
            _SET_ASIDE.format(r, sorted(spoilt[r]))
            for r in spoilt
            if plan.spans[r].start == position < ends[r]
        ]
        # Its lines lie past the end of any cell, so no error is put down to them.
        pause_step = replace(
            previous, offset=MAX_CODE_CHARACTERS, source="\n".join(code), given=True
        )
        steps.insert(position, pause_step)
    places = [
        replace(
            place,
            start=pause(place.start) + 1,
            end=max(moved(place.end - 1), pause(place.start)) + 1,
            steps=tuple(map(moved, place.steps)),
        )
        for place in plan.spans
    ]
    return FollowThrough(
        replace(
            plan,
            steps=tuple(steps),
            spans=tuple(places),
            cell_ends=tuple(end and moved(end - 1) + 1 for end in plan.cell_ends),
        ),
        {moved(step): failure for step, failure in recording.fatal.items()},
        reference_run,
        substituted,
        hopeful,
        untestable,
        dict(enumerate(map(pause, ends))),
        {region: pause(place.start) for region, place in enumerate(plan.spans)},
    )


def _end_of(recording: Recording, region: int, reference_run: ReferenceRun) -> int:
    """Find where a region ends. If it shares its steps with the next, that is where it failed."""
    places = recording.plan.spans
    place = places[region]
    shared = region + 1 < len(places) and places[region + 1].start < place.end
    failed = [step for step in place.steps if recording.steps[step].failure]
    steps, results = (
        recording.plan.steps,
        reference_run.substitutes[region].keys() | reference_run.stand_ins[region].keys(),
    )
    its_own = [step for step in failed if results & used_names(steps[step].source)]
    return its_own[0] + 1 if shared and its_own else place.end


def _in_doubt(first: CheckOutcome, second: CheckOutcome) -> CheckOutcome:
    """Leave to a person an answer that could not be tried fairly on right earlier results."""
    review = "This may only have lost marks to a fault in an earlier answer."
    if first.verdict.error and second.verdict.error:
        return first
    verdict = Verdict(unsure=True) if first.verdict.error else first.verdict
    return dataclasses.replace(
        first, verdict=dataclasses.replace(verdict, review=verdict.review or review)
    )


def _better(
    check: Check, firsts: Outcomes, second: CheckOutcome, substituted: set[int], stood_in: bool
) -> CheckOutcome:
    """Choose between a check's two outcomes. What was seen in the second run is never shown."""
    first = firsts[check]
    earlier = [
        c for c in firsts if c.regions[0] < check.regions[0] and substituted & set(c.regions)
    ]
    broken = [c for c in earlier if firsts[c].lost and not firsts[c].verdict.credit]
    unusable = any(
        firsts[c].failure or firsts[c].unanswered or firsts[c].verdict.degenerate for c in broken
    )
    same_error = first.failure is not None and first.failure == second.failure
    telling = (unusable or first.failure or first.verdict.error) and not same_error
    # The first reason may be about a fault in a function that this answer only calls.
    telling = telling or (
        stood_in and first.verdict.reason != second.verdict.reason and not same_error
    )
    gain = second.verdict.credit - first.verdict.credit
    if gain < 0 or (gain == 0 and (first.verdict.review or not (telling or second.verdict.review))):
        return first
    mended = [c for c in earlier if firsts[c].lost or firsts[c].faults] or earlier
    labels = " and ".join(dict.fromkeys(label_of(c.question) for c in mended))
    note = f"Marked with right values in place of the results of {labels or 'an earlier answer'}."
    verdict = dataclasses.replace(
        second.verdict, seen="", pictures=(), note=note, note_code="retried"
    )
    return dataclasses.replace(
        second, verdict=verdict, failure=first.failure if second.failure else None
    )
