"""Where in a run the answer to a check may be read."""

from collections.abc import Sequence
from dataclasses import dataclass

from grader.checks.view import ReadPoint
from grader.notebook.plan import Plan


@dataclass(frozen=True)
class QuestionSpan:
    """The part of a notebook that stands for one or more regions."""

    start: int
    end: int
    steps: tuple[int, ...]
    """Those with the student's code. None of them, where nothing is written."""
    marked: bool
    previous: tuple[int, int]
    """The start and end of the region before, in the same file."""
    within: range
    """The steps of that file."""

    def point(self, at: int) -> ReadPoint:
        together = self.marked and at in self.steps
        printing = tuple(step for step in self.steps if step <= at) if together else (at,)
        return ReadPoint(at, min(self.previous[1], self.start), printing)

    def final(self, at: int | None = None) -> ReadPoint:
        """Give the point for the region as a whole. An empty one may be answered before it."""
        if not self.steps:
            return ReadPoint(self.end - 1, min(self.previous[0], self.start))
        return ReadPoint(self.steps[-1] if at is None else at, self.point(0).since, self.steps)

    def before(self) -> ReadPoint:
        return ReadPoint(self.start - 1, min(self.previous[0], self.start))


def span_of(plan: Plan, regions: Sequence[int]) -> QuestionSpan:
    places = [plan.spans[region] for region in regions]
    file, within = places[0].file, plan.steps_of(places[0].file)
    previous = next((span for span in plan.spans[: regions[0]][::-1] if span.file == file), None)
    return QuestionSpan(
        min(place.start for place in places),
        max(place.end for place in places),
        tuple(sorted({step for place in places for step in place.steps})),
        all(place.marked for place in places),
        (previous.start, previous.end) if previous else (within.start, within.start),
        within,
    )


def steps_of_other_answers(plan: Plan, span: QuestionSpan) -> set[int]:
    """Give the steps that other regions hold, and this one does not."""
    return {step for place in plan.spans for step in place.steps} - set(span.steps)


def other_steps(plan: Plan, span: QuestionSpan) -> list[int]:
    """List where else the answer may be: without markers anywhere in the span, and in later cells.

    Another question's region counts only when this one was left empty.
    """
    taken = {step for place in plan.spans if place.marked for step in place.steps}
    later = [
        step
        for step in range(span.end, span.within.stop)
        if not plan.steps[step].given and not (span.steps and step in taken)
    ]
    return [*(() if span.marked else span.steps), *later]
