"""Let only a verdict's code and fixed words out of a hidden check, or of a run that nobody sees.

A student's code chooses its values, keys, class names and error messages, and could spell hidden
data or the reference's code with any of them. So none of those crosses.
"""

from grader.checks.verdict import NOT_RIGHT, OutOfLimits, Verdict

NOT_UNDERSTOOD = "The check could not see or understand the whole answer."
ASKS_FOR_A_PERSON = "The check asks for a person to look at this answer."


def sealed(verdict: Verdict) -> Verdict:
    """Make a verdict anew from what is safe to show. The rest is for the instructor alone."""
    fixed = verdict.has_fixed_words
    review = verdict.review
    if review and (verdict.unsure or not fixed) and verdict.review_code != OutOfLimits.CODE:
        review = NOT_UNDERSTOOD if verdict.unsure else ASKS_FOR_A_PERSON
    withheld = [verdict.review] if review != verdict.review else []
    return Verdict(
        credit=verdict.credit,
        code=verdict.code,
        reason=verdict.reason if fixed or not verdict.reason else NOT_RIGHT,
        help=verdict.help if fixed else "",
        review=review,
        review_code=verdict.review_code,
        named=verdict.named,
        slips=verdict.slips,
        degenerate=verdict.degenerate,
        unsure=verdict.unsure,
        undecided=verdict.undecided,
        below_threshold=verdict.below_threshold,
        near=verdict.near,
        raised=verdict.raised,
        error=verdict.error,
        diagnostics="\n".join(filter(None, (*withheld, verdict.diagnostics))),
    )
