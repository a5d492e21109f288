"""`grader push`: making the changes that the instructor has confirmed.

It goes in rounds, each from a fresh look at Canvas. So a write whose reply was lost is repeated
only if it is not there, and an outdated comment goes only once the new one is seen.
"""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from filelock import FileLock, Timeout
from msgspec.structs import replace as altered

from grader.errors import GraderError
from grader.lms.canvas.client import Client
from grader.lms.canvas.comments import FOR_THE_GROUP, comment_text
from grader.lms.canvas.connection import Refused, ReplyLost
from grader.lms.canvas.marks import StudentMark, mark_of, read_marks
from grader.lms.canvas.plan import Change, PushPlan, Setting, decide, make_plan
from grader.lms.canvas.summary import MAX_FAILURES_IN_A_ROW, Progress, Summary, listed
from grader.model.report import Report
from grader.model.submission import Student
from grader.render.feedback_notebook import feedback_notebook
from grader.render.pages import render_feedback
from grader.render.text import counted, number
from grader.results.final import without_late_penalty
from grader.results.folder import Results

MAX_ROUNDS = 5
SETTLE_SECONDS = 10.0
"""How long Canvas gets to finish a write whose reply was lost, before we look for it."""

Renderers = Mapping[str, Callable[[Report], bytes]]
"""What to attach, by the file's suffix."""


def renderers_for(attach: str) -> Renderers:
    """Give the forms of feedback to attach: `page`, `notebook` or `both`."""
    page = {".html": lambda report: render_feedback(report).encode()}
    notebook = {".ipynb": feedback_notebook}
    forms: dict[str, Renderers] = {"page": page, "notebook": notebook, "both": page | notebook}
    return forms[attach]


@contextmanager
def only_push(results: Results) -> Iterator[None]:
    """Keep a second push from this folder out. The system frees the lock after a kill."""
    results.must_exist()
    try:
        with FileLock(results.path / ".push.lock", timeout=0):
            yield
    except Timeout:
        raise GraderError(f"Another `grader push` is sending {results.path}.") from None


