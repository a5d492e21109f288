"""Setting up what a check is given: `student`, `solution` and `own`."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from grader.cache.store import digest
from grader.checks.fixtures import CheckInputs
from grader.checks.objects.conversation import Conversation
from grader.checks.verdict import CheckFault, Undecidable, Unsure
from grader.checks.view import AccessLog, NotebookView, ReadPoint, Trace
from grader.marking.outcome import Outcomes
from grader.marking.prepared import PreparedAssignment
from grader.marking.spans import QuestionSpan, span_of
from grader.model.rubric import Check
from grader.notebook.global_names import assigned_names, needed_names


@dataclass(frozen=True)
class Views:
    """Makes the views of one student's run and of the reference's, afresh for each try."""

    assignment: PreparedAssignment
    student: Trace
    solution: Trace
    data: Callable[[], Path]
    outcomes: Outcomes
    """Of the checks that have been judged so far."""

    def inputs(self, check: Check, span: QuestionSpan, point: ReadPoint) -> CheckInputs:
        """Give a check the student's notebook at `point`, and the reference at the region's end."""
        students_log, solutions_log = self._log(self.student), self._log(self.solution)
        right = span_of(self.solution.recording.plan, check.regions)
        later = self._worked_out_later(check, right)
        solution = self._view(self.solution, right.final(), solutions_log, QuestionSpan.final)
        solution = replace(solution, steps=later)
        given = self._view(self.solution, right.before(), solutions_log, QuestionSpan.before)
        steps = {name: self._step_that_sets(name, check, point) for name in later}
        student = self._view(self.student, point, students_log, QuestionSpan.final)
        student = replace(student, like=solution, steps=steps)
        own = self._view(self.student, span.before(), students_log, QuestionSpan.before)
        own = self._following(check, replace(own, like=replace(given, earlier=True)), point)
        seed = int(digest(check.id, self.assignment.seed if check.hidden else 0), 16)
        return CheckInputs(student, solution, own, self.data, seed)

    def starting_values(self, span: QuestionSpan) -> Iterator[tuple[str, Any]]:
        """Give the variables that an answer's code starts from, as they were before it."""
        steps, before = self.student.recording.plan.steps, span.start - 1
        conversation = Conversation(self.student.ask, students=False)
        known = {
            name
            for step in steps[span.within.start : span.start]
            for name in assigned_names(step.source)
        }
        for name in sorted(
            known & {n for at in span.steps for n in needed_names(steps[at].source)}
        ):
            # What cannot be fetched cannot be shown to be the same as the answer.
            with contextlib.suppress(Unsure, CheckFault, Undecidable):
                if self.student.last_change(name, before) is None:
                    yield name, conversation.variable(name, before)
                else:
                    yield name, self.student.value(name, before)

    def _log(self, trace: Trace) -> AccessLog:
        watched = self.assignment.watched
        conversation = Conversation(trace.ask, trace.students)
        return AccessLog(conversation, None if watched is None else frozenset(watched))

    def _view(
        self,
        trace: Trace,
        point: ReadPoint,
        log: AccessLog,
        pick: Callable[[QuestionSpan], ReadPoint],
    ) -> NotebookView:
        def point_of(question: str) -> ReadPoint:
            checks = [check for check in self.assignment.checks if check.question == question]
            if not checks:
                raise CheckFault(f"There is no question {question!r}.")
            regions = sorted({region for check in checks for region in check.regions})
            return pick(span_of(trace.recording.plan, regions))

        return NotebookView(trace, point, log, point_of)

    def _worked_out_later(self, check: Check, right: QuestionSpan) -> dict[str, int]:
        """Find the names that only given code further down makes of this answer, and its steps.

        A region inside a function does nothing until the function is called.
        """
        dependencies, region = self.assignment.dependencies, check.regions[-1]
        nested = self.solution.recording.plan.spans[region].nested
        return {
            name: step
            for name, step in dependencies.outcomes[region].items()
            if name not in dependencies.results[region]
            and (nested or self.solution.last_change(name, right.end - 1) is None)
        }

    def _step_that_sets(self, name: str, check: Check, point: ReadPoint) -> int:
        """Find the student's step that stands for the given code which works out a name."""
        recording = self.student.recording
        plan, region = recording.plan, check.regions[-1]
        steps = [
            at
            for at in range(point.at + 1, plan.steps_of(plan.spans[region].file).stop)
            if name in recording.steps[at].values or name in assigned_names(plan.steps[at].source)
        ]
        given = [at for at in steps if plan.steps[at].given]
        starts = [span.start for span in plan.spans if span.end > plan.spans[region].end]
        soon = [at for at in given if at < min(starts, default=len(plan.steps))]
        return (soon[-1:] or given or steps or [point.at])[0]

    def _following(self, check: Check, own: NotebookView, point: ReadPoint) -> NotebookView:
        """Have `own` read a value as this region finds it, unless it is only worked out later."""
        steps, replaced = {}, set()
        for name, regions in self.assignment.dependencies.sources[check.regions[0]].items():
            earlier = [each for other, each in self.outcomes.items() if regions & {*other.regions}]
            if any(outcome.verdict.degenerate for outcome in earlier):
                replaced.add(name)
            elif any(outcome.at > own.point.at for outcome in earlier):
                steps[name] = point.at
        for name in self.assignment.watched or ():
            if self.student.last_change(name, own.point.at) is None:
                steps[name] = point.at
        return replace(own, steps=steps, replaced=frozenset(replaced), earlier=True)
