"""A course with slip days, and its results, without running a notebook."""

from dataclasses import replace
from datetime import datetime, timedelta
from types import SimpleNamespace

from msgspec import structs
from synthetic_reports import report, unscored

from grader.model.assignment import read_toml
from grader.model.attempt import attempt_of
from grader.model.deadline import extension_of, lateness
from grader.model.settings import Settings
from grader.model.submission import Student, Submission
from grader.results.folder import Results
from grader.results.term import slip_days_kept_current

FIRST_DUE = datetime(2031, 2, 3, 23, 59)
DAILY = "percent_per_day = 10"


def late(student, *, made=None, **span):
    """Work that came `span` after the assignment's `due`. `made` is its report, or 10 of 10."""
    student = Student(student) if isinstance(student, str) else student
    return SimpleNamespace(student=student, span=timedelta(**span), made=made or report())


def missing(student):
    return late(student, made=unscored(status="missing"))


class SyntheticTerm:
    """Its assignments are due a week apart, in the order of `policies`."""

    def __init__(self, folder, slip_days, **policies):
        self.course, self.results, self.told = folder / "course", folder / "results", []
        (self.course / "autograder_tests").mkdir(parents=True)
        self.dues = {name: FIRST_DUE + timedelta(weeks=at) for at, name in enumerate(policies)}
        for name, policy in policies.items():
            self.set_policy(name, policy)
        self.allow(slip_days)

    def allow(self, slip_days):
        (self.course / "course.toml").write_text(f"slip_days = {slip_days}")

    def set_policy(self, name, policy):
        file = self.course / f"solutions/{name}/assignment.toml"
        file.parent.mkdir(parents=True, exist_ok=True)
        deadline = f'[deadline]\ndue = {self.dues[name]}\ntimezone = "Europe/Berlin"\n{policy}'
        file.write_text(f'title = "Synthetic {name}"\nseed = 1\n{deadline}')

    def grade(self, name, *works, out=None):
        """Do all that `grader grade` does, with reports that are made already."""
        out = out or self.results / name
        assignment = SimpleNamespace(course=self.course, name=name, settings=self._settings(name))
        with slip_days_kept_current(assignment, out, self.told.append):
            self.grade_and_be_killed(name, *works, out=out)

    def grade_and_be_killed(self, name, *works, out=None):
        settings = self._settings(name)
        with Results(out or self.results / name).writing(name) as writer:
            writer.set_deadline(settings.deadline)
            for work in works:
                submission = Submission(work.student, None)
                if work.made.status != "missing":
                    at = None if work.span is None else self.dues[name] + work.span
                    submission = replace(submission, read=object, submitted_at=at)
                made = structs.replace(
                    work.made, assignment=name, title=settings.title, student=work.student
                )
                writer.add(made, attempt_of(submission))

    def final(self, name):
        return {each.student.id: each for each in Results(self.results / name).reports()}

    def _settings(self, name):
        return read_toml(self.course, f"solutions/{name}/assignment.toml", Settings)


def lateness_of(deadline, submission):
    """Give how late a submission is, with any extension that the deadline has for its student."""
    return lateness(deadline, attempt_of(submission), extension_of(deadline, submission.student))
