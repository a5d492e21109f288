"""Draw final marks at random for a person to confirm, and bound the share of wrong ones."""

from collections.abc import Sequence
from dataclasses import dataclass

from grader.model.facts import Audit
from grader.results.items import short_digest
from grader.results.rows import Answer, Row
from grader.store.ledger import Ledger

CONFIDENCE = 0.95


@dataclass(frozen=True)
class Tally:
    audits: Sequence[Audit]

    @property
    def agreed(self) -> int:
        return sum(bool(each.agreed) for each in self.audits)

    @property
    def full(self) -> int:
        return sum(each.is_full for each in self.audits)

    @property
    def bound(self) -> float:
        return upper_bound(len(self.audits) - self.agreed, len(self.audits))


def upper_bound(wrong: int, looked_at: int) -> float:
    """Give the exact one-sided bound of Clopper and Pearson on the share of wrong marks."""
    from scipy.special import betaincinv

    if wrong == looked_at:
        return 1.0
    return float(betaincinv(wrong + 1, looked_at - wrong, CONFIDENCE))


def tally_of(ledger: Ledger) -> Tally:
    """Count every mark that was looked at. An overturned one stays counted once it is mended."""
    audits = (each for record in ledger.records.values() for each in record.audits.values())
    return Tally(sorted(audits, key=lambda each: each.save))


def next_to_audit(ledger: Ledger, rows: Sequence[Row]) -> tuple[Row, Answer] | None:
    """Draw one of the final marks that nobody has audited, each with the same chance.

    The draw is the same until it is answered, so a marker cannot pass over a hard one.
    """
    marks = (
        (row, answer)
        for row in rows
        if not row.waiting and row.status in ("graded", "needs_review")
        for answer in row.answers
        if not answer.waiting and answer.id not in ledger.records[row.id].audits
    )
    drawn = len(tally_of(ledger).audits)
    return min(marks, key=lambda e: short_digest(drawn, e[0].work, e[0].id, e[1].id), default=None)