class Push:
    """One push. `plan` says what would change, and `send` changes it."""

    def __init__(
        self, client: Client, results: Results, only: Sequence[str], forced: Sequence[str]
    ) -> None:
        self._client, self._results = client, results
        self._only, self._forced = set(only), set(forced)
        self._marks: list[StudentMark] = read_marks(results, client.address)
        if unknown := {*only, *forced} - {mark.student.id for mark in self._marks}:
            raise GraderError(
                f"{results.path} has no student {', '.join(sorted(unknown))}. Use the `student` "
                "column of grades.csv."
            )
        self._written: set[object] = set()
        self._given_up: set[object] = set()
        self._trouble: dict[object, str] = {}
        self._settled_at = 0.0
        self.plan = self._look()

    def send(self, renderers: Renderers, progress: Progress) -> Summary:
        """Make the changes of `plan`, as far as they are still right, and check them."""
        agreed = {change.key: change for change in self.plan.changes if not change.is_made}
        plan = self._look()
        for _ in range(MAX_ROUNDS):
            todo = [each for each in plan.changes if each.key in agreed and self._is_due(each)]
            if not todo:
                break
            self._round(plan.setting, todo, renderers, progress)
            time.sleep(max(0, self._settled_at - time.monotonic()))
            plan = self._look()

        now = {change.key: change for change in plan.changes}
        sent, problems = 0, dict[str, list[str]]()
        for key, change in agreed.items():
            if key in now and now[key].is_made:
                sent += len(change.members)
                continue
            for label in change.labels:
                problems.setdefault(self._problem(key, now.get(key), plan, label), []).append(label)
        lines = (f"Sent and checked: {counted(sent, 'student')}.", *listed(problems))
        return Summary(lines, failed=bool(problems))

    def _look(self) -> PushPlan:
        plan = make_plan(self._client, self._marks, self._forced)
        if self._only:
            plan.changes = [each for each in plan.changes if self._only & set(each.labels)]
            plan.held = {label: why for label, why in plan.held.items() if label in self._only}
        return plan

    def _is_due(self, change: Change) -> bool:
        # A write that Canvas has acknowledged is never repeated, even if it is not yet seen.
        unseen = (change.grade or change.comment) and change.key in self._written
        return not (change.is_made or unseen or change.key in self._given_up)

    def _round(
        self, setting: Setting, todo: list[Change], renderers: Renderers, progress: Progress
    ) -> None:
        changes = {change.members[0].label: change for change in todo}
        in_a_row = 0
        with progress("Finishing" if self._written else "Sending", len(todo)) as advance:
            # One report at a time: with its pictures, a class may not fit in memory.
            for report in self._results.reports():
                if not (change := changes.get(report.student.id)):
                    continue
                try:
                    self._make(setting, change, report, renderers)
                    in_a_row = 0
                except (Refused, ReplyLost) as error:
                    self._trouble[change.key] = str(error)
                    if isinstance(error, Refused):
                        self._given_up.add(change.key)
                    else:
                        self._settled_at = time.monotonic() + SETTLE_SECONDS
                    # Nothing has worked yet, or Canvas has gone: the rest would fail as well.
                    in_a_row += isinstance(error, ReplyLost) or not self._written
                    if in_a_row == MAX_FAILURES_IN_A_ROW:
                        raise GraderError(
                            f"{error} Stopped after {in_a_row} failures in a row. What was sent "
                            "stays: push again to go on."
                        ) from None
                advance()

    def _make(self, setting: Setting, change: Change, report: Report, renderers: Renderers) -> None:
        if not (change.grade or change.comment):
            for user, comment in change.outdated:
                self._client.delete_comment(user, comment)
            return
        if mark_of(report) != change.members[0].marks[0]:
            self._given_up.add(change.key)
            self._trouble[change.key] = "The mark changed after the preview; push again."
            return
        user = change.members[0].submission.user_id
        shown = _as_shown(report, change)
        files = [
            self._client.upload(user, change.name + suffix, render(shown))
            for suffix, render in (renderers.items() if change.comment else ())
        ]
        # Canvas has no write that depends on what was read, so look as late as possible.
        members = [
            replace(member, submission=self._client.submission(member.submission.user_id))
            for member in change.members
        ]
        fresh, _ = decide(setting, members, change.group)
        if fresh and (fresh.key, fresh.comment) == (change.key, change.comment):
            fields = _comment(setting, fresh, shown, files) if change.comment else {}
            self._client.grade(user, change.points, fields)
            self._written.add(change.key)
            self._trouble.pop(change.key, None)

    def _problem(self, key: object, now: Change | None, plan: PushPlan, label: str) -> str:
        """Say why a confirmed change is not as it should be."""
        if now is None:
            reason = plan.held.get(label, "it changed in Canvas meanwhile; push again")
            return f"{'Sent, but now' if key in self._written else 'Not sent,'} {reason}"
        trouble = self._trouble.get(key, "Push again to check.").removesuffix(".")
        if not (now.grade or now.comment):
            return f"Sent, but our earlier comment is still there. {trouble}"
        return f"Not seen in Canvas. {trouble}"


def _as_shown(report: Report, change: Change) -> Report:
    """Make the feedback true for those who get it."""
    if change.canvas_deducts:
        report = without_late_penalty(report)
    if report.late and any(member.marks[0].late != report.late for member in change.members):
        # One page goes to all, and each member has a due date and slip days of their own.
        shared = altered(report.late, slip_days=None) if report.penalty else None
        report = altered(report, late=shared)
    if change.group:
        report = altered(report, student=Student("group", change.group.name or "your group"))
    elif not report.student.name:
        report = altered(report, student=altered(report.student, name="you"))
    return report


def _comment(setting: Setting, change: Change, shown: Report, files: list[int]) -> dict[str, Any]:
    possible = number(setting.assignment.points_possible)
    mark = f"{change.points} of {possible}"
    if number(shown.max_score) != possible:
        mark += f", scaled from {number(shown.score)} of {number(shown.max_score)}"
    remarks = [FOR_THE_GROUP] * bool(change.group)
    remarks += ["Canvas applies the course's late policy to it."] * change.canvas_deducts
    remarks += ["This replaces the earlier feedback."] * bool(change.outdated)
    fields: dict[str, Any] = {
        "text_comment": comment_text(mark, change.name, remarks),
        "file_ids": files,
        # Where a group is graded as one, Canvas shows its group comments alone.
        "group_comment": change.group is not None,
    }
    attempts = {member.submission.attempt for member in change.members}
    if len(attempts) == 1 and (attempt := attempts.pop()):
        fields["attempt"] = attempt
    return fields
