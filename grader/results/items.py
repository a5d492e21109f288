"""Rubric items: words and points that many answers share, and the mark that they come to."""

import hashlib
from collections.abc import Mapping, Sequence
from operator import attrgetter

from msgspec.structs import replace

from grader.model.facts import DIAGNOSED, SETTINGS, Item, now
from grader.model.report import CheckResult, Question, Report

BLOCKED = "A fault elsewhere in the notebook stood in the way."
Items = Mapping[str, Item]


def short_digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


def title_of(question: Question) -> str:
    return question.title or next((check.title for check in question.checks), "")


def mistake_of(check: CheckResult) -> str:
    """Say what a check found wrong, in the same words for all. Empty if it found nothing."""
    if check.outcome == "blocked":
        return BLOCKED  # Its reason names the student's own cell.
    return (check.reason or check.title) if check.outcome in ("partial", "failed") else ""


def id_by_code(question: Question, check: CheckResult) -> str:
    """Give the id of a check's mistake, unless an earlier run has given it one."""
    if not check.code:
        return id_by_words(question, check)
    code = check.outcome if check.outcome == "blocked" else check.code
    return DIAGNOSED + short_digest(check.id, code, _points_of(check))


def id_by_words(question: Question, check: CheckResult) -> str:
    """Give the id that release 0.1.0, which had no codes, gave to a mistake."""
    return DIAGNOSED + short_digest(question.id, check.title, mistake_of(check), _points_of(check))


def mistakes_by_check(question: Question) -> dict[int, Item]:
    """Give an item for each mistake that was diagnosed in an answer, by its check's position."""
    found: dict[int, Item] = {}
    for at, check in enumerate(() if question.written else question.checks):
        if text := mistake_of(check):
            name = check.mistake or id_by_code(question, check)
            while any(each.id == name for each in found.values()):
                name += "+"  # Two checks without codes may have one title, and fail alike.
            title, points = title_of(question), _points_of(check)
            found[at] = Item(id=name, question=question.id, title=title, text=text, points=points)
    return found


def as_computed(question: Question) -> list[Item]:
    return list(mistakes_by_check(question).values())


def diagnosed(question: Question, items: Items) -> list[Item]:
    """Give the diagnosed mistakes of an answer, each as a person last edited it."""
    found = []
    for at, own in mistakes_by_check(question).items():
        edit = items.get(own.id) or items.get(question.checks[at].former_mistake)
        if edit and not edit.retired:
            own = replace(edit, id=own.id, text=own.text if edit.checks_words else edit.text)
        found.append(own)
    return found


def has_borrowed_edit(question: Question, items: Items) -> bool:
    """Tell whether a mistake has the points that a person gave to one that may be another."""
    mistakes = mistakes_by_check(question).items()
    edits = (
        items.get(question.checks[at].former_mistake) for at, e in mistakes if e.id not in items
    )
    return any(edit and not edit.retired for edit in edits)


def start_of(question: Question) -> float:
    """Give a computed answer's mark without its mistakes, and with all that waits for a person."""
    if question.written or question.score is None:
        return question.points
    # Full marks, but for rounding: with its mistakes as computed, it gives the computed mark.
    return question.score + question.waiting - sum(each.points for each in as_computed(question))


def sum_of(question: Question, applied: Sequence[Item]) -> float:
    """Give what these items make of a computed answer. It may lie outside the question's range."""
    from_zero = question.written and any(each.from_zero for each in applied)
    return round((0.0 if from_zero else start_of(question)) + sum(e.points for e in applied), 4)


def items_for(question: Question, questions: Sequence[Question], items: Items) -> list[Item]:
    """Give the items that people wrote for one of these questions, oldest first."""
    titled: dict[str, list[str]] = {}
    for each in questions:
        titled.setdefault(title_of(each), []).append(each.id)

    def home(item: Item) -> str:
        holders = titled.get(item.title, []) if item.title else []
        return holders[0] if len(holders) == 1 else item.question

    return [each for each in items.values() if not each.is_diagnosed and home(each) == question.id]


def left_behind(before: Report, after: Report, items: Items) -> list[Item]:
    """Give new versions, tied to no id, of the items whose question a regrade has taken away.

    Only the two reports together tell that from a question whose title was reworded.
    """
    if before.score is None or after.score is None:
        return []
    old, new = ({title_of(each): each for each in report.questions} for report in (before, after))
    same_work = before.work_digest == after.work_digest

    def is_reworded(question: Question, heir: Question) -> bool:
        other_answer = same_work and heir.answer.split() != question.answer.split()
        return title_of(heir) not in old and not other_answer

    return [
        replace(item, question="")
        for title in old.keys() - new.keys()
        for item in items_for(old[title], before.questions, items)
        if item.question
        and not any(e.id == item.question and is_reworded(old[title], e) for e in after.questions)
    ]


def changes_to_written(written: Sequence[Item], versions: Sequence[Item]) -> list[Item]:
    """Give the items of assignment.toml that are new, changed or gone since it was last read.

    So an edit on the marking site stands until that item's own line changes.
    """
    before = {each.id: each for each in versions if each.by == SETTINGS}
    latest = {each.id: each for each in versions}
    changed, unknown = [], list(written)
    # As marks do, an item stays with its question's title rather than with its id.
    for sameness in (("title", "question"), ("title",), ("question",)):
        key = attrgetter("name", *sameness)
        known = {key(each): each.id for each in before.values()}
        for item in [each for each in unknown if key(each) in known]:
            if (old := before.pop(known[key(item)], None)) is None:
                continue
            unknown.remove(item)
            if old.retired or _as_written(old) != _as_written(item):
                changed.append(replace(item, id=old.id))
            elif (old.question, old.title) != (item.question, item.title):
                # Only its place has changed, so any edit on the site is put back on top.
                place = {"question": item.question, "title": item.title}
                changed += [replace(item, id=old.id), replace(latest[old.id], **place)]
    changed += (replace(each, id=short_digest(each.id, len(versions))) for each in unknown)
    changed += (replace(latest[n], retired=True, by="") for n, e in before.items() if not e.retired)
    return [each if each.by else replace(each, at=now(), by=SETTINGS) for each in changed]


def _points_of(check: CheckResult) -> float:
    return round(float(check.score - check.points), 2)


def _as_written(item: Item) -> object:
    return item.text, item.points, item.from_zero
