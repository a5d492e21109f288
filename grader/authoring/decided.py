"""Bring the course's saved decisions on groups into `grader verify`."""

from collections.abc import Iterator

from grader.grading.engine import Engine
from grader.grading.pipeline import grade_submission
from grader.marking.report_builder import questions_of
from grader.model.assignment import Assignment
from grader.model.attempt import attempt_of
from grader.model.report import Report
from grader.model.saved_decisions import as_decisions, path_of, read_saved
from grader.model.submission import Submission, submission_of
from grader.notebook.regions import fill
from grader.results.final import final_report


class Decided:
    """Grades as `grader grade` would, with the saved decisions."""

    def __init__(self, assignment: Assignment, engine: Engine) -> None:
        self._assignment, self._engine = assignment, engine
        self._saved = read_saved(assignment)
        self._questions = questions_of(engine.assignment)

    def grade(self, submission: Submission) -> Report:
        run = grade_submission(self._engine, submission)
        if not self._saved:
            return run
        return final_report(run, attempt_of(submission), groups=as_decisions(self._saved))

    def examples(self) -> Iterator[str]:
        """List the groups that have an example which can be put into the reference."""
        for group, each in self._saved.items():
            checks = self._questions.get(each.question, [])
            if each.example and len({at for check in checks for at in check.regions}) == 1:
                yield group

    def name_of(self, group: str) -> str:
        return f"{path_of(self._assignment)}, [{group}]"

    def still_reaches(self, group: str) -> bool:
        """Tell whether a decision's example is in its group, with today's checks and data."""
        saved, assignment = self._saved[group], self._assignment
        region = self._questions[saved.question][0].regions[0]
        notebook = fill(assignment.reference, {region: saved.example})
        run = grade_submission(
            self._engine, submission_of("example", notebook, assignment.handed_in)
        )
        return any(each.group == group for each in run.questions)
