"""What a push would change in Canvas, and whom it leaves alone. Nothing here writes."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import timedelta

from grader.errors import GraderError
from grader.lms.canvas.address import Address
from grader.lms.canvas.client import Client
from grader.lms.canvas.comments import attachment_name, sent_comments
from grader.lms.canvas.marks import StudentMark, by_user, digest_of
from grader.lms.canvas.records import CanvasAssignment, CanvasGroup, CanvasSubmission, own_due
from grader.lms.sending import is_same_grade, may_replace, points_to_send, why_not_final
from grader.render.text import number

_TAKES_POINTS = ("points", "percent", "letter_grade", "gpa_scale")
_MINUTE = timedelta(minutes=1)
EXCUSED = "excused in Canvas"
NO_LONGER_EXCUSED = "excused at the last pull; pull and grade again"
UNGRADED = "not in these results; pull and grade again"
HANDED_IN_AGAIN = "Canvas has newer or other work than was graded; pull and grade again"
NOT_IN_CANVAS = "Canvas has no work of theirs; --force STUDENT sends the mark all the same"
NEW_DUE_DATE = "Canvas now gives them more time; pull and grade again"
EARLIER_DUE_DATE = "Canvas has an earlier due date than these results record; pull and grade again"
SLIP_DAYS = (
    "Canvas would take points off for days that slip days paid for; turn its late policy off"
)
GRADE_CHANGED = "someone gave or changed the grade in Canvas; --force STUDENT replaces it"
HIDDEN = "the grade is hidden, and a write would show it; set the posting policy to manual"
TWO_MARKS = "two rows of the results belong to one Canvas student"
STRANGER = "not known as a student who has this assignment in Canvas"
GROUP_WAITS = "Canvas gives a group one grade, and another member's cannot be sent"
GROUP_DIFFERS = (
    "the group's marks or feedback differ; let Canvas assign grades to each student individually"
)


@dataclass(frozen=True)
class Setting:
    """What holds for every student of one push."""

    address: Address
    assignment: CanvasAssignment
    deducts: bool
    """Canvas takes points off late work itself."""
    students: Collection[int]
    """Those who are not also on the staff."""
    forced: Collection[str]
    grade_for_missing: float | None = None
    """What Canvas itself gives to work that is missing."""


@dataclass(frozen=True)
class Member:
    submission: CanvasSubmission
    marks: Sequence[StudentMark]
    """One, unless something is wrong."""
    label: str


@dataclass(frozen=True)
class Change:
    """One write: for a student, or for a group that Canvas grades as one."""

    members: tuple[Member, ...]
    group: CanvasGroup | None
    points: str
    name: str
    """That of the attachments."""
    canvas_deducts: bool
    grade: bool
    comment: bool
    outdated: tuple[tuple[int, int], ...]
    """Our own comments that are to go, as the ids of the student and the comment."""
    excused: tuple[str, ...]
    """Members of the group who get no grade. Canvas gives them its comment all the same."""

    @property
    def key(self) -> tuple[object, ...]:
        """Say what the instructor agrees to: who gets which mark and feedback."""
        return self.name, *(member.submission.user_id for member in self.members)

    @property
    def is_made(self) -> bool:
        return not (self.grade or self.comment or self.outdated)

    @property
    def labels(self) -> list[str]:
        return [member.label for member in self.members]


@dataclass
class PushPlan:
    setting: Setting
    changes: list[Change] = field(default_factory=list)
    """Those that are made already too."""
    held: dict[str, str] = field(default_factory=dict)
    """The reason for each student who is left alone."""
    grades: dict[str, str] = field(default_factory=dict)
    """The grade in Canvas of each student who is held for it."""


def make_plan(client: Client, marks: list[StudentMark], forced: Collection[str]) -> PushPlan:
    """Compare the marks with Canvas as it is now."""
    assignment = client.assignment()
    _must_take_marks(assignment)
    users = client.students()
    students = users.keys() - client.staff()
    policy = client.late_policy()
    for_missing = policy.grade_for_missing(assignment)
    setting = Setting(client.address, assignment, policy.deducts, students, forced, for_missing)
    groups = {} if assignment.grade_group_students_individually else client.groups(assignment)
    everyone = client.submissions("submission_comments")
    submissions = {user: each for user, each in everyone.items() if user in users}
    placed, strangers = by_user(marks, submissions)

    plan = PushPlan(setting, held=dict.fromkeys((mark.student.id for mark in strangers), STRANGER))
    together: dict[CanvasGroup | int, list[Member]] = {}
    for user, submission in submissions.items():
        own = placed.get(user, [])
        unknown = f"{users[user].name} ({user})"
        if assignment.anonymize_students:
            unknown = f"anon_{submission.id}"
        member = Member(submission, own, own[0].student.id if own else unknown)
        together.setdefault(groups.get(user, user), []).append(member)
    for owner, members in together.items():
        change, held = decide(setting, members, owner if isinstance(owner, CanvasGroup) else None)
        plan.changes += [change] if change else []
        plan.held |= held
        plan.grades |= {
            member.label: number(member.submission.entered_score) or "none"
            for member in members
            if held.get(member.label) == GRADE_CHANGED
        }
    return plan


def decide(
    setting: Setting, members: Sequence[Member], group: CanvasGroup | None
) -> tuple[Change | None, dict[str, str]]:
    """Give the change for those whom one write reaches, and the reason for each who is held."""
    # Canvas passes over an excused member when it grades a group.
    excused = {member.label: EXCUSED for member in members if member.submission.excused}
    members = [member for member in members if not member.submission.excused]
    reasons = {member.label: _reason_to_hold(setting, member) for member in members}
    if any(reasons.values()) or not members:
        return None, excused | {label: reason or GROUP_WAITS for label, reason in reasons.items()}
    wanted = {_points_and_name(setting, member) for member in members}
    if len(wanted) > 1:
        return None, excused | dict.fromkeys(reasons, GROUP_DIFFERS)

    points, name = wanted.pop()
    lacking, outdated = False, []
    for submission in (member.submission for member in members):
        sent = sent_comments(submission, setting.students)
        has_it = bool(sent) and sent[-1].name == name
        lacking |= not has_it
        removable = [each for each in sent if each.removable and (group or not each.shared)]
        if has_it and removable and removable[-1].name == name:
            removable.pop()
        outdated += [(submission.user_id, each.id) for each in removable]
    change = Change(
        tuple(members),
        group,
        points,
        name,
        any(_canvas_deducts(setting, member.submission) for member in members),
        grade=not all(_has_grade(member.submission, float(points)) for member in members),
        comment=lacking,
        outdated=tuple(outdated),
        excused=tuple(excused),
    )
    return change, excused


def _reason_to_hold(setting: Setting, member: Member) -> str:
    submission = member.submission
    if len(member.marks) != 1:
        return TWO_MARKS if member.marks else UNGRADED
    mark = member.marks[0]
    forced = mark.student.id in setting.forced
    is_latest = mark.is_of(setting.address, submission)
    if reason := why_not_final(mark.status, mark.score):
        if submission.submitted_at and not is_latest:
            return HANDED_IN_AGAIN
        return NO_LONGER_EXCUSED if mark.status == "excused" else reason

    if is_latest and not forced and (reason := _about_lateness(setting, mark, submission)):
        return reason
    points, name = _points_and_name(setting, member)
    sent = sent_comments(submission, setting.students)
    if sent and sent[-1].name == name and _has_grade(submission, float(points)):
        return ""
    if not (is_latest or forced):
        return HANDED_IN_AGAIN if submission.submitted_at else NOT_IN_CANVAS
    by_a_person = submission.entered_score is not None and not _is_automatic(setting, submission)
    # Until we have sent one, a grade that Canvas gave by itself counts as none.
    shown = submission.entered_score if sent or by_a_person else None
    if not (forced or may_replace(shown, sent[-1].points if sent else None, [float(points)])):
        return GRADE_CHANGED
    if by_a_person and not submission.posted_at and not setting.assignment.post_manually:
        return HIDDEN
    return ""


def _is_automatic(setting: Setting, submission: CanvasSubmission) -> bool:
    """Tell the grade that Canvas gives to missing work, also once a status has named a grader."""
    if submission.grader_id is None:
        return True
    graded, handed_in = submission.graded_at, submission.submitted_at
    before_any_work = graded and handed_in and graded < handed_in and submission.attempt == 1
    points = setting.grade_for_missing
    return bool(before_any_work) and points is not None and _has_grade(submission, points)


def _about_lateness(setting: Setting, mark: StudentMark, submission: CanvasSubmission) -> str:
    """Give the reason why the mark's late penalty, or its lack of one, may be wrong by now."""
    due, handed_in = own_due(setting.assignment, submission), submission.submitted_at
    # Lateness counts in whole minutes, and Canvas's 23:59 is 23:59:59.
    if due and mark.late and due - mark.late.due >= _MINUTE:
        return NEW_DUE_DATE
    if due and handed_in and handed_in - due >= _MINUTE and not mark.knows_it_missed(due):
        return EARLIER_DUE_DATE
    slip_days = mark.late and mark.late.slip_days
    if slip_days and slip_days.spent and _canvas_deducts(setting, submission):
        return SLIP_DAYS
    return ""


