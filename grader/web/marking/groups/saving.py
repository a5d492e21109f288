"""Copy a class's decisions on groups into the course, without anything of its students'."""

from dataclasses import dataclass, field

from msgspec.structs import replace

from grader.files import write_atomically
from grader.model.assignment import Assignment
from grader.model.facts import SAVED, GroupDecision
from grader.model.report import Report
from grader.model.saved_decisions import SavedDecision, as_toml, path_of, read_saved
from grader.results.gradebook import Gradebook
from grader.results.groups.sorting import Group, groups_of
from grader.web.marking.anonymous import HiddenComments, anonymous

QUOTED_WORDS = 6
"""A reason that shares so many words in a row with an answer quotes it."""


@dataclass
class Saving:
    saved: int = 0
    left: list[str] = field(default_factory=list)
    """What was not saved, and why."""


def save_decisions(book: Gradebook, assignment: Assignment, with_answers: bool) -> Saving:
    """Decisions of earlier classes stay in the file, unless this one has changed them."""
    saved, saving = read_saved(assignment), Saving()
    groups = [each for own in groups_of(book.rows()).values() for each in own]
    for group in groups:
        decision = book.ledger.groups.in_force(group.key)
        if decision is None and group.key in book.ledger.groups.from_course:
            saved.pop(group.key, None)
        if decision is None or decision.by == SAVED:
            continue
        reports = [each for row in group.members if (each := book.computed(row.id))]
        if why := _why_not(book, group, decision, reports, with_answers):
            saving.left.append(f"{group.answer.label}, a group of {len(group.members)}: {why}")
            continue
        entry = SavedDecision(group.answer.id, decision.share, decision.reason)
        if with_answers:
            entry = replace(entry, example=_answer_of(anonymous(reports[0], str), group))
        elif group.key in saved:
            entry = replace(entry, example=saved[group.key].example)
        saved[group.key] = entry
        saving.saved += 1
    file = assignment.course / path_of(assignment)
    if saved or file.exists():
        write_atomically(file, as_toml(saved).encode())
    return saving


def _why_not(
    book: Gradebook, group: Group, decision: GroupDecision, reports: list[Report], may_quote: bool
) -> str:
    if any(group.key in book.ledger.records[row.id].left_out for row in group.members):
        return "someone is left out of it, so its decision does not fit every such answer."
    reason = decision.reason
    if reason and any(HiddenComments([each], [reason]).hide(reason) != reason for each in reports):
        return "its reason names a student. Reword that on the group's page."
    words = reason.casefold().split()
    runs = [" ".join(words[at : at + QUOTED_WORDS]) for at in range(len(words) - QUOTED_WORDS + 1)]
    answers = {" ".join(_answer_of(each, group).casefold().split()) for each in reports}
    if not may_quote and any(run in answer for answer in answers for run in runs):
        return "its reason quotes an answer. Reword that, or add --with-answers."
    return ""


def _answer_of(report: Report, group: Group) -> str:
    return next(each.answer for each in report.questions if each.id == group.answer.id)
