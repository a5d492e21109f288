"""Bring the course's saved decisions on groups into `grader verify`."""

from collections.abc import Iterator

from grader.grading.engine import Engine
from grader.grading.pipeline import grade_submission
from grader.marking.prepared import PreparedAssignment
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

    def __init__(self, assignment: Assignment, prepared: PreparedAssignment) -> None:
        self._assignment = assignment
        self.saved = read_saved(assignment)
        self._questions = questions_of(prepared)

    def grade(self, engine: Engine, submission: Submission) -> Report:
        run = grade_submission(engine, submission)
        if not self.saved:
            return run
        return final_report(run, attempt_of(submission), groups=as_decisions(self.saved))

    def examples(self) -> Iterator[str]:
        """List the groups that have an example which can be put into the reference."""
        for group, each in self.saved.items():
            checks = self._questions.get(each.question, [])
            if each.example and len({at for check in checks for at in check.regions}) == 1:
                yield group

    def name_of(self, group: str) -> str:
        return f"{path_of(self._assignment)}, [{group}]"

    def still_reaches(self, engine: Engine, group: str) -> bool:
        """Tell whether a decision's example is in its group, with today's checks and data."""
        saved, assignment = self.saved[group], self._assignment
        region = self._questions[saved.question][0].regions[0]
        notebook = fill(assignment.reference, {region: saved.example})
        run = grade_submission(engine, submission_of("example", notebook, assignment.handed_in))
        return any(each.group == group for each in run.questions)