def _points_and_name(setting: Setting, member: Member) -> tuple[str, str]:
    """Give the grade to send, and the name for the feedback that goes with it."""
    mark, submission = member.marks[0], member.submission
    possible = setting.assignment.points_possible or 0
    deducts = _canvas_deducts(setting, submission)
    score = points_to_send(mark.score or 0, mark.penalty, lms_deducts=deducts)
    points = number(round(score * possible / mark.max_score, 2) if mark.max_score else 0)
    handed_in = submission.submitted_at and int(submission.submitted_at.timestamp())
    said: list[object] = [mark.reasons, number(score), number(possible), handed_in]
    # A count of slip days may change while the mark stays. A group's page has no one count.
    as_one = mark.student.group and not setting.assignment.grade_group_students_individually
    if mark.late and (days := mark.late.slip_days) and not (as_one or deducts):
        said += [days.spent, days.left]
    digest = digest_of(*said)
    return points, attachment_name(points, digest)


def _canvas_deducts(setting: Setting, submission: CanvasSubmission) -> bool:
    return setting.deducts and submission.late


def _has_grade(submission: CanvasSubmission, points: float) -> bool:
    return is_same_grade(submission.entered_score, points)


def _must_take_marks(assignment: CanvasAssignment) -> None:
    name = f'"{assignment.name}"'
    if assignment.moderated_grading and not assignment.grades_published:
        raise GraderError(
            f"{name} has moderated grading, and Canvas takes no final mark before its moderator "
            "releases the grades. Nothing was sent."
        )
    if assignment.grading_type not in _TAKES_POINTS or not assignment.points_possible:
        raise GraderError(
            f"{name} takes no points in Canvas. Give it some there, and display its grade as "
            "points, a percentage, a letter or a GPA. Nothing was sent."
        )
