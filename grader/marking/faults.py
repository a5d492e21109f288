"""One verdict from the faults that a check found, with each slip charged once."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from grader.checks.verdict import PASSED, Verdict
from grader.marking.outcome import Outcomes
from grader.model.rubric import Check, label_of

REST_UNSEEN = Verdict(
    review="The answer repeats an earlier slip, and the check did not get past that.",
    review_code="rest-unseen",
    unsure=True,
)
"""Follows a fault that the check's author raised. It matters only if that one is forgiven."""

_MAY_FOLLOW = "The check found two faults, and the second may only follow from the first."


def combined(faults: Sequence[Verdict], paid: Mapping[str, str] | None = None) -> Verdict:
    """Give the lowest credit among the faults. `paid` says where each slip has cost points."""
    if not faults:
        return PASSED
    first, after = faults[0], combined(faults[1:], paid)
    if paid and first.slips and first.slips <= paid.keys():
        where = paid[min(first.slips)]
        note = f"{first.reason} That slip cost points in {where}, and costs none here."
        if after.error:
            after = replace(REST_UNSEEN, diagnostics=after.error)
        note = f"{note} {after.note}".strip()
        return replace(_doubted(after), note=note, note_code="slip-forgiven")
    if after is REST_UNSEEN or after.credit >= first.credit:
        return first
    if after.error or after.unsure or after.undecided:
        first = first.with_review(REST_UNSEEN.review, REST_UNSEEN.review_code)
        return replace(first, diagnostics=after.error or after.diagnostics)
    return replace(
        _doubted(after),
        reason=f"{first.reason} {after.reason}",
        code=f"{first.code}+{after.code}",
        slips=first.slips | after.slips,
    )


def _doubted(later: Verdict) -> Verdict:
    """Ask a person about a later fault that has no known cause of its own."""
    if later.credit == 1 or later.named:
        return later
    return later.with_review(_MAY_FOLLOW, "second-fault")


def charged_once(outcomes: Outcomes) -> Outcomes:
    """Forgive each slip that an earlier check has charged for. `outcomes` are in order."""
    charged: dict[str, Check] = {}
    settled = {}
    for check, outcome in outcomes.items():
        paid = {
            slip: "the check above"
            if payer.question == check.question
            else label_of(payer.question)
            for slip, payer in charged.items()
        }
        first = outcome.unforgiven or outcome.verdict
        if any(fault.slips and fault.slips <= paid.keys() for fault in outcome.faults):
            verdict = replace(combined(outcome.faults, paid), figure=first.figure)
            if outcome.read_in_doubt:
                verdict = verdict.with_review(first.review, first.review_code)
            outcome = replace(outcome, verdict=verdict, unforgiven=first)
        elif outcome.unforgiven:  # The answer that paid has since been cleared.
            outcome = replace(outcome, verdict=first, unforgiven=None)
        settled[check] = outcome
        charged = {slip: check for fault in outcome.faults for slip in fault.slips} | charged
    return settled
