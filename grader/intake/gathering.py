"""Join hand-ins and the roster into exactly one submission for each student."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from msgspec.structs import replace as altered

from grader.errors import GraderError, some
from grader.intake import file_names, layout, spelling, worksheet
from grader.intake.canvas import is_anonymous
from grader.intake.found import Found, latest
from grader.intake.matching import match_all
from grader.intake.pulled import take_pulled
from grader.intake.roster import Roster, RosterRow, read_roster
from grader.intake.spelling import slug
from grader.intake.wanted import Wanted
from grader.model.people import lms_number
from grader.model.submission import Concern, Student, Submission


@dataclass(frozen=True)
class Intake:
    submissions: tuple[Submission, ...]
    """One for each student, in the order of their ids."""
    notices: tuple[str, ...]
    """For the instructor."""


def gather(
    paths: Sequence[Path],
    wanted: Wanted,
    *,
    roster: Path | None = None,
    ignore: Sequence[Path] = (),
) -> Intake:
    """Find who handed in what. `ignore` holds folders to pass over, such as the results."""
    listed = read_roster(roster) if roster else None
    notices: list[str] = []
    users = {row.student.ids.get("canvas", "") for row in listed.rows} if listed else set()
    pulled, others = take_pulled(paths, wanted)
    places = layout.find(others, wanted, [*ignore, *filter(None, [roster])], notices, users)
    found = _latest_attempts(places, wanted)
    if not found and not pulled:
        where = some(map(str, paths)) or "the call"
        raise GraderError(f"No submission was found in {where}. Name notebooks, folders or zips.")
    students = [*(each.student for each in found), *(each.student for each in pulled)]
    if listed and all(map(is_anonymous, students)):
        notices.append(
            f"The download is anonymous, so {listed.path} was not used, and nobody is listed as "
            "missing."
        )
        listed = None
    if listed:
        found = _with_copies_joined(found, listed, wanted)
    submissions = [*pulled, *(each.submission(wanted) for each in found)]
    if listed:
        submissions = _with_roster(submissions, listed, wanted.name, notices)
    submissions = _with_distinct_ids(submissions, notices)
    submissions.sort(key=lambda each: (each.student.id.casefold(), each.student.id))
    return Intake(tuple(submissions), tuple(notices))


def _latest_attempts(places: list[list[Found]], wanted: Wanted) -> list[Found]:
    """An LMS's id is one student in every download. A file's name is not."""
    attempts: dict[object, list[Found]] = {}
    for number, place in enumerate(places):
        for found in place:
            student = found.student
            known = bool(student.ids) and "nbgrader" not in student.ids
            key = (student.id, None if known else number, tuple(student.ids))
            attempts.setdefault(lms_number(student) or key, []).append(found)
    return [own[0] if len(own) == 1 else latest(own, wanted) for own in attempts.values()]


def _with_copies_joined(found: list[Found], roster: Roster, wanted: Wanted) -> list[Found]:
    """`ada (1)` is Ada's, if Ada is on the roster. `lab (1)` could be anybody's."""
    copies: dict[str, list[Found]] = {}
    joined = []
    for each in found:
        if each.student.ids:
            joined.append(each)
        else:
            copies.setdefault(file_names.without_number(each.student.id), []).append(each)
    repeated = [name for name, own in copies.items() if len(own) > 1]
    for name, match in zip(
        repeated, match_all([Student(each) for each in repeated], roster, wanted.name), strict=True
    ):
        if match.rows:
            copies[name] = [replace(latest(copies[name], wanted), student=Student(name))]
    return joined + [each for own in copies.values() for each in own]


def _with_roster(
    submissions: list[Submission], roster: Roster, assignment: str, notices: list[str]
) -> list[Submission]:
    matches = match_all([each.student for each in submissions], roster, assignment)
    times = [roster.cell(row, "time") for row in roster.rows]
    states = worksheet.read_states([row.status for row in roster.rows], times)
    notices += [roster.doubt] if roster.doubt else []
    result = []
    strangers, unknown_groups = [], []
    for submission, match in zip(submissions, matches, strict=True):
        if match.doubt:
            notices.append(f"{submission.source}: {match.doubt}.")
        if match.doubt and not match.rows:
            concern = Concern("uncertain-student", "It is not certain whose submission this is.")
            result.append(replace(submission, concerns=(*submission.concerns, concern)))
        elif not match.rows:
            strangers += [submission.source] if submission.read else []
            result.append(submission)
        for row in (roster.rows[position] for position in match.rows):
            result.append(_as_listed(submission, row, states, as_group=match.as_group))
            label = slug(submission.student.name)
            if "canvas" in submission.student.ids and not (
                match.as_group or label in map(slug, row.spellings)
            ):
                unknown_groups.append(submission.student.id)
    if strangers:
        notices.append(f"Graded, but not on the roster: {some(strangers, 50)}.")
    if unknown_groups:
        notices.append(
            "Not under the student's own name, so perhaps a group's work: "
            f"{some(unknown_groups)}. Only the member who handed it in gets the mark, "
            "unless the roster has a Group column."
        )
    taken = {position for match in matches for position in match.rows}
    absent = (row for position, row in enumerate(roster.rows) if position not in taken)
    return result + [
        Submission(row.student, None, concerns=_not_found(row, states), due_at=row.due_at)
        for row in absent
    ]


def _not_found(row: RosterRow, states: worksheet.States) -> tuple[Concern, ...]:
    if states.is_submitted(row.status):
        reason = "Moodle shows a submission, but none was found in the download."
        return (Concern("not-in-download", reason),)
    return ()


def _as_listed(
    submission: Submission, row: RosterRow, states: worksheet.States, *, as_group: bool
) -> Submission:
    """A roster adds to what is known. It keeps the id, to which a person's marks are tied."""
    found, listed = submission.student, row.student
    ids = found.ids
    if as_group:
        ids = {kind: value for kind, value in ids.items() if kind == "moodle_folder"}
    # Older Moodle gives each member a copy of the group's work, as GROUP-NAME.
    start = f"{spelling.in_moodle(listed.group)}-"
    shared = as_group or (bool(listed.group) and spelling.in_moodle(found.name).startswith(start))
    student = Student(
        listed.id if as_group else found.id,
        listed.name or found.name,
        listed.ids | ids,
        listed.group if shared else found.group,
    )
    doubt = states.doubt(row.status) if submission.read else None
    time = row.submitted_at or submission.submitted_at
    return replace(
        submission,
        student=student,
        submitted_at=time,
        unread_time="" if time else row.unread_time or submission.unread_time,
        marked_late=submission.marked_late or " late" in row.status,
        concerns=(*submission.concerns, doubt) if doubt else submission.concerns,
        due_at=row.due_at or submission.due_at,
        unread_due=row.unread_due,
    )


def _with_distinct_ids(submissions: list[Submission], notices: list[str]) -> list[Submission]:
    """Where ids clash, each gets the name of the folder that it came from, then a number."""
    counts = Counter(each.student.id for each in submissions)
    taken = {own for own, count in counts.items() if count == 1}
    tries: Counter[str] = Counter()
    result, renamed = [], []
    for submission in submissions:
        own = submission.student.id
        if counts[own] > 1:
            folder = PurePosixPath(submission.source).parent.name
            own = base = f"{own} ({folder})" if folder else own
            while own in taken:
                tries[base] += 1
                own = f"{base} {tries[base] + 1}"
            taken.add(own)
            renamed.append(own)
        result.append(replace(submission, student=altered(submission.student, id=own)))
    if renamed:
        notices.append(f"Several submissions have one name, and became: {some(renamed)}.")
    return result
