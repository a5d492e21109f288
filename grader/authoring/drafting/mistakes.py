"""Turn the outcomes of telling mutants into named mistakes."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from grader.authoring.drafting.claims import quoted
from grader.authoring.drafting.evidence import Evidence, is_data, passes
from grader.authoring.drafting.questions import Question
from grader.authoring.mutants import Fault, Mutant
from grader.checks.coerce import as_numbers
from grader.checks.expectation import expect
from grader.notebook.file_set import align_files
from grader.notebook.regions import starter_of

MOST_TRIED = 4
MOST_NUMBERS = 4
WORDS: dict[Fault, str] = {
    "total": "That is the result with a sum and a mean mixed up.",
    "extreme": "That is the result with largest and smallest mixed up.",
    "comparison": "That is the result with a comparison the wrong way round.",
    "indices": "That is the result with rows and columns mixed up.",
}
_SLIPS = {"total": ', slip="sum-or-mean"'}


def mutated_code(
    evidence: Evidence, question: Question, mutants: Sequence[Mutant]
) -> list[tuple[Fault, str]]:
    """Give an answer's code with each of the faults that there are words for."""
    own = (m for m in mutants if m.region in question.positions and m.fault in WORDS)
    steps = evidence.span(question).steps
    found = []
    for mutant in itertools.islice(own, MOST_TRIED):
        plan = align_files(mutant.notebook, starter_of(mutant.notebook))
        found.append(
            (mutant.fault, "\n".join(s.source for s in plan.steps[steps[0] : steps[-1] + 1]))
        )
    return found


def is_small(value: Any) -> bool:
    numbers = as_numbers(value) if is_data(value) else None
    return numbers is not None and 0 < numbers.size <= MOST_NUMBERS and numbers.ndim < 2


def named_mistakes(right: Any, outcomes: Sequence[tuple[Fault, Any]]) -> list[str]:
    """Write a `Mistake` for each outcome that one kind of fault gives, and hardly anything else."""
    found: dict[str, set[Fault]] = {}
    for fault, outcome in outcomes:
        if is_small(outcome) and not passes(expect(outcome).close_to, right, rtol=0.05):
            numbers = np.asarray(as_numbers(outcome))
            # Many other slips come to a small whole number too.
            if np.isfinite(numbers).all() and not np.isin(numbers, range(-10, 11)).all():
                text = ", ".join(f"{number:.8g}" for number in numbers.flat)
                found.setdefault(f"[{text}]" if numbers.ndim else text, set()).add(fault)
    return [
        f"Mistake({value}, {quoted(WORDS[min(faults)])}{_SLIPS.get(min(faults), '')})"
        for value, faults in found.items()
        if len(faults) == 1
    ]
