"""Say that an answer rests on a failed one, where there is no reference to try it with."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from grader.checks.verdict import Verdict
from grader.marking.outcome import CheckOutcome, Outcomes
from grader.model.rubric import Check, label_of
from grader.protocol.recording import Recording

RESTS_ON = "rests-on"


def with_failed_inputs(outcomes: Outcomes, needs: Sequence[frozenset[int]]) -> Outcomes:
    """Withhold the advice on each failed answer that uses another, as it may well be false.

    `needs` has, for each region, those whose results it uses.
    """
    return {check: _of(check, outcomes, needs) for check in outcomes}


def unchecked_failures(checks: Iterable[Check], recording: Recording) -> Outcomes:
    """Find the answers that are blank or stop with an error, among those that no check ran on."""
    failures = {}
    for check in checks:
        spans = [recording.plan.spans[region] for region in check.regions]
        stopped = any(recording.steps[at].failure for span in spans for at in span.steps)
        if check.written and not check.whole and (stopped or not all(s.steps for s in spans)):
            failures[check] = CheckOutcome(Verdict(), unanswered=True)
    return failures


def _of(check: Check, outcomes: Outcomes, needs: Sequence[frozenset[int]]) -> CheckOutcome:
    outcome, verdict = outcomes[check], outcomes[check].verdict
    if not outcome.lost or outcome.unanswered or verdict.undecided:
        return outcome
    used = {other for region in check.regions for other in needs[region]} - set(check.regions)
    failed = [
        other
        for other, theirs in outcomes.items()
        if used.intersection(other.regions) and not theirs.verdict.undecided
        if theirs.faulty or theirs.faults
    ]
    # A known mistake that was found on the student's own earlier results is true advice.
    if not failed or (outcome.on_own_results and verdict.named and verdict.credit):
        return outcome
    label = label_of(failed[0].question)
    blocked = Verdict(
        verdict.credit,
        f"This answer rests on {label}, which is not right yet.",
        seen=verdict.seen if outcome.error else "",
        note=f"It uses the answer to {label}, so mend that first.",
        named=True,
        code=RESTS_ON,
        note_code=RESTS_ON,
    )
    failure = outcome.failure or outcomes[failed[0]].failure
    return replace(outcome, verdict=blocked, blocked=True, failure=failure, faults=())
