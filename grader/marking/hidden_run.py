"""What the run on the hidden data does to a mark: it can only lower it."""

from dataclasses import replace

from grader.checks.verdict import Verdict
from grader.checks.view import HANDED_IN
from grader.marking.outcome import CheckOutcome, MarkedNotebook
from grader.marking.rests_on import RESTS_ON


def lower_of(released: MarkedNotebook, hidden: MarkedNotebook | None) -> MarkedNotebook:
    """Keep the lower of each check's two marks. The hidden run's verdicts are sealed."""
    if hidden is None:
        return released
    outcomes = {
        check: _lower(_seen_on_both(outcome, hidden.outcomes[check]), hidden.outcomes[check])
        for check, outcome in released.outcomes.items()
    }
    return replace(released, outcomes=outcomes)


def _seen_on_both(released: CheckOutcome, hidden: CheckOutcome) -> CheckOutcome:
    if not released.has_a_result:
        return released
    return replace(released, observed=released.observed.also(hidden.observed))


def _lower(released: CheckOutcome, hidden: CheckOutcome) -> CheckOutcome:
    verdict = hidden.verdict
    if HANDED_IN in released.read:  # Such a file was made from the released data, once.
        return released
    if verdict.error and released.verdict.credit:
        return replace(released, verdict=verdict)
    if verdict.credit >= released.verdict.credit:
        return released
    if verdict.unsure or verdict.near or verdict.review_code == RESTS_ON:
        review = f"On a second data set: {verdict.review}"
        verdict = replace(released.verdict, diagnostics=verdict.diagnostics)
        return replace(released, verdict=verdict.with_review(review, "unsure-on-hidden-data"))
    if verdict.below_threshold:
        # A model does a little better on one data set than on another, with nothing typed in.
        note = "That is on the second data set, where it does less well."
        figure = released.verdict.figure
        lower = replace(verdict, note=note, note_code="on-hidden-data", figure=figure)
        return replace(released, verdict=lower)
    if hidden.failure:
        reason = "The answer did not follow the data: on a second data set it stops with an error."
    elif released.lost:
        reason = "The answer did not follow the data: on a second data set it is further off."
    else:
        reason = (
            "The answer did not follow the data: it is right here, but not on a second data set."
        )
    return replace(
        released,
        verdict=Verdict(
            verdict.credit,
            reason,
            help="Work out all that depends on the data, with no number typed in from it.",
            named=True,
            review="The answer did not follow the data, so it may be typed in.",
            code="does-not-follow-the-data",
            review_code="typed-in",
        ),
    )
